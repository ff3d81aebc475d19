//! Crashes, concurrency and unusual machines. The crash sweep, the concurrency test and the model are small here;
//! `scripts/soak` sets the variables that make them large.

mod clones;
mod concurrency;
mod crashes;
mod format;
mod git_server;
mod leaks;
mod limits;
mod live_test;
mod machine;
mod model;
mod records;
mod remote_errors;
mod upgrade;

const OPEN: &str = "review open --body-file pr.md --risk normal";

/// Returns the number in the variable `SOAK_{name}`, or `default` if it is unset.
fn get_soak_setting(name: &str, default: u64) -> u64 {
    std::env::var(format!("SOAK_{name}")).map_or(default, |value| value.parse().expect("a number"))
}

fn get_soak_seed() -> u64 {
    get_soak_setting("SEED", 1)
}
