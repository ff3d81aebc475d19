//! Aligns styled text in columns by its display width, in which a Korean syllable is two cells.

use comfy_table::{ColumnConstraint, Table, presets};

const COLUMN_GAP: u16 = 2;
const INDENT: &str = "  ";

/// The cells of a row, each sanitized and styled.
pub type Row = Vec<String>;

/// A table without borders, trailing spaces or a final newline.
pub fn format_table(rows: &[Row]) -> String {
    format_rows(rows).join("\n")
}

/// Returns the text of each row. A column that is empty in every row is omitted.
///
/// The last cell of a row is not part of a column: it may be long or have several lines, and it widens nothing.
pub fn format_rows(rows: &[Row]) -> Vec<String> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    for row in rows {
        let (_, leading_cells) = split_last_cell(row);
        let mut table_row =
            comfy_table::Row::from(leading_cells.iter().map(|cell| cell.replace('\n', " ")));
        // Each row must be one line of the table, which would wrap a cell that is wider than `u16::MAX`.
        table_row.max_height(1);
        table.add_row(table_row);
    }
    let column_widths = configure_columns(&mut table, rows);

    let mut lines = table.lines();
    let mut formatted_rows = Vec::new();
    for row in rows {
        let (last_cell, leading_cells) = split_last_cell(row);
        let (used_widths, unused_widths) = column_widths.split_at(leading_cells.len());
        let mut text = lines.next().unwrap_or_default();
        // The table fills the columns that a shorter row does not have with spaces.
        text.truncate(text.len().saturating_sub(unused_widths.iter().sum()));
        let line_break = format!("\n{}", " ".repeat(used_widths.iter().sum()));
        text.push_str(&last_cell.replace('\n', &line_break));
        let trimmed_lines: Vec<&str> = text.trim_end().lines().map(str::trim_end).collect();
        formatted_rows.push(trimmed_lines.join("\n"));
    }
    formatted_rows
}

pub fn indent_lines(text: &str) -> String {
    let lines: Vec<String> = text
        .lines()
        .map(|line| format!("{INDENT}{line}").trim_end().to_owned())
        .collect();
    lines.join("\n")
}

fn split_last_cell(row: &Row) -> (&str, &[String]) {
    match row.split_last() {
        Some((last_cell, leading_cells)) => (last_cell, leading_cells),
        None => ("", &[]),
    }
}

/// Sets the padding, hides the empty columns, and returns the width of each column including its padding.
fn configure_columns(table: &mut Table, rows: &[Row]) -> Vec<usize> {
    let content_widths = table.column_max_content_widths();
    let mut column_widths = Vec::new();
    for (column, content_width) in table.column_iter_mut().zip(content_widths) {
        let is_empty = rows
            .iter()
            .filter_map(|row| split_last_cell(row).1.get(column.index))
            .all(String::is_empty);
        if is_empty {
            column.set_constraint(ColumnConstraint::Hidden);
            column_widths.push(0);
        } else {
            column.set_padding((0, COLUMN_GAP));
            column_widths.push(usize::from(content_width.saturating_add(COLUMN_GAP)));
        }
    }
    column_widths
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::text::style::{BOLD, format_link, format_styled};
    use anstream::adapter::strip_str;

    fn format_unstyled_table(rows: &[&[&str]]) -> String {
        let rows: Vec<Row> = rows
            .iter()
            .map(|row| row.iter().map(ToString::to_string).collect())
            .collect();
        strip_str(&format_table(&rows)).to_string()
    }

    #[test]
    fn korean_syllable_is_two_cells_wide() {
        let syllables = "\u{c815}\u{cc45}";
        assert_eq!(
            format_unstyled_table(&[&[syllables, "a"], &["title", "b"]]),
            format!("{syllables}   a\ntitle  b")
        );
    }

    #[test]
    fn styles_and_links_have_no_width() {
        let link = format_link("https://example.com/pull/2", "#2");
        let bold_text = format_styled(BOLD, "id");
        assert_eq!(
            format_unstyled_table(&[&[&link, "a"], &[&bold_text, "b"], &["#100", "c"]]),
            "#2    a\nid    b\n#100  c"
        );
    }

    #[test]
    fn last_cell_has_several_lines_and_widens_no_column() {
        assert_eq!(
            format_unstyled_table(&[
                &["a", "b", "first\n\nsecond"],
                &["c", "long last cell"],
                &["d"]
            ]),
            "a  b  first\n\n      second\nc  long last cell\nd"
        );
    }

    #[test]
    fn empty_column_is_omitted() {
        assert_eq!(
            format_unstyled_table(&[&["a", "", "b"], &["c", "", ""]]),
            "a  b\nc"
        );
        assert_eq!(format_unstyled_table(&[&["a"], &["b"]]), "a\nb");
    }
}
