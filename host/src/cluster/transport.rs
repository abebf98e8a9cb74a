//! The HTTP client under kube's. It adds the credentials to each request, and renews them when they run out.

use std::sync::Arc;
use std::time::SystemTime;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use http::{Request, StatusCode, header};
use hyper_util::client::legacy::ResponseFuture;
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use parking_lot::Mutex;
use tower::{BoxError, ServiceBuilder};

use super::credentials::{self, Credentials};
use super::endpoint::{self, Http};
use super::kubeconfig::{Server, User};
use crate::error::Error;

/// Everything that it takes to start a session.
pub struct Settings {
    pub config: Config,
    pub server: Server,
    pub user: User,
}

pub struct Transport {
    settings: Arc<Settings>,
    state: Mutex<State>,
}

struct State {
    current: Arc<Session>,
    /// All who need new credentials share one renewal, which goes on even if the request that began it is dropped.
    renewal: Option<Renewal>,
}

type Renewal = Shared<BoxFuture<'static, Result<Arc<Session>, Error>>>;

/// Credentials, and connections that were opened with their certificate.
struct Session {
    credentials: Credentials,
    http: Http,
}

impl Transport {
    pub async fn open(settings: Settings) -> Result<Arc<Self>, Error> {
        let settings = Arc::new(settings);
        let current = Session::start(settings.clone(), None).await?;
        Ok(Arc::new(Self { settings, state: Mutex::new(State { current, renewal: None }) }))
    }

    /// `config` gives the address and the headers. A failure to renew the credentials comes out as an [`Error`].
    pub fn client(self: &Arc<Self>, config: &Config) -> Result<Client, Error> {
        let headers =
            config.extra_headers_layer().map_err(|error| Error::invalid(format!("cannot impersonate: {error}")))?;
        let transport = self.clone();
        let send = tower::service_fn(move |request: Request<Body>| {
            let transport = transport.clone();
            async move {
                let mut session = transport.state.lock().current.clone();
                if session.credentials.expires.is_some_and(|expiry| expiry <= SystemTime::now()) {
                    session = transport.renew(&session).await?;
                }
                let again = copy(&request);
                let response = session.send(request).await?;
                // The server does nothing with a request that it could not authenticate, so it is safe to repeat.
                if response.status() == StatusCode::UNAUTHORIZED
                    && let Some(again) = again
                {
                    let renewed = transport.renew(&session).await?;
                    if renewed.differs_from(&session) {
                        return Ok(renewed.send(again).await?);
                    }
                }
                Ok::<_, BoxError>(response)
            }
        });
        let service = ServiceBuilder::new().layer(config.base_uri_layer()).layer(headers).service(send);
        Ok(Client::new(service, &config.default_namespace))
    }

    async fn renew(&self, stale: &Arc<Session>) -> Result<Arc<Session>, Error> {
        let renewal = {
            let mut state = self.state.lock();
            if !Arc::ptr_eq(&state.current, stale) {
                return Ok(state.current.clone());
            }
            let start = || Session::start(self.settings.clone(), Some(stale.clone())).boxed().shared();
            state.renewal.get_or_insert_with(start).clone()
        };
        let renewed = renewal.clone().await;
        let mut state = self.state.lock();
        if state.renewal.take_if(|current| current.ptr_eq(&renewal)).is_some() {
            state.current = renewed.clone()?;
        }
        renewed
    }
}

impl Session {
    async fn start(settings: Arc<Settings>, previous: Option<Arc<Self>>) -> Result<Arc<Self>, Error> {
        let old = previous.as_ref().map(|previous| &previous.credentials);
        // Like kubectl, it never sends credentials in the clear.
        let credentials = match endpoint::is_secure(&settings.config) {
            true => credentials::obtain(&settings.user, &settings.server, old).await?,
            false => Credentials::default(),
        };
        let http = match previous {
            Some(previous) if previous.credentials.identity == credentials.identity => previous.http.clone(),
            _ => endpoint::connect(&settings.config, credentials.identity.as_ref())?,
        };
        Ok(Arc::new(Self { credentials, http }))
    }

    fn send(&self, mut request: Request<Body>) -> ResponseFuture {
        if let Some(authorization) = &self.credentials.authorization {
            request.headers_mut().insert(header::AUTHORIZATION, authorization.clone());
        }
        (self.http)(request)
    }

    fn differs_from(&self, other: &Self) -> bool {
        let (own, other) = (&self.credentials, &other.credentials);
        own.authorization != other.authorization || own.identity != other.identity
    }
}

fn copy(request: &Request<Body>) -> Option<Request<Body>> {
    let mut copy = Request::new(request.body().try_clone()?);
    *copy.method_mut() = request.method().clone();
    *copy.uri_mut() = request.uri().clone();
    *copy.headers_mut() = request.headers().clone();
    Some(copy)
}
