use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;

use super::*;
use crate::model::merge_queue::{QueueRecord, QueueWait, RecordedEntry};
use crate::model::subtask_state::{CiState, CiSummary, ParentState, SubtaskState};
use crate::rules::ci::{EventFilter, evaluate_commit_ci};
use crate::rules::fixtures::{
    build_oid, build_policy, build_pull_request, build_pushed_commit, build_state, build_time,
    set_pull_request,
};

fn build_limits(batch_size: usize, max_parallel_checks: usize) -> QueueLimits {
    QueueLimits {
        batch_size,
        max_parallel_checks,
    }
}

/// One character for each prefix: `.` untested, `?` pending, `x` failed, `o` passed, and `|` untested with
/// `requires_tested_base`.
fn parse_prefixes(text: &str) -> Vec<Prefix> {
    let parse_prefix = |character| Prefix {
        result: match character {
            '?' => PrefixResult::Pending,
            'x' => PrefixResult::Failed,
            'o' => PrefixResult::Passed,
            _ => PrefixResult::Untested,
        },
        requires_tested_base: character == '|',
    };
    text.chars().map(parse_prefix).collect()
}

#[test]
fn the_next_step_follows_from_the_results_of_the_prefixes() {
    let merge = |count| QueueStep::Merge { count };
    let test = |lengths: &[usize]| QueueStep::Test {
        lengths: lengths.to_vec(),
    };
    let cases = [
        ("", 1, 10, test(&[])),
        (".....", 1, 3, test(&[1, 2, 3])),
        ("?.?..", 1, 3, test(&[2])),
        ("oo?o", 1, 10, merge(2)),
        (".ooo", 1, 10, test(&[1])),
        ("?x..", 1, 10, test(&[])),
        ("xooo", 1, 10, QueueStep::IsolateFirstEntry),
        (".......", 3, 10, test(&[3, 6, 7])),
        (".?.....", 3, 10, test(&[5, 7])),
        ("..o..o.", 3, 10, merge(6)),
        ("..?..o.", 3, 10, test(&[7])),
        ("...o", 3, 10, test(&[3])),
        (".........x", 10, 10, test(&[2, 4, 6, 8])),
        (".........x", 10, 1, test(&[5])),
        (".?.......x", 10, 10, test(&[])),
        (".o.o.x.x.x", 10, 10, merge(4)),
        ("..x", 10, 10, test(&[1, 2])),
        ("..|..", 10, 10, test(&[2, 5])),
        ("..|.o", 10, 10, test(&[2])),
    ];
    for (prefixes, batch_size, max_parallel_checks, expected) in cases {
        let limits = build_limits(batch_size, max_parallel_checks);
        let step = plan_queue(&parse_prefixes(prefixes), limits);
        assert_eq!(step, expected, "{prefixes} with batch_size {batch_size}");
    }
}

#[derive(Default)]
struct Simulation {
    trunk: Vec<usize>,
    round_count: usize,
    run_count: usize,
}

/// Drains a queue of `entry_count` entries. A tree is the list of its entries, and it fails if it contains one of
/// `failing_entries`. With `random`, each run finishes in a round with a probability of one half.
fn simulate_queue(
    entry_count: usize,
    failing_entries: &[usize],
    limits: QueueLimits,
    mut random: Option<&mut fastrand::Rng>,
) -> Simulation {
    let mut queue: Vec<usize> = (0..entry_count).collect();
    let mut results: BTreeMap<Vec<usize>, PrefixResult> = BTreeMap::new();
    let mut simulation = Simulation::default();
    while !queue.is_empty() {
        let length = queue.len().min(limits.get_max_prefix_length());
        let trees: Vec<_> = (1..=length)
            .map(|end| [&simulation.trunk, &queue[..end]].concat())
            .collect();
        results.retain(|tree, _| trees.contains(tree));
        let build_prefix = |tree| Prefix {
            result: *results.get(tree).unwrap_or(&PrefixResult::Untested),
            requires_tested_base: false,
        };
        let prefixes: Vec<_> = trees.iter().map(build_prefix).collect();
        match plan_queue(&prefixes, limits) {
            QueueStep::Merge { count } => {
                let mut untested_count = 0;
                for prefix in &prefixes[..count] {
                    let has_passed = prefix.result == PrefixResult::Passed;
                    untested_count = if has_passed { 0 } else { untested_count + 1 };
                    assert!(untested_count < limits.batch_size);
                }
                assert_eq!(untested_count, 0);
                simulation.trunk.extend(queue.drain(..count));
            }
            QueueStep::IsolateFirstEntry => {
                assert!(failing_entries.contains(&queue.remove(0)));
                simulation.run_count += 1;
            }
            QueueStep::Test { lengths } => {
                for length in lengths {
                    let previous = results.insert(trees[length - 1].clone(), PrefixResult::Pending);
                    assert_eq!(previous, None, "a tree is tested twice");
                    simulation.run_count += 1;
                }
                let mut pending_runs: Vec<_> = results.iter_mut().collect();
                pending_runs.retain(|(_, result)| **result == PrefixResult::Pending);
                assert!(!pending_runs.is_empty(), "the queue waits for nothing");
                for (tree, result) in pending_runs {
                    if random.as_mut().is_none_or(|random| random.bool()) {
                        *result = match tree.iter().any(|entry| failing_entries.contains(entry)) {
                            true => PrefixResult::Failed,
                            false => PrefixResult::Passed,
                        };
                    }
                }
                simulation.round_count += 1;
            }
        }
    }
    simulation
}

