//! Finds the login for a repository, where Docker and Podman keep theirs.

use std::env;
use std::path::PathBuf;

use anyhow::{Result, bail};
use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential_from_reader};
use oci_spec::distribution::Reference;
use serde_json::{Value, json};

/// The user's config files, in the order in which they count.
pub fn configs() -> Vec<Value> {
    let (set, home) = (|name: &str| env::var_os(name).map(PathBuf::from), dirs::home_dir().unwrap_or_default());
    let dockers = set("DOCKER_CONFIG").unwrap_or(home.join(".docker"));
    let podmans =
        [set("XDG_RUNTIME_DIR"), set("XDG_CONFIG_HOME").or(Some(home.join(".config"))), Some(dockers.clone())];
    let podmans = podmans.into_iter().flatten().map(|folder| folder.join("containers/auth.json"));
    let files = [dockers.join("config.json")].into_iter().chain(set("REGISTRY_AUTH_FILE")).chain(podmans);
    files.filter_map(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok()).collect()
}

/// Within a config, a key with a part of the repository's path wins over one with just the host.
pub fn find(configs: &[Value], reference: &Reference) -> Result<Option<DockerCredential>> {
    let (host, whole) = (reference.registry(), format!("{}/{}/", reference.registry(), reference.repository()));
    let server = if host == "docker.io" { "https://index.docker.io/v1/" } else { host };
    for config in configs {
        let mut paths = whole.rmatch_indices('/').map(|(end, _)| &whole[..end]).filter(|path| *path != host);
        let narrowed = paths.find_map(|path| Some(json!({"auths": {server: config["auths"].get(path)?}})));
        match get_credential_from_reader(narrowed.as_ref().unwrap_or(config).to_string().as_bytes(), server) {
            Ok(credential) => return Ok(Some(credential)),
            Err(CredentialRetrievalError::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => {
            }
            Err(CredentialRetrievalError::HelperFailure { helper, stderr, .. }) => {
                bail!("the credential helper `{helper}` failed: {}", stderr.trim())
            }
            Err(CredentialRetrievalError::HelperCommunicationError) => {
                bail!("cannot run the credential helper that Docker's config.json names for {host}")
            }
            Err(_) => {}
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_with_the_longest_whole_path_wins() {
        let keys = ["a.test", "a.test/team", "a.test/team/app", "https://index.docker.io/v1/", "docker.io/mine"];
        let auths: Value = keys.into_iter().map(|key| (key, json!({"username": key, "password": "p"}))).collect();
        for (repository, key) in [
            ("a.test/teams/x", Some(keys[0])),
            ("a.test/team/x", Some(keys[1])),
            ("a.test/team/app", Some(keys[2])),
            ("index.docker.io/other/x", Some(keys[3])),
            ("index.docker.io/mine/x", Some(keys[4])),
            ("b.test/team/app", None),
        ] {
            let found = find(&[json!({}), json!({"auths": auths})], &repository.parse().unwrap()).unwrap();
            assert_eq!(
                found,
                key.map(|key| DockerCredential::UsernamePassword(key.into(), "p".into())),
                "{repository}"
            );
        }
    }
}
