//! A stack with a conflict lands from every ordinary kind of clone, and under a non-default configuration.

use serde_json::json;

use crate::support::{TestEnvironment, TestUser};

const URL: &str = "https://github.com/acme/shop.git";
const TITLE: &str = "정책 추가";

/// Runs `script` in the sandbox's directory, and returns an agent in `directory`.
fn create_clone_with_script(
    environment: &TestEnvironment,
    script: &str,
    directory: &str,
) -> TestUser {
    let root = environment
        .get_agent()
        .with_directory(&environment.directory);
    root.run_shell(&script.replace("URL", URL));
    root.with_directory(directory)
}

/// Returns a file from trunk as a sync wrote it, if the checkout has it.
fn land_conflicting_stack(
    environment: &TestEnvironment,
    agent: &TestUser,
    person: &TestUser,
    trunk: &str,
) -> String {
    environment.set_option("auto-ci", "success");
    let parent = agent.start_subtask(TITLE);
    parent.write_file("README.md", "parent\n");
    parent.write_file("문서/새 파일.txt", "하나\n");
    parent.open_review();
    let child = agent.start_subtask_with_flags("Use it", "--requires sk-101");
    child.write_file("README.md", "child\n");
    child.open_review();
    assert!(
        child.run_workflow("review show --diff").assert_success()["diff"]
            .as_str()
            .unwrap()
            .ends_with("-parent\n+child\n")
    );

    environment.push_files(
        trunk,
        &[("README.md", "theirs\n"), ("src/cart.py", "moved\n")],
    );
    assert_eq!(
        parent
            .with_directory("문서")
            .run_workflow("sync")
            .assert_failure("SYNC_CONFLICT")["conflicts"][0]["path"],
        "README.md"
    );
    assert!(parent.read_file("README.md").contains("theirs"));
    parent.write_file("README.md", "parent\n");
    parent.run_workflow("sync").assert_success();
    parent.run_workflow("check").assert_success();
    parent
        .run_workflow("review update --revision rv-1")
        .assert_success();
    let land = |id: &str| {
        person
            .with_directory(&agent.directory)
            .run_workflow(&format!("gate ready {id}"))
            .assert_success();
        person
            .with_directory(&agent.directory)
            .run_workflow(&format!("gate approve {id}"))
            .assert_success();
    };
    land("sk-101");
    child.run_workflow("sync").assert_success();
    assert_eq!(child.run_git("status --porcelain"), "");
    let synced = std::fs::read_to_string(child.directory.join("src/cart.py")).unwrap_or_default();
    land("sk-102");

    assert_eq!(
        environment.run_origin_git(&format!("log -2 --format=%s {trunk}")),
        format!("[sk-102] Use it\n[sk-101] {TITLE}")
    );
    let files = format!("show {trunk}:README.md '{trunk}:문서/새 파일.txt' {trunk}:src/cart.py");
    assert_eq!(environment.run_origin_git(&files), "child\n하나\nmoved");
    assert!(!parent.directory.exists() && !child.directory.exists());
    assert_eq!(
        agent.run_workflow("admin audit sk-102").assert_success()["total"],
        4
    );
    assert_eq!(
        agent
            .run_workflow("status --subtask sk-101")
            .assert_success()["title"],
        TITLE
    );
    synced
}

fn land_stack_from_clone(environment: &TestEnvironment, agent: &TestUser, trunk: &str) {
    let before = agent.get_checkout_state();
    land_conflicting_stack(environment, agent, &environment.get_human(), trunk);
    assert_eq!(agent.get_checkout_state(), before);
}

#[test]
fn under_nondefault_config_with_hooks_signing_and_autocrlf_from_a_linked_worktree() {
    let environment = TestEnvironment::new();
    let main = environment.get_agent();
    let agent = create_clone_with_script(
        &environment,
        "git -C repo worktree add -q ../linked",
        "linked",
    )
    .with_nondefault_config(&environment.directory);
    main.run_git("config core.autocrlf true");
    for hook in [
        "pre-commit",
        "commit-msg",
        "pre-push",
        "post-checkout",
        "reference-transaction",
    ] {
        let script = format!(
            "echo noise; echo noise >&2; git rev-parse --show-toplevel >> '{}/{hook}'",
            environment.directory.display()
        );
        main.write_script(&format!(".git/hooks/{hook}"), &script);
    }
    let before = (
        main.get_checkout_state(),
        agent.get_checkout_state(),
        main.read_file(".git/config"),
    );
    let synced = land_conflicting_stack(
        &environment,
        &agent,
        &environment
            .get_human()
            .with_nondefault_config(&environment.directory),
        "main",
    );
    assert_eq!(synced, "moved\r\n");
    assert_eq!(
        (
            main.get_checkout_state(),
            agent.get_checkout_state(),
            main.read_file(".git/config")
        ),
        before
    );
    for hook in ["pre-commit", "commit-msg", "pre-push", "post-checkout"] {
        assert!(
            main.read_file(&format!("../{hook}"))
                .lines()
                .all(|directory| directory.contains("repo.worktrees/sk-10")),
            "{hook}"
        );
    }
    assert!(
        environment
            .run_origin_git("cat-file commit refs/pull/3/head")
            .contains("gpgsig a signature")
    );
}

