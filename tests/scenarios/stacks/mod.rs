//! Stacks, sync and worktree removal.

mod checkouts;
mod conflicts;
mod conversion;
mod manual_git;
mod model;
mod parents;
mod pull_requests;
mod rejected_pushes;
mod removal;
mod restack;
