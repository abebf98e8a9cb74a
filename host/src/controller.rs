//! The controller: it keeps the cluster as each `Release` resource asks, with the same engine as the command line.

pub mod approval;
mod crd;
mod failure;
mod follow;
pub mod git;
mod inputs;
pub mod install;
mod platform;
mod reconciler;
mod scheduler;
mod schema;
mod source;
mod spec;
mod status;
mod status_writer;
mod telemetry;
mod wording;

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::{FutureExt, StreamExt, stream};
use kube::api::{Api, DynamicObject};
use kube::runtime::controller::{Action, Config};
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::{WatchStreamExt, applier, watcher};

use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use self::git::Checkouts;
use self::platform::Enforcement;
use self::scheduler::{Key, Scheduler};
use self::telemetry::Telemetry;
use crate::cluster::lease::{Lease, Lock};
use crate::cluster::{Cluster, Query, Resource};
use crate::confine::{self, Confinement, LACK};
use crate::error::{Error, ErrorKind};
use crate::manifest::{LabelSelector, hash};
use crate::pipeline::LoadOptions;
use crate::plugin::Runtime;

/// How many Releases are worked on at once, not counting those that wait or have been slow.
const TURNS: usize = 8;
/// A CRD that has just been applied takes a moment to be served.
const TIME_FOR_CRD: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_secs(5);

pub struct Options {
    /// Where the leader's Lease is.
    pub namespace: String,
    /// Which Releases are this controller's.
    pub selector: LabelSelector,
    pub listen: SocketAddr,
    pub allowed_registries: Arc<[String]>,
    pub allowed_git: Vec<String>,
    pub loading: LoadOptions,
    /// The directories of the platform's pipeline.
    pub plugins: Vec<PathBuf>,
    pub replans_per_minute: NonZeroU32,
    /// For one Release, and for all the large ones that are planned at once.
    pub max_objects: u32,
}

/// What all Releases share.
struct Controller {
    cluster: Cluster,
    options: Options,
    scheduler: Scheduler,
    turns: Arc<Semaphore>,
    /// A permit for each object of a large Release.
    room: Arc<Semaphore>,
    enforcement: Option<Enforcement>,
    checkouts: Checkouts,
    telemetry: Arc<Telemetry>,

    shutdown: CancellationToken,
    /// Held, so that a plugin is compiled once for all Releases.
    _runtime: Arc<Runtime>,
}

/// Works until `stop` completes, or the lead is lost, and then ends each apply as an interrupted one.
pub async fn run(cluster: Cluster, options: Options, stop: impl Future<Output = ()>) -> Result<()> {
    let (telemetry, shutdown) = (Arc::new(Telemetry::new()), CancellationToken::new());
    let address = telemetry.serve(options.listen).await?;
    info!(version = env!("CARGO_PKG_VERSION"), listen = %address, server = cluster.server(), "started");
    let (scheduler, wakes) = Scheduler::new();
    let controller = Arc::new(Controller {
        turns: Arc::new(Semaphore::new(TURNS)),
        room: Arc::new(Semaphore::new(options.max_objects as usize)),
        enforcement: Enforcement::start(&options).await?,
        checkouts: Checkouts::default(),
        _runtime: Runtime::shared()?,
        cluster,
        options,
        scheduler,
        telemetry,
        shutdown,
    });
    if controller.options.loading.confinement != Confinement::Off && !confine::is_available() {
        warn!("`helm`, `kustomize` and `git` would work on tenants' files, and {LACK}; see `--confinement`");
    }
    let mut following = JoinSet::new();
    following.spawn(controller.clone().follow_platform());
    let mut leading = std::pin::pin!(controller.lead(wakes));
    let result = tokio::select! {
        result = &mut leading => result,
        () = stop => {
            info!("stopping");
            controller.shutdown.cancel();
            leading.await
        }
    };
    result.inspect(|()| info!("stopped"))
}

/// The name of the Lease and the Deployment of one shard.
fn shard_name(selector: &LabelSelector) -> String {
    match selector.to_string() {
        all if all.is_empty() => "weft-controller".into(),
        some => format!("weft-controller-{:.10}", hash::short(&some.into())),
    }
}

impl Controller {
    async fn follow_platform(self: Arc<Self>) {
        if let Some(enforcement) = &self.enforcement {
            enforcement.follow(|| self.scheduler.wake_all()).await;
        }
    }

