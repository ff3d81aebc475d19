//! The sandbox behaves, and refuses, as GitHub does. With `SANDBOX_GH` set, every call goes through that real gh.

mod client;
mod delivery;
mod graphql;
mod lifecycle;
mod merging;
mod pulls;
mod rate_limits;
mod reviews;
mod world;
