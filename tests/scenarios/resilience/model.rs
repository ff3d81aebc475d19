//! Agents, people and runners act at random, and after every action the specification's guarantees must hold.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::Value;

use super::{OPEN, get_soak_seed, get_soak_setting};
use crate::support::{TestEnvironment, TestUser, get_worktree_path};

/// Everyone edits this file, which is what brings conflicts about.
const SHARED: &str = "README.md";
const MAX_ACTIVE_SUBTASKS: usize = 4;
/// The codes that an action may fail with. Any other code fails the test.
const ALLOWED_FAILURE_CODES: [&str; 7] = [
    "STATE_CONFLICT",
    "SYNC_CONFLICT",
    "SYNC_REQUIRED",
    "CHECK_REQUIRED",
    "CHECK_FAILED",
    "EMPTY_CHANGE",
    "INVALID_ARGUMENT",
];

/// The expected state of a SubTask. Each has a file that only its agent writes, with a new text every time.
struct ExpectedSubtask {
    worktree: TestUser,
    clone: usize,
    written: String,
    checked: BTreeSet<String>,
    approved: BTreeSet<String>,
    /// Its text on trunk.
    landed: Option<String>,
    discarded: bool,
}

impl ExpectedSubtask {
    fn get_file_path(&self) -> String {
        format!("own/{}.txt", self.worktree.get_subtask_id())
    }

    fn is_active(&self) -> bool {
        self.landed.is_none() && !self.discarded
    }
}

struct Model {
    environment: TestEnvironment,
    random: fastrand::Rng,
    clones: Vec<TestUser>,
    runner: TestUser,
    subtasks: Vec<ExpectedSubtask>,
    trunk: String,
    history: Vec<String>,
}

impl Drop for Model {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.history.join("\n"));
        }
    }
}

impl Model {
    fn run_workflow(&mut self, user: &TestUser, line: &str) -> Value {
        let data = user.run_workflow(line).envelope["data"].take();
        self.history.push(format!(
            "{}: {line} => {} {}",
            user.get_subtask_id(),
            data["code"],
            data["next"]
        ));
        assert!(
            data["code"]
                .as_str()
                .is_none_or(|code| ALLOWED_FAILURE_CODES.contains(&code)),
            "{data:#}"
        );
        assert!(
            data["actions"]
                .as_array()
                .into_iter()
                .flatten()
                .all(|it| it["action"] != "failed"),
            "{data:#}"
        );
        data
    }

    fn generate_unique_text(&mut self) -> String {
        format!("{}\n", self.random.u64(..))
    }

    fn start_subtask(&mut self, parent: Option<usize>) {
        let clone = self.random.usize(..self.clones.len());
        let requires = parent
            .map(|parent| {
                format!(
                    "--requires {}",
                    self.subtasks[parent].worktree.get_subtask_id()
                )
            })
            .unwrap_or_default();
        let line = format!(
            "start --task TASK-42 --type feature --title 'Change {}' {requires}",
            self.history.len()
        );
        let started = self.run_workflow(&self.clones[clone].clone(), &line);
        if started["code"].is_null() {
            let worktree = self.clones[clone].with_directory(get_worktree_path(&started));
            assert!(
                self.subtasks
                    .iter()
                    .all(|subtask| subtask.worktree.get_subtask_id() != worktree.get_subtask_id())
            );
            worktree.write_file("pr.md", "Why and how.\n");
            let (written, checked, approved) = Default::default();
            self.subtasks.push(ExpectedSubtask {
                worktree,
                clone,
                written,
                checked,
                approved,
                landed: None,
                discarded: false,
            });
            self.edit_files(self.subtasks.len() - 1);
        }
    }

    fn edit_files(&mut self, index: usize) {
        let text = self.generate_unique_text();
        let subtask = &mut self.subtasks[index];
        subtask.worktree.write_file(&subtask.get_file_path(), &text);
        self.history.push(format!(
            "{}: edits its file",
            subtask.worktree.get_subtask_id()
        ));
        subtask.written = text;
    }

    /// Runs an agent's command, or performs the action for a keyword of `next`.
    fn run_next_action(&mut self, index: usize, step: &str) -> Value {
        let worktree = self.subtasks[index].worktree.clone();
        if step == "resolve_conflict" {
            worktree.write_file(SHARED, self.generate_unique_text());
            return self.run_workflow(&worktree, "sync");
        }
        let data = self.run_workflow(&worktree, step);
        if step == "check" && data["code"].is_null() {
            let subtask = &mut self.subtasks[index];
            subtask.checked.insert(subtask.written.clone());
        }
        data
    }

    /// This is meant to undo the edits made since the conflict began, which a snapshot must then hold.
    fn abort_sync(&mut self, index: usize) {
        let aborted = self.run_next_action(index, "sync --abort")["code"].is_null();
        let subtask = &mut self.subtasks[index];
        let restored = subtask.worktree.read_file(&subtask.get_file_path());
        if aborted && restored != subtask.written {
            let latest = subtask
                .worktree
                .run_workflow("admin restore")
                .assert_success()["snapshots"]
                .as_array()
                .unwrap()
                .last()
                .cloned();
            let kept = subtask.worktree.run_git(&format!(
                "show {}:{}",
                latest.unwrap()["snapshot"],
                subtask.get_file_path()
            ));
            assert_eq!(
                kept + "\n",
                std::mem::replace(&mut subtask.written, restored)
            );
        }
    }