    async fn lead(self: &Arc<Self>, wakes: scheduler::Wakes) -> Result<()> {
        let Some(lease) = self.shutdown.run_until_cancelled(self.elect()).await.transpose()? else { return Ok(()) };
        self.telemetry.leader.set(1);
        info!("became the leader");
        let held = lease.guard(self.shutdown.cancelled().map(Ok)).inspect(|_| self.shutdown.cancel());
        let (held, ()) = tokio::join!(held, self.reconcile_all(wakes));
        if held.is_err() {
            bail!(Error::new(ErrorKind::Conflict, "lost the lead, and stopped"));
        }
        if let Err(error) = lease.release().await {
            warn!("{error}");
        }
        Ok(())
    }

    async fn elect(&self) -> Result<Lease> {
        self.check_served().await?;
        self.telemetry.declare_ready();
        let lock = Lock {
            cluster: self.cluster.clone(),
            namespace: self.options.namespace.clone(),
            name: shard_name(&self.options.selector),
            labels: [("app.kubernetes.io/name".into(), "weft".into())].into(),
            subject: "the controller".into(),
        };
        let leader = parking_lot::Mutex::new(String::new());
        let is_held_by = |holder: &str| {
            if std::mem::replace(&mut *leader.lock(), holder.into()) != holder {
                info!(leader = holder, "standing by");
            }
        };
        let help = "`-n` and `--selector` must be those that `weft controller manifests` was given";
        Lease::acquire(lock, is_held_by).await.map_err(|error| Error::of(&error).advise(help).into())
    }

    async fn check_served(&self) -> Result<()> {
        let (started, resource) = (Instant::now(), Resource::releases());
        // No Release has an empty name, so the answer is short.
        let query = Query { fields: "metadata.name=", metadata_only: true, ..Query::default() };
        loop {
            match self.cluster.list(&resource, query).await {
                Err(error) if matches!(error.code, 403 | 404) && started.elapsed() < TIME_FOR_CRD => {
                    sleep(TIME_FOR_CRD / 20).await
                }
                Err(error) if matches!(error.code, 403 | 404) => {
                    bail!(
                        Error::from(&error)
                            .within("cannot list Releases")
                            .advise("apply what `weft controller manifests` prints")
                    )
                }
                answer => return answer.map(drop).context("cannot list Releases"),
            }
        }
    }

    /// Ends once the controller is shutting down and every reconciliation has ended.
    async fn reconcile_all(self: &Arc<Self>, wakes: scheduler::Wakes) {
        let served = Resource::releases().for_kube();
        let writer: Writer<DynamicObject> = Writer::new(served.clone());
        let (store, known) = (writer.as_reader(), writer.as_reader());
        let config = watcher::Config::default().labels(&self.options.selector.to_string());
        // Each reconciliation reads its Release afresh, so the store needs no more than identities.
        let events = watcher(Api::<DynamicObject>::all_with(self.cluster.client().clone(), &served), config)
            .default_backoff()
            .modify(|object| (object.data, object.metadata.managed_fields) = (serde_json::Value::Null, None))
            .reflect(writer);
        let due = events.flat_map(|event| stream::iter(self.due_after(event, &known)));
        let reference =
            |key: Key| Ok::<_, watcher::Error>(ObjectRef::new_with(&key.name, served.clone()).within(&key.namespace));
        let queue = stream::select(due, wakes).map(reference).take_until(self.shutdown.cancelled());
        let reconcile = |object: Arc<DynamicObject>, controller: Arc<Self>| {
            tokio::spawn(reconciler::reconcile(controller, Key::of(&object)))
        };
        let after_a_crash = |object: Arc<DynamicObject>, error: &tokio::task::JoinError, _| {
            error!(release = %Key::of(&object), %error, "a pass ended abruptly");
            Action::requeue(RETRY_AFTER)
        };
        applier(reconcile, after_a_crash, self.clone(), store, queue, Config::default()).for_each(async |_| {}).await;
    }

    fn due_after(
        &self,
        event: watcher::Result<watcher::Event<DynamicObject>>,
        known: &Store<DynamicObject>,
    ) -> Vec<Key> {
        let (present, gone) = match event {
            Ok(watcher::Event::Apply(object)) => (vec![Arc::new(object)], Vec::new()),
            Ok(watcher::Event::Delete(object)) => (Vec::new(), vec![Key::of(&object)]),
            Ok(watcher::Event::InitDone) => {
                let present = known.state();
                let gone = self.scheduler.all_but(present.iter().map(|object| Key::of(object)).collect());
                (present, gone)
            }
            // The store takes these in only once the list is complete.
            Ok(watcher::Event::Init | watcher::Event::InitApply(_)) => return Vec::new(),
            Err(error) => {
                warn!(%error, "cannot watch Releases");
                return Vec::new();
            }
        };
        for key in &gone {
            self.scheduler.forget(key);
            self.telemetry.forget(key);
        }
        present.iter().filter_map(|object| self.scheduler.notice(object)).collect()
    }
}
