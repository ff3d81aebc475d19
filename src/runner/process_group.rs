//! Each child leads its own process group, so that terminating it also terminates its descendants.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, Once, PoisonError, RwLock};
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process_group, test_kill_process_group, waitid,
};
use signal_hook::consts::{SIGINT, SIGTERM, SIGTTIN, SIGTTOU};

use super::spec::ProcessSpec;

/// The time between SIGTERM and SIGKILL, in which git removes its lock files.
const TERMINATION_GRACE_PERIOD: Duration = Duration::from_secs(1);
const TERMINATION_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The leaders of all running groups. It is process-wide because signals are.
static RUNNING_LEADERS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// Each spawn holds the read lock and the signal thread takes the write lock, so that a signal is
/// not handled between the start of a child and its entry in `RUNNING_LEADERS`.
static SPAWN_LOCK: RwLock<()> = RwLock::new(());

pub struct ProcessGroup {
    pub handle: duct::Handle,
    leader: Pid,
    watchdog: Option<Watchdog>,
}

impl ProcessGroup {
    pub fn spawn(expression: duct::Expression) -> io::Result<Self> {
        static SIGNAL_FORWARDER: Once = Once::new();
        SIGNAL_FORWARDER.call_once(start_signal_forwarder);

        let _spawn_guard = SPAWN_LOCK.read().unwrap_or_else(PoisonError::into_inner);
        let handle = expression.start()?;
        let leader = handle
            .pids()
            .first()
            .and_then(|&pid| Pid::from_raw(pid.cast_signed()))
            .ok_or_else(|| io::Error::other("the child has no process id"))?;
        lock_running_leaders().push(leader);
        Ok(Self {
            handle,
            leader,
            watchdog: None,
        })
    }

    /// Ensures that the group is killed when this process exits, even by SIGKILL.
    pub fn attach_watchdog(&mut self) -> io::Result<()> {
        let script = format!("kill -s KILL -- -{}", self.leader.as_raw_pid());
        self.watchdog = Some(Watchdog::spawn_script(&script, &[], Path::new("/"))?);
        Ok(())
    }

    /// The kernel stops a background group that accesses the terminal, and nothing would resume it.
    pub fn is_stopped_at_prompt(&self) -> bool {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let Ok(Some(status)) = waitid(WaitId::Pid(self.leader), options) else {
            return false;
        };
        matches!(status.stopping_signal(), Some(SIGTTIN | SIGTTOU))
    }

    /// Sends SIGTERM, then SIGKILL once the leader has exited or the grace period has elapsed.
    pub fn terminate(&self) {
        let _ = kill_process_group(self.leader, Signal::TERM);
        // A stopped process handles SIGTERM only after it is resumed.
        let _ = kill_process_group(self.leader, Signal::CONT);
        let _ = self.handle.wait_timeout(TERMINATION_GRACE_PERIOD);
        let _ = kill_process_group(self.leader, Signal::KILL);
        let _ = self.handle.wait();
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        drop(self.watchdog.take());
        lock_running_leaders().retain(|&leader| leader != self.leader);
    }
}

/// A shell that runs a command if this process exits before the value is dropped. It waits for the
/// end of its stdin, and the kernel closes `_stdin_writer` however this process exits.
pub struct Watchdog {
    handle: duct::Handle,
    _stdin_writer: io::PipeWriter,
}

impl Watchdog {
    pub fn spawn(program: &Path, args: &[&str], working_directory: &Path) -> io::Result<Self> {
        let mut script_args = vec![program.as_os_str()];
        script_args.extend(args.iter().map(OsStr::new));
        Self::spawn_script(r#"exec "$0" "$@""#, &script_args, working_directory)
    }

    fn spawn_script(script: &str, args: &[&OsStr], working_directory: &Path) -> io::Result<Self> {
        let (stdin_reader, stdin_writer) = io::pipe()?;
        let script = format!("read -r _; {script}");
        let spec = ProcessSpec::new("/bin/sh", working_directory, Duration::MAX)
            .with_args(["-c", &script])
            .with_args(args);
        let handle = spec
            .to_expression()
            .stdin_file(stdin_reader)
            .stdout_null()
            .stderr_null()
            .start()?;
        Ok(Self {
            handle,
            _stdin_writer: stdin_writer,
        })
    }
}

impl Drop for Watchdog {
    /// Kills the shell before `_stdin_writer` is closed, so that its command does not run.
    fn drop(&mut self) {
        let _ = self.handle.kill();
        let _ = self.handle.wait();
    }
}

fn lock_running_leaders() -> MutexGuard<'static, Vec<Pid>> {
    RUNNING_LEADERS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
}

/// Ctrl-C reaches only the terminal's foreground group, so on SIGINT or SIGTERM a thread terminates
/// all child groups before this process exits. SIGHUP is not handled, since that would defeat `nohup`.
fn start_signal_forwarder() {
    let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]) else {
        return;
    };
    std::thread::spawn(move || {
        let Some(signal) = signals.forever().next() else {
            return;
        };
        // Both locks are held until the process exits, so that no other thread spawns a child or
        // reports a terminated child as a failure.
        let _spawn_guard = SPAWN_LOCK.write();
        let leaders = lock_running_leaders();
        terminate_groups(&leaders);
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    });
}

fn terminate_groups(leaders: &[Pid]) {
    signal_groups(leaders, Signal::TERM);
    let deadline = Instant::now() + TERMINATION_GRACE_PERIOD;
    let is_running = |&leader: &Pid| test_kill_process_group(leader).is_ok();
    while Instant::now() < deadline && leaders.iter().any(is_running) {
        std::thread::sleep(TERMINATION_POLL_INTERVAL);
    }
    signal_groups(leaders, Signal::KILL);
}

fn signal_groups(leaders: &[Pid], signal: Signal) {
    for &leader in leaders {
        let _ = kill_process_group(leader, signal);
    }
}
