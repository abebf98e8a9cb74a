//! Keeps the platform's pipeline as its directories have it, and paces the plans that a change to it causes.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tracing::{error, info, warn};

use super::Options;
use crate::pipeline::{self, LoadOptions, Platform};
use crate::report::{Event, Reporter};

const LOOK_EVERY: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// Each file with its length and its time. `None` while the directories cannot be read.
type State = Option<Vec<(PathBuf, Option<(u64, SystemTime)>)>>;

pub struct Enforcement {
    directories: Vec<PathBuf>,
    loading: LoadOptions,
    current: Mutex<Platform>,
    first_state: State,
    between_replans: Duration,
    next_replan: Mutex<Instant>,
}

impl Enforcement {
    /// `None` if there is no platform's pipeline.
    pub async fn start(options: &Options) -> Result<Option<Self>> {
        if options.plugins.is_empty() {
            return Ok(None);
        }
        let (directories, loading) =
            (options.plugins.clone(), LoadOptions { max_memory: None, ..options.loading.clone() });
        let (first_state, current) = (state(&directories), load(&directories, &loading).await?.into());
        let (between_replans, next_replan) =
            (Duration::from_secs(60) / options.replans_per_minute.get(), Instant::now().into());
        Ok(Some(Self { directories, loading, current, first_state, between_replans, next_replan }))
    }

    pub fn platform(&self) -> Platform {
        self.current.lock().clone()
    }

    /// Books the next time at which a Release may be planned again for the platform's sake.
    pub fn book_replan(&self) -> Instant {
        let next = &mut *self.next_replan.lock();
        let booked = Instant::now().max(*next);
        *next = booked + self.between_replans;
        booked
    }

    /// Never ends. Files are loaded once they have stopped changing. A pipeline that does not load leaves the last in force.
    pub async fn follow(&self, on_change: impl Fn()) {
        let (mut seen, mut tried, mut failed_at) = (self.first_state.clone(), self.first_state.clone(), None);
        loop {
            sleep(LOOK_EVERY).await;
            let is_steady = std::mem::replace(&mut seen, state(&self.directories)) == seen;
            if !is_steady || seen == tried && failed_at.is_none_or(|at: Instant| at.elapsed() < RETRY_AFTER) {
                continue;
            }
            (tried, failed_at) = (seen.clone(), None);
            match load(&self.directories, &self.loading).await {
                Ok(platform) if platform.hash == self.platform().hash => {}
                Ok(platform) => {
                    info!(hash = platform.hash, "the platform's pipeline has changed");
                    *self.current.lock() = platform;
                    on_change();
                }
                Err(problem) => {
                    error!("the last good pipeline stays in force: {problem:#}");
                    failed_at = Some(Instant::now());
                }
            }
        }
    }
}

async fn load(directories: &[PathBuf], loading: &LoadOptions) -> Result<Platform> {
    let reporter = Reporter::new(|event| {
        if let Event::Warning(text) = event {
            warn!("the platform's pipeline: {text}");
        }
    });
    Platform::load(directories, loading, &reporter).await.context("cannot load the platform's pipeline")
}

fn state(directories: &[PathBuf]) -> State {
    let described = |file: PathBuf| {
        let facts = file.metadata().and_then(|metadata| Ok((metadata.len(), metadata.modified()?))).ok();
        (file, facts)
    };
    Some(pipeline::files_of(directories).ok()?.into_iter().map(described).collect())
}
