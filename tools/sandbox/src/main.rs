//! A stateful stand-in for GitHub, for tests, the demo and benchmarks. `docs/sandbox.md` is its reference.

mod api;
mod app;
mod control;
mod gh;
mod github;
mod graphql;
mod layout;
mod log;
mod rest;
mod server;
mod setup;
mod terminal;
mod transport;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Parser};

use api::faults::Fault;
use github::Hub;
use github::account::Account;
use github::checks::Outcome;
use github::settings::Key;
use layout::Sandbox;
use transport::Service;

/// A stateful stand-in for GitHub, with a real bare repository
#[derive(Parser)]
#[command(name = "sandbox")]
enum Command {
    /// Create a sandbox: a remote, a clone, and an env file for each account
    Up(setup::Up),
    /// Stop a sandbox's server and remove its directory
    Down { dir: PathBuf },
    /// Report a check on a branch's head
    Ci {
        dir: PathBuf,
        #[command(flatten)]
        ci: control::Ci,
    },
    /// Report CI on the front entry of the merge queue, which lands or ejects it
    Queue { dir: PathBuf, outcome: Outcome },
    /// Register and install the App `agent`, write its private key, and print its id
    App {
        dir: PathBuf,
        #[command(flatten)]
        registration: app::Registration,
    },
    /// Change a setting
    Set {
        dir: PathBuf,
        key: Key,
        value: String,
    },
    /// Make the next matching API requests fail
    Fault {
        dir: PathBuf,
        #[command(flatten)]
        fault: Fault,
    },
    /// Add many inline threads to a pull request
    Threads {
        dir: PathBuf,
        #[command(flatten)]
        threads: control::Threads,
    },
    /// Print the dispatched workflow runs as JSON
    Runs { dir: PathBuf },
    /// Give a workflow run its outcome
    Run {
        dir: PathBuf,
        id: u64,
        outcome: Outcome,
    },
    /// Make another clone in DIR/NAME and print its path
    Clone {
        dir: PathBuf,
        name: String,
        #[arg(long, value_name = "N")]
        depth: Option<u32>,
    },
    /// Print the model as JSON
    State { dir: PathBuf },
    /// Print the number of serial round trips in the log
    Trips {
        dir: PathBuf,
        /// Then empty the log
        #[arg(long)]
        reset: bool,
    },
    /// Print the GraphQL points that all accounts have spent
    Points {
        dir: PathBuf,
        /// Then restore every account's budget
        #[arg(long)]
        reset: bool,
    },
    /// Run a command with a terminal, at which standard input is typed
    Terminal {
        #[arg(trailing_var_arg = true, required = true)]
        command: Vec<String>,
    },
    /// Check the sandbox's schema and some documents against GitHub's published schema
    CheckGraphql {
        schema: PathBuf,
        documents: Vec<PathBuf>,
    },
    #[command(hide = true)]
    Serve { dir: PathBuf },
    #[command(hide = true)]
    Gh(Forwarded),
    #[command(hide = true)]
    UploadPack(Forwarded),
    #[command(hide = true)]
    ReceivePack(Forwarded),
    #[command(hide = true)]
    RemoteHelper(Forwarded),
    #[command(hide = true)]
    PreReceive(Forwarded),
    #[command(hide = true)]
    PostReceive(Forwarded),
}

// A call from one of the scripts that `up` writes.
#[derive(Args)]
struct Forwarded {
    dir: PathBuf,
    #[arg(last = true)]
    args: Vec<String>,
}

fn main() -> ExitCode {
    run(Command::parse()).unwrap_or_else(|error| {
        eprintln!("sandbox: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    let open = |dir: &Path| Sandbox::open(dir);
    match command {
        Command::Up(up) => up.run()?,
        Command::Down { dir } => setup::down(&open(&dir)?)?,
        Command::Ci { dir, ci } => ci.run(&open(&dir)?)?,
        Command::Queue { dir, outcome } => control::finish_queue_front(&open(&dir)?, outcome)?,
        Command::App { dir, registration } => print(registration.register_app(&open(&dir)?)?)?,
        Command::Set { dir, key, value } => control::set(&open(&dir)?, key, &value)?,
        Command::Fault { dir, fault } => control::order_fault(&open(&dir)?, fault)?,
        Command::Threads { dir, threads } => threads.run(&open(&dir)?)?,
        Command::Runs { dir } => print(format!("{:#}", control::dispatched_runs(&open(&dir)?)?))?,
        Command::Run { dir, id, outcome } => control::conclude_run(&open(&dir)?, id, outcome)?,
        Command::Clone { dir, name, depth } => {
            let sandbox = open(&dir)?;
            let host = Hub::open(&sandbox, Account::Human)?.model.settings.host;
            print(setup::clone(&sandbox, &host, &name, depth)?.display())?;
        }
        Command::State { dir } => print(format!("{:#}", control::state(&open(&dir)?)?))?,
        Command::Trips { dir, reset } => {
            let sandbox = open(&dir)?;
            print(log::serial_round_trips(&sandbox)?)?;
            if reset {
                std::fs::write(sandbox.log(), "")?;
            }
        }
        Command::Points { dir, reset } => print(api::usage::count_points(&open(&dir)?, reset)?)?,
        Command::CheckGraphql { schema, documents } => {
            let count = graphql::conformance::check(&schema, &documents)?;
            print(format!(
                "The sandbox's schema is a subset of GitHub's, and {count} operations are valid against both."
            ))?;
        }
        Command::Terminal { command } => return terminal::run(&command),
        Command::Serve { dir } => server::serve(&open(&dir)?)?,
        Command::Gh(call) => return Ok(gh::run(&open(&call.dir)?, &call.args)),
        Command::UploadPack(call) => {
            return transport::serve(&open(&call.dir)?, Service::Fetch, &call.args);
        }
        Command::ReceivePack(call) => {
            return transport::serve(&open(&call.dir)?, Service::Push, &call.args);
        }
        Command::RemoteHelper(call) => {
            app::remote_helper::serve_connection(&open(&call.dir)?, &call.args)?
        }
        Command::PreReceive(call) => return transport::pre_receive(&open(&call.dir)?),
        Command::PostReceive(call) => transport::post_receive(&open(&call.dir)?)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Unlike `println!`, this does not panic when the reader has gone.
fn print(line: impl std::fmt::Display) -> std::io::Result<()> {
    writeln!(std::io::stdout(), "{line}")
}
