//! Whether a run of CI vouches for the tree of a prefix.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::model::Oid;
use crate::model::policy::Policy;
use crate::model::pull_request::{PullRequest, TimelineItem};
use crate::model::subtask_state::{CiState, CiSummary, EvaluatedCiCheck};

/// How long a check may be absent from a batch on which nothing is running.
const CHECK_START_TIMEOUT: Duration = Duration::from_mins(10);
/// The events of one push of two branches can be this far apart, in either order.
const ATOMIC_PUSH_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq)]
pub enum BatchResult {
    /// No check has reported yet.
    Unstarted,
    Pending,
    Passed,
    /// These checks failed, or did not finish within `[ci] timeout`.
    Failed {
        names: Vec<String>,
    },
    /// These checks were skipped, or did not start.
    NotRun {
        names: Vec<String>,
    },
}

/// The counting checks that succeeded on the entries of a prefix. Each must succeed on the prefix too.
pub struct ExpectedChecks<'a> {
    policy: &'a Policy,
    keys: BTreeSet<CheckKey<'a>>,
}

/// The name of a check, and of its Actions workflow.
type CheckKey<'a> = (&'a str, Option<&'a str>);

fn get_check_key(check: &EvaluatedCiCheck) -> CheckKey<'_> {
    let run = check.get_workflow_run();
    (&check.run.name, run.map(|run| run.workflow.name.as_str()))
}

fn has_succeeded(check: &EvaluatedCiCheck) -> bool {
    check.run.conclusion.as_deref() == Some("SUCCESS")
}

impl<'a> ExpectedChecks<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        let keys = BTreeSet::new();
        Self { policy, keys }
    }

    pub fn add_entry(&mut self, entry_ci: &'a CiSummary) {
        let mut checks = self.list_counting_checks(entry_ci);
        checks.retain(|check| has_succeeded(check));
        self.keys.extend(checks.into_iter().map(get_check_key));
    }

    /// Whether every expected check ran in `ci`.
    pub fn is_covered_by(&self, ci: &CiSummary) -> bool {
        self.list_missing_keys(ci).is_empty()
    }

    /// `age` is the time since the batch's pull request was opened.
    pub fn evaluate_batch(&self, ci: &CiSummary, age: Duration) -> BatchResult {
        let checks = self.list_counting_checks(ci);
        let list_names = |predicate: fn(&EvaluatedCiCheck) -> bool| -> Vec<String> {
            let selected_checks = checks.iter().filter(|check| predicate(check));
            selected_checks
                .map(|check| check.run.name.clone())
                .collect()
        };
        let names = list_names(|check| check.state == CiState::Failed);
        if !names.is_empty() {
            return BatchResult::Failed { names };
        }
        let ci_timeout = self.policy.ci.timeout.to_duration();
        let names = list_names(|check| check.state == CiState::Pending && !check.is_unstarted);
        match names.is_empty() {
            false if age > ci_timeout => return BatchResult::Failed { names },
            false => return BatchResult::Pending,
            true => {}
        }

        let missing_keys = self.list_missing_keys(ci);
        let mut names = list_names(|check| check.is_unstarted);
        names.extend(missing_keys.iter().map(|(name, _)| (*name).to_owned()));
        names.sort();
        names.dedup();
        if names.is_empty() && ci.state != CiState::None && !checks.is_empty() {
            return BatchResult::Passed;
        }
        let has_skipped_check = checks
            .iter()
            .any(|check| check.run.is_skipped() && missing_keys.contains(&get_check_key(check)));
        // A job that depends on an uncounted one has no row until that has finished.
        let is_running = ci.checks.iter().any(EvaluatedCiCheck::is_in_unfinished_run);
        let start_timeout = if is_running {
            ci_timeout
        } else {
            ci_timeout.min(CHECK_START_TIMEOUT)
        };
        if has_skipped_check || age > start_timeout {
            BatchResult::NotRun { names }
        } else if ci.checks.iter().all(|check| check.is_unstarted) {
            BatchResult::Unstarted
        } else {
            BatchResult::Pending
        }
    }

    fn list_missing_keys(&self, ci: &CiSummary) -> Vec<CheckKey<'a>> {
        let executed_keys: BTreeSet<_> = ci
            .checks
            .iter()
            .filter(|check| check.state == CiState::Passed && !check.run.is_skipped())
            .map(get_check_key)
            .collect();
        let expected_keys = self.keys.iter().copied();
        expected_keys
            .filter(|key| !executed_keys.contains(key))
            .collect()
    }

    fn list_counting_checks<'ci>(&self, ci: &'ci CiSummary) -> Vec<&'ci EvaluatedCiCheck> {
        let ignored_names = &self.policy.merge_queue.ignored_checks;
        ci.checks
            .iter()
            .filter(|check| check.is_required && !ignored_names.contains(&check.run.name))
            .collect()
    }
}

/// Whether the head of `parent` was `base` when CI started on `child`. `pull_request` CI tests the merge of both heads,
/// which is the child's own tree only in that case.
pub fn had_base_during_ci(child: &PullRequest, parent: &PullRequest, base: &Oid) -> bool {
    let Some(push_time) = child.get_head_push_time() else {
        return false;
    };
    for item in &parent.timeline_items {
        if let TimelineItem::ForcePush {
            created_at,
            before_commit,
            after_commit,
        } = item
            && *created_at >= push_time
        {
            let has_set_base = after_commit.as_ref().is_some_and(|head| head.oid == *base);
            if has_set_base && *created_at <= push_time + ATOMIC_PUSH_INTERVAL {
                continue;
            }
            return before_commit.as_ref().is_some_and(|head| head.oid == *base);
        }
    }
    parent.head_ref_oid == *base
}
