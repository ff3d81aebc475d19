//! Selects the queue's next step from the CI results of its prefixes.

use crate::model::policy::Policy;

/// The number of prefixes of a failed batch that are tested at once.
const MAX_BISECTION_TESTS: usize = 4;

/// In ascending precedence: a tree that has passed once has passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PrefixResult {
    Untested,
    Pending,
    Failed,
    Passed,
}

/// The prefix that ends with one entry.
#[derive(Clone, Copy, Debug)]
pub struct Prefix {
    pub result: PrefixResult,
    /// Merging may pause before the last entry, so the prefix without it must have passed.
    pub requires_tested_base: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct QueueLimits {
    pub batch_size: usize,
    pub max_parallel_checks: usize,
}

impl QueueLimits {
    pub const SERIAL: Self = Self {
        batch_size: 1,
        max_parallel_checks: 1,
    };

    pub fn from_policy(policy: &Policy) -> Self {
        Self {
            batch_size: policy.merge_queue.batch_size.get(),
            max_parallel_checks: policy.merge_queue.max_parallel_checks.get(),
        }
    }

    /// The number of entries that the tests of one round can cover.
    pub fn get_max_prefix_length(self) -> usize {
        self.batch_size.saturating_mul(self.max_parallel_checks)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum QueueStep {
    /// Merge the first `count` entries.
    Merge { count: usize },
    /// The first entry fails on trunk.
    IsolateFirstEntry,
    /// Start a test of the prefixes of these lengths, if any, and wait.
    Test { lengths: Vec<usize> },
}

/// `prefixes[index]` has the length `index + 1`.
pub fn plan_queue(prefixes: &[Prefix], limits: QueueLimits) -> QueueStep {
    let planner = Planner { prefixes, limits };
    let mut count = 0;
    while let Some(length) = planner
        .list_batch_lengths(count)
        .rfind(|&length| planner.get_result(length) == PrefixResult::Passed)
    {
        count = length;
    }
    if count > 0 {
        return QueueStep::Merge { count };
    }
    let lengths = match planner.find_failure(0) {
        Some(1) => return QueueStep::IsolateFirstEntry,
        Some(failed_length) => planner.list_bisection_lengths(failed_length),
        None => planner.list_untested_batches(),
    };
    QueueStep::Test { lengths }
}

struct Planner<'a> {
    prefixes: &'a [Prefix],
    limits: QueueLimits,
}

impl Planner<'_> {
    fn get_result(&self, length: usize) -> PrefixResult {
        self.prefixes[length - 1].result
    }

    /// The lengths of the prefixes that add at most one batch of entries to the prefix of `base_length`.
    fn list_batch_lengths(&self, base_length: usize) -> std::ops::RangeInclusive<usize> {
        let entry_count = self.prefixes[base_length..]
            .iter()
            .take(self.limits.batch_size)
            .enumerate()
            .take_while(|(index, prefix)| *index == 0 || !prefix.requires_tested_base)
            .count();
        base_length + 1..=base_length + entry_count
    }

    fn find_failure(&self, base_length: usize) -> Option<usize> {
        self.list_batch_lengths(base_length)
            .find(|&length| self.get_result(length) == PrefixResult::Failed)
    }

    fn list_bisection_lengths(&self, failed_length: usize) -> Vec<usize> {
        if (1..failed_length).any(|length| self.get_result(length) == PrefixResult::Pending) {
            return Vec::new();
        }
        let test_count = MAX_BISECTION_TESTS
            .min(self.limits.max_parallel_checks)
            .min(failed_length - 1);
        (1..=test_count)
            .map(|index| index * failed_length / (test_count + 1))
            .collect()
    }

    /// Stops at a failure, since every longer prefix contains its cause.
    fn list_untested_batches(&self) -> Vec<usize> {
        let results = self.prefixes.iter().map(|prefix| prefix.result);
        let pending_count = results
            .filter(|result| *result == PrefixResult::Pending)
            .count();
        let mut lengths = Vec::new();
        let mut base_length = 0;
        while base_length < self.prefixes.len()
            && pending_count + lengths.len() < self.limits.max_parallel_checks
            && self.find_failure(base_length).is_none()
        {
            let mut candidates = self.list_batch_lengths(base_length);
            let max_length = *candidates.end();
            let tested_length =
                candidates.rfind(|&length| self.get_result(length) != PrefixResult::Untested);
            if tested_length.is_none() {
                lengths.push(max_length);
            }
            base_length = tested_length.unwrap_or(max_length);
        }
        lengths
    }
}
