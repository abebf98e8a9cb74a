use crate::glue::RawVerdict;
use crate::{Error, Plugin, Result, Snapshot};

/// What a plugin makes of one live object. Each text says why, for people.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// An earlier step decides, or else Weft's own rules do.
    NoOpinion,
    /// The apply may go on, and prune what the object replaces.
    Ready,
    /// The apply waits for it, until its timeout.
    Waiting(String),
    /// Waiting will not help, so the apply fails.
    Failed(String),
    /// Its controller has yet to write a status. A new object is waited for during the grace period, and then counts
    /// as ready, with a warning.
    NoStatus,
}

/// A plugin that decides when an applied object is ready.
///
/// ```
/// use weft_sdk::{Needs, Plugin, Readiness, Result, Snapshot, Verdict};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Backups {}
///
/// impl Plugin for Backups {
///     fn needs(&self) -> Result<Needs> {
///         Ok(Needs::default().kinds(["Backup.example.com"]))
///     }
/// }
///
/// impl Readiness for Backups {
///     fn assess(&self, backup: &Snapshot) -> Result<Verdict> {
///         Ok(match backup.get::<u32>("/status/copies")? {
///             Some(2..) => Verdict::Ready,
///             _ => Verdict::Waiting("it has fewer than two copies".into()),
///         })
///     }
/// }
///
/// weft_sdk::export!(Backups);
/// ```
pub trait Readiness: Plugin {
    /// Judges one live object that the step selects. An error fails the apply.
    fn assess(&self, object: &Snapshot) -> Result<Verdict>;

    /// Judges several, in their order. Override it to do once what they all need.
    fn assess_all(&self, objects: &[Snapshot]) -> Result<Vec<Verdict>> {
        let assess = |object: &Snapshot| {
            // Asking first also tells the host which object a trap belongs to.
            let identity = object.identity();
            self.assess(object).map_err(|error| Error::Other(format!("{identity}: {error}")))
        };
        objects.iter().map(assess).collect()
    }
}

impl From<Verdict> for RawVerdict {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::NoOpinion => Self::NoOpinion,
            Verdict::Ready => Self::Ready,
            Verdict::Waiting(reason) => Self::Waiting(reason),
            Verdict::Failed(reason) => Self::Failed(reason),
            Verdict::NoStatus => Self::NoStatus,
        }
    }
}
