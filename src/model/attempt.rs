//! The result of one attempt at a step that reads state and then writes it.

#[must_use]
#[derive(Debug)]
pub enum Attempt<T> {
    Done(T),
    /// The state that the step read is out of date. The caller must read it again and repeat the step.
    Retry(RetryReason),
}

#[derive(Clone, Debug, PartialEq)]
pub enum RetryReason {
    /// The remote rejected a push because one of `ref_names` no longer had its expected value.
    ConcurrentUpdate { ref_names: Vec<String> },
    /// A fetch has moved trunk, a branch or a record since the step read it.
    RefsChanged,
    /// Another process changed a worktree's files or record while the step read them.
    WorktreeChanged,
    /// The step reopened a pull request, so GitHub's earlier response no longer describes it.
    PullRequestReopened,
    /// GitHub had not finished processing a push or a merge.
    GitHubLagging,
}

impl<T> Attempt<T> {
    pub fn map<U>(self, transform: impl FnOnce(T) -> U) -> Attempt<U> {
        match self {
            Self::Done(value) => Attempt::Done(transform(value)),
            Self::Retry(reason) => Attempt::Retry(reason),
        }
    }
}

/// `?` for [`Attempt`], in a function that returns `Result<Attempt<_>>`.
macro_rules! propagate_retry {
    ($attempt:expr) => {
        match $attempt {
            $crate::model::attempt::Attempt::Done(value) => value,
            $crate::model::attempt::Attempt::Retry(reason) => {
                return Ok($crate::model::attempt::Attempt::Retry(reason));
            }
        }
    };
}
pub(crate) use propagate_retry;
