//! Messages for blockers, guards and callers.

use super::message::define_messages;

// Blocker reasons.
define_messages! {
    format_sync_conflict_blocker() {
        en: "A sync conflict has to be resolved.",
        ko: "동기화 충돌을 해결해야 합니다.",
    }
    format_worktree_setup_blocker() {
        en: "The worktree's setup did not finish.",
        ko: "Worktree 준비가 끝나지 않았습니다.",
    }
    format_worktree_missing_blocker() {
        en: "The worktree is missing or incomplete.",
        ko: "Worktree가 없거나 생성이 끝나지 않았습니다.",
    }
    format_not_published_blocker() {
        en: "No review has been opened yet.",
        ko: "아직 Review를 열지 않았습니다.",
    }
    format_github_unreachable_blocker() {
        en: "The review cannot be read from GitHub.",
        ko: "GitHub에서 Review를 읽을 수 없습니다.",
    }
    format_incomplete_read_blocker() {
        en: "Part of the review could not be read.",
        ko: "Review의 일부를 읽지 못했습니다.",
    }
    format_closed_blocker() {
        en: "The pull request was closed. A person can reopen it on GitHub or discard the SubTask.",
        ko: "PR이 닫혔습니다. 사람이 GitHub에서 다시 열거나 SubTask를 폐기할 수 있습니다.",
    }
    format_merged_elsewhere_blocker() {
        en: "The pull request was merged, but not into trunk.",
        ko: "PR이 merge되었지만 trunk에는 통합되지 않았습니다.",
    }
    format_parent_not_merged_blocker(parent_id) {
        en: "The parent {parent_id} has to be merged first.",
        ko: "{parent_id}이(가) 먼저 통합되어야 합니다.",
    }
    format_parent_closed_blocker(parent_id) {
        en: "The parent {parent_id} was closed.",
        ko: "선행 SubTask {parent_id}이(가) 닫혔습니다.",
    }
    format_restack_required_blocker() {
        en: "The change has to be restacked onto its new base.",
        ko: "변경을 새 기준으로 옮겨야 합니다.",
    }
    format_conflict_blocker() {
        en: "The change conflicts with its new base.",
        ko: "변경이 새 기준과 충돌합니다.",
    }
    format_ci_missing_blocker() {
        en: "No check has reported on this head yet. Only a repository with no CI at all sets \
             [ci] enabled = false.",
        ko: "이 head에 아직 보고된 CI 검사가 없습니다. [ci] enabled = false는 CI가 전혀 없는 저장소에서만 설정합니다.",
    }
    format_ci_pending_blocker() {
        en: "CI has not finished on this head.",
        ko: "이 head의 CI가 끝나지 않았습니다.",
    }
    format_ci_failed_blocker() {
        en: "CI failed on this head.",
        ko: "이 head의 CI가 실패했습니다.",
    }
    format_ci_unknown_blocker() {
        en: "This token cannot read the checks.",
        ko: "이 token으로는 CI 검사를 읽을 수 없습니다.",
    }
    format_unresolved_threads_blocker(thread_count) {
        en: "Unresolved threads that require a change ([R]): {thread_count}. People resolve \
             their own on GitHub.",
        ko: "반영이 필요한 [R] thread {thread_count}개가 해결되지 않았습니다. 사람이 작성한 thread는 사람이 GitHub에서 해결합니다.",
    }
    format_changes_requested_blocker(logins) {
        en: "Changes were requested by {logins}.",
        ko: "{logins}이(가) 변경을 요청했습니다.",
    }
    format_ready_required_blocker() {
        en: "A person has to mark the review ready.",
        ko: "사람이 Review를 Ready로 전환해야 합니다.",
    }
    format_approval_outdated_blocker() {
        en: "The earlier approval does not cover this change, so a person has to approve again.",
        ko: "이전 승인이 현재 변경에 적용되지 않아 사람의 재승인이 필요합니다.",
    }
    format_approval_required_blocker() {
        en: "A person has to approve this change.",
        ko: "사람의 승인이 필요합니다.",
    }
    format_branch_rules_blocker() {
        en: "The branch's rules require another review: more approvals, a code owner's, or one of the last push \
             by someone other than its pusher.",
        ko: "Branch 규칙이 추가 Review를 요구합니다: 더 많은 승인, code owner의 승인, 또는 마지막 push에 대한 push하지 않은 사람의 승인.",
    }
    format_queue_ejected_blocker(reason) {
        en: "This head was removed from the merge queue ({reason}). A new head or a new approval \
             queues it again.",
        ko: "Merge Queue에서 제외되었습니다({reason}). 새 head나 새 승인이 있으면 다시 등록됩니다.",
    }
    format_deploy_approval_blocker() {
        en: "A person has to approve the deploy.",
        ko: "사람의 배포 승인이 필요합니다.",
    }
    format_release_approval_blocker() {
        en: "A person has to approve the release.",
        ko: "사람의 공개 승인이 필요합니다.",
    }
}

