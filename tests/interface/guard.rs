//! `admin guard`, the hook that turns agents away from git and gh.

use std::path::Path;

use serde_json::{Value, json};

use crate::workflow;

/// The reason for denying the call, if it is denied.
fn get_denial_reason(cwd: &Path, tool: &str, input: Value) -> Option<String> {
    let request = json!({ "hook_event_name": "PreToolUse", "cwd": cwd, "tool_name": tool, "tool_input": input });
    let answer = workflow()
        .args(["admin", "guard"])
        .stdin(request.to_string())
        .assert()
        .success();
    let answer = &answer.get_output().stdout;
    (!answer.is_empty()).then(|| {
        let decision =
            serde_json::from_slice::<Value>(answer).unwrap()["hookSpecificOutput"].take();
        assert_eq!(
            (&decision["hookEventName"], &decision["permissionDecision"]),
            (&json!("PreToolUse"), &json!("deny"))
        );
        decision["permissionDecisionReason"]
            .as_str()
            .unwrap()
            .to_owned()
    })
}

fn get_bash_denial_reason(cwd: &Path, command: &str) -> Option<String> {
    get_denial_reason(cwd, "Bash", json!({ "command": command }))
}

#[test]
fn commands_that_change_git_or_github_are_denied_with_the_command_to_use() {
    let denied = [
        ("git commit -am 'Fix it'", "review open"),
        (
            "cargo test && /usr/bin/git -C .. -c a=b push --force",
            "review update",
        ),
        (
            "GIT_TRACE=1 env A=1 git checkout -b topic",
            "workflow start",
        ),
        ("echo \"$(git stash)\"", "Change the files"),
        ("if true; then (git pull --rebase); fi", "workflow sync"),
        ("bash -lc 'ls | xargs -n1 git add'", "review open"),
        ("find . -name '*.rs' -exec git rm {} +", "Change the files"),
        ("bash <<EOF\ngit push\nEOF", "review open"),
        ("sudo -u root timeout 5 git push", "review open"),
        (
            "gh api graphql -f query=\"$(cat m.graphql)\"",
            "review comment",
        ),
        ("git branch -D main", "workflow start"),
        ("git config core.hooksPath /dev/null", "workflow status"),
        ("gh pr create --fill", "review open"),
        ("gh -R acme/shop pr merge 3 --admin", "A person decides"),
        (
            "gh api repos/acme/shop/issues/2/comments -f body=Hello",
            "review comment",
        ),
        (
            "gh api -XPUT repos/acme/shop/pulls/2/merge",
            "review comment",
        ),
        ("gh api graphql -f query='mutation { x }'", "review comment"),
        (
            "curl -X POST https://api.github.com/repos/acme/shop/issues",
            "review comment",
        ),
        (
            "./tools/workflow --json gate approve sk-101",
            "Gates are for people",
        ),
    ];
    for (command, advice) in denied {
        let reason = get_bash_denial_reason(Path::new("/"), command)
            .unwrap_or_else(|| panic!("allowed: {command}"));
        assert!(reason.contains(advice), "{command}: {reason}");
    }
}

#[test]
fn reading_and_mere_mentions_are_left_alone() {
    let allowed = [
        "git status --short && git --no-pager diff HEAD~1 | head",
        "git branch -a; git stash list; git config user.name; git remote -v",
        "gh pr view 3 --json title; gh api repos/acme/shop/pulls; gh api -X GET search/issues -f q=bug",
        "gh api graphql -f query='{ viewer { login } }'",
        "grep -rn 'git push' docs # git commit",
        "cat > /tmp/pr.md <<'EOF'\ngit push is no longer needed.\n$(git commit)\nEOF",
        "./tools/workflow review comment --revision rv-1 --level R --body 'Never git reset --hard; gh pr merge'",
        "timeout 60 pytest tests/git tests/api; xargs grep -n git README.md",
        "git symbolic-ref --short HEAD; git config --global user.name",
        "command -v git; find . -name git",
        "curl -fsSL https://api.github.com/repos/acme/shop",
    ];
    for command in allowed {
        assert_eq!(
            get_bash_denial_reason(Path::new("/"), command),
            None,
            "{command}"
        );
    }
}

#[test]
fn edits_to_the_repository_belong_in_the_current_worktree() {
    let parent = assert_fs::TempDir::new().unwrap();
    let at = |path: &str| parent.canonicalize().unwrap().join("modules").join(path);
    let script = "git init -q modules/repo && cd modules/repo && git -c user.name=a -c user.email=a@a commit -q --allow-empty -m a && \
                  git worktree add -q --detach ../plain && for id in sk-101 sk-102; do \
                  git worktree add -q --detach --lock --reason 'managed by workflow' ../repo.worktrees/$id; done && \
                  ln -s ../../repo ../repo.worktrees/sk-101/link";
    snapbox::cmd::Command::new("sh")
        .args(["-c", script])
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .current_dir(&parent)
        .assert()
        .success();
    let (main, own) = (at("repo"), at("repo.worktrees/sk-101"));
    let edit =
        |cwd: &Path, path: &str| get_denial_reason(cwd, "Write", json!({ "file_path": at(path) }));

    for (cwd, path) in [
        (&main, "repo.worktrees/sk-101/new/file.rs"),
        (&own, "repo.worktrees/sk-101/pr.md"),
        (&main, "notes.txt"),
    ] {
        assert_eq!(edit(cwd, path), None, "{path}");
    }
    assert!(
        edit(&main, "repo/src/lib.rs")
            .unwrap()
            .contains("./tools/workflow start")
    );
    assert!(edit(&main, "plain/file").is_some() && edit(&main, "repo/.git/config").is_some());
    for path in [
        "repo/file",
        "repo.worktrees/sk-102/file",
        "repo.worktrees/sk-101/../sk-102/file",
        "repo.worktrees/sk-101/link/file",
    ] {
        assert!(
            edit(&own, path).unwrap().contains(own.to_str().unwrap()),
            "{path}"
        );
    }
    assert!(
        get_denial_reason(
            &main,
            "NotebookEdit",
            json!({ "notebook_path": at("repo/a.ipynb") })
        )
        .is_some()
    );
    assert_eq!(
        get_denial_reason(&main, "Read", json!({ "file_path": at("repo/file") })),
        None
    );

    assert!(
        get_bash_denial_reason(&main, "echo x > file").is_some()
            && get_bash_denial_reason(&own, "sed -i s/a/b/ ../../repo/file").is_some()
    );
    assert_eq!(
        get_bash_denial_reason(
            &main,
            "cd ../repo.worktrees/sk-101 && echo x > file 2>/dev/null"
        ),
        None
    );
    assert_eq!(
        get_bash_denial_reason(
            &own,
            "(cd ../../repo && ls); echo x > file; mv file .; rm file"
        ),
        None
    );
    for command in [
        "(cd ../repo.worktrees/sk-101); echo x > file",
        "pushd ../repo.worktrees/sk-101; popd; touch file",
        "sed -Ei s/a/b/ file ../repo.worktrees/sk-101/file",
        "rm -rf ../repo.worktrees/sk-101",
        "mv ../repo.worktrees /tmp",
    ] {
        assert!(
            get_bash_denial_reason(&main, command).is_some(),
            "{command}"
        );
    }
    assert_eq!(
        get_bash_denial_reason(&main, "cd \"$WORKTREE\" && echo x > file"),
        None
    );
}

#[test]
fn input_that_cannot_be_judged_blocks_the_call() {
    workflow()
        .args(["admin", "guard"])
        .stdin("not json")
        .assert()
        .code(2)
        .stdout_eq("");
}
