//! Messages for the types in `model`, which is below this layer and so cannot name its own texts.

use super::diagnostic::{Diagnostic, ErrorDetail};
use super::message::{Message, define_messages};
use crate::model::invalid_value::InvalidValue;
use crate::model::policy::{POLICY_FILE, PolicyError, SyntaxHint};
use crate::model::worktree_status::BlockingGitState;
use crate::model::{ErrorCode, limits};

pub fn format_invalid_value(invalid_value: &InvalidValue) -> Message {
    match invalid_value {
        InvalidValue::ExpectedOid => format_expected_oid(),
        InvalidValue::ExpectedSubtaskPrefix => format_expected_subtask_prefix(),
        InvalidValue::ExpectedSubtaskId => format_expected_subtask_id(),
        InvalidValue::ExpectedTaskId => format_expected_task_id(),
        InvalidValue::ExpectedBranchName => format_expected_branch_name(),
        InvalidValue::ExpectedRemoteName => format_expected_remote_name(),
        InvalidValue::ExpectedWorkflowFileName => format_expected_workflow_file_name(),
        InvalidValue::ExpectedRevision => format_expected_revision(),
        InvalidValue::ExpectedThreadId => format_expected_thread_id(),
        InvalidValue::ExpectedTitle => format_expected_title(limits::MAX_TITLE_CHARS),
        InvalidValue::ExpectedDuration => format_expected_duration(),
        InvalidValue::ExpectedPercentages => format_expected_percentages(),
        InvalidValue::ExpectedVersion => format_expected_version(),
        InvalidValue::ExpectedLogin { entry } => format_expected_login(entry),
        InvalidValue::UnknownPlaceholder { placeholder } => format_unknown_placeholder(placeholder),
        InvalidValue::UnexpandedRoot { root } => format_unexpanded_root(root),
        InvalidValue::BackslashInPattern { pattern } => format_backslash_in_pattern(pattern),
        InvalidValue::UnmatchablePattern { pattern } => format_unmatchable_pattern(pattern),
        InvalidValue::IneffectiveNegation { pattern } => format_ineffective_negation(pattern),
        InvalidValue::MalformedPattern { reason } => Message::from_text(reason),
    }
}

pub fn format_blocking_git_state(state: &BlockingGitState) -> Message {
    match state {
        BlockingGitState::UnmergedEntries { first_path } => format_unmerged_entries(first_path),
        BlockingGitState::OperationInProgress { operation } => {
            format_git_operation_in_progress(operation)
        }
        BlockingGitState::WrongBranch { expected_branch } => format_wrong_branch(expected_branch),
        BlockingGitState::Unreadable { reason } => Message::from_text(reason),
    }
}

impl Diagnostic for PolicyError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::UpgradeRequired { .. } => ErrorCode::UpgradeRequired,
            Self::Unreadable { .. }
            | Self::TooLarge
            | Self::UnsupportedEncoding
            | Self::Syntax { .. }
            | Self::InvalidValue(_)
            | Self::AmbiguousDeployProvider
            | Self::IncompleteCheck { .. }
            | Self::EmptyCheckPaths { .. } => ErrorCode::PolicyInvalid,
        }
    }

    fn get_message(&self) -> Message {
        let reason = match self {
            Self::UpgradeRequired { minimum_version } => {
                return format_upgrade_required(minimum_version, env!("CARGO_PKG_VERSION"));
            }
            Self::Unreadable { reason } => Message::from_text(reason),
            Self::TooLarge => format_policy_too_large(limits::MAX_POLICY_BYTES),
            Self::UnsupportedEncoding => format_unsupported_policy_encoding(),
            Self::Syntax {
                line,
                column,
                reason,
                hint,
            } => format_syntax_error(line, column, format_syntax_reason(reason, hint.as_ref())),
            Self::InvalidValue(value) => format_invalid_value(value),
            Self::AmbiguousDeployProvider => format_ambiguous_deploy_provider(),
            Self::IncompleteCheck { check_name } => format_incomplete_check(check_name),
            Self::EmptyCheckPaths { check_name } => format_empty_check_paths(check_name),
        };
        format_invalid_policy(POLICY_FILE, reason)
    }

    fn get_details(&self) -> Vec<ErrorDetail> {
        match self {
            Self::Syntax { line, column, .. } => {
                vec![ErrorDetail::Line(*line), ErrorDetail::Column(*column)]
            }
            _ => Vec::new(),
        }
    }
}

