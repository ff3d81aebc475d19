//! The token that proves that the repository lock is held.

/// Serializes fetches, local ref updates, note writes and changes to the worktree list across all
/// processes of one clone. Git fails or loses data when these run concurrently.
///
/// The lock is released when this value is dropped.
#[must_use = "dropping the value releases the lock"]
pub struct RepositoryLock {
    _guard: Box<dyn Send + Sync>,
}

impl RepositoryLock {
    /// `guard` must hold the lock file until it is dropped. The store acquires it.
    pub fn new(guard: impl Send + Sync + 'static) -> Self {
        Self {
            _guard: Box::new(guard),
        }
    }
}
