//! Fields of the query root, the repository, its branches, its queue and accounts.

use super::args::Args;
use super::branch_rules::resolve_rule_field;
use super::commit::deployments;
use super::limits::Cost;
use super::node::Node;
use super::output::{NULL, Out, page, page_with_edges, record, unserved};
use super::pull::{pulls, queue_entry};
use crate::api::usage::HOURLY_POINTS;
use crate::github::account::Account;
use crate::github::error::{Error, Result};
use crate::github::model::ids_where;
use crate::github::origin::is_oid;
use crate::github::time::Time;
use crate::github::{FULL_NAME, Hub, NAME, OWNER, TRUNK};

pub fn query(hub: &Hub, cost: Cost, field: &str, args: Args) -> Result<Out> {
    Ok(match field {
        "viewer" => Node::User(hub.actor).into(),
        "node" => Node::find(hub, args.text_or_empty("id"))?.into(),
        "nodes" => Out::List(
            args.texts("ids")
                .iter()
                .map(|id| Node::find(hub, id).map_or_else(Out::Failed, Out::Node))
                .collect(),
        ),
        "rateLimit" => record! {
            "limit": HOURLY_POINTS,
            "cost": cost.points(),
            "used": cost.budget.used_points,
            "remaining": cost.budget.get_remaining_points(),
            "nodeCount": cost.nodes,
            "resetAt": Time::from_seconds(cost.budget.reset_second),
        },
        "repository" => {
            let name = format!(
                "{}/{}",
                args.text_or_empty("owner"),
                args.text_or_empty("name")
            );
            if !name.eq_ignore_ascii_case(FULL_NAME) && !hub.model.settings.is_former_name(&name) {
                return Err(Error::not_found(format!(
                    "Could not resolve to a Repository with the name '{name}'."
                )));
            }
            Node::Repository.into()
        }
        _ => return unserved(field),
    })
}

pub fn account(account: Account, login: &str, field: &str) -> Result<Out> {
    Ok(match field {
        "login" => login.into(),
        "databaseId" => account.id().into(),
        "name" => NULL,
        _ => return unserved(field),
    })
}

pub fn owner() -> Out {
    record! {"id": format!("O_{OWNER}"), "login": OWNER, "name": OWNER}.typed("Organization")
}

pub fn repository(hub: &Hub, field: &str, args: Args) -> Result<Out> {
    let model = &hub.model;
    let number = args.number("number").unwrap_or_default();
    Ok(match field {
        "databaseId" => 1_u64.into(),
        "name" => NAME.into(),
        "nameWithOwner" => FULL_NAME.into(),
        "owner" => owner(),
        "url" => hub.url("").into(),
        "sshUrl" => format!("git@{}:{FULL_NAME}.git", model.settings.host).into(),
        "description" | "parent" => NULL,
        "viewerPermission" => hub.actor.role().into(),
        "isPrivate" | "squashMergeAllowed" | "mergeCommitAllowed" => true.into(),
        "hasIssuesEnabled" => (!model.settings.issues_disabled).into(),
        "isArchived" | "isFork" | "rebaseMergeAllowed" | "hasWikiEnabled" => false.into(),
        "deleteBranchOnMerge" => model.settings.delete_branch_on_merge.into(),
        "defaultBranchRef" => branch_named(hub, TRUNK),
        "ref" => {
            let name = args.text_or_empty("qualifiedName");
            branch_named(hub, name.strip_prefix("refs/heads/").unwrap_or(name))
        }
        "label" => hub
            .label_named(args.text_or_empty("name"))
            .map(Node::Label)
            .into(),
        "labels" => page(args, model.labels.keys().copied().map(Node::Label))?,
        "mergeQueue" => model
            .settings
            .queues(args.text("branch").unwrap_or(TRUNK))
            .then_some(Node::MergeQueue)
            .into(),
        "pullRequest" => model.pull(number).map(|_| Node::Pull(number))?.into(),
        "pullRequests" => pulls(hub, args, |pull| has_wanted_label(hub, args, &pull.labels))?,
        "issue" => model.issue(number).map(|_| Node::Issue(number))?.into(),
        "issues" => {
            let numbers = ids_where(&model.issues, |issue| {
                args.admits("states", issue.state()) && has_wanted_label(hub, args, &issue.labels)
            });
            page(args, args.ordered(numbers).into_iter().map(Node::Issue))?
        }
        "issueOrPullRequest" => model
            .require_number(number)
            .map(|()| Node::numbered(hub, number))?
            .into(),
        "object" => object(hub, args)?,
        "collaborators" => collaborators(hub, args)?,
        "deployments" => deployments(hub, args, None)?,
        _ => return unserved(field),
    })
}

