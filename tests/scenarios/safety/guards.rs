//! The guards refuse secrets and forbidden changes before they are published.

mod local_history;
mod private_content;
mod private_files;
mod secret_rates;
mod secrets;
mod withdrawn_files;

use crate::support::{TestEnvironment, TestUser, format_rows};

const MIB: usize = 1024 * 1024;

/// Returns a made-up value, so that no credential is in this file.
fn generate_value(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(7);
    (0..length).map(|_| random.alphanumeric()).collect()
}

fn start_on_files(files: &[(&str, &str)]) -> (TestEnvironment, TestUser) {
    let environment = TestEnvironment::new();
    environment.push_files("main", files);
    let worktree = environment.get_agent().start_subtask("A change");
    (environment, worktree)
}

/// Asserts that `check` fails with exactly the `expected` guards and paths, in any order.
#[track_caller]
fn assert_findings(worktree: &TestUser, expected: &[&str]) {
    let failure = worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
    let mut actual = format_rows(&failure["findings"], &["guard", "path"]);
    let mut expected = expected.to_vec();
    actual.sort();
    expected.sort();
    assert_eq!(actual, expected);
}

#[track_caller]
fn assert_allowed_by(environment: &TestEnvironment, worktree: &TestUser, guards_table: &str) {
    environment.push_policy(&format!("[guards]\n{guards_table}"));
    worktree.get_status();
    worktree.run_workflow("check").assert_success();
}

#[test]
fn included_files_are_refused_once_unignored_committed_or_renamed() {
    let environment = TestEnvironment::new();
    let sample = "host: localhost, the default\n";
    environment.push_files(
        "main",
        &[
            (".gitignore", "private/\n"),
            (".worktreeinclude", "private/\n"),
            ("sample.yml", sample),
        ],
    );
    let main_checkout = environment.get_agent();
    main_checkout.write_file("private/설정.yml", "an internal host name\n");
    main_checkout.write_file("private/unedited.yml", sample);
    let worktree = main_checkout.start_subtask("A change");

    worktree.run_shell("cp private/설정.yml renamed.yml; cp sample.yml second-sample.yml");
    assert_findings(&worktree, &["included_file renamed.yml"]);
    worktree.run_shell("rm renamed.yml private/unedited.yml .gitignore .worktreeinclude; echo more >> private/설정.yml");
    worktree.write_file(".gitignore", "!private/\n");
    worktree.write_file("private/source.txt", "never copied\n");
    assert_findings(&worktree, &["included_file private/설정.yml"]);
    worktree.commit_all_files("Everything");
    assert_findings(&worktree, &["included_file private/설정.yml"]);
    assert_allowed_by(&environment, &worktree, "allow_secrets = ['private/']");
}

#[test]
fn links_that_leave_the_worktree_are_refused() {
    let (environment, worktree) = start_on_files(&[("docs/guide.md", "guide\n")]);
    worktree.run_shell(
        "ln -s docs/guide.md inside; ln -s .. docs/root; ln -s \"$PWD/docs\" out-absolute; ln -s ../../x docs/out-relative
         ln -s root/.. docs/out-chained; ln -s .git out-git",
    );
    assert_findings(
        &worktree,
        &[
            "external_link out-absolute",
            "external_link docs/out-relative",
            "external_link docs/out-chained",
            "external_link out-git",
        ],
    );
    assert_allowed_by(&environment, &worktree, "allow_links = ['out-*']");
}

#[test]
fn build_output_is_refused_and_source_directories_of_the_same_name_are_not() {
    let (environment, worktree) = start_on_files(&[
        ("Cargo.toml", ""),
        ("web/package.json", "{}"),
        ("action/package.json", "{}"),
        ("action/dist/index.js", ""),
    ]);
    let generated_paths = [
        "target/debug/app.d",
        "web/dist/app.js",
        "web/.next/trace",
        "out/CMakeCache.txt",
        "out/Makefile",
        "src/main.o",
    ];
    let source_paths = [
        "src/target/mod.rs",
        "src/dist/mod.rs",
        "build/release.sh",
        "action/dist/chunk.js",
    ];
    for path in generated_paths.iter().chain(&source_paths) {
        worktree.write_file(path, "text\n");
    }
    let expected = [
        "dependency_folder target",
        "dependency_folder web/dist",
        "dependency_folder web/.next",
        "dependency_folder out",
        "build_output src/main.o",
    ];
    assert_findings(&worktree, &expected);
    worktree.commit_all_files("Everything");
    assert_findings(&worktree, &expected);
    assert_allowed_by(
        &environment,
        &worktree,
        "allow_artifacts = ['/target', 'web/', 'out/', '*.o']",
    );
    worktree.write_file("server", b"\x7fELF\x02\x01\x01\0");
    assert_findings(&worktree, &["build_output server"]);
}

