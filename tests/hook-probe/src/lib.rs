//! Takes an object's verdict from its annotation `verdict`, and refuses or logs plans as its config says.

use weft_sdk::{Needs, Plan, Plugin, Readiness, Result, Review, Snapshot, Value, Verdict, cluster, context, json};

#[derive(Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct HookProbe {
    /// The verdict on an object that names none.
    verdict: Option<String>,
    /// An object is ready once the ConfigMap of this name exists beside it.
    ready_with: Option<String>,
    /// Refuses a new image that has this in its name.
    refuse_image: Option<String>,
    /// Logs the plan.
    show: bool,
    /// What it does in place of a review: `loop`, `panic` or `fail`.
    misdeed: Option<String>,
}

impl Plugin for HookProbe {
    fn needs(&self) -> Result<Needs> {
        Ok(Needs::default().read(self.ready_with.as_ref().map(|_| "ConfigMap")))
    }
}

impl Readiness for HookProbe {
    fn assess(&self, object: &Snapshot) -> Result<Verdict> {
        if let Some(name) = &self.ready_with {
            let found = cluster::lookup("ConfigMap", object.identity().namespace.as_deref(), name)?;
            return Ok(found.map_or(Verdict::Waiting(format!("there is no `{name}`")), |_| Verdict::Ready));
        }
        Ok(match object.annotation("verdict")?.or(self.verdict.clone()).as_deref() {
            None => Verdict::NoOpinion,
            Some("ready") => Verdict::Ready,
            Some("waiting") => Verdict::Waiting("the probe waits".into()),
            Some("failed") => Verdict::Failed("the probe has given up".into()),
            Some("no-status") => Verdict::NoStatus,
            Some(misdeed) => return commit(misdeed).map(|()| Verdict::Ready),
        })
    }
}

impl Review for HookProbe {
    fn review(&self, plan: &Plan) -> Result<()> {
        self.misdeed.as_deref().map_or(Ok(()), commit)?;
        for change in &plan.changes {
            for image in change.new_images() {
                if self.refuse_image.as_ref().is_some_and(|word| image.contains(word)) {
                    change.error("", format!("`{image}` is not allowed"));
                }
            }
            if self.show {
                let fields: Vec<Value> =
                    change.fields()?.into_iter().map(|field| json!([field.path, field.old, field.new])).collect();
                let data = |state: Option<Snapshot>| {
                    state.map(|state| state.get::<Value>("/data").unwrap_or(Some("denied".into())))
                };
                let line = format!(
                    "{:?} {:?} {} {}",
                    plan.operation,
                    change.action(),
                    change.identity().name,
                    json!([fields, data(change.live()), data(change.desired())])
                );
                // The bars keep the host's masking from hiding a leak.
                context::log(line.chars().flat_map(|c| [c, '|']).collect::<String>());
            }
        }
        Ok(())
    }
}

fn commit(misdeed: &str) -> Result<()> {
    match misdeed {
        "loop" => loop {
            std::hint::black_box(());
        },
        "panic" => panic!("the probe gave up"),
        other => Err(format!("the probe cannot {other}").into()),
    }
}

weft_sdk::export!(HookProbe);
