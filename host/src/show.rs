//! Turns results into text, Markdown and JSON.

#[cfg(feature = "authoring")]
pub mod checks;
pub mod diff;
pub mod explain;
pub mod findings;
mod github;
pub mod json;
pub mod markdown;
pub mod outline;
pub mod repair;
pub mod stack;
pub mod text;
pub mod verdict;

use anstyle::{AnsiColor, Style};

use crate::manifest::{ObjectId, is_printable};

pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const DIM: Style = Style::new().dimmed();
pub const BOLD: Style = Style::new().bold();

/// Text on one line, with nothing in it that a terminal would act on.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_printable(c) || c == '\t' { shown.push(c) } else { shown.extend(c.escape_default()) }
    }
    shown
}

fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The line that says what an apply has done with an object.
pub fn outcome(object: &ObjectId, outcome: &str) -> String {
    let style = match outcome {
        "created" => GREEN,
        "deleted" | "recreated" => RED,
        "unchanged" => DIM,
        _ => YELLOW,
    };
    format!("{} {}\n", printable(&object.to_string()), paint(style, outcome))
}

/// Columns under a heading.
pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| printable(&cell.replace('\n', " "))));
    let rows: Vec<[String; N]> = [heading.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default());
    let line = |row: &[String; N]| {
        let cells: String = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.chars().count()))
            .collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}
