//! Setting a sandbox up and taking it down, its log, and many callers at once.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::world::{SANDBOX, World, run};

#[test]
fn up_and_down_leave_other_directories_alone() {
    let world = World::up(&"a long name's test ".repeat(8), &[]);
    assert_eq!(world.get("issues/1")["state"], "open");
    let clone = world.dir.join("repo");
    run(Command::new(SANDBOX).arg("up").arg(&clone), "").refused("is not empty");
    run(Command::new(SANDBOX).arg("down").arg(&clone), "").refused("is not a sandbox");
    assert!(clone.join("README.md").exists());
    world.control("down");
    assert!(!world.dir.exists());
}

#[test]
fn another_repository_can_be_the_seed() {
    let source = World::new();
    source
        .sh("human", "git rm -qr tools; git commit -qm 'Drop the tools'")
        .text();
    let world = World::up(
        "copy",
        &["--from", source.dir.join("repo").to_str().unwrap()],
    );
    let log = world
        .sh("agent", "test -x tools/workflow; git log --format=%s")
        .text();
    assert_eq!(
        log,
        "Add the workflow launcher\nDrop the tools\nOpen the shop"
    );
}

#[test]
fn the_log_counts_serial_round_trips_of_every_clone() {
    let world = World::up("slow", &["--latency", "500"]);
    world.control("clone second --depth 1");
    let script = "git fetch -q & gh api user --silent; wait; git -C ../second push -q origin @:refs/workflow/x";
    assert_eq!(world.sh("human", script).stderr, "");
    let log = fs::read_to_string(world.dir.join("requests.log")).unwrap();
    let mut lines: Vec<_> = log
        .lines()
        .map(|line| line.splitn(3, '\t').nth(2).unwrap())
        .collect();
    lines.sort_unstable();
    assert_eq!(
        lines,
        [
            "api\thuman\tGET /user",
            "fetch\thuman\tgit-upload-pack",
            "push\thuman\tgit-receive-pack"
        ]
    );
    assert_eq!(
        [world.control("trips --reset"), world.control("trips")],
        ["2", "0"]
    );
}

#[test]
fn offline_nothing_answers() {
    let world = World::new();
    world.control("set offline on");
    world
        .sh("agent", "git fetch")
        .refused("Could not resolve host");
    assert_eq!(world.sh("human", "gh api user").code, 1);
}

#[test]
fn concurrent_writes_all_last_and_are_ordered() {
    let world = World::new();
    std::thread::scope(|scope| {
        for _ in 0..32 {
            scope.spawn(|| {
                world
                    .rest("agent", "POST issues/1/comments", json!({"body": "Here."}))
                    .json()
            });
        }
    });
    let comments = world.get("issues/1/comments?per_page=100");
    let times: Vec<_> = comments
        .as_array()
        .unwrap()
        .iter()
        .map(|comment| comment["created_at"].as_str())
        .collect();
    assert_eq!(times.len(), 32);
    assert!(
        times.is_sorted_by(|earlier, later| earlier < later),
        "{times:?}"
    );
}
