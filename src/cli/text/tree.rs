//! The SubTasks of `status`, grouped by whose turn it is. Each group draws its stacks as trees.

use jiff::Timestamp;

use super::fields::FormatValue;
use super::style::{BOLD, DIM, YELLOW, apply_style, format_link, format_styled};
use super::table::{Row, format_table};
use super::turn::get_turn_heading;
use crate::model::SubtaskId;
use crate::model::subtask_state::CiState;
use crate::rules::blockers::Blocker;
use crate::services::status::{SubtaskSummary, SyncStatus};

/// In `subtasks`, each parent precedes its children.
pub fn format_turn_groups(subtasks: &[SubtaskSummary]) -> String {
    if subtasks.is_empty() {
        return "No active SubTask.".to_owned();
    }
    let mut sorted_subtasks: Vec<_> = subtasks.iter().collect();
    sorted_subtasks
        .sort_by_key(|summary| (summary.turn.waiting_on.is_none(), summary.turn.waiting_on));
    let sections: Vec<String> = sorted_subtasks
        .chunk_by(|left, right| left.turn.waiting_on == right.turn.waiting_on)
        .map(|group| {
            let heading = get_turn_heading(group[0].turn.waiting_on);
            format!("{}\n{}", apply_style(BOLD, heading), format_tree(group))
        })
        .collect();
    sections.join("\n\n")
}

fn format_tree(subtasks: &[&SubtaskSummary]) -> String {
    let root_indexes: Vec<usize> = (0..subtasks.len())
        .filter(|&index| is_root(subtasks, index))
        .collect();
    let mut rows = Vec::new();
    append_rows(subtasks, &root_indexes, "", &mut rows);
    format_table(&rows)
}

/// A SubTask that precedes its parent is part of a forged cycle, and is drawn as a root.
fn is_root(subtasks: &[&SubtaskSummary], index: usize) -> bool {
    let parent_id = get_parent_id(subtasks[index]);
    !subtasks[..index]
        .iter()
        .any(|summary| Some(&summary.subtask) == parent_id)
}

fn get_parent_id(summary: &SubtaskSummary) -> Option<&SubtaskId> {
    summary
        .dependency
        .as_ref()
        .map(|dependency| &dependency.subtask)
}

fn append_rows(
    subtasks: &[&SubtaskSummary],
    sibling_indexes: &[usize],
    prefix: &str,
    rows: &mut Vec<Row>,
) {
    for &index in sibling_indexes {
        let is_last_sibling = sibling_indexes.last() == Some(&index);
        let connector = if is_last_sibling {
            "└─ "
        } else {
            "├─ "
        };
        let child_prefix = if is_last_sibling { "   " } else { "│  " };
        let summary = subtasks[index];
        rows.push(build_row(
            summary,
            &format!("{prefix}{connector}"),
            prefix.is_empty(),
        ));

        let child_indexes: Vec<usize> = (index + 1..subtasks.len())
            .filter(|&later_index| get_parent_id(subtasks[later_index]) == Some(&summary.subtask))
            .collect();
        append_rows(
            subtasks,
            &child_indexes,
            &format!("{prefix}{child_prefix}"),
            rows,
        );
    }
}

fn build_row(summary: &SubtaskSummary, prefix: &str, is_root: bool) -> Row {
    // The ignored fields are shown by `status --subtask`.
    let SubtaskSummary {
        task,
        subtask,
        title,
        state,
        turn,
        approval_lost,
        has_open_question,
        dependency,
        workspace: _,
        branch: _,
        sync,
        review,
        ci,
        reverted_by,
        tracker,
        blocked_by,
        next: _,
    } = summary;
    let review_link = review
        .as_ref()
        .map(|review| format_link(&review.url, format!("#{}", review.number)));
    let mut notes = list_sync_notes(sync);
    for blocker in blocked_by {
        if !is_shown_by_column(*blocker) {
            notes.push(format_styled(YELLOW, blocker.to_string().replace('_', " ")));
        }
    }
    notes.extend(
        reverted_by
            .iter()
            .map(|revert_id| format!("reverted by {revert_id}")),
    );
    // A pending update needs nobody: the next pass sends it.
    if tracker
        .as_ref()
        .is_some_and(|tracker| tracker.error.is_some())
    {
        notes.push(apply_style(YELLOW, "tracker update failed"));
    }
    if let Some(lost) = approval_lost {
        notes.push(apply_style(YELLOW, &lost.format_value()));
    }
    if *has_open_question {
        notes.push(apply_style(YELLOW, "open question"));
    }
    // The parent is in another group.
    if let Some(parent) = dependency.as_ref().filter(|_| is_root) {
        notes.push(format_styled(DIM, format!("on {}", parent.subtask)));
    }
    vec![
        format!("{}{}", apply_style(DIM, prefix), subtask.format_value()),
        state.format_value(),
        title.format_value(),
        format_styled(DIM, task),
        review_link.unwrap_or_default(),
        format_ci_cell(*ci),
        apply_style(DIM, &turn.since.map(format_age).unwrap_or_default()),
        notes.join(", "),
    ]
}

