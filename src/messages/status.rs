//! Messages for `status`.

use super::message::define_messages;

define_messages! {
    format_task_has_no_subtasks(task_id) {
        en: "The Task {task_id} has no SubTask.",
        ko: "Task {task_id}에 SubTask가 없습니다.",
    }
    format_subtask_omitted(subtask_id, error) {
        en: "{subtask_id} cannot be shown. {error}",
        ko: "{subtask_id}을(를) 표시할 수 없습니다. {error}",
    }
    format_malformed_cursor() {
        en: "The value of --after is not a cursor. Run `status` without --wait and --after, and pass the whole `cursor` of its result.",
        ko: "--after의 값이 cursor가 아닙니다. --wait와 --after 없이 `status`를 실행하고 그 결과의 `cursor` 전체를 전달하세요.",
    }
    format_cursor_of_other_subject() {
        en: "The cursor in --after is from the status of another SubTask, Task or list. Repeat the --subtask, --task or --all of that call, or take a new `cursor` from `status`.",
        ko: "--after의 cursor는 다른 SubTask, Task 또는 목록의 status에서 나온 것입니다. 그 호출의 --subtask, --task 또는 --all을 그대로 쓰거나 `status`에서 새 `cursor`를 받으세요.",
    }
    format_task_finished(task_id, merged_count, closed_count, remaining_step) {
        en: "Every SubTask of {task_id} is finished: {merged_count} merged, {closed_count} closed. {remaining_step}",
        ko: "{task_id}의 모든 SubTask가 끝났습니다: 통합 {merged_count}개, 닫힘 {closed_count}개. {remaining_step}",
    }
    format_deploy_remains() { en: "The deploy remains.", ko: "배포가 남았습니다." }
    format_release_remains() { en: "The release remains.", ko: "릴리스가 남았습니다." }
    format_closing_remains() {
        en: "Close the Task in its tracker if it is still open, or `start` another SubTask.",
        ko: "Task가 아직 열려 있으면 tracker에서 닫거나, `start`로 다른 SubTask를 시작하세요.",
    }
    format_waiting_for_change() {
        en: "waiting for a change",
        ko: "변경을 기다리는 중",
    }
}
