//! Messages for a person's decisions about reviews.

use crate::messages::message::define_messages;

define_messages! {
    format_lines_label() { en: "Lines", ko: "변경 행" }
    format_labels_label() { en: "Labels", ko: "Label" }
    format_body_label() { en: "Body", ko: "본문" }
    format_open_threads_label() { en: "Open threads", ko: "미해결 Thread" }
    format_change_requests_label() { en: "Rejected by", ko: "변경 요청자" }
    format_failed_checks_label() { en: "Failed checks", ko: "실패한 검사" }
    format_earlier_approval_label() { en: "Approved before", ko: "이전 승인" }
    format_changed_since_label() { en: "Changed since", ko: "이후 변경" }
    format_conflict_label() { en: "Conflict", ko: "충돌" }
    format_draft_label() { en: "Draft", ko: "Draft" }
    format_request_label() { en: "Your request", ko: "요청 내용" }
    format_refused_label() { en: "Left out", ko: "제외됨" }

    format_earlier_approval(revision, login) { en: "{revision}, by {login}", ko: "{revision}, 승인자 {login}" }
    format_unknown_revision() { en: "an unknown revision", ko: "알 수 없는 revision" }
    format_unknown_changes() { en: "unknown; read the whole diff", ko: "알 수 없습니다. diff 전체를 확인하세요" }
    format_no_changes() { en: "no file", ko: "변경된 파일 없음" }
    format_omitted_lines(line_count) { en: "({line_count} more lines)", ko: "(이하 {line_count}행 생략)" }
    format_conflict_warning() {
        en: "It conflicts with its base, so it cannot land as it is. The resolution will need a new approval.",
        ko: "기준과 충돌하여 이대로는 통합할 수 없습니다. 충돌을 해결하면 다시 승인해야 합니다.",
    }
    format_draft_marked_ready() { en: "A yes also marks it ready.", ko: "승인하면 Ready로도 표시합니다." }
    format_changed_since_heading(review_name) {
        en: "=== {review_name}: changed since the last approval",
        ko: "=== {review_name}: 마지막 승인 이후의 변경",
    }
    format_whole_change_heading(review_name) {
        en: "=== {review_name}: the whole change",
        ko: "=== {review_name}: 변경 전체",
    }
    format_diff_truncated() {
        en: "The diff exceeds the size limit, and the rest is not shown.",
        ko: "diff가 크기 제한을 넘어 나머지는 표시하지 않습니다.",
    }

    format_approve_group_question(review_names) { en: "Approve {review_names}?", ko: "{review_names}을(를) 승인할까요?" }
    format_reject_question(review_names) {
        en: "Request changes to {review_names}?",
        ko: "{review_names}에 변경을 요청할까요?",
    }

    format_refusal(subtask_id, error) { en: "{subtask_id} was refused. {error}", ko: "{subtask_id}은(는) 거부되었습니다. {error}" }
    format_approved_without_merge(subtask_id, error) {
        en: "{subtask_id} is approved, but its merge failed. {error}",
        ko: "{subtask_id}은(는) 승인했지만 통합에 실패했습니다. {error}",
    }
    format_other_decisions_recorded(reasons, subtask_ids) {
        en: "{reasons}\nThe decision was recorded for {subtask_ids}.",
        ko: "{reasons}\n{subtask_ids}에 대한 결정은 기록했습니다.",
    }
    format_no_open_review(selection_name) {
        en: "No SubTask of {selection_name} has an open review.",
        ko: "{selection_name}에 열린 Review가 있는 SubTask가 없습니다.",
    }
    format_flag_needs_one_subtask(flag) {
        en: "{flag} applies to one SubTask. Name only that one, or leave out {flag}.",
        ko: "{flag}은(는) SubTask 하나에만 적용됩니다. 하나만 지정하거나 {flag}을(를) 빼세요.",
    }
    format_already_merged(subtask_id) {
        en: "{subtask_id} is merged already. Further changes need a new SubTask.",
        ko: "{subtask_id}은(는) 이미 통합되었습니다. 추가 변경에는 새 SubTask가 필요합니다.",
    }
    format_waiting_for_landing() { en: "waiting for CI and the merge queue", ko: "CI와 Merge Queue를 기다리는 중" }
    format_wait_timed_out() {
        en: "Not every change landed within --timeout. The approvals hold, and `admin advance` continues.",
        ko: "--timeout 안에 모든 변경이 통합되지는 않았습니다. 승인은 유지되며 `admin advance`로 계속할 수 있습니다.",
    }
    format_reviewers_not_requested(logins, error) {
        en: "The change is published, but no review was requested from {logins}. {error}",
        ko: "변경은 게시했지만 {logins}에게 Review를 요청하지 못했습니다. {error}",
    }
}
