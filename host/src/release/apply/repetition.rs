//! Tells a plan that is applied a second time from one that has gone stale in another way. These functions are pure.

use crate::error::Error;
use crate::release::store::record::{Outcome, Record};

/// Refuses an `approved` digest from which a revision has been made. `content` is the hash of what is now to be applied.
pub fn check(record: &Record, approved: &str, content: &str) -> Result<(), Error> {
    let Some(made) = record.revisions.iter().rfind(|revision| revision.digest.as_deref() == Some(approved)) else {
        return Ok(());
    };
    let (number, latest) = (made.number, record.latest().map_or(made.number, |latest| latest.number));
    Err(match made.outcome {
        Outcome::InProgress => Error::stale(format!("it was already begun as revision {number}, which has not ended")),
        Outcome::Failed | Outcome::Interrupted => {
            Error::stale(format!("it was already tried as revision {number}, which is marked {}", made.outcome))
        }
        _ if latest != number => {
            Error::stale(format!("it was already applied, as revision {number}, and the latest revision is {latest}"))
        }
        _ if made.content != content => {
            Error::stale(format!("it was already applied, as revision {number}, and the input has changed since"))
        }
        _ => Error::stale(format!("it was already applied, as revision {number}"))
            .advise("a plan is applied only once; `weft status` shows whether the cluster still matches it"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::release::plan::decide::fixture::Scene;
    use crate::release::store::record::Outcome::{Failed, InProgress, Installed, Upgraded};

    #[test]
    fn only_a_plan_that_succeeded_is_called_applied() {
        // The outcomes, of which the first is the plan's; the digest and the content that are given; the message.
        let cases: [(&[Outcome], &str, &str, &str); 6] = [
            (&[Installed], "another", "recorded", ""),
            (&[Installed], "d", "recorded", "applied, as revision 1"),
            (&[Installed], "d", "edited", "applied, as revision 1, and the input has changed since"),
            (&[Installed, Upgraded], "d", "recorded", "applied, as revision 1, and the latest revision is 2"),
            (&[Failed], "d", "recorded", "tried as revision 1, which is marked failed"),
            (&[InProgress], "d", "recorded", "begun as revision 1, which has not ended"),
        ];
        for (outcomes, approved, content, expected) in cases {
            let mut scene = Scene::of("ConfigMap", "a");
            for outcome in outcomes {
                scene.add_revision(*outcome);
            }
            scene.record.revisions[0].digest = Some("d".into());
            let message = check(&scene.record, approved, content).err().map(|error| error.message());
            assert_eq!(message.unwrap_or_default().replace("the plan is stale: it was already ", ""), expected);
        }
    }
}
