//! `admin doctor`: diagnoses the set-up, and gives a remedy for each problem.

mod automation;
mod diagnose;
mod disk;
mod example_branch;
mod github;
mod identity;
mod machine;
mod policy;
mod report;
mod worktrees;

pub use diagnose::{diagnose_repository, diagnose_without_context};
pub use report::{Diagnosis, DoctorOptions, Finding, FindingCategory, FindingStatus};
