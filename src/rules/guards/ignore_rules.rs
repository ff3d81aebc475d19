//! The `.gitignore` files of one tree.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

#[derive(Default)]
pub struct IgnoreRules {
    matchers_by_directory: HashMap<PathBuf, Gitignore>,
}

impl IgnoreRules {
    /// Adds the ignore file at `path`, which is relative to the repository's root.
    pub fn add_file(&mut self, path: &Path, content: &[u8]) {
        let mut builder = GitignoreBuilder::new(".");
        for line in String::from_utf8_lossy(content)
            .trim_start_matches('\u{feff}')
            .lines()
        {
            // In git too, a malformed pattern matches nothing.
            let _ = builder.add_line(None, line);
        }
        if let (Some(directory), Ok(matcher)) = (path.parent(), builder.build()) {
            self.matchers_by_directory
                .insert(directory.to_owned(), matcher);
        }
    }

    pub fn is_ignored(&self, path: &str) -> bool {
        self.list_matches(path).any(|is_ignored| is_ignored)
    }

    /// Whether a rule, negated or not, matches `path` or one of its directories.
    pub(super) fn has_rule_for(&self, path: &str) -> bool {
        self.list_matches(path).next().is_some()
    }

    /// For the file at `path` and each of its directories that a rule matches, whether that rule ignores it.
    fn list_matches(&self, path: &str) -> impl Iterator<Item = bool> {
        let ancestors = Path::new(path).ancestors().enumerate();
        ancestors.filter_map(|(index, ancestor)| self.find_match(ancestor, index > 0))
    }

    /// The nearest ignore file with a matching rule decides.
    fn find_match(&self, path: &Path, is_directory: bool) -> Option<bool> {
        path.ancestors().skip(1).find_map(|directory| {
            let matcher = self.matchers_by_directory.get(directory)?;
            let rule_match = matcher.matched(path.strip_prefix(directory).ok()?, is_directory);
            (!rule_match.is_none()).then(|| rule_match.is_ignore())
        })
    }
}
