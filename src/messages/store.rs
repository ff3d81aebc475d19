//! Messages for storage errors.

use super::message::define_messages;

define_messages! {
    format_remote_not_found() {
        en: "The repository has no remote named origin. A person has to add one, or name another in git's workflow.remote.",
        ko: "저장소에 origin 원격이 없습니다. 사람이 원격을 추가하거나 git 설정 workflow.remote로 지정해야 합니다.",
    }
    format_default_branch_not_found(remote) {
        en: "The remote {remote} has no default branch. A person has to push a first commit, or set git's workflow.trunk.",
        ko: "원격 {remote}에 기본 branch가 없습니다. 사람이 첫 commit을 push하거나 git 설정 workflow.trunk를 지정해야 합니다.",
    }
    format_trunk_not_fetched() {
        en: "Trunk has not been fetched yet.",
        ko: "아직 trunk를 가져오지 못했습니다.",
    }
    format_policy_trunk_not_found(trunk, policy_branch) {
        en: "`trunk` in .workflow.toml on {policy_branch} is {trunk}, and the remote has no such branch. Correct it there or create the branch. If it was corrected already, retry.",
        ko: "{policy_branch}의 .workflow.toml에서 `trunk`가 {trunk}인데 원격에 그런 Branch가 없습니다. 값을 고치거나 Branch를 만드세요. 이미 고쳤다면 다시 시도하세요.",
    }
    format_record_invalid(ref_name, reason) {
        en: "The record {ref_name} is damaged or too large: {reason}",
        ko: "기록 {ref_name}이(가) 손상되었거나 너무 큽니다: {reason}",
    }
    format_record_version_unsupported(ref_name, version) {
        en: "The record {ref_name} has format version {version}, which needs a newer workflow.",
        ko: "기록 {ref_name}의 형식 버전은 {version}이며 더 새로운 workflow가 필요합니다.",
    }
    format_record_id_mismatch(ref_name, subtask_id) {
        en: "The record {ref_name} contains the id {subtask_id}, which does not match its ref name.",
        ko: "기록 {ref_name}의 ID {subtask_id}이(가) ref 이름과 일치하지 않습니다.",
    }
    format_record_too_large(ref_name, max_bytes) {
        en: "The record {ref_name} would exceed {max_bytes} bytes, so it was not written.",
        ko: "기록 {ref_name}이(가) {max_bytes}바이트를 넘게 되어 쓰지 않았습니다.",
    }
    format_record_not_restored(subtask_id) {
        en: "The remote has lost the record of {subtask_id}, and concurrent pushes prevented restoring it. Retry the command.",
        ko: "원격에서 {subtask_id}의 기록이 사라졌고 동시 push 때문에 복원하지 못했습니다. 명령을 다시 실행하세요.",
    }
    format_records_restored(subtask_ids) {
        en: "The remote had lost the records of {subtask_ids}, which `git push --mirror` can cause. They were restored \
             with their branches. A person has to reopen any pull request that GitHub closed.",
        ko: "원격에서 {subtask_ids}의 기록이 사라져 branch와 함께 복원했습니다. `git push --mirror`가 원인일 수 있습니다. \
             GitHub가 닫은 PR이 있다면 사람이 다시 열어야 합니다.",
    }
    format_trunk_changed(previous_trunk, trunk) {
        en: "The remote's default branch changed from {previous_trunk} to {trunk}, which is now trunk.",
        ko: "원격의 기본 branch가 {previous_trunk}에서 {trunk}(으)로 바뀌어 이제 이 branch가 trunk입니다.",
    }
    format_subtask_not_found(subtask_id) {
        en: "There is no SubTask {subtask_id}.",
        ko: "SubTask {subtask_id}이(가) 없습니다.",
    }
    format_lock_timed_out(lock_name, timeout_seconds) {
        en: "Timed out after {timeout_seconds} s waiting for the lock {lock_name}, which another workflow command holds.",
        ko: "다른 workflow 명령이 사용 중인 {lock_name} 잠금을 {timeout_seconds}초 동안 얻지 못했습니다.",
    }
    format_push_to_trunk(trunk) {
        en: "Refusing to push to trunk ({trunk}).",
        ko: "trunk({trunk})로의 push를 거부합니다.",
    }
    format_worktree_root_is_checkout(root) {
        en: "[worktree] root is the checkout itself ({root}). Name a directory in it or beside it.",
        ko: "[worktree] root가 checkout 자체({root})입니다. 그 안이나 옆의 디렉터리를 지정하세요.",
    }
}
