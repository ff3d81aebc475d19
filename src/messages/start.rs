//! Messages for `start`.

use super::message::define_messages;

define_messages! {
    format_missing_arguments() {
        en: "--task, --type and --title are required.",
        ko: "--task, --type, --title이 필요합니다.",
    }
    format_subtask_finished(subtask_id, state) {
        en: "{subtask_id} is {state}, so it cannot be resumed.",
        ko: "{subtask_id}은(는) {state} 상태여서 재개할 수 없습니다.",
    }
    format_worktree_unlinked(subtask_id, path) {
        en: "The worktree of {subtask_id}, at {path}, is no longer linked to the repository. A person can repair it with `admin doctor --repair`.",
        ko: "{path}에 있는 {subtask_id}의 저장소 연결이 끊겼습니다. 사람이 `admin doctor --repair`로 고칠 수 있습니다.",
    }
    format_resume_required(subtask_id) {
        en: "{subtask_id} has the same Task, type and title, but its worktree is in another clone or was deleted. `start --resume` makes this clone its owner and rebuilds the worktree from the published change.",
        ko: "{subtask_id}이(가) 이미 이 변경이지만 Worktree가 다른 clone에 있거나 사라졌습니다. 재개하면 넘겨받아 게시된 내용으로 다시 만듭니다.",
    }
    format_not_revertible(target) {
        en: "--revert takes a merged SubTask, or the id of a commit on trunk that has a parent. `{target}` is neither.",
        ko: "--revert에는 merge된 SubTask나, 부모가 있는 trunk commit의 id를 지정해야 합니다. `{target}`은(는) 어느 쪽도 아닙니다.",
    }
    format_already_reverted(target) {
        en: "Trunk no longer has the changes of {target}, so there is nothing to revert.",
        ko: "trunk에 {target}의 변경이 남아 있지 않아 되돌릴 것이 없습니다.",
    }
    format_no_init_files() {
        en: "This checkout has no file from `admin init` that trunk lacks.",
        ko: "`admin init`이 만든 파일 중 trunk에 없는 것이 없습니다.",
    }
    format_carry_source_active(source_id) {
        en: "{source_id} is still active, so its edits belong in its own review.",
        ko: "{source_id}은(는) 아직 진행 중이므로 그 변경은 해당 Review에 게시하세요.",
    }
    format_nothing_to_carry(source_id) {
        en: "{source_id} has no edits left in this clone.",
        ko: "이 clone에 {source_id}의 남은 변경이 없습니다.",
    }
    format_parent_mismatch(subtask_id, parent_id) {
        en: "{subtask_id} exists already, and does not require {parent_id}.",
        ko: "{subtask_id}이(가) 이미 있으며 {parent_id}에 의존하지 않습니다.",
    }
    format_tracker_update_deferred(reason) {
        en: "The tracker will be updated later. {reason}",
        ko: "Tracker는 나중에 갱신됩니다. {reason}",
    }
    format_ownership_taken(subtask_id) {
        en: "{subtask_id} was owned by another clone. Its unpublished edits remain in that clone.",
        ko: "{subtask_id}은(는) 다른 clone의 소유였습니다. 게시하지 않은 변경은 그 clone에 남아 있습니다.",
    }
    format_old_branch_saved(snapshot_name) {
        en: "The commits on the old branch are kept in snapshot {snapshot_name}.",
        ko: "이전 branch의 commit은 snapshot {snapshot_name}에 보관되어 있습니다.",
    }
}
