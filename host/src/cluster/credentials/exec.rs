//! Runs a credential plugin: a program that the kubeconfig names, and that prints a token or a certificate.

use std::io::{self, IsTerminal, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{Credentials, Identity, bearer};
use crate::cluster::kubeconfig::{Exec, Server};
use crate::error::Error;
use crate::manifest::fields::Fields;

const CLUSTER_EXTENSION: &str = "client.authentication.k8s.io/exec";
const MAX_OUTPUT: usize = 16 << 20;

pub async fn run(plugin: &Exec, server: &Server) -> Result<Credentials, Error> {
    let failed =
        |cause: String| Error::invalid(format!("the credential plugin `{}` {cause}", plugin.command.display()));
    let is_interactive = is_interactive(&plugin.interactive_mode, io::stdin().is_terminal()).map_err(failed)?;
    let mut spec = json!({"interactive": is_interactive});
    if plugin.provide_cluster_info {
        spec["cluster"] = cluster_info(server)?;
    }
    let info = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let mut command = Command::new(&plugin.command);
    command.args(&plugin.args).envs(plugin.env.iter().map(|variable| (&variable.name, &variable.value)));
    command.env("KUBERNETES_EXEC_INFO", info.to_string());
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() });
    match output(command).await {
        Ok((_, output)) if output.len() > MAX_OUTPUT => {
            Err(failed(format!("printed more than {} MiB, which is Weft's limit", MAX_OUTPUT >> 20)))
        }
        Ok((status, output)) if status.success() => parse(&output, SystemTime::now()).map_err(failed),
        Ok((status, _)) => Err(failed(format!("failed ({status})"))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let hint = plugin.install_hint.trim().replace(|c: char| c.is_control() && c != '\n', " ");
            let hint = if hint.is_empty() { "install it, or correct `command` in the kubeconfig" } else { &hint };
            Err(failed("was not found".into()).advise(hint))
        }
        Err(error) => Err(failed(format!("cannot be run: {error}"))),
    }
}

/// Whether the plugin gets standard input. Anything but a terminal may hold the manifests, which it would eat.
fn is_interactive(mode: &str, is_terminal: bool) -> Result<bool, String> {
    match mode {
        "Never" => Ok(false),
        "IfAvailable" | "" => Ok(is_terminal),
        "Always" if is_terminal => Ok(true),
        "Always" => Err("has `interactiveMode: Always`, and standard input is not a terminal".into()),
        other => Err(format!("has the unknown `interactiveMode` `{other}`")),
    }
}

fn cluster_info(server: &Server) -> Result<Value, Error> {
    let extension = server.extensions.iter().find(|extension| extension["name"] == CLUSTER_EXTENSION);
    let info = json!({
        "server": server.server,
        "tls-server-name": server.tls_server_name,
        "insecure-skip-tls-verify": server.insecure_skip_tls_verify,
        "certificate-authority-data": BASE64_STANDARD.encode(server.authorities()?.unwrap_or_default()),
        "proxy-url": server.proxy_url,
        "config": extension.map(|extension| &extension["extension"]),
    });
    let given = info.entries().filter(|(_, value)| **value != "" && **value != false);
    Ok(given.map(|(key, value)| (key.clone(), value.clone())).collect())
}

/// No error quotes the output, which may hold a token.
fn parse(output: &[u8], now: SystemTime) -> Result<Credentials, String> {
    let answer: Value = serde_json::from_slice(output)
        .or_else(|_| serde_saphyr::from_slice(output))
        .map_err(|_| "did not print an ExecCredential")?;
    let [token, certificate, key, expiry] = ["token", "clientCertificateData", "clientKeyData", "expirationTimestamp"]
        .map(|field| Some(answer["status"][field].text()).filter(|text| !text.is_empty()));
    let identity = match (certificate, key) {
        (Some(certificate), Some(key)) => Some(Identity { certificate: certificate.into(), key: key.into() }),
        (None, None) if token.is_some() => None,
        _ => return Err("printed neither a token, nor a certificate with its key".into()),
    };
    let expiry = expiry.map(str::parse::<Timestamp>).transpose().map_err(|_| "printed a bad `expirationTimestamp`")?;
    Ok(Credentials {
        authorization: token.map(bearer).transpose().map_err(|_| "printed a token with a control character")?,
        identity,
        // If they look expired already, a clock is wrong, and believing it would run the plugin for every request.
        expires: expiry.map(SystemTime::from).filter(|expiry| *expiry > now),
    })
}

/// A plugin that hangs does not outlive the command that gave up on it.
struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

async fn output(mut command: Command) -> io::Result<(ExitStatus, Vec<u8>)> {
    let mut child = KillOnDrop(command.stdout(Stdio::piped()).spawn()?);
    let stdout = child.0.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let read = tokio::task::spawn_blocking(move || {
        let mut output = Vec::new();
        stdout.take(MAX_OUTPUT as u64 + 1).read_to_end(&mut output).map(|_| output)
    });
    let output = read.await??;
    loop {
        if let Some(status) = child.0.try_wait()? {
            return Ok((status, output));
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_terminal_is_ever_handed_to_a_plugin() {
        let modes = ["", "IfAvailable", "Never", "Always", "Sometimes"];
        let decided = |is_terminal| modes.map(|mode| is_interactive(mode, is_terminal).ok());
        assert_eq!(decided(false), [Some(false), Some(false), Some(false), None, None]);
        assert_eq!(decided(true), [Some(true), Some(true), Some(false), Some(true), None]);
    }

    #[test]
    fn an_expiry_counts_only_if_it_is_still_to_come() {
        let output = br#"{"status": {"token": "t", "expirationTimestamp": "1970-01-01T01:00:10+01:00"}}"#;
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        assert_eq!([9, 10].map(|now| parse(output, at(now)).unwrap().expires), [Some(at(10)), None]);
    }

    #[test]
    fn output_without_credentials_is_an_error_and_is_not_quoted() {
        for output in ["", "hunter2", "{hunter2", "status: {}", "status: {token: t, clientKeyData: hunter2}"] {
            assert!(!parse(output.as_bytes(), SystemTime::now()).err().unwrap().contains("hunter2"));
        }
    }
}
