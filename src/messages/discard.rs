//! Messages for `admin discard` and `admin restore`.

use super::message::define_messages;

define_messages! {
    format_subtask_label() {
        en: "SubTask",
        ko: "SubTask",
    }
    format_state_label() {
        en: "State",
        ko: "상태",
    }
    format_worktree_label() {
        en: "Worktree",
        ko: "Worktree",
    }
    format_children_label() {
        en: "Children",
        ko: "하위 SubTask",
    }
    format_no_worktree_in_clone() {
        en: "not in this clone",
        ko: "이 clone에 없음",
    }
    format_discard_question(subtask_id) {
        en: "Discard {subtask_id}?",
        ko: "{subtask_id}을(를) 폐기할까요?",
    }
    format_snapshot_not_found(selector) {
        en: "This clone has no snapshot {selector}.",
        ko: "이 clone에 snapshot {selector}이(가) 없습니다.",
    }
    format_snapshot_label() {
        en: "Snapshot",
        ko: "Snapshot",
    }
    format_source_label() {
        en: "Of",
        ko: "원본",
    }
    format_target_label() {
        en: "Into",
        ko: "대상",
    }
    format_existing_target(path) {
        en: "{path}, in place of its files",
        ko: "{path} (기존 파일을 대체)",
    }
    format_new_target() {
        en: "a new SubTask",
        ko: "새 SubTask",
    }
    format_restore_question() {
        en: "Restore it?",
        ko: "복원할까요?",
    }
}