fn format_syntax_reason(reason: &str, hint: Option<&SyntaxHint>) -> Message {
    if let Some(invalid_value) = InvalidValue::from_display(reason) {
        return format_invalid_value(&invalid_value);
    }
    match hint {
        Some(SyntaxHint::TopLevelKeyInTable { key }) => format_top_level_key_hint(reason, key),
        Some(SyntaxHint::Misspelling { intended_key }) => {
            format_misspelling_hint(reason, intended_key)
        }
        Some(SyntaxHint::LookalikeCharacter { character }) => {
            format_lookalike_hint(reason, format!("U+{:04X}", u32::from(*character)))
        }
        None => Message::from_text(reason),
    }
}

define_messages! {
    format_expected_oid() {
        en: "expected a full commit id",
        ko: "전체 commit id가 필요합니다",
    }
    format_expected_subtask_prefix() {
        en: "expected up to 16 letters and digits, such as \"sk\"",
        ko: "\"sk\"처럼 영문자와 숫자 16자 이내여야 합니다",
    }
    format_expected_subtask_id() {
        en: "expected a SubTask id such as sk-101",
        ko: "sk-101 같은 SubTask ID가 필요합니다",
    }
    format_expected_task_id() {
        en: "expected a Task key such as TASK-42, or an issue's number or URL",
        ko: "TASK-42 같은 Task 키 또는 issue 번호나 URL이 필요합니다",
    }
    format_expected_branch_name() {
        en: "expected a branch name",
        ko: "branch 이름이 필요합니다",
    }
    format_expected_remote_name() {
        en: "expected a remote name",
        ko: "remote 이름이 필요합니다",
    }
    format_expected_workflow_file_name() {
        en: "expected a workflow's file name, such as \"deploy.yml\"",
        ko: "\"deploy.yml\" 같은 workflow 파일 이름이 필요합니다",
    }
    format_expected_revision() {
        en: "expected a revision such as rv-3, as `review show` gives it",
        ko: "`review show`가 알려 주는 rv-3 같은 revision이 필요합니다",
    }
    format_expected_thread_id() {
        en: "expected a thread id such as thread-31, as `review show` gives it",
        ko: "`review show`가 알려 주는 thread-31 같은 ID가 필요합니다",
    }
    format_expected_title(max_chars) {
        en: "expected one line of 1 to {max_chars} characters",
        ko: "1자 이상 {max_chars}자 이하의 한 줄이어야 합니다",
    }
    format_expected_duration() {
        en: "expected a duration such as \"90s\", \"10m\" or \"24h\"",
        ko: "\"90s\", \"10m\", \"24h\" 같은 시간이 필요합니다",
    }
    format_expected_percentages() {
        en: "expected increasing percentages that end at 100, such as [5, 25, 100]",
        ko: "[5, 25, 100]처럼 증가하며 100으로 끝나는 비율이 필요합니다",
    }
    format_expected_version() {
        en: "expected a version such as \"1.2.0\"",
        ko: "\"1.2.0\" 같은 버전이 필요합니다",
    }
    format_expected_login(entry) {
        en: "{entry:?}: expected a GitHub login such as \"shop-agent\"",
        ko: "{entry:?}: \"shop-agent\" 같은 GitHub 계정 이름이 필요합니다",
    }
    format_unknown_placeholder(placeholder) {
        en: "{placeholder} is not a placeholder of commit_subject. Use {{id}}, {{task}}, {{type}} or {{title}}",
        ko: "{placeholder}은(는) commit_subject의 placeholder가 아닙니다. {{id}}, {{task}}, {{type}}, {{title}} 중에서 쓰세요",
    }
    format_unexpanded_root(root) {
        en: "{root:?}: root expands only a leading ~ or $HOME. Write the path without other variables",
        ko: "{root:?}: root는 맨 앞의 ~ 또는 $HOME만 확장합니다. 다른 변수 없이 경로를 쓰세요",
    }
    format_backslash_in_pattern(pattern) {
        en: "{pattern:?}: a backslash can only escape #, !, [, ] or a space; separate directories with /",
        ko: "{pattern:?}: 역슬래시는 #, !, [, ], 공백 앞에만 쓸 수 있습니다. 디렉터리는 /로 구분하세요",
    }
    format_unmatchable_pattern(pattern) {
        en: "{pattern:?} can match no path. Write one .gitignore pattern in each string, relative to the repository's root",
        ko: "{pattern:?}은(는) 어떤 경로와도 일치하지 않습니다. 문자열마다 저장소 root 기준의 .gitignore 패턴을 하나씩 쓰세요",
    }
    format_ineffective_negation(pattern) {
        en: "{pattern:?} has no effect. As in .gitignore, it must follow a pattern that matches the path but not its \
             directory, such as \"docs/*\" rather than \"docs\" or \"docs/**\"",
        ko: "{pattern:?}은(는) 효과가 없습니다. .gitignore처럼 디렉터리가 아니라 그 경로에 일치하는 패턴 뒤에 와야 합니다. 예: \
             \"docs\" 또는 \"docs/**\" 대신 \"docs/*\"",
    }
    format_git_operation_in_progress(operation) {
        en: "A {operation} that a person began in this worktree is unfinished. They have to finish or abort it.",
        ko: "이 Worktree에서 사람이 시작한 {operation} 작업이 끝나지 않았습니다. 사람이 완료하거나 취소해야 합니다.",
    }
    format_unmerged_entries(first_path) {
        en: "Git lists {first_path} as unmerged, as after a conflict in `git stash pop`. A person has to resolve it and run `git add`.",
        ko: "`git stash pop`에서 충돌한 뒤처럼 {first_path}이(가) 병합되지 않은 상태입니다. 사람이 충돌을 해결하고 `git add`를 실행해야 합니다.",
    }
    format_wrong_branch(expected_branch) {
        en: "This worktree is not on its branch {expected_branch}. A person has to switch it back.",
        ko: "이 Worktree가 {expected_branch} branch에 있지 않습니다. 사람이 되돌려야 합니다.",
    }
    format_invalid_policy(file_name, reason) {
        en: "{file_name} cannot be used: {reason}",
        ko: "{file_name}을(를) 사용할 수 없습니다: {reason}",
    }
    format_upgrade_required(minimum_version, own_version) {
        en: "The policy needs workflow {minimum_version} or later; this is {own_version}. Run `cargo install --locked \
             --git <source> workflow`, or unpack a newer release tarball onto PATH.",
        ko: "정책은 workflow {minimum_version} 이상을 요구하지만 현재 버전은 {own_version}입니다. `cargo install --locked \
             --git <source> workflow`를 실행하거나 새 release tarball을 PATH에 설치하세요.",
    }
    format_policy_too_large(max_bytes) {
        en: "it is over {max_bytes} bytes",
        ko: "{max_bytes}바이트를 넘습니다",
    }
    format_unsupported_policy_encoding() {
        en: "save it as UTF-8",
        ko: "UTF-8로 저장하세요",
    }
    format_syntax_error(line, column, reason) {
        en: "line {line}, column {column}: {reason}",
        ko: "{line}행 {column}열: {reason}",
    }
    format_top_level_key_hint(reason, key) {
        en: "{reason}. `{key}` belongs above the first table.",
        ko: "{reason}. `{key}`은(는) 첫 table보다 위에 두어야 합니다.",
    }
    format_misspelling_hint(reason, intended_key) {
        en: "{reason}. Did you mean `{intended_key}`?",
        ko: "{reason}. `{intended_key}`을(를) 의도했나요?",
    }
    format_lookalike_hint(reason, code_point) {
        en: "{reason}. The line has the character {code_point}; replace it with an ASCII space or quotation mark.",
        ko: "{reason}. 이 행에 {code_point} 문자가 있습니다. ASCII 공백이나 따옴표로 바꾸세요.",
    }
    format_ambiguous_deploy_provider() {
        en: "[deploy] needs either `command` or `workflow`",
        ko: "[deploy]에는 `command`와 `workflow` 중 하나만 필요합니다",
    }
    format_incomplete_check(check_name) {
        en: "the check {check_name:?} needs a name of its own and a command to run",
        ko: "검사 {check_name:?}에는 고유한 이름과 실행할 명령이 필요합니다",
    }
    format_empty_check_paths(check_name) {
        en: "the check {check_name:?} would never run: give `paths` a pattern, or leave it out",
        ko: "검사 {check_name:?}이(가) 실행되지 않습니다. `paths`에 패턴을 넣거나 `paths`를 지우세요",
    }
}
