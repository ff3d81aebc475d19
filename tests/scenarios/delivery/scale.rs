//! The cost of a pass does not grow with the Tasks that await release.

use std::fmt::Write;

use serde_json::json;

use super::fixture::*;

/// Adds a merged feature of its own Task for each of `numbers`, as copies of `sk-101`.
fn add_merged_subtasks(fixture: &DeliveryFixture, numbers: std::ops::Range<u32>) {
    let mut record = fixture.read_record("refs/workflow/subtasks/sk-101");
    let mut stream = String::new();
    for number in numbers {
        record["id"] = json!(format!("sk-{number}"));
        record["task"] = json!(format!("TASK-{number}"));
        let message = record.to_string();
        let header = "committer Test <test@example.invalid> 1700000000 +0000";
        let name = format!("refs/workflow/subtasks/sk-{number}");
        writeln!(
            stream,
            "commit {name}\n{header}\ndata {}\n{message}",
            message.len()
        )
        .unwrap();
    }
    let human = fixture.get_human();
    human.write_file("../stream", stream);
    fixture.run_origin_git("-c 'alias.import=!git fast-import --quiet <../stream' import");
}

fn count_idle_spawns(fixture: &DeliveryFixture) -> usize {
    fixture.run_advance();
    let before = fixture.get_remote_state();
    let mut command = fixture.get_runner().build_workflow_command("admin advance");
    let mut spawn_count = 0;
    let round_trip_count = fixture.count_round_trips(|| {
        let output = command.env("WORKFLOW_TRACE", "1").output().unwrap();
        assert!(output.status.success(), "{output:?}");
        spawn_count = String::from_utf8_lossy(&output.stderr).lines().count();
    });
    assert!(round_trip_count <= 2, "{round_trip_count} round trips");
    assert_eq!(fixture.get_remote_state(), before);
    spawn_count
}

#[test]
fn an_idle_pass_with_a_thousand_waiting_tasks_costs_what_one_task_does() {
    let fixture = DeliveryFixture::new(&format!("{QUICK_DEPLOY}{RELEASE}"));
    fixture.land_file("a.txt", "normal");
    let expected_spawn_count = count_idle_spawns(&fixture);
    let expected_record = fixture.read_delivery_record();
    add_merged_subtasks(&fixture, 102..1101);
    let spawn_count = count_idle_spawns(&fixture);
    println!(
        "{spawn_count} spawns, and a record of {} bytes",
        expected_record.to_string().len()
    );
    assert!(
        spawn_count > 0 && spawn_count <= expected_spawn_count,
        "{spawn_count} spawns"
    );
    assert_eq!(fixture.read_delivery_record(), expected_record);
    assert_eq!(
        fixture.run_gate("release TASK-1100")["release"]["state"],
        "APPROVED"
    );
}
