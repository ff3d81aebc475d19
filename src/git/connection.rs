//! Runs a network command with the user's credentials, or with the token of a [`CredentialSource`].

use std::sync::Arc;

use super::credentials::{CredentialSource, plan_connection};
use super::repository::Git;
use crate::messages::Result;
use crate::model::RemoteName;
use crate::runner::{ProcessOutput, ProcessSpec};

/// The remote of one network command.
pub(super) struct Connection<'a> {
    pub remote: &'a RemoteName,
    /// The remote's name or a URL, as the command's argument.
    pub destination: String,
    uses_token: bool,
}

impl Git {
    pub fn set_credential_source(&self, source: Arc<dyn CredentialSource>) {
        self.credentials.source.get_or_init(|| source);
    }

    /// Sets `key` in this clone's configuration. [`Git::config`] keeps the previous value.
    pub fn write_local_setting(&self, key: &str, value: &str) -> Result<()> {
        self.run_requiring_success(&self.build_command([
            "config",
            "--local",
            "--replace-all",
            "--",
            key,
            value,
        ]))?;
        Ok(())
    }

    /// Call it before building the command, which otherwise lacks the token's settings.
    pub(super) fn prepare_connection<'a>(&self, remote: &'a RemoteName) -> Result<Connection<'a>> {
        let mut connection = Connection {
            remote,
            destination: remote.to_string(),
            uses_token: false,
        };
        if let Some(source) = self.credentials.source.get()
            && let Some(token_remote) = source.refresh_token_remote(remote)?
        {
            let (destination, settings) =
                plan_connection(&self.config, remote.as_str(), &token_remote);
            self.credentials.replace_settings(settings);
            connection.destination = destination;
            connection.uses_token = true;
        }
        Ok(connection)
    }

    /// Returns the output whatever the exit status is. If the token was revoked, runs `command` again with a new one.
    pub(super) fn run_remote_command(
        &self,
        connection: &Connection<'_>,
        command: &ProcessSpec,
    ) -> Result<ProcessOutput> {
        let output = self.run_unchecked(command)?;
        if output.is_success() || !connection.uses_token {
            return Ok(output);
        }
        // The second phrase means that a concurrent command deleted the rejected token.
        let stderr = output.get_stderr_text();
        if !stderr.contains("Authentication failed") && !stderr.contains("told us to quit") {
            return Ok(output);
        }
        self.prepare_connection(connection.remote)?;
        self.run_unchecked(command)
    }
}