#[test]
fn patch_leftovers_are_refused() {
    let (environment, worktree) = start_on_files(&[("tracked.orig", "first\n")]);
    for path in [
        "a.txt.orig",
        "src/a.txt.rej",
        "a_LOCAL_4242.txt",
        "tracked.orig",
        "MAX_BASE_10.md",
    ] {
        worktree.write_file(path, "second\n");
    }
    assert_findings(
        &worktree,
        &[
            "patch_leftover a.txt.orig",
            "patch_leftover src/a.txt.rej",
            "patch_leftover a_LOCAL_4242.txt",
        ],
    );
    assert_allowed_by(&environment, &worktree, "allow_artifacts = ['a*']");
}

#[test]
fn committed_body_files_are_refused_until_untracked() {
    let (environment, worktree) = start_on_files(&[("reply.md", "on trunk\n")]);
    worktree.write_file("a.txt", "code\n");
    worktree.write_file("pr.md", "Why.\n");
    worktree.commit_all_files("Everything");
    assert_findings(&worktree, &["body_file pr.md"]);
    worktree.run_shell("git rm -q --cached pr.md; git commit -q -m Untrack");
    worktree.open_review();
    assert_eq!(environment.list_pull_request_files(&worktree), "a.txt");

    worktree.write_file("finding.md", "A finding.\n");
    worktree
        .run_workflow("review comment --revision rv-1 --level A --body-file finding.md")
        .assert_success();
    worktree.run_shell("git add finding.md; git commit -q -m Finding; echo Done > reply.md");
    assert_findings(&worktree, &["body_file finding.md", "body_file reply.md"]);
    assert_allowed_by(&environment, &worktree, "allow_artifacts = ['*.md']");
}

#[test]
fn bulk_files_are_refused_before_git_reads_any_file() {
    let (_environment, worktree) = start_on_files(&[(".gitattributes", "*.txt filter=log\n")]);
    worktree.run_git("config filter.log.clean 'touch ../hashed; cat'");
    worktree.write_file("a.txt", "code\n");
    worktree.write_file("node_modules/package/index.js", "");
    worktree.write_file(".env", "PORT=1\n");
    assert_findings(
        &worktree,
        &["dependency_folder node_modules", "secret .env"],
    );
    worktree.run_shell("rm -r node_modules .env");
    let sparse_file = std::fs::File::create(worktree.directory.join("disk.img")).unwrap();
    sparse_file.set_len(4096 * MIB as u64).unwrap();
    assert_findings(&worktree, &["large_file disk.img"]);
    worktree
        .run_workflow_with_input("review open --body-file - --risk normal", "Why.")
        .assert_failure("CHECK_REQUIRED");
    assert!(!worktree.has_file("../hashed"));

    worktree.delete_file("disk.img");
    worktree.run_workflow("check").assert_success();
    assert!(worktree.has_file("../hashed"));
}

#[test]
fn file_over_the_size_limit_may_shrink_but_not_grow() {
    let rows = "1,2\n".repeat(MIB / 4 + 10);
    let (environment, worktree) = start_on_files(&[
        (".workflow.toml", "[guards]\nmax_file_mib = 1"),
        (".gitattributes", "*.big filter=pointer\n"),
        ("data.csv", &rows),
    ]);
    worktree.run_git("config filter.pointer.clean cksum");
    worktree.write_file("filtered.big", &rows);
    worktree.write_file("data.csv", &rows[4..]);
    worktree.run_workflow("check").assert_success();
    worktree.write_file("data.csv", format!("{rows}3,4\n"));
    assert_findings(&worktree, &["large_file data.csv"]);
    worktree.commit_all_files("Everything");
    assert_findings(&worktree, &["large_file data.csv"]);
    assert_allowed_by(
        &environment,
        &worktree,
        "max_file_mib = 1\nallow_large = ['data.csv']",
    );
}

#[test]
fn submodule_commit_is_refused_until_it_is_pushed() {
    let environment = TestEnvironment::new();
    let main_checkout = environment.get_agent();
    main_checkout.run_shell(
        "git config --global protocol.file.allow always
         git clone -q --bare . ../library.git; git clone -q --bare . ../fork.git
         git submodule add -q \"$PWD/../library.git\" library; git commit -q -m Library; git push -q origin HEAD:main",
    );
    let worktree = main_checkout.start_subtask("A change");
    let submodule = worktree.with_directory("library");
    submodule.run_git("commit -q --allow-empty -m Unpushed");
    assert_findings(&worktree, &["unpushed_submodule library"]);
    submodule.run_shell(
        "git tag v1; git remote add fork ../../../fork.git; git push -q fork HEAD:refs/heads/topic",
    );
    assert_findings(&worktree, &["unpushed_submodule library"]);
    submodule.run_git("push -q origin HEAD:refs/heads/topic");
    worktree.open_review();

    submodule.run_git("commit -q --allow-empty -m Second");
    assert_findings(&worktree, &["unpushed_submodule library"]);
    assert_allowed_by(&environment, &worktree, "allow_unpushed = ['library']");
}

