//! Path patterns with the syntax of `.gitignore`.

use std::path::Path;
use std::sync::OnceLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::model::invalid_value::InvalidValue;

/// A pattern without a slash matches at any depth, and one that matches a directory matches all paths in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct PathPatterns {
    #[serde(rename = "written")]
    patterns: Vec<String>,
    #[serde(skip)]
    builder: GitignoreBuilder,
    /// Built on first use, because most commands never match a path.
    #[serde(skip)]
    matcher: OnceLock<Gitignore>,
}

impl PathPatterns {
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// `path` is relative to the repository's root, in either Unicode normalization form.
    pub fn is_match(&self, path: &str) -> bool {
        let matcher = self.matcher.get_or_init(|| build_matcher(&self.builder));
        is_path_matched(matcher, path) || is_matched_only_as_file(matcher, path)
    }
}

fn build_matcher(builder: &GitignoreBuilder) -> Gitignore {
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// As in git, a matched directory matches all paths in it, whatever a negation says about them.
fn is_path_matched(matcher: &Gitignore, path: &str) -> bool {
    // Git lists a submodule like a file, and `vendor/` must match it too.
    let is_directory = true;
    let path: String = path.trim_matches('/').nfc().collect();
    Path::new(&path)
        .ancestors()
        .filter(|ancestor| !ancestor.as_os_str().is_empty())
        .any(|ancestor| matcher.matched(ancestor, is_directory).is_ignore())
}

/// `!*/` excludes directories and no file, but [`is_path_matched`] takes every path for a directory.
fn is_matched_only_as_file(matcher: &Gitignore, path: &str) -> bool {
    let path: String = path.trim_matches('/').nfc().collect();
    let directory_match = matcher.matched(&path, true);
    directory_match
        .inner()
        .is_some_and(|glob| glob.original().ends_with("*/"))
        && matcher.matched(&path, false).is_ignore()
}

impl Default for PathPatterns {
    fn default() -> Self {
        Self {
            patterns: Vec::new(),
            builder: GitignoreBuilder::new("."),
            matcher: OnceLock::new(),
        }
    }
}

impl TryFrom<Vec<String>> for PathPatterns {
    type Error = InvalidValue;
    fn try_from(patterns: Vec<String>) -> Result<Self, InvalidValue> {
        let mut builder = GitignoreBuilder::new(".");
        builder.allow_unclosed_class(false);
        let lines = patterns.iter().map(|pattern| to_gitignore_line(pattern));
        let lines = lines.collect::<Result<Vec<_>, _>>()?;
        for (index, (pattern, line)) in patterns.iter().zip(&lines).enumerate() {
            if let Some(negated_line) = line.strip_prefix('!')
                && !can_negation_apply(&builder, negated_line)
            {
                return Err(InvalidValue::IneffectiveNegation {
                    pattern: pattern.clone(),
                });
            }
            add_pattern(&mut builder, line)?;
            if let Some(contents_line) = build_contents_negation(&lines, index) {
                add_pattern(&mut builder, &contents_line)?;
            }
        }
        Ok(Self {
            patterns,
            builder,
            matcher: OnceLock::new(),
        })
    }
}

/// Web frameworks name directories `[id]`, so brackets match themselves as well as a character class.
fn add_pattern(builder: &mut GitignoreBuilder, line: &str) -> Result<(), InvalidValue> {
    let class_result = add_line(builder, line);
    let has_closed_brackets = line.contains('[') && line.rfind('[') < line.rfind(']');
    if !has_closed_brackets || line.contains('\\') {
        return class_result;
    }
    // `[user-id]` is no valid class, because `r-i` is no range.
    add_line(builder, &line.replace('[', "\\[").replace(']', "\\]"))
}

fn add_line(builder: &mut GitignoreBuilder, line: &str) -> Result<(), InvalidValue> {
    builder
        .add_line(None, line)
        .map_err(|error| InvalidValue::MalformedPattern {
            reason: error.to_string(),
        })?;
    Ok(())
}

/// A pattern that matches nothing would silently skip a check, so each is normalized or rejected.
fn to_gitignore_line(pattern: &str) -> Result<String, InvalidValue> {
    let normalized_pattern: String = pattern.trim().nfc().collect();
    let glob = normalized_pattern.trim_prefix('!');
    let negation = if glob.len() < normalized_pattern.len() {
        "!"
    } else {
        ""
    };
    let pattern = pattern.to_owned();
    // `src\*.rs` is far more likely a Windows path than an escaped asterisk.
    if glob
        .split('\\')
        .skip(1)
        .any(|escaped| !escaped.starts_with(['#', '!', '[', ']', ' ']))
    {
        return Err(InvalidValue::BackslashInPattern { pattern });
    }
    let rooted_glob = match glob {
        "." | "./" | "/" => "**".to_owned(),
        _ if glob.starts_with("./") => format!("/{}", glob.trim_start_matches("./")),
        // The policy has its own comments, so `#` is part of a name.
        _ if glob.starts_with('#') => format!("\\{glob}"),
        _ => glob.to_owned(),
    };
    if is_unmatchable(&rooted_glob) {
        return Err(InvalidValue::UnmatchablePattern { pattern });
    }
    Ok(format!("{negation}{rooted_glob}"))
}

/// Detects paths that git never lists, lists in one string, regular expressions, and git's pathspec magic.
fn is_unmatchable(glob: &str) -> bool {
    let mut components = glob.trim_prefix('/').trim_suffix('/').split('/');
    components.any(|component| matches!(component, "" | "." | ".."))
        || glob.contains(", ")
        || glob.contains(['\n', '\t', '|'])
        || glob.starts_with(['^', ':'])
        || glob.starts_with("~/")
        || glob.ends_with('$')
}

/// A negation needs an earlier pattern, and has no effect below a directory that an earlier pattern matches.
fn can_negation_apply(earlier_patterns: &GitignoreBuilder, negated_line: &str) -> bool {
    let matcher = build_matcher(earlier_patterns);
    let directory = negated_line
        .trim_suffix('/')
        .rsplit_once('/')
        .map_or("", |(directory, _)| directory);
    let is_literal_directory = !directory.contains(['*', '?', '[', '{']);
    !matcher.is_empty() && !(is_literal_directory && is_path_matched(&matcher, directory))
}

/// After `tests/**`, git applies `!tests/live` only to the directory, and each file in it still matches. Returns the line
/// that excludes those files for `lines[index]`, unless the negation only prepares for later ones, as `!*/` does.
fn build_contents_negation(lines: &[String], index: usize) -> Option<String> {
    let glob = lines[index].strip_prefix('!')?.trim_suffix('/');
    let has_recursive_pattern = lines[..index].iter().any(|line| {
        !line.starts_with('!')
            && (line.ends_with("**")
                || matches!(line.as_str(), "*" | "**/*")
                || line.ends_with("/**/*"))
    });
    let directory_prefix = format!("{}/", glob.trim_prefix('/'));
    let mut later_negations = lines[index + 1..]
        .iter()
        .filter_map(|line| line.strip_prefix('!'));
    let is_preparatory = glob.rsplit('/').next()?.trim_matches('*').is_empty()
        || later_negations
            .any(|later_glob| later_glob.trim_prefix('/').starts_with(&directory_prefix));
    let depth_prefix = if glob.contains('/') { "" } else { "**/" };
    (has_recursive_pattern && !is_preparatory).then(|| format!("!{depth_prefix}{glob}/**"))
}

#[cfg(test)]
mod tests {
    use super::PathPatterns;

    #[test]
    fn patterns_of_format_version_1_match_the_same_paths() {
        let cases = [
            ("*.rs", "src/a/b.rs", true),
            ("src/*.rs", "src/a/b.rs", false),
            ("src/**", "src/a/b.rs", true),
            ("docs/", "web/docs/a.md", true),
            ("vendor/", "vendor", true),
            ("./docs", "docs/a.md", true),
            ("./docs", "web/docs/a.md", false),
            ("/docs", "web/docs/a.md", false),
            ("#notes", "#notes", true),
            ("*.{js,ts}", "a/b.ts", true),
            (".github", ".github/workflows/ci.yml", true),
            ("github", ".github/workflows/ci.yml", false),
            ("**", "a/b", true),
        ];
        for (pattern, path, expected) in cases {
            let patterns = PathPatterns::try_from(vec![pattern.to_owned()]).unwrap();
            assert_eq!(
                patterns.is_match(path),
                expected,
                "{pattern} against {path}"
            );
        }
    }

    fn parse_patterns(patterns: &[&str]) -> Option<PathPatterns> {
        PathPatterns::try_from(patterns.iter().map(ToString::to_string).collect::<Vec<_>>()).ok()
    }

    #[test]
    fn negation_escapes_and_unicode_forms_behave_as_in_gitignore() {
        let composed = "결제";
        let decomposed = "\u{1100}\u{1167}\u{11af}\u{110c}\u{1166}";
        let cases: [(&[&str], &str, bool); 16] = [
            (&["app/[user-id]/**"], "app/[user-id]/page.tsx", true),
            (&["app/[user-id]/**"], "app/u/page.tsx", false),
            (&["app/[[...slug]]"], "app/[[...slug]]/page.tsx", true),
            (&["*", "!*/", "!*.md"], "src/a.rs", true),
            (&["*", "!src", "!src/*.md"], "src/a.rs", true),
            (&["docs/*", "!docs/keep.md"], "docs/keep.md", false),
            (&["docs/*", "!docs/keep.md"], "docs/other.md", true),
            (&["*.rs", "!*_test.rs"], "src/a_test.rs", false),
            (&["src", "!*.md"], "src/a.md", true),
            (&[r"app/\[id\]/*"], "app/[id]/page.tsx", true),
            (&["app/[id]/page.tsx"], "app/[id]/page.tsx", true),
            (&["*.[ch]"], "src/a.h", true),
            (&[" src/** "], "src/a.rs", true),
            (&["."], "src/a.rs", true),
            (&[composed], decomposed, true),
            (&[decomposed], composed, true),
        ];
        for (patterns, path, expected) in cases {
            assert_eq!(
                parse_patterns(patterns).unwrap().is_match(path),
                expected,
                "{patterns:?} against {path}"
            );
        }
    }

    #[test]
    fn negated_directory_excludes_its_files() {
        for patterns in [
            &["tests/*", "!tests/live/"][..],
            &["tests/**", "!tests/live/", "!tests/live/**"],
            &["tests/**", "!tests/live/"],
            &["tests/**", "!tests/live"],
            &["tests/**/*", "!tests/live", "!tests/slow"],
            &["tests/**", "!live"],
        ] {
            let patterns = parse_patterns(patterns).unwrap();
            assert!(!patterns.is_match("tests/live/a"));
            assert!(patterns.is_match("tests/unit/a"));
        }
    }

    #[test]
    fn patterns_that_would_match_nothing_are_rejected() {
        let patterns = [
            "!src",
            r"src\lib.rs",
            r"src\*.rs",
            "src/[a",
            "",
            " ",
            "../src",
            "src//a",
            "src/**, docs/**",
            "^src/.*$",
            ":!docs",
            "~/src",
            "*.(js|ts)",
        ];
        for pattern in patterns {
            assert!(parse_patterns(&[pattern]).is_none(), "{pattern}");
        }
        assert!(parse_patterns(&["docs", "!docs/keep.md"]).is_none());
    }
}
