//! Evaluates the CI of a pull request's head: the results of its commit, and the checks that have
//! not run although they should.

use std::time::Duration;

use jiff::Timestamp;

use super::commit::{EventFilter, list_current_checks, list_evaluated_checks, summarize_checks};
use crate::model::ci::{CommitCi, WorkflowRun};
use crate::model::policy::Policy;
use crate::model::pull_request::{PullRequest, RepositoryInfo, TimelineItem};
use crate::model::subtask_state::{CiState, CiSummary, EvaluatedCiCheck};
use crate::model::{Digest, Oid};
use crate::rules::triggers::ActionsWorkflow;

/// How long GitHub may take to create the run of a `ready_for_review` trigger.
const RUN_CREATION_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct CiInput<'a> {
    pub policy: &'a Policy,
    pub repository: &'a RepositoryInfo,
    pub pull_request: &'a PullRequest,
    /// The branch tip according to git; the head that GitHub reports can lag behind it.
    pub head: &'a Oid,
    pub trunk_name: &'a str,
    pub files: &'a WorkflowFiles,
    /// The results of `compute_waiver_digest` in the valid approvals.
    pub waivers: &'a [Digest],
    pub current_time: Timestamp,
}

/// What git shows about the workflows. A workflow that is in neither list is assumed to run on
/// every push and to skip drafts, so the default value never lets more pass.
#[derive(Default)]
pub struct WorkflowFiles {
    pub head_workflows: Vec<ActionsWorkflow>,
    pub trunk_workflows: Vec<ActionsWorkflow>,
    pub changed_paths: Vec<String>,
}

impl WorkflowFiles {
    /// A `pull_request` run uses the merge of the head and the base, so both versions matter.
    fn list_definitions(&self, run: &WorkflowRun) -> Vec<&ActionsWorkflow> {
        let workflows = self.head_workflows.iter().chain(&self.trunk_workflows);
        workflows
            .filter(|file| file.defines(&run.workflow))
            .collect()
    }
}

/// Whether `WorkflowFiles` can change `summary`, which was evaluated without them.
pub fn needs_workflow_files(summary: &CiSummary) -> bool {
    summary.checks.iter().any(|check| {
        check.actions_suite.is_some() && (check.is_unstarted || check.is_skipped_for_draft)
    })
}

/// A marker holds digests because a check's name can be any text, which gh may rewrite.
pub fn compute_waiver_digest(check_name: &str) -> Digest {
    Digest::from_parts([check_name])
}

/// Lists the checks that the policy or trunk's rules require, without duplicates.
pub fn list_required_names(policy: &Policy, repository: &RepositoryInfo) -> Vec<String> {
    let mut names = [policy.ci.required.as_slice(), &repository.required_checks].concat();
    names.sort();
    names.dedup();
    names
}

pub fn is_ci_enabled(policy: &Policy, repository: &RepositoryInfo) -> bool {
    policy.ci.enabled || !repository.required_checks.is_empty()
}

pub fn evaluate_ci(input: &CiInput<'_>) -> CiSummary {
    let pull_request = input.pull_request;
    if !is_ci_enabled(input.policy, input.repository) {
        return CiSummary::from_state(CiState::Disabled);
    }
    let Some(commit_ci) = &pull_request.ci else {
        return CiSummary::from_state(CiState::Unknown);
    };
    if pull_request.head_ref_oid != *input.head || commit_ci.oid != *input.head {
        return CiSummary::from_state(CiState::Pending);
    }
    let required_names = list_required_names(input.policy, input.repository);
    let mut checks = list_evaluated_checks(commit_ci, EventFilter::PullRequest, &required_names);
    input.mark_draft_skips(&mut checks);
    if required_names.is_empty() {
        input.add_expected_checks(commit_ci, &mut checks);
    }
    for check in &mut checks {
        if !check.is_required || check.state != CiState::Pending || check.is_skipped_for_draft {
            continue;
        }
        // If any check is required by name, no other check counts.
        check.is_waivable = required_names.is_empty();
        let waiver = compute_waiver_digest(&check.run.name);
        check.is_waived = check.is_waivable && input.waivers.contains(&waiver);
        check.is_required = !check.is_waived;
        check.is_timed_out = !check.is_waived && input.has_timed_out(get_activity_time(check));
    }

    let mut summary = summarize_checks(checks, &required_names);
    summary.needs_new_head = summary
        .checks
        .iter()
        .any(|check| input.needs_new_head(check));
    summary.is_timed_out = match summary.state {
        CiState::None => !summary.has_draft_skip() && input.has_timed_out(None),
        CiState::Pending => summary.checks.iter().any(|check| check.is_timed_out),
        _ => false,
    };
    summary
}

/// When `check` was last started or queued. A rerun starts the timeout again.
fn get_activity_time(check: &EvaluatedCiCheck) -> Option<Timestamp> {
    let suite = check.actions_suite.as_ref().filter(|_| !check.is_unstarted);
    check
        .run
        .started_at
        .max(suite.map(|suite| suite.updated_at))
}

