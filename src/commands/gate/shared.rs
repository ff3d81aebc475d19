//! The arguments, prompting and results that the gate commands share.

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::context::arguments::SubtaskArgument;
use crate::messages::Result;
use crate::model::action::PerformedAction;
use crate::model::delivery::{GateDecision, RolloutTarget};
use crate::model::output::ReviewOutput;
use crate::model::subtask_state::LifecycleState;
use crate::model::{NextAction, Revision, SubtaskId, TaskId, Title};
use crate::rules::blockers::Blocker;
use crate::rules::body::get_current_title;
use crate::rules::next::{CommandOutcome, get_next_actions};
use crate::services::gate::{
    DecisionGroup, GroupOutcome, PendingDecision, ReviewDecision, ReviewGateOptions,
    ReviewGateOutcome, ReviewSelection, RolloutGateOutcome, select_reviews, submit_decisions,
};
use crate::services::status::DeliveryStatus;
use crate::store::RefSnapshot;

#[derive(clap::Args)]
pub struct ReviewArgs {
    /// The SubTasks; in its worktree one may be left out
    #[arg(id = "subtask")]
    pub subtasks: Vec<SubtaskArgument>,
    /// Every open review of this Task
    #[arg(long, conflicts_with_all = ["subtask", "stack", "revision"])]
    pub task: Option<TaskId>,
    /// This SubTask with the open reviews below and above it
    #[arg(long, value_name = "SUBTASK", conflicts_with_all = ["subtask", "revision"])]
    pub stack: Option<SubtaskArgument>,
    /// Refuse unless the review is still at this revision; for one SubTask
    #[arg(long)]
    pub revision: Option<Revision>,
}

impl ReviewArgs {
    pub fn to_selection(&self, refs: &RefSnapshot) -> ReviewSelection {
        match (&self.task, &self.stack) {
            (Some(task_id), _) => ReviewSelection::Task(task_id.clone()),
            (_, Some(subtask)) => ReviewSelection::Stack(subtask.resolve_id(refs)),
            _ => ReviewSelection::Subtasks(
                self.subtasks
                    .iter()
                    .map(|subtask| subtask.resolve_id(refs))
                    .collect(),
            ),
        }
    }
}

/// Prepares a decision about each selected review, asks once, and submits them.
pub fn decide_reviews<D: ReviewDecision>(
    context: &Context,
    refs: &RefSnapshot,
    selection: &ReviewSelection,
    expected_revision: Option<&Revision>,
    prepare: impl Fn(&ReviewGateOptions<'_>) -> Result<D>,
) -> Result<GroupOutcome> {
    if expected_revision.is_some() {
        selection.require_single("--revision")?;
    }
    let subtask_ids = select_reviews(context, refs, selection)?;
    let targets: Vec<_> = subtask_ids
        .iter()
        .map(|subtask_id| ReviewGateOptions {
            subtask_id,
            expected_revision,
        })
        .collect();
    let group = DecisionGroup::prepare_group(&targets, prepare)?;
    group.require_confirmation(context)?;
    Ok(group.submit_group(context))
}

/// Shows the prompt of `decision`, if it has one, and submits the decision unless the person declines.
pub fn confirm_and_submit<D: PendingDecision>(
    context: &Context,
    decision: D,
) -> Result<D::Outcome> {
    if let Some(prompt) = decision.get_prompt() {
        context.require_confirmation(prompt)?;
    }
    submit_decisions(context, vec![decision]).remove(0)
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(extend("type" = "object"))]
pub enum ReviewGateResult {
    Single(Box<ReviewGateOutput>),
    /// For several ids, `--task` or `--stack`.
    Group {
        subtasks: Vec<ReviewGateOutput>,
        next: Vec<NextAction>,
    },
}

impl ReviewGateResult {
    pub fn from_outcome(selection: &ReviewSelection, outcome: GroupOutcome) -> Result<Self> {
        let decided = outcome.require_no_refusal()?;
        let mut subtasks: Vec<ReviewGateOutput> = decided.into_iter().map(Into::into).collect();
        if selection.is_single() {
            return Ok(Self::Single(Box::new(subtasks.remove(0))));
        }
        let actions: Vec<_> = subtasks
            .iter()
            .flat_map(|output| output.next.clone())
            .collect();
        let next = get_next_actions(&CommandOutcome::ReviewGroupDecided { actions: &actions });
        Ok(Self::Group { subtasks, next })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ReviewGateOutput {
    pub subtask: SubtaskId,
    pub title: Title,
    pub state: LifecycleState,
    pub review: Option<ReviewOutput>,
    pub revision: Revision,
    pub by: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<PerformedAction>,
    pub blocked_by: Vec<Blocker>,
    pub reasons: Vec<String>,
    pub next: Vec<NextAction>,
}

impl From<ReviewGateOutcome> for ReviewGateOutput {
    fn from(outcome: ReviewGateOutcome) -> Self {
        Self {
            subtask: outcome.subtask.record.id.clone(),
            title: get_current_title(&outcome.subtask),
            state: outcome.lifecycle_state,
            review: ReviewOutput::from_subtask(&outcome.subtask),
            revision: outcome.revision,
            by: outcome.login,
            actions: outcome.actions,
            blocked_by: outcome.blockers,
            reasons: outcome.blocker_reasons,
            next: outcome.next_actions,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct RolloutGateOutput {
    pub decision: GateDecision,
    pub by: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deployment: Option<DeliveryStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<DeliveryStatus>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<PerformedAction>,
    pub next: Vec<NextAction>,
}

impl From<RolloutGateOutcome> for RolloutGateOutput {
    fn from(outcome: RolloutGateOutcome) -> Self {
        let mut output = Self {
            decision: outcome.decision,
            by: outcome.login,
            task: outcome.status.target.get_task_id().cloned(),
            deployment: None,
            release: None,
            actions: outcome.actions,
            next: outcome.next_actions,
        };
        match outcome.status.target {
            RolloutTarget::Deploy => output.deployment = Some(outcome.status.into()),
            RolloutTarget::Release(_) => output.release = Some(outcome.status.into()),
        }
        output
    }
}
