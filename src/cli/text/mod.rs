//! Renders results as text for a terminal: the same facts as the JSON, aligned and coloured.
//!
//! Each result type is destructured without `..`, so that a new field does not compile until it is rendered. The
//! returned text contains escape sequences, which `anstream` removes if the stream is not a terminal.

mod admin;
mod document;
mod failure;
mod fields;
mod gate;
mod interaction;
mod records;
mod review;
mod states;
mod status;
mod style;
mod subtask;
mod table;
mod tree;
mod turn;

pub use admin::ManPagesOutput;
pub use document::{RenderText, render_success};
pub use failure::render_failure;
pub use interaction::{render_action, render_prompt};
pub use review::format_diff;
