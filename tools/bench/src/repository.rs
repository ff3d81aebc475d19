//! Generated repositories, the same on every machine.

use std::fmt::{self, Write};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;

use crate::shell::Shell;

/// Part of the cache's names: raise it when what is generated changes.
const GENERATION: u32 = 1;
const COMMITS: usize = 3000;
pub const POLICY: &str = "[ci]\nrequired = [\"build\"]\n";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Size {
    /// 1,500 files
    Small,
    /// 20,000 files
    Large,
    /// 200,000 files
    Huge,
}

impl Size {
    pub const BOTH: &[Self] = &[Self::Small, Self::Large];

    pub fn files(self) -> usize {
        match self {
            Self::Small => 1_500,
            Self::Large => 20_000,
            Self::Huge => 200_000,
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// Twenty files a folder, twenty-five folders a package.
pub fn path_of(file: usize) -> String {
    format!(
        "packages/p{}/src/module{}/file{file}.py",
        file / 500,
        file / 20 % 25
    )
}

/// Text that looks like code, about 40 bytes a line.
pub fn source(seed: usize, lines: usize) -> String {
    const WORDS: [&str; 12] = [
        "cart", "order", "price", "total", "item", "stock", "refund", "invoice", "basket", "tax",
        "parcel", "rate",
    ];
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..lines).fold(String::new(), |mut text, _| {
        let [a, b, c, d, e] = [(); 5].map(|()| WORDS[random.usize(..WORDS.len())]);
        let _ = writeln!(text, "    {a}_{b} = {c}.{d}({e}, {})", random.u16(..));
        text
    })
}

/// One commit of a fast-import stream. `from` continues a ref that exists already.
pub fn commit(
    name: &str,
    from: bool,
    seconds: usize,
    message: &str,
    files: &[(String, String)],
) -> String {
    let data = |text: &str| format!("data {}\n{text}\n", text.len());
    let mut stream = format!(
        "commit {name}\ncommitter bench <bench@example.com> {} +0000\n",
        1_700_000_000 + seconds
    );
    stream += &data(&format!("{message}\n"));
    stream.extend(from.then(|| format!("from {name}^0\n")));
    stream.extend(
        files
            .iter()
            .map(|(path, content)| format!("M 100644 inline {path}\n{}", data(content))),
    );
    stream
}

/// A bare repository of this size, made on first use.
pub fn cached(cache: &Path, size: Size) -> Result<PathBuf> {
    let path = cache.join(format!("{size}-{GENERATION}.git"));
    if path.exists() {
        return Ok(path);
    }
    eprintln!("generating the {size} repository");
    let unfinished = path.with_extension("unfinished");
    if unfinished.exists() {
        fs::remove_dir_all(&unfinished)?;
    }
    fs::create_dir(&unfinished)?;
    let shell = Shell::new(&unfinished);
    shell.run("git init --quiet --bare --initial-branch main")?;
    shell.feed("git fast-import --quiet", &history(size))?;
    fs::rename(unfinished, &path)?;
    Ok(path)
}

fn history(size: Size) -> String {
    let version = |file: usize, number: usize| {
        (
            path_of(file),
            format!("{}VERSION = {number}\n", source(file, 40)),
        )
    };
    let mut files: Vec<_> = (0..size.files()).map(|file| version(file, 0)).collect();
    files.push((".workflow.toml".into(), POLICY.into()));
    files.push((".gitignore".into(), "__pycache__/\n*.log\n/build/\n".into()));
    let mut stream = commit("refs/heads/main", false, 0, "Open the shop", &files);
    let mut random = fastrand::Rng::with_seed(0);
    for number in 1..COMMITS {
        let files = [(); 3].map(|()| version(random.usize(..size.files()), number));
        stream += &commit(
            "refs/heads/main",
            false,
            number,
            &format!("Change {number}"),
            &files,
        );
    }
    stream
}
