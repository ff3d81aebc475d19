//! GitHub executes some phrases in commit messages and pull requests. A title or body must stay text, so such a phrase
//! is reworded as little as disables it.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::ids::TaskId;

/// A closing keyword, with the separator that follows it.
static CLOSING_PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)\b[*_:]*(?u:\s)*")
        .expect("the pattern is valid")
});

/// The spellings of GitHub Actions, and those of other CI services that report to GitHub.
static SKIP_CI_PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)\[((?:skip|no)[ _-](?:ci|actions|azp)|(?:ci|actions|azp)[ _-]skip)\]")
        .expect("the pattern is valid")
});

/// `fixes #42` becomes `fixes issue #42` if 42 is `task_id`, because merging one SubTask must not close its Task.
/// `[skip ci]` becomes `(skip ci)`. Applying it twice gives the same text.
pub fn disable_directives(text: &str, task_id: &TaskId) -> String {
    let text = CLOSING_PHRASE.replace_all(text, |captures: &Captures<'_>| {
        let phrase = captures.get_match();
        if starts_with_reference(&text[phrase.end()..], task_id) {
            format!("{} issue ", phrase.as_str().trim_end())
        } else {
            phrase.as_str().to_owned()
        }
    });
    SKIP_CI_PHRASE.replace_all(&text, "($1)").into_owned()
}

/// An issue is referenced as `#42`, `GH-42`, `OWNER/NAME#42` or by its URL, each optionally as a Markdown link.
fn starts_with_reference(text: &str, task_id: &TaskId) -> bool {
    let reference = text
        .trim_start_matches(['[', '(', '<', '*', '_'])
        .split(|character: char| character.is_whitespace() || "])>*,;".contains(character))
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let key = task_id.as_str().to_lowercase();
    let is_issue = task_id.get_issue_number().is_some();
    reference.match_indices(&key).any(|(index, _)| {
        let prefix = &reference[..index];
        let is_whole_key =
            !reference[index + key.len()..].starts_with(|next: char| next.is_ascii_digit());
        let has_reference_prefix = if is_issue {
            prefix.ends_with('#') || prefix == "gh-" || prefix.ends_with("/issues/")
        } else {
            prefix.is_empty() || prefix.ends_with('/')
        };
        is_whole_key && has_reference_prefix
    })
}

#[cfg(test)]
mod tests {
    use super::disable_directives;

    #[test]
    fn only_phrases_that_close_the_task_or_skip_ci_are_reworded() {
        let cases = [
            ("42", "Closes #42.", "Closes issue #42."),
            ("42", "Closes\u{a0}#42", "Closes issue #42"),
            ("42", "fix: #42", "fix: issue #42"),
            ("42", "FIXED\n#42를", "FIXED issue #42를"),
            (
                "42",
                "**Resolves** acme/shop#42",
                "**Resolves** issue acme/shop#42",
            ),
            (
                "42",
                "fixes GH-42, closes #7",
                "fixes issue GH-42, closes #7",
            ),
            (
                "42",
                "close https://github.com/a/b/issues/42",
                "close issue https://github.com/a/b/issues/42",
            ),
            (
                "42",
                "fixes #421 and prefixes #42; fix 42 bugs",
                "fixes #421 and prefixes #42; fix 42 bugs",
            ),
            (
                "ENG-7",
                "Fixes eng-7, not ENG-70",
                "Fixes issue eng-7, not ENG-70",
            ),
            (
                "42",
                "Drop [skip ci], [CI SKIP] and [no ci]",
                "Drop (skip ci), (CI SKIP) and (no ci)",
            ),
            (
                "42",
                "[skip actions] [skip tests]",
                "(skip actions) [skip tests]",
            ),
        ];
        for (task, text, expected) in cases {
            let task_id = task.parse().unwrap();
            assert_eq!(disable_directives(text, &task_id), expected);
            assert_eq!(disable_directives(expected, &task_id), expected);
        }
    }
}
