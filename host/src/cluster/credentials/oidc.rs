//! The `oidc` auth provider, whose tokens live in the kubeconfig.
//!
//! An issuer may accept each refresh token only once. So whoever uses one has to save its successor, or the user is
//! logged out of kubectl too.

mod issuer;
mod locks;

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::Value;

use self::issuer::Tokens;
use self::locks::{EditLock, RefreshLock};
use super::{Credentials, bearer};
use crate::cluster::kubeconfig::{File, User};
use crate::error::{Error, ErrorKind};
use crate::files;
use crate::manifest::yaml_document;

/// A token is replaced this long before it expires, as in client-go.
const MARGIN: Duration = Duration::from_secs(10);
const TIME_TO_REFRESH: Duration = Duration::from_secs(30);

/// The provider's `config`.
struct Login(HashMap<String, String>);

pub async fn log_in(user: &User) -> Result<Credentials, Error> {
    if let Some(credentials) = user.auth_provider.as_ref().and_then(|provider| Login(provider.config.clone()).valid()) {
        return credentials;
    }
    let cannot_save = |error: io::Error| {
        Error::from(format!("cannot save a refreshed oidc login in {}: {error}", user.origin.display()))
    };
    let _refreshing = RefreshLock::acquire(&user.origin).await.map_err(cannot_save)?;
    // Another process may have refreshed it since this one started.
    let saved = File::read(&user.origin)?.entry::<User>("user", &user.name)?;
    let login = Login(saved.and_then(|user| user.auth_provider).unwrap_or_default().config);
    if let Some(credentials) = login.valid() {
        return credentials;
    }
    // Before the refresh token is spent, make sure that its successor can be saved.
    drop(EditLock::acquire(&user.origin).await.map_err(cannot_save)?);
    OpenOptions::new().append(true).open(&user.origin).map_err(cannot_save)?;
    let refreshed = tokio::time::timeout(TIME_TO_REFRESH, issuer::refresh(&login)).await;
    let tokens = refreshed
        .unwrap_or_else(|_| Err(Error::new(ErrorKind::Unavailable, "the issuer did not answer")))
        .map_err(|error| error.within("cannot refresh the oidc login"))?;
    // The old token is spent by now, so the new one is saved even if the lock cannot be had.
    let _editing = EditLock::acquire(&user.origin).await.ok();
    let mut file = File::read(&user.origin)?;
    set_tokens(&mut file.content, &user.name, &tokens);
    save(&file).map_err(cannot_save)?;
    let id = tokens.id.ok_or_else(|| Error::invalid("the oidc issuer sent no `id_token`").advise("log in again"))?;
    let expires = refresh_time(&id).filter(|time| *time > SystemTime::now());
    Ok(Credentials { authorization: Some(bearer(&id)?), identity: None, expires })
}

impl Login {
    fn get(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    fn valid(&self) -> Option<Result<Credentials, Error>> {
        let token = self.get("id-token");
        let expires = Some(refresh_time(token).filter(|time| *time > SystemTime::now())?);
        Some(bearer(token).map(|header| Credentials { authorization: Some(header), identity: None, expires }))
    }
}

/// `None` unless it is a JWT with an expiry.
fn refresh_time(token: &str) -> Option<SystemTime> {
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    let expiry = Duration::try_from_secs_f64(claims["exp"].as_f64()?).ok()?;
    SystemTime::UNIX_EPOCH.checked_add(expiry.saturating_sub(MARGIN))
}

fn set_tokens(kubeconfig: &mut Value, user: &str, tokens: &Tokens) {
    let users = kubeconfig.get_mut("users").and_then(Value::as_array_mut).into_iter().flatten();
    let named = users.filter(|entry| entry["name"] == user);
    for config in named.filter_map(|entry| entry.pointer_mut("/user/auth-provider/config")?.as_object_mut()) {
        for (key, token) in [("id-token", &tokens.id), ("refresh-token", &tokens.refresh)] {
            if let Some(token) = token {
                config.insert(key.into(), token.as_str().into());
            }
        }
    }
}

fn save(file: &File) -> io::Result<()> {
    let (target, text) = (fs::canonicalize(&file.path)?, yaml_document(&file.content));
    let permissions = fs::metadata(&target)?.permissions();
    match files::replace(&target, text.as_bytes(), files::PRIVATE) {
        Ok(()) => fs::set_permissions(&target, permissions),
        // A file that is mounted into a container cannot be replaced, but can be written.
        Err(error) if error.kind() != io::ErrorKind::StorageFull => fs::write(&target, text),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_is_refreshed_shortly_before_it_expires() {
        let time = |claims: &str| refresh_time(&format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(claims)));
        assert_eq!(time(r#"{"exp": 70}"#), Some(SystemTime::UNIX_EPOCH + Duration::from_secs(60)));
        assert_eq!(["{}", r#"{"exp": -1}"#, r#"{"exp": 1e300}"#, "["].map(time), [None; 4]);
    }

    #[test]
    fn only_the_tokens_that_were_issued_change_and_only_for_their_user() {
        let user = |name, id| json!({"name": name, "user": {"auth-provider": {"config": {"id-token": id, "refresh-token": "r"}}}});
        let mut kubeconfig = json!({"users": [user("a", "old"), user("b", "old")]});
        set_tokens(&mut kubeconfig, "b", &Tokens { id: Some("new".into()), refresh: None });
        assert_eq!(kubeconfig, json!({"users": [user("a", "old"), user("b", "new")]}));
    }
}
