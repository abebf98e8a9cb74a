//! Reads a head Secret, and tells damage from a record that is newer or is someone else's.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::parts::{self, SECRET_TYPE, data, unpack, unreadable};
use super::record::{Blob, Record};
use super::{APPLY_SET_ID, Damage, FORMAT, StoredRecord};
use crate::error::Error;
use crate::manifest::fields::Fields;
use crate::release::client::Client;

/// Damage is a part of the result. An error is a head that must not be overwritten, or a request that failed.
pub async fn open(client: &Client, head: Value) -> Result<StoredRecord> {
    let is_labelled = head.label(APPLY_SET_ID) == Some(&client.release.apply_set);
    ensure!(
        head["type"] == SECRET_TYPE || is_labelled,
        unreadable("that Secret is not Weft's record of it").advise("choose another name for the release")
    );
    let format = checked_format(&head, "it", FORMAT)?;
    let (record, overflow) = match contents(client, &head).await {
        Err(error) if parts::is_unreadable(&error) => return Ok(beyond_reading(head, Error::of(&error).message())),
        // Its members are then those of the release that it was copied from.
        Ok(_) if !is_labelled && head.label(APPLY_SET_ID).is_some() => {
            return Ok(beyond_reading(head, "it has the label of another release's record".into()));
        }
        contents => contents?,
    };
    for package in record.revisions.iter().flat_map(|revision| &revision.recipe.package) {
        package.learn_secrets(&client.reporter);
    }
    let flaws = [
        (format != FORMAT, "its `format` is damaged"),
        (!is_labelled, "it has lost its label"),
        (!is_replaceable(&head), "its `type` or `immutable` has been changed"),
    ];
    let flaw = flaws.into_iter().find_map(|(is_so, problem)| is_so.then_some(problem));
    let damage = flaw.map(|problem| Damage { problem: problem.into(), is_readable: true });
    Ok(StoredRecord { record, head: Some(head), overflow, damage })
}

/// Whether the server would let a new head replace it.
pub fn is_replaceable(head: &Value) -> bool {
    head["type"] == SECRET_TYPE && head["immutable"] != true
}

/// The `format` key of a Secret, which may be damaged. It is an error if it is later than the `known` one.
pub fn checked_format(secret: &Value, subject: &str, known: &str) -> Result<String> {
    let format = String::from_utf8_lossy(&data(secret, "format").unwrap_or_default()).into_owned();
    ensure!(!is_newer(&format, known), Error::unknown_format(subject, format.trim(), known));
    Ok(format)
}

/// Whatever looks like a later version counts as one, since taking it for damage would overwrite it.
fn is_newer(format: &str, known: &str) -> bool {
    let version = format.trim().trim_start_matches('v');
    version != known
        && version.starts_with(|first| matches!(first, '1'..='9'))
        && version.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'))
}

async fn contents(client: &Client, head: &Value) -> Result<(Record, Option<Blob>)> {
    let (record, overflow): (Record, _) = if head["data"]["overflow"].is_string() {
        let blob: Blob =
            serde_json::from_slice(&data(head, "overflow")?).map_err(|_| unreadable("its `overflow` is damaged"))?;
        (parts::read(client, &blob).await?, Some(blob))
    } else {
        (unpack(&data(head, "record")?)?, None)
    };
    ensure!(record.revisions.iter().all(super::is_within_limits), unreadable("it is damaged"));
    Ok((record, overflow))
}

fn beyond_reading(head: Value, problem: String) -> StoredRecord {
    StoredRecord { head: Some(head), damage: Some(Damage { problem, is_readable: false }), ..StoredRecord::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_version_is_not_damage() {
        for format in ["2", "2\n", "10", "1.1", "v2", "2-beta"] {
            assert!(is_newer(format, "1"), "{format:?}");
        }
        for format in ["1", "1\n", "", "0", "garbage", "1\u{fffd}"] {
            assert!(!is_newer(format, "1"), "{format:?}");
        }
    }
}
