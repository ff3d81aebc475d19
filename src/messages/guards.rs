//! Findings of the guards against private and accidental files.

use super::message::define_messages;

define_messages! {
    format_files_newly_ignored(paths) {
        en: "These new files are now ignored, so they stay on disk and are not part of the change: {paths}. To \
             publish one, add a `!` rule for it to .gitignore.",
        ko: "다음 새 파일은 이제 ignore 대상이므로 디스크에만 남고 변경에서 제외됩니다: {paths}. 게시하려면 .gitignore에 `!` 규칙을 추가하세요.",
    }
    format_untracked_file_finding() {
        en: "This file was removed from git's index, but would be published because no rule ignores it. Add it to \
             .gitignore or delete it. To publish it, run `git add` on it.",
        ko: "git index에서 제거되었지만 ignore 규칙이 없어 게시될 파일입니다. .gitignore에 추가하거나 삭제하세요. 게시하려면 `git add`를 실행하세요.",
    }
    format_stale_submodule_finding() {
        en: "This submodule is checked out at a commit that the base has replaced, so the change would revert that \
             update. Run `git submodule update`. To revert it on purpose, run `git add` on the submodule.",
        ko: "기준 commit에서 이미 교체된 commit이 checkout된 submodule이므로 그 업데이트를 되돌리게 됩니다. `git submodule update`를 실행하세요. 의도한 것이면 submodule에 `git add`를 실행하세요.",
    }
    format_refused_body_file_finding() {
        en: "--body-file named this file, and it would be published as code. Delete it or move it out of the \
             worktree. To publish it, run `git add` on it.",
        ko: "--body-file로 지정했던 파일이 코드로 게시됩니다. 삭제하거나 worktree 밖으로 옮기세요. 게시하려면 `git add`를 실행하세요.",
    }
    format_build_output_finding() {
        en: "A compiler, an editor or the operating system generated this file. Delete it, add it to .gitignore, or \
             list it under guards.allow_artifacts in trunk's policy.",
        ko: "컴파일러, 편집기 또는 운영체제가 생성한 파일입니다. 삭제하거나 .gitignore에 추가하세요. 꼭 필요하면 trunk 정책의 guards.allow_artifacts에 추가하세요.",
    }
    format_patch_leftover_finding() {
        en: "`patch` or a merge tool left this file. Apply what it still contains and delete it, or list it under \
             guards.allow_artifacts in trunk's policy.",
        ko: "`patch` 또는 merge 도구가 남긴 파일입니다. 필요한 내용을 반영한 뒤 삭제하거나 trunk 정책의 guards.allow_artifacts에 추가하세요.",
    }
    format_added_body_file_finding(path) {
        en: "This file is the text of a review or comment, and was committed. Run `git rm --cached {path}` and \
             commit that, or list it under guards.allow_artifacts in trunk's policy.",
        ko: "Review 또는 댓글 본문 파일이 commit되었습니다. `git rm --cached {path}` 실행 후 commit하거나 trunk 정책의 guards.allow_artifacts에 추가하세요.",
    }
    format_modified_body_file_finding() {
        en: "This name is for the text of a review or comment, but the base tracks the file. Restore or delete it and \
             give --body-file another path, or list it under guards.allow_artifacts in trunk's policy.",
        ko: "Review 또는 댓글 본문용 이름이지만 기준 commit에 포함된 파일입니다. 되돌리거나 삭제하고 --body-file에 다른 경로를 지정하세요. 꼭 필요하면 trunk 정책의 guards.allow_artifacts에 추가하세요.",
    }
    format_external_link_finding() {
        en: "This symbolic link may leave the repository's files. Give it a relative target inside them, with `..` \
             only at the start; or add it to .gitignore, or list it under guards.allow_links in trunk's policy.",
        ko: "저장소 파일 바깥을 가리킬 수 있는 심볼릭 링크입니다. `..`이 맨 앞에만 오는 저장소 내부 상대 경로로 바꾸거나, .gitignore 또는 trunk 정책의 guards.allow_links에 추가하세요.",
    }
    format_included_file_finding(source_path) {
        en: "This is a copy of the main checkout's private file {source_path}, which .worktreeinclude listed. Keep it \
             ignored and untracked, or list it under guards.allow_secrets in trunk's policy.",
        ko: ".worktreeinclude로 복사된 기본 checkout의 비공개 파일({source_path})입니다. .gitignore에 추가하고 추적에서 제외하거나 trunk 정책의 guards.allow_secrets에 추가하세요.",
    }
    format_included_credential_finding(source_path) {
        en: "This line has a credential from the private file {source_path}, which .worktreeinclude listed. Replace \
             it with a placeholder, or list this file under guards.allow_secrets in trunk's policy.",
        ko: ".worktreeinclude로 복사된 비공개 파일({source_path})의 인증 정보가 있는 줄입니다. 예시 값으로 바꾸거나 이 파일을 trunk 정책의 guards.allow_secrets에 추가하세요.",
    }
    format_repository_copy_finding() {
        en: "This is a git directory or a bundle, whose commits cannot be scanned. Move it out of the worktree, add \
             it to .gitignore, or list it under guards.allow_nested in trunk's policy.",
        ko: "git 디렉터리 또는 bundle이어서 그 안의 commit을 검사할 수 없습니다. Worktree 밖으로 옮기거나 .gitignore 또는 trunk 정책의 guards.allow_nested에 추가하세요.",
    }
    format_unignored_file_finding() {
        en: "This file was ignored, here or before a rename, and .gitignore no longer has a rule for it. Add a rule \
             for this path. If the file belongs in the repository, add a `!` rule for it or its directory, or \
             list it under guards.allow_artifacts in trunk's policy.",
        ko: "이 경로 또는 이름을 바꾸기 전 경로에서 무시되던 파일인데 지금은 .gitignore에 해당 규칙이 없습니다. 이 경로의 규칙을 추가하세요. 저장소에 포함해야 한다면 파일 또는 디렉터리의 `!` 규칙을 추가하거나 trunk 정책의 guards.allow_artifacts에 추가하세요.",
    }
    format_hidden_edit_finding(flag_name) {
        en: "This file has an edit or a deletion that its {flag_name} flag hides from git. If it was moved, the new \
             file has its hidden edits. Run `git update-index --no-{flag_name}` \
             on it to publish the edit. To keep the edit private, also copy the file out of the worktree and run \
             `git restore` on it.",
        ko: "{flag_name} flag 때문에 git에 보이지 않는 수정 또는 삭제가 있는 파일입니다. 파일을 옮겼다면 숨겨진 수정은 새 파일에 있습니다. 게시하려면 이 파일에 `git update-index --no-{flag_name}` 명령을 실행하세요. 비공개로 두려면 이어서 파일을 Worktree 밖에 복사한 뒤 `git restore`로 되돌리세요.",
    }
    format_stale_file_finding(old_base, new_base, reflog_entry) {
        en: "`git reset` moved the branch to a newer base, and this file reverts that base's edits. To restore them, \
             run `git add -u && git diff-tree -p --binary {old_base} {new_base} | git apply --3way`. If the revert is \
             intended, run `git reflog delete {reflog_entry}`.",
        ko: "`git reset`으로 branch가 더 새로운 base로 옮겨졌고, 이 파일은 그 base의 수정을 되돌립니다. 수정을 복원하려면 `git add -u && git diff-tree -p --binary {old_base} {new_base} | git apply --3way`를 실행하세요. 의도한 것이라면 `git reflog delete {reflog_entry}`를 실행하세요.",
    }
    format_unpushed_submodule_finding(commit) {
        en: "No fetched branch of this submodule's remote contains commit {commit}. Push it or run `git fetch` in the \
             submodule, or list the submodule under guards.allow_unpushed in trunk's policy.",
        ko: "이 submodule의 원격 branch에서 commit {commit}을 찾을 수 없습니다. submodule에서 push 또는 `git fetch`를 실행하거나 trunk 정책의 guards.allow_unpushed에 추가하세요.",
    }
    format_ignored_content_finding(source_path) {
        en: "This is a copy of the private file {source_path}, or has a credential from it. Replace the private values \
             with placeholders, or list this file under guards.allow_secrets in trunk's policy.",
        ko: "비공개 파일({source_path})의 복사본이거나 그 인증 정보가 들어 있습니다. 비공개 값을 예시 값으로 바꾸거나 이 파일을 trunk 정책의 guards.allow_secrets에 추가하세요.",
    }
    format_variable_credential_finding(variable_name) {
        en: "This line has the credential in the environment variable {variable_name}. Read it from the environment \
             instead, or list this file under guards.allow_secrets in trunk's policy.",
        ko: "환경 변수 {variable_name}의 인증 정보가 있는 줄입니다. 환경 변수에서 읽도록 바꾸거나 이 파일을 trunk 정책의 guards.allow_secrets에 추가하세요.",
    }
    format_unfiltered_file_finding(filter_name) {
        en: "The clean filter `{filter_name}` no longer applies to this file, so what it stripped or encrypted would \
             be published. Remove that content, give the file `filter={filter_name}` in .gitattributes, or list it \
             under guards.allow_secrets in trunk's policy.",
        ko: "clean filter `{filter_name}`이(가) 더 이상 이 파일에 적용되지 않아, 제거되거나 암호화되던 내용이 게시됩니다. 그 내용을 지우거나 .gitattributes에 `filter={filter_name}`을 지정하세요. 꼭 필요하면 trunk 정책의 guards.allow_secrets에 추가하세요.",
    }
    format_archive_entry_finding(entry_name) {
        en: "This archive contains {entry_name}, which usually holds credentials. Create it again without that file, \
             or list it under guards.allow_secrets in trunk's policy.",
        ko: "인증 정보가 들어 있는 경우가 많은 파일({entry_name})이 압축 파일에 있습니다. 그 파일을 빼고 다시 만들거나 trunk 정책의 guards.allow_secrets에 추가하세요.",
    }
}
