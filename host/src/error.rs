//! What went wrong, as a value: a kind, the object, a message and a remedy.
//!
//! Errors travel as `anyhow::Error`, so that any caller can add context. [`Error::of`] turns one back into the value.
//! Code that has to tell errors apart goes by the kind, and never by the message.

mod remedy;
mod server;

use std::fmt;

use crate::id::ObjectId;

pub(crate) use remedy::{CommandLine, Remedy, Switch, Wording};
pub(crate) use server::{ApiError, ExceededQuota, Forbidden};

/// What sort of thing went wrong. It is set where the error is made, so no text within the error can change it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A manifest, a package, a pipeline or an option is wrong.
    Invalid,
    /// There is no such release, revision or artifact.
    NotFound,
    /// RBAC does not allow it.
    Forbidden,
    /// The API server or a registry understood the request, and refused it.
    Refused,
    /// The API server or a registry did not answer, or is in trouble.
    Unavailable,
    /// A plugin ran to its end, and reported errors.
    Rejected,
    /// A plugin crashed, gave up, or went past a limit on memory or output.
    PluginFailed,
    /// The plan has an object that cannot be applied as things stand.
    Blocked,
    /// The cluster has changed since the plan was made. The error also downcasts to [`Stale`].
    Stale,
    /// Someone else holds the release, or has written it.
    Conflict,
    /// An object was written, and then failed instead of becoming ready.
    NotReady,
    /// A time limit passed.
    TimedOut,
    /// The caller stopped the work, or did not approve it.
    Interrupted,
    /// A stored record, plan or archive is damaged, or is in a newer format.
    Unreadable,
    /// Anything else, such as a file that cannot be written.
    Other,
}

impl ErrorKind {
    /// Whether making the plan again is all that it takes, so that an unattended caller should do so at once.
    pub(crate) fn needs_new_plan(self) -> bool {
        self == Self::Stale
    }
}

/// An error of Weft's. It displays as its message, followed by its remedy as the command line words it.
#[derive(Debug, Clone, PartialEq)]
pub struct Error(Box<Parts>);

#[derive(Debug, Clone, PartialEq)]
struct Parts {
    kind: ErrorKind,
    object: Option<ObjectId>,
    /// The file and the line that the message starts with.
    position: Option<(String, usize)>,
    /// That file holds objects, and not Weft's own settings.
    is_in_a_manifest: bool,
    /// A plugin trapped or was stopped, where it could have returned an error.
    is_a_crash: bool,
    message: String,
    remedy: Option<Remedy>,
    /// What is shown on the lines below: the errors that this one sums up, or what was done about it.
    details: Vec<Error>,
}

impl Error {
    /// The value of any error that Weft has returned. Context that was added to it becomes a part of the message.
    pub fn of(error: &anyhow::Error) -> Self {
        let mut context = Vec::new();
        let mut root = Self::new(ErrorKind::Other, "");
        for cause in error.chain() {
            if let Some(own) = cause.downcast_ref::<Self>().or(cause.downcast_ref().map(|Stale(own)| own)) {
                root = own.clone();
            } else if let Some(refusal) = cause.downcast_ref::<ApiError>() {
                root = Self::new(refusal.kind(), refusal.to_string());
            } else if let Some(Forbidden(message)) = cause.downcast_ref() {
                root = Self::new(ErrorKind::Forbidden, message);
            } else {
                context.push(cause.to_string());
                continue;
            }
            context.push(std::mem::take(&mut root.0.message));
        }
        root.0.message = context.join(": ");
        root
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The object that it is about, if it is about just one.
    pub fn object(&self) -> Option<&ObjectId> {
        self.0.object.as_ref()
    }

    /// What went wrong, for a person to read, without any remedy. Its wording may change.
    pub fn message(&self) -> String {
        self.lines(None)
    }

    /// What to do about it, as the command line words that. Its wording may change.
    pub fn remedy(&self) -> Option<String> {
        CommandLine.remedy(self.0.remedy.as_ref()?)
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Parts {
            kind,
            object: None,
            position: None,
            is_in_a_manifest: false,
            is_a_crash: false,
            message: message.into(),
            remedy: None,
            details: Vec::new(),
        }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn stale(what_changed: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Stale, format!("the plan is stale: {what_changed}"))
            .advise("plan again, and review what has changed")
    }

    pub(crate) fn planning_timed_out() -> Self {
        Self::new(ErrorKind::TimedOut, "timed out while planning, and nothing was written")
            .with_remedy(Remedy::RaisePlanTimeout)
    }

    /// For something that Weft stored in a format which this version does not know.
    pub(crate) fn unknown_format(subject: &str, found: impl fmt::Display, known: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unreadable, format!("{subject} has format {found}, and this Weft reads format {known}"))
            .advise("upgrade Weft")
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Gives a kind to an error that has none yet.
    pub(crate) fn or_kind(self, kind: ErrorKind) -> Self {
        if self.kind() == ErrorKind::Other { self.with_kind(kind) } else { self }
    }

    pub(crate) fn about(mut self, object: &ObjectId) -> Self {
        self.0.object = Some(object.clone());
        self
    }

    /// Puts `file:line: ` before the message.
    pub(crate) fn at(mut self, file: &str, line: usize) -> Self {
        self.0.position = Some((file.into(), line));
        self.within(format!("{file}:{line}"))
    }

    pub(crate) fn position(&self) -> Option<(String, usize)> {
        self.0.position.clone()
    }

    /// Says that the line which it points at, if there is one, is in a manifest.
    pub(crate) fn in_a_manifest(mut self) -> Self {
        self.0.is_in_a_manifest = self.0.position.is_some();
        self
    }

    pub(crate) fn is_in_a_manifest(&self) -> bool {
        self.0.is_in_a_manifest
    }

    pub(crate) fn of_a_crash(mut self) -> Self {
        self.0.is_a_crash = true;
        self
    }

    pub(crate) fn is_a_crash(&self) -> bool {
        self.0.is_a_crash
    }

    pub(crate) fn with_remedy(mut self, remedy: impl Into<Option<Remedy>>) -> Self {
        self.0.remedy = remedy.into();
        self
    }

    /// Sets a remedy that every front end words alike.
    pub(crate) fn advise(self, advice: impl Into<String>) -> Self {
        self.with_remedy(Remedy::Advice(advice.into()))
    }

    /// Puts `context: ` before the message.
    pub(crate) fn within(self, context: impl fmt::Display) -> Self {
        self.map_message(|message| format!("{context}: {message}"))
    }

    pub(crate) fn map_message(mut self, change: impl FnOnce(&str) -> String) -> Self {
        self.0.message = change(&self.0.message);
        self
    }

    /// Adds lines below the message and its remedy.
    pub(crate) fn followed_by(mut self, detail: impl Into<Self>) -> Self {
        self.0.details.push(detail.into());
        self
    }

    /// Passes all its free text through `mask`. The kind stays as it is.
    pub(crate) fn masked(mut self, mask: &impl Fn(&str) -> String) -> Self {
        let parts = &mut *self.0;
        parts.message = mask(&parts.message);
        if let Some(Remedy::Advice(text) | Remedy::TurnOn { purpose: text, .. }) = &mut parts.remedy {
            *text = mask(text);
        }
        parts.details = std::mem::take(&mut parts.details).into_iter().map(|detail| detail.masked(mask)).collect();
        self
    }

    /// The whole error, with each remedy in a front end's words.
    pub(crate) fn worded(&self, wording: &dyn Wording) -> String {
        self.lines(Some(wording))
    }

    fn lines(&self, wording: Option<&dyn Wording>) -> String {
        let mut text = self.0.message.clone();
        if let Some(help) = wording.zip(self.0.remedy.as_ref()).and_then(|(wording, remedy)| wording.remedy(remedy)) {
            text = format!("{text}\n help: {help}");
        }
        for detail in &self.0.details {
            text = format!("{text}\n{}", detail.lines(wording));
        }
        text
    }

    /// As the library returns it, so that a stale plan downcasts to [`Stale`].
    pub(crate) fn into_public(self) -> anyhow::Error {
        if self.kind() == ErrorKind::Stale { Stale(self).into() } else { self.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(&CommandLine))
    }
}

impl std::error::Error for Error {}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::of(&error)
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::new(ErrorKind::Other, message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Self::new(ErrorKind::Other, message)
    }
}

