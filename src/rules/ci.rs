//! Evaluates the CI results of one head commit.

mod commit;
mod pull_request;

use jiff::Timestamp;

pub use commit::{EventFilter, evaluate_commit_ci};
pub use pull_request::{
    CiInput, WorkflowFiles, compute_waiver_digest, evaluate_ci, is_ci_enabled, list_required_names,
    needs_workflow_files,
};

const MAX_LOG_LINES: usize = 80;

/// Returns at most `MAX_LOG_LINES` lines of a job's `log` that end at its last error, without
/// timestamps. The cleanup steps after that error are omitted.
pub fn extract_failure_log(log: &str) -> String {
    let lines: Vec<&str> = log.lines().map(strip_timestamp).collect();
    let last_error_index = lines.iter().rposition(|line| line.starts_with("##[error]"));
    let end_index = last_error_index.map_or(lines.len(), |index| index + 1);
    let start_index = end_index.saturating_sub(MAX_LOG_LINES);
    let excerpt = lines[start_index..end_index].join("\n");
    if start_index > 0 {
        format!("[truncated]\n{excerpt}")
    } else {
        excerpt
    }
}

fn strip_timestamp(line: &str) -> &str {
    match line.split_once(' ') {
        Some((first_word, rest)) if is_timestamp(first_word) => rest,
        _ => line,
    }
}

fn is_timestamp(word: &str) -> bool {
    // The first line of a log starts with a byte order mark.
    let word = word.trim_start_matches('\u{feff}');
    word.ends_with('Z') && word.contains('T') && word.parse::<Timestamp>().is_ok()
}

#[cfg(test)]
mod tests;
