//! Words remedies for the owner of a Release resource, who sets fields of its `spec` and not flags.

use crate::error::{Remedy, Switch, Wording};

pub struct ReleaseSpec;

impl Wording for ReleaseSpec {
    fn switch(&self, switch: Switch) -> &'static str {
        match switch {
            Switch::Adopt => "adopt",
            Switch::Recreate => "recreate",
            Switch::DeleteData => "deleteData",
            Switch::CreateNamespace => "createNamespace",
            Switch::AllowPackageGrants => "allowPackageGrants",
            Switch::OverwriteSecrets => "overwriteSecrets",
        }
    }

    fn parameter(&self, name: &str) -> String {
        format!("`values`, as `{name}: ...`")
    }

    fn remedy(&self, remedy: &Remedy) -> Option<String> {
        Some(match remedy {
            Remedy::Advice(text) => text.clone(),
            Remedy::TurnOn { switches, purpose } => {
                let fields: Vec<&str> = switches.iter().map(|switch| self.switch(*switch)).collect();
                format!("set `{}` {purpose}", fields.join("` and `")).trim_end().into()
            }
            Remedy::GivePlugins => "give the Release a `pipeline`; an empty one if you mean it".into(),
            Remedy::SupplySteps { .. } => "keep the step in the Release's `pipeline`, as it was".into(),
            // Only the command line can.
            Remedy::SkipReview => return None,
            Remedy::RaiseDeletionLimit => "check that the source is whole; if it is, raise `maxDeletions`".into(),
            Remedy::RaiseTimeout => "raise `timeout` if it needs longer".into(),
            Remedy::RaisePlanTimeout => "raise `timeout`".into(),
            // The controller does that by itself.
            Remedy::RunAgain(_) => return None,
            Remedy::LogIn => "give the source a `pullSecret`, or check the repository's name".into(),
            Remedy::TrustAuthority => {
                "if the registry has a private authority, the controller needs `--ca-file`".into()
            }
            Remedy::UsePlainHttp => "if the registry has no TLS, the controller needs `--plain-http`".into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    #[test]
    fn the_remedy_is_reworded_and_the_message_is_not() {
        let remedy = Remedy::turn_on(&[Switch::Recreate, Switch::DeleteData], "to go on");
        let error = Error::invalid("a policy says: pass `--adopt`").with_remedy(remedy);
        assert_eq!(error.to_string(), "a policy says: pass `--adopt`\n help: pass `--recreate --delete-data` to go on");
        assert_eq!(
            error.worded(&ReleaseSpec),
            "a policy says: pass `--adopt`\n help: set `recreate` and `deleteData` to go on"
        );
    }
}
