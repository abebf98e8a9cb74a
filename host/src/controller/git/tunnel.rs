//! The one port that `git` may connect to. It leads to the repository's host, and nowhere else.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::address::{Address, Scheme};
use crate::error::{Error, ErrorKind};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const SOCKS: u8 = 5;

/// Dropping it closes the port.
pub struct Tunnel {
    pub port: u16,
    failure: Arc<Mutex<Option<String>>>,
    _task: JoinSet<()>,
}

impl Tunnel {
    /// For SSH it passes the bytes on as they come. For HTTP it is a SOCKS 5 proxy.
    pub async fn open(address: &Address) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot listen on loopback")?;
        let (port, failure, mut task) = (listener.local_addr()?.port(), Arc::<Mutex<_>>::default(), JoinSet::new());
        let (address, noted) = (address.clone(), failure.clone());
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(serve(client, address.clone(), noted.clone()));
            }
        });
        Ok(Self { port, failure, _task: task })
    }

    /// Git knows only that its proxy has hung up, so the tunnel's own reason takes the place of its error.
    pub fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        self.failure.lock().take().map_or(error, |reason| Error::new(ErrorKind::Unavailable, reason).into())
    }
}

async fn serve(mut client: TcpStream, address: Address, failure: Arc<Mutex<Option<String>>>) -> io::Result<()> {
    let is_proxy = address.scheme != Scheme::Ssh;
    if is_proxy && requested(&mut client).await? != (address.host.clone(), address.port) {
        *failure.lock() = Some("`git` has asked for another host".into());
        return Ok(());
    }
    let connected = timeout(CONNECT_TIMEOUT, TcpStream::connect((address.host.as_str(), address.port))).await;
    let mut server = connected.map_err(io::Error::from).flatten().inspect_err(|error| {
        *failure.lock() = Some(format!("cannot connect to {}: {error}", address.authority()));
    })?;
    if is_proxy {
        client.write_all(&[SOCKS, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    }
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// The host and the port of a SOCKS 5 request to connect.
async fn requested(client: &mut TcpStream) -> io::Result<(String, u16)> {
    async fn counted(client: &mut TcpStream) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; client.read_u8().await?.into()];
        client.read_exact(&mut bytes).await.map(|_| bytes)
    }
    let (_version, _methods) = (client.read_u8().await?, counted(client).await?);
    client.write_all(&[SOCKS, 0]).await?;
    let host = match client.read_u32().await?.to_be_bytes() {
        [SOCKS, 1, _, 1] => Ipv4Addr::from(client.read_u32().await?).to_string(),
        [SOCKS, 1, _, 3] => String::from_utf8_lossy(&counted(client).await?).into(),
        _ => return Err(io::ErrorKind::Unsupported.into()),
    };
    Ok((host, client.read_u16().await?))
}
