//! `admin advance`: runs every step that needs no decision.

mod pass;
mod watch;

pub use pass::advance_once;
pub use watch::{WatchOptions, advance_repeatedly};
