//! The server's side of a fetch or push: wrappers that log and delay it, and the hooks of `origin.git`.

mod push_rules;

use std::io::BufRead;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;

use crate::github::account::Account;
use crate::github::{FULL_NAME, Hub};
use crate::layout::Sandbox;
use crate::log::Entry;

const FATAL: u8 = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    Fetch,
    Push,
}

pub fn serve(sandbox: &Sandbox, service: Service, args: &[String]) -> anyhow::Result<ExitCode> {
    let (kind, program) = match service {
        Service::Fetch => ("fetch", "upload-pack"),
        Service::Push => ("push", "receive-pack"),
    };
    let run_git = || -> anyhow::Result<ExitCode> {
        // A signal to the client does not reach GitHub. Here it could cut an atomic push in half.
        let status = Command::new(&sandbox.manifest.git)
            .arg(program)
            .args(args)
            .process_group(0)
            .status()?;
        Ok(status
            .code()
            .and_then(|code| u8::try_from(code).ok())
            .unwrap_or(FATAL)
            .into())
    };
    // The global configuration also sends the `origin` of unrelated repositories here.
    if args
        .last()
        .and_then(|path| Path::new(path).canonicalize().ok())
        != Some(sandbox.origin())
    {
        return run_git();
    }
    let (entry, account, network) = (
        Entry::begin(kind),
        Account::of_git_client(),
        sandbox.network()?,
    );
    std::thread::sleep(Duration::from_millis(network.latency_ms));
    let code = if network.offline {
        eprintln!("fatal: unable to access '{FULL_NAME}.git': Could not resolve host");
        FATAL.into()
    } else if network.no_access {
        eprintln!("ERROR: Repository not found.");
        FATAL.into()
    } else if service == Service::Push && !account.can_write() {
        eprintln!(
            "remote: Permission to {FULL_NAME}.git denied to {}.",
            account.login()
        );
        FATAL.into()
    } else {
        run_git()?
    };
    // Git waits for this process, so the line is there before the caller's command returns.
    entry.end(sandbox, Some(account), &format!("git-{program}"))?;
    Ok(code)
}

/// Refuses the whole push if a rule forbids any of it; otherwise notes who is pushing.
pub fn pre_receive(sandbox: &Sandbox) -> anyhow::Result<ExitCode> {
    let updates = read_updates()?;
    if let Some(violation) =
        push_rules::find_violation(sandbox, &sandbox.network()?.push_rules, &updates)?
    {
        eprintln!("{violation}");
        return Ok(ExitCode::FAILURE);
    }
    let updates: Vec<_> = updates
        .iter()
        .filter_map(|update| Some((update.get_branch()?, update)))
        .collect();
    if updates.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    let mut hub = Hub::open(sandbox, Account::of_git_client())?;
    for (branch, update) in &updates {
        if let Some(reason) = hub.push_refusal(branch, || update.is_forced(sandbox, &hub)) {
            eprintln!(
                "error: GH006: Protected branch update failed for refs/heads/{branch}.\n\n- {reason}"
            );
            return Ok(ExitCode::FAILURE);
        }
    }
    let pusher = hub.actor;
    hub.model.bookkeeping.pushers.extend(
        updates
            .into_iter()
            .map(|(branch, _)| (branch.to_owned(), pusher)),
    );
    hub.save()?;
    Ok(ExitCode::SUCCESS)
}

/// Any request would notice the push, but `refs/pull` and the queue should not have to wait for one.
pub fn post_receive(sandbox: &Sandbox) -> anyhow::Result<()> {
    if read_updates()?
        .iter()
        .any(|update| update.get_branch().is_some())
    {
        Hub::open(sandbox, Account::of_git_client())?;
    }
    Ok(())
}

struct Update {
    old: String,
    new: String,
    ref_name: String,
}

impl Update {
    fn get_branch(&self) -> Option<&str> {
        self.ref_name.strip_prefix("refs/heads/")
    }

    fn is_deletion(&self) -> bool {
        self.new.bytes().all(|digit| digit == b'0')
    }

    fn is_forced(&self, sandbox: &Sandbox, hub: &Hub) -> bool {
        if [&self.old, &self.new]
            .iter()
            .any(|oid| oid.bytes().all(|digit| digit == b'0'))
        {
            return false;
        }
        let mut git = hub
            .origin
            .git(&["merge-base", "--is-ancestor", &self.old, &self.new]);
        // Until the hook has accepted them, the pushed objects are in quarantine.
        let quarantine =
            std::env::var_os("GIT_QUARANTINE_PATH").map(|path| sandbox.origin().join(path));
        git.envs(quarantine.map(|path| ("GIT_OBJECT_DIRECTORY", path)));
        git.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", "origin.git/objects");
        !git.status().is_ok_and(|status| status.success())
    }
}

fn read_updates() -> anyhow::Result<Vec<Update>> {
    let parse = |line: &String| {
        let mut words = line.split(' ');
        let (old, new) = (words.next()?.into(), words.next()?.into());
        Some(Update {
            old,
            new,
            ref_name: words.next()?.into(),
        })
    };
    Ok(std::io::stdin()
        .lock()
        .lines()
        .collect::<Result<Vec<_>, _>>()?
        .iter()
        .filter_map(parse)
        .collect())
}
