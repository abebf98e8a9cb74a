//! The requests of the OCI distribution protocol, for one repository: logging in when asked to, and trying again.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use docker_credential::DockerCredential;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, LOCATION, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use http_auth::ChallengeRef;
use parking_lot::Mutex;
use reqwest::{Client, RequestBuilder, Response, Url};
use serde_json::Value;

use super::access::explain;
use super::blobs::digest_of;
use crate::error::{Error, ErrorKind, Remedy};

pub const OCI_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
/// The limit for any answer but a layer. The protocol allows it for manifests.
pub const MAX_DOCUMENT_BYTES: usize = 4 << 20;
const MAX_RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// The name under which a registry with no token service takes an identity token as a password.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

pub struct Session {
    pub http: Client,
    /// It ends in `/v2/REPOSITORY/`.
    pub base: Url,
    /// What a token is asked for.
    pub scope: String,
    pub login: Option<DockerCredential>,
    pub authorization: Mutex<Option<HeaderValue>>,
}

impl Session {
    /// `None` if the registry does not have it.
    pub async fn manifest(&self, tag_or_digest: &str) -> Result<Option<Vec<u8>>> {
        self.get(&format!("manifests/{tag_or_digest}"), MAX_DOCUMENT_BYTES).await
    }

    /// The index of the manifests whose subject has this digest. `None` if the registry keeps no such indices.
    pub async fn referrers(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        self.get(&format!("referrers/{digest}"), MAX_DOCUMENT_BYTES).await
    }

    pub async fn blob(&self, digest: &str, max_bytes: usize) -> Result<Option<Vec<u8>>> {
        self.get(&format!("blobs/{digest}"), max_bytes).await
    }

    pub async fn has_blob(&self, digest: &str) -> Result<bool> {
        Ok(self.send(self.http.head(self.base.join(&format!("blobs/{digest}"))?)).await?.status().is_success())
    }

    async fn get(&self, path: &str, max_bytes: usize) -> Result<Option<Vec<u8>>> {
        let response = self.send(self.http.get(self.base.join(path)?).header(ACCEPT, MANIFESTS)).await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        body(accepted(response).await?, max_bytes).await.map(Some)
    }

    pub async fn put_blob(&self, bytes: Bytes) -> Result<()> {
        let begun = accepted(self.send(self.http.post(self.base.join("blobs/uploads/")?).body("")).await?).await?;
        let location = begun.headers().get(LOCATION).and_then(|value| begun.url().join(value.to_str().ok()?).ok());
        let url = location.context("the registry does not say where to upload")?;
        let request = self.http.put(url).query(&[("digest", digest_of(&bytes))]);
        accepted(self.send(request.header(CONTENT_TYPE, "application/octet-stream").body(bytes)).await?).await.map(drop)
    }

    pub async fn put_manifest(&self, tag: &str, manifest: String) -> Result<()> {
        let request = self.http.put(self.base.join(&format!("manifests/{tag}"))?).header(CONTENT_TYPE, OCI_MANIFEST);
        accepted(self.send(request.body(manifest)).await?).await.map(drop)
    }

    /// Only the registry's own host gets the login, and only its challenge is answered.
    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let (request, mut has_logged_in) = (request.build().map_err(explain)?, false);
        let is_own = |url: &Url| url.origin() == self.base.origin();
        loop {
            let mut next = request.try_clone().context("a request cannot be repeated")?;
            if let Some(authorization) = self.authorization.lock().clone().filter(|_| is_own(request.url())) {
                next.headers_mut().insert(AUTHORIZATION, authorization);
            }
            let response = patiently(RequestBuilder::from_parts(self.http.clone(), next)).await?;
            if response.status() != StatusCode::UNAUTHORIZED || has_logged_in || !is_own(response.url()) {
                return Ok(response);
            }
            let authorization = match (bearer_challenge(&response), &self.login) {
                (Some(challenge), _) => format!("Bearer {}", self.token(&challenge).await?),
                (None, Some(DockerCredential::UsernamePassword(user, password))) => basic(user, password),
                (None, Some(DockerCredential::IdentityToken(token))) => basic(TOKEN_USER, token),
                (None, None) => return Ok(response),
            };
            let mut authorization =
                HeaderValue::try_from(authorization).context("the registry's token is not valid")?;
            authorization.set_sensitive(true);
            (*self.authorization.lock(), has_logged_in) = (Some(authorization), true);
        }
    }

    async fn token(&self, challenge: &ChallengeRef<'_>) -> Result<String> {
        let parameter = |name: &str| {
            challenge
                .params
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
        let realm = realm.context("the registry wants a token, and does not say where to get one")?;
        ensure!(
            realm.scheme() == "https" || self.base.scheme() == "http",
            "the registry wants a token from {realm}, which has no TLS"
        );
        let mut fields = vec![("scope", self.scope.clone())];
        fields.extend(parameter("service").map(|service| ("service", service)));
        let request = match &self.login {
            Some(DockerCredential::IdentityToken(token)) => {
                let grant = [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "weft")];
                let form =
                    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).extend_pairs(grant).finish();
                self.http.post(realm).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
            }
            Some(DockerCredential::UsernamePassword(user, password)) => {
                self.http.get(realm).query(&fields).basic_auth(user, Some(password))
            }
            None => self.http.get(realm).query(&fields),
        };
        let answer = document(accepted(patiently(request).await?).await?).await?;
        let token =
            ["access_token", "token"].iter().find_map(|key| answer[key].as_str().filter(|token| !token.is_empty()));
        token.map(Into::into).context("the registry's token service has given no token")
    }
}

fn bearer_challenge(response: &Response) -> Option<ChallengeRef<'_>> {
    let headers = response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    headers.flat_map(http_auth::parse_challenges).flatten().find(|asked| asked.scheme.eq_ignore_ascii_case("bearer"))
}

fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

/// Asks again for as long as the server says that it is busy.
async fn patiently(request: RequestBuilder) -> Result<Response> {
    let mut retries = 0;
    loop {
        let response = request.try_clone().context("a request cannot be repeated")?.send().await.map_err(explain)?;
        if retries == MAX_RETRIES || !matches!(response.status().as_u16(), 408 | 429 | 502..=504) {
            return Ok(response);
        }
        let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        tokio::time::sleep(asked.map_or(FIRST_PAUSE * (1 << retries), Duration::from_secs).min(LONGEST_PAUSE)).await;
        retries += 1;
    }
}

async fn accepted(response: Response) -> Result<Response> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let answer = document(response).await.unwrap_or_default();
    let reason = answer["errors"][0]["message"].as_str().map(|text| format!(": {text:.300}")).unwrap_or_default();
    let problem = format!("the registry answers {status}{reason}");
    bail!(match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            Error::new(ErrorKind::Refused, problem).with_remedy(Remedy::LogIn)
        }
        _ => Error::new(ErrorKind::Unavailable, problem),
    })
}

/// Null if the answer is not JSON.
async fn document(response: Response) -> Result<Value> {
    Ok(serde_json::from_slice(&body(response, MAX_DOCUMENT_BYTES).await?).unwrap_or_default())
}

async fn body(mut response: Response, max_bytes: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(explain).context("the download was cut short")? {
        bytes.extend_from_slice(&chunk);
        ensure!(bytes.len() <= max_bytes, "the download is longer than the {max_bytes} bytes that it may have");
    }
    Ok(bytes)
}
