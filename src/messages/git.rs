//! Messages for git errors.

use super::message::define_messages;

define_messages! {
    format_program_not_found() {
        en: "git is not on PATH. Install git 2.39 or later.",
        ko: "PATH에 git이 없습니다. git 2.39 이상을 설치하세요.",
    }
    format_not_in_repository(directory, stderr) {
        en: "{directory} is not in a usable git repository: {stderr}",
        ko: "{directory}은(는) 사용할 수 있는 git 저장소가 아닙니다: {stderr}",
    }
    format_untrusted_repository(stderr) {
        en: "The repository belongs to another user, and git does not trust it (safe.directory): {stderr}",
        ko: "저장소가 다른 사용자 소유여서 git이 신뢰하지 않습니다(safe.directory): {stderr}",
    }
    format_storage_failed(stderr) {
        en: "The repository cannot be written: {stderr}",
        ko: "저장소에 쓸 수 없습니다: {stderr}",
    }
    format_lock_held(lock_path) {
        en: "Another program holds {lock_path}. If none is running, a person can delete that file.",
        ko: "다른 프로그램이 {lock_path}을(를) 사용 중입니다. 실행 중인 프로그램이 없다면 사람이 그 파일을 삭제할 수 있습니다.",
    }
    format_ref_changed(ref_name) {
        en: "Another git command moved {ref_name} while this command was running. Run this command again.",
        ko: "이 명령이 실행되는 동안 다른 git 명령이 {ref_name}을(를) 옮겼습니다. 이 명령을 다시 실행하세요.",
    }
    format_command_failed(exit_description, stderr) {
        en: "git {exit_description}: {stderr}",
        ko: "git 실행에 실패했습니다({exit_description}): {stderr}",
    }
    format_invalid_object_id(quoted_text) {
        en: "git printed {quoted_text} for an object id.",
        ko: "git이 object id 대신 {quoted_text}을(를) 출력했습니다.",
    }
    format_commit_failed(exit_description) {
        en: "The commit could not be made ({exit_description}). It needs user.name and user.email, and an unlocked \
             key if commits are signed.",
        ko: "commit을 만들 수 없습니다({exit_description}). user.name과 user.email이 필요하고, 서명한다면 잠금 해제된 키가 필요합니다.",
    }
    format_hook_failed(hook_name, exit_description) {
        en: "The repository's {hook_name} hook {exit_description}.",
        ko: "저장소의 {hook_name} hook이 실패했습니다({exit_description}).",
    }
    format_submodule_update_failed() {
        en: "The submodules could not be checked out.",
        ko: "submodule을 checkout할 수 없습니다.",
    }
    format_branch_in_merge_queue() {
        en: "The pull request is in the merge queue, so its branch cannot change.",
        ko: "PR이 Merge Queue에 있어 branch를 변경할 수 없습니다.",
    }
    format_push_rejected(ref_name, reason) {
        en: "The remote refused the push of {ref_name}: {reason}",
        ko: "원격이 {ref_name} push를 거부했습니다: {reason}",
    }
    format_workflow_push_rejected(ref_name, reason) {
        en: "The remote refused the push of {ref_name}: {reason}. If the change does not edit that file, the branch has an \
             outdated version of it: run `sync`, then retry. Otherwise a person whose token may change workflows has to push it.",
        ko: "원격이 {ref_name} push를 거부했습니다: {reason}. 변경이 그 파일을 수정하지 않는다면 branch에 이전 버전이 남아 있는 것이므로 \
             `sync`를 실행한 뒤 다시 시도하세요. 수정한다면 workflow 변경 권한이 있는 사람이 push해야 합니다.",
    }
    format_remote_ref_locked(ref_name) {
        en: "The remote cannot lock {ref_name}. If this persists, its administrator has to delete the stale lock file.",
        ko: "원격이 {ref_name}을(를) 잠글 수 없습니다. 계속되면 원격 관리자가 남아 있는 lock 파일을 삭제해야 합니다.",
    }
    format_access_denied(remote) {
        en: "The repository at the remote {remote} does not exist, or this account lacks access to it. A person has to \
             check the remote's URL and the account's permissions.",
        ko: "원격 {remote}의 저장소가 없거나 이 계정에 접근 권한이 없습니다. 사람이 원격 URL과 계정 권한을 확인해야 합니다.",
    }
    format_authentication_failed(remote) {
        en: "The remote {remote} refused this machine's credentials.",
        ko: "원격 {remote}이(가) 이 환경의 인증 정보를 거부했습니다.",
    }
    format_remote_ref_not_found(remote) {
        en: "The remote {remote} has no such trunk. Push a first commit, or name the trunk in git's workflow.trunk.",
        ko: "원격 {remote}에 해당 trunk가 없습니다. 첫 commit을 push하거나 git 설정 workflow.trunk로 trunk를 지정하세요.",
    }
    format_remote_unreachable(remote, exit_description) {
        en: "The remote {remote} cannot be reached ({exit_description}).",
        ko: "원격 {remote}에 연결할 수 없습니다({exit_description}).",
    }
}
