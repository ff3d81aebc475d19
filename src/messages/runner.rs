//! Messages for process errors.

use super::message::define_messages;

define_messages! {
    format_spawn_failed(program, directory, error) {
        en: "Cannot run {program} in {directory}: {error}",
        ko: "{directory}에서 {program}을(를) 실행할 수 없습니다: {error}",
    }
    format_exited_with_code(code) {
        en: "exited with {code}",
        ko: "종료 코드 {code}",
    }
    format_killed_by_signal() {
        en: "was killed by a signal",
        ko: "signal로 종료됨",
    }
    format_timed_out(seconds) {
        en: "timed out after {seconds}s",
        ko: "{seconds}초 후 시간 초과",
    }
    format_output_limit_exceeded() {
        en: "printed too much",
        ko: "출력이 너무 많음",
    }
    format_stopped_at_prompt() {
        en: "tried to prompt at the terminal",
        ko: "터미널에서 입력을 요청함",
    }
}
