//! Messages for `admin init`.

use super::message::define_messages;

define_messages! {
    format_bare_repository() {
        en: "A bare repository has no working tree for the files. Run this in a checkout.",
        ko: "bare 저장소에는 파일을 둘 곳이 없습니다. checkout에서 실행하세요.",
    }
    format_external_ci_note(ci_path) {
        en: "Merges will wait for the CI of {ci_path}. If that no longer reports, set `enabled = false` under [ci].",
        ko: "merge는 {ci_path}의 CI 결과를 기다립니다. 더 이상 쓰지 않는다면 [ci]에 `enabled = false`를 설정하세요.",
    }
    format_no_ci_note() {
        en: "No CI checks pull requests here, so the policy lets approved changes merge without it.",
        ko: "PR을 검사하는 CI가 없어, 승인된 변경이 CI 없이 merge되도록 정책을 작성했습니다.",
    }
    format_github_app_note(workflow_path) {
        en: "{workflow_path} needs a GitHub App; its first lines say how to set that up. Store the App's key only in an environment, never as a repository secret.",
        ko: "{workflow_path}에는 GitHub App이 필요합니다. 파일 첫머리에 설정 방법이 있습니다. App의 key는 repository secret이 아닌 environment에만 저장하세요.",
    }
    format_no_environments_note() {
        en: "The Actions workflow was not written: a private repository on GitHub's Free plan has no environments, and any pushed branch could read a key in a repository secret. Keep `workflow admin advance --watch` running on a person's machine instead.",
        ko: "Actions workflow를 만들지 않았습니다. GitHub Free 요금제의 비공개 repository에는 environment가 없고, repository secret에 둔 key는 push된 어느 branch에서나 읽을 수 있습니다. 대신 사람의 컴퓨터에서 `workflow admin advance --watch`를 계속 실행하세요.",
    }
    format_enterprise_server_note() {
        en: "The Actions workflow was not written: it needs GitHub-hosted runners and environments without deployments, which Enterprise Server lacks. Keep `workflow admin advance --watch` running on a person's machine instead.",
        ko: "Actions workflow를 만들지 않았습니다. 이 workflow에는 GitHub 호스팅 runner와 deployment 없는 environment가 필요하지만 Enterprise Server에는 없습니다. 대신 사람의 컴퓨터에서 `workflow admin advance --watch`를 계속 실행하세요.",
    }
    format_file_not_written(path) {
        en: "{path} was not written: another file or directory conflicts with that path, or a symbolic link does not resolve inside the checkout.",
        ko: "{path}을(를) 쓰지 못했습니다. 다른 파일이 막고 있거나 link가 checkout 밖을 가리킵니다.",
    }
    format_merge_settings_note(path, settings) {
        en: "{path} already exists and was not modified. Merge this into it: {settings}",
        ko: "{path}은(는) 기존 파일이어서 그대로 두었습니다. 다음 내용을 합치세요: {settings}",
    }
    format_files_ignored(paths) {
        en: "Git ignores {paths}, so they will not be published unless .gitignore in the worktree is changed to include them.",
        ko: "git이 {paths}을(를) 무시하므로 Worktree의 .gitignore에서 허용하지 않으면 게시되지 않습니다.",
    }
}
