//! `weft controller`

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};

use super::Console;
use super::act::stop_signal;
use super::flags::Globals;
use crate::controller::install::Install;
use crate::controller::{self, Options};
use crate::manifest::{self, LabelSelector, check_dns_label};
use crate::pipeline::{LoadOptions, parse_byte_count};

const DEFAULT_NAMESPACE: &str = "weft-system";
/// Each try of a request gets a fifth of this.
const PATIENCE: Duration = Duration::from_secs(150);

#[derive(Subcommand)]
pub enum Command {
    /// Keep Release resources true, until SIGTERM. `-n` is where the leader's Lease is [default: weft-system]
    Run {
        #[command(flatten)]
        duty: Duty,
        /// Where to serve /healthz, /readyz and /metrics
        #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = parse_address)]
        listen: SocketAddr,
        /// The most `memory` that a step of a Release may ask for
        #[arg(long, value_name = "SIZE", default_value = "256Mi", value_parser = parse_size)]
        max_step_memory: usize,
    },
    /// Print the CRD, the controller's RBAC and its Deployment, for the namespace `-n` [default: weft-system]
    Manifests {
        #[command(flatten)]
        duty: Duty,
        /// The controller's image, built from Weft's Containerfile
        #[arg(long, default_value = concat!("localhost/weft:", env!("CARGO_PKG_VERSION")))]
        image: String,
    },
}

#[derive(Args)]
pub struct Duty {
    /// Take only the Releases with these labels. Each selector is a shard, with a leader of its own
    #[arg(short = 'l', long)]
    selector: Option<LabelSelector>,
    /// Let Releases pull from this host, or from under this path of it; repeatable [default: from nowhere]
    #[arg(long = "allow-registry", value_name = "HOST[/PATH]", value_delimiter = ',', value_parser = parse_registry)]
    allowed_registries: Vec<String>,
}

pub async fn run(command: Command, globals: &Globals, console: &Console) -> Result<()> {
    let namespace = globals.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE);
    check_dns_label("namespace", namespace, 63)?;
    match command {
        Command::Manifests { duty, image } => {
            let selector = duty.selector.unwrap_or_default();
            let (allowed_registries, loading) = (&duty.allowed_registries, &globals.loading());
            let install = Install { namespace, image: &image, selector: &selector, allowed_registries, loading };
            console.emit(&manifest::to_yaml(&install.objects()?))
        }
        Command::Run { duty, listen, max_step_memory } => {
            #[cfg(target_os = "linux")]
            keep_to_small_pages();
            let stop = stop_signal();
            let options = Options {
                namespace: namespace.into(),
                selector: duty.selector.unwrap_or_default(),
                listen,
                allowed_registries: duty.allowed_registries.into(),
                loading: LoadOptions { max_memory: Some(max_step_memory), ..globals.loading() },
            };
            controller::run(globals.connect(PATIENCE).await?, options, stop).await
        }
    }
}

/// The allocator asks for huge pages, which speed a short run up, and quadruple the memory of a long one with many threads.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn keep_to_small_pages() {
    let (on, unused): (libc::c_ulong, libc::c_ulong) = (1, 0);
    // SAFETY: this option takes no pointer. If it fails, that costs only memory.
    _ = unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, on, unused, unused, unused) };
}

/// `:8080` is every address, as Kubernetes's own programs have it.
fn parse_address(text: &str) -> Result<SocketAddr> {
    let host = if text.starts_with(':') { "0.0.0.0" } else { "" };
    let address = format!("{host}{}", text.replacen("localhost:", "127.0.0.1:", 1)).parse();
    address.map_err(|_| anyhow::anyhow!("write it as an IP address and a port, such as `127.0.0.1:8080`"))
}

fn parse_size(text: &str) -> Result<usize> {
    parse_byte_count(text).ok_or_else(|| anyhow::anyhow!("write it with a unit, such as `256Mi` or `1Gi`"))
}

fn parse_registry(text: &str) -> Result<String> {
    let prefix = text.trim_start_matches(crate::registry::SCHEME).trim_end_matches('/');
    let is_plain = prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:/".contains(&byte));
    ensure!(
        is_plain && !prefix.is_empty() && !prefix.contains("//"),
        "write it as a host, or as `registry.example.com/team`"
    );
    Ok(prefix.into())
}