impl CiInput<'_> {
    fn mark_draft_skips(&self, checks: &mut [EvaluatedCiCheck]) {
        // A required job that sums up its run passes when the jobs that it needs are skipped.
        let counting_suite_ids: Vec<_> = checks
            .iter()
            .filter(|check| check.is_required)
            .filter_map(|check| check.run.get_suite_id())
            .collect();
        for check in checks {
            if self.is_skipped_for_draft(check) {
                check.is_skipped_for_draft = true;
                check.state = CiState::Pending;
                let suite_id = check.run.get_suite_id();
                check.is_required |= suite_id.is_some_and(|id| counting_suite_ids.contains(&id));
            }
        }
    }

    fn is_skipped_for_draft(&self, check: &EvaluatedCiCheck) -> bool {
        let (Some(suite), Some(run)) = (&check.actions_suite, check.get_workflow_run()) else {
            return false;
        };
        if !check.run.is_skipped() || !is_pull_request_event(&run.event) {
            return false;
        }
        let definitions = self.files.list_definitions(run);
        if !definitions.is_empty() && !definitions.iter().any(|file| file.may_skip_drafts) {
            return false;
        }
        let ready_time = self.find_ready_time();
        // The run for a push to a draft may be created after the pull request was marked ready.
        let is_run_for_draft_push = self.is_ready_event_ignored(run)
            && ready_time.is_some()
            && self.pull_request.get_head_push_time() <= ready_time;
        self.pull_request.is_draft || Some(suite.created_at) <= ready_time || is_run_for_draft_push
    }

    /// Whether the workflow of `run` is known to have no `ready_for_review` trigger.
    fn is_ready_event_ignored(&self, run: &WorkflowRun) -> bool {
        let definitions = self.files.list_definitions(run);
        let has_trigger = |file: &&ActionsWorkflow| file.is_triggered_by_ready_event(&run.event);
        !definitions.is_empty() && !definitions.iter().any(has_trigger)
    }

    /// A rerun reuses the event that had `draft: true`, so only a new event runs a skipped job.
    fn needs_new_head(&self, check: &EvaluatedCiCheck) -> bool {
        if !check.is_skipped_for_draft || !check.is_required || self.pull_request.is_draft {
            return false;
        }
        let is_run_overdue = self
            .find_ready_time()
            .is_some_and(|ready_time| ready_time < self.current_time - RUN_CREATION_TIMEOUT);
        let run = check.get_workflow_run();
        is_run_overdue || run.is_some_and(|run| self.is_ready_event_ignored(run))
    }

    fn find_ready_time(&self) -> Option<Timestamp> {
        let mut items = self.pull_request.timeline_items.iter().rev();
        items.find_map(|item| match item {
            TimelineItem::Ready { created_at, .. } => *created_at,
            _ => None,
        })
    }

    /// Appends the checks of earlier heads that have not started on `commit_ci`. Once a workflow
    /// has a run, that run determines its jobs, so a renamed job is not awaited.
    fn add_expected_checks(&self, commit_ci: &CommitCi, checks: &mut Vec<EvaluatedCiCheck>) {
        for earlier_head in &self.pull_request.earlier_heads {
            for earlier_check in list_current_checks(earlier_head, EventFilter::PullRequest) {
                let name = &earlier_check.run.name;
                let is_listed = |check: &EvaluatedCiCheck| check.run.name == *name;
                let is_missing = match earlier_check.get_workflow_run() {
                    Some(run) => !has_equivalent_run(commit_ci, run) && self.is_run_expected(run),
                    None => !earlier_check.is_whole_run() && !checks.iter().any(is_listed),
                };
                let is_duplicate = checks
                    .iter()
                    .any(|check| check.is_unstarted && is_listed(check));
                if is_missing && !is_duplicate {
                    checks.push(EvaluatedCiCheck::from_unstarted(
                        name,
                        earlier_check.actions_suite,
                    ));
                }
            }
        }
    }

    /// Whether the push of the current head starts the workflow of `earlier_run` again.
    fn is_run_expected(&self, earlier_run: &WorkflowRun) -> bool {
        let event = earlier_run.event.as_str();
        if earlier_run.workflow.state != "ACTIVE"
            || !(event == "push" || is_pull_request_event(event))
        {
            return false;
        }
        let mut head_workflows = self.files.head_workflows.iter();
        let Some(definition) = head_workflows.find(|file| file.defines(&earlier_run.workflow))
        else {
            // A definition that only trunk has is one that this change deletes.
            return self.files.list_definitions(earlier_run).is_empty();
        };
        let PullRequest {
            head_ref_name,
            base_ref_name,
            ..
        } = self.pull_request;
        definition.is_always_triggered(
            event,
            head_ref_name,
            base_ref_name,
            &self.files.changed_paths,
        )
    }

    /// Whether `[ci] timeout` has elapsed since `activity_time` and since each event that can start
    /// CI. CI often does not run on a draft, a stacked or a conflicting pull request.
    fn has_timed_out(&self, activity_time: Option<Timestamp>) -> bool {
        let pull_request = self.pull_request;
        if !pull_request.is_open()
            || pull_request.is_draft
            || pull_request.base_ref_name != self.trunk_name
            || pull_request.mergeable == "CONFLICTING"
        {
            return false;
        }
        let event_times = pull_request
            .timeline_items
            .iter()
            .filter_map(|item| match item {
                TimelineItem::Ready { created_at, .. } => *created_at,
                TimelineItem::Retarget { created_at, .. }
                | TimelineItem::ForcePush { created_at, .. } => Some(*created_at),
                _ => None,
            });
        let start_time = event_times
            .chain(activity_time)
            .chain(pull_request.get_head_push_time())
            .fold(pull_request.created_at, Ord::max);
        start_time < self.current_time - self.policy.ci.timeout.to_duration()
    }
}

fn has_equivalent_run(commit_ci: &CommitCi, earlier_run: &WorkflowRun) -> bool {
    let mut runs = commit_ci
        .suites
        .iter()
        .filter_map(|suite| suite.workflow_run.as_ref());
    runs.any(|run| {
        run.event == earlier_run.event
            && run.workflow.resource_path == earlier_run.workflow.resource_path
    })
}

fn is_pull_request_event(event: &str) -> bool {
    matches!(event, "pull_request" | "pull_request_target")
}
