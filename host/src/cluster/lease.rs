//! One holder at a time: of a release while it is written, or of the lead among a controller's replicas.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use k8s_openapi::api::coordination::v1::{Lease as LeaseObject, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use super::WriteMode;
use super::webhook;
use super::{Cluster, Resource};
use crate::error::{Error, ErrorKind, Remedy};

/// Others take the Lease once they have seen it stand still for this long.
const DURATION: Duration = Duration::from_secs(15);
/// The holder stops writing this long after its last renewal, well before they do.
const SAFE_FOR: Duration = Duration::from_secs(12);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_EVERY: Duration = Duration::from_millis(250);
/// A Lease that is overdue by this much is dead even if its holder's clock is off.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

/// Which Lease.
#[derive(Clone)]
pub struct Lock {
    pub cluster: Cluster,
    pub namespace: String,
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// What it guards, for messages.
    pub subject: String,
}

pub struct Lease {
    lock: Lock,
    holder: String,
    /// Until when it is safe to write; `None` once the Lease is someone else's.
    safe_until: Arc<watch::Sender<Option<Instant>>>,
    renewal: JoinHandle<()>,
    was_contended: bool,
}

pub fn leases() -> Resource {
    Resource::standard("Lease.coordination.k8s.io", "leases")
}

impl Lease {
    /// Waits for any other holder to finish or to die, and meanwhile tells `is_held_by` who that is.
    pub async fn acquire(lock: Lock, is_held_by: impl Fn(&str)) -> Result<Self> {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "weft".into());
        let holder = format!("{host}-{}-{:08x}", std::process::id(), fastrand::u32(..));
        let mut watched: Option<(LeaseObject, Instant)> = None;
        let since = Instant::now();
        let taken_at = loop {
            let started = Instant::now();
            let current = read(&lock).await?;
            if let Some(current) =
                current.as_ref().filter(|current| is_unexpired(current) && holder_of(current) != holder)
            {
                is_held_by(holder_of(current));
                watched.take_if(|(seen, _)| seen != current);
                let (_, still_since) = watched.get_or_insert_with(|| (current.clone(), Instant::now()));
                if still_since.elapsed() < duration_of(current) {
                    sleep((since.elapsed() / 20).clamp(RETRY_EVERY, RENEW_EVERY / 2)).await;
                    continue;
                }
            }
            if claim(&lock, &holder, current.as_ref()).await? {
                break started;
            }
        };
        let safe_until = Arc::new(watch::Sender::new(Some(taken_at + SAFE_FOR)));
        let renewal = tokio::spawn(renew(lock.clone(), holder.clone(), safe_until.clone()));
        Ok(Self { lock, holder, safe_until, renewal, was_contended: watched.is_some() })
    }

    /// Whether another writer had it first.
    pub fn was_contended(&self) -> bool {
        self.was_contended
    }

    /// Runs `work` for as long as the Lease is surely held. The check comes before every step of the
    /// work, so not even a process that was suspended past the expiry sends another request.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = std::pin::pin!(work);
        let guarded = std::future::poll_fn(|context| match self.is_held() {
            true => work.as_mut().poll(context).map(Some),
            false => Poll::Ready(None),
        });
        let mut changes = self.safe_until.subscribe();
        let result = tokio::select! {
            result = guarded => result,
            _ = changes.wait_for(Option::is_none) => None,
        };
        result.unwrap_or_else(|| {
            Err(anyhow!(
                Error::new(
                    ErrorKind::Conflict,
                    format!("lost the Lease of {}, and stopped writing", self.lock.subject)
                )
                .with_remedy(Remedy::RunAgain(""))
            ))
        })
    }

    pub fn is_held(&self) -> bool {
        self.safe_until.borrow().is_some_and(|until| Instant::now() < until)
    }

    /// Gives the Lease up. If that fails, it expires by itself.
    pub async fn release(self) -> Result<()> {
        self.renewal.abort();
        let give_up = async {
            while let Some(current) = read(&self.lock).await?.filter(|current| holder_of(current) == self.holder) {
                match self.lock.cluster.delete(&leases(), &json!(current), WriteMode::Persist).await {
                    Err(error) if error.is_conflict() => {}
                    answer => return Ok(answer.map(drop)?),
                }
            }
            anyhow::Ok(())
        };
        let given_up = timeout(RENEWAL_TIMEOUT, give_up).await.ok().and_then(Result::ok);
        given_up.with_context(|| format!("could not give up the Lease; it expires in {} seconds", DURATION.as_secs()))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.renewal.abort();
    }
}

