//! Messages for the gates: their errors, action details and prompts.

use super::message::define_messages;

define_messages! {
    format_subtask_closed(subtask_id, state) {
        en: "{subtask_id} is {state}.",
        ko: "{subtask_id}은(는) {state} 상태입니다.",
    }
    format_parent_changed(subtask_id) {
        en: "The parent of {subtask_id} changed after the prompt was shown.",
        ko: "그 사이 {subtask_id}의 선행 SubTask가 바뀌었습니다.",
    }
    format_change_modified(subtask_id) {
        en: "{subtask_id} changed after the prompt was shown.",
        ko: "그 사이 {subtask_id}의 변경 내용이 바뀌었습니다.",
    }
    format_nothing_to_approve() {
        en: "No deploy or release is waiting for this gate.",
        ko: "이 gate를 기다리는 대상이 없습니다.",
    }
    format_nothing_to_stop() {
        en: "There is no deploy or release to stop.",
        ko: "중단할 대상이 없습니다.",
    }
    format_candidate_mismatch(candidate_commit, expected_prefix) {
        en: "The candidate is {candidate_commit}, not {expected_prefix}.",
        ko: "배포 후보는 {expected_prefix}이(가) 아니라 {candidate_commit}입니다.",
    }
    format_ambiguous_task(task_ids) {
        en: "Name one of these Tasks: {task_ids}.",
        ko: "다음 Task 중 하나를 지정하세요: {task_ids}.",
    }
    format_task_not_in_production(task_id) {
        en: "Not all of the Task {task_id} is in production yet.",
        ko: "Task {task_id}의 일부가 아직 production에 없습니다.",
    }
    format_restacked_before_approval() {
        en: "first, since the branch's rules dismiss approvals on a restack",
        ko: "브랜치 규칙이 restack 시 승인을 취소하므로 먼저 수행했습니다",
    }

    format_review_label() { en: "Review", ko: "Review" }
    format_task_label() { en: "Task", ko: "Task" }
    format_revision_label() { en: "Revision", ko: "Revision" }
    format_risk_label() { en: "Risk", ko: "위험도" }
    format_ci_label() { en: "CI", ko: "CI" }
    format_threads_label() { en: "Threads", ko: "Thread" }
    format_files_label() { en: "Files", ko: "파일" }
    format_commit_label() { en: "Commit", ko: "Commit" }
    format_contents_label() { en: "Holds", ko: "포함 내용" }
    format_gate_reasons_label() { en: "Why you", ko: "승인이 필요한 이유" }

    format_revision_summary(revision, head, base_branch) {
        en: "{revision}, {head} on {base_branch}",
        ko: "{revision}, {head} ({base_branch} 기준)",
    }
    format_blocking_threads(thread_count) {
        en: "{thread_count} unresolved [R]",
        ko: "미해결 [R] {thread_count}개",
    }
    format_omitted_files(file_count) {
        en: "and {file_count} more",
        ko: "외 {file_count}개",
    }

    format_ready_question(subtask_id) {
        en: "Mark {subtask_id} ready for review?",
        ko: "{subtask_id}을(를) Ready로 표시할까요?",
    }
    format_approve_question(subtask_id, revision) {
        en: "Approve {subtask_id} at {revision}?",
        ko: "{subtask_id}의 {revision}을(를) 승인할까요?",
    }
    format_deploy_name(commit) {
        en: "the deploy of {commit}",
        ko: "{commit}의 배포",
    }
    format_release_name(task_id) {
        en: "the release of Task {task_id}",
        ko: "Task {task_id}의 릴리스",
    }
    format_approve_rollout_question(rollout_name) {
        en: "Approve {rollout_name}?",
        ko: "{rollout_name}를 승인할까요?",
    }
    format_reject_rollout_question(rollout_name) {
        en: "Reject {rollout_name}?",
        ko: "{rollout_name}를 거부할까요?",
    }
    format_roll_back_question(rollout_name) {
        en: "Roll back {rollout_name}?",
        ko: "{rollout_name}를 롤백할까요?",
    }
    format_runner_not_started(error) {
        en: "The decision is recorded, but the Actions runner was not started. Run its workflow on GitHub, or `workflow admin advance`. {error}",
        ko: "결정은 기록했지만 Actions runner를 시작하지 못했습니다. GitHub에서 해당 workflow를 실행하거나 `workflow admin advance`를 실행하세요. {error}",
    }
    format_halt_question(rollout_name) {
        en: "Halt {rollout_name}?",
        ko: "{rollout_name}를 중단할까요?",
    }
}
