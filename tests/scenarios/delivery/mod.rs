//! After the merge: the tracker, deploys and releases.

mod actions;
mod deploys;
pub mod fixture;
mod forgeries;
mod incidents;
mod model;
mod providers;
mod releases;
mod runners;
mod scale;
mod stops;
mod trackers;
