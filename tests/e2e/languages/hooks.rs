//! Readiness, review and `keep` in each SDK. They are added to the new plugins, since each further Python or JavaScript
//! component would take minutes to compile.

use std::fs;

use super::{NEW_PLUGINS, shell};
use crate::lab::Lab;
use crate::objects::{config_map, deployment, secret};

const RUST: &str = r#"
impl weft_sdk::Readiness for AddLabel {
    fn assess(&self, object: &weft_sdk::Snapshot) -> Result<weft_sdk::Verdict> {
        use weft_sdk::Verdict;
        Ok(match object.annotation("verdict")?.as_deref() {
            None => Verdict::NoOpinion,
            Some("ready") => Verdict::Ready,
            Some("waiting") => Verdict::Waiting("soon".into()),
            Some("failed") => Verdict::Failed("never".into()),
            Some("no-status") => Verdict::NoStatus,
            Some("loop") => loop { std::hint::black_box(()) },
            Some(_) => panic!("no such verdict"),
        })
    }
}

impl weft_sdk::Review for AddLabel {
    fn review(&self, plan: &weft_sdk::Plan) -> Result<()> {
        for change in &plan.changes {
            let fields: Vec<_> = change.fields()?.into_iter().map(|field| weft_sdk::json!([field.path, field.old, field.new])).collect();
            let facts = weft_sdk::json!([fields, change.new_images(), change.is_hook(), change.live().is_some(), change.desired().is_some()]);
            let words = format!("{:?} {:?} {}", plan.operation, change.action(), change.identity().name).to_lowercase();
            change.warn("", format!("{words} {facts}"));
            let labels = change.live().map(|live| live.get("/metadata/labels")).transpose()?.flatten();
            if weft_sdk::matches_labels("tier=data", &labels.unwrap_or_default())? {
                change.error("", "hands off");
            }
        }
        Ok(())
    }
}

weft_sdk::export!"#;

const RUST_KEEP: &str = r#"
    fn run(&self, objects: &[Object]) -> Result<()> {
        weft_sdk::visit_each(objects, |object| {
            if object.annotation("keep")?.is_some() {
                object.keep("/metadata/labels/always", weft_sdk::Keep::Always)?;
                object.keep("/metadata/labels", weft_sdk::Keep::Placeholder)?;
                object.keep("/metadata/labels", weft_sdk::Keep::ManagedBy("operator"))?;
            }
            self.visit(object)
        })
    }

    fn visit"#;

const PYTHON: &str = r#"
    def run(self, objects):
        for obj in objects:
            if obj.annotation("keep"):
                obj.keep("/metadata/labels/always")
                obj.keep_placeholders("/metadata/labels")
                obj.keep_managed_by("/metadata/labels", "operator")
        super().run(objects)

    def assess(self, obj):
        while obj.annotation("verdict") == "loop":
            sum(range(10**6))
        return {
            None: weft.NO_OPINION, "ready": weft.READY, "waiting": weft.waiting("soon"), "failed": weft.failed("never"),
            "no-status": weft.NO_STATUS, "nothing": None, "word": "ready",
        }[obj.annotation("verdict")]

    def review(self, plan):
        for change in plan.changes:
            facts = [change.fields(), change.new_images(), change.is_hook, bool(change.live()), bool(change.desired())]
            facts = weft.json.dumps(facts, separators=(",", ":"))
            change.warn("", f"{plan.operation} {change.action} {change.identity.name} {facts}")
            if change.live() and weft.matches_labels("tier=data", change.live().get("/metadata/labels", {})):
                change.error("", "hands off")
        return False if self.config.get("key") == "false" else None

    def visit"#;

const JS: &str = r#"
  run(objects) {
    for (const object of objects.filter((object) => object.annotation("keep"))) {
      object.keep("/metadata/labels/always");
      object.keepPlaceholders("/metadata/labels");
      object.keepManagedBy("/metadata/labels", "operator");
    }
  },

  assess(object) {
    const name = object.annotation("verdict") ?? "none";
    while (name === "loop");
    const verdicts = {
      none: Verdict.noOpinion, ready: Verdict.ready, waiting: Verdict.waiting("soon"), failed: Verdict.failed("never"),
      "no-status": Verdict.noStatus, nothing: undefined, word: "ready",
    };
    if (!(name in verdicts)) throw new Error("no such verdict");
    return verdicts[name];
  },

  review(plan, config) {
    for (const change of plan.changes) {
      const fields = change.fields().map((field) => [field.path, field.old, field.new]);
      const facts = JSON.stringify([fields, change.newImages(), change.isHook, !!change.live(), !!change.desired()]);
      change.warn("", `${plan.operation} ${change.action} ${change.identity.name} ${facts}`);
      if (matchesLabels("tier=data", change.live()?.get("/metadata/labels"))) change.error("", "hands off");
    }
    if (config.key === "false") return false;
  },

  needs:"#;

