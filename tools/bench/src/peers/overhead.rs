//! What every call pays before any work: the launchers, and the hook that runs before each of an agent's commands.

use anyhow::{Result, ensure};
use serde_json::json;

use super::Target;
use crate::measure::{Pass, Side, interleave, measure};
use crate::options::Options;
use crate::report::Row;
use crate::repository::Size;
use crate::shell::{Shell, quoted};
use crate::world::World;

const fn target(name: &'static str) -> Target {
    Target {
        name,
        against: "`git --version`",
        ratio: 3.0,
    }
}

pub const TARGETS: [Target; 4] = [
    target("launcher-installed"),
    target("launcher-source"),
    target("guard-allows"),
    target("guard-refuses"),
];

struct Call {
    shell: Shell,
    line: String,
    input: String,
    is_right: fn(&str) -> bool,
}

pub fn rows(options: &Options, size: Size) -> Result<Vec<Row>> {
    let world = World::new(options, "overhead", size)?;
    let mut rows = Vec::new();
    for target in TARGETS.iter().filter(|target| options.wants(target.name)) {
        let call = call_for(options, &world, target.name)?;
        let series = interleave(
            &[(0, options.repetitions(101))],
            |side: Side, pass: Pass| {
                let (cost, printed) = measure(&world, pass, |meter| match side {
                    Side::Ours => meter.product(&call.shell, "", &call.line, &call.input),
                    Side::Theirs => meter.run(&call.shell, "git --version"),
                })?;
                ensure!(
                    matches!(side, Side::Theirs) || (call.is_right)(&printed),
                    "`{}` printed: {printed}",
                    call.line
                );
                Ok(vec![(target.name, cost)])
            },
        )?;
        rows.push(target.only_row(size, &series));
    }
    Ok(rows)
}

fn call_for(options: &Options, world: &World, name: &str) -> Result<Call> {
    let help = |shell: Shell, line: String| Call {
        shell,
        line,
        input: String::new(),
        is_right: |it| it.contains("Usage:"),
    };
    let guard = |command: &str, is_right| {
        let input = json!({"hook_event_name": "PreToolUse", "cwd": world.agent.dir, "tool_name": "Bash",
            "tool_input": {"command": command}});
        Call {
            shell: world.agent.clone(),
            line: "workflow admin guard".into(),
            input: input.to_string(),
            is_right,
        }
    };
    Ok(match name {
        "launcher-installed" => {
            // The sandbox's repository has a launcher of its own, which `admin init` would leave alone.
            world.agent.run("git init --quiet ../adopter")?;
            let adopter = world.agent.at("../adopter");
            adopter.workflow("admin init")?;
            help(adopter, "./tools/workflow --help".into())
        }
        "launcher-source" => help(
            world.agent.at(built_source(options, world)?),
            "./tools/workflow --help".into(),
        ),
        "guard-allows" => guard("cargo test --workspace && ls -l target", |printed| {
            !printed.contains("deny")
        }),
        _ => guard("git push --force origin HEAD", |printed| {
            printed.contains("deny")
        }),
    })
}

/// A copy of this project that counts as built, with the binary under test: the launcher then does all its looking,
/// but never starts a build in the middle of a benchmark.
fn built_source(options: &Options, world: &World) -> Result<std::path::PathBuf> {
    let (project, copy) = (
        Shell::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../..").as_ref()),
        world.dir.join("source"),
    );
    std::fs::create_dir_all(copy.join("target/release"))?;
    project.run(&format!(
        "cp -R --parents Cargo.toml Cargo.lock src tools/workflow {}",
        quoted(&copy)
    ))?;
    std::os::unix::fs::symlink(
        options.binaries.join("workflow"),
        copy.join("target/release/workflow"),
    )?;
    // The stamp has to be newer than the copies, and a file's time moves in ticks.
    std::thread::sleep(std::time::Duration::from_millis(50));
    std::fs::write(copy.join("target/release/.workflow-built"), "")?;
    Ok(copy)
}
