//! Whether the objects of a custom kind get a status, as far as the kind's definition shows.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::cluster::{Cluster, Resource};
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;

/// How the server describes a printer column that has no description of its own, before its JSONPath.
const DESCRIBED_BY_PATH: &str = "(in JSONPath format): ";

/// It asks the server once for each kind.
#[derive(Default)]
pub struct Expectations(Mutex<HashMap<Resource, bool>>);

impl Expectations {
    /// Whether the kind of an object that has no status has a status subresource, and a printer column that reads it.
    pub async fn gets_status(&self, cluster: &Cluster, resource: &Resource, id: &ObjectId) -> Result<bool> {
        let mut known = self.0.lock().await;
        if let Some(answer) = known.get(resource) {
            return Ok(*answer);
        }
        let answer = ask(cluster, resource, id).await;
        let answer = answer.with_context(|| format!("cannot tell whether {id} is going to get a status"))?;
        known.insert(resource.clone(), answer);
        Ok(answer)
    }
}

async fn ask(cluster: &Cluster, resource: &Resource, id: &ObjectId) -> Result<bool> {
    match cluster.definition_of(resource).await {
        Err(error) if error.is_forbidden() => {}
        crd => return Ok(crd?.is_some_and(|crd| crd_shows_status(&crd, &resource.version))),
    }
    if !cluster.has_status_subresource(resource).await? {
        return Ok(false);
    }
    Ok(cluster.table_of(resource, id.namespace(), id.name()).await?.is_some_and(|table| table_shows_status(&table)))
}

fn crd_shows_status(crd: &Value, version: &str) -> bool {
    crd["spec"]["versions"].items().iter().filter(|known| known["name"] == version).any(|version| {
        let columns = version["additionalPrinterColumns"].items();
        version["subresources"]["status"].is_object()
            && columns.iter().any(|column| reads_status(column["jsonPath"].text()))
    })
}

/// The table is that of an object with no status. A column that hides its path is taken to read that if it is empty.
fn table_shows_status(table: &Value) -> bool {
    let (columns, cells) = (table["columnDefinitions"].items(), table["rows"][0]["cells"].items());
    columns.iter().zip(cells).any(|(column, cell)| match column["description"].text().split_once(DESCRIBED_BY_PATH) {
        Some((_, path)) => reads_status(path),
        None => cell.is_null(),
    })
}

fn reads_status(path: &str) -> bool {
    path.strip_prefix(".status").is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_takes_both_the_subresource_and_a_column() {
        let cases = [
            (json!({"status": {}}), ".status.conditions[?(@.type=='Ready')].status", true),
            (json!({"status": {}}), ".status['phase']", true),
            (json!({"status": {}}), ".spec.status", false),
            (json!({"status": {}}), ".statusCode", false),
            (json!({}), ".status.phase", false),
        ];
        for (subresources, path, expected) in cases {
            let version =
                json!({"name": "v1", "subresources": subresources, "additionalPrinterColumns": [{"jsonPath": path}]});
            let crd = json!({"spec": {"versions": [version]}});
            assert_eq!((crd_shows_status(&crd, "v1"), crd_shows_status(&crd, "v2")), (expected, false), "{path}");
        }
    }
}
