//! The `review` commands.

pub mod comment;
pub mod open;
pub mod reply;
pub mod resolve;
mod shared;
pub mod show;
pub mod update;
