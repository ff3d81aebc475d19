//! Messages for `check`.

use super::message::define_messages;

define_messages! {
    format_guards_failed(paths) {
        en: "Some files cannot be published: {paths}.",
        ko: "게시할 수 없는 파일이 있습니다: {paths}.",
    }
    format_guard_exception_hint(policy_file) {
        en: "An exception counts only once it is on trunk, so change {policy_file} in a SubTask of its own.",
        ko: "예외는 trunk에 통합된 뒤에만 적용되므로 {policy_file} 변경은 별도의 SubTask로 진행하세요.",
    }
    format_checks_failed(check_names) {
        en: "Failed checks: {check_names}.",
        ko: "실패한 검사: {check_names}.",
    }
    format_files_modified(paths) {
        en: "Files changed while it ran: {paths}. Keep or undo that, or add generated files to .gitignore, and check \
             again.",
        ko: "검사 중 파일이 바뀌었습니다: {paths}. 유지하거나 되돌리고, 생성된 파일은 .gitignore에 추가한 뒤 다시 검사하세요.",
    }
    format_unreadable_paths(paths) {
        en: "Git cannot read {paths}, so the files there would not be published. Fix the permissions, shorten the path \
             or add it to .gitignore, and check again.",
        ko: "Git이 {paths}을(를) 읽을 수 없어 그 안의 파일이 게시되지 않습니다. 권한을 고치거나 경로를 줄이거나 \
             .gitignore에 추가한 뒤 다시 검사하세요.",
    }
    format_ignored_files(paths) {
        en: "Git ignores these files, so they are not published: {paths}. If the change needs one, add a `!` rule \
             to .gitignore. List build output in the policy's `worktree.caches`.",
        ko: "Git이 무시하는 파일이므로 게시되지 않습니다: {paths}. 변경에 필요한 파일이면 .gitignore에 `!` 규칙을 추가하세요. \
             빌드 산출물은 정책의 `worktree.caches`에 추가하세요.",
    }
    format_new_files_restored(paths) {
        en: "These untracked files were deleted or truncated while the checks ran, and have been restored: {paths}.",
        ko: "검사 중 삭제되거나 내용이 비워진 untracked 파일을 복원했습니다: {paths}.",
    }
    format_check_required() {
        en: "These files have not passed `check` under the current policy.",
        ko: "현재 파일이 현재 정책의 `check`를 통과하지 않았습니다.",
    }
    format_parent_unpublished(parent_id) {
        en: "The parent {parent_id} has no review yet. Once it has, run `sync`, then publish.",
        ko: "선행 SubTask {parent_id}에 아직 Review가 없습니다. Review가 열리면 `sync` 후 게시하세요.",
    }
    format_base_out_of_date(subtask_id, base) {
        en: "The base of {subtask_id} ({base}) is out of date: its parent has changed. Run `sync`.",
        ko: "선행 SubTask가 변경되어 {subtask_id}의 기준({base})이 최신이 아닙니다. `sync`를 실행하세요.",
    }
    format_unsynced_commits(branch) {
        en: "The remote branch {branch} has commits that this worktree has not merged. Run `sync`.",
        ko: "이 Worktree가 아직 반영하지 않은 commit이 원격 branch {branch}에 있습니다. `sync`를 실행하세요.",
    }
    format_unknown_check(name, known_names) {
        en: "The policy has no check named `{name}`. Its checks: [{known_names}].",
        ko: "정책에 `{name}` 검사가 없습니다. 정책의 검사: [{known_names}].",
    }
    format_hook_added_credential() {
        en: "A commit hook added a credential to the commit message, so nothing was published. Fix the \
             prepare-commit-msg or commit-msg hook.",
        ko: "commit hook이 commit 메시지에 인증 정보를 추가하여 게시하지 않았습니다. prepare-commit-msg 또는 commit-msg hook을 고치세요.",
    }
    format_hook_output_unstable() {
        en: "A commit hook changes the commit on every run, so no tree can pass both `check` and the hook. Only \
             pre-commit may change files, and it must change them in the worktree too.",
        ko: "commit hook이 실행할 때마다 commit을 변경하여 `check`와 hook을 모두 통과하는 tree가 없습니다. 파일은 pre-commit만 변경할 수 있으며 Worktree의 파일도 함께 변경해야 합니다.",
    }
}
