//! Runs a command as a person would: with a terminal for its standard input.

use std::process::{Command, ExitCode};

use anyhow::Context;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

/// What arrives on our own standard input is typed at the terminal. The command's output goes where ours does.
pub fn run(command: &[String]) -> anyhow::Result<ExitCode> {
    const END_OF_INPUT: u8 = 4;
    let (program, args) = command.split_first().context("name a command to run")?;
    let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    grantpt(&keyboard)?;
    unlockpt(&keyboard)?;
    let terminal = rustix::fs::open(
        ptsname(&keyboard, Vec::new())?,
        OFlags::RDWR | OFlags::NOCTTY,
        Mode::empty(),
    )?;
    let mut child = Command::new(program)
        .args(args)
        .stdin(terminal)
        .spawn()
        .with_context(|| program.clone())?;
    let mut keys = std::fs::File::from(keyboard.try_clone()?);
    std::thread::spawn(move || {
        use std::io::Read;
        std::io::copy(&mut std::io::stdin().chain(&[END_OF_INPUT][..]), &mut keys)
    });
    Ok(child
        .wait()?
        .code()
        .and_then(|code| u8::try_from(code).ok())
        .map_or(ExitCode::FAILURE, ExitCode::from))
}
