//! Messages for `sync` and `stack`.

use super::message::define_messages;

define_messages! {
    format_review_not_moved(error) {
        en: "The review was left where it is. {error}",
        ko: "Review는 옮기지 않았습니다. {error}",
    }
    format_deletions_revived() {
        en: "A manual `git merge` restored files or lines that this SubTask had deleted. They are listed as \
             modify/delete conflicts: delete them again or keep them, then confirm each with `sync --resolved PATH`.",
        ko: "직접 실행한 `git merge`가 이 SubTask에서 삭제한 파일이나 줄을 되살렸습니다. modify/delete 충돌로 표시되니 \
             다시 삭제하거나 그대로 둔 뒤 `sync --resolved PATH`로 각각 확인하세요.",
    }
    format_in_merge_queue(subtask_id) {
        en: "{subtask_id} is in the merge queue.",
        ko: "{subtask_id}이(가) Merge Queue에 있습니다.",
    }
    format_parent_closed(parent_id) {
        en: "The parent {parent_id} was closed. Choose another with `stack --requires`, or none with `stack --clear`.",
        ko: "선행 SubTask {parent_id}이(가) 닫혔습니다. `stack --requires`로 다른 SubTask를 고르거나 `stack --clear`로 제거하세요.",
    }
    format_parent_contains_change(parent_id, subtask_id) {
        en: "{parent_id} still contains the change of {subtask_id}. Run `sync` in its worktree first, and in those of \
             its parents.",
        ko: "{parent_id}에 아직 {subtask_id}의 변경이 들어 있습니다. 먼저 그 Worktree와 선행 SubTask의 Worktree에서 `sync`를 \
             실행하세요.",
    }
    format_change_already_in_base(subtask_id) {
        en: "Its new base already has all of {subtask_id}'s change, so nothing was moved. A person can run `admin \
             discard {subtask_id}`.",
        ko: "새 기준에 {subtask_id}의 변경이 모두 들어 있어 옮기지 않았습니다. 사람이 `admin discard {subtask_id}`를 실행할 수 \
             있습니다.",
    }
}
