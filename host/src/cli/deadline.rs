//! What can cut a whole command short: `--timeout`, and Ctrl-C.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::console::Console;
use super::{act, exit_code};
use crate::error::{Error, ErrorKind, Remedy};

/// How long work gets to notice that it has been cut short, before the process ends without it.
const GRACE: Duration = Duration::from_secs(2);

pub struct Deadline {
    pub limit: Duration,
    started: Cell<Instant>,
    stop: Shared<BoxFuture<'static, ()>>,
    console: Console,
}

impl Deadline {
    /// From now on Ctrl-C does not kill the process, so all that can take long has to go through this deadline.
    pub fn start(limit: Duration, console: &Console) -> Self {
        Self { limit, started: Instant::now().into(), stop: act::stop_signal(), console: console.clone() }
    }

    /// The time that counts so far.
    pub fn elapsed(&self) -> Duration {
        self.started.get().elapsed()
    }

    /// Completes on Ctrl-C or a request to terminate.
    pub fn stopped(&self) -> Shared<BoxFuture<'static, ()>> {
        self.stop.clone()
    }

    pub async fn loading<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let error = Error::new(ErrorKind::TimedOut, "timed out while loading the input, and nothing was written");
        self.bound(Box::pin(work), error.with_remedy(Remedy::RaiseTimeout)).await
    }

    pub async fn planning<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.bound(Box::pin(work), Error::planning_timed_out()).await
    }

    /// For work that blocks for as long as a person likes: a question, or printing to a pager. Its time does not count,
    /// and only Ctrl-C ends it.
    pub fn uncounted<T>(&self, work: impl FnOnce() -> T) -> T {
        let (began, _watchdog) = (Instant::now(), self.exit_with(self.stopped().map(|()| interrupted())));
        let result = work();
        self.started.set(self.started.get() + began.elapsed());
        result
    }

    /// The work must write nothing to the cluster, since it may be ended at any point.
    async fn bound<T>(&self, work: impl Future<Output = Result<T>>, timed_out: Error) -> Result<T> {
        let (stop, timer) = (self.stopped(), sleep(self.limit.saturating_sub(self.elapsed())));
        let ended = async move {
            tokio::select! {
                () = stop => interrupted(),
                () = timer => timed_out,
            }
        };
        let ended = ended.boxed().shared();
        // Work that blocks this thread, as reading a named pipe does, never lets the `select!` go on.
        let _watchdog = self.exit_with(ended.clone().then(|error| sleep(GRACE).map(|()| error)));
        tokio::select! {
            biased;
            error = ended => bail!(error),
            result = work => result,
        }
    }

    /// Ends the process from another thread once there is an error, unless the result has been dropped by then.
    fn exit_with(&self, error: impl Future<Output = Error> + Send + 'static) -> JoinSet<()> {
        let (console, mut watchdog) = (self.console.clone(), JoinSet::new());
        watchdog.spawn(async move {
            let error = error.await;
            let code = exit_code(error.kind());
            console.error(&error.into());
            std::process::exit(code.into());
        });
        watchdog
    }
}

fn interrupted() -> Error {
    Error::new(ErrorKind::Interrupted, "interrupted")
}
