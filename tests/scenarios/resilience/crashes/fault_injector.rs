//! A sandbox that is restored to its initial state before each fault. It keeps its path, which git's worktrees record.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

use super::super::get_soak_setting;
use super::cases::{CLONE, Case, CrashFixture};
use super::final_state;
use crate::support::{CommandOutput, TestEnvironment, TestUser};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    /// `kill -9` of workflow, around one call.
    KillBefore,
    KillAfter,
    /// One network call fails, before or after it has taken effect.
    FailBefore,
    FailAfter,
    /// `kill -9` of git while it holds its lock files, with workflow or alone.
    KillWithLocks,
    KillGitWithLocks,
    /// At a moment: `kill -9` of workflow's process group, Ctrl-C, and `kill -9` of every process on the client's side.
    KillGroup,
    Interrupt,
    KillAll,
    FullDisk,
}

pub struct FaultPoint {
    pub fault: Fault,
    /// A call's name, a fraction of the command's time, or a number of free pages.
    pub location: String,
}

pub struct FaultInjector {
    /// The git, gh and provider calls of a run without a fault.
    pub calls: Vec<String>,
    pub has_small_disk: bool,
    user: TestUser,
    line: String,
    duration: Duration,
    /// The codes of a run without a fault and of its repeat; null for success.
    codes: Vec<Value>,
    final_state: String,
    /// Declared before `environment`, so that it is dropped first.
    _disk: Option<Tmpfs>,
    environment: TestEnvironment,
}

struct Tmpfs(TestUser);

impl Drop for Tmpfs {
    fn drop(&mut self) {
        let _ = self.0.build_command("umount", "--lazy machine").output();
    }
}

fn get_root_user(environment: &TestEnvironment) -> TestUser {
    environment
        .get_agent()
        .with_directory(&environment.directory)
}

/// The command's output ends only after all its descendants have exited, since each inherits a copy of stderr.
fn build_waiting_command(user: &TestUser, line: &str) -> Command {
    let command = user.build_workflow_command(&format!("{line} --json"));
    let mut shell = user.build_command("sh", "-c 'exec \"$@\" 9>&2 <<EOF\ny\nEOF' sh");
    shell.arg(command.get_program()).args(command.get_args());
    shell
}

pub fn run_to_completion(user: &TestUser, line: &str) -> CommandOutput {
    CommandOutput::new(line, build_waiting_command(user, line).output().unwrap())
}

impl FaultInjector {
    pub fn new(case: &Case) -> Self {
        let environment = TestEnvironment::new();
        let (root, has_small_disk) = (
            get_root_user(&environment),
            get_soak_setting("FULL_DISK", 0) == 1,
        );
        root.run_shell("mkdir machine wrappers");
        let disk = has_small_disk.then(|| {
            root.run_shell("mount -t tmpfs -o size=8m tmpfs machine");
            Tmpfs(root.clone())
        });
        root.write_script("wrappers/git", include_str!("wrapper.sh"));
        root.write_script(
            "bin/provide",
            &format!(
                "{{ cat; echo; }} >> '{}/provided'",
                environment.directory.display()
            ),
        );
        root.write_script(
            "deadly/reference-transaction",
            "[ \"$1\" != prepared ] || kill -s KILL ${ALSO_KILL:-} 0",
        );
        root.run_shell("ln -s git wrappers/gh; ln -s git wrappers/provide; : > provided");
        let (user, line) = (case.prepare)(&CrashFixture::new(&environment));
        root.run_shell("mkdir -p saved/github; cp -a machine origin.git provided saved; cp github/state.json saved/github",
        );

        let (calls, duration, codes, final_state) = Default::default();
        let mut injector = Self {
            calls,
            has_small_disk,
            user,
            line,
            duration,
            codes,
            final_state,
            _disk: disk,
            environment,
        };
        injector.restore_sandbox();
        let started = Instant::now();
        let output = injector
            .spawn_command(&FaultPoint {
                fault: Fault::None,
                location: String::new(),
            })
            .wait_with_output()
            .unwrap();
        injector.duration = started.elapsed();
        let first = CommandOutput::new(&injector.line, output).envelope;
        assert_eq!(
            first["data"]["code"].as_str(),
            case.expected_code,
            "{}: {first:#}",
            case.name
        );
        injector.calls = root.run_shell("ls calls").lines().map(Into::into).collect();
        injector.final_state = final_state::capture_state(&injector.environment);
        injector.codes = vec![
            first["data"]["code"].clone(),
            run_to_completion(&injector.user, &injector.line).envelope["data"]["code"].take(),
        ];
        injector
    }

