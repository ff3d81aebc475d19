//! Messages about CI that has not run, reruns and waivers.

use super::message::define_messages;

define_messages! {
    format_skipped_blocker(check_names) {
        en: "CI skipped {check_names} while the pull request was a draft. Unless its workflow has the \
             ready_for_review trigger, only a push runs it: `review update` with nothing changed pushes an \
             empty commit, and so does the merge queue after the approval.",
        ko: "Pull request가 draft인 동안 CI가 {check_names} 검사를 건너뛰었습니다. Workflow에 ready_for_review \
             trigger가 없으면 push해야 실행됩니다. 변경 없이 `review update`를 실행하면 빈 commit을 push하며, 승인 \
             후에는 merge queue도 그렇게 합니다.",
    }
    format_waivable_timeout_blocker(check_names) {
        en: "No result from {check_names} within [ci] timeout. A person can repair the CI service, or merge \
             without that result by `gate approve --waive NAME`.",
        ko: "[ci] timeout 안에 {check_names} 검사의 결과가 없습니다. 사람이 CI 서비스를 복구하거나 \
             `gate approve --waive NAME`으로 그 결과 없이 merge할 수 있습니다.",
    }
    format_required_timeout_blocker(check_names) {
        en: "No result from {check_names} within [ci] timeout. A required check cannot be waived: a person has to \
             make it run (see its workflow's triggers and runners), or remove it from [ci] required and trunk's rules.",
        ko: "[ci] timeout 안에 {check_names} 검사의 결과가 없습니다. 필수 검사는 면제할 수 없습니다. 사람이 workflow의 \
             trigger와 runner를 확인해 실행되게 하거나, [ci] required와 trunk 규칙에서 제거해야 합니다.",
    }
    format_no_check_timeout_blocker() {
        en: "No check ran on this head within [ci] timeout. A person has to review the triggers and filters of \
             the CI workflows; `admin doctor` lists known problems.",
        ko: "[ci] timeout 안에 이 head에서 실행된 검사가 없습니다. 사람이 CI workflow의 trigger와 filter를 확인해야 \
             합니다. `admin doctor`가 알려진 문제를 보여 줍니다.",
    }
    format_rerun_deferred() {
        en: "GitHub reruns a failed job only after the other jobs of its run have finished. Wait, then run \
             `review update` again.",
        ko: "GitHub은 같은 run의 다른 job이 모두 끝난 뒤에만 실패한 job을 다시 실행합니다. 기다린 뒤 `review update`를 \
             다시 실행하세요.",
    }
    format_run_not_retryable() {
        en: "Nothing changed, and GitHub cannot retry the failed run. If it failed at startup, correct its workflow file.",
        ko: "변경 사항이 없고, GitHub이 실패한 run을 다시 실행할 수 없습니다. 시작 단계에서 실패했다면 workflow 파일을 수정하세요.",
    }
    format_startup_failure_summary() {
        en: "The workflow run failed before it started a job. Its workflow file is probably invalid.",
        ko: "Workflow run이 job을 시작하기 전에 실패했습니다. Workflow 파일이 잘못되었을 수 있습니다.",
    }
    format_restarted_for_draft_skip() {
        en: "pushed an empty commit to run the checks that skipped the draft",
        ko: "draft라서 건너뛴 검사를 실행하려고 빈 commit을 push함",
    }
    format_push_would_void_approval() {
        en: "CI skipped the draft, and trunk's rules would dismiss the approval after the push that runs it. \
             Run `review update`, then approve again.",
        ko: "CI가 draft를 건너뛰었고, CI를 실행하려고 push하면 trunk 규칙이 승인을 취소합니다. `review update`를 실행한 뒤 \
             다시 승인하세요.",
    }
    format_required_check_not_waivable(check_name) {
        en: "The check {check_name} is required by [ci] required or by trunk's rules, so it cannot be waived.",
        ko: "{check_name} 검사는 [ci] required 또는 trunk 규칙의 필수 검사이므로 면제할 수 없습니다.",
    }
    format_check_not_timed_out(subtask_id, check_name) {
        en: "{subtask_id} has no timed-out check named {check_name}. Only a check with no result after [ci] timeout \
             can be waived.",
        ko: "{subtask_id}에는 시간이 초과된 {check_name} 검사가 없습니다. [ci] timeout이 지나도 결과가 없는 검사만 면제할 \
             수 있습니다.",
    }
    format_waived_label() {
        en: "Waived",
        ko: "면제",
    }
}
