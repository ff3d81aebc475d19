//! Creating and removing a sandbox, and clones of its repository.

mod environment;
mod seed;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;

use crate::github::account::Account;
use crate::github::model::Model;
use crate::github::origin::stdout_of;
use crate::github::settings::{GITHUB_LAG_MS, Network, PUBLIC_HOST, Settings};
use crate::github::{FULL_NAME, Hub};
use crate::layout::{Manifest, Sandbox};
use crate::server;

#[derive(Args)]
pub struct Up {
    /// A directory that is empty or does not exist
    dir: PathBuf,
    /// Give the agent the person's token
    #[arg(long)]
    shared_account: bool,
    /// Merge into main through a merge queue
    #[arg(long)]
    merge_queue: bool,
    /// Let heads and mergeability lag, and truncate timestamps to whole seconds
    #[arg(long)]
    like_github: bool,
    /// Serve the real gh over a Unix socket: the one in $SANDBOX_GH, or the first on PATH
    #[arg(long)]
    real_gh: bool,
    /// Delay each API request, fetch and push
    #[arg(long, value_name = "MS", default_value_t = 0)]
    latency: u64,
    /// Take the history of this repository's HEAD as main
    #[arg(long, value_name = "REPO")]
    from: Option<PathBuf>,
    /// The binary to put on PATH [default: the one beside this program]
    #[arg(long, value_name = "PATH")]
    workflow: Option<PathBuf>,
}

impl Up {
    pub fn run(&self) -> anyhow::Result<()> {
        let git = std::path::absolute(which::which("git").context("git is not on PATH")?)?;
        let real_gh = self.real_gh.then(find_real_gh).transpose()?;
        let existed = self.dir.exists();
        fs::create_dir_all(&self.dir)
            .with_context(|| format!("cannot create {}", self.dir.display()))?;
        let root = self.dir.canonicalize()?;
        ensure!(
            fs::read_dir(&root)?.next().is_none(),
            "{} is not empty",
            root.display()
        );
        let manifest = Manifest {
            git,
            socket: server::socket_for(&root),
            shared_account: self.shared_account,
        };
        let built = Sandbox::create(root.clone(), manifest)
            .and_then(|sandbox| self.furnish(&sandbox, real_gh));
        if built.is_err() {
            fs::remove_dir_all(&root)?;
            if existed {
                fs::create_dir(&root)?;
            }
        }
        built?;
        let root = root.display();
        println!("The sandbox is up. To act as an agent (or, with human.env, as a person):");
        println!("  . {root}/agent.env && cd {root}/repo");
        Ok(())
    }

    fn furnish(&self, sandbox: &Sandbox, real_gh: Option<PathBuf>) -> anyhow::Result<()> {
        let settings = Settings {
            merge_queue: self.merge_queue,
            like_github: self.like_github,
            lag_ms: if self.like_github { GITHUB_LAG_MS } else { 0 },
            ..Settings::initial()
        };
        let host = settings.host.clone();
        seed::create_origin(sandbox, self.from.as_deref())?;
        fs::write(
            sandbox.state(),
            serde_json::to_vec(&Model {
                settings,
                ..Model::default()
            })?,
        )?;
        let mut hub = Hub::open(sandbox, Account::Human)?;
        hub.create_issue(
            "Improve the checkout",
            "A task to try the workflow on.",
            None,
        )?;
        hub.save()?;
        sandbox.set_network(Network {
            latency_ms: self.latency,
            ..Network::default()
        })?;
        fs::write(sandbox.log(), "")?;
        environment::write(sandbox, &host)?;
        clone(sandbox, &host, "repo", None)?;

        let bin = sandbox.root.join("bin");
        fs::create_dir(&bin)?;
        let workflow = match &self.workflow {
            Some(path) => path
                .canonicalize()
                .with_context(|| format!("cannot find {}", path.display()))?,
            None => std::env::current_exe()?.with_file_name("workflow"),
        };
        symlink(workflow, bin.join("workflow"))?;
        for command in ["upload-pack", "receive-pack"] {
            write_forwarder(sandbox, &sandbox.private(command), command)?;
        }
        for hook in ["pre-receive", "post-receive"] {
            write_forwarder(sandbox, &sandbox.origin().join("hooks").join(hook), hook)?;
        }
        match real_gh {
            Some(gh) => write_script(&bin.join("gh"), &real_gh_launcher(&gh))
                .and_then(|()| server::start(sandbox)),
            None => write_forwarder(sandbox, &bin.join("gh"), "gh"),
        }
    }
}

