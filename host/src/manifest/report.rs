//! How the library tells its caller what is going on. It never prints.

use std::sync::{Arc, PoisonError, RwLock};

use serde_json::Value;

use super::ObjectId;
use super::secret::{self, Redactor};

/// Something that happened while Weft worked. Its text never holds a Secret's value.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// Worth knowing, and no cause for concern.
    Note(String),
    /// Probably a mistake, but the work goes on.
    Warning(String),
    /// A line that a plugin logged or printed.
    #[non_exhaustive]
    Log {
        /// The name of the plugin's step.
        step: String,
        /// The line.
        line: String,
    },
    /// An apply has dealt with an object.
    #[non_exhaustive]
    Done {
        /// The object.
        object: ObjectId,
        /// What happened to it, in the past tense: `created`, `unchanged`, `deleted`.
        outcome: &'static str,
    },
    /// The objects that an apply is waiting for, each with the reason. An empty list ends the wait.
    Waiting(Vec<(ObjectId, String)>),
}

/// Takes a run's events, and remembers its Secret values so that they can be kept out of all text.
///
/// The default one drops every event.
#[derive(Clone)]
pub struct Reporter {
    listener: Arc<dyn Fn(Event) + Send + Sync>,
    redactor: Arc<RwLock<Redactor>>,
}

impl Default for Reporter {
    fn default() -> Self {
        Self::new(drop)
    }
}

impl Reporter {
    /// A reporter that hands each event to `listener`.
    pub fn new(listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), redactor: Arc::default() }
    }

    /// A reporter that knows the same secrets and drops every event, for work that is being repeated.
    pub(crate) fn muted(&self) -> Self {
        Self { listener: Arc::new(drop), redactor: self.redactor.clone() }
    }

    pub(crate) fn note(&self, text: impl AsRef<str>) {
        (self.listener)(Event::Note(self.redact(text.as_ref())));
    }

    pub(crate) fn warn(&self, text: impl AsRef<str>) {
        (self.listener)(Event::Warning(self.redact(text.as_ref())));
    }

    pub(crate) fn log(&self, step: &str, text: &str) {
        for line in self.redact(text).lines() {
            (self.listener)(Event::Log { step: step.into(), line: line.into() });
        }
    }

    pub(crate) fn done(&self, object: &ObjectId, outcome: &'static str) {
        (self.listener)(Event::Done { object: object.clone(), outcome });
    }

    pub(crate) fn waiting(&self, objects: Vec<(ObjectId, String)>) {
        (self.listener)(Event::Waiting(objects.into_iter().map(|(id, reason)| (id, self.redact(&reason))).collect()));
    }

    /// Remembers an object's values, if it is a Secret.
    pub(crate) fn learn_secrets(&self, object: &Value) {
        if secret::is_secret(object) {
            self.redactor.write().unwrap_or_else(PoisonError::into_inner).learn(object);
        }
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.redactor.read().unwrap_or_else(PoisonError::into_inner).redact(text)
    }

    /// Every error passes through here on its way out of the library.
    pub(crate) fn redact_error(&self, error: anyhow::Error) -> anyhow::Error {
        anyhow::Error::msg(self.redact(&format!("{error:#}")))
    }

    pub(crate) fn redact_value(&self, value: &mut Value) {
        self.redactor.read().unwrap_or_else(PoisonError::into_inner).redact_value(value);
    }
}
