//! Messages for merge freezes and `gate approve --first`.

use super::message::define_messages;

define_messages! {
    format_frozen_blocker(login, url) {
        en: "{login} froze merges in {url}. Until a person runs `gate freeze --lift`, only a change approved with `--first` is merged.",
        ko: "{login}이(가) merge를 동결했습니다({url}). 사람이 `gate freeze --lift`를 실행할 때까지 `--first`로 승인한 변경만 merge됩니다.",
    }
    format_freeze_unknown() {
        en: "The repository's issues could not be read, so a merge freeze cannot be ruled out. The token needs read access to issues.",
        ko: "저장소의 issue를 읽지 못해 merge 동결 여부를 알 수 없습니다. token에 issue 읽기 권한이 필요합니다.",
    }
    format_issues_disabled() {
        en: "A freeze is recorded in an issue, and this repository has Issues disabled. Enable them under Settings, General, Features.",
        ko: "동결은 issue에 기록되는데, 이 저장소는 Issues가 꺼져 있습니다. Settings, General, Features에서 켜세요.",
    }
    format_freeze_question(trunk) {
        en: "Freeze merges into {trunk}?",
        ko: "{trunk}(으)로의 merge를 동결할까요?",
    }
    format_lift_question(trunk) {
        en: "Lift the freeze of {trunk}?",
        ko: "{trunk}의 동결을 해제할까요?",
    }
    format_reason_label() {
        en: "Reason",
        ko: "사유",
    }
    format_freeze_label() {
        en: "Freeze",
        ko: "동결",
    }
    format_order_label() {
        en: "Order",
        ko: "순서",
    }
    format_first_order() {
        en: "first: alone, ahead of the queue, and during a freeze too",
        ko: "최우선: 대기열보다 먼저 단독으로, 동결 중에도 merge됩니다",
    }
    format_issue_body() {
        en: "Merges are frozen. Only a change approved with `workflow gate approve --first` is merged.\n\nTo end the freeze, run `workflow gate freeze --lift`. Closing, editing or relabeling this issue does not end it.",
        ko: "merge가 동결되었습니다. `workflow gate approve --first`로 승인한 변경만 merge됩니다.\n\n동결을 끝내려면 `workflow gate freeze --lift`를 실행하세요. 이 issue를 닫거나 수정하거나 label을 바꿔도 해제되지 않습니다.",
    }
}