#[test]
fn twenty_entries_need_two_rounds_or_one_batch() {
    for (batch_size, expected) in [(1, (2, 20)), (20, (1, 1))] {
        let simulation = simulate_queue(20, &[], build_limits(batch_size, 10), None);
        assert_eq!((simulation.round_count, simulation.run_count), expected);
    }
}

#[test]
fn one_failure_among_twenty_is_found_in_five_rounds_and_twelve_runs() {
    for failing_entry in 0..20 {
        let simulation = simulate_queue(20, &[failing_entry], build_limits(20, 10), None);
        assert_eq!(simulation.trunk.len(), 19);
        assert!(simulation.round_count <= 5 && simulation.run_count <= 12);
    }
}

#[test]
fn exactly_the_passing_entries_are_merged_in_order_whenever_their_runs_finish() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let entry_count = random.usize(1..30);
        let limits = build_limits(random.usize(1..12), random.usize(1..12));
        let (failing_entries, passing_entries): (Vec<_>, Vec<_>) =
            (0..entry_count).partition(|_| random.usize(..6) == 0);
        let simulation = simulate_queue(entry_count, &failing_entries, limits, Some(&mut random));
        assert_eq!(simulation.trunk, passing_entries, "seed {seed}");
    }
}

fn build_entry(number: u64, parent_number: Option<u64>) -> SubtaskState {
    let mut state = build_state(|_| {});
    set_pull_request(&mut state, json!({ "number": number }));
    state.record.id = format!("sk-{number}").parse().unwrap();
    if let Some(parent_number) = parent_number {
        state.parent = ParentState::Open {
            id: format!("sk-{parent_number}").parse().unwrap(),
            branch: "parent".parse().unwrap(),
            tip: build_oid('0'),
        };
    }
    state
}

fn list_order(recorded_numbers: &[u64], subtasks: &[SubtaskState]) -> Vec<u64> {
    let build_recorded_entry = |number| RecordedEntry {
        subtask: format!("sk-{number}").parse().unwrap(),
        waits_for: QueueWait::OwnCi,
        batch: None,
        isolated_head: (number == &9).then(|| build_oid('a')),
    };
    let record = QueueRecord {
        entries: recorded_numbers.iter().map(build_recorded_entry).collect(),
        ..QueueRecord::default()
    };
    let entries = order_entries(&record, subtasks);
    let pull_requests = entries.iter().flat_map(|entry| &entry.pull_request);
    pull_requests.map(|pull| pull.number).collect()
}

#[test]
fn entries_keep_their_recorded_order_and_children_follow_their_parents() {
    let parents = [(1, Some(3)), (2, None), (3, None), (4, Some(1)), (9, None)];
    let mut subtasks = parents.map(|(number, parent)| build_entry(number, parent));
    assert_eq!(list_order(&[], &subtasks), [2, 3, 1, 4, 9]);
    assert_eq!(list_order(&[9, 4, 7, 3], &subtasks), [9, 3, 1, 4, 2]);

    subtasks[4].ci.state = CiState::Pending;
    assert_eq!(list_order(&[9], &subtasks), [2, 3, 1, 4, 9]);
    subtasks[0].ci.state = CiState::Pending;
    assert_eq!(list_order(&[], &subtasks), [2, 3, 9]);
    subtasks[1].changes_requested_by = vec!["person".into()];
    assert_eq!(list_order(&[2], &subtasks), [3, 9]);
}

