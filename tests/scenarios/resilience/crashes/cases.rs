//! Every command that writes, in each of its ways of writing.

use super::super::OPEN;
use super::fault_injector::run_to_completion;
use crate::support::{PullRequestPage, TestEnvironment, TestUser};

/// The clone and its worktrees share a directory, which can be a separate file system.
pub const CLONE: &str = "machine/repo";

pub struct Case {
    pub name: &'static str,
    /// Whether the case runs when `SOAK_CASES` is unset.
    pub is_default: bool,
    /// The failure that the command is meant to end with.
    pub expected_code: Option<&'static str>,
    /// Returns who runs which command.
    pub prepare: fn(&CrashFixture<'_>) -> (TestUser, String),
}

pub struct CrashFixture<'a> {
    environment: &'a TestEnvironment,
    agent: TestUser,
    human: TestUser,
}

const START: &str = "start --task TASK-42 --type feature --title Another";
/// With `exec`, the wrapper's parent is workflow and not a shell.
const DELIVERY: &str = "[deploy]\ncommand = 'exec provide'\ncanary = [50, 100]\n[release]\ncommand = 'exec provide'\nsteps = [100]";

impl<'a> CrashFixture<'a> {
    pub fn new(environment: &'a TestEnvironment) -> Self {
        environment.set_option("auto-ci", "success");
        let agent = environment.get_user_in_clone("agent", CLONE);
        Self {
            environment,
            human: environment.get_human().with_directory(&agent.directory),
            agent,
        }
    }

    fn start_edited_subtask(&self, file: &str, flags: &str) -> TestUser {
        let worktree = self.agent.start_subtask_with_flags(file, flags);
        worktree.write_file(file, "first\n");
        worktree.write_file("pr.md", "Why and how.\n");
        worktree
    }

    fn create_draft(&self, file: &str, flags: &str) -> TestUser {
        let worktree = self.start_edited_subtask(file, flags);
        worktree.open_review();
        worktree
    }

    fn create_ready_subtask(&self) -> TestUser {
        let worktree = self.create_draft("a.txt", "");
        self.human
            .run_workflow("gate ready sk-101")
            .assert_success();
        worktree
    }

    /// Approved while its CI was still running, so that nothing has landed it yet.
    fn approve_without_merge(&self, worktree: &TestUser) {
        self.environment.report_ci(worktree, "pending");
        self.human
            .run_workflow("gate approve sk-101")
            .assert_success();
        self.environment.report_ci(worktree, "success");
    }

    /// Three approved and passing changes behind trunk. The last is a child that rewrites its parent's file.
    fn create_queue(&self) {
        for (file, flags) in [("a.txt", ""), ("b.txt", ""), ("c.txt", "--requires sk-102")] {
            let worktree = self.start_edited_subtask(file, flags);
            if !flags.is_empty() {
                worktree.write_file("b.txt", "second\n");
            }
            worktree.open_review();
            let page = PullRequestPage::new(self.environment, &worktree);
            page.mark_ready();
            page.submit_approval();
        }
        self.environment
            .push_files("main", &[("news.txt", "news\n")]);
    }

    /// Published, with edits of its own, behind a trunk that has these files.
    fn create_subtask_behind_trunk(&self, files: &[(&str, &str)]) -> TestUser {
        let worktree = self.create_draft("a.txt", "");
        worktree.write_file("README.md", "an unpublished edit\n");
        worktree.write_file("new.txt", "an unpublished file\n");
        self.environment.push_files("main", files);
        worktree
    }

    fn create_sync_conflict(&self) -> TestUser {
        let worktree =
            self.create_subtask_behind_trunk(&[("a.txt", "theirs\n"), ("news.txt", "news\n")]);
        worktree
            .run_workflow("sync")
            .assert_failure("SYNC_CONFLICT");
        worktree
    }

