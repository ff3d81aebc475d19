//! Finds the repository that a directory belongs to.

use std::path::PathBuf;

use camino::{Utf8Path, Utf8PathBuf};

use super::command::build_base_command;
use super::config::Config;
use super::error::GitError;
use super::repository::Git;
use crate::messages::Result;
use crate::runner::{ProcessRunner, find_program, parallel};

pub struct RepositoryLocation {
    /// The root of the checkout that contains the directory. `None` in a bare repository.
    pub current_checkout: Option<Utf8PathBuf>,
    /// The root of the main worktree. `None` if there is none or it cannot be located.
    pub main_checkout: Option<Utf8PathBuf>,
}

pub fn find_git_program() -> Result<PathBuf> {
    find_program("git").ok_or_else(|| GitError::ProgramNotFound.into())
}

pub fn discover_repository(
    runner: &ProcessRunner,
    directory: &Utf8Path,
) -> Result<(Git, RepositoryLocation)> {
    let program = find_git_program()?;
    let config_command =
        build_base_command(&program, directory).with_args(["config", "--list", "-z"]);
    let paths_command = build_base_command(&program, directory)
        .with_args(["rev-parse", "--path-format=absolute"])
        .with_args(["--git-common-dir", "--git-dir", "--show-toplevel"]);
    let (config_output, paths_output) = parallel::run_in_parallel(
        || runner.run_process(&config_command),
        || runner.run_process(&paths_command),
    );

    // The exit code is ignored: in a bare repository git prints the first two paths, then fails.
    let paths_output = paths_output?;
    let stdout = str::from_utf8(&paths_output.stdout).unwrap_or_default();
    let mut paths = stdout
        .lines()
        .map(Utf8PathBuf::from)
        .filter(|path| path.is_absolute());
    let (Some(common_directory), Some(git_directory)) = (paths.next(), paths.next()) else {
        let error = GitError::find_environment_error(&paths_output).unwrap_or_else(|| {
            GitError::NotInRepository {
                directory: directory.to_owned(),
                stderr: paths_output.get_stderr_text(),
            }
        });
        return Err(error.into());
    };
    let current_checkout = paths.next();

    let config = Config::parse(&config_output?.stdout);
    let main_checkout = if git_directory == common_directory && current_checkout.is_some() {
        current_checkout.clone()
    } else {
        find_main_checkout(&common_directory, &config)
    };
    let git = Git::new(runner.clone(), program, common_directory, config);
    Ok((
        git,
        RepositoryLocation {
            current_checkout,
            main_checkout,
        },
    ))
}

fn find_main_checkout(common_directory: &Utf8Path, config: &Config) -> Option<Utf8PathBuf> {
    if let Some(configured_path) = config.get_value("core.worktree") {
        return common_directory
            .join(configured_path)
            .canonicalize_utf8()
            .ok();
    }
    if config.is_true("core.bare") || !common_directory.ends_with(".git") {
        return None;
    }
    common_directory.parent().map(Utf8Path::to_owned)
}
