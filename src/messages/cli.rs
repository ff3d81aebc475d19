//! Messages for the command line, the MCP server and the PreToolUse hook.

use super::message::define_messages;

define_messages! {
    format_panic() {
        en: "workflow failed with an internal error. Running the command again is safe.",
        ko: "workflow 내부 오류가 발생했습니다. 명령을 다시 실행해도 안전합니다.",
    }
    format_current_directory_deleted() {
        en: "The current directory no longer exists. Go to the repository, then run `status`.",
        ko: "현재 디렉터리가 더 이상 없습니다. 저장소로 이동한 뒤 `status`를 실행하세요.",
    }
    format_non_utf8_directory(directory) {
        en: "The path {directory} is not UTF-8.",
        ko: "경로 {directory}이(가) UTF-8이 아닙니다.",
    }
    format_inaccessible_directory(directory, error) {
        en: "The directory {directory} cannot be used: {error}",
        ko: "디렉터리 {directory}을(를) 사용할 수 없습니다: {error}",
    }
    format_invalid_tool_argument(name, value) {
        en: "The argument {name} cannot be {value}.",
        ko: "인자 {name}의 값으로 {value}을(를) 쓸 수 없습니다.",
    }
    format_tool_not_found(tool_name) {
        en: "There is no tool {tool_name}.",
        ko: "도구 {tool_name}이(가) 없습니다.",
    }
    format_invalid_hook_input(error) {
        en: "workflow admin guard expects a PreToolUse hook's JSON on standard input: {error}",
        ko: "workflow admin guard는 표준 입력으로 PreToolUse hook의 JSON을 받아야 합니다: {error}",
    }
    format_worktree_removal_denied(path) {
        en: "{path} contains a SubTask's worktree, which is removed automatically after its change is merged.",
        ko: "{path}에는 SubTask Worktree가 있습니다. Worktree는 변경이 병합된 뒤 자동으로 제거됩니다.",
    }
    format_git_directory_edit_denied(path) {
        en: "{path} is in the git directory. `./tools/workflow status` shows what can be done.",
        ko: "{path}은(는) git 디렉터리 안에 있습니다. 할 수 있는 작업은 `./tools/workflow status`로 확인하세요.",
    }
    format_git_file_edit_denied(path) {
        en: "{path} links the worktree to the repository, and must not be changed.",
        ko: "{path}은(는) Worktree를 저장소에 연결하므로 변경하면 안 됩니다.",
    }
    format_other_checkout_edit_denied(path, subtask_id, worktree_path) {
        en: "{path} is outside the worktree of {subtask_id}. Edit files only in {worktree_path}.",
        ko: "{path}은(는) {subtask_id}의 Worktree 밖에 있습니다. {worktree_path} 안의 파일만 수정하세요.",
    }
    format_unmanaged_checkout_edit_denied(path) {
        en: "{path} is not in a SubTask's worktree. Run `./tools/workflow start --task TASK --type TYPE --title \
             TITLE` and edit files in its workspace.path; `./tools/workflow status` lists the existing worktrees.",
        ko: "{path}은(는) SubTask Worktree 안에 있지 않습니다. `./tools/workflow start --task TASK --type TYPE --title \
             TITLE`을 실행하고 그 workspace.path 안의 파일을 수정하세요. 기존 Worktree는 `./tools/workflow status`로 \
             확인할 수 있습니다.",
    }
}