fn format_age(time: Timestamp) -> String {
    match Timestamp::now().duration_since(time).as_mins().max(0) {
        minutes @ ..60 => format!("{minutes}m"),
        minutes @ ..2880 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}

fn list_sync_notes(sync: &SyncStatus) -> Vec<String> {
    let SyncStatus {
        has_unpublished_changes,
        unpublished_commits: _,
        needs_sync,
        is_behind: _,
        conflicts: _,
    } = sync;
    let mut notes = Vec::new();
    if *needs_sync {
        notes.push(apply_style(YELLOW, "needs sync"));
    }
    if *has_unpublished_changes {
        notes.push(apply_style(YELLOW, "edited"));
    }
    notes
}

fn format_ci_cell(ci: CiState) -> String {
    match ci {
        CiState::None | CiState::Disabled | CiState::Unknown => String::new(),
        CiState::Pending | CiState::Failed | CiState::Passed => format!("CI {}", ci.format_value()),
    }
}

/// Whether the tree, the state column or the CI column already implies `blocker`.
fn is_shown_by_column(blocker: Blocker) -> bool {
    matches!(
        blocker,
        Blocker::CiMissing
            | Blocker::CiPending
            | Blocker::CiFailed
            | Blocker::CiUnknown
            | Blocker::NotPublished
            | Blocker::HumanReady
            | Blocker::HumanApproval
            | Blocker::ParentNotMerged
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::output::{DependencyOutput, DependencyState};
    use crate::model::subtask_state::LifecycleState;
    use anstream::adapter::strip_str;

    fn build_summary(subtask_id: &str, parent_id: &str) -> SubtaskSummary {
        SubtaskSummary {
            task: "TASK-1".parse().unwrap(),
            subtask: subtask_id.parse().unwrap(),
            title: "Title".parse().unwrap(),
            state: LifecycleState::Draft,
            turn: crate::rules::next::Turn {
                waiting_on: None,
                since: None,
                owner: String::new(),
            },
            approval_lost: None,
            reverted_by: Default::default(),
            has_open_question: false,
            dependency: Some(DependencyOutput {
                subtask: parent_id.parse().unwrap(),
                state: DependencyState::Open,
            }),
            workspace: None,
            branch: format!("feature/{subtask_id}").parse().unwrap(),
            sync: SyncStatus {
                has_unpublished_changes: false,
                unpublished_commits: Vec::new(),
                needs_sync: false,
                is_behind: false,
                conflicts: Vec::new(),
            },
            review: None,
            ci: CiState::None,
            tracker: None,
            blocked_by: Vec::new(),
            next: Vec::new(),
        }
    }

    #[test]
    fn parent_cycle_shows_each_subtask_once() {
        let subtasks = [
            build_summary("sk-101", "sk-102"),
            build_summary("sk-102", "sk-101"),
            build_summary("sk-103", "sk-103"),
        ];
        let expected_lines = [
            "├─ sk-101     DRAFT  Title  TASK-1  on sk-102",
            "│  └─ sk-102  DRAFT  Title  TASK-1",
            "└─ sk-103     DRAFT  Title  TASK-1  on sk-103",
        ];
        assert_eq!(
            strip_str(&format_tree(&subtasks.each_ref())).to_string(),
            expected_lines.join("\n")
        );
    }
}