    fn create_thread(&self, line: &str) -> (TestUser, String) {
        let worktree = self.create_draft("a.txt", "");
        let thread = worktree
            .run_workflow("review comment --revision rv-1 --level R --body Wrong.")
            .assert_success()["thread"]
            .take();
        (
            worktree,
            format!("{line} --revision rv-1 --thread {thread}"),
        )
    }

    /// Landed as a high risk, so that its deploy waits for a person.
    fn create_pending_deploy(&self) {
        self.environment
            .push_policy(&format!("high_risk = ['a.txt']\n{DELIVERY}"));
        self.create_ready_subtask();
        self.human
            .run_workflow("gate approve sk-101")
            .assert_success();
        self.agent.run_workflow("admin advance").assert_success();
    }
}

const fn define_case(
    name: &'static str,
    prepare: fn(&CrashFixture<'_>) -> (TestUser, String),
) -> Case {
    Case {
        name,
        is_default: false,
        expected_code: None,
        prepare,
    }
}

const fn enable_by_default(case: Case) -> Case {
    Case {
        is_default: true,
        ..case
    }
}

pub const CASES: [Case; 30] = [
    enable_by_default(define_case("advance", |fixture| {
        let parent = fixture.create_ready_subtask();
        fixture.create_draft("b.txt", "--requires sk-101");
        fixture.approve_without_merge(&parent);
        (fixture.agent.clone(), "admin advance".into())
    })),
    define_case("approve", |fixture| {
        fixture.create_ready_subtask();
        (fixture.human.clone(), "gate approve sk-101".into())
    }),
    enable_by_default(define_case("start", |fixture| {
        (fixture.agent.clone(), START.into())
    })),
    enable_by_default(define_case("open", |fixture| {
        let worktree = fixture.start_edited_subtask("a.txt", "");
        worktree.run_workflow("check").assert_success();
        (worktree, OPEN.into())
    })),
    define_case("update", |fixture| {
        let worktree = fixture.create_draft("a.txt", "");
        worktree.write_file("a.txt", "second\n");
        worktree.run_workflow("check").assert_success();
        (
            worktree,
            "review update --revision rv-1 --body-file reply.md".into(),
        )
            .with_file("reply.md")
    }),
    enable_by_default(define_case("sync", |fixture| {
        (
            fixture
                .create_subtask_behind_trunk(&[("news.txt", "news\n"), ("src/cart.py", "moved\n")]),
            "sync".into(),
        )
    })),
    Case {
        expected_code: Some("SYNC_CONFLICT"),
        ..define_case("sync-conflict", |fixture| {
            (
                fixture.create_subtask_behind_trunk(&[("a.txt", "theirs\n")]),
                "sync".into(),
            )
        })
    },
    define_case("sync-resolved", |fixture| {
        (fixture.create_sync_conflict(), "sync".into()).with_file("a.txt")
    }),
    define_case("sync-abort", |fixture| {
        (fixture.create_sync_conflict(), "sync --abort".into())
    }),
    define_case("stack", |fixture| {
        fixture.create_draft("a.txt", "");
        (
            fixture.create_draft("b.txt", ""),
            "stack --requires sk-101".into(),
        )
            .with_file("new.txt")
    }),
    define_case("stack-clear", |fixture| {
        fixture.create_draft("a.txt", "");
        (
            fixture.create_draft("b.txt", "--requires sk-101"),
            "stack --clear".into(),
        )
            .with_file("new.txt")
    }),
    define_case("start-issue", |fixture| {
        fixture
            .environment
            .push_policy("[worktree]\nsetup = 'exec provide'");
        fixture.start_edited_subtask("a.txt", "");
        (
            fixture.agent.clone(),
            "start --task 1 --type fix --title Another --requires sk-101".into(),
        )
    }),
    define_case("start-spare", |fixture| {
        // Only a checkout of some size gets a spare.
        let names: Vec<_> = (0..120).map(|index| format!("many/{index:0100}")).collect();
        fixture.environment.push_files(
            "main",
            &names
                .iter()
                .map(|name| (name.as_str(), ""))
                .collect::<Vec<_>>(),
        );
        run_to_completion(
            &fixture.agent,
            "start --task TASK-42 --type fix --title First",
        )
        .assert_success();
        assert!(
            fixture
                .agent
                .directory
                .join(".git/workflow/spare.json")
                .exists()
        );
        (fixture.agent.clone(), START.into())
    }),
    define_case("init", |fixture| {
        (
            fixture.agent.clone(),
            "admin init --actions --agent-settings".into(),
        )
    }),
    define_case("start-init-files", |fixture| {
        fixture.agent.run_workflow("admin init").assert_success();
        (fixture.agent.clone(), format!("{START} --init-files"))
    }),
    define_case("start-resume", |fixture| {
        fixture.environment.create_draft("a.txt");
        (fixture.agent.clone(), "start --resume sk-101".into())
    }),
    define_case("start-carry", |fixture| {
        fixture
            .create_ready_subtask()
            .write_file("late.txt", "after the merge\n");
        fixture
            .human
            .run_workflow("gate approve sk-101")
            .assert_success();
        (fixture.agent.clone(), format!("{START} --carry sk-101"))
    }),
    define_case("check", |fixture| {
        fixture
            .environment
            .push_policy("[[check]]\nname = 'test'\nrun = 'exec provide'");
        (fixture.start_edited_subtask("a.txt", ""), "check".into())
    }),
    define_case("comment", |fixture| {
        let line =
            "review comment --revision rv-1 --level R --path a.txt --line 1 --body-file notes.md";
        (fixture.create_draft("a.txt", ""), line.into()).with_file("notes.md")
    }),
    define_case("reply", |fixture| {
        fixture.create_thread("review reply --body Mended.")
    }),
    define_case("resolve", |fixture| fixture.create_thread("review resolve")),
    define_case("ready", |fixture| {
        fixture.create_draft("a.txt", "");
        (fixture.human.clone(), "gate ready sk-101".into())
    }),
    define_case("open-batches", |fixture| {
        fixture.create_queue();
        fixture.environment.set_option("auto-ci", "off");
        (fixture.agent.clone(), "admin advance".into())
    }),
    define_case("merge-batches", |fixture| {
        fixture.create_queue();
        fixture.agent.run_workflow("admin advance").assert_success();
        (fixture.agent.clone(), "admin advance".into())
    }),
    define_case("enqueue", |fixture| {
        fixture.environment.set_option("merge-queue", "on");
        fixture.approve_without_merge(&fixture.create_ready_subtask());
        fixture.environment.set_option("auto-ci", "off");
        (fixture.agent.clone(), "admin advance".into())
    }),
    define_case("discard", |fixture| {
        fixture
            .create_draft("a.txt", "")
            .write_file("new.txt", "unpublished\n");
        (fixture.human.clone(), "admin discard sk-101".into())
    }),
    define_case("restore", |fixture| {
        fixture.start_edited_subtask("a.txt", "");
        fixture
            .human
            .run_workflow("admin discard sk-101")
            .assert_success();
        (fixture.human.clone(), "admin restore sk-101".into())
    }),
    define_case("deploy", |fixture| {
        fixture.environment.push_policy(DELIVERY);
        fixture.create_ready_subtask();
        fixture
            .human
            .run_workflow("gate approve sk-101")
            .assert_success();
        (fixture.agent.clone(), "admin advance".into())
    }),
    define_case("gate-deploy", |fixture| {
        fixture.create_pending_deploy();
        (fixture.human.clone(), "gate deploy".into())
    }),
    define_case("gate-release", |fixture| {
        fixture.create_pending_deploy();
        fixture.human.run_workflow("gate deploy").assert_success();
        fixture.agent.run_workflow("admin advance").assert_success();
        (fixture.human.clone(), "gate release".into())
    }),
];

trait WithFile {
    fn with_file(self, path: &str) -> Self;
}

impl WithFile for (TestUser, String) {
    fn with_file(self, path: &str) -> Self {
        self.0.write_file(path, "Newly written.\n");
        self
    }
}
