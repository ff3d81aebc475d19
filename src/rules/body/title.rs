//! Once a review is open, its title on GitHub is the SubTask's title, whoever wrote it.

use crate::model::directives::disable_directives;
use crate::model::pull_request::PullRequest;
use crate::model::records::Subtask;
use crate::model::subtask_state::SubtaskState;
use crate::model::{Title, text};

/// The pull request's title without the id, or the recorded title if that is not a valid `Title`.
pub fn get_current_title(state: &SubtaskState) -> Title {
    let record = &state.record;
    let id_prefix = format!("[{}]", record.id);
    state
        .pull_request
        .as_ref()
        .filter(|pull_request| pull_request.title != record.format_title_with_id())
        .and_then(|pull_request| pull_request.title.trim_prefix(&id_prefix).parse().ok())
        .unwrap_or_else(|| record.title.clone())
}

/// The subject of the commit on trunk.
pub fn format_merge_subject(record: &Subtask, pull_request: &PullRequest) -> String {
    let title = text::escape_control_characters(&pull_request.title).replace('\n', " ");
    disable_directives(&title, &record.task)
}
