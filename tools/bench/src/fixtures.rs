//! States that a measurement starts from. Nothing here is timed.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::repository;
use crate::shell::{Shell, text};
use crate::world::World;

/// A branch, and where it is checked out.
#[derive(Clone)]
pub struct Change {
    pub number: usize,
    pub branch: String,
    pub worktree: Shell,
}

impl Change {
    /// From the result of `start`, or an entry of `status`.
    pub fn of_subtask(world: &World, number: usize, data: &Value) -> Result<Self> {
        Ok(Self {
            number,
            branch: text(&data["branch"])?,
            worktree: world.agent.at(text(&data["workspace"]["path"])?),
        })
    }

    /// A SubTask's id is the end of its branch.
    pub fn id(&self) -> &str {
        self.branch.rsplit('/').next().unwrap_or_default()
    }

    pub fn new_file(&self) -> String {
        format!("notes/change-{}.py", self.number)
    }

    /// Adds to a new file and to an old one, neither of which another change touches.
    pub fn edit(&self, world: &World) -> Result<()> {
        let lines = repository::source(world.number(), 10);
        self.worktree.append(&self.new_file(), &lines)?;
        self.worktree.append(
            &repository::path_of(self.number % (world.size.files() / 2)),
            &lines,
        )
    }
}

pub fn start_line(number: usize) -> String {
    format!("start --task TASK-{number} --type feature --title 'Change {number}'")
}

/// Starts no spare, which would only have to be waited for.
fn edited_subtask(world: &World, number: usize, parent: Option<&Change>) -> Result<Change> {
    let requires = parent.map_or(String::new(), |parent| {
        format!("--requires {}", parent.id())
    });
    let started = world
        .agent
        .with("CI", 1)
        .workflow(&format!("{} {requires}", start_line(number)))?;
    let change = Change::of_subtask(world, number, &started)?;
    change.edit(world)?;
    Ok(change)
}

pub fn publish(world: &World, change: &Change) -> Result<()> {
    change.worktree.workflow("check")?;
    change
        .worktree
        .workflow(&format!(
            "review open --body-file {} --risk normal",
            world.body_file()
        ))
        .map(drop)
}

pub fn draft_subtask(world: &World, parent: Option<&Change>) -> Result<Change> {
    let change = edited_subtask(world, world.number(), parent)?;
    publish(world, &change)?;
    Ok(change)
}

pub fn create_pull_line(world: &World, change: &Change, base: &str) -> String {
    let (Change { number, branch, .. }, body) = (change, world.body_file());
    format!(
        "gh pr create --draft --head {branch} --base {base} --title 'Change {number}' --body-file {body}"
    )
}

/// A branch with one commit and a draft pull request, checked out in `clone` itself. `base` is on the remote.
pub fn draft_by_hand(world: &World, clone: &Shell, base: &str) -> Result<Change> {
    let number = world.number();
    let change = Change {
        number,
        branch: format!("by-hand-{number}"),
        worktree: clone.clone(),
    };
    clone.run(&format!(
        "git switch --no-track --create {} origin/{base}",
        change.branch
    ))?;
    change.edit(world)?;
    clone.run("git add --all")?;
    clone.run(&format!("git commit --message 'Change {number}'"))?;
    clone.run("git push --set-upstream origin HEAD")?;
    clone.run(&create_pull_line(world, &change, base))?;
    Ok(change)
}

pub fn active_subtasks(world: &World) -> Result<Vec<Change>> {
    let overview = world.agent.workflow("status --all")?;
    overview["subtasks"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|it| Change::of_subtask(world, 0, it))
        .collect()
}

/// Brings the active SubTasks up to `count`. About half have a pull request, and all have unpublished edits.
pub fn crowd(world: &World, count: usize) -> Result<()> {
    const FIRST_NUMBER: usize = 10_000;
    let present = active_subtasks(world)?.len();
    let add = |index: usize| {
        let change = edited_subtask(world, FIRST_NUMBER + index, None)?;
        if index % 4 < 2 {
            publish(world, &change)?;
            change.edit(world)?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(|| (present + 1..count).step_by(2).try_for_each(add));
        let own: Result<()> = (present..count).step_by(2).try_for_each(add);
        own.and(
            other
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    })?;
    let all = active_subtasks(world)?;
    ensure!(
        all.len() == count,
        "{} SubTasks are active, not {count}",
        all.len()
    );
    world.warm(
        all.iter()
            .skip(present)
            .map(|change| &change.worktree)
            .chain([&world.agent]),
    )
}

/// Copies the archive's one record, which a real lifecycle wrote, under `count` new ids, each with a commit on trunk.
pub fn fill_archive(world: &World, count: u64) -> Result<()> {
    const ARCHIVE: &str = "refs/workflow/shared/archive";
    const COUNTER: &str = "refs/workflow/shared/counter";
    let read = |name: &str| -> Result<Value> {
        Ok(serde_json::from_str(
            &world
                .origin
                .run(&format!("git log -1 --format=%B {name}"))?,
        )?)
    };
    let (mut record, mut counter) = (read(ARCHIVE)?, read(COUNTER)?);
    let first = serde_json::from_value::<u64>(counter["last"].clone())? + 1;
    let (mut stream, last) = (String::new(), first + count - 1);
    for number in first..=last {
        record["id"] = json!(format!("sk-{number}"));
        record["task"] = json!(format!("OLD-{number}"));
        record["title"] = json!(format!("Finished change {number}"));
        stream += &repository::commit(
            ARCHIVE,
            number == first,
            usize::try_from(number)?,
            &record.to_string(),
            &[],
        );
        let seed = usize::try_from(number)?;
        let edited = [(
            repository::path_of(seed % world.size.files()),
            repository::source(seed, 40),
        )];
        stream += &repository::commit(
            "refs/heads/main",
            number == first,
            seed,
            &format!("[sk-{number}] Finished"),
            &edited,
        );
    }
    counter["last"] = json!(last);
    stream += &repository::commit(COUNTER, true, 0, &counter.to_string(), &[]);
    world.origin.feed("git fast-import --quiet", &stream)?;
    for number in [first, last] {
        let status = world
            .agent
            .workflow(&format!("status --subtask sk-{number}"))?;
        ensure!(
            status["state"] == "MERGED",
            "sk-{number} was not read as finished: {status}"
        );
    }
    fill_audit_trail(world, count)
}

/// Gives each of trunk's last commits a copy of all the events that the one real lifecycle left.
fn fill_audit_trail(world: &World, count: u64) -> Result<()> {
    let notes = world
        .agent
        .run("git for-each-ref --format=%(refname) refs/notes/workflow/")?;
    let events = world.agent.run(&format!("git grep -h -F event {notes}"))?;
    let mut stream = repository::commit(&notes, true, 0, "Notes of finished changes", &[]);
    for commit in world
        .agent
        .run(&format!("git rev-list -{count} origin/main"))?
        .lines()
    {
        let note = format!("{}\n", events.replace("sk-101", &format!("old-{commit}")));
        stream += &format!("N inline {commit}\ndata {}\n{note}\n", note.len());
    }
    world
        .agent
        .feed("git fast-import --quiet", &stream)
        .map(drop)
}
