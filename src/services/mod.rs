//! One use case in each module. A service imports only those that precede it in `docs/architecture.md`.

pub mod advance;
pub mod audit;
pub mod check;
pub mod delivery;
pub mod discard;
pub mod doctor;
pub mod gate;
pub mod identity;
pub mod init;
pub mod merge_queue;
pub mod restack;
pub mod review;
pub mod start;
pub mod status;
pub mod sync;
pub mod tracker;
