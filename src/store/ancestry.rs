//! Answers whether a commit contains each of many others, with a number of processes that does not grow with them.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use crate::git::Git;
use crate::messages::Result;
use crate::model::Oid;

/// Bounds the memory of a process that runs for days.
const MAX_CACHED_HEADS: usize = 16;

#[derive(Default)]
pub struct AncestryCache {
    results_by_head: Mutex<HashMap<Oid, HashMap<Oid, bool>>>,
}

impl AncestryCache {
    /// Whether `head` contains `commit`. On a miss, the answers for `other_commits` are computed too.
    pub fn contains_commit<'a>(
        &self,
        git: &Git,
        head: &Oid,
        commit: &'a Oid,
        other_commits: impl Iterator<Item = &'a Oid>,
    ) -> Result<bool> {
        let mut results_by_head = self
            .results_by_head
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(&result) = results_by_head.get(head).and_then(|it| it.get(commit)) {
            return Ok(result);
        }
        let commits: Vec<_> = other_commits.chain([commit]).collect();
        let input: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
        let existing = git.list_revisions(&["--no-walk"], format!("{input}{head}\n"))?;
        // A later fetch may bring `head`, so the answer is not cached.
        if !existing.contains(head.as_str()) {
            return Ok(false);
        }
        let outside = git.list_revisions(&[], format!("{input}^{head}\n"))?;
        if results_by_head.len() >= MAX_CACHED_HEADS {
            results_by_head.clear();
        }
        let results = results_by_head.entry(head.clone()).or_default();
        for commit in commits {
            let text = commit.as_str();
            results.insert(
                commit.clone(),
                existing.contains(text) && !outside.contains(text),
            );
        }
        Ok(results[commit])
    }
}
