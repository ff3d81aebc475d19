//! What `status` tells a person in the morning.

use super::run_text;
use crate::support::{TestEnvironment, as_array, as_str, format_rows};

#[test]
fn status_says_whose_turn_it_is_and_what_happened() {
    let environment = TestEnvironment::new();
    let human = environment.get_human();
    let landed = environment.create_draft("a.txt");
    environment.report_ci(&landed, "success");
    human.run_workflow("gate approve 101").assert_success();
    let finished = human.run_workflow("status --task TASK-42").assert_success();
    assert!(as_str(&finished["finished"]).contains("1 merged"));

    let changed = environment.create_draft("b.txt");
    human.run_workflow("gate approve 102").assert_success();
    changed.write_file("b.txt", "second\n");
    changed.update_review();
    environment.report_ci(&changed, "success");
    let failed = environment.create_draft("c.txt");
    environment.report_ci(&failed, "failure");
    environment.run_sandbox("ci", &["main", "failure"]);
    let asking = environment.create_draft("d.txt");
    environment.report_ci(&asking, "pending");
    assert_eq!(asking.get_status()["waiting_on"], "ci");
    asking
        .run_workflow("review comment --revision rv-1 --ask --body 'Keep the old flag?'")
        .assert_success();

    println!("{}", run_text(&human, "status --since 12h"));
    let overview = human.run_workflow("status --since 12h").assert_success();
    assert_eq!(
        format_rows(&overview["subtasks"], &["subtask", "waiting_on"]),
        ["sk-102 human", "sk-103 agent", "sk-104 human"]
    );
    for (summary, worktree) in as_array(&overview["subtasks"])
        .iter()
        .zip([&changed, &failed, &asking])
    {
        let status = worktree.get_status();
        for field in ["waiting_on", "since", "owner", "approval_lost"] {
            assert_eq!(summary[field], status[field], "{field}");
        }
    }
    assert_eq!(
        overview["subtasks"][0]["approval_lost"]["reason"],
        "content_changed"
    );
    assert!(!overview["next"].to_string().contains("gate ready sk-103"));
    let mut events = format_rows(&overview["events"], &["subject", "event"]);
    events.sort();
    assert_eq!(
        events,
        [
            "sk-101 landed",
            "sk-102 approval_lost",
            "sk-103 check_failed",
            "sk-104 question"
        ]
    );
    assert_eq!(overview["trunk_ci"]["state"], "failed");
    assert_eq!(failed.get_status()["inherited_failures"][0]["from"], "main");
}
