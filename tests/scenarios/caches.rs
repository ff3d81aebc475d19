//! No cache or spare worktree gives a stale result.

use crate::support::{TestEnvironment, TestUser};

/// Returns how many processes `check` spawns, and whether one of them scanned the worktree.
fn run_traced_check(worktree: &TestUser) -> (usize, bool) {
    let trace = String::from_utf8(
        worktree
            .with_env("WORKFLOW_TRACE", "1")
            .run_workflow_raw("check --json")
            .stderr,
    )
    .unwrap();
    (trace.lines().count(), trace.contains("\"status\""))
}

/// A scan is cached only once the files' timestamps are old enough.
fn wait_until_scan_is_cached(worktree: &TestUser) -> usize {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(60));
    let mut checks = std::iter::repeat_with(|| (pause(), run_traced_check(worktree)).1).take(100);
    checks
        .find(|(_, scanned)| !scanned)
        .expect("the answer was never kept")
        .0
}

#[test]
fn a_cached_scan_misses_no_kind_of_change() {
    let environment = TestEnvironment::new();
    environment.push_files(
        "main",
        &[
            (".gitignore", "cache/\n!later.txt\n"),
            ("a/b/same.txt", "one\n"),
            ("a/b/mode.sh", "\n"),
            ("gone.txt", "\n"),
        ],
    );
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("first.txt", "first\n");
    worktree.write_file("cache/kept.txt", "ignored\n");
    worktree.write_file("quiet/.gitignore", "*\n");
    worktree.write_file("quiet/later.txt", "ignored at first\n");
    worktree.write_file("excluded.txt", "shown at first\n");
    std::fs::create_dir_all(worktree.directory.join("empty/deeper")).unwrap();
    assert_eq!(wait_until_scan_is_cached(&worktree), 5);

    let changes = [
        // The same size and the same modification time.
        "touch -r a/b/same.txt ../time && echo two > a/b/same.txt && touch -r ../time a/b/same.txt",
        "chmod +x a/b/mode.sh",
        "rm gone.txt",
        "echo new > empty/deeper/new.txt",
        "echo .gitignore > quiet/.gitignore",
        "echo excluded.txt >> \"$(git rev-parse --git-path info/exclude)\"",
        "git add -f cache/kept.txt",
        "git config core.fileMode false",
    ];
    for change in changes {
        let before = worktree.run_workflow("check").assert_success()["changes"].take();
        assert!(
            worktree
                .build_command("sh", "-c")
                .arg(change)
                .status()
                .unwrap()
                .success()
        );
        assert_ne!(
            worktree.run_workflow("check").assert_success()["changes"],
            before,
            "{change}"
        );
        wait_until_scan_is_cached(&worktree);
    }
    worktree.run_git("switch -q --detach");
    worktree
        .run_workflow("check")
        .assert_failure("STATE_CONFLICT");
}

#[test]
fn a_spare_that_was_written_under_other_attributes_or_settings_is_not_handed_out() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[("docs/notes.txt", "one\n")]);
    let main = environment.get_agent();
    let set = |line: &str| drop(main.run_git(line));
    let changes: [(&dyn Fn(), _); 8] = [
        (
            &|| {
                drop(environment.push_files("main", &[("docs/.gitattributes", "*.txt eol=crlf\n")]))
            },
            Some("one\r\n"),
        ),
        (
            &|| drop(environment.push_files("main", &[("docs/.gitattributes", "")])),
            Some("one\n"),
        ),
        (&|| set("config core.autocrlf true"), Some("one\r\n")),
        (
            &|| main.write_file(".git/info/attributes", "*.txt -text filter=loud\n"),
            Some("one\n"),
        ),
        (
            &|| set("config filter.loud.smudge 'tr a-z A-Z'"),
            Some("ONE\n"),
        ),
        (&|| set("sparse-checkout set src"), None),
        (&|| set("sparse-checkout add docs"), Some("ONE\n")),
        (&|| (), Some("ONE\n")),
    ];
    for (index, (change, expected)) in changes.into_iter().enumerate() {
        main.run_workflow("admin spare").assert_success();
        change();
        let worktree = main.start_subtask(&format!("Change {index}"));
        assert_eq!(
            std::fs::read_to_string(worktree.directory.join("docs/notes.txt"))
                .ok()
                .as_deref(),
            expected,
            "{index}"
        );
    }
}

#[test]
fn a_claimed_spare_holds_the_latest_trunk_and_nothing_else() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[(".gitignore", "*.log\n")]);
    let main = environment.get_agent();
    let stray_edits = ["true", "echo stray > README.md", "echo stray > stray.log"];
    for (index, stray) in stray_edits.into_iter().enumerate() {
        main.run_workflow("admin spare").assert_success();
        let marker: serde_json::Value =
            serde_json::from_str(&main.read_file(".git/workflow/spare.json")).unwrap();
        let spare = main.with_directory(marker["path"].as_str().unwrap());
        assert!(
            spare
                .build_command("sh", "-c")
                .arg(stray)
                .status()
                .unwrap()
                .success()
        );
        let tip = environment.push_files("main", &[("news.txt", &format!("{index}\n"))]);
        let worktree = main.start_subtask(&format!("Change {index}"));
        assert!(!spare.directory.exists(), "the spare was not claimed");
        assert_eq!(
            (
                worktree.run_git("rev-parse HEAD"),
                worktree.run_git("status --porcelain --ignored")
            ),
            (tip, String::new())
        );
    }
}

