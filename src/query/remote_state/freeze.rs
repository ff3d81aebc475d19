//! What this clone has learned about merge freezes, in `freezes.json` of the state directory.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::github::GitHub;
use crate::model::policy::Policy;
use crate::model::pull_request::FreezeIssues;
use crate::rules::freeze::{find_lift_by_author, has_lift_marker, list_unlifted_issues};
use crate::runner::atomic_file::{FileMode, write_file_atomically};
use crate::store::json_file::read_json;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct KnownFreezes {
    /// These issues are read until they are lifted, even if neither list of the query includes them.
    pub unlifted_numbers: Vec<u64>,
    /// By issue number, the accounts whose write access was verified, so that each costs one request in all.
    writers: BTreeMap<u64, BTreeSet<String>>,
}

impl KnownFreezes {
    pub fn read_file(context: &Context) -> Self {
        read_json(&get_file_path(context)).unwrap_or_default()
    }

    /// Sets `can_push` for the authors of `freezes` and of the comments that would lift them.
    pub fn load_push_access(&self, github: &GitHub, freezes: &mut FreezeIssues) {
        for issue in &mut freezes.issues {
            let number = issue.number;
            let writers = self.writers.get(&number).into_iter().flatten();
            let known_access = writers.map(|login| (login.clone(), true)).collect();
            let is_lifted_by_author = find_lift_by_author(issue).is_some();
            let mut comments = vec![&mut issue.opening];
            if !is_lifted_by_author {
                let all_comments = issue.comments.iter_mut();
                comments.extend(all_comments.filter(|comment| has_lift_marker(comment, number)));
            }
            github.load_push_access(known_access, comments);
        }
    }

    /// Replaces the file's content with what `freezes` shows. An error only costs later requests.
    pub fn update_file(&self, context: &Context, policy: &Policy, freezes: &FreezeIssues) {
        if freezes.is_incomplete {
            return;
        }
        let unlifted_issues = list_unlifted_issues(policy, freezes);
        let mut updated = Self {
            unlifted_numbers: unlifted_issues.iter().map(|issue| issue.number).collect(),
            writers: BTreeMap::new(),
        };
        for issue in &freezes.issues {
            let comments = issue.comments.iter().chain([&issue.opening]);
            let logins = comments
                .filter(|comment| comment.can_push == Some(true))
                .map(|comment| comment.get_author_login().to_owned());
            updated.writers.insert(issue.number, logins.collect());
        }
        if updated != *self
            && let Ok(content) = serde_json::to_vec(&updated)
        {
            let _ = write_file_atomically(get_file_path(context), &content, FileMode::Private);
        }
    }
}

fn get_file_path(context: &Context) -> Utf8PathBuf {
    context.store.state_directory.join("freezes.json")
}
