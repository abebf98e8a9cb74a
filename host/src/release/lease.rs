//! One writer at a time for each release.

use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use super::tracker::Tracker;
use super::{Release, marks, webhook};
use crate::cluster::Resource;
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;

/// Others take the Lease once they have seen it stand still for this long.
const DURATION: Duration = Duration::from_secs(15);
/// The holder stops writing this long after its last renewal, well before they do.
const SAFE_FOR: Duration = Duration::from_secs(12);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_EVERY: Duration = Duration::from_millis(250);
/// A Lease that is overdue by this much is dead even if its holder's clock is off.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

pub struct Lease {
    release: Release,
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
    /// Waits for any other writer to finish or to die.
    pub async fn acquire(release: &Release, tracker: &Tracker) -> Result<Self> {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "weft".into());
        let holder = format!("{host}-{}-{:08x}", std::process::id(), fastrand::u32(..));
        let id =
            ObjectId { kind: leases().kind, namespace: Some(release.namespace.clone()), name: release.record_name() };
        let mut watched: Option<(Value, Instant)> = None;
        let taken_at = loop {
            let started = Instant::now();
            let current = read(release).await?;
            if let Some(current) =
                current.as_ref().filter(|current| is_unexpired(current) && holder_of(current) != holder)
            {
                tracker.hold(&id, Some(format!("it is held by {}, which is writing this release", holder_of(current))));
                watched.take_if(|(seen, _)| seen != current);
                let (_, still_since) = watched.get_or_insert_with(|| (current.clone(), Instant::now()));
                if still_since.elapsed() < duration_of(current) {
                    sleep(RETRY_EVERY).await;
                    continue;
                }
            }
            if claim(release, &holder, current.as_ref()).await? {
                break started;
            }
        };
        tracker.hold(&id, None);
        let safe_until = Arc::new(watch::Sender::new(Some(taken_at + SAFE_FOR)));
        let renewal = tokio::spawn(renew(release.clone(), holder.clone(), safe_until.clone()));
        Ok(Self { release: release.clone(), holder, safe_until, renewal, was_contended: watched.is_some() })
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
                "lost the Lease of release {}, and stopped writing\n help: run the command again",
                self.release
            ))
        })
    }

    pub fn is_held(&self) -> bool {
        self.safe_until.borrow().is_some_and(|until| Instant::now() < until)
    }

    /// Gives the Lease up. If that fails, it expires by itself.
    pub async fn release(self) {
        self.renewal.abort();
        let give_up = async {
            while let Some(current) = read(&self.release).await?.filter(|current| holder_of(current) == self.holder) {
                match self.release.cluster.delete(&leases(), &current, false).await {
                    Err(error) if error.is_conflict() => {}
                    answer => return Ok(answer.map(drop)?),
                }
            }
            anyhow::Ok(())
        };
        if !matches!(timeout(RENEWAL_TIMEOUT, give_up).await, Ok(Ok(()))) {
            self.release
                .reporter
                .warn(format!("could not give up the Lease; it expires in {} seconds", DURATION.as_secs()));
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.renewal.abort();
    }
}

/// Whether some writer has renewed the release's Lease lately, by this machine's clock.
pub async fn is_in_use(release: &Release) -> Result<bool> {
    Ok(read(release).await?.is_some_and(|lease| age(&lease) < duration_of(&lease)))
}

async fn renew(release: Release, holder: String, safe_until: Arc<watch::Sender<Option<Instant>>>) {
    let mut pause = RENEW_EVERY;
    loop {
        sleep(pause).await;
        let started = Instant::now();
        if safe_until.borrow().is_none_or(|until| until <= started) {
            break;
        }
        let attempt = async {
            match read(&release).await?.filter(|current| holder_of(current) == holder) {
                Some(current) => claim(&release, &holder, Some(&current)).await.map(Some),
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

async fn read(release: &Release) -> Result<Option<Value>> {
    release
        .cluster
        .get(&leases(), Some(&release.namespace), &release.record_name())
        .await
        .context("cannot read the release's Lease")
}

/// Takes or renews the Lease. False if it has changed since `current` was read.
async fn claim(release: &Release, holder: &str, current: Option<&Value>) -> Result<bool> {
    let mut lease = json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": release.record_name(), "namespace": release.namespace, "labels": {marks::RELEASE: release.name}},
        "spec": {
            "holderIdentity": holder,
            "leaseDurationSeconds": DURATION.as_secs(),
            "renewTime": humantime::format_rfc3339_micros(SystemTime::now()).to_string(),
        },
    });
    let written = match current {
        Some(current) => {
            lease["metadata"]["uid"] = current.uid().into();
            lease["metadata"]["resourceVersion"] = current["metadata"]["resourceVersion"].clone();
            release.cluster.replace(&leases(), &lease, false).await
        }
        None => release.cluster.create(&leases(), &lease, false).await,
    };
    match written {
        Ok(_) => Ok(true),
        Err(error) if error.is_conflict() => Ok(false),
        Err(error) => Err(webhook::explain(&release.cluster, error).await.context("cannot take the release's Lease")),
    }
}

fn holder_of(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].text()
}

fn duration_of(lease: &Value) -> Duration {
    lease["spec"]["leaseDurationSeconds"].as_u64().map_or(DURATION, Duration::from_secs)
}

fn age(lease: &Value) -> Duration {
    let renewed = humantime::parse_rfc3339(lease["spec"]["renewTime"].text());
    renewed.ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

fn is_unexpired(lease: &Value) -> bool {
    !holder_of(lease).is_empty() && age(lease) < duration_of(lease) + CLOCK_SKEW
}
