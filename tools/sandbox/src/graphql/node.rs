//! Handles to the objects of the graph, and their global ids.

use super::limits::Cost;
use crate::github::account::Account;
use crate::github::error::{Error, Result};
use crate::github::model::Place;
use crate::github::{Hub, NAME};

#[derive(Clone)]
pub enum Node {
    Query(Cost),
    Mutation,
    Repository,
    MergeQueue,
    /// An author: a `User` or a `Bot`.
    Actor(Account),
    /// An account where the schema allows only a `User`; a bot then has `[bot]` in its login.
    User(Account),
    Ref(String),
    Commit(String),
    Rollup(String),
    Pull(u64),
    Issue(u64),
    Label(u64),
    Comment(u64),
    Review(u64),
    Thread(u64),
    Check(u64),
    Deployment(u64),
}

impl Node {
    pub fn numbered(hub: &Hub, number: u64) -> Self {
        if hub.model.pulls.contains_key(&number) {
            Self::Pull(number)
        } else {
            Self::Issue(number)
        }
    }

    pub fn type_name(&self, hub: &Hub) -> &'static str {
        match self {
            Self::Query(_) => "Query",
            Self::Mutation => "Mutation",
            Self::Repository => "Repository",
            Self::MergeQueue => "MergeQueue",
            Self::Actor(account) => account.kind(),
            Self::User(_) => "User",
            Self::Ref(_) => "Ref",
            Self::Commit(_) => "Commit",
            Self::Rollup(_) => "StatusCheckRollup",
            Self::Pull(_) => "PullRequest",
            Self::Issue(_) => "Issue",
            Self::Label(_) => "Label",
            Self::Comment(id) => match hub.model.comments.get(id).map(|comment| &comment.place) {
                Some(Place::Thread { .. }) => "PullRequestReviewComment",
                Some(Place::Commit(_)) => "CommitComment",
                _ => "IssueComment",
            },
            Self::Review(_) => "PullRequestReview",
            Self::Thread(_) => "PullRequestReviewThread",
            Self::Check(id)
                if hub
                    .model
                    .checks
                    .get(id)
                    .is_some_and(|check| check.run.is_none()) =>
            {
                "StatusContext"
            }
            Self::Check(_) => "CheckRun",
            Self::Deployment(_) => "Deployment",
        }
    }

    /// The capitals of the type's name, as in GitHub's own ids, and the object's key.
    pub fn id(&self, hub: &Hub) -> String {
        let prefix = match self {
            Self::Ref(_) => "REF".into(),
            Self::Review(_) => "PRR".into(),
            Self::Thread(_) => "PRRT".into(),
            _ => self
                .type_name(hub)
                .replace(|letter: char| letter.is_lowercase(), ""),
        };
        match self {
            Self::Query(_) | Self::Mutation | Self::Repository | Self::MergeQueue => {
                format!("{prefix}_{NAME}")
            }
            Self::Actor(account) | Self::User(account) => format!("{prefix}_{}", account.name()),
            Self::Ref(key) | Self::Commit(key) | Self::Rollup(key) => format!("{prefix}_{key}"),
            Self::Pull(key)
            | Self::Issue(key)
            | Self::Label(key)
            | Self::Comment(key)
            | Self::Review(key)
            | Self::Thread(key)
            | Self::Check(key)
            | Self::Deployment(key) => format!("{prefix}_{key}"),
        }
    }

    pub fn find(hub: &Hub, id: &str) -> Result<Self> {
        Self::parse(hub, id)
            .filter(|node| node.id(hub) == id)
            .ok_or_else(|| unresolved(id))
    }

    fn parse(hub: &Hub, id: &str) -> Option<Self> {
        let (prefix, key) = id.split_once('_')?;
        let (model, number) = (&hub.model, key.parse().unwrap_or(0));
        match prefix {
            "R" => Some(Self::Repository),
            "MQ" => model.settings.merge_queue.then_some(Self::MergeQueue),
            "U" | "B" => Account::all()
                .find(|account| account.name() == key)
                .map(Self::Actor),
            "REF" => model
                .branches
                .contains_key(key)
                .then(|| Self::Ref(key.into())),
            "C" => hub.commit_named(key).ok().map(Self::Commit),
            "PR" => model
                .pulls
                .contains_key(&number)
                .then_some(Self::Pull(number)),
            "I" => model
                .issues
                .contains_key(&number)
                .then_some(Self::Issue(number)),
            "L" => model
                .labels
                .contains_key(&number)
                .then_some(Self::Label(number)),
            "IC" | "CC" | "PRRC" => (model.comments.contains_key(&number)
                && !hub.is_hidden_draft(number))
            .then_some(Self::Comment(number)),
            "PRR" => hub
                .visible_review(number)
                .ok()
                .map(|_| Self::Review(number)),
            "PRRT" => {
                let comments = hub.comments_of_thread(model.threads.get(&number)?);
                (!comments.is_empty()).then_some(Self::Thread(number))
            }
            "CR" | "SC" => model
                .checks
                .contains_key(&number)
                .then_some(Self::Check(number)),
            "D" => model
                .deployments
                .contains_key(&number)
                .then_some(Self::Deployment(number)),
            _ => None,
        }
    }
}

pub fn unresolved(id: &str) -> Error {
    Error::not_found(format!(
        "Could not resolve to a node with the global id of '{id}'"
    ))
}
