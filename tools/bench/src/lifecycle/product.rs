//! The steps through workflow: its command line, or its MCP server.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::Step::{self, *};
use super::{COMMENT, Player, REPLY};
use crate::fixtures::{self, Change};
use crate::mcp::Server;
use crate::measure::Meter;
use crate::shell::{Shell, quoted, text};
use crate::world::World;

pub struct Product<'a> {
    world: &'a World,
    server: Option<Server>,
    /// High, for a change that has to wait at `gate deploy`.
    pub risk: &'static str,
    parent: Option<Change>,
    revision: Value,
    thread: Value,
}

impl<'a> Product<'a> {
    /// In a clone that has its spare worktree, as it does after any `start`.
    pub fn new(world: &'a World, server: Option<Server>) -> Result<Self> {
        world.agent.workflow("admin spare")?;
        Ok(Self {
            world,
            server,
            risk: "normal",
            parent: None,
            revision: Value::Null,
            thread: Value::Null,
        })
    }

    fn call(
        &mut self,
        meter: &mut Meter<'_>,
        shell: &Shell,
        command: &str,
        arguments: Value,
    ) -> Result<Value> {
        let data = match &mut self.server {
            Some(server) => {
                server.call(meter, &command.replace(' ', "_"), &shell.dir, arguments)?
            }
            None => meter.workflow(shell, &format!("{command} {}", flags(&arguments)))?,
        };
        if data["revision"].is_string() {
            self.revision = data["revision"].clone();
        }
        Ok(data)
    }

    fn agents_step(&mut self, step: Step, change: &Change) -> Result<(&'static str, Value)> {
        let (revision, thread) = (&self.revision, &self.thread);
        Ok(match step {
            Check | CheckAgain | CheckEdit => ("check", json!({})),
            Open => (
                "review open",
                json!({"body_file": self.world.dir.join("body.md"), "risk": self.risk}),
            ),
            Status => ("status", json!({})),
            Overview => ("status", json!({"all": true})),
            Comment => (
                "review comment",
                json!({"revision": revision, "level": "R", "body": COMMENT, "path": change.new_file(), "line": 1}),
            ),
            Show => ("review show", json!({"diff": true})),
            Update => ("review update", json!({"revision": revision})),
            Reply => (
                "review reply",
                json!({"revision": revision, "thread": thread, "body": REPLY}),
            ),
            Resolve => (
                "review resolve",
                json!({"revision": revision, "thread": thread}),
            ),
            SyncIdle | SyncMoved => ("sync", json!({})),
            Stack => ("stack", json!({"requires": self.parent()?.id()})),
            Unstack => ("stack", json!({"clear": true})),
            _ => bail!("{} is not for agents", step.name()),
        })
    }
}

fn flags(arguments: &Value) -> String {
    let flag = |(name, value): (&String, &Value)| match (name.replace('_', "-"), value) {
        (name, Value::Bool(_)) => format!("--{name}"),
        (name, Value::String(text)) => format!("--{name} {}", quoted(text)),
        (name, other) => format!("--{name} {other}"),
    };
    arguments
        .as_object()
        .into_iter()
        .flatten()
        .map(flag)
        .collect::<Vec<_>>()
        .join(" ")
}

impl Player for Product<'_> {
    fn parent(&mut self) -> Result<Change> {
        if let Some(parent) = &self.parent {
            return Ok(parent.clone());
        }
        let parent = fixtures::draft_subtask(self.world, None)?;
        self.world.warm([&parent.worktree])?;
        Ok(self.parent.insert(parent).clone())
    }

    fn start(&mut self, meter: &mut Meter<'_>, number: usize) -> Result<Change> {
        let arguments = json!({"task": format!("TASK-{number}"), "type": "feature", "title": format!("Change {number}")});
        Change::of_subtask(
            self.world,
            number,
            &self.call(meter, &self.world.agent, "start", arguments)?,
        )
    }

    fn prepare(&mut self, step: Step) -> Result<()> {
        if matches!(step, Deploy | Release | Advance) {
            self.world.agent.workflow("admin advance")?;
        }
        Ok(())
    }

    fn play(&mut self, meter: &mut Meter<'_>, step: Step, change: &mut Change) -> Result<String> {
        let id = change.id().to_owned();
        let data = match step {
            Advance => meter.workflow(&self.world.agent, "admin advance")?,
            Audit => meter.workflow(&self.world.agent, &format!("admin audit {id}"))?,
            Doctor => meter.workflow(&self.world.human, "admin doctor")?,
            Ready => meter.workflow_as_person(&format!("gate ready {id}"))?,
            Approve => meter.workflow_as_person(&format!("gate approve {id}"))?,
            Deploy => meter.workflow_as_person("gate deploy")?,
            Release => meter.workflow_as_person(&format!("gate release TASK-{}", change.number))?,
            Discard => meter.workflow_as_person(&format!("admin discard {id}"))?,
            Restore => meter.workflow_as_person(&format!("admin restore {id}"))?,
            _ => {
                let (command, arguments) = self.agents_step(step, change)?;
                self.call(meter, &change.worktree, command, arguments)?
            }
        };
        match step {
            Comment => self.thread = data["thread"].clone(),
            Advance => ensure!(
                data["actions"] == json!([]),
                "the pass was not idle: {data}"
            ),
            Restore => change.worktree = self.world.agent.at(text(&data["workspace"]["path"])?),
            _ => {}
        }
        Ok(data.to_string())
    }
}
