//! The random inputs of a chain.

use fastrand::Rng;

use crate::objects::{config_map, job, secret};

/// The name, the events and the delete policy of each hook that an input may have. One with `job` in its name is a Job.
const HOOKS: [(&str, &str, &str); 7] = [
    ("hook-job-migrate", "pre-install,pre-upgrade", ""),
    ("hook-settings", "pre-install,pre-upgrade,pre-rollback", ""),
    ("hook-notify", "post-install,post-upgrade", "hook-succeeded"),
    ("hook-undo", "post-rollback", "hook-succeeded"),
    ("hook-job-backup", "pre-delete", "hook-succeeded"),
    ("hook-drain", "pre-delete", ""),
    ("hook-sweep", "post-delete", ""),
];

pub struct Input {
    /// The names of its ordinary objects. One with `secret` in its name is a Secret, and the others are ConfigMaps.
    pub members: Vec<&'static str>,
    /// What each of them holds under the key `k`.
    pub value: String,
    hooks: Vec<(&'static str, &'static str, &'static str)>,
}

impl Input {
    pub fn random(random: &mut Rng, index: usize) -> Self {
        let mut members = vec!["always"];
        members.extend(["c1", "c2", "c3", "c4", "c5", "secret"].into_iter().filter(|_| random.bool()));
        let hooks = HOOKS.into_iter().filter(|_| random.u8(..5) < 2).collect();
        Self { members, value: format!("value-{index}"), hooks }
    }

    pub fn manifests(&self) -> String {
        let data = format!("k: {}", self.value);
        let members =
            self.members.iter().map(|name| if name.contains("secret") { secret } else { config_map }(name, &data));
        let hooks = self.hooks.iter().map(|(name, events, policy)| {
            let metadata =
                format!("{name}, annotations: {{helm.sh/hook: '{events}', helm.sh/hook-delete-policy: '{policy}'}}");
            if name.contains("job") { job(&metadata, "tool:1", "") } else { config_map(&metadata, "") }
        });
        members.chain(hooks).collect()
    }

    /// Whether this is one of its hooks whose object stays once it has run.
    pub fn keeps_hook(&self, name: &str) -> bool {
        self.hooks.iter().any(|(own, events, policy)| *own == name && policy.is_empty() && !events.contains("delete"))
    }
}
