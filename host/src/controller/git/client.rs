//! Runs `git` on one repository, confined, and with one Release's login. Everything here blocks.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::TempDir;

use super::address::{Address, Scheme};
use crate::confine::{self, Allowance, Confinement};
use crate::controller::follow::Files;
use crate::error::{Error, ErrorKind};
use crate::files;
use crate::input::{Processes, tools};
use crate::pipeline::LoadOptions;
use crate::report::Reporter;

/// The system's authorities, and what `ssh` needs to know who it is.
const READABLE: [&str; 7] = [
    "/etc/ssl/certs",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust",
    "/usr/share/ca-certificates",
    "/usr/local/share/ca-certificates",
    "/etc/passwd",
    "/etc/nsswitch.conf",
];

pub struct Client {
    /// It holds the login, and the bare repository.
    pub home: TempDir,
    /// As `git` gets it.
    pub url: String,
    config: Vec<(&'static str, String)>,
    port: u16,
    is_confined: bool,
    processes: Processes,
}

/// What a ref stands for.
#[derive(Debug, PartialEq)]
pub struct Target {
    /// What the server offers: the commit, or an annotated tag of it.
    pub offered: String,
    pub commit: String,
}

impl Client {
    /// `port` is the tunnel's.
    pub fn new(
        address: &Address,
        secret: &Files,
        port: u16,
        loading: &LoadOptions,
        processes: &Processes,
        reporter: &Reporter,
    ) -> Result<Self> {
        let scheme = address.scheme.name();
        let fixed = [
            ("protocol.allow", "never"),
            ("protocol.version", "2"),
            ("http.followRedirects", "false"),
            // One pack is one file, which the limit on a file's size then bounds.
            ("fetch.unpackLimit", "1"),
            ("maintenance.auto", "false"),
            ("pack.threads", "1"),
        ];
        let mut client = Self {
            home: files::private_folder("weft-git-")?,
            url: format!("{scheme}://{}{}", address.authority(), address.path),
            config: fixed.map(|(key, value)| (key, value.into())).into(),
            port,
            is_confined: loading.confinement != Confinement::Off,
            processes: processes.clone(),
        };
        let key = |name: &str| {
            secret.get(name).map(|bytes| String::from_utf8_lossy(bytes).replace('\r', "").trim().to_string())
        };
        match address.scheme {
            Scheme::Ssh => client.use_ssh(address, &key)?,
            Scheme::Https | Scheme::Http => {
                client.use_http(address, &key, secret.is_empty(), loading.ca_file.as_deref(), reporter)?
            }
        }
        Ok(client)
    }

    fn use_http(
        &mut self,
        address: &Address,
        key: &impl Fn(&str) -> Option<String>,
        has_no_secret: bool,
        ca_file: Option<&Path>,
        reporter: &Reporter,
    ) -> Result<()> {
        let protocol = if address.scheme == Scheme::Http { "protocol.http.allow" } else { "protocol.https.allow" };
        self.config.extend([(protocol, "always".into()), ("http.proxy", format!("socks5h://127.0.0.1:{}", self.port))]);
        let login = match (key("bearerToken"), key("password")) {
            (Some(token), _) => Some(("Bearer", token)),
            (None, Some(password)) => {
                let user = key("username").or(address.user.clone()).unwrap_or("git".into());
                Some(("Basic", BASE64_STANDARD.encode(format!("{user}:{password}"))))
            }
            (None, None) => None,
        };
        ensure!(
            has_no_secret || login.is_some() || key("ca.crt").is_some(),
            Error::invalid("its Secret has no `password`, `bearerToken` or `ca.crt`, which are the keys for HTTPS")
        );
        if let Some((scheme, token)) = login {
            ensure!(
                !token.contains(char::is_control),
                Error::invalid("its Secret's `bearerToken` has more than one line")
            );
            reporter.learn_secret_value(&token.as_str().into());
            self.config.push(("http.extraHeader", format!("Authorization: {scheme} {token}")));
        }
        let operators =
            ca_file.map(std::fs::read_to_string).transpose().context("cannot read the controller's `--ca-file`")?;
        let authorities: Vec<String> = key("ca.crt").into_iter().chain(operators).collect();
        if !authorities.is_empty() {
            self.config.push(("http.sslCAInfo", self.write("ca.crt", &authorities.join("\n"))?.display().to_string()));
        }
        Ok(())
    }

    fn use_ssh(&mut self, address: &Address, key: &impl Fn(&str) -> Option<String>) -> Result<()> {
        let Some((identity, known_hosts)) = key("identity").or(key("ssh-privatekey")).zip(key("known_hosts")) else {
            bail!(
                Error::invalid("SSH needs a Secret with the keys `identity` and `known_hosts`")
                    .advise(format!("`ssh-keyscan -p {} {}` prints the second", address.port, address.host))
            );
        };
        let Address { host, port, path, user, .. } = address;
        let alias = if address.has_default_port() { host.clone() } else { format!("[{host}]:{port}") };
        let settings = [
            format!("HostName 127.0.0.1\nPort {}\nHostKeyAlias {alias}", self.port),
            format!("IdentityFile \"{}\"", self.write("identity", &identity)?.display()),
            format!("UserKnownHostsFile \"{}\"", self.write("known_hosts", &known_hosts)?.display()),
            "GlobalKnownHostsFile /dev/null\nStrictHostKeyChecking yes\nUpdateHostKeys no\nCheckHostIP no".into(),
            "BatchMode yes\nIdentitiesOnly yes\nIdentityAgent none".into(),
        ];
        self.write("ssh_config", &settings.join("\n"))?;
        // In this form the URL has no port, so the config's counts.
        let path = path.strip_prefix('/').filter(|rest| rest.starts_with('~')).unwrap_or(path).replace("%20", " ");
        self.url = format!("{}@{host}:{path}", user.as_deref().unwrap_or("git"));
        let ssh = [
            ("protocol.ssh.allow", "always"),
            ("ssh.variant", "ssh"),
            ("core.sshCommand", r#"ssh -F "$HOME/ssh_config""#),
        ];
        self.config.extend(ssh.map(|(key, value)| (key, value.into())));
        Ok(())
    }

    fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.home.path().join(name);
        files::replace(&path, format!("{text}\n").as_bytes(), files::PRIVATE)
            .context("cannot write to the temporary folder")?;
        Ok(path)
    }

