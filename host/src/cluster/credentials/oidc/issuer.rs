//! Trades a refresh token for new tokens at an OpenID Connect issuer.

use http::{Request, StatusCode, header};
use kube::Client;
use kube::client::Body;
use serde_json::Value;

use super::Login;
use crate::cluster::credentials::basic;
use crate::cluster::endpoint;
use crate::cluster::kubeconfig::Server;
use crate::cluster::request::root_cause;
use crate::error::{Error, ErrorKind};
use crate::manifest::fields::Fields;

pub struct Tokens {
    pub id: Option<String>,
    /// `None` if the old one stays good.
    pub refresh: Option<String>,
}

pub async fn refresh(login: &Login) -> Result<Tokens, Error> {
    let required = |key: &str| match login.get(key) {
        "" => Err(Error::invalid(format!("the kubeconfig has no `{key}`")).advise("log in again")),
        value => Ok(value),
    };
    let (issuer, client) = (required("idp-issuer-url")?, required("client-id")?);
    let grant = [("grant_type", "refresh_token"), ("refresh_token", required("refresh-token")?)];
    let discovery = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let (status, described) = ask(login, Request::get(discovery), String::new()).await?;
    let Some(url) = described["token_endpoint"].as_str() else {
        return Err(Error::new(ErrorKind::Unavailable, format!("{issuer} named no token endpoint ({status})")));
    };
    let post = || Request::post(url).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
    let form = |pairs: &[(&str, &str)]| form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    let escape = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    let secret = login.get("client-secret");
    // Issuers differ in where they want the client's name and secret, so both are tried, in client-go's order.
    let with_header = post().header(header::AUTHORIZATION, basic(&escape(client), &escape(secret))?);
    let (mut status, mut answer) = ask(login, with_header, form(&grant)).await?;
    if !status.is_success() {
        let mut fields = [&grant[..], &[("client_id", client), ("client_secret", secret)]].concat();
        fields.retain(|(_, value)| !value.is_empty());
        (status, answer) = ask(login, post(), form(&fields)).await?;
    }
    if !status.is_success() {
        let message = format!("{issuer} answered {status} {}", answer["error"].text().escape_debug());
        return Err(Error::new(ErrorKind::Refused, message.trim_end()).advise("log in again"));
    }
    let token = |key: &str| Some(answer[key].text().to_string()).filter(|token| !token.is_empty());
    Ok(Tokens { id: token("id_token"), refresh: token("refresh_token") })
}

async fn ask(login: &Login, request: http::request::Builder, body: String) -> Result<(StatusCode, Value), Error> {
    let request = request.header(header::ACCEPT, "application/json").body(Body::from(body.into_bytes()));
    let request = request.map_err(|_| Error::invalid("the address of the issuer is not a URL"))?;
    let server = Server {
        server: request.uri().to_string(),
        certificate_authority: login.get("idp-certificate-authority").into(),
        certificate_authority_data: login.get("idp-certificate-authority-data").into(),
        ..Server::default()
    };
    let http = endpoint::connect(&endpoint::configure(&server)?, None)?;
    let unreachable = |error: kube::Error| {
        Error::new(ErrorKind::Unavailable, format!("cannot reach {}: {}", server.server, root_cause(&error)))
    };
    let client = Client::new(tower::service_fn(move |request| http(request)), "");
    let (head, body) = client.send(request).await.map_err(unreachable)?.into_parts();
    let body = body.collect_bytes().await.map_err(unreachable)?;
    Ok((head.status, serde_json::from_slice(&body).unwrap_or_default()))
}
