//! Queries about ancestry and commit history.

use std::collections::HashSet;

use camino::Utf8Path;

use super::author::Author;
use super::encoding::{parse_oid, parse_oid_lines};
use super::repository::Git;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::records::Change;

pub const SUBTASK_TRAILER: &str = "Workflow-SubTask";

/// The git commands that create commits, as the first word of a reflog message names them.
const COMMITTING_COMMANDS: [&str; 7] = [
    "commit",
    "cherry-pick",
    "revert",
    "merge",
    "pull",
    "rebase",
    "am",
];

#[derive(Debug)]
pub struct LogEntry {
    pub oid: Oid,
    /// The first parent.
    pub parent: Option<Oid>,
    pub subject: String,
    /// The value of [`SUBTASK_TRAILER`]. Empty if the commit has no such trailer.
    pub subtask_trailer: String,
}

/// A move of a ref by `git reset`.
pub struct RefReset {
    /// The entry's index in the reflog, where 0 is the newest.
    pub reflog_index: usize,
    pub old_commit: Oid,
    pub new_commit: Oid,
}

impl Git {
    /// Also returns `false` if either commit is missing from this clone.
    pub fn is_ancestor(&self, ancestor: &Oid, descendant: &Oid) -> Result<bool> {
        if ancestor == descendant {
            return Ok(true);
        }
        let command = self.build_command([
            "merge-base",
            "--is-ancestor",
            ancestor.as_str(),
            descendant.as_str(),
        ]);
        match self.run_query(&command) {
            Ok(output) => Ok(output.is_some()),
            Err(_) if !self.has_commit(ancestor)? || !self.has_commit(descendant)? => Ok(false),
            Err(error) => Err(error),
        }
    }

    pub fn find_merge_base(&self, left: &Oid, right: &Oid) -> Result<Option<Oid>> {
        if left == right {
            return Ok(Some(left.clone()));
        }
        let command = self.build_command(["merge-base", left.as_str(), right.as_str()]);
        let Some(output) = self.run_query(&command)? else {
            return Ok(None);
        };
        parse_oid(&output.get_stdout_text()).map(Some)
    }

    /// Returns the merge base only if there is exactly one. With several, a merge introduces more
    /// changes than the diff from any one of them shows.
    pub fn find_unique_merge_base(&self, left: &Oid, right: &Oid) -> Result<Option<Oid>> {
        let command = self.build_command(["merge-base", "--all", left.as_str(), right.as_str()]);
        let Some(output) = self.run_query(&command)? else {
            return Ok(None);
        };
        let merge_bases = output.get_stdout_text();
        if merge_bases.lines().count() != 1 {
            return Ok(None);
        }
        parse_oid(&merge_bases).map(Some)
    }

    /// Lists the first-parent history of `head` that is not reachable from `excluded`, newest first.
    pub fn list_first_parent_commits(&self, head: &Oid, excluded: &Oid) -> Result<Vec<LogEntry>> {
        let format =
            format!("%H%x00%P%x00%s%x00%(trailers:key={SUBTASK_TRAILER},valueonly,separator=%x20)");
        let listing = self.run_rev_list(
            &format,
            &["--first-parent", head.as_str(), &format!("^{excluded}")],
        )?;
        Ok(listing.lines().filter_map(parse_log_entry).collect())
    }

    /// Lists the commits in the reflog of `ref_name`, newest first.
    pub fn list_ref_history(&self, ref_name: &str) -> Result<Vec<Oid>> {
        let command = self.build_command(["rev-list", "--walk-reflogs", ref_name, "--"]);
        parse_oid_lines(&self.run_requiring_success(&command)?.get_stdout_text())
    }

