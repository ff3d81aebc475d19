//! The `admin` commands, for people and CI runners. The agents' guide omits them.

pub mod advance;
pub mod audit;
pub mod discard;
pub mod doctor;
pub mod identity;
pub mod init;
pub mod restore;
pub mod revert_overlay;
pub mod spare;
