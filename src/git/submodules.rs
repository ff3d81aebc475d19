//! Checks out and inspects submodules.

use std::path::{Path, PathBuf};

use super::checkout::Checkout;
use super::diff::{DiffEntry, ObjectDatabase, SUBMODULE_MODE, parse_raw_diff};
use super::encoding::{decode_path, split_nul_fields};
use super::error::GitError;
use super::repository::Git;
use super::submodule_repositories::CHECKOUT_REFLOG_MESSAGE;
use crate::messages::Result;
use crate::model::Oid;
use crate::runner::{CaptureMode, ProcessSpec};

/// Runs in each submodule. Prints an unpushed or stashed commit, then the untracked files.
const UNSAVED_WORK_SCRIPT: &str = "git rev-list -1 --branches --glob='refs/stas[h]' --not --remotes --tags \"$sha1\"; \
                                   git ls-files --others --exclude-standard --directory --no-empty-directory";

/// Prints the files with an edit that `--skip-worktree` or `--assume-unchanged` hides. A new index has no such flags.
const HIDDEN_EDITS_SCRIPT: &str = r#"if git ls-files -v | grep -q '^[a-zS]'; then
    export GIT_INDEX_FILE="$(git rev-parse --absolute-git-dir)/workflow-index"
    git read-tree HEAD && git diff --name-only --diff-filter=d || echo unknown
    rm -f "$GIT_INDEX_FILE"
fi"#;

impl Checkout<'_> {
    /// Checks out the recorded commit in the submodules at `paths`, or in all if `paths` is empty.
    pub fn update_submodules(&self, paths: &[&Path]) -> Result<()> {
        let command = self
            .build_prefix_with_hooks()
            .with_args(["--literal-pathspecs", "submodule", "update"])
            .with_args(["--init", "--recursive", "--checkout", "--"])
            .with_args(paths)
            .with_env("GIT_REFLOG_ACTION", CHECKOUT_REFLOG_MESSAGE)
            .with_capture(CaptureMode::CombinedTail);
        self.run_update_step(&command)
    }

    /// Fetches `commit` into this submodule unless it has it, in the two ways that `git submodule update` tries.
    pub fn fetch_submodule_commit(&self, commit: &Oid) -> Result<()> {
        let exists_command = self.build_command(["cat-file", "-e", commit.as_str()]);
        let has_commit =
            || -> Result<bool> { Ok(self.git.run_unchecked(&exists_command)?.is_success()) };
        if has_commit()? {
            return Ok(());
        }
        let fetch_command = self
            .build_prefix_with_hooks()
            .with_args(["fetch", "--no-recurse-submodules"])
            .with_env("GIT_PROTOCOL_FROM_USER", "0")
            .with_capture(CaptureMode::CombinedTail);
        self.git.run_unchecked(&fetch_command)?;
        if has_commit()? {
            return Ok(());
        }
        let remote_names = self.list_remote_names()?;
        let remote_name = match &remote_names[..] {
            [only_name] => only_name,
            _ => "origin",
        };
        self.run_update_step(&fetch_command.with_args(["--", remote_name, commit.as_str()]))
    }

    /// Lists the submodules that are not checked out but whose directories have files. `git status` omits those files.
    pub fn list_occupied_submodule_paths(&self) -> Result<Vec<PathBuf>> {
        if !self.path.join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let command = self.build_command(["ls-files", "--stage", "--sparse", "-z"]);
        let listing = self.git.run_requiring_success(&command)?.stdout;
        let mode = format!("{SUBMODULE_MODE:o} ");
        Ok(split_nul_fields(&listing)
            .filter(|entry| entry.starts_with(mode.as_bytes()))
            .filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1))
            .map(decode_path)
            .filter(|path| {
                let directory = self.path.as_std_path().join(path);
                let has_entries = directory.read_dir().map_or_else(
                    |_| directory.is_dir(),
                    |mut entries| entries.next().is_some(),
                );
                has_entries && !directory.join(".git").exists()
            })
            .collect())
    }

    /// Lists what a checkout of `commit` changes in this submodule's index.
    pub fn diff_index_with_commit(&self, commit: &Oid) -> Result<Vec<DiffEntry>> {
        let command = self
            .build_command([
                "diff-index",
                "--cached",
                "-R",
                "-z",
                "--raw",
                "--no-renames",
            ])
            .with_args(["--ignore-submodules=none", commit.as_str(), "--"]);
        Ok(parse_raw_diff(
            &self.git.run_requiring_success(&command)?.stdout,
        ))
    }

    fn build_foreach_command(&self, script: &str) -> ProcessSpec {
        self.build_command(["submodule", "--quiet", "foreach", "--recursive", script])
    }

    fn list_remote_names(&self) -> Result<Vec<String>> {
        let output = self
            .git
            .run_requiring_success(&self.build_command(["remote"]))?;
        Ok(output
            .get_stdout_text()
            .lines()
            .map(str::to_owned)
            .collect())
    }

    fn run_update_step(&self, command: &ProcessSpec) -> Result<()> {
        let output = self.git.run_unchecked(command)?;
        if !output.is_success() {
            let output = output.get_sanitized_stdout();
            return Err(GitError::SubmoduleUpdateFailed { output }.into());
        }
        Ok(())
    }

    /// Whether any submodule has commits that its remotes lack, a stash, or untracked files.
    pub fn has_unsaved_submodule_work(&self) -> Result<bool> {
        let command =
            self.build_foreach_command(&format!("{UNSAVED_WORK_SCRIPT} && {HIDDEN_EDITS_SCRIPT}"));
        Ok(!self.git.run_requiring_success(&command)?.stdout.is_empty())
    }

    /// Like [`Self::list_ignored_paths`], but includes those in every submodule that is checked out.
    pub fn list_ignored_paths_recursively(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.list_ignored_paths()?;
        if !self.path.join(".gitmodules").exists() {
            return Ok(paths);
        }
        let command = self.build_foreach_command(r#"printf '%s\0' "$displaypath""#);
        for field in split_nul_fields(&self.git.run_requiring_success(&command)?.stdout) {
            let submodule_path = str::from_utf8(field).map_err(std::io::Error::other)?;
            let directory = self.path.join(submodule_path);
            let ignored_paths = self.git.get_checkout(&directory).list_ignored_paths()?;
            paths.extend(
                ignored_paths
                    .iter()
                    .map(|path| Path::new(submodule_path).join(path)),
            );
        }
        Ok(paths)
    }

    /// Whether a remote-tracking branch of this submodule contains `commit`. It uses no network, and is false if the
    /// submodule is not checked out. If there is an `origin`, which is what other clones fetch, only it counts.
    pub fn is_commit_on_remote(&self, commit: &Oid) -> Result<bool> {
        if !self.path.join(".git").exists() {
            return Ok(false);
        }
        let has_origin = self
            .list_remote_names()?
            .iter()
            .any(|name| name == "origin");
        let remote_branches = if has_origin {
            "--remotes=origin"
        } else {
            "--remotes"
        };
        let command =
            self.build_command(["rev-list", "-1", commit.as_str(), "--not", remote_branches]);
        // Git fails for a commit that the submodule lacks.
        let output = self.git.run_unchecked(&command)?;
        Ok(output.is_success() && output.stdout.is_empty())
    }

    /// Lists the paths that `.gitmodules` declares.
    pub fn list_submodule_paths(&self) -> Result<Vec<String>> {
        let command = self.build_command(["config", "--file", ".gitmodules"]);
        list_declared_paths(self.git, command)
    }
}

