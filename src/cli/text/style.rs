//! The styles, and the sanitization that every piece of data passes through before it is styled.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

use crate::model::text::escape_control_characters;
use crate::runner::redaction::{redact_secrets, redact_tokens};

pub const PLAIN: Style = Style::new();
pub const DIM: Style = Style::new().dimmed();
pub const BOLD: Style = Style::new().bold();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

#[derive(Clone, Copy)]
pub enum Redaction {
    /// Everything that may be a credential.
    Secrets,
    /// Only unambiguous tokens, for a diff, body or template, which a reviewer must see unaltered.
    Tokens,
}

/// Removes credentials, and escapes control characters. No data reaches the terminal except through this function.
pub fn sanitize_text(text: &str, redaction: Redaction) -> String {
    let redact = match redaction {
        Redaction::Secrets => redact_secrets,
        Redaction::Tokens => redact_tokens,
    };
    escape_control_characters(&redact(text))
}

pub fn format_plain(value: impl Display) -> String {
    sanitize_text(&value.to_string(), Redaction::Secrets)
}

pub fn format_styled(style: Style, value: impl Display) -> String {
    apply_style(style, &format_plain(value))
}

/// `text` must be a literal or already sanitized.
pub fn apply_style(style: Style, text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    format!("{style}{text}{style:#}")
}

/// An OSC 8 hyperlink. If the stream is not a terminal, only `label` remains.
pub fn format_link(url: &str, label: impl Display) -> String {
    format!(
        "\x1b]8;;{}\x1b\\{}\x1b]8;;\x1b\\",
        format_plain(url),
        format_plain(label)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_control_characters_and_keeps_the_text_after_them() {
        assert_eq!(
            format_plain("a\x1b[2Jb\x1b]0;title\x07c\r\u{202e}d\ne"),
            "a<U+001B>[2Jb<U+001B>]0;title<U+0007>c<U+000D><U+202E>d\ne"
        );
    }
}
