//! Many agents in several clones run full lifecycles, in stacks, while trunk moves and two runners advance.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{OPEN, get_soak_seed, get_soak_setting};
use crate::support::{TestEnvironment, TestUser, get_worktree_path};

#[derive(Default)]
struct AgentProgress {
    started: OnceLock<()>,
    /// Its SubTask, once that has a review.
    opened: OnceLock<String>,
}

struct ConcurrencyTest {
    environment: TestEnvironment,
    agents: Vec<AgentProgress>,
    clones: Vec<TestUser>,
    command_count: AtomicU64,
    has_ended: AtomicBool,
}

/// Of every four agents, three form a stack.
fn get_parent_index(index: usize) -> Option<usize> {
    matches!(index % 4, 1 | 2).then(|| index - 1)
}

fn get_file_path(index: usize) -> String {
    format!("crowd/{index}.txt")
}

/// Stops the other threads' waits when one thread panics.
struct EndOnPanic<'a>(&'a AtomicBool);

impl Drop for EndOnPanic<'_> {
    fn drop(&mut self) {
        self.0.fetch_or(std::thread::panicking(), SeqCst);
    }
}

impl ConcurrencyTest {
    fn run_workflow(&self, user: &TestUser, line: &str) -> Value {
        self.command_count.fetch_add(1, SeqCst);
        let result = user.run_workflow(line).assert_success();
        let mut actions = result["actions"].as_array().into_iter().flatten();
        assert!(
            actions.all(|action| action["action"] != "failed"),
            "`{line}`: {result:#}"
        );
        result
    }

    fn wait_for<'a, T>(&self, cell: &'a OnceLock<T>) -> &'a T {
        while cell.get().is_none() {
            assert!(!self.has_ended.load(SeqCst), "another thread has failed");
            std::thread::sleep(Duration::from_millis(50));
        }
        cell.wait()
    }

    /// The one refusal that is not contention: the parent has moved on, and `next` is `sync`.
    fn publish_change(&self, worktree: &TestUser, line: &str) -> Value {
        for _ in 0..10 {
            self.command_count.fetch_add(2, SeqCst);
            let checked = worktree.run_workflow("check");
            let reply = if checked.envelope["type"] == "success" {
                worktree.run_workflow(line)
            } else {
                checked
            };
            if reply.envelope["data"]["code"] != "SYNC_REQUIRED" {
                return reply.assert_success();
            }
            self.run_workflow(worktree, "sync");
        }
        panic!("`{line}` goes round in circles");
    }

    fn run_agent_lifecycle(&self, index: usize) {
        let (progress, clone) = (
            &self.agents[index],
            &self.clones[(index + index / 4) % self.clones.len()],
        );
        let requires = get_parent_index(index)
            .map(|parent| format!("--requires {}", self.wait_for(&self.agents[parent].opened)));
        let start = format!("start --task TASK-{index} --type feature --title 'Change {index}'");
        let worktree = clone.with_directory(get_worktree_path(
            &self.run_workflow(clone, &format!("{start} {}", requires.unwrap_or_default())),
        ));
        progress.started.set(()).unwrap();
        worktree.write_file(&get_file_path(index), "first\n");
        worktree.write_file("pr.md", "Why and how.\n");
        self.publish_change(&worktree, OPEN);
        progress
            .opened
            .set(worktree.get_subtask_id().into())
            .unwrap();

        let thread = self.run_workflow(
            &worktree,
            "review comment --revision rv-1 --level R --body Wrong.",
        )["thread"]
            .take();
        worktree.write_file(&get_file_path(index), format!("approved {index}\n"));
        self.run_workflow(&worktree, "sync");
        assert_eq!(
            self.publish_change(&worktree, "review update --revision rv-1")["revision"],
            "rv-2"
        );
        self.run_workflow(
            &worktree,
            &format!("review resolve --revision rv-2 --thread {thread}"),
        );
        if let Some(child) = self
            .agents
            .get(index + 1)
            .filter(|_| get_parent_index(index + 1).is_some())
        {
            self.wait_for(&child.started);
        }
        let person = self
            .environment
            .get_human()
            .with_directory(&clone.directory);
        self.run_workflow(
            &person,
            &format!("gate ready {}", worktree.get_subtask_id()),
        );
        self.run_workflow(
            &person,
            &format!("gate approve {} --revision rv-2", worktree.get_subtask_id()),
        );
    }

    fn push_trunk_commits(&self, person: &TestUser, moves: usize) {
        let mut random = fastrand::Rng::with_seed(get_soak_seed());
        for index in 0..moves {
            std::thread::sleep(Duration::from_millis(
                random.u64(0..200 * self.agents.len() as u64),
            ));
            person.write_file(&format!("news/{index}.txt"), "news\n");
            person.run_git("add -A");
            person.run_git("commit -q -m 'A change by hand'");
            let push = || {
                person
                    .build_command("git", "push -q origin HEAD:main")
                    .output()
                    .unwrap()
                    .status
                    .success()
            };
            while !self.has_ended.load(SeqCst) && !push() {
                person.run_git("pull -q --rebase origin main");
            }
        }
    }

    fn list_landed_subtasks(&self) -> Vec<String> {
        let subjects = self
            .environment
            .run_origin_git("log --reverse --format=%s main");
        subjects
            .lines()
            .filter(|subject| subject.starts_with('['))
            .map(Into::into)
            .collect()
    }

    fn assert_final_state(&self, moves: usize) {
        let (environment, landed) = (&self.environment, self.list_landed_subtasks());
        let ids: Vec<&String> = self
            .agents
            .iter()
            .map(|progress| progress.opened.wait())
            .collect();
        assert_eq!(
            (ids.iter().collect::<BTreeSet<_>>().len(), landed.len()),
            (ids.len(), ids.len())
        );
        let place = |index: usize| {
            landed
                .iter()
                .position(|it| *it == format!("[{}] Change {index}", ids[index]))
                .unwrap()
        };
        let trail = self.run_workflow(
            &environment.get_user_in_clone("agent", "auditor"),
            "admin audit --limit 100000",
        )["events"]
            .take();
        for (index, id) in ids.iter().enumerate() {
            assert!(get_parent_index(index).is_none_or(|parent| place(parent) < place(index)));
            assert_eq!(
                environment.run_origin_git(&format!("show main:{}", get_file_path(index))),
                format!("approved {index}")
            );
            assert_eq!(
                environment
                    .run_origin_git(&format!("log --format=%s main -- {}", get_file_path(index))),
                landed[place(index)]
            );
            let events = trail
                .as_array()
                .unwrap()
                .iter()
                .filter(|event| event["subject"] == **id);
            let events: Vec<_> = events
                .map(|it| format!("{} {}", it["event"], it["detail"]).replace('"', ""))
                .collect();
            for expected_event in [
                "checked rv-1",
                "checked rv-2",
                "ready",
                "approved",
                "merged",
            ] {
                assert!(
                    events.iter().any(|event| event.starts_with(expected_event)),
                    "{id} lacks `{expected_event}`: {events:?}"
                );
            }
        }
        assert_eq!(
            environment
                .list_files("main")
                .iter()
                .filter(|path| path.starts_with("news/"))
                .count(),
            moves
        );
        assert_eq!(
            environment.get_remote_state().1["pulls"]
                .as_object()
                .unwrap()
                .len(),
            ids.len()
        );
        assert_eq!(
            environment.run_origin_git("for-each-ref refs/heads/feature refs/workflow/subtasks"),
            ""
        );
        for clone in &self.clones {
            assert_eq!(
                clone.run_git("for-each-ref refs/heads/feature refs/workflow/local/workspaces"),
                ""
            );
            assert_eq!(clone.run_git("worktree list").lines().count(), 1);
            clone.run_git("fsck --no-dangling");
        }
    }
}

