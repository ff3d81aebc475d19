//! Messages for trunk's rules, blocking labels and cancelled Tasks.

use super::message::define_messages;

define_messages! {
    format_blocking_label(label) {
        en: "The label `{label}` blocks the merge until a person removes it.",
        ko: "사람이 `{label}` label을 제거할 때까지 병합되지 않습니다.",
    }
    format_task_cancelled(task_id, subtask_id) {
        en: "Task {task_id} was closed as not planned. A person reopens it, or runs `admin discard {subtask_id}`.",
        ko: "Task {task_id}이(가) 진행하지 않음(not planned)으로 닫혔습니다. 사람이 다시 열거나 `admin discard {subtask_id}`을(를) 실행해야 합니다.",
    }
    format_task_unknown(task_id) {
        en: "This token cannot read whether Task {task_id} was closed as not planned. It needs read access to Issues.",
        ko: "이 token으로는 Task {task_id}이(가) 진행하지 않음으로 닫혔는지 읽을 수 없습니다. Issues 읽기 권한이 필요합니다.",
    }
    format_rules_unknown() {
        en: "GitHub returned an error for trunk's rulesets, so it is unknown whether they are met.",
        ko: "GitHub가 trunk의 ruleset 조회에 오류를 반환하여 규칙 충족 여부를 알 수 없습니다.",
    }
    format_squash_forbidden() {
        en: "The repository's settings or trunk's rules do not allow squash merging. An admin has to allow it.",
        ko: "저장소 설정이나 trunk 규칙이 squash 병합을 허용하지 않습니다. 관리자가 허용해야 합니다.",
    }
    format_trunk_locked() {
        en: "Trunk is locked on GitHub. An admin has to unlock it.",
        ko: "GitHub에서 trunk가 잠겨 있습니다. 관리자가 잠금을 해제해야 합니다.",
    }
    format_unsigned_commit() {
        en: "Trunk's rules require verified signatures, and this head has none. A person sets `commit.gpgSign` with a key \
             that GitHub knows, signs the branch's commits (`git rebase --force-rebase --gpg-sign BASE`) and pushes them.",
        ko: "Trunk 규칙이 검증된 서명을 요구하지만 이 head에는 없습니다. 사람이 GitHub에 등록된 key로 `commit.gpgSign`을 설정하고, \
             branch의 commit에 서명(`git rebase --force-rebase --gpg-sign BASE`)한 뒤 push해야 합니다.",
    }
    format_author_merge_required() {
        en: "Trunk's rules require signatures, so GitHub lets only the pull request's author squash it. `sync` or \
             `admin advance` under that account merges it. Enterprise Server cannot squash under this rule at all.",
        ko: "Trunk 규칙이 서명을 요구하므로 Pull Request 작성자만 squash할 수 있습니다. 그 계정으로 `sync`나 `admin advance`를 실행하면 병합됩니다. \
             Enterprise Server는 이 규칙에서 squash할 수 없습니다.",
    }
    format_restack_dismisses_approval() {
        en: "Trunk has moved, and its rules would dismiss the approval after a restack. `gate approve` restacks first and \
             then asks again.",
        ko: "Trunk가 이동했고, restack하면 trunk 규칙이 승인을 취소합니다. `gate approve`가 먼저 restack한 뒤 다시 승인을 묻습니다.",
    }
    format_restack_precedes_approval() {
        en: "Trunk has moved, and its rules require an approval of the last push by someone other than its pusher. The \
             SubTask's agent runs `sync` first, and a person approves afterwards.",
        ko: "Trunk가 이동했고, trunk 규칙은 마지막 push를 push한 사람이 아닌 다른 사람이 승인하도록 요구합니다. SubTask의 agent가 먼저 \
             `sync`를 실행한 뒤 사람이 승인해야 합니다.",
    }
    format_merge_blocked() {
        en: "GitHub reports that a rule of trunk is not met. The pull request's page names it.",
        ko: "GitHub에 따르면 trunk 규칙이 충족되지 않았습니다. 어떤 규칙인지는 Pull Request 페이지에 표시됩니다.",
    }
    format_merge_blocked_by_rules(rule_names) {
        en: "GitHub reports that a rule of trunk is not met, possibly: {rule_names}. The pull request's page names it.",
        ko: "GitHub에 따르면 trunk 규칙이 충족되지 않았습니다. 가능한 규칙: {rule_names}. 어떤 규칙인지는 Pull Request 페이지에 표시됩니다.",
    }
    format_workflow_permission_hint() {
        en: "A change to `.github/workflows` is also blocked for an App without the Workflows permission: a person then \
             runs `admin advance`.",
        ko: "`.github/workflows` 변경은 Workflows 권한이 없는 App에도 차단됩니다. 이때는 사람이 `admin advance`를 실행해야 합니다.",
    }
    format_merge_blocked_by_check(rule_names) {
        en: "A check has not passed, and these rules of trunk may require it: {rule_names}. The merge waits until every \
             check passes, or a person merges on GitHub.",
        ko: "통과하지 않은 check가 있으며, trunk의 다음 규칙이 이를 요구할 수 있습니다: {rule_names}. 모든 check가 통과하거나 사람이 \
             GitHub에서 병합할 때까지 대기합니다.",
    }
    format_head_lagging() {
        en: "GitHub has not processed the last push yet: the pull request shows an earlier head.",
        ko: "GitHub가 마지막 push를 아직 처리하지 않아 Pull Request에 이전 head가 표시됩니다.",
    }
    format_merge_state_unsettled() {
        en: "GitHub has not confirmed yet that this head can be merged.",
        ko: "GitHub가 이 head를 병합할 수 있는지 아직 확인하지 않았습니다.",
    }
    format_required_threads_blocker(thread_count) {
        en: "Unresolved threads: {thread_count}. Trunk's rules require every inline thread to be resolved, whatever its \
             level. People resolve their own on GitHub.",
        ko: "해결되지 않은 thread가 {thread_count}개 있습니다. Trunk 규칙은 등급과 관계없이 모든 inline thread의 해결을 요구합니다. \
             사람이 작성한 thread는 사람이 GitHub에서 해결합니다.",
    }
    format_signing_required(subtask_id) {
        en: "Trunk's rules require signatures, and this clone does not set `commit.gpgSign`, so it does not restack \
             {subtask_id}. Run `sync` in a clone that signs.",
        ko: "Trunk 규칙이 서명을 요구하지만 이 clone에는 `commit.gpgSign`이 설정되어 있지 않아 {subtask_id}을(를) restack하지 않습니다. \
             서명하는 clone에서 `sync`를 실행하세요.",
    }
    format_signing_disabled(trunk) {
        en: "The rules of {trunk} require signatures, and this clone does not sign commits.",
        ko: "{trunk} 규칙이 서명을 요구하지만 이 clone은 commit에 서명하지 않습니다.",
    }
    format_signing_disabled_remedy() {
        en: "Set `commit.gpgSign` and `user.signingKey`, with a key that GitHub knows.",
        ko: "GitHub에 등록된 key로 `commit.gpgSign`과 `user.signingKey`를 설정하세요.",
    }
    format_opaque_rules(trunk, rule_names) {
        en: "Only GitHub evaluates these rules of {trunk}, and an unmet one is reported as `merge_blocked`: {rule_names}.",
        ko: "{trunk}의 다음 규칙은 GitHub만 평가하며, 충족되지 않으면 `merge_blocked`로 보고됩니다: {rule_names}.",
    }
}
