//! Approved pull requests in bulk, for a row that needs more than the commands can create in reasonable time.

use anyhow::Result;
use serde_json::{Value, json};

use crate::fixtures::Change;
use crate::repository;
use crate::shell::{Shell, text};
use crate::world::World;

/// Adds `count` approved SubTasks on trunk that each add one file. Their records and bodies are copies of those of
/// `template`, which must be the SubTask with the highest id.
pub fn replicate_change(world: &World, template: &Change, count: usize) -> Result<()> {
    let template_id = template.id();
    let template_number: usize = template_id.trim_start_matches("sk-").parse()?;
    let subtask_ids: Vec<_> = (1..=count)
        .map(|index| format!("sk-{}", template_number + index))
        .collect();
    let format_branch = |subtask_id: &str| template.branch.replace(template_id, subtask_id);

    let mut stream = String::new();
    for subtask_id in &subtask_ids {
        let ref_name = format!("refs/heads/{}", format_branch(subtask_id));
        let file = (format!("queue/{subtask_id}.txt"), format!("{subtask_id}\n"));
        stream += &format!("reset {ref_name}\nfrom refs/heads/main^0\n");
        stream += &repository::commit(&ref_name, false, 0, subtask_id, &[file]);
    }
    world.origin.feed("git fast-import --quiet", &stream)?;

    let template_pull = world.pull(&template.branch)?;
    let repository_id = world.agent.run("gh api repos/acme/shop --jq .node_id")?;
    let creations = subtask_ids.iter().map(|subtask_id| {
        let [title, body] = ["title", "body"]
            .map(|field| template_pull[field].to_string().replace(template_id, subtask_id));
        format!(
            "createPullRequest(input: {{repositoryId: \"{}\", baseRefName: \"main\", headRefName: \"{}\", \
             title: {title}, body: {body}, draft: true}}) {{ pullRequest {{ id number url headRefOid }} }}",
            repository_id.trim(),
            format_branch(subtask_id)
        )
    });
    let mut pulls = run_mutations(&world.agent, creations)?;
    pulls
        .iter_mut()
        .for_each(|pull| *pull = pull["pullRequest"].take());
    let decisions = pulls.iter().flat_map(|pull| {
        let id = &pull["id"];
        [
            format!("markPullRequestReadyForReview(input: {{pullRequestId: {id}}}) {{ clientMutationId }}"),
            format!("addPullRequestReview(input: {{pullRequestId: {id}, event: APPROVE}}) {{ clientMutationId }}"),
        ]
    });
    run_mutations(&world.human, decisions)?;

    let template_record = world.origin.run(&format!(
        "git log -1 --format=%B refs/workflow/subtasks/{template_id}"
    ))?;
    let template_head = world.origin.commit(&template.branch)?;
    let mut stream = String::new();
    for (subtask_id, pull) in subtask_ids.iter().zip(&pulls) {
        let head = text(&pull["headRefOid"])?;
        let mut record: Value =
            serde_json::from_str(&template_record.replace(&template_head, &head))?;
        record["id"] = json!(subtask_id);
        record["pull"] = json!({ "number": pull["number"], "id": pull["id"], "url": pull["url"] });
        let ref_name = format!("refs/workflow/subtasks/{subtask_id}");
        stream += &repository::commit(&ref_name, false, 0, &record.to_string(), &[]);
        stream += &format!("from {head}\ndeleteall\n");
    }
    world.origin.feed("git fast-import --quiet", &stream)?;
    Ok(())
}

/// Sends `mutations` in one request, and returns their results in order.
fn run_mutations(account: &Shell, mutations: impl Iterator<Item = String>) -> Result<Vec<Value>> {
    let fields: Vec<_> = mutations
        .enumerate()
        .map(|(index, mutation)| format!("result{index}: {mutation}"))
        .collect();
    let request = json!({ "query": format!("mutation {{ {} }}", fields.join(" ")) });
    let output = account.feed("gh api graphql --input -", &request.to_string())?;
    let mut response: Value = serde_json::from_str(&output)?;
    let results = (0..fields.len()).map(|index| response["data"][format!("result{index}")].take());
    Ok(results.collect())
}
