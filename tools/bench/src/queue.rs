//! The rounds and runs of CI that the built-in merge queue needs, from when every entry is approved and passing.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::fixtures::{self, Change};
use crate::measure::{Pass, measure};
use crate::options::Options;
use crate::replicas::replicate_change;
use crate::report::{Row, Table, megabytes, milliseconds};
use crate::repository::Size;
use crate::shell::{Shell, text};
use crate::world::World;

const MAX_ROUNDS: usize = 30;
const FAILING_FILE: &str = "queue/13.txt";
const TRUNK_FILE: &str = "news.txt";

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Independent,
    /// `FAILING_FILE` fails CI together with `TRUNK_FILE`.
    OneFailing,
    /// Each child rewrites its parent's line.
    Stack,
    /// Each change also adds a line at the end of the changelog.
    Changelog,
}

struct Case {
    name: &'static str,
    shape: Shape,
    entry_count: usize,
    batch_size: usize,
    has_required_checks: bool,
    /// The most rounds and runs.
    target: Option<(usize, usize)>,
}

const INDEPENDENT: Case = Case {
    name: "independent changes",
    shape: Shape::Independent,
    entry_count: 20,
    batch_size: 1,
    has_required_checks: false,
    target: Some((2, 20)),
};

const CASES: [Case; 6] = [
    INDEPENDENT,
    Case {
        name: "one batch",
        batch_size: 20,
        target: Some((1, 1)),
        ..INDEPENDENT
    },
    Case {
        name: "failing entry in one batch",
        shape: Shape::OneFailing,
        batch_size: 20,
        target: Some((5, 12)),
        ..INDEPENDENT
    },
    Case {
        name: "stack",
        shape: Shape::Stack,
        entry_count: 10,
        target: Some((0, 9)),
        ..INDEPENDENT
    },
    Case {
        name: "required checks on a stack",
        shape: Shape::Stack,
        entry_count: 10,
        has_required_checks: true,
        target: None,
        ..INDEPENDENT
    },
    Case {
        name: "changelog lines",
        shape: Shape::Changelog,
        entry_count: 6,
        target: None,
        ..INDEPENDENT
    },
];

pub fn build_count_table(options: &Options) -> Table {
    let mut table = Table::new(
        "The merge queue",
        "A round is one wait for CI, and a run is one new head. Nobody approves again, and no agent acts.",
        "Case | Entries | `batch_size` | Merged | Rounds | Runs | Target",
    );
    for case in CASES.iter().filter(|case| options.wants(case.name)) {
        table.add(case.name, || Ok(vec![measure_case(options, case)?]));
    }
    table
}

pub fn build_planning_table(options: &Options) -> Table {
    let mut table = Table::new(
        "Planning a batch",
        "The pass that opens one batch of all entries, in a new clone of 20,000 files.",
        "Case | Entries | CPU time | CPU time per entry | Processes | Peak MB",
    );
    if options.wants("planning") {
        for entry_count in [25, 100] {
            table.add("planning", || {
                Ok(vec![measure_planning(options, entry_count)?])
            });
        }
    }
    table
}

struct Queue {
    world: World,
    runner: Shell,
    reported_heads: HashSet<String>,
    passed_trees: HashSet<String>,
}

impl Queue {
    fn create(options: &Options, case: &Case) -> Result<Self> {
        let world = World::new(options, "queue", Size::Small)?;
        world.control("set", "auto-ci off")?;
        if case.has_required_checks {
            world.control("set", "required-checks build")?;
        }
        push_policy(&world, case.batch_size)?;
        let mut parent = None;
        for index in 0..case.entry_count {
            let change = create_approved_change(&world, case.shape, index, parent.as_ref())?;
            parent = (case.shape == Shape::Stack).then_some(change);
        }
        let mut queue = Self {
            runner: world.clone_as("runner")?,
            world,
            reported_heads: HashSet::new(),
            passed_trees: HashSet::new(),
        };
        queue.report_ci(case.shape)?;
        if case.shape != Shape::Stack {
            let news = (TRUNK_FILE.into(), "news\n".into());
            queue.world.push_to_trunk(&[news])?;
        }
        Ok(queue)
    }

    /// Reports on each new head of an open pull request. Returns whether there was any.
    fn report_ci(&mut self, shape: Shape) -> Result<bool> {
        let origin = &self.world.origin;
        let mut has_reported = false;
        for pull in list_values(&self.world.github()?["pulls"]) {
            let head = text(&pull["head_oid"])?;
            if !pull["closed"].is_null() || !self.reported_heads.insert(head.clone()) {
                continue;
            }
            let files = origin.run(&format!("git ls-tree {head} {FAILING_FILE} {TRUNK_FILE}"))?;
            let outcome = if shape == Shape::OneFailing && files.lines().count() == 2 {
                "failure"
            } else {
                let tree = origin.commit(&format!("{head}^{{tree}}"))?;
                self.passed_trees.insert(tree);
                "success"
            };
            self.world.control("ci", &format!("{head} {outcome}"))?;
            has_reported = true;
        }
        Ok(has_reported)
    }

