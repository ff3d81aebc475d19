//! Adapters to the tracker and to the deploy and release providers. `docs/providers.md` defines their protocol.

pub mod actions;
pub mod command;
mod error;
pub mod request;
pub mod tracker;

pub use error::to_stored_failure;
