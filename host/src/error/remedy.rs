//! What the user can do about an error, apart from how a front end says so.

/// An option that is off unless the user turns it on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Switch {
    Adopt,
    Recreate,
    DeleteData,
    CreateNamespace,
    AllowPackageGrants,
    OverwriteSecrets,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remedy {
    /// Reads the same in every front end.
    Advice(String),
    /// `purpose` completes the sentence, as in "to take it over". It may be empty.
    TurnOn { switches: &'static [Switch], purpose: String },
    /// Give the plugins that the last revision had, or confirm that they are dropped.
    GivePlugins,
    /// Give the plugins of steps that the record names and cannot run.
    SupplySteps { is_review: bool },
    /// Go on although a final or review step refuses.
    SkipReview,
    /// Allow more deletions.
    RaiseDeletionLimit,
    /// Give the apply more time.
    RaiseTimeout,
    /// Give the planning more time.
    RaisePlanTimeout,
    /// Do the same again. The text completes the sentence, and may be empty.
    RunAgain(&'static str),
    /// Give credentials for a registry.
    LogIn,
    /// Trust a registry's private certificate authority.
    TrustAuthority,
    /// Talk to a registry without TLS.
    UsePlainHttp,
}

impl Remedy {
    pub fn turn_on(switches: &'static [Switch], purpose: impl Into<String>) -> Self {
        Self::TurnOn { switches, purpose: purpose.into() }
    }
}

/// How a front end names what its user can set.
pub trait Wording: Send + Sync {
    /// The switch's name, as the user writes it.
    fn switch(&self, switch: Switch) -> &'static str;

    /// Where the user gives a value to a package's parameter.
    fn parameter(&self, name: &str) -> String;

    /// `None` if this front end's user has nothing to do.
    fn remedy(&self, remedy: &Remedy) -> Option<String>;
}

/// Words remedies as flags. The library's errors display this way too.
pub struct CommandLine;

impl Wording for CommandLine {
    fn switch(&self, switch: Switch) -> &'static str {
        match switch {
            Switch::Adopt => "--adopt",
            Switch::Recreate => "--recreate",
            Switch::DeleteData => "--delete-data",
            Switch::CreateNamespace => "--create-namespace",
            Switch::AllowPackageGrants => "--allow-package-grants",
            Switch::OverwriteSecrets => "--overwrite-secrets",
        }
    }

    fn parameter(&self, name: &str) -> String {
        format!("`--set {name}=...`")
    }

    fn remedy(&self, remedy: &Remedy) -> Option<String> {
        Some(match remedy {
            Remedy::Advice(text) => text.clone(),
            Remedy::TurnOn { switches, purpose } => {
                let flags: Vec<&str> = switches.iter().map(|switch| self.switch(*switch)).collect();
                format!("pass `{}` {purpose}", flags.join(" ")).trim_end().into()
            }
            Remedy::GivePlugins => "pass `--plugins DIR`, or `--no-plugins` if you mean it".into(),
            Remedy::SupplySteps { is_review: false } => "pass `--plugins` with the directory that has the step".into(),
            Remedy::SupplySteps { is_review: true } => {
                "pass `--plugins` with the directory that has the step, or `--skip-review`".into()
            }
            Remedy::SkipReview => "to go on anyway, pass `--skip-review`; the history will say so".into(),
            Remedy::RaiseDeletionLimit => "check that the input is whole; if it is, raise `--max-deletions`".into(),
            Remedy::RaiseTimeout => "run the command again, with a longer `--timeout` if it needs one".into(),
            Remedy::RaisePlanTimeout => "check the server, or raise `--timeout`".into(),
            Remedy::RunAgain(purpose) => format!("run the command again {purpose}").trim_end().into(),
            Remedy::LogIn => "log in with `docker login`, or check the repository's name".into(),
            Remedy::TrustAuthority => "if the registry has a private authority, pass it with `--ca-file`".into(),
            Remedy::UsePlainHttp => "if the registry has no TLS, pass `--plain-http`".into(),
        })
    }
}
