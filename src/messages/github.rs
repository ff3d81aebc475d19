//! Messages for GitHub errors.

pub mod identity;

use super::message::define_messages;

define_messages! {
    format_gh_missing() {
        en: "This needs GitHub, and gh is not on PATH. A person has to install gh 2.23 or later and log in.",
        ko: "GitHub가 필요하지만 PATH에 gh가 없습니다. 사람이 gh 2.23 이상을 설치하고 로그인해야 합니다.",
    }
    format_not_logged_in(host) {
        en: "gh has no valid login for {host}. A person has to log it in or set its token.",
        ko: "gh가 {host}에 로그인되어 있지 않습니다. 사람이 로그인하거나 token을 설정해야 합니다.",
    }
    format_rate_limited(retry_at) {
        en: "GitHub's rate limit is used up. Try again at {retry_at}.",
        ko: "GitHub 요청 한도를 초과했습니다. {retry_at}에 다시 시도하세요.",
    }
    format_github_unavailable(reason) {
        en: "GitHub did not answer properly: {reason}",
        ko: "GitHub가 정상적으로 응답하지 않았습니다: {reason}",
    }
    format_pagination_interrupted(node_id) {
        en: "{node_id} changed on GitHub while its pages were being read.",
        ko: "페이지를 읽는 동안 GitHub에서 {node_id}이(가) 변경되었습니다.",
    }
    format_forbidden(server_message) {
        en: "This GitHub account may not do that: {server_message}",
        ko: "이 GitHub 계정에는 권한이 없습니다: {server_message}",
    }
    format_not_found(server_message) {
        en: "GitHub has no such thing, or this account may not see it: {server_message}",
        ko: "GitHub에 없거나 이 계정으로 볼 수 없습니다: {server_message}",
    }
    format_request_refused(server_message) {
        en: "GitHub refused: {server_message}",
        ko: "GitHub가 요청을 거부했습니다: {server_message}",
    }
    format_in_github_stack(url) {
        en: "Someone has put {url} in one of GitHub's own stacks, whose members cannot be merged or retargeted singly. A person has to unstack it there.",
        ko: "{url}이(가) GitHub 자체 stack에 포함되어 개별적으로 merge하거나 base를 바꿀 수 없습니다. 사람이 GitHub에서 stack을 해제해야 합니다.",
    }
    format_pending_review() {
        en: "This account has an unsent review on the pull request. Its owner has to submit or discard it on GitHub first.",
        ko: "이 계정에 제출하지 않은 Review가 있습니다. 작성자가 GitHub에서 먼저 제출하거나 취소해야 합니다.",
    }
}
