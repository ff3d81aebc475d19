//! The meanings of the keywords that `next` may hold besides command lines.

use super::message::{Message, define_messages};
use crate::model::NextAction;

/// `None` if `action` is a command line rather than one of [`NextAction::KEYWORDS`].
pub fn describe_keyword(action: &NextAction) -> Option<Message> {
    match action {
        NextAction::EditFiles => Some(format_edit_files()),
        NextAction::WriteBody => Some(format_write_body()),
        NextAction::ResolveConflict => Some(format_resolve_conflict()),
        NextAction::HumanReview => Some(format_human_review()),
        NextAction::AskHuman => Some(format_ask_human()),
        NextAction::FixArguments => Some(format_fix_arguments()),
        NextAction::Retry => Some(format_retry()),
        _ => None,
    }
}

define_messages! {
    format_edit_files() {
        en: "Change files in `workspace.path` as the result describes, then go on with the next entry.",
        ko: "결과의 설명대로 `workspace.path`의 파일을 수정한 뒤 다음 항목을 진행하세요.",
    }
    format_write_body() {
        en: "Write the text into the file that `--body-file` names, then go on with the next entry.",
        ko: "`--body-file`이 가리키는 파일에 본문을 작성한 뒤 다음 항목을 진행하세요.",
    }
    format_resolve_conflict() {
        en: "Resolve each path in `conflicts` by editing it, then run `sync`.",
        ko: "`conflicts`의 각 경로에서 충돌을 해결한 뒤 `sync`를 실행하세요.",
    }
    format_human_review() {
        en: "A person has to read the review, and then answer or decide.",
        ko: "사람이 Review를 읽고 답하거나 결정해야 합니다.",
    }
    format_ask_human() {
        en: "A person has to fix the set-up that `message` describes.",
        ko: "`message`가 설명하는 설정 문제를 사람이 해결해야 합니다.",
    }
    format_fix_arguments() {
        en: "Run the command again with the argument that `message` names put right.",
        ko: "`message`가 가리키는 인자를 고쳐서 명령을 다시 실행하세요.",
    }
    format_retry() {
        en: "Run the same command again, after `retry_at` if the result gives one.",
        ko: "같은 명령을 다시 실행하세요. 결과에 `retry_at`이 있으면 그 시각 이후에 실행하세요.",
    }
}
