//! Fixtures and helpers that the groups of scenarios share.

mod assertions;
mod command_output;
pub mod environment;
mod json;
mod nondefault_config;
mod pull_request_page;
mod user;

pub use assertions::{assert_contains, wait_until};
pub use command_output::CommandOutput;
pub use environment::TestEnvironment;
pub use json::{as_array, as_str, format_rows, get_worktree_path};
pub use pull_request_page::PullRequestPage;
pub use user::TestUser;
