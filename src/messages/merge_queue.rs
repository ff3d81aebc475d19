//! Messages for the merge queue.

use super::message::define_messages;

define_messages! {
    format_restacked_onto_trunk() {
        en: "onto trunk; it is merged once its checks pass there",
        ko: "trunk 위로 옮겼으며, 그곳에서 검사를 통과하면 병합됩니다",
    }
    format_ci_timed_out() {
        en: "CI did not finish within `ci.timeout`, so later pull requests are merged first.",
        ko: "CI가 `ci.timeout` 안에 끝나지 않아 뒤의 Pull Request를 먼저 병합합니다.",
    }
    format_checking_progress(subtask_id) {
        en: "Checking {subtask_id} in a temporary checkout",
        ko: "임시 checkout에서 {subtask_id} 검사 중",
    }
    format_check_failure(check_name, reason, output) {
        en: "{check_name}: {reason}\n{output}",
        ko: "{check_name}: {reason}\n{output}",
    }
    format_check_required_blocker() {
        en: "There is no CI, and this tree has not passed the policy's checks in this clone. Once it is approved, its \
             agent's `sync` or a person's `gate approve` runs them and merges it.",
        ko: "CI가 없고, 이 tree는 이 clone에서 정책의 검사를 통과한 적이 없습니다. 승인된 뒤 agent의 `sync`나 사람의 `gate approve`가 \
             검사를 실행하고 병합합니다.",
    }
    format_check_failed_blocker(report) {
        en: "This tree failed the policy's checks. Its agent has to pass `check` and publish any fix.\n{report}",
        ko: "이 tree는 정책의 검사에 실패했습니다. Agent가 `check`를 통과하고 수정 사항을 게시해야 합니다.\n{report}",
    }
    format_guard_failed_blocker(report) {
        en: "This head has files that cannot be merged. Its agent has to fix them and publish.\n{report}",
        ko: "이 head에 병합할 수 없는 파일이 있습니다. Agent가 수정한 뒤 게시해야 합니다.\n{report}",
    }
    format_queue_without_ci_blocker() {
        en: "Without CI, nothing checks the tree that GitHub's merge queue builds. Run CI on `merge_group` and set \
             `ci.enabled = true`, or turn the merge queue off.",
        ko: "CI가 없으면 GitHub Merge Queue가 만드는 tree를 검사할 수 없습니다. `merge_group`에서 CI를 실행하고 `ci.enabled = true`로 설정하거나 Merge Queue를 끄세요.",
    }
    format_checks_label() { en: "Checks", ko: "검사" }
    format_restack_conflict() {
        en: "It conflicts with its new base, until `sync` and then `review update` have run in its worktree.",
        ko: "새 기준과 충돌합니다. 해당 Worktree에서 `sync`를 실행한 뒤 `review update`를 실행하세요.",
    }
    format_branch_has_new_commits(branch) {
        en: "The branch {branch} has commits that were pushed after the SubTask was merged or discarded.",
        ko: "Branch {branch}에 SubTask가 병합되거나 폐기된 뒤 push된 commit이 있습니다.",
    }
    format_branch_has_dependents(branch, pull_numbers) {
        en: "Deleting the branch {branch} would close {pull_numbers}.",
        ko: "Branch {branch}을(를) 삭제하면 {pull_numbers}이(가) 닫힙니다.",
    }
}