/// Whether anyone has renewed the Lease lately, by this machine's clock.
pub async fn is_in_use(lock: &Lock) -> Result<bool> {
    Ok(read(lock).await?.is_some_and(|lease| age(&lease) < duration_of(&lease)))
}

async fn renew(lock: Lock, holder: String, safe_until: Arc<watch::Sender<Option<Instant>>>) {
    let mut pause = RENEW_EVERY;
    loop {
        sleep(pause).await;
        let started = Instant::now();
        if safe_until.borrow().is_none_or(|until| until <= started) {
            break;
        }
        let attempt = async {
            match read(&lock).await?.filter(|current| holder_of(current) == holder) {
                Some(current) => claim(&lock, &holder, Some(&current)).await.map(Some),
                None => Ok(None),
            }
        };
        pause = match timeout(RENEWAL_TIMEOUT, attempt).await {
            Ok(Ok(Some(true))) => {
                safe_until.send_replace(Some(started + SAFE_FOR));
                RENEW_EVERY
            }
            Ok(Ok(None)) => break,
            _ => RETRY_EVERY,
        };
    }
    safe_until.send_replace(None);
}

async fn read(lock: &Lock) -> Result<Option<LeaseObject>> {
    let read = async {
        let found = lock.cluster.get(&leases(), Some(&lock.namespace), &lock.name).await?;
        anyhow::Ok(found.map(serde_json::from_value).transpose()?)
    };
    read.await.with_context(|| format!("cannot read the Lease of {}", lock.subject))
}

/// Takes or renews the Lease. False if it has changed since `current` was read.
async fn claim(lock: &Lock, holder: &str, current: Option<&LeaseObject>) -> Result<bool> {
    let lease = json!(LeaseObject {
        metadata: ObjectMeta {
            name: Some(lock.name.clone()),
            namespace: Some(lock.namespace.clone()),
            labels: Some(lock.labels.clone()),
            uid: current.and_then(|current| current.metadata.uid.clone()),
            resource_version: current.and_then(|current| current.metadata.resource_version.clone()),
            ..ObjectMeta::default()
        },
        spec: Some(LeaseSpec {
            holder_identity: Some(holder.into()),
            lease_duration_seconds: DURATION.as_secs().try_into().ok(),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        }),
    });
    let written = match current {
        Some(_) => lock.cluster.replace(&leases(), &lease, WriteMode::Persist).await,
        None => lock.cluster.create(&leases(), &lease, WriteMode::Persist).await,
    };
    match written {
        Ok(_) => Ok(true),
        Err(error) if error.is_conflict() => Ok(false),
        Err(error) => Err(webhook::explain(&lock.cluster, &error)
            .await
            .within(format!("cannot take the Lease of {}", lock.subject))
            .into()),
    }
}

fn holder_of(lease: &LeaseObject) -> &str {
    lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default()
}

fn duration_of(lease: &LeaseObject) -> Duration {
    let seconds = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds?.try_into().ok());
    seconds.map_or(DURATION, Duration::from_secs)
}

/// Zero for one that was renewed in the future, by this machine's clock.
fn age(lease: &LeaseObject) -> Duration {
    let renewed = lease.spec.as_ref().and_then(|spec| spec.renew_time.as_ref());
    renewed.and_then(|MicroTime(time)| Timestamp::now().duration_since(*time).try_into().ok()).unwrap_or_default()
}

fn is_unexpired(lease: &LeaseObject) -> bool {
    !holder_of(lease).is_empty() && age(lease) < duration_of(lease) + CLOCK_SKEW
}