#[test]
fn a_large_worktree_is_removed_before_the_command_returns_and_its_files_soon_after() {
    let environment = TestEnvironment::new();
    let names: Vec<_> = (0..300)
        .map(|number| format!("many/file-{number}.txt"))
        .collect();
    environment.push_files(
        "main",
        &names
            .iter()
            .map(|name| (name.as_str(), "\n"))
            .collect::<Vec<_>>(),
    );
    let worktree = environment
        .get_agent()
        .with_env("CI", "true")
        .start_subtask("A change");
    worktree.write_file("policy.txt", "first\n");
    worktree.write_file("reply.md", "Kept aside.\n");
    worktree.open_review();
    environment.report_ci(&worktree, "success");
    environment
        .get_human()
        .run_workflow("gate ready sk-101")
        .assert_success();
    environment
        .get_human()
        .run_workflow("gate approve sk-101")
        .assert_success();

    let root = environment.get_agent().with_directory("../repo.worktrees");
    assert!(!worktree.directory.exists());
    assert_eq!(root.read_file(".kept/sk-101/reply.md"), "Kept aside.\n");
    let only_kept_is_left = || {
        std::thread::sleep(std::time::Duration::from_millis(50));
        root.directory.read_dir().unwrap().count() == 1
    };
    assert!((0..1200).any(|_| only_kept_is_left()));
}

#[test]
fn a_cached_scan_of_many_directories_misses_none_of_them() {
    let environment = TestEnvironment::new();
    let names: Vec<_> = (0..120)
        .map(|number| format!("many/{number}/file.txt"))
        .collect();
    environment.push_files(
        "main",
        &names
            .iter()
            .map(|name| (name.as_str(), "one\n"))
            .collect::<Vec<_>>(),
    );
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("first.txt", "first\n");
    for (count, name) in names.iter().step_by(17).enumerate() {
        wait_until_scan_is_cached(&worktree);
        worktree.write_file(name, "two\n");
        assert_eq!(
            worktree.run_workflow("check").assert_success()["changes"]["count"],
            count + 2,
            "{name}"
        );
    }
}

#[test]
fn check_uses_the_policy_of_the_last_fetched_trunk() {
    let environment = TestEnvironment::new();
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("policy.txt", "first\n");
    worktree.write_file("pr.md", "Why.\n");
    worktree.run_workflow("check").assert_success();
    environment.push_policy("[[check]]\nname = 'test'\nrun = 'false'");
    worktree.run_git("fetch -q origin");
    worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
}

#[test]
fn the_policy_can_name_another_trunk() {
    let environment = TestEnvironment::new();
    environment.push_policy("trunk = 'develop'");
    environment.run_origin_git("branch develop main");
    environment.push_files("develop", &[("news.txt", "news\n")]);
    environment.get_agent().run_git("fetch -q origin");
    let worktree = environment.get_agent().start_subtask("A change");
    assert_eq!(worktree.read_file("news.txt"), "news\n");
    worktree.write_file("policy.txt", "first\n");
    worktree.run_workflow("check").assert_success();
}

#[test]
fn commits_that_only_this_clone_has_cost_a_fetch_no_further_exchange() {
    let environment = TestEnvironment::new();
    let (main, worktree) = (
        environment.get_agent(),
        environment.create_draft("policy.txt"),
    );
    let exchanges = |news: &str| {
        environment.push_files("main", &[("news.txt", news)]);
        let trace_path = environment.directory.join(news);
        main.run_git(&format!(
            "config --global remote.origin.uploadpack 'GIT_TRACE_PACKET={} git-upload-pack'",
            trace_path.display()
        ));
        worktree.get_status();
        std::fs::read_to_string(trace_path)
            .unwrap()
            .matches("upload-pack< command=fetch")
            .count()
    };
    let usual = exchanges("first");
    let later = main.with_env("GIT_COMMITTER_DATE", "2090-01-01T00:00:00Z");
    (0..60).for_each(|_| drop(later.run_git("commit -q --allow-empty -m Local")));
    assert!((1..=usual).contains(&exchanges("second")));
}

#[test]
fn start_lets_git_repack_accumulated_objects_and_nothing_is_lost() {
    let environment = TestEnvironment::new();
    let (main, worktree) = (
        environment.get_agent(),
        environment.create_draft("policy.txt"),
    );
    worktree.write_file("policy.txt", "unpublished\n");
    for setting in [
        "gc.autoPackLimit 1",
        "gc.autoDetach false",
        "gc.pruneExpire now",
        "fetch.unpackLimit 1",
    ] {
        main.run_git(&format!("config {setting}"));
    }
    for news in ["one.txt", "two.txt"] {
        environment.push_files("main", &[(news, "news\n")]);
        worktree.run_workflow("sync").assert_success();
    }
    let unreferenced = worktree.run_git("hash-object -w -t blob --no-filters .git");
    let packs = || {
        main.with_directory(".git/objects/pack")
            .read_all_files(&[])
            .keys()
            .filter(|it| it.extension().unwrap_or_default() == "idx")
            .count()
    };
    let graph = main.directory.join(".git/objects/info/commit-graph");
    main.with_env("CI", "true").start_subtask("On a runner");
    assert!(packs() > 1 && !graph.exists());

    main.start_subtask("Another change");
    let is_packed = || {
        std::thread::sleep(std::time::Duration::from_millis(50));
        graph.exists() && !main.directory.join(".git/gc.pid").exists()
    };
    assert!((0..1200).any(|_| is_packed()));
    main.run_git(&format!("cat-file -e {unreferenced}"));
    worktree.update_review();
    assert_eq!(
        environment.run_origin_git(&format!("show {}:policy.txt", worktree.get_branch())),
        "unpublished"
    );
}
