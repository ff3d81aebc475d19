//! Runs commands while a person edits files and runs git in the worktree, before a random git call of the command.

use super::StackModel;
use super::attributes::CHANGELOG;
use super::invariants::LineKind;
use crate::support::{CommandOutput, TestUser};

const WRAPPER_DIRECTORY: &str = "wrappers";
/// The estimate for a command that has not run yet.
const DEFAULT_GIT_CALL_COUNT: usize = 16;
/// The codes with which a concurrent write may make a command fail.
const RETRYABLE_CODES: [&str; 4] = ["BUSY", "CHECK_REQUIRED", "STATE_CONFLICT", "SYNC_REQUIRED"];

/// A person's write of one line, and the git command that follows it.
struct ConcurrentWrite {
    text: String,
    path: String,
    git_command: String,
}

pub fn install_git_wrapper(agent: &TestUser) {
    let script = include_str!("wrapper.sh")
        .strip_prefix("#!/bin/sh\n")
        .unwrap();
    agent.write_script(&format!("../{WRAPPER_DIRECTORY}/git"), script);
}

impl StackModel {
    /// Runs `command_line`, and repeats it while a concurrent write or a `.worktreeinclude` copy makes it fail.
    pub fn run_command(&mut self, worktree: &TestUser, command_line: &str) -> CommandOutput {
        loop {
            if let Some(output) = self.try_command(worktree, command_line)
                && !self.delete_refused_copy(worktree, &output)
            {
                return output;
            }
        }
    }

    /// Runs `command_line`, at random with a concurrent write in `worktree`. Returns `None` if that made it fail.
    pub fn try_command(
        &mut self,
        worktree: &TestUser,
        command_line: &str,
    ) -> Option<CommandOutput> {
        let command_name = command_line.split(" --").next().unwrap();
        let call_count = self.git_call_counts.get(command_name).copied();
        let write = self.generate_concurrent_write();
        // Calls are numbered from 1, so 0 disables the write.
        let call_number =
            1 + (self.random.f64() * call_count.unwrap_or(DEFAULT_GIT_CALL_COUNT) as f64) as usize;
        let call_number = if self.random.u8(..3) == 0 {
            call_number
        } else {
            0
        };

        let calls_directory = assert_fs::TempDir::new().unwrap();
        let ConcurrentWrite {
            text,
            path,
            git_command,
        } = &write;
        let script = format!(
            r#"echo {text} >> {path}; touch "$CALLS/written"; git {git_command}; touch "$CALLS/succeeded""#
        );
        // A command does not remove the worktree that it runs in.
        let user = match command_name {
            "admin advance" => self.environment.get_agent(),
            _ => worktree.clone(),
        };
        let real_path = user.get_path_variable();
        let wrapper_directory = self.environment.directory.join(WRAPPER_DIRECTORY);
        let output = user
            .with_env(
                "PATH",
                &format!("{}:{real_path}", wrapper_directory.display()),
            )
            .with_env("REAL_PATH", &real_path)
            .with_env("CALLS", calls_directory.to_str().unwrap())
            .with_env("CONCURRENT_CALL", &call_number.to_string())
            .with_env("CONCURRENT_WORKTREE", worktree.directory.to_str().unwrap())
            .with_env("CONCURRENT_SCRIPT", &script)
            .run_workflow(command_line);
        let calls = worktree.with_directory(calls_directory.path());
        let call_count = (1..)
            .take_while(|number| calls.has_file(&number.to_string()))
            .count();
        self.git_call_counts.insert(command_name.into(), call_count);

        let code = output.envelope["data"]["code"].as_str();
        println!(
            "  {}: {command_line} => {code:?}",
            worktree.get_subtask_id()
        );
        if !calls.has_file("written") {
            self.rename_unignored_files(worktree, &output);
            return Some(output);
        }
        println!(
            "    {path}, git {git_command}: {}",
            calls.read_file("log").trim_end()
        );
        self.concurrent_write_count += 1;
        self.record_line(
            text.clone(),
            LineKind::Concurrent,
            Some(worktree.get_subtask_id()),
        );
        if command_name.starts_with("review") {
            assert!(
                !self.read_remote_history().contains(text),
                "{text} was published unchecked"
            );
        }
        let is_retryable = code.is_some_and(|code| RETRYABLE_CODES.contains(&code));
        if is_retryable
            && output.envelope["data"]["next"]
                .to_string()
                .contains("\"sync\"")
        {
            let sync_output = worktree.run_workflow("sync");
            self.rename_unignored_files(worktree, &sync_output);
            sync_output.assert_success();
        }
        self.rename_unignored_files(worktree, &output);
        // Only the index makes an ignored file part of the change, so a stale index would drop it.
        if git_command.starts_with("add -f")
            && calls.has_file("succeeded")
            && worktree.directory.exists()
        {
            assert_eq!(
                &worktree.run_git(&format!("ls-files {path}")),
                path,
                "`git add -f` was undone"
            );
        }
        (!is_retryable).then_some(output)
    }

    fn generate_concurrent_write(&mut self) -> ConcurrentWrite {
        let text = self.generate_unique_line("concurrent");
        let (path, git_command) = match self.random.u8(..7) {
            0 => (CHANGELOG.into(), "status".into()),
            1 => (CHANGELOG.into(), format!("add {CHANGELOG}")),
            2 => (
                CHANGELOG.into(),
                format!("commit -q -m Concurrent {CHANGELOG}"),
            ),
            3 => (CHANGELOG.into(), "commit -q -a -m Concurrent".into()),
            4 => (format!("{text}.md"), format!("add {text}.md")),
            5 => (
                format!("{text}.md"),
                "commit -q --allow-empty -m Concurrent".into(),
            ),
            _ => (format!("{text}.local"), format!("add -f {text}.local")),
        };
        ConcurrentWrite {
            text,
            path,
            git_command,
        }
    }
}
