//! Gets a commit of a Git repository. Each Release asks the server with its own login, and they share what is fetched.

mod address;
mod checkout;
mod client;
mod tunnel;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use self::address::Address;
use self::client::Client;
use self::tunnel::Tunnel;
use super::Options;
use super::follow::Files;
use super::spec::GitSource;
use crate::confine::Confinement;
use crate::input::{Processes, tools};
use crate::report::Reporter;

pub use address::parse_allowed;
pub use checkout::Checkout;

const MAX_KEPT: usize = 256;
const MAX_KEPT_BYTES: u64 = 1 << 30;

/// By the repository's URL and the commit.
#[derive(Default)]
pub struct Checkouts(Mutex<HashMap<(String, String), Kept>>);

struct Kept {
    checkout: Arc<OnceCell<Arc<Checkout>>>,
    last_used: Instant,
}

impl Checkouts {
    /// `secret` has the keys of the source's Secret.
    pub async fn get(
        &self,
        source: &GitSource,
        secret: &Files,
        options: &Options,
        reporter: &Reporter,
    ) -> Result<Arc<Checkout>> {
        let address = Address::parse(&source.url)?;
        let get = async {
            address.check(&options.allowed_git, options.loading.plain_http)?;
            if options.loading.confinement != Confinement::Off {
                tools::check_can_confine("git", options.loading.confinement, reporter)?;
            }
            let (tunnel, processes) = (Tunnel::open(&address).await?, Processes::default());
            let _git = processes.kill_on_drop(reporter);
            let client = Arc::new(Client::new(&address, secret, tunnel.port, &options.loading, &processes, reporter)?);
            let (asking, name) = (client.clone(), source.r#ref.clone());
            // This is also what shows that the Release may read the repository.
            let target =
                spawn_blocking(move || asking.resolve(name.as_deref())).await?.map_err(|error| tunnel.blame(error))?;
            let slot = self.slot(&source.url, &target.commit);
            let fetch = async || spawn_blocking(move || Checkout::make(&client, &target).map(Arc::new)).await?;
            let checkout = slot.get_or_try_init(fetch).await?.clone();
            self.trim();
            anyhow::Ok(checkout)
        };
        get.await.with_context(|| format!("cannot fetch {}", source.url))
    }

    fn slot(&self, url: &str, commit: &str) -> Arc<OnceCell<Arc<Checkout>>> {
        let (mut all, last_used) = (self.0.lock(), Instant::now());
        let kept = all.entry((url.into(), commit.into())).or_insert(Kept { checkout: Arc::default(), last_used });
        kept.last_used = last_used;
        kept.checkout.clone()
    }

    /// Drops those that have gone unused for longest.
    fn trim(&self) {
        let mut all = self.0.lock();
        let mut by_use: Vec<_> = all.drain().collect();
        by_use.sort_by_key(|(_, kept)| std::cmp::Reverse(kept.last_used));
        by_use.truncate(how_many_fit(by_use.iter().map(|(_, kept)| kept.checkout.get().map_or(0, |made| made.bytes))));
        all.extend(by_use);
    }
}

fn how_many_fit(sizes: impl IntoIterator<Item = u64>) -> usize {
    let mut total = 0;
    let fits = |bytes: &u64| {
        total += bytes;
        total <= MAX_KEPT_BYTES
    };
    sizes.into_iter().take(MAX_KEPT).take_while(fits).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checkouts_are_kept_up_to_each_limit() {
        assert_eq!([256, 257].map(|count| how_many_fit(vec![1; count])), [256, 256]);
        assert_eq!([1, 2].map(|last| how_many_fit([(1 << 30) - 1, last, 0])), [3, 1]);
    }
}
