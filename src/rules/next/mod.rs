//! Computes `next`: what may be done after a command, most urgent first.
//!
//! `get_next_actions` produces the final `next` of every successful result.

mod command;
mod outcome;
mod status;
mod subtask;
mod turn;
mod wait_cursor;

pub use command::{get_next_actions, get_publish_setup_action};
pub use outcome::{CheckFacts, CommandOutcome, SubtaskFacts};
pub use status::{is_subtask_complete, should_skip_wait};
pub use subtask::{get_carry_action, get_conflict_actions, get_conflict_actions_with_sync};
pub use turn::{Turn, WaitingOn, get_result_time, get_turn};
pub use wait_cursor::add_wait_cursor;

#[cfg(test)]
mod tests;
