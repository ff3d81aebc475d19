//! Messages for the tracker and the deploy and release providers.

use super::message::define_messages;

define_messages! {
    format_action_failed(action, reason) {
        en: "The provider's `{action}` {reason}.",
        ko: "Provider의 `{action}`이(가) 실패했습니다({reason}).",
    }
    format_action_failed_with_output(action, reason, output) {
        en: "The provider's `{action}` {reason}: {output}",
        ko: "Provider의 `{action}`이(가) 실패했습니다({reason}): {output}",
    }

    // Values of `reason` in the two messages above.
    format_invalid_response() {
        en: "printed something other than one JSON object; logs belong on standard error",
        ko: "JSON 객체 하나가 아닌 것을 출력함. 로그는 표준 오류로 출력하세요",
    }
    format_run_conclusion(conclusion) {
        en: "ended as {conclusion}",
        ko: "{conclusion}(으)로 종료됨",
    }
    format_step_timed_out() {
        en: "did not finish in time",
        ko: "제한 시간 안에 끝나지 않음",
    }
    format_tracker_pending() {
        en: "is still pending",
        ko: "아직 진행 중",
    }
    format_invalid_task_state() {
        en: "returned a state other than open, closed or unknown",
        ko: "state가 open, closed, unknown이 아님",
    }

    format_provider_branch_moved(branch, source_commit) {
        en: "The branch {branch} does not point to {source_commit}. Delete it.",
        ko: "Branch {branch}이(가) {source_commit}이(가) 아닌 곳을 가리킵니다. 이 branch를 삭제하세요.",
    }
    format_task_in_other_repository(task_id, address) {
        en: "--task {task_id} is an issue of another repository. Name one of {address}.",
        ko: "--task {task_id}은(는) 다른 저장소의 issue입니다. {address}의 issue를 지정하세요.",
    }
    format_task_not_found(task_id) {
        en: "The tracker has no Task {task_id}.",
        ko: "Tracker에 Task {task_id}이(가) 없습니다.",
    }
    format_task_closed(task_id) {
        en: "The Task {task_id} is closed.",
        ko: "Task {task_id}은(는) 닫혀 있습니다.",
    }
}