    fn run_gate(&mut self, index: usize, gate: &str) {
        let subtask = &self.subtasks[index];
        let shown = self.get_origin_user().run_shell(&format!(
            "git show {}:{} || true",
            subtask.worktree.get_branch(),
            subtask.get_file_path()
        ));
        let (person, line) = (
            self.environment.get_human(),
            format!("gate {gate} {}", subtask.worktree.get_subtask_id()),
        );
        if self.run_workflow(&person, &line)["code"].is_null() && gate == "approve" {
            self.subtasks[index].approved.insert(shown + "\n");
        }
    }

    fn get_origin_user(&self) -> TestUser {
        self.runner
            .with_directory(self.environment.directory.join("origin.git"))
    }

    /// Does the first thing that `status` asks of anyone. Returns the SubTask if its own agent acted.
    fn run_first_next_action(&mut self, index: usize) -> Option<usize> {
        let status = self.run_next_action(index, "status");
        let steps = status["next"]
            .as_array()
            .unwrap()
            .iter()
            .map(|step| step["command"].as_str().unwrap());
        let is_idle = |step: &&str| {
            step.starts_with("status")
                || step.starts_with("review show")
                || step.starts_with("start")
        };
        match steps.into_iter().find(|step| {
            !is_idle(step) && !["write_body", "edit_files", "human_review"].contains(step)
        }) {
            Some(step) if step.starts_with("gate") => {
                self.run_gate(index, step.split(' ').nth(1).unwrap())
            }
            Some(step) if step != "admin advance" => {
                self.run_next_action(index, step);
                return Some(index);
            }
            _ => _ = self.run_workflow(&self.runner.clone(), "admin advance"),
        }
        None
    }

    /// Returns the SubTask whose files the action may change.
    fn run_random_action(&mut self) -> Option<usize> {
        let active: Vec<usize> = (0..self.subtasks.len())
            .filter(|&index| self.subtasks[index].is_active())
            .collect();
        let (Some(&index), Some(&other)) =
            (self.random.choice(&active), self.random.choice(&active))
        else {
            self.start_subtask(None);
            return None;
        };
        let worktree = self.subtasks[index].worktree.clone();
        match self.random.u32(..40) {
            0..=1 if active.len() < MAX_ACTIVE_SUBTASKS => self.start_subtask(None),
            2..=4 if active.len() < MAX_ACTIVE_SUBTASKS => self.start_subtask(Some(other)),
            5..=6 => self.edit_files(index),
            7..=8 => worktree.write_file(SHARED, self.generate_unique_text()),
            9..=10 => _ = self.run_next_action(index, "sync"),
            11 => self.abort_sync(index),
            12..=13 => {
                _ = self.run_next_action(
                    index,
                    &format!(
                        "stack --requires {}",
                        self.subtasks[other].worktree.get_subtask_id()
                    ),
                )
            }
            14 => _ = self.run_next_action(index, "stack --clear"),
            15 => _ = self.run_next_action(index, OPEN),
            16 => {
                _ = self.run_next_action(
                    index,
                    &format!(
                        "review update --revision rv-{}",
                        self.random.clone().u32(1..4)
                    ),
                )
            }
            17 => {
                _ = worktree
                    .run_workflow(&format!("gate approve {}", worktree.get_subtask_id()))
                    .assert_failure("HUMAN_REQUIRED")
            }
            18 => self.run_gate(index, "approve"),
            19..=20 => {
                let (file, text) = (
                    if self.random.bool() {
                        SHARED
                    } else {
                        "news.txt"
                    },
                    self.generate_unique_text(),
                );
                self.history
                    .push(format!("a person pushes {file} to trunk"));
                self.environment.push_files("main", &[(file, &text)]);
            }
            21..=22 => {
                let clone = self.random.choice(&self.clones).unwrap().clone();
                self.run_workflow(&clone, "admin advance");
                return None;
            }
            23 if self.random.bool() => {
                let person = self
                    .environment
                    .get_human()
                    .with_directory(&self.clones[self.subtasks[index].clone].directory);
                let discarded = self.run_workflow(
                    &person,
                    &format!("admin discard {}", worktree.get_subtask_id()),
                );
                let subtask = &mut self.subtasks[index];
                subtask.discarded = true;
                let kept = person.run_git(&format!(
                    "show {}:{}",
                    discarded["snapshot"].as_str().unwrap(),
                    subtask.get_file_path()
                ));
                assert_eq!(kept + "\n", subtask.written);
            }
            _ => return self.run_first_next_action(index),
        }
        Some(index)
    }

    fn read_worktree_files(&self) -> Vec<Option<BTreeMap<PathBuf, Vec<u8>>>> {
        self.subtasks
            .iter()
            .map(|subtask| {
                subtask
                    .worktree
                    .directory
                    .exists()
                    .then(|| subtask.worktree.read_all_files(&[".git"]))
            })
            .collect()
    }

