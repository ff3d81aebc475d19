//! The agents' commands through `workflow admin mcp`, beside the command line.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::lifecycle::Step::*;
use crate::lifecycle::{EVERYDAY, Plan, Product, live, make_parents};
use crate::measure::{Cost, Meter, Pass, Side, interleave};
use crate::options::Options;
use crate::processes;
use crate::report::{Table, megabytes, times};
use crate::repository::Size;
use crate::shell::{data_of, text, words};
use crate::world::World;

/// A running server, spoken to without a client library so that only the server is timed.
pub struct Server {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    requests: u64,
}

impl Server {
    fn start(world: &World) -> Result<Self> {
        let mut child = world
            .agent
            .command(&words("workflow admin mcp")?)?
            .stderr(Stdio::null())
            .spawn()?;
        let (input, output) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .context("no pipes")?;
        let mut server = Self {
            child,
            input,
            output: BufReader::new(output),
            requests: 0,
        };
        let client = json!({"name": "bench", "version": "0"});
        server.ask(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        )?;
        server.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(server)
    }

    fn send(&mut self, message: &Value) -> Result<()> {
        Ok(self.input.write_all(format!("{message}\n").as_bytes())?)
    }

    fn ask(&mut self, method: &str, params: Value) -> Result<Value> {
        self.requests += 1;
        self.send(
            &json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}),
        )?;
        loop {
            let mut line = String::new();
            ensure!(
                self.output.read_line(&mut line)? > 0,
                "`workflow admin mcp` ended"
            );
            let mut message: Value = serde_json::from_str(&line)?;
            if message["id"] == self.requests && message["method"].is_null() {
                ensure!(message["error"].is_null(), "{method} failed: {line}");
                return Ok(message["result"].take());
            }
        }
    }

    pub fn call(
        &mut self,
        meter: &mut Meter<'_>,
        tool: &str,
        directory: &Path,
        mut arguments: Value,
    ) -> Result<Value> {
        arguments["directory"] = json!(directory);
        let began = Instant::now();
        let result = self.ask("tools/call", json!({"name": tool, "arguments": arguments}))?;
        let (time, told) = (began.elapsed(), text(&result["content"][0]["text"])?);
        let peak_kib = processes::peak_kib(self.child.id()).unwrap_or_default();
        meter.add(Cost {
            time,
            bytes: told.len(),
            peak_kib,
            ..Cost::default()
        });
        data_of(&told)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // It is idle, and may have ended already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub fn table(options: &Options) -> Table {
    let mut table = Table::new(
        "MCP",
        "One server for the whole run, with no latency. Its peak is that of the whole run.",
        "Row | Size | MCP | Command line | Ratio | Server's peak MB | JSON bytes",
    );
    let for_agents = EVERYDAY
        .iter()
        .copied()
        .filter(|step| !matches!(step, Advance | Audit | Ready | Approve));
    let shown: Vec<_> = for_agents
        .filter(|step| options.wants(step.name()))
        .collect();
    let plan = Plan::of(EVERYDAY).reduced_to(&shown);
    for size in options
        .sizes(Size::BOTH)
        .into_iter()
        .filter(|_| !shown.is_empty())
    {
        table.add(&format!("mcp, {size}"), || {
            let world = World::new(options, "mcp", size)?;
            let mut players = [
                Product::new(&world, Some(Server::start(&world)?))?,
                Product::new(&world, None)?,
            ];
            make_parents(&plan, players.each_mut().map(|player| player as _))?;
            let mut peak_kib = 0;
            let series = interleave(&[(0, options.repetitions(3))], |side: Side, pass: Pass| {
                let turn = live(&world, &plan, &mut players[side as usize], pass)?;
                if matches!((side, pass), (Side::Ours, Pass::Timed { .. })) {
                    peak_kib = turn
                        .iter()
                        .map(|(_, cost)| cost.peak_kib)
                        .fold(peak_kib, u64::max);
                }
                Ok(turn)
            })?;
            let row = |name: &str| {
                let [ours, theirs] = series
                    .each_ref()
                    .map(|side| side.median(Pass::Timed { latency: 0 }, &[name]));
                let rest = [megabytes(peak_kib), ours.bytes.to_string()];
                [name.into(), size.to_string()]
                    .into_iter()
                    .chain(times(ours, theirs))
                    .chain(rest)
                    .collect()
            };
            Ok(shown.iter().map(|step| row(step.name())).collect())
        });
    }
    table
}
