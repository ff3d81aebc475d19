//! What Linux's /proc says about other processes.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// `bench --watch-memory PROGRAM ARGS...` runs the program, and adds lines with [`PEAK`] and [`CPU_TIME`] to standard error.
pub const WATCH: &str = "--watch-memory";
pub const PEAK: &str = "peak KiB: ";
pub const CPU_TIME: &str = "CPU ms: ";
/// Linux's `USER_HZ` is 100.
const MILLISECONDS_PER_TICK: u64 = 10;

/// The user and system time of the descendants that this process has waited for: `cutime` and `cstime` in proc(5).
fn read_children_cpu_milliseconds() -> Result<u64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let (_, fields) = stat
        .rsplit_once(')')
        .context("/proc/self/stat has no name")?;
    let ticks = fields
        .split_whitespace()
        .skip(13)
        .take(2)
        .map(str::parse::<u64>);
    Ok(ticks.sum::<Result<u64, _>>()? * MILLISECONDS_PER_TICK)
}

pub fn peak_kib(pid: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

/// `wait4` would give the largest of the process and its children, and git is often larger. So the process's own
/// high-water mark is read until it is gone.
pub fn watch(program: &str, args: &[String]) -> Result<ExitCode> {
    let (mut child, mut peak) = (Command::new(program).args(args).spawn()?, 0);
    let status = loop {
        peak = peak_kib(child.id()).unwrap_or(peak);
        if let Some(status) = child.try_wait()? {
            break status;
        }
        std::thread::sleep(Duration::from_micros(100));
    };
    eprintln!("\n{PEAK}{peak}");
    eprintln!("{CPU_TIME}{}", read_children_cpu_milliseconds()?);
    Ok(if status.success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// Waits for whatever a command left running with this HOME: `admin spare`, git's maintenance, a peer's helper.
pub fn wait_for_background(home: &Path) -> Result<()> {
    let (entry, began) = (format!("HOME={}", home.display()), Instant::now());
    let is_background = |process: fs::DirEntry| {
        let read = |name| fs::read(process.path().join(name)).unwrap_or_default();
        read("environ")
            .split(|byte| *byte == 0)
            .any(|variable| variable == entry.as_bytes())
            && !read("cmdline").ends_with(b"admin\0mcp\0")
    };
    // A process that is just starting a program shows no environment, so one quiet look is not enough.
    let mut quiet_looks = 0;
    while quiet_looks < 2 {
        ensure!(
            began.elapsed() < Duration::from_secs(600),
            "a background process with {entry} does not end"
        );
        let is_busy = fs::read_dir("/proc")?.flatten().any(is_background);
        quiet_looks = if is_busy { 0 } else { quiet_looks + 1 };
        std::thread::sleep(Duration::from_millis(if is_busy { 20 } else { 1 }));
    }
    Ok(())
}