    /// Lists the resets in the reflog of `ref_name` that moved it, newest first.
    pub fn list_ref_resets(&self, ref_name: &str) -> Result<Vec<RefReset>> {
        let command = self
            .build_command(["log", "--walk-reflogs", "--no-show-signature"])
            .with_args(["--format=%H%x09%gs", ref_name, "--"]);
        let listing = self.run_requiring_success(&command)?.get_stdout_text();
        let entries: Vec<_> = listing
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .collect();
        let mut resets = Vec::new();
        for (reflog_index, [(new_commit, message), (old_commit, _)]) in
            entries.array_windows().enumerate()
        {
            if message.starts_with("reset:") && old_commit != new_commit {
                resets.push(RefReset {
                    reflog_index,
                    old_commit: parse_oid(old_commit)?,
                    new_commit: parse_oid(new_commit)?,
                });
            }
        }
        Ok(resets)
    }

    /// Lists the history of `head` that none of `excluded` reaches, with each commit before its parents.
    pub fn list_commits_excluding(&self, head: &Oid, excluded: &[&Oid]) -> Result<Vec<Oid>> {
        let mut args = vec!["--topo-order", head.as_str(), "--not"];
        args.extend(excluded.iter().map(|commit| commit.as_str()));
        parse_oid_lines(&self.run_rev_list("%H", &args)?)
    }

    /// Lists the first-parent commits of `head` that changed `path`, newest first.
    pub fn list_commits_changing_path(
        &self,
        head: &Oid,
        path: &str,
        max_count: usize,
    ) -> Result<Vec<Oid>> {
        let count_option = format!("-{max_count}");
        let listing = self.run_rev_list(
            "%H",
            &["--first-parent", &count_option, head.as_str(), "--", path],
        )?;
        parse_oid_lines(&listing)
    }

    /// Lists the messages that contain `text`, in any case, in the first-parent history of `head`, newest first.
    /// Every message must be a single line.
    pub fn search_commit_messages(
        &self,
        head: &Oid,
        text: &str,
        max_count: Option<usize>,
    ) -> Result<Vec<String>> {
        let grep_option = format!("--grep={text}");
        let count_option = match max_count {
            Some(max_count) => format!("--max-count={max_count}"),
            None => "--max-count=-1".to_owned(),
        };
        let args = [
            "--first-parent",
            "--fixed-strings",
            "--regexp-ignore-case",
            &grep_option,
            &count_option,
            head.as_str(),
        ];
        let listing = self.run_rev_list("%B", &args)?;
        Ok(listing
            .lines()
            .filter(|line| !line.is_empty())
            .map(String::from)
            .collect())
    }

    /// Lists the lines of the messages of the last `max_count` commits in the history of `head`.
    pub fn list_recent_message_lines(&self, head: &Oid, max_count: usize) -> Result<Vec<String>> {
        let listing = self.run_rev_list("%B", &[&format!("-{max_count}"), head.as_str(), "--"])?;
        Ok(listing.lines().map(String::from).collect())
    }

    /// Lists the authors and co-authors of `change`, earliest first, one for each email address.
    pub fn list_authors(&self, change: &Change) -> Result<Vec<Author>> {
        let cache_key = [change.base.clone(), change.head.clone()];
        self.author_cache
            .get_or_try_insert(cache_key, || self.read_authors(change))
    }

    fn read_authors(&self, change: &Change) -> Result<Vec<Author>> {
        let format = "%an <%ae>%n%(trailers:key=Co-authored-by,valueonly)";
        let range = format!("{}..{}", change.base, change.head);
        let listing = self.run_rev_list(format, &["--reverse", "--topo-order", &range])?;
        let mut authors: Vec<Author> = Vec::new();
        for author in listing.lines().filter_map(Author::parse) {
            let is_duplicate = authors
                .iter()
                .any(|existing| existing.email.eq_ignore_ascii_case(&author.email));
            if !is_duplicate {
                authors.push(author);
            }
        }
        Ok(authors)
    }

