//! Messages for `review`.

pub mod decision;

use super::message::define_messages;

define_messages! {
    format_empty_change(worktree_path) {
        en: "Nothing has been changed in {worktree_path}.",
        ko: "{worktree_path}에 변경 사항이 없습니다.",
    }
    format_edits_conflict_with_restack() {
        en: "These edits conflict with the review's new base.",
        ko: "이 변경이 Review의 새 기준과 충돌합니다.",
    }
    format_hooks_directory_missing(hooks_directory) {
        en: "No hooks ran: core.hooksPath is {hooks_directory}, which this worktree lacks. [worktree] setup can create \
             it.",
        ko: "core.hooksPath인 {hooks_directory}이(가) 이 Worktree에 없어 hook을 실행하지 않았습니다. [worktree] setup에서 만들 \
             수 있습니다.",
    }
    format_hook_changed_files() {
        en: "A commit hook changed files, so they are no longer the ones that passed `check`.",
        ko: "commit hook이 파일을 변경하여 `check`를 통과한 상태와 다릅니다.",
    }
    format_label_not_set(error) {
        en: "The risk label was not set. {error}",
        ko: "위험도 label을 설정하지 못했습니다. {error}",
    }
    format_already_open(subtask_id) {
        en: "{subtask_id} has a review already.",
        ko: "{subtask_id}에는 이미 Review가 있습니다.",
    }
    format_in_merge_queue(subtask_id) {
        en: "{subtask_id} is in the merge queue and cannot change. After it is merged, `start --carry` moves these \
             edits to a new SubTask.",
        ko: "{subtask_id}은(는) Merge Queue에 있어 변경할 수 없습니다. 지금의 수정은 통합 후 `start --carry`로 새 SubTask에 옮길 \
             수 있습니다.",
    }
    format_checks_not_rerunnable() {
        en: "Nothing changed, and the failed checks are not GitHub Actions jobs, so they cannot be run again from here.",
        ko: "변경 사항이 없고, 실패한 검사가 GitHub Actions job이 아니어서 여기서 다시 실행할 수 없습니다.",
    }
    format_thread_not_found(subtask_id, thread_id) {
        en: "The review of {subtask_id} has no {thread_id}.",
        ko: "{subtask_id}의 Review에 {thread_id}이(가) 없습니다.",
    }
    format_human_thread(thread_id) {
        en: "A person has written in {thread_id}, so a person resolves it.",
        ko: "{thread_id}에 사람이 작성한 의견이 있어 사람이 해결해야 합니다.",
    }
    format_revision_not_found(subtask_id, revision) {
        en: "{subtask_id} has no revision {revision}.",
        ko: "{subtask_id}에 revision {revision}이(가) 없습니다.",
    }
    format_change_not_on_remote() {
        en: "The remote no longer has this change.",
        ko: "원격에 이 변경이 더 이상 없습니다.",
    }
    format_path_not_in_change(path) {
        en: "The change does not touch {path}. Name one of its files, or leave out --path for a general comment.",
        ko: "이 변경에는 {path}이(가) 없습니다. 변경된 파일을 지정하거나 --path 없이 일반 의견으로 남기세요.",
    }
    format_line_outside_diff(path, line, valid_ranges) {
        en: "Line {line} of {path} is outside the diff, which has lines [{valid_ranges}]. Name one of those, leave out \
             --line to comment on the file, or --path too for a general comment.",
        ko: "{path}의 {line}행은 diff 밖에 있습니다. 가능한 행은 [{valid_ranges}]입니다. --line을 빼면 파일 의견, --path도 빼면 \
             일반 의견이 됩니다.",
    }
    format_pull_request_head_outdated() {
        en: "GitHub has not updated the pull request's head since the last push.",
        ko: "마지막 push 이후 GitHub가 아직 PR의 head를 갱신하지 않았습니다.",
    }
}
