//! Whether the Releases of `dependsOn` are ready.

use std::collections::{HashMap, VecDeque};

use anyhow::{Context, Result};
use serde_json::Value;

use super::Reconciler;
use crate::cluster::Resource;
use crate::controller::scheduler::Key;
use crate::manifest::fields::Fields;

/// How many Releases are read in the search for a cycle.
const MAX_SEARCHED: usize = 100;

pub struct Unmet {
    pub reason: String,
    /// Whether the dependency is ready, but at another commit.
    pub is_behind: bool,
}

impl Reconciler<'_> {
    /// Why the Release has to wait, if it does.
    pub(super) async fn unmet_dependency(&self) -> Result<Option<Unmet>> {
        for dependency in &self.spec.depends_on {
            let release = self.sibling(&dependency.name).await?;
            let unready = why_unready(release.as_ref());
            let is_behind = unready.is_none();
            if let Some(reason) = unready.or_else(|| self.why_behind(release.as_ref()?)) {
                let reason = match self.cycle().await? {
                    Some(cycle) => format!("Releases depend on each other in a cycle: {cycle}"),
                    None => format!("it depends on the Release `{}`, which {reason}", dependency.name),
                };
                return Ok(Some(Unmet { reason, is_behind }));
            }
        }
        Ok(None)
    }

    /// One commit may change both Releases, so a dependency that follows the same ref has to be at the same commit.
    /// It is then asked to look at once.
    fn why_behind(&self, release: &Value) -> Option<String> {
        let (own, commit, spec) = (self.spec.source.git.as_ref()?, self.commit.as_ref()?, &release["spec"]);
        let theirs = &spec["source"]["git"];
        let is_alike = theirs["url"] == own.url && theirs["ref"].as_str() == own.r#ref.as_deref();
        (is_alike && spec["rollbackTo"].is_null() && release["status"]["commit"] != *commit).then(|| {
            self.controller.scheduler.wake(Key { name: release.name().into(), ..self.writer.key.clone() });
            format!("is not at commit {commit} yet")
        })
    }

    async fn sibling(&self, name: &str) -> Result<Option<Value>> {
        let found = self.controller.cluster.get(&Resource::releases(), Some(&self.writer.key.namespace), name).await;
        found.with_context(|| format!("cannot read the Release `{name}`"))
    }

    /// The way from this Release back to itself.
    async fn cycle(&self) -> Result<Option<String>> {
        let own = &self.writer.key.name;
        let (mut ways, mut open) = (HashMap::from([(own.clone(), own.clone())]), VecDeque::from([own.clone()]));
        while let Some(name) = open.pop_front().filter(|_| ways.len() <= MAX_SEARCHED) {
            let release = self.sibling(&name).await?.unwrap_or_default();
            for next in release["spec"]["dependsOn"].items().iter().map(|dependency| dependency["name"].text()) {
                let way = format!("{} -> {next}", ways[&name]);
                if next == own {
                    return Ok(Some(way));
                } else if !ways.contains_key(next) {
                    ways.insert(next.into(), way);
                    open.push_back(next.into());
                }
            }
        }
        Ok(None)
    }
}

fn why_unready(release: Option<&Value>) -> Option<String> {
    let Some(release) = release else { return Some("does not exist".into()) };
    let is_current = |condition: &&Value| {
        condition["type"] == "Ready" && condition["observedGeneration"] == release["metadata"]["generation"]
    };
    match release["status"]["conditions"].items().iter().find(is_current) {
        _ if release.is_terminating() => Some("is being deleted".into()),
        None => Some("has not been planned as it is now".into()),
        Some(ready) if ready["status"] == "True" => None,
        Some(ready) => Some(format!("is not Ready: {}", ready["reason"].text())),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_release_that_is_ready_at_its_generation_counts() {
        let release = |status: &str, observed: u32| {
            let ready = json!({"type": "Ready", "status": status, "reason": "Why", "observedGeneration": observed});
            json!({"metadata": {"generation": 2}, "status": {"conditions": [ready]}})
        };
        let reasons =
            [("True", 2), ("True", 1), ("Unknown", 2)].map(|(status, at)| why_unready(Some(&release(status, at))));
        assert_eq!(reasons, [None, Some("has not been planned as it is now".into()), Some("is not Ready: Why".into())]);
    }
}
