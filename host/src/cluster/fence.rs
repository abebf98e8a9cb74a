//! Holds writes back while a Lease is in doubt.
//!
//! A Lease whose renewal is late may still be ours, or may have passed on. Until the server says which, no write leaves
//! the connection that took the Lease, or any connection that was derived from it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Poll;

use tokio::sync::watch;
use tokio::time::Instant;

static NEXT_PERMIT: AtomicU64 = AtomicU64::new(0);

/// When each permit runs out.
type Permits = Arc<watch::Sender<HashMap<u64, Instant>>>;

/// Open unless one of its permits has run out.
#[derive(Default)]
pub struct Fence {
    own: Permits,
    inherited: Vec<Permits>,
}

/// One Lease's leave to write, until a certain time.
pub struct Permit {
    permits: Permits,
    id: u64,
}

impl Fence {
    /// A fence that is closed whenever this one is, but whose own permits do not close this one.
    pub fn child(&self) -> Self {
        Self { own: Permits::default(), inherited: self.levels().cloned().collect() }
    }

    pub fn permit(&self, until: Instant) -> Permit {
        let id = NEXT_PERMIT.fetch_add(1, Ordering::Relaxed);
        self.own.send_modify(|permits| _ = permits.insert(id, until));
        Permit { permits: self.own.clone(), id }
    }

    /// Lets `write` make progress only while the fence is open. The check comes before each of its steps, so not even
    /// a process that was suspended while it connected sends the request.
    pub async fn pass<T>(&self, write: impl Future<Output = T>) -> T {
        let mut write = std::pin::pin!(write);
        loop {
            let until_closed = std::future::poll_fn(|context| match self.is_open() {
                true => write.as_mut().poll(context).map(Some),
                false => Poll::Ready(None),
            });
            if let Some(answer) = until_closed.await {
                return answer;
            }
            for permits in self.levels() {
                _ = permits.subscribe().wait_for(are_valid).await;
            }
        }
    }

    fn is_open(&self) -> bool {
        self.levels().all(|permits| are_valid(&permits.borrow()))
    }

    fn levels(&self) -> impl Iterator<Item = &Permits> {
        self.inherited.iter().chain([&self.own])
    }
}

impl Permit {
    pub fn is_valid(&self) -> bool {
        self.permits.borrow().get(&self.id).is_some_and(|until| Instant::now() < *until)
    }

    pub fn renew(&self, until: Instant) {
        self.change(|_| until);
    }

    /// Makes it run out no later than this.
    pub fn limit(&self, until: Instant) {
        self.change(|current| current.min(until));
    }

    /// From now on it has no say. The work that it covered must have ended.
    pub fn withdraw(&self) {
        self.permits.send_modify(|permits| _ = permits.remove(&self.id));
    }

    fn change(&self, change: impl FnOnce(Instant) -> Instant) {
        self.permits.send_modify(|permits| _ = permits.entry(self.id).and_modify(|until| *until = change(*until)));
    }
}

fn are_valid(permits: &HashMap<u64, Instant>) -> bool {
    let now = Instant::now();
    permits.values().all(|until| now < *until)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    fn later() -> Instant {
        Instant::now() + Duration::from_secs(3600)
    }

    fn passes(fence: &Fence) -> bool {
        fence.pass(async {}).now_or_never().is_some()
    }

    #[test]
    fn a_write_that_has_begun_stops_with_the_permit_and_resumes_with_it() {
        let fence = Fence::default();
        let (permit, (connect, connected)) = (fence.permit(later()), futures::channel::oneshot::channel());
        let mut write = Box::pin(fence.pass(connected));
        assert_eq!(write.as_mut().now_or_never(), None);
        permit.limit(Instant::now());
        connect.send(()).unwrap();
        assert_eq!(write.as_mut().now_or_never(), None);
        permit.limit(later());
        assert_eq!(write.as_mut().now_or_never(), None);
        permit.renew(later());
        assert_eq!(write.now_or_never(), Some(Ok(())));
    }

    #[test]
    fn a_permit_closes_the_fences_below_it_and_no_others() {
        let leader = Fence::default();
        let (one, other) = (leader.child(), leader.child());
        let release = one.permit(Instant::now());
        assert_eq!([&leader, &one, &other].map(passes), [true, false, true]);
        release.withdraw();
        release.renew(Instant::now());
        assert!(passes(&one));
        leader.permit(Instant::now());
        assert_eq!([&leader, &one, &other].map(passes), [false; 3]);
    }
}
