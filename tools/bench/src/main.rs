//! The benchmarks. `docs/performance.md` has the method.

mod commands;
mod fixtures;
mod growth;
mod lifecycle;
mod mcp;
mod measure;
mod options;
mod peers;
mod processes;
mod queue;
mod replicas;
mod report;
mod repository;
mod shell;
mod world;

use std::fs::File;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;

use options::{Options, Section};

fn main() -> Result<ExitCode> {
    let args: Vec<_> = std::env::args().collect();
    if let [_, first, program, rest @ ..] = args.as_slice()
        && first == processes::WATCH
    {
        return processes::watch(program, rest);
    }
    let options = Options::parse().resolved()?;
    let lock = File::create(options.cache.join("lock"))?;
    lock.try_lock().with_context(|| {
        format!(
            "another benchmark is running in {}",
            options.cache.display()
        )
    })?;

    println!("{}", report::conditions(&options)?);
    let (mut rows, mut aborted) = (0, 0);
    for section in &options.sections {
        let began = Instant::now();
        let table = match section {
            Section::Peers => peers::table(&options),
            Section::Commands => commands::table(&options),
            Section::Mcp => mcp::table(&options),
            Section::Growth => growth::table(&options),
            Section::Queue => queue::build_count_table(&options),
            Section::Planning => queue::build_planning_table(&options),
        };
        if table.rows() > 0 {
            println!("{table}");
        }
        (rows, aborted) = (rows + table.rows(), aborted + table.aborted);
        eprintln!("{section:?} took {} s", began.elapsed().as_secs());
    }
    anyhow::ensure!(
        rows > 0,
        "no row matches --row and --size; docs/performance.md lists the rows"
    );
    anyhow::ensure!(
        aborted == 0,
        "rows aborted: {aborted}; the reasons are above"
    );
    Ok(ExitCode::SUCCESS)
}
