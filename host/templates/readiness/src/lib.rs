use weft_sdk::{Needs, Plugin, Readiness, Result, Snapshot, Value, Verdict};

/// The step's config, which has no keys.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Backups {}

impl Plugin for Backups {
    fn needs(&self) -> Result<Needs> {
        Ok(Needs::default().kinds(["Backup.example.com"]))
    }
}

impl Readiness for Backups {
    fn assess(&self, backup: &Snapshot) -> Result<Verdict> {
        // An error would fail the apply, so this accepts a status of any shape.
        let status: Value = backup.get("/status")?.unwrap_or_default();
        if status.as_object().is_none_or(|status| status.is_empty()) {
            return Ok(Verdict::NoStatus);
        }
        Ok(match status["phase"].as_str() {
            Some("Completed") => Verdict::Ready,
            Some("Failed") => Verdict::Failed("the backup has failed".into()),
            _ => Verdict::Waiting("the backup has not completed".into()),
        })
    }
}

weft_sdk::export!(Backups);
