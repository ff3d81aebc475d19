//! The bare repository and its first commit.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::Context;

use super::environment::config_quote;
use crate::github::TRUNK;
use crate::github::account::Account;
use crate::github::origin::{Origin, feed, stdout_of};
use crate::layout::Sandbox;

/// Mode, path and content.
type SeedFile = (&'static str, &'static str, &'static str);

const LAUNCHER: SeedFile = (
    "100755",
    "tools/workflow",
    "#!/bin/sh\nexec workflow \"$@\"\n",
);
const FILES: [SeedFile; 5] = [
    (
        "100644",
        "README.md",
        "# shop\n\nA small shop to try the workflow on.\n",
    ),
    (
        "100644",
        "src/cart.py",
        "def total(items):\n    return sum(item.price * item.quantity for item in items)\n",
    ),
    (
        "100644",
        "src/discount.py",
        "RATE = 0.1\n\n\ndef discounted(amount):\n    return amount * (1 - RATE)\n",
    ),
    (
        "100644",
        "src/shipping.py",
        "FREE_FROM = 50\n\n\ndef fee(amount):\n    return 0 if amount >= FREE_FROM else 5\n",
    ),
    LAUNCHER,
];

/// A fixed date gives the first commit the same id in every sandbox.
const SEED_DATE: &str = "1700000000 +0000";

pub fn create_origin(sandbox: &Sandbox, from: Option<&Path>) -> anyhow::Result<()> {
    let mut init = sandbox.git();
    init.args([
        "init",
        "--quiet",
        "--bare",
        "--template=",
        "--initial-branch",
        TRUNK,
    ])
    .arg(sandbox.origin());
    stdout_of(init.output()?, &[0])?;
    let hooks = sandbox.origin().join("hooks");
    fs::create_dir(&hooks)?;
    // The hooks' path is spelt out because the pusher's global configuration may name another.
    write!(
        fs::OpenOptions::new()
            .append(true)
            .open(sandbox.origin().join("config"))?,
        "[core]\n\thooksPath = {}\n\tfsync = none\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n\
         [receive]\n\tautogc = false\n\thideRefs = refs/pull\n\
         [uploadpack]\n\tallowAnySHA1InWant = true\n\tallowFilter = true\n",
        config_quote(hooks.display()),
    )?;
    let origin = Origin::new(sandbox);
    let Some(source) = from else {
        return commit(&origin, "Open the shop", None, &FILES);
    };
    let mut fetch = origin.git(&[
        "fetch",
        "--quiet",
        "--no-tags",
        "--no-write-fetch-head",
        "--update-shallow",
    ]);
    fetch
        .arg(std::path::absolute(source)?)
        .arg(format!("HEAD:refs/heads/{TRUNK}"));
    stdout_of(fetch.output()?, &[0])
        .with_context(|| format!("cannot take the history of {}", source.display()))?;
    if origin
        .resolve(&format!("{TRUNK}:{}", LAUNCHER.1))?
        .is_none()
    {
        commit(
            &origin,
            "Add the workflow launcher",
            Some(TRUNK),
            &[LAUNCHER],
        )?;
    }
    Ok(())
}

fn commit(
    origin: &Origin,
    message: &str,
    parent: Option<&str>,
    files: &[SeedFile],
) -> anyhow::Result<()> {
    let data = |text: &str| format!("data {}\n{text}\n", text.len());
    let (name, email) = (Account::Human.name(), Account::Human.email());
    let mut stream = format!("commit refs/heads/{TRUNK}\ncommitter {name} <{email}> {SEED_DATE}\n");
    stream += &data(&format!("{message}\n"));
    stream.extend(parent.map(|branch| format!("from refs/heads/{branch}^0\n")));
    stream.extend(
        files
            .iter()
            .map(|(mode, path, content)| format!("M {mode} inline {path}\n{}", data(content))),
    );
    feed(origin.git(&["fast-import", "--quiet"]), &stream)?;
    Ok(())
}
