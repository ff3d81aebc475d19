//! Threads, CI, gates and the merge queue.

mod append_only;
mod approvals;
mod batches;
mod branch_rules;
mod ci;
mod ci_runs;
mod github_failures;
mod incidents;
mod landing;
mod threads;
mod waiting;

use crate::support::{PullRequestPage, TestEnvironment, TestUser, format_rows};

/// Publishes a SubTask that adds `file`, and marks its pull request ready on GitHub.
fn create_ready_pull_request(
    environment: &TestEnvironment,
    file: &str,
    parent: Option<&TestUser>,
) -> (TestUser, PullRequestPage) {
    let flags = parent
        .map(|parent| format!("--requires {}", parent.get_subtask_id()))
        .unwrap_or_default();
    let worktree = environment
        .get_agent()
        .start_subtask_with_flags(&format!("Add {file}"), &flags);
    worktree.write_file(file, "first\n");
    worktree.open_review();
    let page = PullRequestPage::new(environment, &worktree);
    page.mark_ready();
    (worktree, page)
}

/// Like `create_ready_pull_request`, then approves it on GitHub.
fn create_approved_pull_request(
    environment: &TestEnvironment,
    file: &str,
    parent: Option<&TestUser>,
) -> (TestUser, PullRequestPage) {
    let (worktree, page) = create_ready_pull_request(environment, file, parent);
    page.submit_approval();
    (worktree, page)
}

/// Runs `admin advance`, and returns its actions as `ACTION SUBJECT` lines.
fn run_advance(runner: &TestUser) -> Vec<String> {
    format_rows(
        &runner.run_workflow("admin advance").assert_success()["actions"],
        &["action", "subject"],
    )
}