    /// The number of commits that were ever the head of a branch other than trunk.
    fn count_heads(&self) -> Result<usize> {
        let github = self.world.github()?;
        let suites = list_values(&github["suites"]);
        Ok(suites.filter(|suite| suite["branch"] != "main").count())
    }
}

fn push_policy(world: &World, batch_size: usize) -> Result<()> {
    let policy = format!("[merge_queue]\nbatch_size = {batch_size}\n");
    world.push_to_trunk(&[
        (".workflow.toml".into(), policy),
        ("CHANGELOG.md".into(), "# Changes\n\n".into()),
    ])
}

fn list_values(object: &Value) -> impl Iterator<Item = &Value> {
    object.as_object().into_iter().flat_map(|map| map.values())
}

fn create_approved_change(
    world: &World,
    shape: Shape,
    index: usize,
    parent: Option<&Change>,
) -> Result<Change> {
    let number = world.number();
    let requires = parent.map_or(String::new(), |parent| {
        format!("--requires {}", parent.id())
    });
    let agent = world.agent.with("CI", "true");
    let started = agent.workflow(&format!("{} {requires}", fixtures::start_line(number)))?;
    let change = Change::of_subtask(world, number, &started)?;
    let line = format!("- change {index}\n");
    change
        .worktree
        .append(&format!("queue/{index}.txt"), &line)?;
    match shape {
        Shape::Stack => std::fs::write(change.worktree.dir.join("stack.txt"), &line)?,
        Shape::Changelog => change.worktree.append("CHANGELOG.md", &line)?,
        Shape::Independent | Shape::OneFailing => {}
    }
    fixtures::publish(world, &change)?;
    let pull_number = &world.pull(&change.branch)?["number"];
    world.human.run(&format!("gh pr ready {pull_number}"))?;
    world
        .human
        .run(&format!("gh pr review --approve {pull_number}"))?;
    Ok(change)
}

fn measure_case(options: &Options, case: &Case) -> Result<Row> {
    let mut queue = Queue::create(options, case)?;
    let start_commit = queue.world.trunk()?;
    let initial_head_count = queue.count_heads()?;
    let mut round_count = 0;
    loop {
        queue.runner.workflow("admin advance")?;
        if !queue.report_ci(case.shape)? {
            break;
        }
        round_count += 1;
        ensure!(round_count < MAX_ROUNDS, "the queue does not drain");
    }
    let run_count = queue.count_heads()? - initial_head_count;

    let origin = &queue.world.origin;
    let trees = origin.run(&format!("git log --format=%T {start_commit}..main"))?;
    let merged_count = trees.lines().count();
    let tested_count = if case.batch_size == 1 {
        merged_count
    } else {
        1
    };
    let mut tested_trees = trees.lines().take(tested_count);
    ensure!(
        tested_trees.all(|tree| queue.passed_trees.contains(tree)),
        "trunk has a tree that did not pass CI"
    );
    let expected_count = case.entry_count - usize::from(case.shape == Shape::OneFailing);
    let is_within_target = case
        .target
        .is_none_or(|(rounds, runs)| round_count <= rounds && run_count <= runs);
    let target = match case.target {
        Some((rounds, runs)) => format!("{rounds}, {runs}"),
        None => "all merged".into(),
    };
    let verdict = match is_within_target && merged_count == expected_count {
        true => "met",
        false => "**missed**",
    };
    let counts = [
        case.entry_count,
        case.batch_size,
        merged_count,
        round_count,
        run_count,
    ];
    let mut row = vec![case.name.to_owned()];
    row.extend(counts.map(|count| count.to_string()));
    row.push(format!("{target}, {verdict}"));
    Ok(row)
}

fn measure_planning(options: &Options, entry_count: usize) -> Result<Row> {
    let size = *options.sizes(&[Size::Large]).first().context("no size")?;
    let world = World::new(options, "planning", size)?;
    push_policy(&world, entry_count)?;
    // A full checkout for the template would only add set-up time. The runner's clone is complete.
    world.agent.run("git sparse-checkout set queue")?;
    let template = create_approved_change(&world, Shape::Independent, 0, None)?;
    replicate_change(&world, &template, entry_count - 1)?;
    world.push_to_trunk(&[(TRUNK_FILE.into(), "news\n".into())])?;
    world.control("set", "auto-ci off")?;
    let runner = world.clone_as("runner")?;
    let (cost, result) = measure(&world, Pass::Probe, |meter| {
        meter.workflow(&runner, "admin advance")
    })?;
    let duration = cost.cpu_time;
    let action = &result["actions"][0];
    ensure!(
        action["action"] == "batch_opened"
            && text(&action["detail"])?.split(',').count() == entry_count,
        "no batch of {entry_count} entries was opened: {result}"
    );
    Ok(vec![
        "planning".into(),
        entry_count.to_string(),
        milliseconds(duration),
        milliseconds(duration / u32::try_from(entry_count)?),
        cost.spawns.to_string(),
        megabytes(cost.peak_kib),
    ])
}
