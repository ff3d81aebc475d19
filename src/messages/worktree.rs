//! Messages for worktree errors and warnings.

use super::message::define_messages;

// Preconditions.
define_messages! {
    format_not_usable(subtask_id) {
        en: "{subtask_id} has no finished worktree in this clone.",
        ko: "이 clone에 {subtask_id}의 완성된 Worktree가 없습니다.",
    }
    format_owned_by_other_clone(subtask_id) {
        en: "Another clone has taken over {subtask_id}.",
        ko: "다른 clone이 {subtask_id}을(를) 넘겨받았습니다.",
    }
    format_subtask_finished(subtask_id, state) {
        en: "{subtask_id} is {state}, so it can no longer change.",
        ko: "{subtask_id}은(는) {state} 상태여서 변경할 수 없습니다.",
    }
    format_sync_interrupted() {
        en: "A sync was interrupted and has to be finished.",
        ko: "중단된 동기화를 먼저 끝내야 합니다.",
    }
    format_parent_unavailable(parent_id) {
        en: "{parent_id} has no review yet. Until it has, only unpublished work in its own clone can be built on it, and only while it has no conflict.",
        ko: "{parent_id}에는 아직 Review가 없습니다. 그때까지는 충돌이 없을 때 같은 clone의 미게시 작업만 그 위에 쌓을 수 있습니다.",
    }
}

// Updates and conflicts.
define_messages! {
    format_sync_conflict() {
        en: "There are code conflicts that cannot be synced automatically.",
        ko: "자동으로 동기화할 수 없는 코드 충돌이 있습니다.",
    }
    format_conflict_hint() {
        en: "Resolve the conflict in each path, removing any markers, then run `sync`. Confirm a path that has no markers with `sync --resolved PATH`; one named NAME~workflow_... has to be renamed or deleted first. `sync --abort` puts the files back.",
        ko: "각 경로를 수정하고 충돌 표시를 제거한 뒤 `sync`를 실행하세요. 표시가 없는 경로는 `sync --resolved PATH`로 확인합니다. NAME~workflow_... 파일은 먼저 이름을 바꾸거나 삭제해야 합니다. `sync --abort`는 파일을 되돌립니다.",
    }
    format_path_not_in_conflict(path) {
        en: "--resolved {path} is not in conflict.",
        ko: "--resolved {path}은(는) 충돌 중인 경로가 아닙니다.",
    }
    format_edits_dropped(paths) {
        en: "All the change's edits to these paths are gone, as after `git reset --hard`, `git checkout` or \
             `git stash`: {paths}. `sync --abort` restores them. To drop them, pass each to `sync --resolved PATH`.",
        ko: "다음 경로에서 이 변경의 수정 내용이 모두 사라졌습니다(`git reset --hard`, `git checkout`, `git stash` 등): {paths}. \
             `sync --abort`로 복원할 수 있습니다. 버리려면 각 경로를 `sync --resolved PATH`로 지정하세요.",
    }
    format_dropped_edits_saved(paths, snapshot_name) {
        en: "The change's own edits to these paths are gone, because they now equal the incoming side: {paths}. \
             The edits are kept in snapshot {snapshot_name}.",
        ko: "다음 경로가 들어온 쪽과 같아져 이 변경의 수정 내용이 사라졌습니다: {paths}. \
             수정 내용은 snapshot {snapshot_name}에 보관했습니다.",
    }
    format_no_conflict_to_abort() {
        en: "There is no sync conflict to abort.",
        ko: "취소할 동기화 충돌이 없습니다.",
    }
    format_path_collision(paths) {
        en: "Incoming files would overwrite local files that are not part of the change: {paths}. Move them away first.",
        ko: "들어오는 파일이 변경에 포함되지 않은 로컬 파일을 덮어쓰게 됩니다: {paths}. 먼저 다른 곳으로 옮기세요.",
    }
    format_force_push_saved(snapshot_name) {
        en: "The remote branch was rewritten, and lacks edits that were published before. The previous files and \
             commits are kept in snapshot {snapshot_name}.",
        ko: "원격 branch가 다시 작성되어 이전에 게시한 수정 내용이 빠졌습니다. 이전 파일과 commit은 \
             snapshot {snapshot_name}에 보관했습니다.",
    }
    format_aborted_files_saved(snapshot_name) {
        en: "Edits and new files from during the conflict are kept in snapshot {snapshot_name}.",
        ko: "충돌 중에 수정하거나 만든 파일은 snapshot {snapshot_name}에 보관했습니다.",
    }
    format_manual_commits_saved(snapshot_name) {
        en: "The branch no longer contains its manual commits. They are kept in snapshot {snapshot_name}.",
        ko: "직접 만든 commit이 더 이상 branch에 없습니다. snapshot {snapshot_name}에 보관했습니다.",
    }
    format_files_unignored(paths) {
        en: "These files are no longer ignored and would now be published: {paths}.",
        ko: "다음 파일은 더 이상 무시되지 않아 그대로 두면 게시됩니다: {paths}.",
    }
    format_concurrent_edits_saved(paths, snapshot_name) {
        en: "These files were edited while they were being updated, and do not have those edits: {paths}. The edits are kept in snapshot {snapshot_name}.",
        ko: "다음 파일은 갱신 도중에 수정되어 그 수정이 반영되지 않았습니다: {paths}. 수정 내용은 snapshot {snapshot_name}에 보관했습니다.",
    }
    format_removed_directory_kept(moved_files) {
        en: "The update removes a directory that holds unsaved files. {moved_files}",
        ko: "갱신으로 제거되는 디렉터리에 저장되지 않은 파일이 있습니다. {moved_files}",
    }
    format_submodule_files_kept(moved_files) {
        en: "The update of a submodule needs the paths of files that git does not track. {moved_files}",
        ko: "submodule 갱신에 필요한 경로에 git이 추적하지 않는 파일이 있습니다. {moved_files}",
    }
    format_recovery_overwrote_files(paths, snapshot_name) {
        en: "An interrupted sync had to rewrite {paths}. Their previous content is kept in snapshot {snapshot_name}.",
        ko: "중단된 동기화를 끝내면서 {paths}을(를) 다시 썼습니다. 이전 내용은 snapshot {snapshot_name}에 보관했습니다.",
    }
}

