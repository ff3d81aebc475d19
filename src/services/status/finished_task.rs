//! Says what remains of a Task whose SubTasks are all finished.

use super::output::Overview;
use crate::context::Context;
use crate::messages;
use crate::model::delivery::DeliveryState;
use crate::model::subtask_state::LifecycleState;

/// `None` unless `overview` is of a Task whose SubTasks are all merged or closed.
pub fn describe_finished_task(context: &Context, overview: &Overview) -> Option<String> {
    let task_id = overview.task.as_ref()?;
    let count_state = |state| {
        overview
            .subtasks
            .iter()
            .filter(|summary| summary.state == state)
            .count()
    };
    let merged_count = count_state(LifecycleState::Merged);
    let closed_count = count_state(LifecycleState::Closed);
    if merged_count + closed_count < overview.subtasks.len() {
        return None;
    }
    let is_unfinished = |state| {
        merged_count > 0
            && !matches!(
                state,
                DeliveryState::NotConfigured
                    | DeliveryState::NotRequired
                    | DeliveryState::Production
                    | DeliveryState::Released
            )
    };
    let remaining_step = if is_unfinished(overview.deployment.state) {
        messages::status::format_deploy_remains()
    } else if overview
        .release
        .as_ref()
        .is_some_and(|release| is_unfinished(release.state))
    {
        messages::status::format_release_remains()
    } else {
        messages::status::format_closing_remains()
    };
    Some(context.localize(&messages::status::format_task_finished(
        task_id,
        merged_count,
        closed_count,
        remaining_step,
    )))
}
