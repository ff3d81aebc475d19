//! The crash sweep: a command is interrupted at some point and run again, and must reach the state of an uninterrupted run.
//!
//! `SOAK_POINTS` is how many points of each case are tried (0 for all), `SOAK_MOMENTS` how many random moments each
//! kind of kill gets, `SOAK_CASES` a list of cases, `SOAK_FILTER` a regular expression that selects points such as
//! `KillAfter at push.2`, and `SOAK_FULL_DISK=1` puts the clone on a small tmpfs.

mod cases;
mod fault_injector;
mod final_state;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use super::{get_soak_seed, get_soak_setting};
use cases::{CASES, Case};
use fault_injector::{Fault, FaultInjector, FaultPoint};

/// These only read, or write to a scratch index or objects that nothing names. A kill beside one leaves what a kill
/// beside its neighbours does. `status` is not among them: it follows the renames that remove a worktree.
const READ_ONLY_COMMANDS: [&str; 16] = [
    "cat-file",
    "check-ignore",
    "commit-tree",
    "config",
    "diff-tree",
    "for-each-ref",
    "hash-object",
    "log",
    "ls-files",
    "ls-tree",
    "merge-base",
    "merge-tree",
    "rev-list",
    "rev-parse",
    "update-index",
    "write-tree",
];
const NETWORK_COMMANDS: [&str; 4] = ["fetch", "push", "ls-remote", "gh"];
const REF_WRITING_COMMANDS: [&str; 6] = [
    "fetch",
    "push",
    "update-ref",
    "notes",
    "worktree",
    "symbolic-ref",
];

fn list_fault_points(calls: &[String]) -> Vec<FaultPoint> {
    let at_call = |call: &String| {
        let name = call.rsplit_once('.').unwrap().0;
        let faults = [
            (
                !READ_ONLY_COMMANDS.contains(&name) || get_soak_setting("EVERY_CALL", 0) == 1,
                [Fault::KillBefore, Fault::KillAfter],
            ),
            (
                NETWORK_COMMANDS.contains(&name),
                [Fault::FailBefore, Fault::FailAfter],
            ),
            (
                REF_WRITING_COMMANDS.contains(&name),
                [Fault::KillWithLocks, Fault::KillGitWithLocks],
            ),
        ];
        let faults = faults
            .into_iter()
            .filter(|(applies, _)| *applies)
            .flat_map(|(_, faults)| faults);
        faults
            .map(|fault| FaultPoint {
                fault,
                location: call.clone(),
            })
            .collect::<Vec<_>>()
    };
    calls.iter().flat_map(at_call).collect()
}

fn format_point(point: &FaultPoint) -> String {
    format!("{:?} at {}", point.fault, point.location)
}

/// Returns how many points were tried, and what went wrong at which.
fn sweep_case(case: &Case, random: &mut fastrand::Rng) -> (usize, Vec<String>) {
    let injector = FaultInjector::new(case);
    let mut points = list_fault_points(&injector.calls);
    if let Ok(pattern) = std::env::var("SOAK_FILTER") {
        let filter = regex::Regex::new(&pattern).unwrap();
        points.retain(|point| filter.is_match(&format_point(point)));
        assert!(
            !points.is_empty(),
            "SOAK_FILTER={pattern} matches no point of {}",
            case.name
        );
    }
    if let max_points @ 1.. = get_soak_setting("POINTS", 2) {
        random.shuffle(&mut points);
        points.truncate(max_points as usize);
    }
    let mut kills = vec![Fault::KillGroup, Fault::Interrupt];
    kills.extend(cfg!(target_os = "linux").then_some(Fault::KillAll));
    let kills = match get_soak_setting("MOMENTS", 0) {
        0 => Vec::from_iter(random.choice(kills)),
        each => kills.repeat(each as usize),
    };
    points.extend(kills.into_iter().map(|fault| FaultPoint {
        fault,
        location: format!("{:.3}", random.f64()),
    }));

    let (mut tried, mut faults) = (0, Vec::new());
    let mut attempt = |point: FaultPoint| {
        tried += 1;
        catch_unwind(AssertUnwindSafe(|| injector.assert_recovers_from(&point))).unwrap_or_else(
            |_| {
                faults.push(format!("{}: {}", case.name, format_point(&point)));
                eprintln!("FAULT {}", faults[faults.len() - 1]);
                true
            },
        )
    };
    points.into_iter().for_each(|point| _ = attempt(point));
    if injector.has_small_disk {
        // Increase the free space until the command is no longer affected.
        let mut pages = 0;
        while attempt(FaultPoint {
            fault: Fault::FullDisk,
            location: pages.to_string(),
        }) && pages < 200
        {
            pages += 1 + pages / 8;
        }
    }
    eprintln!(
        "sweep: {}: {} calls, {tried} points, {} faults",
        case.name,
        injector.calls.len(),
        faults.len()
    );
    (tried, faults)
}

#[test]
fn an_interrupted_command_reaches_the_same_final_state_when_run_again() {
    let named = std::env::var("SOAK_CASES").unwrap_or_default();
    let is_selected = |case: &&Case| match named.as_str() {
        "" => case.is_default,
        "all" => true,
        names => names.split(',').any(|name| name == case.name),
    };
    let (queue, results) = (
        Mutex::new(CASES.iter().filter(is_selected).zip(get_soak_seed()..)),
        Mutex::new(Vec::new()),
    );
    let take = || queue.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..get_soak_setting("THREADS", 1) {
            scope.spawn(|| {
                while let Some((case, seed)) = take() {
                    let result = sweep_case(case, &mut fastrand::Rng::with_seed(seed));
                    results.lock().unwrap().push(result);
                }
            });
        }
    });
    let (tried, faults): (Vec<_>, Vec<_>) = results.into_inner().unwrap().into_iter().unzip();
    eprintln!(
        "sweep: {} cases, {} points",
        tried.len(),
        tried.iter().sum::<usize>()
    );
    assert!(!tried.is_empty(), "SOAK_CASES names no case");
    assert_eq!(faults.concat(), Vec::<String>::new());
}