impl Git {
    /// Whether `head` or one of its ancestors records `commit` for the submodule at `path`.
    pub fn has_submodule_commit_in_history(
        &self,
        head: &Oid,
        path: &str,
        commit: &Oid,
    ) -> Result<bool> {
        let command = self
            .build_command(["--literal-pathspecs", "log", "-1", "--format=%H"])
            .with_args([
                "--no-show-signature",
                "--no-follow",
                "--ignore-submodules=none",
            ])
            .with_args([
                &format!("--find-object={commit}"),
                head.as_str(),
                "--",
                path,
            ]);
        Ok(!self.run_requiring_success(&command)?.stdout.is_empty())
    }
}

impl ObjectDatabase<'_> {
    /// Lists the paths that the `.gitmodules` of `tree` declares.
    pub fn list_submodule_paths(&self, tree: &Oid) -> Result<Vec<String>> {
        let command = self.build_command(["config", "--blob", &format!("{tree}:.gitmodules")]);
        list_declared_paths(self.git, command)
    }
}

/// `config_command` is a `git config` command that selects a `.gitmodules` file.
fn list_declared_paths(git: &Git, config_command: ProcessSpec) -> Result<Vec<String>> {
    let command = config_command.with_args(["-z", "--get-regexp", r"^submodule\..*\.path$"]);
    let Some(output) = git.run_query(&command)? else {
        return Ok(Vec::new());
    };
    let listing = output.get_stdout_text();
    let entries = listing
        .split('\0')
        .filter_map(|entry| entry.split_once('\n'));
    Ok(entries.map(|(_key, path)| path.to_owned()).collect())
}