#[test]
fn changes_of_the_policy_and_of_ci_land_alone() {
    for (path, expected) in [
        (".workflow.toml", true),
        (".github/workflows/ci.yml", true),
        (".github/actions/setup/action.yml", true),
        (".circleci/config.yml", true),
        (".github/workflows.md", false),
        ("docs/.workflow.toml", false),
    ] {
        assert_eq!(must_land_alone(path), expected, "{path}");
    }
}

/// `checks` is a list of `NAME=CONCLUSION`. The conclusion `-` means unfinished.
fn build_summary(checks: &str, required_names: &[String]) -> CiSummary {
    let checks: Vec<_> = checks
        .split_whitespace()
        .filter_map(|check| check.split_once('='))
        .map(|(name, value)| json!({ "name": name, "conclusion": (value != "-").then_some(value) }))
        .collect();
    let commit_ci = json!({ "oid": build_oid('a'), "checks": checks });
    let commit_ci = serde_json::from_value(commit_ci).unwrap();
    evaluate_commit_ci(&commit_ci, EventFilter::PullRequest, required_names)
}

#[test]
fn a_batch_passes_only_with_every_check_that_succeeded_on_an_entry() {
    use BatchResult::{Passed, Pending, Unstarted};
    let to_names = |text: &str| Vec::from_iter(text.split_whitespace().map(String::from));
    let failed = |text| BatchResult::Failed {
        names: to_names(text),
    };
    let not_run = |text| BatchResult::NotRun {
        names: to_names(text),
    };
    let mut policy = build_policy();
    policy.merge_queue.ignored_checks = to_names("title");
    // The batch's checks, the required names, its age in minutes, and the result.
    let cases = [
        ("a=SUCCESS b=SUCCESS", "", 0, Passed),
        ("a=SUCCESS b=SUCCESS title=FAILURE", "", 0, Passed),
        ("a=SUCCESS b=FAILURE", "a title", 0, Passed),
        ("a=SUCCESS b=SUCCESS c=FAILURE", "", 0, failed("c")),
        ("a=SUCCESS b=-", "", 30, Pending),
        ("a=SUCCESS b=-", "", 61, failed("b")),
        ("a=SUCCESS", "", 5, Pending),
        ("a=SUCCESS", "", 11, not_run("b")),
        ("a=SUCCESS b=SKIPPED", "", 0, not_run("b")),
        ("a=SKIPPED", "a", 0, not_run("a")),
        ("", "", 5, Unstarted),
        ("", "a", 5, Unstarted),
        ("", "", 11, not_run("a b")),
    ];
    for (checks, required_names, age_minutes, expected) in cases {
        let required_names = to_names(required_names);
        let entry_summaries = ["a=SUCCESS title=SUCCESS c=SKIPPED", "a=SUCCESS b=SUCCESS"]
            .map(|checks| build_summary(checks, &required_names));
        let mut expected_checks = ExpectedChecks::new(&policy);
        for summary in &entry_summaries {
            expected_checks.add_entry(summary);
        }
        let summary = build_summary(checks, &required_names);
        let result = expected_checks.evaluate_batch(&summary, Duration::from_mins(age_minutes));
        assert_eq!(result, expected, "{checks:?} after {age_minutes} minutes");
    }
}

#[test]
fn a_childs_pass_counts_only_if_its_parent_was_at_its_base() {
    let child = build_pull_request(json!({ "head": build_pushed_commit('c', "child", 10) }));
    // The parent's head, its force push as second, old head and new head, and the result for the base `b`.
    let cases = [
        ('b', None, true),
        ('d', None, false),
        ('d', Some((20, 'b', 'd')), true),
        ('d', Some((5, 'b', 'd')), false),
        ('b', Some((10, 'e', 'b')), true),
        ('d', Some((20, 'e', 'd')), false),
        ('b', Some((20, 'e', 'b')), false),
    ];
    for (head, force_push, expected) in cases {
        let events = force_push.map(|(second, old_head, new_head)| {
            json!({
                "__typename": "HeadRefForcePushedEvent", "createdAt": build_time(second),
                "beforeCommit": build_pushed_commit(old_head, "parent", 1),
                "afterCommit": { "oid": build_oid(new_head) },
            })
        });
        let parent = build_pull_request(
            json!({ "headRefOid": build_oid(head), "timelineItems": events.as_slice() }),
        );
        let actual = had_base_during_ci(&child, &parent, &build_oid('b'));
        assert_eq!(actual, expected, "{head} {force_push:?}");
    }
}
