//! A sandbox with the real gh, which both sides of a comparison share.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::options::Options;
use crate::processes;
use crate::repository::{self, Size};
use crate::shell::{Shell, quoted, words};

pub struct World {
    pub dir: PathBuf,
    pub size: Size,
    /// In the main checkout, as is `human`.
    pub agent: Shell,
    pub human: Shell,
    pub origin: Shell,
    pub sandbox: String,
    numbers: AtomicUsize,
    keep: bool,
}

impl World {
    pub fn new(options: &Options, name: &str, size: Size) -> Result<Self> {
        Self::open(options, name, size, false)
    }

    /// With `--keep`, the sandbox that an earlier run left, for a row that changes nothing in it.
    pub fn reused(options: &Options, name: &str, size: Size) -> Result<Self> {
        Self::open(options, name, size, options.keep)
    }

    fn open(options: &Options, name: &str, size: Size, reuse: bool) -> Result<Self> {
        let dir = options.cache.join(format!("sandboxes/{name}-{size}"));
        let sandbox = quoted(options.binaries.join("sandbox"));
        let outside = Shell::new(&options.cache).with("SANDBOX_GH", options.gh().display());
        if !(reuse && dir.exists()) {
            // An interrupted `up` leaves a directory that `down` does not know.
            if dir.exists()
                && outside
                    .run(&format!("{sandbox} down {}", quoted(&dir)))
                    .is_err()
            {
                fs::remove_dir_all(&dir)?;
            }
            let source = quoted(repository::cached(&options.cache, size)?);
            outside.run(&format!(
                "{sandbox} up {} --real-gh --from {source}",
                quoted(&dir)
            ))?;
            fs::create_dir(dir.join("home"))?;
            fs::write(
                dir.join("body.md"),
                "Why the change is needed, and how it works.\n",
            )?;
            std::os::unix::fs::symlink(options.worktrunk(), dir.join("bin/wt"))?;
            std::os::unix::fs::symlink(options.machete(), dir.join("bin/git-machete"))?;
        }
        let account = |name: &str| -> Result<Shell> {
            let mut shell = Shell::new(&dir.join("repo")).with("HOME", dir.join("home").display());
            for line in fs::read_to_string(dir.join(format!("{name}.env")))?.lines() {
                if let [export, setting] = words(line)?.as_slice()
                    && let ("export", Some((name, value))) =
                        (export.as_str(), setting.split_once('='))
                {
                    shell = shell.with(name, value);
                }
            }
            Ok(shell)
        };
        let (agent, human) = (account("agent")?, account("human")?);
        let origin = human.at(dir.join("origin.git"));
        let world = Self {
            dir,
            size,
            agent,
            human,
            origin,
            sandbox,
            numbers: AtomicUsize::new(1),
            keep: options.keep,
        };
        world.control("set", "auto-ci success")?;
        world.control("set", "latency 0")?;
        Ok(world)
    }

    /// Runs `sandbox COMMAND DIR ARGS`.
    pub fn control(&self, command: &str, args: &str) -> Result<String> {
        Shell::new(&self.dir).run(&format!(
            "{} {command} {} {args}",
            self.sandbox,
            quoted(&self.dir)
        ))
    }

    /// The agent, in a new clone.
    pub fn clone_as(&self, name: &str) -> Result<Shell> {
        self.control("clone", name)?;
        Ok(self.agent.at(self.dir.join(name)))
    }

    /// Never the same twice, for names and for the files that a change edits.
    pub fn number(&self) -> usize {
        self.numbers.fetch_add(1, Ordering::Relaxed)
    }

    /// A pull request's body, as one word of a line.
    pub fn body_file(&self) -> String {
        quoted(self.dir.join("body.md"))
    }

    pub fn trunk(&self) -> Result<String> {
        self.origin.commit("main")
    }

    pub fn push_to_trunk(&self, files: &[(String, String)]) -> Result<()> {
        let stream = repository::commit(
            "refs/heads/main",
            true,
            10_000 + self.number(),
            "Others' work",
            files,
        );
        self.origin.feed("git fast-import --quiet", &stream)?;
        // The sandbox takes note of the push now, not in a timed request.
        self.github().map(drop)
    }

    /// Someone else changes twenty files, from the half of the repository that no change of ours edits.
    pub fn move_trunk(&self) -> Result<()> {
        let (number, half) = (self.number(), self.size.files() / 2);
        let changed = |step: usize| {
            let file = half + (number + step * 37) % half;
            (
                repository::path_of(file),
                format!("{}MOVED = {number}\n", repository::source(file, 40)),
            )
        };
        self.push_to_trunk(&(0..20).map(changed).collect::<Vec<_>>())
    }

    /// All that the sandbox's GitHub holds.
    pub fn github(&self) -> Result<Value> {
        Ok(serde_json::from_str(&self.control("state", "")?)?)
    }

    pub fn pull(&self, branch: &str) -> Result<Value> {
        let github = self.github()?;
        let pulls = github["pulls"]
            .as_object()
            .into_iter()
            .flat_map(|pulls| pulls.values());
        pulls
            .into_iter()
            .find(|pull| pull["head"] == branch)
            .cloned()
            .with_context(|| format!("{branch} has no PR"))
    }

    pub fn has_branch(&self, branch: &str) -> Result<bool> {
        Ok(!self
            .origin
            .run(&format!("git for-each-ref refs/heads/{branch}"))?
            .is_empty())
    }

    /// The branch's pull request is open, targets `base`, and holds the tip of `base`.
    pub fn require_based_on(&self, branch: &str, base: &str) -> Result<()> {
        let pull = self.pull(branch)?;
        ensure!(
            pull["closed"].is_null() && pull["base"] == base,
            "{branch} is not open against {base}: {pull}"
        );
        let holds_base = self
            .origin
            .run(&format!("git merge-base --is-ancestor {base} {branch}"));
        holds_base
            .map(drop)
            .with_context(|| format!("{branch} is not on the tip of {base}"))
    }

    /// The worktree has this commit of the remote checked out, and nothing else.
    pub fn require_at(&self, worktree: &Shell, name: &str) -> Result<()> {
        let is_there =
            worktree.commit("HEAD")? == self.origin.commit(name)? && worktree.is_clean()?;
        ensure!(
            is_there,
            "{} is not a clean checkout of {name}",
            worktree.dir.display()
        );
        Ok(())
    }

    pub fn wait_for_background(&self) -> Result<()> {
        processes::wait_for_background(&self.dir.join("home"))
    }

    /// Git rereads, at every status, each file that was written in the same second as the index.
    pub fn warm<'a>(&self, worktrees: impl IntoIterator<Item = &'a Shell>) -> Result<()> {
        let began = Instant::now();
        self.wait_for_background()?;
        std::thread::sleep(Duration::from_millis(1050).saturating_sub(began.elapsed()));
        worktrees
            .into_iter()
            .try_for_each(|worktree| worktree.run("git update-index -q --refresh").map(drop))
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if self.keep {
            eprintln!("kept {}", self.dir.display());
        } else if let Err(error) = self
            .wait_for_background()
            .and_then(|()| self.control("down", ""))
        {
            eprintln!("{error:#}");
        }
    }
}
