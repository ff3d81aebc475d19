//! Numbered lines. Each has one writer at a time, so any conflict is a false one. Even numbers are in one shared
//! file, and odd ones in a file each.

use std::collections::BTreeMap;

use crate::support::TestUser;

pub const SHARED: &str = "shared.txt";

pub type Lines = BTreeMap<usize, u32>;
/// `None` deletes a line.
pub type Edits = BTreeMap<usize, Option<u32>>;

pub fn apply_edits(lines: &mut Lines, edits: &Edits) {
    for (&number, value) in edits {
        match value {
            Some(value) => lines.insert(number, *value),
            None => lines.remove(&number),
        };
    }
}

pub fn parse_lines(text: &str) -> Lines {
    let line = |line: &str| {
        let (number, value) = line.strip_prefix("line ")?.split_once(" = ")?;
        Some((number.parse().unwrap(), value.parse().unwrap()))
    };
    text.lines().filter_map(line).collect()
}

pub fn read_worktree_lines(worktree: &TestUser) -> Lines {
    parse_lines(&String::from_utf8_lossy(
        &worktree
            .read_all_files(&[".git"])
            .into_values()
            .flatten()
            .collect::<Vec<_>>(),
    ))
}

pub fn write_line(checkout: &TestUser, number: usize, value: Option<u32>) {
    let line = value.map(|value| format!("line {number} = {value}\n"));
    if number % 2 == 1 {
        let file = format!("{number}.txt");
        return match line {
            Some(line) => checkout.write_file(&file, line),
            None => drop(std::fs::remove_file(checkout.directory.join(file))),
        };
    }
    // Like an editor, this preserves the file's line ending.
    let text = checkout.read_file(SHARED);
    let line_ending = if text.contains('\r') { "\r\n" } else { "\n" };
    let (text, prefix, location) = (
        text.replace(line_ending, "\n"),
        format!("line {number} ="),
        format!("anchor {number}\n"),
    );
    let others: String = text
        .split_inclusive('\n')
        .filter(|line| !line.starts_with(&prefix))
        .collect();
    checkout.write_file(
        SHARED,
        others
            .replace(
                &location,
                &format!("{location}{}", line.unwrap_or_default()),
            )
            .replace('\n', line_ending),
    );
}

pub fn assert_edits_applied(lines: &Lines, edits: &Edits, location: &str) {
    let found: Edits = edits
        .keys()
        .map(|number| (*number, lines.get(number).copied()))
        .collect();
    assert_eq!(&found, edits, "in {location}");
}