// Provisioning.
define_messages! {
    format_checkout_progress() {
        en: "checkout",
        ko: "checkout",
    }
    format_setup_progress() {
        en: "set-up",
        ko: "준비",
    }
    format_directory_not_empty(path) {
        en: "{path} exists but is not a usable worktree. A person can repair it with `admin doctor --repair`, or move it away.",
        ko: "{path}이(가) 있지만 사용할 수 있는 Worktree가 아닙니다. 사람이 `admin doctor --repair`로 고치거나 다른 곳으로 옮겨야 합니다.",
    }
    format_lfs_missing() {
        en: "Git LFS files are only pointers in this worktree. A person has to install git-lfs and run `git lfs install`.",
        ko: "대용량 파일이 pointer로만 checkout되었습니다. 사람이 git-lfs를 설치하고 `git lfs install`을 실행해야 합니다.",
    }
    format_submodules_disabled() {
        en: "Submodules are left empty: the policy has [worktree] submodules = false.",
        ko: "정책에 [worktree] submodules = false가 있어 submodule을 비워 둡니다.",
    }
    format_setup_command_failed(exit_description) {
        en: "The worktree exists, but its set-up {exit_description}.",
        ko: "Worktree는 만들었지만 준비 명령이 실패했습니다({exit_description}).",
    }
    format_setup_changed_files(paths) {
        en: "The set-up changed files that git does not ignore, so they would be published: {paths}.",
        ko: "준비 명령이 git이 무시하지 않는 파일을 바꿔, 그대로 두면 함께 게시됩니다: {paths}.",
    }
    format_include_file_not_utf8(file_name) {
        en: "{file_name} is not UTF-8 text.",
        ko: "{file_name}이(가) UTF-8 텍스트가 아닙니다.",
    }
    format_included_files_skipped(file_name, paths) {
        en: "{file_name} lists files that git does not ignore, which were not copied: {paths}.",
        ko: "{file_name}에 있지만 git이 무시하지 않아 복사하지 않은 파일: {paths}.",
    }
}

