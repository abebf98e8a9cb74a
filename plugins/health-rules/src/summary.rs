//! What an object says about itself, to go beside the expression in a reason.

use weft_sdk::Value;

const LONGEST_TEXT: usize = 300;
const MOST_CONDITIONS: usize = 4;

pub fn with_status(reason: String, object: &Value) -> String {
    let status = &object["status"];
    let mut parts = vec![reason];
    for key in ["phase", "state", "status", "reason", "message"] {
        parts.extend(text(&status[key]).map(|value| format!("{key} is {value}")));
    }
    let mut conditions: Vec<&Value> = status["conditions"].as_array().into_iter().flatten().collect();
    // The ones that explain a wait come first.
    conditions.sort_by_key(|condition| (text(&condition["message"]).is_none(), condition["status"] == "True"));
    parts.extend(conditions.into_iter().filter_map(describe).take(MOST_CONDITIONS));
    parts.join("; ")
}

fn describe(condition: &Value) -> Option<String> {
    let mut said = text(&condition["type"])?;
    said.extend(text(&condition["status"]).map(|status| format!(" is {status}")));
    said.extend(text(&condition["reason"]).map(|reason| format!(" ({reason})")));
    said.extend(text(&condition["message"]).map(|message| format!(": {message}")));
    Some(said)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(one_line)
}

/// Text on one line of bounded length.
pub fn one_line(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line,
    }
}