pub fn branch_named(hub: &Hub, name: &str) -> Out {
    hub.model
        .branches
        .contains_key(name)
        .then(|| Node::Ref(name.into()))
        .into()
}

pub fn branch(hub: &Hub, name: &str, field: &str, args: Args) -> Result<Out> {
    Ok(match field {
        "name" => name.into(),
        "prefix" => "refs/heads/".into(),
        "target" => Node::Commit(hub.tip(name)?).into(),
        "refUpdateRule" | "branchProtectionRule" | "rules" => {
            resolve_rule_field(hub, name, field, args)?
        }
        "associatedPullRequests" => pulls(hub, args, |pull| pull.head == name)?,
        _ => return unserved(field),
    })
}

pub fn merge_queue(hub: &Hub, field: &str, args: Args) -> Result<Out> {
    Ok(match field {
        "url" => hub.url(&format!("/queue/{TRUNK}")).into(),
        "configuration" => {
            record! {"mergeMethod": if hub.model.settings.queue_rebases { "REBASE" } else { "SQUASH" }}
        }
        "entries" => page(
            args,
            hub.model
                .queue
                .iter()
                .enumerate()
                .map(|(at, entry)| queue_entry(hub, at, entry)),
        )?,
        _ => return unserved(field),
    })
}

fn has_wanted_label(hub: &Hub, args: Args, labels: &[u64]) -> bool {
    let wanted = args.texts("labels");
    wanted.is_empty()
        || wanted
            .iter()
            .filter_map(|name| hub.label_named(name))
            .any(|label| labels.contains(&label))
}

fn object(hub: &Hub, args: Args) -> Result<Out> {
    if let Some(oid) = args.text("oid").filter(|oid| !is_oid(oid)) {
        return Err(Error::invalid(format!(
            "Could not coerce value \"{oid}\" to GitObjectID"
        )));
    }
    let Some(name) = args.text("oid").or(args.text("expression")) else {
        return Ok(NULL);
    };
    if hub.model.suites.contains_key(name) || hub.model.branches.contains_key(name) {
        return Ok(Node::Commit(hub.commit_named(name)?).into());
    }
    Ok(match hub.origin.resolve(name)? {
        None => NULL,
        Some((oid, kind)) if kind == "blob" => {
            git_object("Blob", &oid).with("text", hub.origin.blob(&oid)?)
        }
        Some((oid, kind)) if kind == "tree" => git_object("Tree", &oid),
        Some((oid, _)) => Node::Commit(hub.commit_named(&oid)?).into(),
    })
}

pub fn git_object(kind: &'static str, oid: &str) -> Out {
    record! {"id": format!("{kind}_{oid}"), "oid": oid, "abbreviatedOid": oid.get(..7)}.typed(kind)
}

fn collaborators(hub: &Hub, args: Args) -> Result<Out> {
    if !hub.actor.can_write() {
        return Err(Error::forbidden(
            "You do not have permission to view repository collaborators.",
        ));
    }
    let wanted = |account: &Account| {
        account.role().is_some()
            && args.admits("login", account.name())
            && account.name().contains(args.text_or_empty("query"))
    };
    page_with_edges(
        args,
        Account::all().filter(wanted),
        |account| record! {"permission": account.role()},
    )
}
