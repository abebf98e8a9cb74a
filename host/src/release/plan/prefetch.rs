//! What a plan needs whatever its input is: the record, and the release's live members.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::task::JoinSet;

use crate::cluster::View;
use crate::plugin::LiveState;
use crate::release::Release;
use crate::release::store::Stored;

/// Reads the cluster in the background, while the input is read and shaped. Dropping it ends that.
pub struct Survey {
    release: Release,
    record: JoinSet<Result<(Stored, Members)>>,
}

/// A view that the members are being read into. What fails to be read is read again when it is needed.
pub struct Members {
    pub view: Arc<View>,
    pub reading: JoinSet<()>,
}

impl Release {
    pub(crate) fn survey(&self) -> Survey {
        let (release, mut record) = (self.clone(), JoinSet::new());
        record.spawn(async move {
            let (view, own_namespace) = (release.view(), release.own_namespace());
            let (stored, _) = tokio::join!(release.load(), view.is_namespaced(&own_namespace.kind));
            let (stored, early, mut reading) = (stored?, view.clone(), JoinSet::new());
            let members =
                stored.record.members.iter().map(|(id, member)| (id.clone(), member.version.clone())).collect();
            reading.spawn(async move { _ = early.prefetch(members).await });
            Ok((stored, Members { view, reading }))
        });
        Survey { release: self.clone(), record }
    }
}

impl Survey {
    pub(in crate::release) async fn record(mut self) -> Result<(Stored, Members)> {
        let ended = self.record.join_next().await;
        ended.with_context(|| format!("cannot read the record of {}", self.release))??
    }
}
