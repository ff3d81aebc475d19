//! An agent that knows nothing but `next` and how to edit files.

use std::collections::VecDeque;

use serde_json::{Value, json};

use crate::support::{TestEnvironment, TestUser, as_array, as_str};

const FILE: &str = "src/discount.py";
const MAX_STEPS: usize = 60;

/// Simulates CI, a reviewer and a colleague. They act whenever the agent waits.
struct SimulatedReviewers<'a> {
    environment: &'a TestEnvironment,
    turn_count: usize,
}

impl SimulatedReviewers<'_> {
    fn simulate_turn(&mut self, worktree: &TestUser) {
        let (environment, person) = (self.environment, self.environment.get_human());
        let pull = environment.get_pull_request(worktree);
        self.turn_count += 1;
        match self.turn_count {
            1 => environment.report_ci(worktree, "failure"),
            2 => {
                environment.set_option("auto-ci", "success");
                environment.report_ci(worktree, "success");
                person.run_workflow("gate ready sk-101").assert_success();
                let remark = json!({"body": "[R] Too much.", "commit_id": pull["head"]["sha"], "path": FILE, "line": 1});
                environment.get_user("human").call_api(
                    "POST",
                    &format!("pulls/{}/comments", pull["number"]),
                    remark,
                );
            }
            3 => {
                resolve_first_thread(&environment.get_user("human"), &pull["number"]);
                environment.push_files("main", &[(FILE, "RATE = 0.15\n")]);
            }
            _ => drop(person.run_workflow("gate approve sk-101").assert_success()),
        }
    }
}

/// As a click in GitHub's pages does.
fn resolve_first_thread(person: &TestUser, pull: &Value) {
    let ask = |query: String, part: &str| {
        let output = person
            .build_command("gh", &format!("api graphql -f 'query={query}' --jq {part}"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    let threads =
        format!("pullRequest(number: {pull}) {{ reviewThreads(first: 1) {{ nodes {{ id }} }} }}");
    let id = ask(
        format!(r#"{{ repository(owner: "acme", name: "shop") {{ {threads} }} }}"#),
        ".data.repository.pullRequest.reviewThreads.nodes[0].id",
    );
    ask(
        format!(
            r#"mutation {{ resolveReviewThread(input: {{threadId: "{id}"}}) {{ thread {{ id }} }} }}"#
        ),
        ".data",
    );
}

#[test]
fn next_alone_leads_through_a_failed_check_red_ci_a_review_and_a_conflict() {
    let environment = TestEnvironment::new();
    environment.push_policy(&format!(
        "[[check]]\nname = 'test'\nrun = \"! grep 'RATE = 1$' {FILE}\""
    ));
    let mut data = environment
        .get_agent()
        .run_workflow("start --task 1 --type feature --title 'Change the rate'")
        .assert_success();
    let worktree = environment
        .get_agent()
        .with_directory(as_str(&data["workspace"]["path"]));
    let (mut reviewers, mut edits, mut story) = (
        SimulatedReviewers {
            environment: &environment,
            turn_count: 0,
        },
        0,
        Vec::new(),
    );
    let (mut steps, mut last_command) = (list_agent_actions(&data), String::new());
    while data["state"] != "MERGED" {
        let step = steps
            .pop_front()
            .unwrap_or_else(|| panic!("a dead end after {story:#?}: {data:#}"));
        story.push(step.clone());
        assert!(story.len() < MAX_STEPS, "round in circles: {story:#?}");
        match step.as_str() {
            "edit_files" => {
                edits += 1;
                worktree.write_file(FILE, format!("RATE = {edits}\n"));
            }
            "resolve_conflict" => {
                as_array(&data["conflicts"]).iter().for_each(|conflict| {
                    worktree.write_file(as_str(&conflict["path"]), "RATE = 0.2\n")
                });
                steps.push_back("sync".into());
            }
            "write_body" => ["pr.md", "reply.md"]
                .into_iter()
                .for_each(|name| worktree.write_file(name, "Why, and how.")),
            "human_review" => {}
            "retry" => steps.push_front(last_command.clone()),
            "ask_human" | "fix_arguments" => panic!("{step} after {story:#?}: {data:#}"),
            command => {
                let is_waiting = command.starts_with("status --wait");
                if is_waiting {
                    reviewers.simulate_turn(&worktree);
                }
                // What was waited for has happened by now, and the worktree may have gone with it.
                let line = if is_waiting {
                    "status --subtask sk-101"
                } else {
                    command
                };
                data = if worktree.directory.exists() {
                    worktree.clone()
                } else {
                    environment.get_agent()
                }
                .run_workflow(line)
                .envelope["data"]
                    .take();
                story.extend(data["code"].as_str().map(Into::into));
                (steps, last_command) = (list_agent_actions(&data), command.into());
            }
        }
    }
    for met in ["CHECK_FAILED", "review reply", "SYNC_CONFLICT"] {
        assert!(
            story.iter().any(|step| step.starts_with(met)),
            "no {met} in {story:#?}"
        );
    }
    assert_eq!(
        (
            edits,
            environment.run_origin_git(&format!("show main:{FILE}"))
        ),
        (4, "RATE = 0.2".into()),
        "{story:#?}"
    );
}

/// The agent's own steps. Where there are only other people's, it waits.
fn list_agent_actions(data: &Value) -> VecDeque<String> {
    let step = |next: &Value| match next["actor"].as_str() {
        None => as_str(next).to_owned(),
        Some("agent") => as_str(&next["command"]).to_owned(),
        Some(_) => "status --wait".to_owned(),
    };
    as_array(&data["next"]).iter().map(step).collect()
}
