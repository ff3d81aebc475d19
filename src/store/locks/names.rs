//! The names of lock files. A SubTask's lock file is named after its id.

/// Displays as the name of the lock file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum LockName {
    /// Held while `start` allocates a SubTask id.
    Start,
    /// Held while a new worktree's index is chosen and recorded.
    #[strum(to_string = "slots")]
    WorktreeIndexes,
    /// Held while the spare worktree is created or claimed.
    Spare,
    /// Held while the tracker is updated.
    Tracker,
    /// Held by the process that uses this clone's merge lease.
    #[strum(to_string = "landing")]
    MergeLease,
    /// Held while rollouts are advanced.
    Delivery,
    /// Held while a provider's checkout is in use.
    #[strum(to_string = "provider-{0}")]
    Provider(ProviderPurpose),
    /// Held while the temporary checkout with this worktree index exists.
    #[strum(to_string = "checkout.{0}")]
    TemporaryCheckout(u32),
    /// Held while checks or a `pre-push` hook run in the worktree that has this index.
    #[strum(to_string = "overlay-{0}")]
    Overlay(u32),
    /// Held while `clone.json` is created.
    Identity,
    /// Held by the push that includes the audit notes.
    Notes,
    /// Held while the poll that waiting processes share is read or renewed.
    Poll,
}

/// The policy table that configures a provider. Each has its own checkout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ProviderPurpose {
    Task,
    Deploy,
    Release,
}

pub(super) const REPOSITORY_LOCK_NAME: &str = "repository";

pub(super) fn format_push_lock_name(index: u32) -> String {
    format!("push.{index}")
}

#[cfg(test)]
mod tests {
    use super::{LockName, ProviderPurpose};

    /// Two releases that run in one clone exclude each other only if they use the same files.
    #[test]
    fn lock_file_names_are_stable() {
        let cases = [
            (LockName::Start, "start"),
            (LockName::WorktreeIndexes, "slots"),
            (LockName::Spare, "spare"),
            (LockName::Tracker, "tracker"),
            (LockName::MergeLease, "landing"),
            (LockName::Delivery, "delivery"),
            (LockName::Provider(ProviderPurpose::Task), "provider-task"),
            (
                LockName::Provider(ProviderPurpose::Deploy),
                "provider-deploy",
            ),
            (
                LockName::Provider(ProviderPurpose::Release),
                "provider-release",
            ),
            (LockName::Identity, "identity"),
            (LockName::Notes, "notes"),
        ];
        for (lock_name, expected_file_name) in cases {
            assert_eq!(lock_name.to_string(), expected_file_name);
        }
    }
}
