//! The files that put a shell inside the sandbox: one env file an account, and git's and gh's configuration.

use std::fs;

use super::{clone_url, shell_quote};
use crate::github::account::Account;
use crate::github::settings::PUBLIC_HOST;
use crate::github::{FULL_NAME, TRUNK};
use crate::layout::Sandbox;

const AGENT_VARIABLES: &str = "WORKFLOW_AGENT AI_AGENT CLAUDECODE CODEX_SANDBOX CODEX_THREAD_ID CODEX_CI COPILOT_CLI \
                               CURSOR_AGENT GEMINI_CLI OPENCODE CLAUDE_CODE_CHILD_SESSION";
const OTHER_GITHUB_VARIABLES: &str = "GITHUB_TOKEN GITHUB_ENTERPRISE_TOKEN GH_HOST WORKFLOW_AGENT_APP_ID WORKFLOW_AGENT_APP_KEY_FILE";

pub fn write(sandbox: &Sandbox, host: &str) -> anyhow::Result<()> {
    fs::write(sandbox.root.join("gitconfig"), git_config(sandbox, host))?;
    // Written for the fake gh too: a real one that is run by mistake then finds a dead socket, not the network.
    let socket = serde_json::to_string(&sandbox.manifest.socket)?;
    fs::create_dir_all(sandbox.private("gh"))?;
    fs::write(
        sandbox.private("gh/config.yml"),
        format!("version: \"1\"\nhttp_unix_socket: {socket}\n"),
    )?;
    for account in Account::all() {
        fs::write(
            sandbox.root.join(format!("{}.env", account.name())),
            env_file(sandbox, host, account),
        )?;
    }
    Ok(())
}

fn env_file(sandbox: &Sandbox, host: &str, account: Account) -> String {
    let path = |name: &str| sandbox.root.join(name).display().to_string();
    let (bin, inherited) = (path("bin"), std::env::var("PATH").unwrap_or_default());
    let inherited: Vec<_> = inherited
        .split(':')
        .filter(|directory| *directory != bin)
        .collect();
    let shares_token = sandbox.manifest.shared_account && account == Account::Agent;
    let token = if shares_token {
        Account::Human
    } else {
        account
    }
    .token();
    let mut variables = vec![
        ("PATH", format!("{bin}:{}", inherited.join(":"))),
        ("GH_TOKEN", token.clone()),
        ("GH_ENTERPRISE_TOKEN", token),
        ("GH_CONFIG_DIR", sandbox.private("gh").display().to_string()),
        (
            "GH_REPO",
            if host == PUBLIC_HOST {
                FULL_NAME.into()
            } else {
                format!("{host}/{FULL_NAME}")
            },
        ),
        ("GH_TELEMETRY", "0".into()),
        ("DO_NOT_TRACK", "1".into()),
        ("GH_PROMPT_DISABLED", "1".into()),
        ("GH_NO_UPDATE_NOTIFIER", "1".into()),
        ("GH_NO_EXTENSION_UPDATE_NOTIFIER", "1".into()),
        ("GIT_CONFIG_GLOBAL", path("gitconfig")),
        ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ("GIT_AUTHOR_NAME", account.name().into()),
        ("GIT_AUTHOR_EMAIL", account.email()),
        ("GIT_COMMITTER_NAME", account.name().into()),
        ("GIT_COMMITTER_EMAIL", account.email()),
    ];
    if host != PUBLIC_HOST {
        variables.push(("GH_HOST", host.into()));
    }
    if matches!(account, Account::Agent | Account::Machine) {
        variables.push(("WORKFLOW_AGENT", "1".into()));
    }
    let exports: Vec<_> = variables
        .iter()
        .map(|(name, value)| format!("export {name}={}\n", shell_quote(value)))
        .collect();
    // What is unset and what is exported never overlap, so the lines can be applied in any order.
    let mut unset: Vec<_> = AGENT_VARIABLES
        .split(' ')
        .chain(OTHER_GITHUB_VARIABLES.split(' '))
        .collect();
    unset.retain(|name| variables.iter().all(|(exported, _)| exported != name));
    format!("unset {}\n{}", unset.join(" "), exports.concat())
}

/// The wrappers are set here alone, for every clone: git complains when it finds two values for one.
fn git_config(sandbox: &Sandbox, host: &str) -> String {
    let wrapper = |name| config_quote(shell_quote(sandbox.private(name).display()));
    let (upload, receive) = (wrapper("upload-pack"), wrapper("receive-pack"));
    let (origin, url) = (config_quote(sandbox.origin().display()), clone_url(host));
    format!(
        "[init]\n\tdefaultBranch = {TRUNK}\n\
         [url {origin}]\n\tinsteadOf = {url}\n\tinsteadOf = https://{host}/{FULL_NAME}\n\
         \tinsteadOf = git@{host}:{FULL_NAME}.git\n\tinsteadOf = ssh://git@{host}/{FULL_NAME}.git\n\
         [url \"sandbox::https://x-access-token@\"]\n\tinsteadOf = https://x-access-token@\n\
         [remote \"origin\"]\n\tuploadpack = {upload}\n\treceivepack = {receive}\n\
         [protocol \"https\"]\n\tallow = never\n"
    )
}

pub fn config_quote(text: impl ToString) -> String {
    format!(
        "\"{}\"",
        text.to_string().replace('\\', r"\\").replace('"', "\\\"")
    )
}
