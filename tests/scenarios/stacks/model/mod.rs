//! Random operations on stacks, against a model that knows only who wrote which line.
//!
//! `STACK_SEEDS=N` runs N seeds, and `STACK_FIRST_SEED` says where to begin.

mod attributes;
mod concurrent_writes;
mod ignored_files;
mod invariants;
mod lines;
mod stack_operations;
mod submodules;

use std::collections::{BTreeMap, BTreeSet};

use self::invariants::{LineKind, WrittenLine};
use self::lines::{Edits, Lines, SHARED};
use self::submodules::{Submodule, UnpushedCommit};
use crate::support::{TestEnvironment, TestUser};

const STEPS: usize = 36;

struct ExpectedSubtask {
    worktree: TestUser,
    parent: Option<String>,
    local: Edits,
    published: Option<Edits>,
    /// The lines of `local` that a reviewer has pushed since the last sync.
    unsynced_numbers: BTreeSet<usize>,
}

struct StackModel {
    environment: TestEnvironment,
    random: fastrand::Rng,
    trunk: Lines,
    subtasks: BTreeMap<String, ExpectedSubtask>,
    allocated_line_count: usize,
    written_lines: Vec<WrittenLine>,
    /// Trunk's submodules, by name.
    submodules: BTreeMap<String, Submodule>,
    unpushed_commits: Vec<UnpushedCommit>,
    /// The number of git calls in the last run of each command.
    git_call_counts: BTreeMap<String, usize>,
    concurrent_write_count: usize,
}

/// Adds `line` to the file at `path`, or removes it if it is there.
fn toggle_line(checkout: &TestUser, path: &str, line: &str) {
    let text = checkout.read_file(path);
    if text.contains(line) {
        checkout.write_file(path, text.replace(line, ""));
    } else {
        checkout.write_file(path, text + line);
    }
}

impl StackModel {
    fn new(seed: u64) -> Self {
        let mut model = Self {
            environment: TestEnvironment::with_auto_ci(),
            random: fastrand::Rng::with_seed(seed),
            trunk: Lines::new(),
            subtasks: BTreeMap::new(),
            allocated_line_count: 0,
            written_lines: Vec::new(),
            submodules: BTreeMap::new(),
            unpushed_commits: Vec::new(),
            git_call_counts: BTreeMap::new(),
            concurrent_write_count: 0,
        };
        let anchors: String = (0..4 * STEPS)
            .map(|number| format!("anchor {number}\n"))
            .collect();
        let uses_crlf = model.random.bool();
        model.push_change("main", |person| {
            person.write_file(SHARED, anchors);
            attributes::write_initial_files(person, uses_crlf);
            ignored_files::write_initial_files(person);
        });
        let agent = model.environment.get_agent();
        agent.run_git("pull -q --ff-only origin main");
        agent.write_file("../body.md", "Why.\n");
        ignored_files::write_included_file(&agent);
        concurrent_writes::install_git_wrapper(&agent);
        submodules::create_library(&agent);
        model
    }

    fn run_step(&mut self) {
        let Some(id) = self.choose_subtask() else {
            return self.start_subtask();
        };
        let (choice, is_published) = (self.random.u8(..32), self.subtasks[&id].published.is_some());
        println!("step {choice} on {id}");
        match choice {
            0..=2 if self.subtasks.len() < 4 => self.start_subtask(),
            3..=5 => self.publish_subtask(&id),
            6 => self.push_to_trunk(),
            7 if is_published => self.push_as_reviewer(&id),
            8 | 9 => self.sync_subtask(&id),
            10 => self.sync_stack(&id),
            11 | 12 => self.change_parent(&id),
            13 => self.land_stack_root(&id),
            14 => _ = self.environment.advance_in_other_clone(),
            15 => {
                self.edit_subtask(&id);
                self.subtasks[&id].worktree.commit_all_files("By hand");
            }
            16..=18 => self.write_ignored_file(&id),
            19 => self.toggle_ignore_rule(),
            20 | 21 => self.change_trunk_submodule(),
            22 => self.commit_in_submodule(&id),
            23 | 24 => self.append_changelog_entry(&id),
            25 | 26 => {
                self.push_changelog_entry();
                self.sync_subtask(&id);
            }
            27 => self.toggle_eol_conversion(),
            28 => self.edit_unmergeable_file(&id),
            _ => self.edit_subtask(&id),
        }
    }
}

#[test]
fn no_line_is_lost_or_revived() {
    let get_setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse::<u64>().unwrap());
    let first_seed = get_setting("STACK_FIRST_SEED", 1);
    for seed in first_seed..first_seed + get_setting("STACK_SEEDS", 1) {
        println!("seed {seed}");
        let mut model = StackModel::new(seed);
        for _ in 0..STEPS {
            model.run_step();
            model.assert_invariants();
        }
        while let Some(id) = model.choose_subtask() {
            let root_id = model.list_stack(&id).remove(0);
            model.publish_subtask(&root_id);
            model.land_stack_root(&root_id);
            model.assert_invariants();
        }
        // This removes the remaining worktrees.
        let agent = model.environment.get_agent();
        agent.run_workflow("admin advance").assert_success();
        model.assert_invariants();
        let is_ignored = |line: &&WrittenLine| line.kind == LineKind::Ignored;
        println!(
            "stacks: seed {seed}, {} concurrent writes, {} ignored files, {} unpushed submodule commits",
            model.concurrent_write_count,
            model.written_lines.iter().filter(is_ignored).count(),
            model.unpushed_commits.len(),
        );
    }
}