// Errors, and the reasons for HUMAN_REQUIRED.
define_messages! {
    format_stale_revision(expected_revision, current_revision) {
        en: "The review is at {current_revision}, not {expected_revision}. Read what changed, \
             then try again with {current_revision}.",
        ko: "Review revision은 {expected_revision}이(가) 아니라 {current_revision}입니다. 변경 내용을 확인한 뒤 {current_revision}(으)로 다시 시도하세요.",
    }
    format_human_required() {
        en: "A human reviewer has to decide this.",
        ko: "사람 리뷰어의 확인이 필요합니다.",
    }
    format_agent_variable_set(variable) {
        en: "{variable} is set, which indicates that the caller is an agent.",
        ko: "Agent 실행을 뜻하는 {variable}이(가) 설정되어 있습니다.",
    }
    format_stdin_not_terminal() {
        en: "Standard input is not a terminal.",
        ko: "표준 입력이 터미널이 아닙니다.",
    }
    format_not_user_account(login) {
        en: "The GitHub account {login} is not a user's.",
        ko: "GitHub 계정 {login}은(는) 사용자 계정이 아닙니다.",
    }
    format_listed_agent_account(login) {
        en: "The policy lists {login} as an agent's account.",
        ko: "정책에 {login}이(가) Agent 계정으로 등록되어 있습니다.",
    }
    format_no_write_access(login) {
        en: "{login} has no write access to the repository.",
        ko: "{login}에게 저장소 쓰기 권한이 없습니다.",
    }
}

// Guard findings.
define_messages! {
    format_conflict_marker_finding() {
        en: "This line is a conflict marker.",
        ko: "충돌 표시가 남아 있습니다.",
    }
    format_secret_finding(rule_id) {
        en: "This looks like a secret ({rule_id}). Remove it, or list a harmless file under \
             guards.allow_secrets in trunk's policy.",
        ko: "비밀 값({rule_id})으로 보입니다. 제거하거나, 무해한 파일이면 trunk 정책의 guards.allow_secrets에 추가하세요.",
    }
    format_secret_file_finding() {
        en: "A file of this name usually contains secrets. Delete it, add it to .gitignore, or \
             list a harmless file under guards.allow_secrets in trunk's policy.",
        ko: "보통 비밀 값을 담는 파일입니다. 삭제하거나 .gitignore에 추가하세요. 무해하다면 trunk 정책의 guards.allow_secrets에 추가하세요.",
    }
    format_dependency_directory_finding() {
        en: "This directory is generated. Add it to .gitignore or, if it belongs in the \
             repository, list it under guards.allow_artifacts in trunk's policy.",
        ko: "생성된 디렉터리입니다. .gitignore에 추가하세요. 저장소에 포함해야 한다면 trunk 정책의 guards.allow_artifacts에 추가하세요.",
    }
    format_large_file_finding(size_bytes, max_size_mib) {
        en: "The file has {size_bytes} bytes, over the limit of {max_size_mib} MiB. Delete it, \
             add it to .gitignore, or list it under guards.allow_large in trunk's policy.",
        ko: "{size_bytes}바이트로 한도 {max_size_mib} MiB를 넘습니다. 삭제하거나 .gitignore에 추가하세요. 꼭 필요하면 trunk 정책의 guards.allow_large에 추가하세요.",
    }
    format_nested_repository_finding() {
        en: "This directory is a nested repository, so its files cannot be published. Remove its \
             .git, add it to .gitignore, or list it under guards.allow_nested in trunk's policy.",
        ko: "별도의 저장소여서 파일을 게시할 수 없습니다. 그 안의 .git을 삭제하거나 .gitignore 또는 trunk 정책의 guards.allow_nested에 추가하세요.",
    }
    format_dirty_submodule_finding() {
        en: "This submodule has uncommitted changes, which cannot be published from here. Revert \
             them, or make them in the submodule's own repository.",
        ko: "이 submodule의 변경은 여기서 게시할 수 없습니다. 되돌리거나 해당 저장소에서 변경하세요.",
    }
}

