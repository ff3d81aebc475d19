//! `admin identity`: registers, verifies and stores the GitHub App that agents act as.

mod error;
mod registration;
mod verification;

pub use registration::describe_registration;
pub use verification::{configure_app, verify_app};
