//! `git-remote-sandbox`, which stands in for git's HTTPS transport where a URL names the user `x-access-token`. It
//! gets the password from git's credential helpers, as that transport does.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};

use super::credentials::find_contents_access;
use super::permissions::Access;
use crate::github::FULL_NAME;
use crate::github::account::Account;
use crate::layout::Sandbox;

pub(super) fn install_remote_helper(sandbox: &Sandbox) -> anyhow::Result<()> {
    let program = std::env::current_exe()?;
    let words = [
        program.to_str(),
        Some("remote-helper"),
        sandbox.root.to_str(),
    ];
    let command_line = shlex::try_join(words.into_iter().flatten())?;
    let script = sandbox.root.join("bin/git-remote-sandbox");
    fs::write(
        &script,
        format!("#!/bin/sh\nexec {command_line} -- \"$@\"\n"),
    )?;
    Ok(fs::set_permissions(
        script,
        fs::Permissions::from_mode(0o755),
    )?)
}

/// Speaks git's remote helper protocol. `args` are the remote's name and its URL.
pub fn serve_connection(sandbox: &Sandbox, args: &[String]) -> anyhow::Result<()> {
    let url = args.last().context("expected a URL")?;
    let repository_url = url.trim_suffix(".git");
    ensure!(
        url.starts_with("https://") && repository_url.ends_with(FULL_NAME),
        "repository '{url}' not found"
    );
    let service = loop {
        let mut line = String::new();
        std::io::stdin().read_line(&mut line)?;
        match line.trim_end() {
            "" => return Ok(()),
            "capabilities" => println!("connect\n"),
            "connect git-upload-pack" => break "upload-pack",
            "connect git-receive-pack" => break "receive-pack",
            command => bail!("unsupported command {command:?}"),
        }
    };
    let account = authenticate_client(sandbox, url, service)?;
    println!();
    // The server has none of the client's repository and configuration.
    let mut server = Command::new(sandbox.private(service));
    server
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    if service == "upload-pack" {
        server.env("GIT_PROTOCOL", "version=2");
    }
    Err(server
        .env("GH_TOKEN", account.token())
        .arg(sandbox.origin())
        .exec()
        .into())
}

fn authenticate_client(sandbox: &Sandbox, url: &str, service: &str) -> anyhow::Result<Account> {
    let credential = run_credential_command(sandbox, "fill", &format!("url={url}\n"))?;
    let password = credential
        .lines()
        .find_map(|line| line.strip_prefix("password="))
        .with_context(|| format!("could not read Username for '{url}'"))?;
    if let Some(account) = Account::with_token(password) {
        return Ok(account);
    }
    let Some(access) = find_contents_access(sandbox, password)? else {
        run_credential_command(sandbox, "reject", &credential)?;
        bail!("Authentication failed for '{url}'");
    };
    let required_access = if service == "upload-pack" {
        Access::Read
    } else {
        Access::Write
    };
    ensure!(
        access >= required_access,
        "unable to access '{url}': The requested URL returned error: 403"
    );
    run_credential_command(sandbox, "approve", &credential)?;
    Ok(Account::Agent)
}

fn run_credential_command(sandbox: &Sandbox, action: &str, input: &str) -> anyhow::Result<String> {
    let mut git = Command::new(&sandbox.manifest.git)
        .args(["credential", action])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    git.stdin
        .take()
        .context("git has no stdin")?
        .write_all(input.as_bytes())?;
    Ok(String::from_utf8(git.wait_with_output()?.stdout)?)
}