    /// Returns what it prints.
    pub fn run(&self, arguments: &[&str], work_tree: Option<&Path>) -> Result<String> {
        let (mut git, home) = (Command::new("git"), self.home.path());
        git.args(arguments).current_dir(home).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        git.env("HOME", home)
            .env("GIT_DIR", home.join("repository"))
            .envs(work_tree.map(|tree| ("GIT_WORK_TREE", tree)));
        git.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_ATTR_NOSYSTEM", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("OPENSSL_CONF", "/dev/null"),
        ]);
        git.env("GIT_CONFIG_COUNT", self.config.len().to_string());
        for (number, (key, value)) in self.config.iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{number}"), key).env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        let allowance = Allowance {
            readable: READABLE.map(PathBuf::from).into(),
            writable: [home].into_iter().chain(work_tree).map(Into::into).collect(),
            helpers: confine::installation_of("ssh".as_ref()),
            port: Some(self.port),
        };
        let printed = tools::run(&mut git, "the repository", &self.processes, self.is_confined.then_some(&allowance))?;
        ensure!(printed.has_succeeded, explain(printed.said.trim()));
        Ok(String::from_utf8_lossy(&printed.out).into())
    }

    /// With no name, it is the repository's default branch.
    pub fn resolve(&self, name: Option<&str>) -> Result<Target> {
        let commit =
            name.filter(|name| matches!(name.len(), 40 | 64) && name.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let refs = match name.filter(|_| commit.is_none()) {
            None | Some("HEAD") => vec!["HEAD".into()],
            Some(name) if name.starts_with("refs/") => vec![name.into()],
            Some(name) => vec![format!("refs/heads/{name}"), format!("refs/tags/{name}")],
        };
        let patterns: Vec<String> = refs.iter().flat_map(|name| [name.clone(), format!("{name}^{{}}")]).collect();
        let mut arguments = vec!["ls-remote", "--", &self.url];
        arguments.extend(patterns.iter().map(String::as_str));
        let listed = self.run(&arguments, None)?;
        match commit.map(str::to_lowercase) {
            Some(commit) => Ok(Target { offered: commit.clone(), commit }),
            None => Ok(choose(&listed, &refs)?),
        }
    }
}

/// `listed` is what `git ls-remote` has printed.
fn choose(listed: &str, refs: &[String]) -> Result<Target, Error> {
    let id = |name: &str| {
        listed.lines().find_map(|line| line.split_once('\t').filter(|(_, other)| *other == name)).map(|(id, _)| id)
    };
    let target = |name: &String| {
        let offered = id(name)?;
        Some(Target { offered: offered.into(), commit: id(&format!("{name}^{{}}")).unwrap_or(offered).into() })
    };
    let mut found: Vec<Target> = refs.iter().filter_map(target).collect();
    found.dedup_by(|one, other| one.commit == other.commit);
    match (found.pop(), found.is_empty()) {
        (Some(only), true) => Ok(only),
        (Some(_), false) => {
            Err(Error::invalid(format!("it has both {}", refs.join(" and "))).advise("give one of those as `ref`"))
        }
        (None, _) => Err(Error::new(ErrorKind::NotFound, format!("it has no {}", refs.join(", and no ")))
            .advise("`ref` is a branch, a tag, or the whole id of a commit")),
    }
}

fn explain(said: &str) -> Error {
    let has = |words: &[&str]| words.iter().any(|word| said.contains(word));
    let (kind, advice) = if has(&["Host key verification failed"]) {
        (ErrorKind::Refused, "the Secret's `known_hosts` does not have the server's key")
    } else if has(&["could not read Username", "Authentication failed", "error: 403", "Permission denied ("]) {
        (
            ErrorKind::Refused,
            "the server has refused access; the source needs a `secret` with a login that may read the repository",
        )
    } else if has(&["error: 30"]) {
        (ErrorKind::Refused, "Weft follows no redirect; give the URL that it leads to, which often ends in .git")
    } else if has(&["certificate"]) {
        (ErrorKind::Unavailable, "if the server has a private authority, put it in the Secret as `ca.crt`")
    } else {
        (ErrorKind::Unavailable, "check `url`, `ref` and `secret`")
    };
    Error::new(kind, said).advise(advice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stands_for_one_commit_or_is_refused() {
        let listed = "1\trefs/heads/a\n2\trefs/tags/a\n1\trefs/tags/a^{}\n3\trefs/heads/b\n4\trefs/tags/b\n5\trefs/tags/c\n\
            6\trefs/tags/c^{}\n7\trefs/heads/x/refs/heads/d\n";
        let chosen = |name: &str| {
            let target = choose(listed, &[format!("refs/heads/{name}"), format!("refs/tags/{name}")]);
            target.map_or_else(|error| error.message(), |target| target.offered + &target.commit)
        };
        let expected =
            ["11", "it has both refs/heads/b and refs/tags/b", "56", "it has no refs/heads/d, and no refs/tags/d"];
        assert_eq!(["a", "b", "c", "d"].map(chosen), expected);
    }
}
