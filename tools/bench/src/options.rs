use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use crate::repository::Size;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Section {
    /// The targets: beside worktrunk, git-machete, git and gh
    Peers,
    /// Every command beside the same job by hand
    Commands,
    /// The agents' commands through the MCP server, beside the command line
    Mcp,
    /// Ten times the usual size, beside the usual size
    Growth,
    /// The rounds and runs of CI that the merge queue needs
    Queue,
    /// The time and memory to plan a batch
    Planning,
}

/// Time workflow, and print Markdown tables
#[derive(Parser)]
#[command(
    args_override_self = true,
    after_help = "Example:\n  scripts/bench peers --row sync --size small --repetitions 9"
)]
pub struct Options {
    #[arg(default_values = ["peers", "commands", "mcp", "growth", "queue", "planning"])]
    pub sections: Vec<Section>,
    /// Only rows whose name, in the first column, begins with this; may be repeated
    #[arg(long = "row", value_name = "NAME")]
    rows: Vec<String>,
    /// Only this repository, also for rows that usually leave it out; growth has its own sizes
    #[arg(long)]
    size: Option<Size>,
    /// Only this latency, in rows that have several
    #[arg(long, value_name = "MS")]
    latency: Option<u64>,
    /// Timed runs of each side, in place of each row's own number
    #[arg(long, short = 'n', value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..))]
    repetitions: Option<u16>,
    /// Leave the sandboxes in place, for profiling; the status rows then reuse theirs
    #[arg(long)]
    pub keep: bool,
    /// The directory with `workflow` and `sandbox`
    #[arg(long, value_name = "DIR", default_value = "target/release")]
    pub binaries: PathBuf,
    /// The directory with the peers and gh
    #[arg(long, value_name = "DIR", default_value = "target/tools")]
    pub tools: PathBuf,
    /// The directory for generated repositories and sandboxes
    #[arg(long, value_name = "DIR", default_value = "target/bench")]
    pub cache: PathBuf,
}

impl Options {
    /// Commands run in other directories, so every path has to be absolute.
    pub fn resolved(mut self) -> Result<Self> {
        std::fs::create_dir_all(&self.cache)?;
        for path in [&mut self.binaries, &mut self.tools, &mut self.cache] {
            *path = path
                .canonicalize()
                .with_context(|| format!("cannot find {}", path.display()))?;
        }
        Ok(self)
    }

    pub fn wants(&self, row: &str) -> bool {
        self.rows.is_empty() || self.rows.iter().any(|wanted| row.starts_with(wanted))
    }

    pub fn sizes(&self, usual: &[Size]) -> Vec<Size> {
        self.size.map_or_else(|| usual.to_vec(), |size| vec![size])
    }

    pub fn latencies(&self) -> Vec<u64> {
        self.latency
            .map_or_else(|| vec![0, 100], |latency| vec![latency])
    }

    pub fn repetitions(&self, usual: usize) -> usize {
        self.repetitions.map_or(usual, usize::from)
    }

    pub fn gh(&self) -> PathBuf {
        self.tools.join("conda/bin/gh")
    }

    pub fn worktrunk(&self) -> PathBuf {
        self.tools.join("peers/bin/wt")
    }

    pub fn machete(&self) -> PathBuf {
        self.tools.join("peers/machete/bin/git-machete")
    }
}