    /// Trunk gains only what a person approved, one SubTask a commit, and each SubTask once.
    fn check_trunk(&mut self) {
        let news = self
            .environment
            .run_origin_git(&format!("log --reverse --format=%H%s {}..main", self.trunk));
        for (commit, subject) in news.lines().map(|line| line.split_at(40)) {
            self.trunk = commit.into();
            let Some(subtask) = self
                .subtasks
                .iter_mut()
                .find(|it| subject.starts_with(&format!("[{}]", it.worktree.get_subtask_id())))
            else {
                continue;
            };
            let text = self
                .environment
                .run_origin_git(&format!("show {commit}:{}", subtask.get_file_path()))
                + "\n";
            assert!(
                subtask.is_active() && subtask.approved.contains(&text),
                "{subject} landed without its approval"
            );
            assert_eq!(
                self.environment
                    .run_origin_git(&format!("diff --name-only {commit}^ {commit} -- own pr.md")),
                subtask.get_file_path()
            );
            assert!(
                !self
                    .environment
                    .run_origin_git(&format!("show {commit}:{SHARED}"))
                    .contains("<<<<<<<")
            );
            subtask.landed = Some(text);
        }
    }

    fn run_step(&mut self, action: impl FnOnce(&mut Self) -> Option<usize>) {
        let before = self.read_worktree_files();
        let acted = action(self);
        self.check_trunk();
        for (index, (before, after)) in before.iter().zip(self.read_worktree_files()).enumerate() {
            let (subtask, id) = (
                &self.subtasks[index],
                self.subtasks[index].worktree.get_subtask_id(),
            );
            if after.is_some() {
                assert!(
                    acted == Some(index) || *before == after,
                    "another's action changed the files of {id}"
                );
                assert_eq!(
                    subtask.worktree.read_file(&subtask.get_file_path()),
                    subtask.written,
                    "{id} lost an edit"
                );
            } else {
                assert!(
                    subtask.discarded || subtask.landed.as_ref() == Some(&subtask.written),
                    "{id} went with its work"
                );
            }
        }
        if let Some(subtask) = acted.map(|index| &self.subtasks[index]) {
            let published = self.get_origin_user().run_shell(&format!(
                "git show {}:{} || true",
                subtask.worktree.get_branch(),
                subtask.get_file_path()
            ));
            assert!(
                published.is_empty() || subtask.checked.contains(&(published + "\n")),
                "unchecked work was published"
            );
        }
    }

    /// Whatever state the actions have led to, following `next` lands everything.
    fn land_all_subtasks(&mut self) {
        for _ in 0..20 * MAX_ACTIVE_SUBTASKS {
            for index in 0..self.subtasks.len() {
                if self.subtasks[index].is_active() {
                    self.run_step(|model| model.run_first_next_action(index));
                }
            }
        }
        if let Some(subtask) = self.subtasks.iter().find(|subtask| subtask.is_active()) {
            panic!(
                "following next leads nowhere: {:#}",
                subtask.worktree.get_status()
            );
        }
    }
}

#[test]
fn the_guarantees_hold_under_random_actions() {
    let (mut commands, mut landed, steps) = (0, 0, get_soak_setting("STEPS", 25));
    for seed in get_soak_seed()..get_soak_seed() + get_soak_setting("RUNS", 1) {
        let environment = TestEnvironment::new();
        environment.set_option("auto-ci", "success");
        let clones = vec![
            environment.get_agent(),
            environment.get_user_in_clone("agent", "other"),
        ];
        let (runner, trunk) = (
            environment.get_user_in_clone("runner", "ci"),
            environment.run_origin_git("rev-parse main"),
        );
        let untouched: Vec<_> = clones.iter().map(TestUser::get_checkout_state).collect();
        let (random, history) = (
            fastrand::Rng::with_seed(seed),
            vec![format!("SOAK_SEED={seed}")],
        );
        let mut model = Model {
            environment,
            random,
            clones,
            runner,
            subtasks: Vec::new(),
            trunk,
            history,
        };
        (0..steps).for_each(|_| model.run_step(Model::run_random_action));
        model.land_all_subtasks();

        assert_eq!(
            model
                .clones
                .iter()
                .map(TestUser::get_checkout_state)
                .collect::<Vec<_>>(),
            untouched
        );
        let pulls = model.environment.get_remote_state().1["pulls"].take();
        let heads: Vec<_> = pulls
            .as_object()
            .unwrap()
            .values()
            .map(|pull| pull["head"].to_string())
            .collect();
        assert_eq!(
            heads.iter().collect::<BTreeSet<_>>().len(),
            heads.len(),
            "a SubTask has two pull requests"
        );
        commands += model
            .history
            .iter()
            .filter(|line| line.contains(" => "))
            .count();
        landed += model
            .subtasks
            .iter()
            .filter(|subtask| subtask.landed.is_some())
            .count();
        eprintln!(
            "model: up to seed {seed}, {steps} random actions each, {commands} commands, {landed} landed"
        );
    }
}
