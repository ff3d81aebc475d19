//! Typical SubTask branch names, against which branch rules and CI triggers are evaluated.

use crate::model::policy::Policy;
use crate::model::{Branch, ChangeType, SubtaskId};

pub const FIRST_SUBTASK_NUMBER: u32 = 101;

pub fn format_example_branch(policy: &Policy, subtask_number: u32) -> String {
    let subtask_id = SubtaskId::new(&policy.prefix, subtask_number);
    Branch::for_subtask(ChangeType::Feature, &subtask_id).to_string()
}