    fn restore_sandbox(&self) {
        get_root_user(&self.environment)
            .run_shell("rm -rf calls machine/* origin.git; mkdir calls; cp -a saved/. .");
    }

    fn spawn_command(&self, point: &FaultPoint) -> Child {
        let (directory, path) = (
            self.environment.directory.display(),
            self.user.get_path_variable(),
        );
        let mut shell = build_waiting_command(&self.user, &self.line);
        shell
            .env("PATH", format!("{directory}/wrappers:{path}"))
            .env("REAL_PATH", path);
        shell
            .env("CALLS", format!("{directory}/calls"))
            .env("DEADLY_HOOKS", format!("{directory}/deadly"));
        shell
            .env("FAULT", format!("{:?}", point.fault))
            .env("FAULT_AT", &point.location);
        shell.process_group(0).spawn().unwrap()
    }

    fn run_with_fault(&self, point: &FaultPoint) -> Output {
        let filler = self.environment.directory.join("machine/filler");
        if point.fault == Fault::FullDisk {
            let free = rustix::fs::statvfs(self.environment.directory.join(CLONE)).unwrap();
            let pages = free.f_bavail - point.location.parse::<u64>().unwrap();
            std::fs::write(&filler, vec![1; (pages * free.f_frsize) as usize]).unwrap();
        }
        let child = self.spawn_command(point);
        if matches!(
            point.fault,
            Fault::KillGroup | Fault::Interrupt | Fault::KillAll
        ) {
            std::thread::sleep(self.duration.mul_f64(point.location.parse().unwrap()));
            // The child has not been waited for, so its id cannot have gone to another process.
            let leader = Pid::from_child(&child);
            match point.fault {
                Fault::KillGroup => _ = kill_process_group(leader, Signal::KILL),
                Fault::Interrupt => _ = kill_process_group(leader, Signal::INT),
                _ => kill_clients(leader),
            }
        }
        let output = child.wait_with_output().unwrap();
        let _ = std::fs::remove_file(filler);
        output
    }

    /// Returns whether the fault changed the first run's result.
    pub fn assert_recovers_from(&self, point: &FaultPoint) -> bool {
        self.restore_sandbox();
        let output = self.run_with_fault(point);
        let is_survived = matches!(
            point.fault,
            Fault::FailBefore | Fault::FailAfter | Fault::FullDisk
        );
        let first =
            is_survived.then(|| CommandOutput::new(&self.line, output).envelope["data"].take());
        let again = run_to_completion(&self.user, &self.line).envelope;
        let context = format!(
            "first run: {}\nsecond run: {again}",
            first.clone().unwrap_or_default()
        );
        assert!(self.codes.contains(&again["data"]["code"]), "{context}");
        final_state::assert_same_state(
            &self.final_state,
            &final_state::capture_state(&self.environment),
            &context,
        );
        if point.fault == Fault::FullDisk
            && first
                .as_ref()
                .is_some_and(|first| first["code"] == "INTERNAL")
        {
            panic!("a full disk is not named as the cause: {context}");
        }
        first.is_none_or(|first| {
            first["code"] != self.codes[0]
                || first.get("warnings").is_some()
                || first["actions"].to_string().contains("\"failed\"")
        })
    }
}

/// As when a container is stopped: no process can clean up or finish. The sandbox's processes are not killed.
fn kill_clients(leader: Pid) {
    let (mut pending_pids, mut stopped) = (vec![leader], Vec::new());
    while let Some(pid) = pending_pids.pop() {
        let process = std::path::PathBuf::from(format!("/proc/{}", pid.as_raw_pid()));
        let command_line = std::fs::read_to_string(process.join("cmdline")).unwrap_or_default();
        let is_server = ["gh\0", "upload-pack", "receive-pack"]
            .iter()
            .any(|word| command_line.contains(word));
        if (is_server && pid != leader) || kill_process(pid, Signal::STOP).is_err() {
            continue;
        }
        stopped.push(pid);
        for thread in process
            .join("task")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
        {
            let children =
                std::fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            pending_pids.extend(
                children
                    .split_whitespace()
                    .filter_map(|child| Pid::from_raw(child.parse().ok()?)),
            );
        }
    }
    stopped
        .into_iter()
        .rev()
        .for_each(|pid| _ = kill_process(pid, Signal::KILL));
}
