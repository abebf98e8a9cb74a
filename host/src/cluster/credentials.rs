//! What proves who the user is, and where it comes from. The order of precedence is client-go's.

mod exec;
mod gcp;
mod identity;
mod oidc;

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderValue;

use super::kubeconfig::{Server, User, data_or_file, is_given};
use crate::error::Error;

pub use identity::Identity;

/// The kubelet replaces a pod's token well before the old one expires.
const REREAD_TOKEN_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Credentials {
    pub authorization: Option<HeaderValue>,
    pub identity: Option<Identity>,
    /// When to ask for new ones. Without it, they last until the server refuses them.
    pub expires: Option<SystemTime>,
}

/// Reads the user's files, runs its plugin, or refreshes its login. `server` is for a plugin that asks about it.
pub async fn obtain(user: &User, server: &Server, previous: Option<&Credentials>) -> Result<Credentials, Error> {
    let identity = identity(user)?;
    let has_token = !user.token.is_empty() || is_given(&user.token_file);
    let has_password = !user.username.is_empty();
    let credentials = match (&user.auth_provider, &user.exec) {
        _ if has_token && has_password => return Err(Error::invalid("the user has both a token and a password")),
        (Some(_), Some(_)) => return Err(Error::invalid("the user has both `exec` and `auth-provider`")),
        _ if has_token => token(user, previous)?,
        _ if has_password => {
            Credentials { authorization: Some(basic(&user.username, &user.password)?), ..Credentials::default() }
        }
        (Some(provider), _) if provider.name == "oidc" => oidc::log_in(user).await?,
        (Some(provider), _) if provider.name == "gcp" => gcp::log_in(&provider.config).await?,
        (Some(provider), _) => {
            let error = Error::invalid(format!("the auth provider `{}` is not supported", provider.name));
            return Err(error.advise("use its credential plugin, such as kubelogin"));
        }
        (_, Some(plugin)) if identity.is_none() => return exec::run(plugin, server).await,
        _ => Credentials::default(),
    };
    Ok(Credentials { identity, ..credentials })
}

/// A `tokenFile` wins over a `token`. If the file has gone, what it last held is still used.
fn token(user: &User, previous: Option<&Credentials>) -> Result<Credentials, Error> {
    if !is_given(&user.token_file) {
        return Ok(Credentials { authorization: Some(bearer(&user.token)?), ..Credentials::default() });
    }
    let read = std::fs::read_to_string(&user.token_file).map_err(|error| error.to_string());
    let read = read.and_then(|token| if token.trim().is_empty() { Err("it is empty".into()) } else { Ok(token) });
    let authorization = match (read, previous.and_then(|previous| previous.authorization.clone())) {
        (Ok(token), _) => bearer(&token)?,
        (Err(_), Some(previous)) => previous,
        (Err(_), None) if !user.token.is_empty() => bearer(&user.token)?,
        (Err(cause), None) => {
            return Err(Error::invalid(format!("cannot read the `tokenFile` {}: {cause}", user.token_file.display())));
        }
    };
    let expires = Some(SystemTime::now() + REREAD_TOKEN_AFTER);
    Ok(Credentials { authorization: Some(authorization), identity: None, expires })
}

fn identity(user: &User) -> Result<Option<Identity>, Error> {
    let certificate = data_or_file("client-certificate", &user.client_certificate_data, &user.client_certificate)?;
    let Some(certificate) = certificate else { return Ok(None) };
    let key = data_or_file("client-key", &user.client_key_data, &user.client_key)?;
    let key = key.ok_or_else(|| Error::invalid("the user has a client certificate, but no `client-key`"))?;
    Ok(Some(Identity { certificate, key }))
}

fn bearer(token: &str) -> Result<HeaderValue, Error> {
    header(format!("Bearer {}", token.trim()))
}

pub fn basic(user: &str, password: &str) -> Result<HeaderValue, Error> {
    header(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

fn header(text: String) -> Result<HeaderValue, Error> {
    let mut value =
        HeaderValue::try_from(text).map_err(|_| Error::invalid("the token has a line break or a control character"))?;
    value.set_sensitive(true);
    Ok(value)
}
