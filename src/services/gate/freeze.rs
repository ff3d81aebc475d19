//! `gate freeze`: a person stops or resumes all merges other than those approved with `--first`.

use super::decision::PendingDecision;
use super::error::GateError;
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::context::ui::{Prompt, PromptRow};
use crate::github::IssueState;
use crate::messages::{Message, Result, freeze as catalog};
use crate::model::action::{ActionKind, PerformedAction};
use crate::model::freeze::{Freeze, FreezeState};
use crate::model::{NextAction, Title, text};
use crate::query::remote_state::{FetchOptions, RemoteState, SubtaskSelection, fetch_remote_state};
use crate::query::subtask_state::derive_subtask_state;
use crate::rules::blockers::Blocker;
use crate::rules::freeze::{format_lift_comment, list_unlifted_issues};
use crate::rules::next::{CommandOutcome, get_next_actions};
use crate::services::start::find_latest_revert_target;
use crate::store::RefSnapshot;
use crate::worktree::body_file::require_no_credential;

#[derive(Clone)]
pub enum FreezeRequest {
    Freeze { reason: Option<Title> },
    Lift,
}

pub struct PendingFreeze {
    request: FreezeRequest,
    /// As fetched for the prompt.
    remote: RemoteState,
    /// `None` if the repository is already in the requested state.
    prompt: Option<Prompt>,
}

pub struct FreezeOutcome {
    /// The state after the decision.
    pub freeze: Option<Freeze>,
    pub login: String,
    pub actions: Vec<PerformedAction>,
    pub next_actions: Vec<NextAction>,
}

pub fn prepare_decision(
    context: &Context,
    refs: &RefSnapshot,
    request: FreezeRequest,
) -> Result<PendingFreeze> {
    context.require_terminal()?;
    let remote = fetch_as_human(context, refs)?;
    let prompt = match &request {
        FreezeRequest::Freeze { reason } => build_freeze_prompt(context, &remote, reason.as_ref())?,
        FreezeRequest::Lift => build_lift_prompt(context, &remote)?,
    };
    Ok(PendingFreeze {
        request,
        remote,
        prompt,
    })
}

fn fetch_as_human(context: &Context, refs: &RefSnapshot) -> Result<RemoteState> {
    context.get_github()?;
    let options = FetchOptions {
        should_query_viewer: true,
        ..FetchOptions::new(SubtaskSelection::All)
    };
    let remote = fetch_remote_state(context, refs, &options)?;
    remote.require_human_viewer()?;
    Ok(remote)
}

fn build_freeze_prompt(
    context: &Context,
    remote: &RemoteState,
    reason: Option<&Title>,
) -> Result<Option<Prompt>> {
    let reason = reason.map_or("", Title::as_str);
    require_no_credential(reason, "--reason")?;
    if remote.get_repository()?.freezes.is_issue_tracker_disabled {
        return Err(GateError::IssuesDisabled.into());
    }
    if remote.evaluate_freeze().get_freeze().is_some() {
        return Ok(None);
    }
    Ok(Some(Prompt {
        rows: vec![PromptRow {
            label: catalog::format_reason_label(),
            value: Message::from_text(reason),
        }],
        question: catalog::format_freeze_question(context.store.refs.get_trunk()),
    }))
}

fn build_lift_prompt(context: &Context, remote: &RemoteState) -> Result<Option<Prompt>> {
    let freezes = &remote.get_repository()?.freezes;
    if freezes.is_incomplete {
        return Err(GateError::FreezeUnknown.into());
    }
    let mut rows = Vec::new();
    for issue in list_unlifted_issues(remote.refs.get_policy(), freezes) {
        let Freeze { by, since, url, .. } = Freeze::from_issue(issue);
        rows.push(PromptRow {
            label: catalog::format_freeze_label(),
            value: Message::from_text(format!("{by}, {since}\n{url}")),
        });
        rows.push(PromptRow {
            label: catalog::format_reason_label(),
            value: Message::from_text(text::escape_control_characters(&issue.opening.body)),
        });
    }
    let question = catalog::format_lift_question(context.store.refs.get_trunk());
    Ok((!rows.is_empty()).then_some(Prompt { rows, question }))
}

impl PendingDecision for PendingFreeze {
    type Outcome = FreezeOutcome;

    fn get_prompt(&self) -> Option<&Prompt> {
        self.prompt.as_ref()
    }

    fn submit_decision(self, context: &Context) -> Result<FreezeOutcome> {
        let mut remote = self.remote.clone();
        if self.prompt.is_some() {
            self.record_decision(context)?;
            remote = fetch_as_human(context, &remote.refs)?;
        }
        let freeze = match remote.evaluate_freeze() {
            FreezeState::Frozen(freeze) => Some(freeze),
            FreezeState::NotFrozen if matches!(self.request, FreezeRequest::Lift) => None,
            FreezeState::NotFrozen | FreezeState::Unknown => {
                return Err(GateError::FreezeUnknown.into());
            }
        };
        let mut actions = ActionLog::default();
        let mut revert_target = None;
        if freeze.is_some() {
            empty_github_queue(context, &remote, &mut actions)?;
            revert_target = find_latest_revert_target(context, &remote.refs)?;
        }
        Ok(FreezeOutcome {
            next_actions: get_next_actions(&CommandOutcome::FreezeDecided {
                is_frozen: freeze.is_some(),
                revert_target: revert_target.as_deref(),
            }),
            freeze,
            login: remote.require_human_viewer()?.to_owned(),
            actions: actions.to_actions(context.get_language()),
        })
    }
}

impl PendingFreeze {
    /// A lift applies to the freezes that the prompt showed, and to no later one.
    fn record_decision(&self, context: &Context) -> Result<()> {
        let github = context.get_github()?;
        if let FreezeRequest::Freeze { reason } = &self.request {
            let body = context.localize(&catalog::format_issue_body());
            return github.create_freeze_issue(reason.as_ref().map(Title::as_str), &body);
        }
        let freezes = &self.remote.get_repository()?.freezes;
        for issue in list_unlifted_issues(self.remote.refs.get_policy(), freezes) {
            github.post_conversation_comment(issue.number, &format_lift_comment(issue.number))?;
            if let Err(error) = github.update_issue(issue.number, None, IssueState::Completed) {
                context.add_warning(error);
            }
        }
        Ok(())
    }
}

/// Removes every entry that was not approved with `--first`, whether or not it is a SubTask's. The last goes first,
/// because GitHub rebuilds the entries behind a removed one.
fn empty_github_queue(
    context: &Context,
    remote: &RemoteState,
    actions: &mut ActionLog,
) -> Result<()> {
    let github = context.get_github()?;
    let entries = github.list_queued_pull_requests(&context.store.refs.get_trunk())?;
    let mut result = Ok(());
    for entry in entries.iter().rev() {
        let record = remote.refs.list_subtasks().find(|record| {
            let pull_request = remote.find_pull_request(record);
            pull_request.is_some_and(|pull_request| pull_request.id == entry.id)
        });
        let state = record.map(|record| derive_subtask_state(context, remote, record.clone()));
        if matches!(state, Some(Ok(state)) if state.is_first()) {
            continue;
        }
        // One failure must not leave the other entries in the queue.
        if let Err(error) = github.remove_queue_entry(&entry.id) {
            result = Err(error.with_next_actions([NextAction::Retry]));
            continue;
        }
        let subject = match record {
            Some(record) => record.id.to_string(),
            None => format!("pr-{}", entry.number),
        };
        let detail = Message::from_text(Blocker::Frozen);
        actions.record_action(ActionKind::Dequeued, &subject, Some(detail));
    }
    result
}
