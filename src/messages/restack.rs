//! Messages for restacking.

use super::message::define_messages;

define_messages! {
    format_body_not_updated(subtask_id) {
        en: "The last line of the pull request body of {subtask_id} was not updated, because gh cannot read that body \
             back exactly. `review update --body-file` rewrites it.",
        ko: "gh가 {subtask_id}의 PR 본문을 그대로 읽을 수 없어 본문의 마지막 줄을 갱신하지 않았습니다. `review update \
             --body-file`로 다시 작성할 수 있습니다.",
    }
    format_self_dependency(subtask_id) {
        en: "{subtask_id} cannot require itself.",
        ko: "{subtask_id}은(는) 자기 자신을 선행 SubTask로 가질 수 없습니다.",
    }
    format_dependency_cycle(parent_id, child_id) {
        en: "{parent_id} is itself stacked on {child_id}, so that would be a cycle. Run `stack --clear` in its \
             worktree first.",
        ko: "{parent_id}이(가) 이미 {child_id}에 의존하므로 순환이 생깁니다. 먼저 그 Worktree에서 `stack --clear`를 실행하세요.",
    }
    format_stack_too_deep(max_depth) {
        en: "A stack can be at most {max_depth} deep.",
        ko: "Stack 깊이는 최대 {max_depth}입니다.",
    }
    format_parent_merged(parent_id) {
        en: "{parent_id} is already on trunk, so nothing needs to require it. Leave out --requires.",
        ko: "{parent_id}은(는) 이미 trunk에 통합되어 의존할 필요가 없습니다. --requires를 빼세요.",
    }
    format_parent_closed(parent_id) {
        en: "{parent_id} is closed, so nothing can be built on it.",
        ko: "{parent_id}은(는) 닫혀 있어 선행 SubTask가 될 수 없습니다.",
    }
}
