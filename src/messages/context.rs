//! Messages for the command context.

use super::message::define_messages;

define_messages! {
    /// The Korean text is the specification's.
    format_worktree_required() {
        en: "This must be run in a managed SubTask's worktree.",
        ko: "이 작업은 관리되는 SubTask Worktree에서 실행해야 합니다.",
    }
    format_github_required(remote) {
        en: "This needs GitHub, and the remote {remote} is not a GitHub repository. Behind a mirror or proxy, set \
             GH_REPO to [HOST/]OWNER/NAME.",
        ko: "GitHub가 필요하지만 원격 {remote}은(는) GitHub 저장소가 아닙니다. 미러나 프록시를 쓴다면 GH_REPO를 \
             [HOST/]OWNER/NAME으로 설정하세요.",
    }
    format_declined() {
        en: "Nothing was decided.",
        ko: "아무것도 결정하지 않았습니다.",
    }
    format_retries_exhausted(reason, attempt_count) {
        en: "{reason} Attempts: {attempt_count}. Retry the command.",
        ko: "{reason} 시도 횟수: {attempt_count}. 명령을 다시 실행하세요.",
    }
    format_concurrent_update(ref_names) {
        en: "The push of {ref_names} was rejected: the remote refs changed concurrently.",
        ko: "원격 ref가 동시에 변경되어 {ref_names}의 push가 거부되었습니다.",
    }
    format_refs_changed() {
        en: "Trunk, a branch or a record changed while the command read it.",
        ko: "명령이 읽는 동안 trunk, branch 또는 기록이 변경되었습니다.",
    }
    format_worktree_changed() {
        en: "Another process changed the worktree while the command read it.",
        ko: "명령이 읽는 동안 다른 process가 Worktree를 변경했습니다.",
    }
    format_pull_request_reopened() {
        en: "The pull request was reopened, and GitHub does not show it as open yet.",
        ko: "PR을 다시 열었지만 GitHub에 아직 열린 상태로 표시되지 않습니다.",
    }
    format_main_checkout_changes(main_checkout, paths) {
        en: "The main checkout {main_checkout} has changes ({paths}). Only files in workspace.path are published.",
        ko: "기본 checkout {main_checkout}에 변경이 있습니다({paths}). workspace.path 안의 파일만 게시됩니다.",
    }
}
