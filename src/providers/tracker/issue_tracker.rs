//! GitHub Issues as the tracker: a Task is an issue, and each SubTask is one of its sub-issues.

use super::item::TrackerItem;
use crate::github::{GitHub, IssueState, SubIssue, TaskIssue};
use crate::messages::Result;
use crate::model::TaskId;
use crate::model::records::{Subtask, TrackerProgress};
use crate::model::text::has_caret_notation;
use crate::providers::error::ProviderError;

pub struct IssueTracker<'a> {
    pub github: &'a GitHub,
}

impl IssueTracker<'_> {
    pub(super) fn get_task_state(&self, task_id: &TaskId) -> Result<String> {
        Ok(self.require_task_issue(task_id)?.state)
    }

    pub(super) fn link_subtask(&self, subtask: &Subtask) -> Result<TrackerItem> {
        let sub_issue = self.find_or_create_sub_issue(subtask)?;
        Ok(TrackerItem {
            key: sub_issue.number.to_string(),
            url: Some(sub_issue.url),
        })
    }

    pub(super) fn update_item(&self, subtask: &Subtask, progress: TrackerProgress) -> Result<()> {
        let sub_issue = self.find_or_create_sub_issue(subtask)?;
        let issue_state = match progress {
            TrackerProgress::Development | TrackerProgress::Review => IssueState::Open,
            TrackerProgress::Merged | TrackerProgress::Deployed | TrackerProgress::Released => {
                IssueState::Completed
            }
            TrackerProgress::Cancelled => IssueState::NotPlanned,
        };
        let body = build_issue_body(&sub_issue.body, subtask, progress);
        let is_exact_copy = !has_caret_notation(&sub_issue.body);
        self.github.update_issue(
            sub_issue.number,
            is_exact_copy.then_some(body.as_str()),
            issue_state,
        )
    }

    /// Searches only the Task's sub-issues, because the item key in a forged record could name any issue.
    fn find_or_create_sub_issue(&self, subtask: &Subtask) -> Result<SubIssue> {
        let mut task_issue = self.require_task_issue(&subtask.task)?;
        let sub_issues = &mut task_issue.sub_issues;
        if let Some(index) = sub_issues
            .iter()
            .position(|sub_issue| is_sub_issue_for(sub_issue, subtask))
        {
            return Ok(sub_issues.swap_remove(index));
        }
        let body = build_issue_body("", subtask, TrackerProgress::Development);
        self.github
            .create_sub_issue(&task_issue, &subtask.format_title_with_id(), &body)
    }

    fn require_task_issue(&self, task_id: &TaskId) -> Result<TaskIssue> {
        if let Some(issue_number) = task_id.get_issue_number()
            && let Some(task_issue) = self.github.find_task_issue(issue_number)?
        {
            return Ok(task_issue);
        }
        Err(ProviderError::TaskNotFound {
            task_id: task_id.clone(),
        }
        .into())
    }
}

fn is_sub_issue_for(sub_issue: &SubIssue, subtask: &Subtask) -> bool {
    sub_issue.title.starts_with(&format!("[{}]", subtask.id))
        || find_status_line(&sub_issue.body, subtask).is_some()
}

/// Replaces or prepends the status line. People may edit the rest of `current_body`, so it is preserved.
fn build_issue_body(current_body: &str, subtask: &Subtask, progress: TrackerProgress) -> String {
    let mut status_line = format!("{} {progress}", format_status_prefix(subtask));
    if let Some(pull_request) = &subtask.pull_request {
        status_line.push_str(&format!(" (#{})", pull_request.number));
    }
    match find_status_line(current_body, subtask) {
        Some(current_line) => current_body.replacen(current_line, &status_line, 1),
        None => format!("{status_line}\n\n{current_body}")
            .trim_end()
            .to_owned(),
    }
}

fn find_status_line<'a>(body: &'a str, subtask: &Subtask) -> Option<&'a str> {
    let status_prefix = format_status_prefix(subtask);
    body.lines().find(|line| line.starts_with(&status_prefix))
}

fn format_status_prefix(subtask: &Subtask) -> String {
    format!("SubTask `{}` of #{}:", subtask.id, subtask.task)
}
