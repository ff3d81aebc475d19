//! Messages for deploys and releases.

use super::message::define_messages;

define_messages! {
    format_provider_not_configured(source_commit, table_name) {
        en: "The policy at {source_commit}, whose provider has to run, has no [{table_name}]. Deploy a commit that has this table.",
        ko: "Provider를 실행할 {source_commit}의 정책에 [{table_name}]이(가) 없습니다. 이를 포함한 commit을 먼저 배포하세요.",
    }
    format_push_access_unknown(login) {
        en: "the push access of {login}, who posted a gate decision, could not be read",
        ko: "gate 결정을 게시한 {login}의 push 권한을 확인할 수 없습니다",
    }
    format_release_requires_approval() {
        en: "Every release needs a person's approval.",
        ko: "모든 공개에는 사람의 승인이 필요합니다.",
    }
    format_earlier_candidate_failed() {
        en: "An earlier candidate was rolled back or rejected.",
        ko: "이전 배포 후보가 rollback되었거나 거부되었습니다.",
    }
    format_too_many_commits(max_count) {
        en: "The candidate has more than {max_count} commits.",
        ko: "배포 후보의 commit이 {max_count}개를 넘습니다.",
    }
    format_commit_unapproved(commit, subject) {
        en: "{commit} {subject}: no person approved it.",
        ko: "{commit} {subject}: 사람의 승인이 없습니다.",
    }
    format_commit_high_risk(commit, subject) {
        en: "{commit} {subject}: high risk.",
        ko: "{commit} {subject}: 위험도가 high입니다.",
    }
    format_no_valid_approval() {
        en: "The rollout has no valid approval from a person.",
        ko: "유효한 사람의 승인이 없습니다.",
    }
    format_waiting_for_provider(state) {
        en: "{state}, waiting for the provider",
        ko: "{state}, provider 대기 중",
    }
    format_rollout_verified(state, percent) {
        en: "{state} verified at {percent}%",
        ko: "{state}, {percent}%에서 검증됨",
    }
    format_rollout_percent(state, percent) {
        en: "{state} at {percent}%",
        ko: "{state}, 현재 {percent}%",
    }
    format_lease_lost() {
        en: "The lease of this rollout step is about to expire, so the step was not sent. The next pass sends it.",
        ko: "이 rollout 단계의 lease가 곧 만료되어 단계를 보내지 않았습니다. 다음 pass가 보냅니다.",
    }
    format_record_contended() {
        en: "Other runners keep changing the delivery record. Try again.",
        ko: "다른 runner가 배포 record를 계속 변경하고 있습니다. 다시 시도하세요.",
    }
    format_pull_request_unreadable(pull_number) {
        en: "the reviews and threads of pull request {pull_number} could not be read",
        ko: "pull request {pull_number}의 review와 thread를 읽을 수 없습니다",
    }
    format_rollback_unfinished(commit) {
        en: "The rollback of {commit} has not succeeded, and no other candidate can be approved until it has.",
        ko: "{commit}의 rollback이 아직 성공하지 않았습니다. 성공할 때까지 다른 배포 후보를 승인할 수 없습니다.",
    }
    format_rollout_changed() {
        en: "The rollout changed while the prompt was shown, so nothing was approved. Run the command again.",
        ko: "확인하는 동안 rollout이 변경되어 아무것도 승인하지 않았습니다. 명령을 다시 실행하세요.",
    }
    format_only_production_to_stop(commit) {
        en: "No candidate has traffic or awaits a decision. To roll back production itself, name its commit: `gate deploy {commit} --stop`.",
        ko: "Traffic을 받거나 결정을 기다리는 배포 후보가 없습니다. Production 자체를 rollback하려면 commit을 지정하세요: `gate deploy {commit} --stop`.",
    }
    format_comment_refused(reason) {
        en: "An approval is a commit comment, and GitHub refused it. Enable commit comments for this repository. {reason}",
        ko: "승인은 commit comment로 기록되는데 GitHub가 이를 거부했습니다. 이 저장소에서 commit comment를 활성화하세요. {reason}",
    }
    format_rollback_target_unknown() {
        en: "GitHub is unreachable, and this clone cannot verify which commit a rollback should return to. Roll back with the deploy system itself.",
        ko: "GitHub에 연결할 수 없고, 이 clone은 rollback할 대상 commit을 확인할 수 없습니다. 배포 시스템에서 직접 rollback하세요.",
    }
    format_task_already_released(task_id) {
        en: "The release of {task_id} has been approved, so its flag would show a new feature to users with no gate. Start the feature under a new Task.",
        ko: "{task_id}의 공개가 이미 승인되어, 새 feature가 gate 없이 사용자에게 노출됩니다. 새 Task로 시작하세요.",
    }
    format_candidate_diverged() {
        en: "Trunk was rewritten, and the candidate does not contain the commit in production.",
        ko: "Trunk가 다시 작성되어 배포 후보에 production commit이 포함되어 있지 않습니다.",
    }
    format_candidate_ci_running() {
        en: "CI is running on the candidate.",
        ko: "배포 후보에서 CI가 실행 중입니다.",
    }
    format_candidate_ci_missing() {
        en: "CI has passed neither on the candidate nor on its tree.",
        ko: "배포 후보와 그 tree 모두 CI를 통과한 적이 없습니다.",
    }
    format_candidate_ci_failed() {
        en: "CI failed on the candidate.",
        ko: "배포 후보에서 CI가 실패했습니다.",
    }
    format_candidate_ci_timed_out() {
        en: "CI has run on the candidate for longer than [ci] timeout.",
        ko: "배포 후보의 CI가 [ci] timeout을 넘겨 실행 중입니다.",
    }
    format_blocking_thread(pull_number, thread) {
        en: "Pull request {pull_number} has the blocking thread {thread}.",
        ko: "Pull request {pull_number}에 차단 thread {thread}이(가) 있습니다.",
    }
    format_timed_out() {
        en: "timed out",
        ko: "시간 초과",
    }
    format_commit_not_on_trunk() {
        en: "A force push removed the commit from trunk.",
        ko: "Force push로 commit이 trunk에서 제거되었습니다.",
    }
    format_commit_left_production() {
        en: "The commit that the release was approved at is no longer in production.",
        ko: "공개를 승인한 commit이 더 이상 production에 없습니다.",
    }
    format_attempt_superseded() {
        en: "Another attempt was stopped or begun while this one was unfinished.",
        ko: "이 시도가 끝나기 전에 다른 시도가 중지되거나 시작되었습니다.",
    }
    format_step_not_run(error_code) {
        en: "The step could not be completed ({error_code}). The runner's log has the details.",
        ko: "단계를 완료하지 못했습니다({error_code}). 자세한 내용은 runner의 로그에 있습니다.",
    }
    format_step_may_be_running(time) {
        en: "A runner may be in the middle of a step, so the next one waits until it ends, or until {time}.",
        ko: "Runner가 단계를 실행 중일 수 있어, 그 단계가 끝나거나 {time}이(가) 될 때까지 다음 단계를 기다립니다.",
    }
    format_state_unknown(last_known) {
        en: "GitHub could not be read. The last state that this clone knew: {last_known}.",
        ko: "GitHub를 읽을 수 없습니다. 이 clone이 마지막으로 확인한 상태: {last_known}.",
    }
    format_stop_not_recorded() {
        en: "GitHub does not have this clone's stop yet, so a runner may continue the rollout. Run `admin advance` here as soon as GitHub answers.",
        ko: "이 clone의 중지 결정이 아직 GitHub에 기록되지 않아 runner가 rollout을 계속할 수 있습니다. GitHub가 응답하는 즉시 여기서 `admin advance`를 실행하세요.",
    }
    format_stop_only_in_ref() {
        en: "Runners act on this clone's stop through the shared ref, but GitHub's Deployments do not have it yet. Run `admin advance` here as soon as GitHub answers.",
        ko: "Runner는 공유 ref를 통해 이 clone의 중지 결정을 따르지만, GitHub Deployments에는 아직 기록되지 않았습니다. GitHub가 응답하는 즉시 여기서 `admin advance`를 실행하세요.",
    }
    format_sent_stop_confirmed(request) {
        en: "This clone sent `{request}` during an outage, and the provider confirmed it. The state is unknown until `admin advance` here records that.",
        ko: "장애 중에 이 clone이 `{request}`을(를) 보냈고 provider가 완료를 확인했습니다. 여기서 `admin advance`로 기록할 때까지 상태를 알 수 없습니다.",
    }
    format_sent_stop_unconfirmed(request) {
        en: "This clone sent `{request}` during an outage, and the provider did not confirm it. The state is unknown until `admin advance` here repeats it.",
        ko: "장애 중에 이 clone이 `{request}`을(를) 보냈지만 provider가 완료를 확인하지 않았습니다. 여기서 `admin advance`로 다시 보낼 때까지 상태를 알 수 없습니다.",
    }
    format_stop_waits_for_lease(holder, time) {
        en: "The runner in clone {holder} holds the lease until {time}, and carries out the stop after its current step. If it has died, `admin advance` does so at once in that clone, and in any other after that time.",
        ko: "Clone {holder}의 runner가 {time}까지 lease를 가지고 있으며, 현재 단계가 끝나면 중지를 수행합니다. Runner가 종료되었다면 그 clone에서는 즉시, 다른 clone에서는 그 시각 이후에 `admin advance`가 수행합니다.",
    }
    format_stop_pending(time) {
        en: "The provider has been carrying out the stop since {time}. Each pass asks it for the result.",
        ko: "Provider가 {time}부터 중지를 수행하고 있습니다. 각 pass가 결과를 확인합니다.",
    }
    format_stop_unfinished(percent, details) {
        en: "The stop is saved, but up to {percent}% of the traffic has not been taken back. {details}",
        ko: "중지 결정은 저장되었지만 traffic의 최대 {percent}%가 아직 회수되지 않았습니다. {details}",
    }
    format_stop_retry_time(time) {
        en: "The first pass after {time} retries it, and `--stop` retries it now.",
        ko: "{time} 이후의 첫 pass가 다시 시도하며, `--stop`은 즉시 다시 시도합니다.",
    }
    format_stop_continues_in_next_pass() {
        en: "The next pass (`admin advance`) continues it.",
        ko: "다음 pass(`admin advance`)가 이어서 수행합니다.",
    }
    format_halt_unfinished(task_id) {
        en: "The halt of {task_id} has not succeeded, and its release cannot be approved until it has.",
        ko: "{task_id}의 공개 중지가 아직 성공하지 않았습니다. 성공할 때까지 공개를 승인할 수 없습니다.",
    }
    format_canary_blocks_rollback(canary, production) {
        en: "Nothing was stopped: the canary {canary} has traffic. Roll it back with `gate deploy --stop`, and then repeat `gate deploy {production} --stop`.",
        ko: "Canary {canary}에 traffic이 있어 아무것도 중지하지 않았습니다. `gate deploy --stop`으로 canary를 rollback한 뒤 `gate deploy {production} --stop`을 다시 실행하세요.",
    }
    format_no_rollback_target() {
        en: "No earlier deploy is known, so the provider gets `production: null`. Check in the deploy system what has the traffic afterwards.",
        ko: "알려진 이전 배포가 없어 provider에 `production: null`이 전달됩니다. 이후 traffic이 어디로 가는지 배포 시스템에서 확인하세요.",
    }
    format_no_known_rollout() {
        en: "This clone knows of no rollout to stop. Use a clone that has read it, such as the runner's, or the deploy system itself.",
        ko: "이 clone은 중지할 rollout을 알지 못합니다. Runner의 clone처럼 rollout을 읽은 적이 있는 clone이나 배포 시스템을 직접 사용하세요.",
    }
    format_candidate_validated() {
        en: "validated",
        ko: "검증됨",
    }
    format_offline_label() {
        en: "Offline",
        ko: "오프라인",
    }
    format_offline_stop() {
        en: "GitHub is unreachable. The provider is called from the last state that this clone knew, which may be out of date.",
        ko: "GitHub에 연결할 수 없습니다. 이 clone이 마지막으로 확인한 상태로 provider를 호출하며, 그 상태는 오래된 것일 수 있습니다.",
    }
    format_share_label() {
        en: "Has now",
        ko: "현재 비율",
    }
    format_rollback_target_label() {
        en: "Back to",
        ko: "복구 대상",
    }
}
