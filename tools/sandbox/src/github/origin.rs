//! The bare repository behind the model.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use super::account::Account;
use super::error::{Error, Result};
use super::time::Time;
use crate::layout::{Sandbox, write_atomically};

pub struct Origin {
    sandbox: Sandbox,
}

pub struct CommitDetails {
    pub tree: String,
    pub parents: Vec<String>,
    pub committed_at: Time,
    pub message: String,
}

impl Origin {
    pub fn new(sandbox: &Sandbox) -> Self {
        Self {
            sandbox: sandbox.clone(),
        }
    }

    /// Reads the refs' files directly, since every request does this and git would double its cost.
    pub fn branches(&self, known: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let heads = self.sandbox.origin().join("refs/heads");
        let mut branches = BTreeMap::new();
        read_loose_refs(&heads, "", &mut branches);
        // A listing can miss a file that a push is replacing, which must not pass for a deletion.
        for name in known.keys() {
            if !branches.contains_key(name) {
                branches.extend(read_loose_ref(&heads.join(name)).map(|oid| (name.clone(), oid)));
            }
        }
        let packed =
            fs::read_to_string(self.sandbox.origin().join("packed-refs")).unwrap_or_default();
        for (oid, name) in packed
            .lines()
            .filter_map(|line| line.split_once(" refs/heads/"))
        {
            branches.entry(name.into()).or_insert_with(|| oid.into());
        }
        branches
    }

    pub fn set_pull_ref(&self, number: u64, oid: &str) -> Result<()> {
        let directory = self.sandbox.origin().join(format!("refs/pull/{number}"));
        fs::create_dir_all(&directory)?;
        fs::write(directory.join("head.lock"), format!("{oid}\n"))?;
        Ok(fs::rename(
            directory.join("head.lock"),
            directory.join("head"),
        )?)
    }

    /// Creates, moves or deletes a branch, provided that it is still at `old`.
    pub fn update_branch(&self, name: &str, old: Option<&str>, new: Option<&str>) -> Result<()> {
        let (name, old) = (format!("refs/heads/{name}"), old.unwrap_or(""));
        match new {
            Some(new) => self.run(&["update-ref", &name, new, old])?,
            None => self.run(&["update-ref", "-d", &name, old])?,
        };
        Ok(())
    }

    /// The id and type of the object that a revision expression names.
    pub fn resolve(&self, expression: &str) -> Result<Option<(String, String)>> {
        let line = feed(
            self.git(&["cat-file", "--batch-check=%(objectname) %(objecttype)"]),
            expression,
        )?;
        let found = line
            .trim_end()
            .rsplit_once(' ')
            .filter(|(_, kind)| !matches!(*kind, "missing" | "ambiguous"));
        Ok(found.map(|(oid, kind)| (oid.into(), kind.into())))
    }

    pub fn blob(&self, oid: &str) -> Result<String> {
        self.run(&["cat-file", "blob", oid])
    }

    pub fn details(&self, oid: &str) -> Result<CommitDetails> {
        let text = self.remembered(&["log", "-1", "--format=%T%n%P%n%ct%n%B", oid])?;
        let mut parts = text.splitn(4, '\n');
        let mut next = || parts.next().unwrap_or_default();
        Ok(CommitDetails {
            tree: next().into(),
            parents: next().split_whitespace().map(String::from).collect(),
            committed_at: Time::from_seconds(next().parse().unwrap_or_default()),
            message: next().trim_end().into(),
        })
    }

