//! Deploys and releases. [`reconciler`] decides; the other files connect it to git, GitHub and the providers.

mod advance;
mod backend;
mod configuration;
mod error;
mod inspection;
mod journal;
mod provider;
pub mod reconciler;
mod record;
mod stop;
mod subtasks;
mod text;
mod view;

pub use advance::{advance_rollouts, find_deployed_commit};
pub use backend::RemoteBackend;
pub use configuration::{
    has_task_flags, is_delivery_configured, is_deploy_configured, is_release_configured,
};
pub use error::DeliveryError;
pub use journal::{JournalDepth, prefetch_journal};
pub use stop::{has_saved_stops, save_stop_request, stop_through_github, stop_without_api};
pub use subtasks::{
    find_waiting_release, is_awaiting_release, is_delivered, is_in_production, is_rolled_back,
    list_released_ids, list_waiting_releases, resolve_task_for_start,
};
pub use text::{format_failure, format_hold_reason, get_audit_subject};
pub use view::{DeliveryView, RolloutStatus};
