//! How long a Lease lasts. No decision here compares the clocks of two machines.

use std::time::Duration;

/// For a server that answers within a second.
pub const SHORTEST: Duration = Duration::from_secs(15);
pub const RENEW_EVERY: Duration = Duration::from_secs(2);
pub const RETRY_EVERY: Duration = Duration::from_millis(250);
/// The server gives up on a write sooner, so any more was not its doing.
const SLOWEST_WRITE: Duration = Duration::from_secs(60);

/// The times that suit a server which took this long over the last write of the Lease.
#[derive(Debug, Clone, Copy, Default)]
pub struct Timing {
    latency: Duration,
}

impl Timing {
    pub fn after(latency: Duration) -> Self {
        Self { latency: latency.min(SLOWEST_WRITE) }
    }

    /// Others take the Lease once they have seen it stand still for this long. It is written in whole seconds.
    pub fn duration(self) -> Duration {
        SHORTEST + Duration::from_secs(5 * self.latency.as_secs())
    }

    /// The holder may write for this long after it began a renewal. The rest lets its last write arrive.
    pub fn safe_for(self) -> Duration {
        self.duration() * 4 / 5
    }

    /// From the end of one renewal to the start of the next.
    pub fn pause(self) -> Duration {
        RENEW_EVERY.saturating_sub(self.latency)
    }

    /// A renewal that takes longer than this may never be answered.
    pub fn overdue_after(self) -> Duration {
        RENEW_EVERY + 2 * self.latency
    }

    /// Enough for a deletion that first meets a conflict.
    pub fn time_to_give_up(self) -> Duration {
        Duration::from_secs(5) + 3 * self.latency
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn at_any_steady_latency_renewals_keep_up_and_the_last_write_arrives_in_time() {
        for latency in (0..=600).map(|tenths| Duration::from_millis(tenths * 100)) {
            let timing = Timing::after(latency);
            assert!(latency + timing.pause() + latency < timing.safe_for(), "{timing:?}");
            assert!(timing.safe_for() + latency < timing.duration(), "{timing:?}");
            assert_eq!(timing.duration().subsec_nanos(), 0);
        }
    }

    #[test]
    fn a_dead_holder_is_not_waited_for_without_end() {
        assert_eq!(Timing::after(Duration::from_millis(999)).duration(), SHORTEST);
        assert_eq!(Timing::after(Duration::MAX).duration(), Duration::from_secs(315));
    }
}
