//! Builds what `gate deploy` and `gate release` show before they ask.

use crate::context::Context;
use crate::context::ui::{Prompt, PromptRow};
use crate::messages::{Message, Result, delivery as delivery_messages, gate as gate_messages};
use crate::model::delivery::{GateDecision, HoldReason, Rollout, RolloutTarget};
use crate::model::{Oid, SubtaskId, TaskId};
use crate::services::delivery::format_hold_reason;
use crate::store::RefSnapshot;

pub struct RolloutPrompt<'a> {
    pub decision: GateDecision,
    pub target: &'a RolloutTarget,
    pub rollout: &'a Rollout,
    pub reasons: &'a [HoldReason],
    /// A deploy's commits are listed back to this one.
    pub trusted_commit: &'a Oid,
    /// GitHub is unreachable.
    pub is_last_known_state: bool,
}

impl RolloutPrompt<'_> {
    pub fn build_prompt(&self, context: &Context, refs: &RefSnapshot) -> Result<Prompt> {
        let rollout = self.rollout;
        let contents = match self.target {
            RolloutTarget::Deploy => self.list_deploy_commits(context)?,
            RolloutTarget::Release(task_id) => self.list_subtasks(context, refs, task_id)?,
        };
        let mut rows = Vec::new();
        let mut add_row = |label, value| rows.push(PromptRow { label, value });
        if self.is_last_known_state {
            add_row(
                delivery_messages::format_offline_label(),
                delivery_messages::format_offline_stop(),
            );
        }
        add_row(
            gate_messages::format_commit_label(),
            Message::from_text(&rollout.commit),
        );
        add_row(
            gate_messages::format_contents_label(),
            Message::from_text(contents.join("\n")),
        );
        if rollout.percent > 0 {
            let percent = Message::from_text(format!("{}%", rollout.percent));
            add_row(delivery_messages::format_share_label(), percent);
        }
        if let (GateDecision::Stop, Some(production)) = (self.decision, &rollout.production) {
            add_row(
                delivery_messages::format_rollback_target_label(),
                Message::from_text(production),
            );
        }
        if self.decision == GateDecision::Stop && lacks_rollback_target(self.target, rollout) {
            add_row(
                delivery_messages::format_rollback_target_label(),
                delivery_messages::format_no_rollback_target(),
            );
        }
        if *self.target == RolloutTarget::Deploy {
            let reasons = Message::join(self.reasons.iter().map(format_hold_reason), "\n");
            add_row(gate_messages::format_gate_reasons_label(), reasons);
        }
        let question = self.format_question();
        Ok(Prompt { rows, question })
    }

    fn list_deploy_commits(&self, context: &Context) -> Result<Vec<String>> {
        let git = &context.git;
        if !git.has_commit(&self.rollout.commit)? || !git.has_commit(self.trusted_commit)? {
            return Ok(Vec::new());
        }
        let commits = git.list_first_parent_commits(&self.rollout.commit, self.trusted_commit)?;
        let commits = commits.iter().rev();
        Ok(commits
            .map(|it| format!("{} {}", it.oid.as_short_str(), it.subject))
            .collect())
    }

    fn list_subtasks(
        &self,
        context: &Context,
        refs: &RefSnapshot,
        task_id: &TaskId,
    ) -> Result<Vec<String>> {
        let records = context.store.archive.list_task_subtasks(refs, task_id)?;
        let format_line =
            |subtask_id: &SubtaskId| match records.iter().find(|it| it.id == *subtask_id) {
                Some(record) => record.format_title_with_id(),
                None => format!("[{subtask_id}]"),
            };
        Ok(self.rollout.subtasks.iter().map(format_line).collect())
    }

    fn format_question(&self) -> Message {
        let name = match self.target {
            RolloutTarget::Deploy => {
                gate_messages::format_deploy_name(self.rollout.commit.as_short_str())
            }
            RolloutTarget::Release(task_id) => gate_messages::format_release_name(task_id),
        };
        let is_rejection = !self.rollout.may_have_traffic() && !self.is_last_known_state;
        match (self.decision, self.target) {
            (GateDecision::Approve, _) => gate_messages::format_approve_rollout_question(name),
            (GateDecision::Stop, _) if is_rejection => {
                gate_messages::format_reject_rollout_question(name)
            }
            (GateDecision::Stop, RolloutTarget::Deploy) => {
                gate_messages::format_roll_back_question(name)
            }
            (GateDecision::Stop, RolloutTarget::Release(_)) => {
                gate_messages::format_halt_question(name)
            }
        }
    }
}

/// Whether `rollout` is a first deploy with traffic, whose rollback names no production commit.
pub fn lacks_rollback_target(target: &RolloutTarget, rollout: &Rollout) -> bool {
    *target == RolloutTarget::Deploy && rollout.may_have_traffic() && rollout.production.is_none()
}
