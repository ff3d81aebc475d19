//! Parses a command line, runs its command, and prints one result as text or JSON.

mod arguments;
mod command_spec;
mod completions;
mod directory;
mod dispatch;
mod error;
mod guide;
mod hook;
mod mcp;
mod output;
mod program;
mod text;
mod ui;
mod usage;

pub use arguments::Cli;
pub use command_spec::list_commands;
pub use guide::format_command_section;
pub use program::run_program;
