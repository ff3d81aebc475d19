//! Markdown.

use std::fmt;
use std::time::Duration;

use anyhow::Result;

use crate::measure::Cost;
use crate::options::Options;
use crate::shell::{Shell, quoted};

pub type Row = Vec<String>;

pub struct Table {
    title: &'static str,
    note: &'static str,
    columns: Row,
    rows: Vec<Row>,
    pub aborted: usize,
}

impl Table {
    pub fn new(title: &'static str, note: &'static str, columns: &str) -> Self {
        Self {
            title,
            note,
            columns: columns.split(" | ").map(Into::into).collect(),
            rows: Vec::new(),
            aborted: 0,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    /// A measurement that fails leaves a row that says so, and no figure.
    pub fn add(&mut self, what: &str, measure: impl FnOnce() -> Result<Vec<Row>>) {
        eprintln!("measuring {what}");
        match measure() {
            Ok(rows) => self.rows.extend(rows),
            Err(error) => {
                eprintln!("aborted {what}: {error:#}");
                let mut row = vec![what.into(), "**aborted**".into()];
                row.resize(self.columns.len(), String::new());
                self.rows.push(row);
                self.aborted += 1;
            }
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "### {}\n\n{}\n", self.title, self.note)?;
        writeln!(
            formatter,
            "| {} |\n|{}",
            self.columns.join(" | "),
            "---|".repeat(self.columns.len())
        )?;
        self.rows
            .iter()
            .try_for_each(|row| writeln!(formatter, "| {} |", row.join(" | ")))
    }
}

pub fn milliseconds(time: Duration) -> String {
    let milliseconds = time.as_secs_f64() * 1000.0;
    format!("{milliseconds:.*}", usize::from(milliseconds < 20.0))
}

pub fn megabytes(kib: u64) -> String {
    format!("{:.1}", kib as f64 * 1024.0 / 1e6)
}

pub fn ratio(ours: Cost, theirs: Cost) -> f64 {
    ours.time.div_duration_f64(theirs.time)
}

/// Three cells: each side's time, and their ratio.
pub fn times(ours: Cost, theirs: Cost) -> [String; 3] {
    [
        milliseconds(ours.time),
        milliseconds(theirs.time),
        format!("{:.2}", ratio(ours, theirs)),
    ]
}

pub fn verdict(ratio: f64, target: f64) -> String {
    format!(
        "{target}, {}",
        if ratio <= target { "met" } else { "**missed**" }
    )
}

/// The machine, the versions and the method.
pub fn conditions(options: &Options) -> Result<String> {
    let field = |file: &str, name: &str| {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        let value = text
            .lines()
            .find_map(|line| line.strip_prefix(name)?.split_once(':'));
        value.map_or("unknown".into(), |(_, value)| value.trim().to_owned())
    };
    let scratch = Shell::new(&options.cache).with("HOME", options.cache.join("home").display());
    let scratch = scratch
        .with("GH_TELEMETRY", 0)
        .with("DO_NOT_TRACK", 1)
        .with("GH_NO_UPDATE_NOTIFIER", 1);
    let programs = [
        options.binaries.join("workflow"),
        "git".into(),
        options.gh(),
        options.worktrunk(),
        options.machete(),
    ];
    let versions = programs.into_iter().filter_map(|program| {
        let printed = scratch
            .run(&format!("{} --version", quoted(program)))
            .ok()?;
        Some(
            printed
                .split(['\n', '('])
                .next()?
                .trim()
                .replace(" version", ""),
        )
    });
    let memory: u64 = field("/proc/meminfo", "MemTotal")
        .trim_end_matches(" kB")
        .parse()?;
    let load = std::fs::read_to_string("/proc/loadavg")?;
    Ok(format!(
        "- Machine: {} cores of {}, {} GiB, {}, {}; load {} at the start.\n\
         - Versions: {}; binaries from `{}`.\n\
         - Method: medians of interleaved runs in one sandbox with the real gh, each verified, with warm indexes.\n  \
         Background work, such as making the spare worktree, is waited for and not timed. Times are in ms.\n",
        std::thread::available_parallelism()?,
        field("/proc/cpuinfo", "model name"),
        memory >> 20,
        scratch.run("uname -sm")?,
        scratch
            .run("df --output=fstype .")?
            .lines()
            .last()
            .unwrap_or_default(),
        load.split(' ').next().unwrap_or_default(),
        versions.collect::<Vec<_>>().join(", "),
        options.binaries.file_name().unwrap_or_default().display(),
    ))
}
