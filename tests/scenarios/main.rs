//! Scenarios that drive the real binary, on real git and the sandbox. Each is named for a guarantee, and checks the
//! resulting state as well as the command's output. With `SANDBOX_GH` set they go through that real gh.
#![allow(clippy::disallowed_methods)]

mod support;

mod adoption;
mod caches;
mod checks;
mod delivery;
mod identity;
mod lifecycle;
mod people;
mod refusals;
mod resilience;
mod reviews;
mod round_trips;
mod safety;
mod specification;
mod stacks;