/// The error of a plan that no longer fits the cluster. Planning again is the remedy.
#[derive(Debug)]
pub struct Stale(Error);

impl fmt::Display for Stale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Stale {}

/// Adds the object to the error of a `Result`.
pub(crate) trait ObjectContext<T> {
    /// The message then begins `cannot VERB OBJECT: `.
    fn cannot(self, verb: &str, object: &ObjectId) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> ObjectContext<T> for Result<T, E> {
    fn cannot(self, verb: &str, object: &ObjectId) -> anyhow::Result<T> {
        self.map_err(|error| Error::of(&error.into()).within(format!("cannot {verb} {object}")).about(object).into())
    }
}

#[cfg(test)]
mod tests {
    use anyhow::Context;

    use super::*;

    fn blocked() -> Error {
        Error::new(ErrorKind::Blocked, "it exists").with_remedy(Remedy::turn_on(&[Switch::Adopt], "to take it over"))
    }

    #[test]
    fn context_joins_the_message_and_leaves_the_rest() {
        let id = ObjectId::new("ConfigMap", Some("shop"), "a");
        let wrapped = Err::<(), _>(blocked()).cannot("plan", &id).context("release shop").unwrap_err();
        let error = Error::of(&wrapped);
        assert_eq!((error.kind(), error.object()), (ErrorKind::Blocked, Some(&id)));
        assert_eq!(error.message(), "release shop: cannot plan ConfigMap/shop/a: it exists");
        assert_eq!(error.remedy().as_deref(), Some("pass `--adopt` to take it over"));
        assert_eq!(error.to_string(), format!("{wrapped:#}"));
    }

    #[test]
    fn a_foreign_error_keeps_its_whole_chain() {
        let error = Error::of(&anyhow::Error::new(std::io::Error::other("disk full")).context("cannot write x"));
        assert_eq!((error.kind(), error.to_string()), (ErrorKind::Other, "cannot write x: disk full".into()));
    }

    #[test]
    fn details_follow_the_remedy_with_remedies_of_their_own() {
        let error = Error::from("it failed").advise("look").followed_by(blocked()).followed_by("rolled back");
        assert_eq!(
            error.to_string(),
            "it failed\n help: look\nit exists\n help: pass `--adopt` to take it over\nrolled back"
        );
        assert_eq!(error.message(), "it failed\nit exists\nrolled back");
    }

    #[test]
    fn masking_reaches_all_free_text_and_never_the_kind() {
        let error = Error::stale("hunter2").advise("try hunter2").followed_by(Error::invalid("hunter2"));
        let public = error.masked(&|text| text.replace("hunter2", "***").replace("stale", "***")).into_public();
        assert_eq!(public.to_string(), "the plan is ***: ***\n help: try ***\n***");
        assert!(public.is::<Stale>());
        assert_eq!(Error::of(&public).kind(), ErrorKind::Stale);
    }
}
