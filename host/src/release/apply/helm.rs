//! Ends Helm's hold on a release that Weft takes over.

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::json;

use crate::cluster::Query;
use crate::input::chart::takeover::{OWNER, RETIRED};
use crate::release::client::Client;
use crate::release::store::parts::secrets;

/// Helm then no longer finds the release, so `helm uninstall` deletes nothing. Its record stays, for a way back.
pub async fn retire(Client { cluster, release, .. }: &Client) -> Result<()> {
    let (secrets, labels) = (secrets(), format!("{OWNER}=helm,name={}", release.name));
    let retire = async {
        let query =
            Query { namespace: Some(&release.namespace), labels: &labels, metadata_only: true, ..Query::default() };
        let (records, patch) =
            (cluster.list(&secrets, query).await?, json!({"metadata": {"labels": {OWNER: RETIRED}}}));
        anyhow::Ok(try_join_all(records.iter().map(|record| cluster.patch(&secrets, record, patch.clone()))).await?)
    };
    retire.await.map(drop).context("cannot retire Helm's record of the release")
}
