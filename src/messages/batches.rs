//! Messages for the batches of the built-in merge queue.

use super::message::define_messages;

define_messages! {
    format_batch_body(pull_requests) {
        en: "The merge queue of `workflow` runs CI here on trunk with {pull_requests} applied. **Do not merge this pull \
             request.** The queue merges each of those itself, and then closes this one.",
        ko: "`workflow`의 Merge Queue가 trunk에 {pull_requests}을(를) 적용해 여기서 CI를 실행합니다. **이 Pull Request를 병합하지 \
             마세요.** Queue가 각각을 직접 병합한 뒤 이 Pull Request를 닫습니다.",
    }
    format_entry_failed(check_names, branch) {
        en: "{check_names} did not pass on {branch}, which adds only this change to trunk. It returns to the queue once \
             its own CI passes.",
        ko: "trunk에 이 변경만 더한 {branch}에서 {check_names}이(가) 통과하지 못했습니다. 자체 CI를 통과하면 Queue로 돌아옵니다.",
    }
    format_up_to_date_required() {
        en: "Changes are merged one at a time, because trunk's rules require branches to be up to date. The queue \
             already tests every change on trunk's tip, so an admin can turn that rule off.",
        ko: "trunk의 규칙이 최신 상태의 Branch를 요구하므로 변경을 하나씩 병합합니다. Queue가 이미 모든 변경을 최신 trunk에서 \
             검사하므로 관리자가 이 규칙을 꺼도 됩니다.",
    }
    format_checks_not_run(check_names) {
        en: "Changes are merged one at a time, because {check_names} did not run on a `workflow-batch-*` pull request. \
             Run CI there, or list a check of the pull request itself in `[merge_queue] ignored_checks`.",
        ko: "`workflow-batch-*` Pull Request에서 {check_names}이(가) 실행되지 않아 변경을 하나씩 병합합니다. 그곳에서도 CI를 \
             실행하거나, Pull Request 자체에 대한 검사라면 `[merge_queue] ignored_checks`에 추가하세요.",
    }
    format_batch_refused() {
        en: "Changes are merged one at a time, because a `workflow-batch-*` branch or its pull request was refused. \
             Allow the account that runs `admin advance` to create both.",
        ko: "`workflow-batch-*` Branch 또는 그 Pull Request가 거부되어 변경을 하나씩 병합합니다. `admin advance`를 실행하는 계정이 \
             둘 다 만들 수 있게 하세요.",
    }
    format_unexpected_tree(commit, expected_tree) {
        en: "This change was merged as {commit}, whose tree is not the expected {expected_tree}. Trunk may have been \
             pushed to during the merge. The merge queue stopped its pass; a person should check that commit.",
        ko: "이 변경은 {commit}(으)로 병합되었지만 그 tree가 예상한 {expected_tree}와(과) 다릅니다. 병합 도중 trunk에 push가 \
             있었을 수 있습니다. Merge Queue는 이번 실행을 중단했으며, 사람이 해당 commit을 확인해야 합니다.",
    }
}
