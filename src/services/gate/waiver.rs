//! Validates the checks that `gate approve --waive` names.

use super::error::GateError;
use super::review_view::ReviewView;
use crate::messages::Result;
use crate::model::text::escape_control_characters;
use crate::rules::ci::list_required_names;

/// Returns the names of the checks that an approval of `view` waives: those in `requested_names`,
/// and those already waived, since a person's new review replaces their earlier one.
pub fn resolve_waived_names(view: &ReviewView, requested_names: &[String]) -> Result<Vec<String>> {
    if !view.subtask.record.is_active() {
        return Ok(Vec::new());
    }
    let ci = &view.subtask.ci;
    let required_names =
        list_required_names(view.remote.refs.get_policy(), view.remote.get_repository()?);
    let mut names = ci.list_waived_names();
    for requested_name in requested_names {
        let subtask_id = view.get_subtask_id().clone();
        let check_name = escape_control_characters(requested_name);
        if required_names.contains(requested_name) {
            return Err(GateError::RequiredCheckNotWaivable { check_name }.into());
        }
        // Results show a name with its control characters escaped.
        let check = ci.checks.iter().find(|check| {
            check.is_waivable
                && (check.is_timed_out || check.is_waived)
                && escape_control_characters(&check.run.name) == check_name
        });
        match check {
            Some(check) => names.push(check.run.name.clone()),
            None => {
                return Err(GateError::CheckNotTimedOut {
                    subtask_id,
                    check_name,
                }
                .into());
            }
        }
    }
    names.sort();
    names.dedup();
    Ok(names)
}
