//! Running a program in a directory, with nothing of the benchmark's own environment.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

#[derive(Clone)]
pub struct Shell {
    pub dir: PathBuf,
    env: BTreeMap<String, String>,
}

pub struct Finished {
    pub stdout: String,
    pub stderr: String,
    pub time: Duration,
}

pub fn words(line: &str) -> Result<Vec<String>> {
    shlex::split(line).with_context(|| format!("unbalanced quotes in `{line}`"))
}

/// A path as one word of a line.
pub fn quoted(path: impl AsRef<Path>) -> String {
    shlex::try_quote(&path.as_ref().to_string_lossy())
        .unwrap_or_default()
        .into_owned()
}

/// The `data` of a successful result.
pub fn data_of(result: &str) -> Result<Value> {
    let mut envelope: Value =
        serde_json::from_str(result).with_context(|| format!("not JSON: {result}"))?;
    ensure!(envelope["type"] == "success", "workflow failed: {result}");
    Ok(envelope["data"].take())
}

pub fn text(value: &Value) -> Result<String> {
    Ok(value
        .as_str()
        .with_context(|| format!("expected text, found {value}"))?
        .to_owned())
}

impl Shell {
    pub fn new(dir: &Path) -> Self {
        Self {
            dir: dir.to_owned(),
            env: BTreeMap::new(),
        }
        .with("PATH", std::env::var("PATH").unwrap_or_default())
        .with("GIT_CONFIG_NOSYSTEM", "1")
        .with("LANG", "C.UTF-8")
    }

    pub fn at(&self, dir: impl AsRef<Path>) -> Self {
        Self {
            dir: self.dir.join(dir),
            env: self.env.clone(),
        }
    }

    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut shell = self.clone();
        shell.env.insert(name.into(), value.to_string());
        shell
    }

    /// The program is looked up here, so that no search of PATH is timed.
    pub fn command(&self, argv: &[String]) -> Result<Command> {
        let (name, args) = argv.split_first().context("an empty command")?;
        let program = which::which_in(name, self.env.get("PATH"), &self.dir);
        let mut command = Command::new(program.with_context(|| format!("cannot find {name}"))?);
        command
            .args(args)
            .current_dir(&self.dir)
            .env_clear()
            .envs(&self.env);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Ok(command)
    }

    /// Fails unless the program succeeds.
    pub fn execute(&self, argv: &[String], input: &str) -> Result<Finished> {
        let mut command = self.command(argv)?;
        let began = Instant::now();
        let mut child = command.spawn()?;
        // A program that fails early never reads it, and its own complaint says more.
        let _ = child
            .stdin
            .take()
            .context("no standard input")?
            .write_all(input.as_bytes());
        let output = child.wait_with_output()?;
        let time = began.elapsed();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        ensure!(
            output.status.success(),
            "`{}` in {} failed:\n{stdout}{stderr}",
            argv.join(" "),
            self.dir.display()
        );
        Ok(Finished {
            stdout,
            stderr,
            time,
        })
    }

    pub fn feed(&self, line: &str, input: &str) -> Result<String> {
        Ok(self
            .execute(&words(line)?, input)?
            .stdout
            .trim_end()
            .to_owned())
    }

    pub fn run(&self, line: &str) -> Result<String> {
        self.feed(line, "")
    }

    pub fn workflow(&self, line: &str) -> Result<Value> {
        data_of(&self.run(&format!("workflow {line} --json"))?)
    }

    pub fn commit(&self, name: &str) -> Result<String> {
        self.run(&format!("git rev-parse --verify {name}"))
    }

    /// Leaves the index alone, so that verifying a side does not warm it.
    pub fn is_clean(&self) -> Result<bool> {
        Ok(self
            .run("git --no-optional-locks status --porcelain")?
            .is_empty())
    }

    pub fn append(&self, path: &str, content: &str) -> Result<()> {
        let path = self.dir.join(path);
        std::fs::create_dir_all(path.parent().unwrap_or(&self.dir))?;
        Ok(std::fs::File::options()
            .create(true)
            .append(true)
            .open(path)?
            .write_all(content.as_bytes())?)
    }
}
