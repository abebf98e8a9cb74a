//! The `gcp` auth provider. kubectl dropped it in 1.26, but older kubeconfigs from gcloud still have it.

use std::collections::HashMap;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{Credentials, bearer};
use crate::error::Error;
use crate::manifest::fields::Fields;

/// A cached token that expires sooner than this is not worth sending.
const MARGIN: Duration = Duration::from_secs(60);

/// Uses the token that the provider's `config` has cached, or else runs its `cmd-path` for a new one.
pub async fn log_in(config: &HashMap<String, String>) -> Result<Credentials, Error> {
    let setting = |key: &str| config.get(key).map_or("", String::as_str);
    let time = |text: &str| text.parse::<Timestamp>().ok().map(SystemTime::from);
    let credentials =
        |token: &str, expires| Ok(Credentials { authorization: Some(bearer(token)?), identity: None, expires });
    let expires = time(setting("expiry"));
    if !setting("id-token").is_empty() {
        return credentials(setting("id-token"), None);
    } else if !setting("access-token").is_empty() && expires.is_some_and(|expires| expires > SystemTime::now() + MARGIN)
    {
        return credentials(setting("access-token"), expires);
    }
    let failed = |cause: &str| {
        Error::invalid(format!("the `gcp` auth provider has no token: {cause}"))
            .advise("run `gcloud container clusters get-credentials` again, which sets up gke-gcloud-auth-plugin")
    };
    let mut command = Command::new(setting("cmd-path"));
    command.args(setting("cmd-args").split_whitespace()).stdin(Stdio::null());
    let output = tokio::task::spawn_blocking(move || command.output()).await.ok().and_then(Result::ok);
    let output =
        output.filter(|output| output.status.success()).ok_or_else(|| failed("its `cmd-path` did not succeed"))?;
    let text = String::from_utf8_lossy(&output.stdout);
    if setting("token-key").is_empty() {
        return credentials(&text, None);
    }
    // The keys are written as `{.credential.access_token}`.
    let answer: Value = serde_json::from_str(&text).unwrap_or_default();
    let field = |key: &str| {
        setting(key).trim_matches(['{', '}', '.']).split('.').fold(&answer, |parent, name| &parent[name]).text()
    };
    match field("token-key") {
        "" => Err(failed("its `cmd-path` printed no `token-key`")),
        token => credentials(token, time(field("expiry-key"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_cached_token_is_used_until_it_expires() {
        for (expiry, expected) in
            [("2999-01-01T00:00:00Z", "Bearer cached"), ("2001-01-01T00:00:00+02:00", "Bearer new")]
        {
            let config = [
                ("access-token", "cached"),
                ("expiry", expiry),
                ("cmd-path", "echo"),
                ("cmd-args", r#"{"credential":{"access_token":"new"}}"#),
                ("token-key", "{.credential.access_token}"),
            ];
            let config = config.map(|(key, value)| (key.into(), value.into())).into();
            assert_eq!(log_in(&config).await.unwrap().authorization.unwrap(), expected);
        }
    }
}
