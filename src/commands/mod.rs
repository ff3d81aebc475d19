//! One file for each command: its arguments and help, and one call to a service.

pub mod admin;
pub mod check;
pub mod gate;
pub mod review;
pub mod stack;
pub mod start;
pub mod status;
pub mod sync;
