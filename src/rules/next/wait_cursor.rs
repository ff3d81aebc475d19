//! Makes the waits in the `next` of a status begin at that status.

use crate::model::NextAction;
use crate::model::next_action::{AssignedAction, StatusScope};

/// Adds `cursor` to each wait in `actions` whose scope is the one that the cursor is valid for.
pub fn add_wait_cursor(
    actions: &mut [AssignedAction],
    cursor: &str,
    is_cursor_scope: impl Fn(&StatusScope) -> bool,
) {
    for action in actions {
        if let NextAction::Wait(scope) = &action.command
            && is_cursor_scope(scope)
        {
            action.command = NextAction::WaitAfter {
                scope: scope.clone(),
                cursor: cursor.to_owned(),
            };
        }
    }
}