/// Adds both hooks and `keep` to the source of the new plugin `p/in-LANGUAGE`. What it did before stays the same.
pub fn add_to_scaffold(lab: &Lab, language: &str) {
    let (source, edits): (&str, &[(&str, &str)]) = match language {
        "rust" => ("src/lib.rs", &[("\n    fn visit", RUST_KEEP), ("\nweft_sdk::export!", RUST)]),
        "python" => ("plugin.py", &[("\n    def visit", PYTHON)]),
        "js" => ("plugin.js", &[("\n  needs:", JS), ("import { ", "import { matchesLabels, Verdict, ")]),
        _ => return,
    };
    let path = format!("p/in-{language}/{source}");
    let mut text = fs::read_to_string(lab.path(&path)).unwrap();
    for (old, new) in edits {
        assert!(text.contains(old), "{path} has no {old:?}");
        text = text.replacen(old, new, 1);
    }
    lab.file(&path, text);
}

fn with_verdict(verdict: &str) -> String {
    config_map(&format!("c, annotations: {{verdict: {verdict}}}"), "")
}

fn write_case(lab: &Lab, name: &str, files: &[(&str, &str)]) {
    for (file, text) in files {
        lab.file(&format!("cases/{name}/{file}"), text);
    }
}

fn write_readiness_cases(lab: &Lab) {
    let input = ["ready", "waiting", "failed", "no-status"].map(with_verdict).concat() + &config_map("c", "");
    let states = ["ready", "waiting, reason: soon", "failed, reason: never", "no-status", "no-opinion"];
    let expected = states.map(|state| format!("- {{object: ConfigMap/c, state: {state}}}\n")).concat();
    let step = ("step.yaml", "hook: readiness");
    write_case(lab, "verdicts", &[step, ("input.yaml", &input), ("expected-readiness.yaml", &expected)]);
    let error = "cannot judge readiness\nConfigMap/c";
    write_case(lab, "crash", &[step, ("input.yaml", &with_verdict("crash")), ("error.txt", error)]);
    let (step, error) = (("step.yaml", "hook: readiness\ntimeout: 5s"), "cannot judge readiness\n5s");
    write_case(lab, "loop", &[step, ("input.yaml", &with_verdict("loop")), ("error.txt", error)]);
}

fn write_review_case(lab: &Lab) {
    let live =
        deployment("web", "app:1", "") + &secret("s", "k: old-value") + &config_map("db, labels: {tier: data}", "");
    let warnings = r#"rollback update web [[["/spec/template/spec/containers/0/image","app:1","app:2"]],["app:2"],false,true,true]
        rollback update s [[["/data/k","***","***"]],[],false,true,true]
        rollback delete db [[],[],false,true,false]"#;
    write_case(
        lab,
        "refusal",
        &[
            ("step.yaml", "hook: review\noperation: rollback"),
            ("input.yaml", &(deployment("web", "app:2", "") + &secret("s", "k: new-value"))),
            ("live.yaml", &live),
            ("warnings.txt", warnings),
            ("error.txt", "ConfigMap/default/db\nhands off"),
        ],
    );
}

fn write_keep_case(lab: &Lab) {
    let with = |labels: &str, rest: &str| {
        config_map(&format!("c, annotations: {{keep: x}}, labels: {{team: a, {labels}}}{rest}"), "")
    };
    let holds = |manager: &str, label: &str| {
        format!(
            "{{manager: {manager}, operation: Update, apiVersion: v1, fieldsV1: {{'f:metadata': {{'f:labels': {{'f:{label}': {{}}}}}}}}}}"
        )
    };
    let managers = format!(", managedFields: [{}, {}]", holds("operator", "held"), holds("injector", "blank"));
    write_case(
        lab,
        "keep",
        &[
            ("step.yaml", "live: true"),
            ("input.yaml", &with("always: new, blank: '', held: new, other: new", "")),
            ("live.yaml", &with("always: old, blank: old, held: old, other: old", &managers)),
            ("expected.yaml", &with("always: old, blank: old, held: old, other: new", "")),
        ],
    );
}

/// Rust's types rule these out.
fn write_nonsense_cases(lab: &Lab) {
    for verdict in ["nothing", "word"] {
        let (input, error) = (with_verdict(verdict), "ConfigMap/c: `assess` must return a verdict");
        write_case(lab, verdict, &[("step.yaml", "hook: readiness"), ("input.yaml", &input), ("error.txt", error)]);
    }
    let step = ("step.yaml", "hook: review\nconfig: {key: 'false'}");
    write_case(lab, "false", &[step, ("input.yaml", ""), ("error.txt", "`review` must return")]);
}

#[test]
fn hooks_and_keep_work_alike_in_each_sdk() {
    let (lab, built) = (Lab::offline(), &NEW_PLUGINS.lab);
    std::os::unix::fs::symlink(built.path("cache"), lab.path("cache")).unwrap();
    let test = |language: &str| {
        shell(&lab, &format!("weft plugin test cases --plugin {}", built.path(&format!("p/in-{language}")).display()))
    };
    write_readiness_cases(&lab);
    write_review_case(&lab);
    write_keep_case(&lab);
    test("rust").ok().prints(&["5 passed"]);
    write_nonsense_cases(&lab);
    test("python").ok().prints(&["8 passed"]);
    test("js").ok().prints(&["8 passed"]);
}

#[test]
fn the_rust_scaffold_of_each_hook_passes_its_cases_and_validates() {
    let ran = shell(&NEW_PLUGINS.lab, "weft plugin test hooks; weft plugin validate hooks/*");
    ran.ok().prints(&["3 passed", "ok      assess copes", "ok      review copes"]);
}
