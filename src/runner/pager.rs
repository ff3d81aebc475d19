//! Runs a person's pager, the only process that shares the terminal and has no timeout.

use std::io;

/// Returns when the pager exits. It writes to standard error, so that standard output contains nothing but the result.
#[expect(
    clippy::disallowed_methods,
    reason = "a pager must stay in the terminal's foreground process group"
)]
pub fn run_pager(pager_command: &str, text: &str) -> io::Result<()> {
    // These are git's defaults: keep colors, and exit if the text fits on the screen.
    let less_options = std::env::var("LESS").unwrap_or_else(|_| "FRX".to_owned());
    duct::cmd("/bin/sh", ["-c", pager_command])
        .env("LESS", less_options)
        .stdin_bytes(text)
        .stdout_to_stderr()
        .run()?;
    Ok(())
}
