//! `admin init`: writes the set-up files, and tracks them until trunk has them.

mod error;
mod files;
mod generated_files;
mod initialize;
mod plan;
mod policy_template;
mod project;
mod toolchains;

pub use files::WriteOutcome;
pub use generated_files::{
    GeneratedFile, copy_generated_files, list_files_blocking_pull, list_unpublished_files,
    move_files_to_backup,
};
pub use initialize::{
    InitOutcome, initialize_repository, initialize_without_context, list_account_separation_steps,
};
pub use plan::InitOptions;
