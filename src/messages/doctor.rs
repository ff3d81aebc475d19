//! Findings and remedies of `admin doctor`.

use super::message::define_messages;

define_messages! {
    // Remedies for errors.
    format_run_command_remedy(command_line) {
        en: "Run `workflow {command_line}`.",
        ko: "`workflow {command_line}`을(를) 실행하세요.",
    }
    format_authentication_remedy() {
        en: "Run `gh auth login` and `gh auth setup-git`, or set GH_TOKEN, for an account with write access.",
        ko: "쓰기 권한이 있는 계정으로 `gh auth login`과 `gh auth setup-git`을 실행하거나 GH_TOKEN을 설정하세요.",
    }
    format_network_remedy() {
        en: "Check the network and the remote's URL, and try again later.",
        ko: "네트워크와 원격 URL을 확인하고 잠시 후 다시 시도하세요.",
    }
    format_missing_program_remedy() {
        en: "Install that program and add it to PATH.",
        ko: "설치하고 PATH에 추가하세요.",
    }
    format_upgrade_remedy() {
        en: "Run `cargo install --locked --git <source> workflow`, or unpack a newer release tarball onto PATH.",
        ko: "`cargo install --locked --git <source> workflow`를 실행하거나 새 release tarball을 PATH에 설치하세요.",
    }
    format_invalid_policy_remedy() {
        en: "Fix that file. If it is trunk's, publish a SubTask that changes nothing else.",
        ko: "그 파일을 고치세요. trunk의 파일이라면 그 파일만 바꾸는 SubTask를 게시하세요.",
    }
    format_storage_remedy() {
        en: "Make that path writable for this user, and check that its disk has free space.",
        ko: "이 사용자가 그 경로에 쓸 수 있게 하고 디스크 공간을 확인하세요.",
    }
    format_untrusted_repository_remedy() {
        en: "Run as the repository's owner, or, if you trust it, add it to git's safe.directory.",
        ko: "저장소 소유자로 실행하거나, 신뢰한다면 git의 safe.directory에 추가하세요.",
    }
    format_not_in_repository_remedy() {
        en: "Go to the repository's main checkout. If this is a worktree that lost its link, run `workflow admin doctor --repair` there.",
        ko: "저장소의 기본 checkout으로 이동하세요. 연결이 끊긴 Worktree라면 그곳에서 `workflow admin doctor --repair`를 실행하세요.",
    }
    format_missing_remote_remedy() {
        en: "Give the clone a remote whose trunk has a commit: `git remote add origin URL`, then `git push -u origin HEAD`.",
        ko: "trunk에 commit이 있는 원격을 연결하세요: `git remote add origin URL` 후 `git push -u origin HEAD`.",
    }
    format_trace_remedy() {
        en: "Run this again with WORKFLOW_TRACE=1 to see the call that failed.",
        ko: "WORKFLOW_TRACE=1로 다시 실행해 실패한 호출을 확인하세요.",
    }

    // Versions and the clone.
    format_version_too_old(program, version) {
        en: "{program} {version} is too old.",
        ko: "{program} {version}은(는) 너무 오래된 버전입니다.",
    }
    format_version_too_old_remedy(program, major, minor) {
        en: "Install {program} {major}.{minor} or later.",
        ko: "{program} {major}.{minor} 이상을 설치하세요.",
    }
    format_directory_unwritable(directory) {
        en: "{directory} cannot be written, so only `status` works.",
        ko: "{directory}에 쓸 수 없어 `status`만 동작합니다.",
    }
    format_trunk(remote, trunk) {
        en: "Trunk is {remote}/{trunk}.",
        ko: "trunk는 {remote}/{trunk}입니다.",
    }
    format_identity_missing() {
        en: "Git has no committer name and email address.",
        ko: "commit에 사용할 git 이름과 주소가 없습니다.",
    }
    format_identity_missing_remedy() {
        en: "Set git's user.name and user.email.",
        ko: "git의 user.name과 user.email을 설정하세요.",
    }
    format_unreadable_record_remedy() {
        en: "Upgrade workflow if a newer version wrote the record. Otherwise reset that ref to its last valid commit.",
        ko: "더 새 버전이 쓴 기록이라면 workflow를 업그레이드하세요. 아니라면 그 ref를 마지막 정상 commit으로 되돌리세요.",
    }
    format_lfs_missing() {
        en: "The repository uses Git LFS, which is not set up here.",
        ko: "저장소가 Git LFS를 쓰지만 이 환경에 설정되어 있지 않습니다.",
    }
    format_lfs_missing_remedy() {
        en: "Install git-lfs and run `git lfs install`.",
        ko: "git-lfs를 설치하고 `git lfs install`을 실행하세요.",
    }

    // The policy and the set-up files.
    format_policy_missing(policy_file) {
        en: "There is no {policy_file}, so nothing is checked.",
        ko: "{policy_file}이(가) 없어 아무것도 검사하지 않습니다.",
    }
    format_policy_only_local(policy_file) {
        en: "Only this clone has {policy_file}.",
        ko: "{policy_file}이(가) 이 clone에만 있습니다.",
    }
    format_no_checks() {
        en: "The policy has no checks.",
        ko: "정책에 검사가 없습니다.",
    }
    format_no_checks_remedy(policy_file) {
        en: "Add a [[check]] to {policy_file}.",
        ko: "{policy_file}에 [[check]]를 추가하세요.",
    }
    format_checks(check_names) {
        en: "The policy's checks: {check_names}.",
        ko: "정책의 검사: {check_names}.",
    }
    format_files_unpublished(paths) {
        en: "Not on trunk yet: {paths}.",
        ko: "아직 trunk에 없습니다: {paths}.",
    }
    format_files_block_pull(paths) {
        en: "Trunk now has {paths}, and the copies that `admin init` left would stop `git pull`.",
        ko: "trunk에 {paths}이(가) 들어왔으며, `admin init`이 남긴 사본이 `git pull`을 막습니다.",
    }
    format_files_moved_to_backup(paths, backup_directory) {
        en: "`git pull` can now update {paths}. This checkout's copies are in {backup_directory}.",
        ko: "이제 `git pull`로 {paths}을(를) 받을 수 있습니다. 이 checkout에 있던 사본은 {backup_directory}에 있습니다.",
    }

    // Access, accounts and branch rules.
    format_github_required_remedy() {
        en: "Use a GitHub remote for reviews and gates. `start`, `check`, `stack`, `sync` and `status` work without one.",
        ko: "Review와 gate에는 GitHub 원격이 필요합니다. `start`, `check`, `stack`, `sync`, `status`는 없어도 동작합니다.",
    }
    format_repository_archived(address) {
        en: "{address} is archived.",
        ko: "{address}은(는) 보관된 저장소입니다.",
    }
    format_repository_archived_remedy() {
        en: "Unarchive it in its settings.",
        ko: "저장소 설정에서 보관을 해제하세요.",
    }
    format_write_access(login, role, address) {
        en: "{login} has {role} access to {address}.",
        ko: "{login}에게 {address}의 {role} 권한이 있습니다.",
    }
    format_app_access(login, address) {
        en: "The App {login} can read {address}. GitHub does not say whether an App may write.",
        ko: "App {login}이(가) {address}을(를) 읽을 수 있습니다. App의 쓰기 권한은 GitHub가 알려 주지 않습니다.",
    }
    format_no_write_access(login, address) {
        en: "{login} has no write access to {address}.",
        ko: "{login}에게 {address}의 쓰기 권한이 없습니다.",
    }
    format_no_write_access_remedy() {
        en: "Ask an admin for write access, or log in as another account.",
        ko: "관리자에게 쓰기 권한을 요청하거나 다른 계정으로 로그인하세요.",
    }
    format_agent_account(login) {
        en: "Separate: {login} is an agent's account, and cannot pass a gate.",
        ko: "분리됨: {login}은(는) Agent 계정이며 어떤 결정도 내릴 수 없습니다.",
    }
    format_human_account(login, agent_logins) {
        en: "Separate: {login} is a person, and agents use {agent_logins}.",
        ko: "분리됨: {login}은(는) 사람이며 Agent는 {agent_logins}을(를) 사용합니다.",
    }
    format_shared_account(login) {
        en: "Shared: this agent runs as {login}, who counts as a person. An agent that calls gh itself could approve its own work.",
        ko: "공유됨: 이 Agent가 사람으로 간주되는 {login} 계정으로 실행됩니다. gh를 직접 호출하면 자기 작업을 승인할 수 있습니다.",
    }
    format_no_agent_accounts(login) {
        en: "Probably shared: the policy lists no agent's account. An agent that calls gh as {login} could approve its own work.",
        ko: "공유된 것으로 보임: 정책에 Agent 계정이 없습니다. Agent가 {login} 계정으로 gh를 호출하면 자기 작업을 승인할 수 있습니다.",
    }
    format_rules_unreadable(trunk) {
        en: "The rules of {trunk} cannot be read.",
        ko: "{trunk}의 규칙을 읽을 수 없습니다.",
    }
    format_no_required_approvals(trunk) {
        en: "GitHub requires no approval on {trunk}, so whoever can push can bypass the gates.",
        ko: "GitHub가 {trunk}에 승인을 요구하지 않아 push할 수 있는 누구나 gate를 우회할 수 있습니다.",
    }
    format_trunk_rules_remedy(trunk) {
        en: "Once agents have their own account, give {trunk} a rule that requires a pull request, an approval and CI.",
        ko: "Agent 계정을 분리한 뒤 {trunk}에 PR, 승인, CI를 요구하는 규칙을 추가하세요.",
    }
    format_required_approvals(trunk, approval_count) {
        en: "Approvals that GitHub requires on {trunk}: {approval_count}.",
        ko: "GitHub가 {trunk}에 요구하는 승인 수: {approval_count}.",
    }
    format_squash_disabled() {
        en: "Squash merging is disabled, so nothing can be merged.",
        ko: "squash merge가 꺼져 있어 아무것도 merge할 수 없습니다.",
    }
    format_squash_disabled_remedy() {
        en: "Allow squash merging in the repository's settings.",
        ko: "저장소 설정에서 squash merge를 허용하세요.",
    }
    format_force_push_forbidden(branch) {
        en: "A rule forbids force pushes to branches like {branch}, so they cannot be restacked.",
        ko: "{branch} 같은 branch의 force push를 금지하는 규칙 때문에 restack할 수 없습니다.",
    }
    format_force_push_forbidden_remedy() {
        en: "Limit that rule to trunk and release branches.",
        ko: "그 규칙을 trunk와 release branch로 한정하세요.",
    }

    // CI and `admin advance`.
    format_ci_disabled() {
        en: "Changes merge without CI.",
        ko: "변경이 CI 없이 merge됩니다.",
    }
    format_ci_disabled_remedy(policy_file) {
        en: "Add CI for pull requests, then remove `enabled = false` from {policy_file}.",
        ko: "PR용 CI를 추가한 뒤 {policy_file}에서 `enabled = false`를 제거하세요.",
    }
    format_ci_ignored(workflow_paths) {
        en: "Merges do not wait for {workflow_paths}.",
        ko: "merge가 {workflow_paths}의 결과를 기다리지 않습니다.",
    }
    format_ci_ignored_remedy(policy_file) {
        en: "Remove `enabled = false` from {policy_file}.",
        ko: "{policy_file}에서 `enabled = false`를 제거하세요.",
    }
    format_external_ci() {
        en: "CI runs outside Actions; its filters were not read.",
        ko: "CI가 Actions 밖에서 실행되어 filter는 확인하지 않았습니다.",
    }
    format_ci_missing() {
        en: "No workflow on trunk checks pull requests. Unless another service does, nothing will be merged.",
        ko: "trunk에 PR을 검사하는 workflow가 없습니다. 다른 서비스가 검사하지 않는다면 아무것도 merge되지 않습니다.",
    }
    format_ci_missing_remedy(policy_file) {
        en: "Add CI for pull requests, or set `enabled = false` under [ci] in {policy_file}.",
        ko: "PR용 CI를 추가하거나 {policy_file}의 [ci]에 `enabled = false`를 설정하세요.",
    }
    format_ci_required(workflow_paths) {
        en: "Merges wait for {workflow_paths}.",
        ko: "merge가 {workflow_paths}의 결과를 기다립니다.",
    }
    format_ci_skips_stacks(workflow_path, trunk) {
        en: "{workflow_path} skips stacked pull requests, whose base is not {trunk}.",
        ko: "{workflow_path}은(는) base가 {trunk}이(가) 아닌 stack PR을 건너뜁니다.",
    }
    format_ci_skips_stacks_remedy() {
        en: "Remove the branch filter from its `pull_request` trigger.",
        ko: "`pull_request` trigger의 branch filter를 제거하세요.",
    }
    format_ci_filters_paths() {
        en: "Every workflow filters by path, so a change to other files gets no CI and is never merged.",
        ko: "모든 workflow에 경로 filter가 있어 그 밖의 파일 변경은 CI가 없어 merge되지 않습니다.",
    }
    format_ci_filters_paths_remedy() {
        en: "Let one workflow run for every path, and skip its jobs with `if`.",
        ko: "workflow 하나는 모든 경로에서 실행하고 job은 `if`로 건너뛰세요.",
    }
    format_ci_skips_merge_queue(trunk) {
        en: "{trunk} has a merge queue, but no CI workflow runs in it.",
        ko: "{trunk}에 Merge Queue가 있지만 그 안에서 실행되는 CI workflow가 없습니다.",
    }
    format_ci_skips_merge_queue_remedy(workflow_paths) {
        en: "Add `merge_group` to the triggers of {workflow_paths}.",
        ko: "{workflow_paths}의 trigger에 `merge_group`을 추가하세요.",
    }
    format_advance_workflow(workflow_path) {
        en: "{workflow_path} runs `admin advance`.",
        ko: "{workflow_path}이(가) `admin advance`를 실행합니다.",
    }
    format_advance_missing() {
        en: "No workflow on trunk runs `admin advance`, so changes are merged only when someone runs `gate approve` or `sync`.",
        ko: "trunk에 `admin advance`를 실행하는 workflow가 없어 누군가 `gate approve`나 `sync`를 실행해야만 merge됩니다.",
    }
    format_advance_missing_remedy() {
        en: "Run `workflow admin init --actions` and publish the file, or keep `workflow admin advance --watch` running.",
        ko: "`workflow admin init --actions`로 만든 파일을 게시하거나 `workflow admin advance --watch`를 계속 실행하세요.",
    }

    // Worktrees.
    format_worktrees_in_use(worktree_count, worktree_root) {
        en: "{worktree_count} in use. New worktrees are created in {worktree_root}.",
        ko: "{worktree_count}개 사용 중. 새 Worktree는 {worktree_root}에 만듭니다.",
    }
    format_worktree_incomplete(subtask_id) {
        en: "The checkout or set-up of {subtask_id} did not finish.",
        ko: "{subtask_id}의 checkout이나 준비가 끝나지 않았습니다.",
    }
    format_worktree_relinked(subtask_id, path) {
        en: "{subtask_id} was relinked at {path}.",
        ko: "{subtask_id}을(를) {path}에 다시 연결했습니다.",
    }
    format_worktree_unlinked(subtask_id, path) {
        en: "{subtask_id}, at {path}, has lost its link to the repository.",
        ko: "{path}에 있는 {subtask_id}의 저장소 연결이 끊겼습니다.",
    }
    format_worktree_foreign(subtask_id, path) {
        en: "{path} should hold {subtask_id}, but is not this repository's worktree.",
        ko: "{path}에 {subtask_id}이(가) 있어야 하지만 이 저장소의 Worktree가 아닙니다.",
    }
    format_worktree_foreign_remedy(command_line) {
        en: "If this repository is a copy, use a fresh clone instead. Otherwise move that directory elsewhere and run `workflow {command_line}`.",
        ko: "이 저장소가 복사본이라면 새로 clone해서 쓰세요. 아니라면 그 디렉터리를 옮긴 뒤 `workflow {command_line}`을(를) 실행하세요.",
    }
    format_worktree_missing(subtask_id, path) {
        en: "{subtask_id} is not at {path}.",
        ko: "{subtask_id}이(가) {path}에 없습니다.",
    }
    format_worktree_moved_remedy() {
        en: "If it was moved, run `workflow admin doctor --repair` inside it. If its path is only inaccessible from here, no action is needed.",
        ko: "옮겼다면 그 안에서 `workflow admin doctor --repair`를 실행하세요. 이곳에서만 보이지 않는다면 그대로 두세요.",
    }
    format_worktree_deleted_remedy(command_line) {
        en: "If it was deleted, run `workflow {command_line}`.",
        ko: "사라졌다면 `workflow {command_line}`을(를) 실행하세요.",
    }
    format_worktree_unreadable(subtask_id, error) {
        en: "Git cannot read {subtask_id}: {error}",
        ko: "git이 {subtask_id}을(를) 읽을 수 없습니다: {error}",
    }
    format_worktree_unreadable_remedy(subtask_id, path) {
        en: "Move {path} away, run `workflow start --resume {subtask_id}`, and copy your edits back.",
        ko: "{path}을(를) 옮기고 `workflow start --resume {subtask_id}`을(를) 실행한 뒤 변경을 다시 복사하세요.",
    }
    format_hooks_directory_missing(subtask_id, hooks_directory) {
        en: "{subtask_id} lacks {hooks_directory}, git's core.hooksPath, so no hook runs there.",
        ko: "{subtask_id}에 core.hooksPath인 {hooks_directory}이(가) 없어 hook이 실행되지 않습니다.",
    }
    format_hooks_directory_missing_remedy() {
        en: "Create that directory in [worktree] setup, or list it in .worktreeinclude.",
        ko: "[worktree] setup에서 만들거나 .worktreeinclude에 추가하세요.",
    }

    // Disk usage.
    format_kept_files(size, kept_directory) {
        en: "{size} of files from removed worktrees is kept in {kept_directory}.",
        ko: "제거된 Worktree의 파일 {size}이(가) {kept_directory}에 보관되어 있습니다.",
    }
    format_kept_files_remedy() {
        en: "Delete what you do not need. List what is never needed under [worktree] caches.",
        ko: "필요 없는 파일은 삭제하세요. 항상 필요 없는 경로는 [worktree] caches에 추가하세요.",
    }
    format_finished_worktrees(size, subtask_ids) {
        en: "Finished SubTasks still have worktrees, of {size}: {subtask_ids}.",
        ko: "끝난 SubTask의 Worktree {size}이(가) 남아 있습니다: {subtask_ids}.",
    }
    format_finished_worktrees_remedy() {
        en: "`workflow admin advance` removes each, or reports why it is kept.",
        ko: "`workflow admin advance`가 제거하거나 남기는 이유를 알려 줍니다.",
    }
    format_snapshot_count(snapshot_count) {
        en: "Snapshots kept for `admin restore`: {snapshot_count}.",
        ko: "`admin restore`용으로 보관 중인 snapshot: {snapshot_count}개.",
    }
}
