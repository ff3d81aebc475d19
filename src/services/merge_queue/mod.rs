//! Merges approved pull requests into trunk: through GitHub's merge queue if the repository has
//! one, and otherwise through the built-in queue, which tests ahead and merges under a lease.

mod batches;
mod candidate;
mod checked_merge;
mod evidence;
mod lag;
mod lease;
mod post_merge;
mod prediction;
mod queue;
mod queue_record;
mod speculation;
mod tested_merge;
mod verification;

pub use checked_merge::check_and_merge;
pub use lag::LagBackoff;
pub use lease::MergeLease;
pub use post_merge::finalize_merges;
pub use queue::{poll_merge_queue, process_merge_queue};
