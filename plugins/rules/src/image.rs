//! The parts of an image reference.

use weft_cel::{Map, Value};

pub const FIELDS: [&str; 5] = ["registry", "repository", "tag", "digest", "withoutRegistry"];
const DOCKER_HUB: &str = "docker.io";

/// The values of `FIELDS`. The registry and the repository are those that a container runtime would pull from.
fn split(reference: &str) -> [String; 5] {
    let is_registry = |first: &str| first.contains(['.', ':']) || first == "localhost";
    let (registry, rest) = match reference.split_once('/').filter(|(first, _)| is_registry(first)) {
        None => (DOCKER_HUB, reference),
        Some(("index.docker.io", rest)) => (DOCKER_HUB, rest),
        Some(split) => split,
    };
    let (tagged, digest) = rest.split_once('@').unwrap_or((rest, ""));
    let (repository, tag) = tagged.split_once(':').unwrap_or((tagged, ""));
    let library = if registry == DOCKER_HUB && !repository.contains('/') { "library/" } else { "" };
    [registry, &format!("{library}{repository}"), tag, digest, rest].map(Into::into)
}

pub fn parts(reference: &str) -> Value {
    FIELDS.into_iter().zip(split(reference).map(Value::from)).collect::<Map>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_splits_as_a_runtime_reads_it() {
        for (reference, expected) in [
            ("nginx", ["docker.io", "library/nginx", "", "", "nginx"]),
            ("nginx:1.27", ["docker.io", "library/nginx", "1.27", "", "nginx:1.27"]),
            ("team/app:1", ["docker.io", "team/app", "1", "", "team/app:1"]),
            ("index.docker.io/nginx", ["docker.io", "library/nginx", "", "", "nginx"]),
            ("localhost/app", ["localhost", "app", "", "", "app"]),
            ("r:5000/a/b:1@sha256:00", ["r:5000", "a/b", "1", "sha256:00", "a/b:1@sha256:00"]),
            ("r.test/a@sha256:00", ["r.test", "a", "", "sha256:00", "a@sha256:00"]),
        ] {
            assert_eq!(split(reference), expected);
        }
    }
}
