//! Serves a chart's [`Api`] on loopback, for one run of `helm`.
//!
//! Helm so reads as the release's own user, with no second login, and can write nothing. Weft sees each Secret that it
//! reads, and masks its values.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result};
use http::{Method, Request, Response, StatusCode, header};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::Cluster;
use super::api::{Answer, Api};
use super::lookup::Lookup;
use crate::error::{ApiError, Error};
use crate::input::destination::{Reads, ServedKind};
use crate::manifest::fields::Fields;
use crate::report::Reporter;

/// Dropping it closes the port.
pub struct Endpoint {
    /// Its path is a secret of this run. Kubernetes' client sends no token over plain HTTP.
    pub url: String,
    pub port: u16,
    server: Arc<Server>,
    _task: JoinSet<()>,
}

struct Server {
    api: Api,
    prefix: String,
    reads: Arc<dyn Reads>,
    reporter: Reporter,
    refusal: Mutex<Option<Error>>,
    lookups: Mutex<Vec<Lookup>>,
}

impl Endpoint {
    pub fn start(api: Api, cluster: &Cluster, reporter: &Reporter) -> Result<Self> {
        let mut token = [0; 24];
        getrandom::fill(&mut token).map_err(std::io::Error::other)?;
        let _in_runtime = cluster.runtime.enter();
        let listen = || {
            let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            listener.set_nonblocking(true)?;
            TcpListener::from_std(listener)
        };
        let listener = listen().context("cannot listen on loopback, for `helm` to read the cluster through")?;
        let prefix = format!("/{}", hex::encode(token));
        let address = listener.local_addr()?;
        let url = format!("http://{address}{prefix}");
        let server = Arc::new(Server {
            api,
            prefix,
            reads: cluster.reads.clone(),
            reporter: reporter.clone(),
            refusal: Mutex::default(),
            lookups: Mutex::default(),
        });
        let mut task = JoinSet::new();
        task.spawn(server.clone().accept(listener));
        Ok(Self { url, port: address.port(), server, _task: task })
    }

    /// The lookups that were made, or why one has failed.
    pub fn finish(self) -> Result<Vec<Lookup>, Error> {
        self.server.refusal.lock().take().map_or_else(|| Ok(std::mem::take(&mut *self.server.lookups.lock())), Err)
    }
}

impl Server {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        let mut connections = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            let server = self.clone();
            let service = service_fn(move |request| server.clone().respond(request));
            connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<String>, Infallible> {
        let path = request.uri().path().strip_prefix(&self.prefix).filter(|_| request.method() == Method::GET);
        let answer = match path.map(|path| self.api.answer(path)) {
            None => Err(StatusCode::FORBIDDEN),
            Some(Answer::Found(body)) => Ok(body),
            Some(Answer::NotFound) => Err(StatusCode::NOT_FOUND),
            Some(Answer::Unavailable) => Err(StatusCode::SERVICE_UNAVAILABLE),
            Some(Answer::Refused(error)) => Err(self.refuse(error)),
            Some(Answer::Read { kind, namespace, name }) => match self.read(kind.clone(), namespace, name).await {
                Ok(found) => found.ok_or(StatusCode::NOT_FOUND),
                Err(error) => {
                    Err(self.refuse(Error::from(&error).within(format!("its `lookup` of a `{}` failed", kind.kind))))
                }
            },
        };
        let failure = |status: StatusCode| {
            let reason = status.canonical_reason().unwrap_or_default();
            json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": status.as_u16(), "reason": reason.replace(' ', ""), "message": reason})
        };
        let status = answer.as_ref().err().copied().unwrap_or(StatusCode::OK);
        let mut response = Response::new(answer.unwrap_or_else(failure).to_string());
        *response.status_mut() = status;
        response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"));
        Ok(response)
    }

    fn refuse(&self, error: Error) -> StatusCode {
        self.refusal.lock().get_or_insert(error);
        StatusCode::FORBIDDEN
    }

    async fn read(
        &self,
        kind: ServedKind,
        namespace: Option<String>,
        name: Option<String>,
    ) -> Result<Option<Value>, ApiError> {
        let (lookup, found) = Lookup::make(&*self.reads, kind, namespace, name).await?;
        for object in found.iter().flat_map(|found| found["items"].items().iter().chain([found])) {
            self.reporter.learn_secrets(object);
        }
        self.lookups.lock().push(lookup);
        Ok(found)
    }
}