    /// The commits that `head` has and `base` lacks, oldest first.
    pub fn commits_between(&self, base: &str, head: &str) -> Result<Vec<String>> {
        let list = self.remembered(&[
            "rev-list",
            "--reverse",
            "--topo-order",
            &format!("{base}..{head}"),
        ])?;
        Ok(list.lines().map(String::from).collect())
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Result<Option<String>> {
        Ok(self
            .remembered(&["merge-base", one, other])?
            .lines()
            .next()
            .map(String::from))
    }

    pub fn is_ancestor(&self, ancestor: &str, commit: &str) -> Result<bool> {
        Ok(self.merge_base(ancestor, commit)?.as_deref() == Some(ancestor))
    }

    /// The tree that merging gives, or nothing if the two conflict.
    pub fn merged_tree(&self, base: &str, head: &str) -> Result<Option<String>> {
        let merge = [
            "merge-tree",
            "--write-tree",
            "--no-messages",
            "--allow-unrelated-histories",
            base,
            head,
        ];
        let output = self.remembered(&merge)?;
        // Conflicted files are listed after the tree.
        Ok(Some(output.trim().to_string()).filter(|tree| !tree.is_empty() && !tree.contains('\n')))
    }

    /// The patch of each changed file, by its new path, or its old one if it was deleted.
    pub fn patches(&self, from: &str, to: &str, context: u32) -> Result<BTreeMap<String, String>> {
        let names = self.remembered(&["diff-tree", "-r", "-M", "-z", "--name-only", from, to])?;
        let patch = self.remembered(&[
            "diff-tree",
            "-r",
            "-M",
            "-p",
            &format!("-U{context}"),
            from,
            to,
        ])?;
        let mut patches: Vec<&str> = patch.split("\ndiff --git ").collect();
        // A file that changes type has two patches under one heading; the second holds its new lines.
        patches.dedup_by(|later, earlier| {
            let heading = |patch: &str| {
                patch
                    .trim_start_matches("diff --git ")
                    .lines()
                    .next()
                    .map(String::from)
            };
            let same_file = heading(later) == heading(earlier);
            if same_file {
                *earlier = later;
            }
            same_file
        });
        Ok(names
            .split_terminator('\0')
            .map(String::from)
            .zip(patches.into_iter().map(String::from))
            .collect())
    }

    pub fn commit(
        &self,
        tree: &str,
        parents: &[&str],
        author: Account,
        message: &str,
    ) -> Result<String> {
        let mut git = self.git(&["commit-tree", tree]);
        git.args(parents.iter().flat_map(|parent| ["-p", parent]));
        git.env("GIT_AUTHOR_NAME", author.login())
            .env("GIT_AUTHOR_EMAIL", author.email());
        git.env("GIT_COMMITTER_NAME", "GitHub")
            .env("GIT_COMMITTER_EMAIL", "noreply@github.com");
        Ok(feed(git, message)?.trim().into())
    }

    pub fn git(&self, args: &[&str]) -> Command {
        let mut git = self.sandbox.git();
        git.env("GIT_DIR", self.sandbox.origin()).args(args);
        git
    }

    pub fn run(&self, args: &[&str]) -> Result<String> {
        stdout_of(self.git(args).output()?, &[0])
    }

    /// Runs a query whose answer depends on object ids alone, at most once. Exit 1 is git's "no".
    fn remembered(&self, args: &[&str]) -> Result<String> {
        let mut hasher = DefaultHasher::new();
        args.hash(&mut hasher);
        let file = self
            .sandbox
            .answers()
            .join(format!("{:016x}", hasher.finish()));
        if let Ok(answer) = fs::read_to_string(&file) {
            return Ok(answer);
        }
        let answer = stdout_of(self.git(args).output()?, &[0, 1])?;
        write_atomically(&file, answer.as_bytes())?;
        Ok(answer)
    }
}

/// Runs a command that reads all of its input before it writes much.
pub fn feed(mut command: Command, input: &str) -> Result<String> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(input.as_bytes())?;
    }
    stdout_of(child.wait_with_output()?, &[0])
}

pub fn stdout_of(output: Output, accepted: &[i32]) -> Result<String> {
    if !output
        .status
        .code()
        .is_some_and(|code| accepted.contains(&code))
    {
        return Err(Error::internal(format!(
            "git failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn read_loose_refs(directory: &Path, prefix: &str, refs: &mut BTreeMap<String, String>) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            read_loose_refs(&entry.path(), &format!("{name}/"), refs);
        } else if !name.ends_with(".lock") {
            refs.extend(read_loose_ref(&entry.path()).map(|oid| (name, oid)));
        }
    }
}

fn read_loose_ref(file: &Path) -> Option<String> {
    Some(fs::read_to_string(file).ok()?.trim().to_string()).filter(|oid| is_oid(oid))
}

pub fn is_oid(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