#[test]
fn concurrent_agents_land_every_approved_change_exactly_once() {
    let (environment, agents, began) = (
        TestEnvironment::new(),
        get_soak_setting("AGENTS", 4) as usize,
        Instant::now(),
    );
    environment.set_option("auto-ci", "success");
    let clones = (0..get_soak_setting("CLONES", 2))
        .map(|index| environment.get_user_in_clone("agent", &format!("clone-{index}")))
        .collect();
    let runners = ["runner-0", "runner-1"].map(|name| {
        environment
            .get_user_in_clone("runner", name)
            .with_env("GITHUB_ACTIONS", "true")
    });
    let (mover, moves) = (
        environment.get_user_in_clone("human", "by-hand"),
        agents / 4 + 1,
    );
    let members = (0..agents).map(|_| AgentProgress::default()).collect();
    let test = &ConcurrencyTest {
        environment,
        agents: members,
        clones,
        command_count: 0.into(),
        has_ended: false.into(),
    };

    std::thread::scope(|scope| {
        for runner in &runners {
            scope.spawn(move || {
                let _end = EndOnPanic(&test.has_ended);
                while !test.has_ended.load(SeqCst) {
                    let began = Instant::now();
                    test.run_workflow(runner, "admin advance");
                    // In proportion, so that the runners do not take more of a slow machine.
                    std::thread::sleep((began.elapsed() * 2).min(Duration::from_secs(5)));
                }
            });
        }
        let act = |index| {
            let mover = &mover;
            scope.spawn(move || {
                let _end = EndOnPanic(&test.has_ended);
                if index < agents {
                    test.run_agent_lifecycle(index)
                } else {
                    test.push_trunk_commits(mover, moves)
                }
            })
        };
        let _end = EndOnPanic(&test.has_ended);
        (0..=agents)
            .map(act)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        let deadline = Instant::now() + Duration::from_secs(120 + 15 * agents as u64);
        while !test.has_ended.load(SeqCst) && test.list_landed_subtasks().len() < agents {
            assert!(
                Instant::now() < deadline,
                "stuck: {:#}",
                runners[0].run_workflow("status").envelope
            );
            std::thread::sleep(Duration::from_millis(500));
        }
        test.has_ended.store(true, SeqCst);
    });
    runners
        .iter()
        .chain(&test.clones)
        .for_each(|clone| _ = test.run_workflow(clone, "admin advance"));
    test.assert_final_state(moves);
    let (commands, seconds) = (test.command_count.load(SeqCst), began.elapsed().as_secs());
    eprintln!(
        "concurrency: {agents} agents in {} clones, {commands} commands, {seconds} s",
        test.clones.len()
    );
}