// Denials of the agent hook, and the alternatives that they suggest.
define_messages! {
    format_direct_write_denied(alternative) {
        en: "Do not change git or GitHub directly. {alternative}",
        ko: "git이나 GitHub를 직접 변경하지 마세요. {alternative}",
    }
    format_gate_denied(alternative) {
        en: "Gates are for people. {alternative}",
        ko: "Gate는 사람만 실행할 수 있습니다. {alternative}",
    }
    format_publish_alternative(launcher) {
        en: "Run `{launcher} check`, then `{launcher} review open` or `{launcher} review update`; \
             they stage, commit and push for you.",
        ko: "`{launcher} check` 후 `{launcher} review open` 또는 `{launcher} review update`를 실행하세요. stage, commit, push는 이 명령이 처리합니다.",
    }
    format_start_alternative(launcher) {
        en: "Run `{launcher} start` for a new branch and worktree, or `{launcher} stack` to \
             change what this one is built on. To undo an edit, edit the file.",
        ko: "새 branch와 Worktree는 `{launcher} start`로 만들고, 선행 SubTask는 `{launcher} stack`으로 변경하세요. 수정을 되돌리려면 파일을 직접 편집하세요.",
    }
    format_sync_alternative(launcher) {
        en: "Run `{launcher} sync`.",
        ko: "`{launcher} sync`를 실행하세요.",
    }
    format_review_alternative(launcher) {
        en: "Use `{launcher} review comment`, `{launcher} review reply` or \
             `{launcher} review resolve`; `{launcher} review show` reads the review.",
        ko: "`{launcher} review comment`, `{launcher} review reply`, `{launcher} review resolve`를 사용하세요. Review는 `{launcher} review show`로 읽습니다.",
    }
    format_wait_alternative(launcher) {
        en: "A person decides this, and merging then happens by itself. Tell them, and run \
             `{launcher} status --wait`.",
        ko: "사람이 결정하면 merge는 자동으로 진행됩니다. 사람에게 알리고 `{launcher} status --wait`를 실행하세요.",
    }
    format_edit_alternative(launcher) {
        en: "Change the files themselves in the worktree; `{launcher} review open` and \
             `{launcher} review update` publish them.",
        ko: "Worktree의 파일을 직접 수정하세요. `{launcher} review open`과 `{launcher} review update`가 변경을 게시합니다.",
    }
    format_ci_rerun_alternative(launcher) {
        en: "`{launcher} review update` with nothing changed runs failed CI again.",
        ko: "변경 없이 `{launcher} review update`를 실행하면 실패한 CI가 다시 실행됩니다.",
    }
    format_status_alternative(launcher) {
        en: "`{launcher} status` shows what can be done next.",
        ko: "다음에 할 수 있는 작업은 `{launcher} status`로 확인하세요.",
    }
}
