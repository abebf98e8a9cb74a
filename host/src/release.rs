//! A release: a named install in a namespace. It is planned, and then the plan is applied.
//!
//! ```no_run
//! use weft::cluster::{Cluster, ConnectOptions};
//! use weft::pipeline::Pipeline;
//! use weft::release::{ApplyOptions, PlanOptions, Release};
//! use weft::{Reporter, manifest};
//!
//! # async fn deploy() -> anyhow::Result<()> {
//! let reporter = Reporter::default();
//! let cluster = Cluster::connect(&ConnectOptions::default()).await?;
//! let release = Release::new(&cluster, "shop", "default", &reporter)?;
//! let objects = manifest::read(&["deploy/"], &reporter)?;
//! let plan = release.plan(objects, &Pipeline::load(None, &reporter).await?, &PlanOptions::default()).await?;
//! plan.apply(&ApplyOptions::default(), std::future::pending()).await?;
//! # Ok(())
//! # }
//! ```

mod apply;
mod control;
mod ownership;
mod package;
mod pending;
mod plan;
mod saved;
mod status;
mod store;
mod wait;

use std::fmt;

use anyhow::Result;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use serde_json::{Value, json};

use self::ownership::marks;
use self::store::record::{Control, Record};
use crate::cluster::lease::Lock;
use crate::cluster::{CONCURRENCY, Cluster};
use crate::manifest::fields::Fields;
use crate::manifest::{ObjectId, check_dns_label};
use crate::report::Reporter;

pub use apply::{ApplyOptions, Report};
pub(crate) use control::Standing;
pub(crate) use package::served;
pub(crate) use pending::{Pending, Shelf};
pub use plan::Plan;
pub(crate) use plan::change::Field;
pub use plan::change::{Action, Change};
pub(crate) use plan::prefetch::Survey;
pub use plan::target::PlanOptions;
pub(crate) use saved::SavedPlan;
pub(crate) use status::{ObjectStatus, Status, list};
pub(crate) use store::record::{Operation, Revision};

pub use crate::error::Stale;

/// The same as Helm's, so that any of its releases can be adopted under its own name.
const MAX_NAME_LENGTH: usize = 53;

/// A release, whether or not it exists yet. It displays as `namespace/name`.
#[derive(Clone)]
pub struct Release {
    pub(crate) cluster: Cluster,
    pub(crate) name: String,
    pub(crate) namespace: String,
    apply_set: String,
    reporter: Reporter,
    /// Set when a controller is the writer.
    control: Option<Control>,
}

impl Release {
    /// Names a release. Its record is kept in `namespace`, where objects that name no other also go.
    pub fn new(cluster: &Cluster, name: &str, namespace: &str, reporter: &Reporter) -> Result<Self> {
        check_dns_label("release name", name, MAX_NAME_LENGTH)?;
        check_dns_label("namespace", namespace, 63)?;
        Ok(Self {
            cluster: cluster.clone(),
            name: name.into(),
            namespace: namespace.into(),
            apply_set: marks::apply_set_id(&record_name(name), namespace),
            reporter: reporter.clone(),
            control: None,
        })
    }

    /// The name of the record's head Secret, and of the Lease.
    fn record_name(&self) -> String {
        record_name(&self.name)
    }

    fn lock(&self) -> Lock {
        Lock {
            cluster: self.cluster.clone(),
            namespace: self.namespace.clone(),
            name: self.record_name(),
            labels: json!({marks::RELEASE: self.name}),
            subject: format!("release {self}"),
        }
    }

    fn own_namespace(&self) -> ObjectId {
        ObjectId::new("Namespace", None, &self.namespace)
    }

    fn is_own_namespace(&self, id: &ObjectId) -> bool {
        id.kind.is("Namespace") && id.name == self.namespace
    }

    fn has_marked(&self, live: &Value) -> bool {
        live.label(marks::PART_OF) == Some(&self.apply_set)
    }

    /// Whether a live object is this release's. Its label alone never makes it so, since labels get copied.
    fn owns(&self, record: &Record, id: &ObjectId, live: &Value) -> bool {
        let is_unmarked = live.label(marks::PART_OF).is_none();
        match record.members.get(id) {
            Some(member) if member.uid == live.uid() => is_unmarked || self.has_marked(live),
            Some(member) if member.pending => self.has_marked(live),
            _ => {
                self.is_own_namespace(id)
                    && self.has_marked(live)
                    && live.annotation(marks::CREATED_BY) == Some(&self.name)
            }
        }
    }

    /// Keeps Secret values out of an error that leaves the library.
    fn redacted<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| self.reporter.redact_error(error))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

fn record_name(release: &str) -> String {
    format!("weft.{release}")
}

/// Runs several jobs at a time, and returns their results in order. The first error ends them all.
fn concurrently<'a, T: Send + 'a>(
    jobs: impl IntoIterator<Item: Future<Output = Result<T>> + Send + 'a, IntoIter: Send + 'a>,
) -> BoxFuture<'a, Result<Vec<T>>> {
    // A job's future is large, so each is made only when its turn comes.
    let numbered = stream::iter(jobs).enumerate().map(|(index, job)| job.map_ok(move |result| (index, result)));
    let in_order = |mut results: Vec<(usize, T)>| {
        results.sort_by_cached_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    };
    numbered.buffer_unordered(CONCURRENCY).try_collect().map_ok(in_order).boxed()
}