#[test]
fn hidden_edit_is_refused_and_kept_until_its_flag_is_cleared() {
    for flag in ["skip-worktree", "assume-unchanged"] {
        let (environment, worktree) =
            start_on_files(&[("config.yml", "public\n"), ("omitted/a.txt", "a\n")]);
        worktree.run_shell(&format!(
            "git update-index --{flag} config.yml; echo code > a.txt"
        ));
        worktree.run_workflow("check").assert_success();
        worktree.write_file("config.yml", "private\n");
        assert_findings(&worktree, &["hidden_edit config.yml"]);
        environment.push_files("main", &[("news.txt", "news\n")]);
        worktree.run_sync();
        assert_findings(&worktree, &["hidden_edit config.yml"]);
        assert_eq!(worktree.read_file("config.yml"), "private\n");

        worktree.run_git(&format!("update-index --no-{flag} config.yml"));
        worktree.run_workflow("check").assert_success();
        worktree.run_git(&format!("update-index --{flag} config.yml"));
        worktree
            .run_workflow_with_input("review open --body-file - --risk normal", "Why.")
            .assert_failure("CHECK_REQUIRED");
        worktree.run_shell(&format!(
            "git update-index --no-{flag} config.yml; git sparse-checkout set other"
        ));
        assert!(!worktree.has_file("omitted/a.txt"));
        worktree.open_review();
    }
}

#[test]
fn file_whose_ignore_rule_was_removed_is_refused_unless_added_on_purpose() {
    let (environment, worktree) = start_on_files(&[
        (".gitignore", "\u{feff}private/\r\n*.csv\r\n"),
        ("data/.gitignore", "!*.csv\n/local\n"),
    ]);
    for path in ["private/고객.txt", "a.csv", "data/b.csv", "data/local"] {
        worktree.write_file(path, "text\n");
    }
    worktree.write_file(".gitignore", "node_modules\n");
    assert_findings(
        &worktree,
        &["unignored_file private/고객.txt", "unignored_file a.csv"],
    );
    worktree.write_file(".gitignore", "!private/\n*.csv\n");
    worktree.run_git("add -f a.csv");
    worktree.run_workflow("check").assert_success();
    worktree.delete_file("data/.gitignore");
    assert_findings(&worktree, &["unignored_file data/local"]);
    assert_allowed_by(&environment, &worktree, "allow_artifacts = ['local']");
}

#[test]
fn moved_and_reindented_content_of_the_base_passes() {
    let format_token = |length| format!("T = 'ghp_{}'", generate_value(length));
    let format_key = |length| {
        format!(
            "-----BEGIN {0} KEY-----\n{1}\n-----END {0} KEY-----\n",
            "PRIVATE",
            generate_value(length)
        )
    };
    let (_environment, worktree) = start_on_files(&[
        (".workflow.toml", "[guards]\nmax_file_mib = 1"),
        ("old/.env", "A=1\n"),
        ("old/data.csv", &"1,2\n".repeat(MIB / 4 + 10)),
        ("a.py", &format!("{}\n", format_token(36))),
        ("key.txt", &format_key(64)),
    ]);
    worktree.run_git("mv old new");
    worktree.write_file("a.py", format!("if True:\r\n  {}\r\n", format_token(36)));
    worktree.write_file("key.txt", format_key(64).replace('\n', "\r\n"));
    worktree.run_workflow("check").assert_success();

    worktree.write_file("new/.env", "A=2\n");
    worktree.write_file(
        "a.py",
        format!("  {}\n  {}\n", format_token(36), format_token(37)),
    );
    worktree.write_file("key.txt", format_key(68).replace('\n', "\r\n"));
    assert_findings(
        &worktree,
        &["secret new/.env", "secret a.py", "secret key.txt"],
    );
}

#[test]
fn file_that_only_the_former_parent_ignored_is_refused() {
    let environment = TestEnvironment::new();
    let parent = environment.get_agent().start_subtask("A parent");
    parent.write_file(".gitignore", "dump/\n");
    parent.open_review();
    let child = environment.create_child_draft(&parent, "child.txt");
    child.write_file("dump/customers.csv", "private\n");
    child.run_workflow("stack --clear").assert_success();
    assert_findings(&child, &["unignored_file dump/customers.csv"]);
    child.write_file(".gitignore", "dump/\n");
    child.update_review();
    child.write_file("dump/orders.csv", "private\n");
    child.run_shell("rm .gitignore dump/customers.csv");
    assert_findings(&child, &["unignored_file dump/orders.csv"]);
}

#[test]
fn repository_copies_and_tokens_in_file_names_are_refused() {
    let (environment, worktree) = start_on_files(&[("a.txt", "first\n")]);
    worktree.run_shell("git clone -q --bare . backup.git; git bundle create -q backup.bundle HEAD");
    assert_findings(
        &worktree,
        &[
            "nested_repository backup.git",
            "nested_repository backup.bundle",
        ],
    );
    assert_allowed_by(&environment, &worktree, "allow_nested = ['backup.*']");
    worktree.write_file(&format!("ghp_{}.txt", generate_value(36)), "text\n");
    assert_findings(&worktree, &["secret [redacted].txt"]);
}
