//! The paths that control what is checked, merged or deployed.

use std::collections::{BTreeMap, BTreeSet};

use super::scripts::{NamedPaths, join_path, list_called_paths, list_named_paths};
use crate::model::policy::{POLICY_FILE, PathPatterns, Policy};

const ALWAYS_PROTECTED_PATHS: [&str; 4] = [
    POLICY_FILE,
    "tools/workflow",
    ".github/workflows",
    ".github/actions",
];
/// The limit of Linux and of git, which ends a cycle of links.
const MAX_LINK_DEPTH: usize = 40;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ProtectedPath {
    path: String,
    /// False for the words of a check, where a directory such as `src` is what the check reads.
    includes_descendants: bool,
}

pub struct ProtectedPaths {
    paths: BTreeSet<ProtectedPath>,
    globs: Vec<(String, PathPatterns)>,
}

impl ProtectedPaths {
    pub fn from_policy(policy: &Policy) -> Self {
        let mut protected_paths = Self {
            paths: BTreeSet::new(),
            globs: Vec::new(),
        };
        protected_paths.add_paths(ALWAYS_PROTECTED_PATHS.map(String::from), true);
        let provider_commands = [
            policy.tracker.as_ref().map(|tracker| &tracker.command),
            policy
                .deploy
                .as_ref()
                .and_then(|deploy| deploy.command.as_ref()),
            policy.release.as_ref().map(|release| &release.command),
        ];
        for command in provider_commands.into_iter().flatten() {
            protected_paths.add_command(command, true);
        }
        let check_commands = policy.checks.iter().map(|check| &check.run);
        for command in check_commands.chain(&policy.worktree.setup) {
            protected_paths.add_command(command, false);
        }
        protected_paths
    }

    fn add_command(&mut self, command: &str, includes_descendants: bool) {
        self.add_named_paths(list_named_paths(command), includes_descendants);
    }

    /// Whether `path` is protected, and its name is one that a shell script may have.
    pub fn may_be_named_script(&self, path: &str) -> bool {
        let file_name = path.rsplit('/').next().unwrap_or(path);
        let has_script_name = match file_name.rsplit_once('.') {
            Some((_, extension)) => matches!(extension, "sh" | "bash" | "zsh"),
            None => !file_name.to_ascii_lowercase().ends_with("file"),
        };
        has_script_name && !ALWAYS_PROTECTED_PATHS.contains(&path) && self.contains_path(path)
    }

    /// Protects what the file at `path` runs, unless `content` names an interpreter other than a shell.
    pub fn add_called_scripts(&mut self, path: &str, content: &str) {
        let first_line = content.lines().next().unwrap_or_default();
        let is_shell_script =
            !first_line.starts_with("#!") || first_line.split(' ').any(|word| word.ends_with("sh"));
        if is_shell_script && !content.contains('\0') {
            self.add_named_paths(list_called_paths(path, content), false);
        }
    }

    fn add_named_paths(&mut self, named_paths: NamedPaths, includes_descendants: bool) {
        self.add_paths(named_paths.paths, includes_descendants);
        for glob in named_paths.globs {
            if let Ok(patterns) = PathPatterns::try_from(vec![format!("/{glob}")]) {
                self.globs.push((glob, patterns));
            }
        }
    }

    fn add_paths(&mut self, paths: impl IntoIterator<Item = String>, includes_descendants: bool) {
        self.paths
            .extend(paths.into_iter().map(|path| ProtectedPath {
                path,
                includes_descendants,
            }));
    }

    /// Lists the top-level files and directories that contain the protected paths.
    pub fn list_top_level_names(&self) -> BTreeSet<String> {
        let paths = self.paths.iter().map(|protected| &protected.path);
        paths
            .chain(self.globs.iter().map(|(glob, _)| glob))
            .filter_map(|path| path.split('/').next())
            .map(String::from)
            .collect()
    }

    /// Protects what the protected paths resolve to. `links` maps the path of a symbolic link to its content.
    pub fn add_link_targets(&mut self, links: &BTreeMap<String, String>) {
        let targets: Vec<_> = links
            .iter()
            .filter_map(|(link, content)| {
                let directory = link.rsplit_once('/').map_or("", |(directory, _)| directory);
                let is_root = !content.starts_with('/') && join_path(directory, content).is_none();
                let target = if is_root {
                    String::new()
                } else {
                    join_path(directory, content)?
                };
                Some((link, target))
            })
            .collect();
        let mut pending_paths = self.paths.clone();
        pending_paths.extend(
            links
                .keys()
                .filter(|link| self.matches_glob(link))
                .map(|link| ProtectedPath {
                    path: link.clone(),
                    includes_descendants: true,
                }),
        );
        for _ in 0..MAX_LINK_DEPTH {
            let mut resolved_paths = BTreeSet::new();
            for protected in &pending_paths {
                resolved_paths.extend(
                    targets
                        .iter()
                        .filter_map(|(link, target)| protected.resolve_link(link, target)),
                );
            }
            resolved_paths.retain(|resolved| self.paths.insert(resolved.clone()));
            pending_paths = resolved_paths;
        }
    }

    /// A changed ancestor of a protected path is a link or a submodule, which decides that path's content.
    pub fn contains_path(&self, changed_path: &str) -> bool {
        self.matches_glob(changed_path)
            || self.paths.iter().any(|protected| {
                strip_ancestor(&protected.path, changed_path).is_some()
                    || protected.has_descendant(changed_path)
            })
    }

    fn matches_glob(&self, path: &str) -> bool {
        self.globs
            .iter()
            .any(|(_, patterns)| patterns.is_match(path))
    }
}

impl ProtectedPath {
    fn has_descendant(&self, path: &str) -> bool {
        self.includes_descendants && strip_ancestor(path, &self.path).is_some()
    }

    /// Returns `None` unless `link` is this path, an ancestor of it, or a protected descendant.
    fn resolve_link(&self, link: &str, target: &str) -> Option<Self> {
        let suffix = match strip_ancestor(&self.path, link) {
            Some(suffix) => suffix,
            None if self.has_descendant(link) => "",
            None => return None,
        };
        Some(Self {
            path: join_path(target, suffix)?,
            includes_descendants: self.includes_descendants,
        })
    }
}

/// Returns `path` relative to `ancestor`, if it is at or under `ancestor`.
fn strip_ancestor<'a>(path: &'a str, ancestor: &str) -> Option<&'a str> {
    match path.strip_prefix(ancestor)? {
        "" => Some(""),
        suffix => suffix.strip_prefix('/'),
    }
}