#[test]
fn from_a_shallow_single_branch_clone_with_other_names_for_remote_and_trunk() {
    let environment = TestEnvironment::new();
    environment.run_origin_git("branch develop main");
    environment.run_origin_git("symbolic-ref HEAD refs/heads/develop");
    environment.push_files("develop", &[("history.txt", "more\n")]);
    let agent = create_clone_with_script(
        &environment,
        "git clone -q --no-local --depth 1 --single-branch --origin upstream URL clone",
        "clone",
    );
    assert_eq!(agent.run_git("rev-parse --is-shallow-repository"), "true");
    land_stack_from_clone(&environment, &agent, "develop");
}

#[test]
fn from_a_partial_sparse_clone_behind_a_symlink_with_spaces_and_korean_in_its_path() {
    let environment = TestEnvironment::new();
    let script = "mkdir '내 작업'; ln -s '내 작업' link; git clone -q --no-local --filter=blob:none --sparse URL 'link/우리 shop'";
    let agent = create_clone_with_script(&environment, script, "link/우리 shop");
    assert!(
        agent.run_git("config remote.origin.promisor") == "true"
            && !agent.directory.join("src").exists()
    );
    land_stack_from_clone(&environment, &agent, "main");
}

#[test]
fn from_a_bare_clone_with_worktrees() {
    let environment = TestEnvironment::new();
    let script = "git clone -q --bare URL project/.bare; echo 'gitdir: ./.bare' > project/.git; \
                  git -C project worktree add -q main main";
    land_stack_from_clone(
        &environment,
        &create_clone_with_script(&environment, script, "project/main"),
        "main",
    );
}

/// Before git 2.45 there is no reftable, and the refs are plain files.
#[test]
fn from_a_detached_ci_checkout_with_a_separate_git_directory_and_reftable() {
    let environment = TestEnvironment::new();
    let script = "export GIT_DEFAULT_REF_FORMAT=reftable; mkdir apart; git init -q --separate-git-dir apart/git clone; \
                  cd clone; git remote add origin URL; git fetch -q --depth 1 origin main; git checkout -q FETCH_HEAD";
    let agent = create_clone_with_script(&environment, script, "clone");
    land_stack_from_clone(&environment, &agent, "main");
    // From inside a worktree, too, the next one goes beside the checkout.
    assert_eq!(
        agent
            .start_subtask("One")
            .start_subtask("Another")
            .directory,
        environment.directory.join("clone.worktrees/sk-104")
    );
}

/// GitHub hosts no such repository, so this stays with the commands that work on any remote.
#[test]
fn a_sha256_repository_stacks_and_syncs() {
    let environment = TestEnvironment::new();
    let script = "export GIT_DEFAULT_HASH=sha256; git init -q --bare long.git; \
                  git -C origin.git fast-export main | git -C long.git fast-import --quiet; git clone -q long.git clone";
    let agent = create_clone_with_script(&environment, script, "clone").without_env("GH_REPO");
    let parent = agent.start_subtask(TITLE);
    parent.write_file("README.md", "parent\n");
    let child = agent.start_subtask("Use it");
    child.write_file("README.md", "child\n");
    child
        .run_workflow("stack --requires sk-101")
        .assert_failure("SYNC_CONFLICT");
    child.write_file("README.md", "both\n");
    child.run_workflow("sync").assert_success();
    agent.run_shell("echo news > news.txt; git add -A; git commit -q -m News; git push -q");
    parent.run_workflow("sync").assert_success();
    child.run_workflow("sync").assert_success();
    assert_eq!(
        (
            child.read_file("news.txt"),
            child.run_git("rev-parse HEAD").len()
        ),
        ("news\n".into(), 64)
    );
    assert_eq!(
        child.run_workflow("check").assert_success()["changes"]["count"],
        1
    );
    assert_eq!(child.get_status()["dependency"]["subtask"], json!("sk-101"));
}