    /// Lists the commits that a user created in the worktree of `registration`, according to its HEAD reflog.
    pub fn list_reflog_commits(&self, registration: &Utf8Path) -> Result<Vec<Oid>> {
        let log_path = registration.join("logs/HEAD");
        let (listing, oid_field_index) = if log_path.try_exists()? {
            (
                String::from_utf8_lossy(&fs_err::read(log_path)?).into_owned(),
                1,
            )
        } else if registration.join("reftable").try_exists()? {
            let head = format!(
                "worktrees/{}/HEAD",
                registration.file_name().unwrap_or_default()
            );
            let command = self
                .build_command([
                    "log",
                    "--walk-reflogs",
                    "--no-show-signature",
                    "--ignore-missing",
                ])
                .with_args(["--format=%H%x09%gs", &head, "--"]);
            (self.run_requiring_success(&command)?.get_stdout_text(), 0)
        } else {
            return Ok(Vec::new());
        };
        listing
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .filter(|(_, message)| is_commit_creation(message))
            .filter_map(|(fields, _)| fields.split(' ').nth(oid_field_index))
            .map(parse_oid)
            .collect()
    }

    /// Lists those of `commits` that exist and that no other of them, no branch, no tag and none of `excluded`
    /// reaches, newest first.
    pub fn list_unreachable_tips(&self, commits: &[Oid], excluded: &[Oid]) -> Result<Vec<Oid>> {
        let included_lines = commits.iter().map(|commit| format!("{commit}\n"));
        let excluded_lines = excluded.iter().map(|commit| format!("^{commit}\n"));
        let command = self
            .build_command(["rev-list", "--parents", "--ignore-missing", "--stdin"])
            .with_args(["--not", "--branches", "--tags", "--remotes"])
            .with_stdin(included_lines.chain(excluded_lines).collect::<String>());
        let listing = self.run_requiring_success(&command)?.get_stdout_text();
        let parents: HashSet<_> = listing
            .lines()
            .flat_map(|line| line.split(' ').skip(1))
            .collect();
        listing
            .lines()
            .filter_map(|line| line.split(' ').next())
            .filter(|commit| !parents.contains(commit))
            .map(parse_oid)
            .collect()
    }

    /// Lists the commits that `rev-list` selects from the lines of `input`. Missing objects are ignored.
    pub fn list_revisions(&self, options: &[&str], input: String) -> Result<HashSet<String>> {
        let command = self
            .build_command(["rev-list", "--ignore-missing"])
            .with_args(options)
            .with_arg("--stdin")
            .with_stdin(input);
        let listing = self.run_requiring_success(&command)?.get_stdout_text();
        Ok(listing.lines().map(str::to_owned).collect())
    }

    /// Uses `rev-list` because the user's settings change the output of `log`.
    fn run_rev_list(&self, format: &str, args: &[&str]) -> Result<String> {
        let command = self
            .build_command(["rev-list", "--no-commit-header", "--encoding=UTF-8"])
            .with_arg(format!("--format={format}"))
            .with_args(args);
        Ok(self.run_requiring_success(&command)?.get_stdout_text())
    }
}

/// Whether the reflog entry with `message` created its commit, rather than moving HEAD to an existing one.
fn is_commit_creation(message: &str) -> bool {
    let (action, detail) = message.split_once(": ").unwrap_or((message, ""));
    let command = action.split(' ').next().unwrap_or_default();
    let is_move = ["(start)", "(finish)", "(abort)"]
        .iter()
        .any(|step| action.ends_with(step))
        || (command != "commit" && detail.eq_ignore_ascii_case("fast-forward"));
    COMMITTING_COMMANDS.contains(&command) && !is_move
}

fn parse_log_entry(line: &str) -> Option<LogEntry> {
    let fields: Vec<_> = line.split('\0').collect();
    let [oid, parents, subject, subtask_trailer] = fields[..] else {
        return None;
    };
    Some(LogEntry {
        oid: oid.parse().ok()?,
        parent: parents
            .split(' ')
            .next()
            .and_then(|parent| parent.parse().ok()),
        subject: subject.into(),
        subtask_trailer: subtask_trailer.into(),
    })
}
