//! Line arithmetic on the hunks of one file's patch.

use std::ops::Range;

pub struct Hunk {
    pub old: Range<u64>,
    pub new: Range<u64>,
}

pub fn hunks(patch: &str) -> Vec<Hunk> {
    let parse = |line: &str| {
        let mut words = line.strip_prefix("@@ -")?.split(' ');
        Some(Hunk {
            old: range(words.next()?)?,
            new: range(words.next()?.strip_prefix('+')?)?,
        })
    };
    patch.lines().filter_map(parse).collect()
}

/// Where a line is after a patch without context, or nothing if the patch changed it.
pub fn follow_line(hunks: &[Hunk], line: u64) -> Option<u64> {
    if hunks.iter().any(|hunk| hunk.old.contains(&line)) {
        return None;
    }
    let above = hunks.iter().rfind(|hunk| hunk.old.end <= line);
    Some(above.map_or(line, |hunk| line - hunk.old.end + hunk.new.end))
}

fn range(text: &str) -> Option<Range<u64>> {
    let (start, count) = text.split_once(',').unwrap_or((text, "1"));
    let (start, count): (u64, u64) = (start.parse().ok()?, count.parse().ok()?);
    // Git names an empty range by the line before it.
    Some(if count == 0 {
        start + 1..start + 1
    } else {
        start..start + count
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_follow_insertions_and_deletions_and_are_lost_to_edits() {
        let hunks =
            hunks("@@ -1,0 +2,2 @@\n+a\n+b\n@@ -3 +5 @@\n-c\n+d\n@@ -5,2 +6,0 @@\n-e\n-f\n");
        let followed: Vec<_> = (1..=7).map(|line| follow_line(&hunks, line)).collect();
        assert_eq!(
            followed,
            [Some(1), Some(4), None, Some(6), None, None, Some(7)]
        );
    }
}
