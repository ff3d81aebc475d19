//! Decoding, sanitizing and truncating text.

use std::sync::LazyLock;

use regex::Regex;

/// Decodes UTF-8, or UTF-16 with a byte order mark, and converts line endings to LF. `None` for any other encoding.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return None;
    }
    Some(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Replaces each character for which [`is_terminal_control`] is true with its code point, as in `<U+001B>`. Nothing is
/// removed except the CR of a CRLF, so no character can hide the text after it.
pub fn escape_control_characters(text: &str) -> String {
    escape_characters(&text.replace("\r\n", "\n"), is_terminal_control)
}

/// Replaces each character for which [`is_invisible`] is true with its code point. Unlike a control character, these
/// stay invisible to a program that reads the text from JSON.
pub fn escape_invisible_characters(text: &str) -> String {
    escape_characters(text, is_invisible)
}

fn escape_characters(text: &str, should_escape: fn(char) -> bool) -> String {
    /// England, Scotland and Wales: the only emoji that consist of tag characters.
    const FLAG_EMOJI: [&str; 3] = [
        "\u{1f3f4}\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
        "\u{1f3f4}\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
        "\u{1f3f4}\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
    ];
    let mut escaped_text = String::with_capacity(text.len());
    let mut flag_end = 0;
    for (offset, character) in text.char_indices() {
        if let Some(flag) = FLAG_EMOJI
            .iter()
            .find(|flag| text[offset..].starts_with(**flag))
        {
            flag_end = offset + flag.len();
        }
        if offset >= flag_end && should_escape(character) {
            escaped_text.push_str(&format!("<U+{:04X}>", u32::from(character)));
        } else {
            escaped_text.push(character);
        }
    }
    escaped_text
}

/// For a program's output, in which colors and cursor movements are formatting and not content: removes complete CSI
/// sequences, treats the CR of a progress bar as a line ending, and escapes the remaining control characters.
pub fn remove_terminal_formatting(output: &str) -> String {
    static CSI_SEQUENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-?]*[@-~]").expect("the pattern is valid"));
    if !output.contains(is_terminal_control) {
        return output.to_owned();
    }
    let unstyled_output = CSI_SEQUENCE.replace_all(output, "");
    escape_control_characters(&unstyled_output.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Whether `text` from GitHub may differ from what is stored there. gh rewrites a control character to caret notation,
/// as in `^[`, and does the same to the plain text `\u001b`. Writing such a copy back would change the original.
pub fn has_caret_notation(text: &str) -> bool {
    text.as_bytes()
        .array_windows()
        .any(|pair| matches!(pair, [b'^', b'@'..=b'_']))
}

/// Control characters other than LF and tab, and those for which [`is_override_or_tag`] is true.
pub fn is_terminal_control(character: char) -> bool {
    is_override_or_tag(character)
        || (character.is_control() && character != '\n' && character != '\t')
}

/// Bidirectional overrides reorder text, and tag characters spell text that is not displayed.
fn is_override_or_tag(character: char) -> bool {
    matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}

/// Also the bidirectional marks and zero-width characters, which are normal in prose but change the meaning of code.
fn is_invisible(character: char) -> bool {
    is_override_or_tag(character)
        || matches!(
            character,
            '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}'..='\u{2064}'
        )
}

/// Keeps the first `max_bytes` bytes, and appends a marker if anything was removed.
pub fn truncate_end(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    format!(
        "{}[truncated]",
        &text[..text.floor_char_boundary(max_bytes)]
    )
}

/// Keeps the complete lines within the last `max_bytes` bytes, and prepends a marker if anything was removed.
pub fn truncate_start(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let suffix = &text[text.ceil_char_boundary(text.len() - max_bytes)..];
    match suffix.split_once('\n') {
        Some((_, complete_lines)) if !complete_lines.is_empty() => {
            format!("[truncated]\n{complete_lines}")
        }
        _ => format!("[truncated]\n{suffix}"),
    }
}

pub fn join_with_commas<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let texts: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    texts.join(", ")
}
