//! Asks the ssh command that git uses for the host name behind an alias.

use std::time::Duration;

use super::repository::Git;
use crate::runner::ProcessSpec;

const SSH_CONFIG_TIMEOUT: Duration = Duration::from_secs(5);

impl Git {
    /// Returns the `HostName` that ssh's configuration gives `host`, or `None` if ssh does not report one. `ssh -G`
    /// opens no connection.
    pub fn resolve_ssh_host(&self, host: &str) -> Option<String> {
        let script = format!("{} \"$@\"", self.get_ssh_command());
        let command = ProcessSpec::new("/bin/sh", &self.common_directory, SSH_CONFIG_TIMEOUT)
            .with_args(["-c", &script, "ssh", "-G", host]);
        let settings = self.run_requiring_success(&command).ok()?.get_stdout_text();
        settings
            .lines()
            .find_map(|line| line.strip_prefix("hostname "))
            .map(|host_name| host_name.trim().to_ascii_lowercase())
    }

    /// A shell command, chosen in git's order of precedence.
    fn get_ssh_command(&self) -> String {
        std::env::var("GIT_SSH_COMMAND")
            .ok()
            .or_else(|| self.config.get_value("core.sshcommand").map(Into::into))
            .unwrap_or_else(|| "\"${GIT_SSH:-ssh}\"".into())
    }
}