// Removal. Each `format_reason_*` is a `reason` for `format_worktree_kept`.
define_messages! {
    format_worktree_kept(path, reason) {
        en: "Its worktree {path} is kept: {reason}.",
        ko: "Worktree {path}을(를) 남겨 둡니다: {reason}.",
    }
    format_reason_current_directory() {
        en: "this command is running in it",
        ko: "이 명령이 그 안에서 실행 중입니다",
    }
    format_reason_unsynced_children(child_ids) {
        en: "{child_ids} must be synced first, and published again after a conflict",
        ko: "{child_ids}을(를) 먼저 동기화하고, 충돌이 있었다면 다시 게시해야 합니다",
    }
    format_reason_git_operation() {
        en: "a person has a git operation in progress in it, or has switched its branch",
        ko: "사람이 시작한 git 작업이 진행 중이거나 branch가 바뀌었습니다",
    }
    format_reason_merge_not_on_trunk() {
        en: "its merge is not on trunk",
        ko: "merge commit이 trunk에 없습니다",
    }
    format_reason_unmerged_changes() {
        en: "it holds unpublished work, which `start --carry` moves to a new SubTask",
        ko: "게시하지 않은 변경이 있으며, `start --carry`로 새 SubTask에 옮길 수 있습니다",
    }
    format_reason_submodule_changes() {
        en: "a submodule in it has unsaved changes",
        ko: "submodule에 저장되지 않은 변경이 있습니다",
    }
    format_reason_unreadable_path(path) {
        en: "a path in it cannot be read: {path}",
        ko: "읽을 수 없는 경로가 있습니다: {path}",
    }
    format_reason_nested_worktree(path) {
        en: "it contains another git worktree, which a person has to move or remove: {path}",
        ko: "사람이 옮기거나 삭제해야 하는 다른 git worktree가 안에 있습니다: {path}",
    }
    format_reason_files_changed() {
        en: "its files changed during the removal",
        ko: "파일이 방금 바뀌었습니다",
    }
    format_reason_directory_not_visible() {
        en: "its directory is not accessible; `admin discard` deletes its record",
        ko: "여기서는 디렉터리가 보이지 않으며, `admin discard`로 기록을 삭제할 수 있습니다",
    }
    format_staged_content_saved(paths, snapshot_name) {
        en: "Only the index had the staged version of {paths}. It is kept in snapshot {snapshot_name}.",
        ko: "{paths}의 stage된 내용은 index에만 있었습니다. snapshot {snapshot_name}에 보관했습니다.",
    }
    format_reflog_commits_saved(snapshot_name) {
        en: "Commits that only the worktree's reflog reached are kept in snapshot {snapshot_name}.",
        ko: "worktree의 reflog에만 남아 있던 commit은 snapshot {snapshot_name}에 보관했습니다.",
    }
    format_filtered_files_copied(directory, paths) {
        en: "A clean filter keeps part of these files out of git: {paths}. They were copied to {directory}.",
        ko: "clean filter 때문에 다음 파일의 일부 내용은 git에 저장되지 않습니다: {paths}. {directory}에 복사했습니다.",
    }
    format_branch_commits_saved(snapshot_name) {
        en: "The commits on its branch are kept in snapshot {snapshot_name}.",
        ko: "branch의 commit은 snapshot {snapshot_name}에 보관했습니다.",
    }
    format_submodule_commits_kept(directory) {
        en: "A submodule has commits that its remote may lack. Its repository is kept in {directory}.",
        ko: "원격에 없을 수 있는 commit이 submodule에 있습니다. 그 저장소는 {directory}에 보관했습니다.",
    }
    format_files_moved(directory, paths) {
        en: "Moved to {directory}: {paths}",
        ko: "{directory}(으)로 옮긴 파일: {paths}",
    }
}

// Bodies of pull requests, comments and replies.
define_messages! {
    format_body_file_unreadable(path, error) {
        en: "--body-file {path} cannot be read: {error}",
        ko: "--body-file {path}을(를) 읽을 수 없습니다: {error}",
    }
    format_body_not_utf8(argument_name) {
        en: "{argument_name} is not UTF-8 text. Save it as UTF-8.",
        ko: "{argument_name}은(는) UTF-8 텍스트가 아닙니다. UTF-8로 저장하세요.",
    }
    format_body_file_checked(path) {
        en: "The checks passed with {path} as part of the change, so `--body-file` cannot leave it out. If it is only \
             the text, rename it to pr.md and run `check` again. To publish it too, `git add` it and \
             pass the text with `--body-file -`.",
        ko: "{path}이(가) 변경에 포함된 상태로 검사를 통과했으므로 `--body-file`로 제외할 수 없습니다. 본문일 뿐이라면 \
             pr.md로 이름을 바꾸고 `check`를 다시 실행하세요. 함께 게시하려면 `git add`한 뒤 `--body-file -`로 본문을 전달하세요.",
    }
    format_body_empty(argument_name) {
        en: "{argument_name} is empty.",
        ko: "{argument_name}이(가) 비어 있습니다.",
    }
    format_body_too_long(argument_name, max_characters) {
        en: "{argument_name} is longer than {max_characters} characters.",
        ko: "{argument_name}이(가) {max_characters}자를 넘습니다.",
    }
    format_credential_in_argument(argument_name) {
        en: "{argument_name} contains what looks like a credential. Remove it.",
        ko: "{argument_name}에 인증 정보로 보이는 값이 있습니다. 제거하세요.",
    }
}