pub fn down(sandbox: &Sandbox) -> anyhow::Result<()> {
    server::stop(sandbox)?;
    fs::remove_dir_all(&sandbox.root)
        .with_context(|| format!("cannot remove {}", sandbox.root.display()))
}

/// Clones into `DIR/NAME`. Being part of the set-up, this is neither logged nor delayed.
pub fn clone(
    sandbox: &Sandbox,
    host: &str,
    name: &str,
    depth: Option<u32>,
) -> anyhow::Result<PathBuf> {
    let (target, url) = (sandbox.root.join(name), clone_url(host));
    let mut git = sandbox.git();
    git.args(["clone", "--quiet", "--config"])
        .arg(format!("{}={url}", rewrite_key(sandbox)));
    git.args(depth.map(|depth| format!("--depth={depth}")))
        .arg(url)
        .arg(&target);
    stdout_of(git.output()?, &[0])?;
    Ok(target)
}

/// Points the env files and `DIR/repo` at another host.
pub fn move_to_host(sandbox: &Sandbox, host: &str) -> anyhow::Result<()> {
    environment::write(sandbox, host)?;
    for key in ["remote.origin.url".into(), rewrite_key(sandbox)] {
        let mut git = sandbox.git();
        git.arg("-C")
            .arg(sandbox.root.join("repo"))
            .args(["config", &key, &clone_url(host)]);
        stdout_of(git.output()?, &[0])?;
    }
    Ok(())
}

fn clone_url(host: &str) -> String {
    format!("https://{host}/{FULL_NAME}.git")
}

fn rewrite_key(sandbox: &Sandbox) -> String {
    format!("url.{}.insteadOf", sandbox.origin().display())
}

/// A script that hands its arguments to one of this program's hidden commands.
fn write_forwarder(sandbox: &Sandbox, script: &Path, command: &str) -> anyhow::Result<()> {
    let (program, root) = (
        shell_quote(std::env::current_exe()?.display()),
        shell_quote(sandbox.root.display()),
    );
    write_script(
        script,
        &format!("exec {program} {command} {root} -- \"$@\""),
    )
}

/// `gh pr` looks for a GitHub address in `git remote -v`, which shows only the rewritten one. So it alone is given
/// a push address in a form that is not rewritten, and that the ban on https keeps git from using.
fn real_gh_launcher(gh: &Path) -> String {
    let address = format!("https://git@${{GH_HOST:-{PUBLIC_HOST}}}/{FULL_NAME}.git");
    let config = format!(
        "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=remote.origin.pushurl GIT_CONFIG_VALUE_0=\"{address}\""
    );
    format!(
        "[ \"$1\" != pr ] || export {config}\nexec {} \"$@\"",
        shell_quote(gh.display())
    )
}

fn write_script(script: &Path, commands: &str) -> anyhow::Result<()> {
    fs::write(script, format!("#!/bin/sh\n{commands}\n"))?;
    Ok(fs::set_permissions(
        script,
        fs::Permissions::from_mode(0o755),
    )?)
}

fn find_real_gh() -> anyhow::Result<PathBuf> {
    let name = std::env::var_os("SANDBOX_GH")
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| "gh".into());
    let in_sandbox = |gh: &PathBuf| {
        gh.ancestors()
            .nth(2)
            .is_some_and(|root| Sandbox::open(root).is_ok())
    };
    let gh = which::which_all(&name)
        .into_iter()
        .flatten()
        .find(|gh| !in_sandbox(gh));
    Ok(std::path::absolute(gh.with_context(|| {
        format!("cannot find the real {}", name.display())
    })?)?)
}

fn shell_quote(text: impl ToString) -> String {
    format!("'{}'", text.to_string().replace('\'', r"'\''"))
}
