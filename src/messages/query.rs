//! Messages for remote state queries.

use super::message::define_messages;

define_messages! {
    format_github_not_queried() {
        en: "GitHub was not queried.",
        ko: "GitHub에 조회하지 않았습니다.",
    }
    format_review_not_opened(subtask_id) {
        en: "{subtask_id} has no review yet.",
        ko: "{subtask_id}에는 아직 Review가 없습니다.",
    }
    format_pull_request_not_returned(subtask_id, pull_number) {
        en: "GitHub did not return pull request {pull_number} as {subtask_id}'s.",
        ko: "GitHub가 PR {pull_number}을(를) {subtask_id}의 PR로 반환하지 않았습니다.",
    }
    format_incomplete_pull_request() {
        en: "GitHub's response is incomplete: part of the review could not be read.",
        ko: "GitHub의 응답이 불완전하여 Review의 일부를 읽지 못했습니다.",
    }
    format_revision_missing(subtask_id) {
        en: "The record of {subtask_id} has no revision.",
        ko: "{subtask_id}의 기록에 revision이 없습니다.",
    }
}
