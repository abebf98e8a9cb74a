use weft_sdk::{Plugin, Result, Value, Verdict, json, serde_json};

use crate::HealthRules;
use crate::rules::Rules;

const WIDGET: &str = "Widget.example.com";

fn plugin(rules: Value) -> HealthRules {
    serde_json::from_value(json!({"rules": rules})).unwrap()
}

fn judge_by(rules: Value, status: Value) -> Result<Verdict> {
    Rules::compile(&plugin(rules).rules)?
        .judge(|kind| kind == WIDGET, &json!({"spec": {"replicas": 2}, "status": status}))
}

fn judge(ready: &str, status: Value) -> Result<Verdict> {
    judge_by(json!([{"kinds": [WIDGET], "ready": ready}]), status)
}

fn refusal(ready: &str) -> String {
    let rules = json!([{"kinds": [WIDGET], "ready": "true"}, {"kinds": [WIDGET], "ready": ready}]);
    plugin(rules).needs().unwrap_err().to_string()
}

fn waiting(reason: &str) -> Result<Verdict> {
    Ok(Verdict::Waiting(reason.into()))
}

#[test]
fn has_the_language_that_rules_need() {
    let status = json!({"phase": "Up", "count": 2, "load": 0.5, "conditions": [{"type": "Ready", "status": "True"}]});
    for ready in [
        "self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')",
        "self.status.conditions.filter(c, c.type == 'Ready').all(c, c.status == 'True')",
        "self.status.conditions.map(c, c.type) == ['Ready'] && self.status.conditions.exists_one(c, true)",
        "has(self.status.phase) && !has(self.status.error) && 'phase' in self.status",
        "self.status.phase.lowerAscii().startsWith('u') && self.status.phase.matches('^U[a-z]$')",
        "self.?status.?error.orValue('') == '' && self.status[?'phase'] == optional.of('Up')",
        "self.status.count >= self.spec.replicas - 1 && self.status.load < 1 && size(self.status.conditions) > 0",
        "type(self.status.phase) == string && int('2') == dyn(self.status.count) ? true : false",
        "self.status.?phase.or(optional.none()).hasValue()",
    ] {
        assert_eq!(judge(ready, status.clone()), Ok(Verdict::Ready), "{ready}");
    }
}

#[test]
fn a_reason_has_the_expression_and_what_the_object_says() {
    let conditions = json!([{"type": "Ready", "status": "False", "reason": "NoDisk", "message": "none left"}]);
    assert_eq!(
        judge("self.status.phase ==\n  'Up'", json!({"phase": "Down", "conditions": conditions})),
        waiting(
            "rules[0].ready `self.status.phase == 'Up'` is false; phase is Down; Ready is False (NoDisk): none left"
        )
    );
}

#[test]
fn what_is_missing_is_waited_for_by_name() {
    for (ready, status, missing) in [
        ("self.status.phase != 'Down'", Value::Null, "key `status`"),
        ("!(self.status['phase'] == 'Down')", json!({}), "key `phase`"),
        ("self.status.items.all(i, i.ok)", json!({"items": null}), "key `items`"),
        ("self.status.items.all(i, i.ok)", json!({"items": [{}]}), "key `ok`"),
        ("self.status.items[0].ok", json!({"items": []}), "list item 0"),
        ("size(self.status.items) > 0 && true", json!({}), "key `items`"),
        ("self.status.name.startsWith('a') || false", json!({}), "key `name`"),
    ] {
        let reason = format!("rules[0].ready `{ready}` needs the {missing}, which is missing");
        assert_eq!(judge(ready, status), waiting(&reason));
    }
}

#[test]
fn failed_comes_first_unless_its_key_is_missing() {
    let rules = json!([{"kinds": [WIDGET], "ready": "self.status.up", "failed": "self.status.lost"}]);
    let failure = Verdict::Failed("rules[0].failed `self.status.lost` is true".into());
    assert_eq!(judge_by(rules.clone(), json!({"up": true, "lost": true})), Ok(failure));
    assert_eq!(judge_by(rules, json!({"up": true})), Ok(Verdict::Ready));
}

#[test]
fn every_rule_for_the_kind_counts_and_no_other() {
    let rule = |kind, ready| json!({"kinds": [kind], "ready": ready});
    let both = json!([rule(WIDGET, "true"), rule(WIDGET, "false")]);
    assert_eq!(judge_by(both, Value::Null), waiting("rules[1].ready `false` is false"));
    assert_eq!(judge_by(json!([rule("Widget.example.org", "false")]), Value::Null), Ok(Verdict::NoOpinion));
}

#[test]
fn a_rule_that_cannot_be_evaluated_is_an_error() {
    for (ready, problem) in [
        ("self.status.phase", "gives a value of type string, not a bool"),
        ("self.?status.?phase", "gives an optional"),
        ("self.status.phase > 1", "cannot be evaluated"),
        ("self.status.phase.name == 'x'", "cannot be evaluated"),
        ("self.status.phase.matches('(')", "cannot be evaluated"),
    ] {
        let error = judge(ready, json!({"phase": "Up"})).unwrap_err().to_string();
        assert!(error.starts_with(&format!("rules[0].ready `{ready}` {problem}")), "{error}");
    }
    let rules = json!([{"kinds": [WIDGET], "ready": "true", "failed": "1"}]);
    assert!(judge_by(rules, Value::Null).unwrap_err().to_string().starts_with("rules[0].failed `1` gives"));
}

#[test]
fn typos_are_refused_with_their_place() {
    for (ready, start) in [
        ("self.status.phase = 'Up'", "rules[1].ready, column 19: "),
        ("true || status.ok", "rules[1].ready, column 9: unknown variable `status`"),
        ("self.Up == Up", "rules[1].ready, column 12: unknown variable `Up`"),
        ("self.a.all(c, c.ok) &&\n  d.ok", "rules[1].ready, line 2, column 3: unknown variable `d`"),
        ("self.name.beginsWith('a')", "rules[1].ready, column 11: unknown function `beginsWith`"),
        (" ", "rules[1].ready is empty"),
    ] {
        assert!(refusal(ready).starts_with(start), "{}", refusal(ready));
    }
    assert!(refusal("self.a.all(c, c.ok) && c.ok").contains("unknown variable `c`"));
}

#[test]
fn kinds_have_to_be_kinds() {
    for kinds in [json!([]), json!(["widgets.example.com"]), json!(["example.com/v1/Widget"]), json!(["*"])] {
        let error = plugin(json!([{"kinds": kinds, "ready": "true"}])).needs().unwrap_err();
        assert!(error.to_string().starts_with("rules[0].kinds: "), "{error}");
    }
}

#[test]
fn no_slip_of_one_key_panics() {
    let source =
        r#"has(self.status) && self.?status.c[0].all(c, c.t in ['é', "b\n"] ? -1.5e3 < 0x1F : {1u: b'a'} != r'\')"#;
    for (at, letter) in source.char_indices() {
        let (before, after) = (&source[..at], &source[at + letter.len_utf8()..]);
        let replaced = "'\"\\()[]{}.,?:=&|!-`$#\n “é0ux".chars().map(|typo| format!("{before}{typo}{after}"));
        for typed in replaced.chain([before.into(), format!("{before}{after}")]) {
            if let Err(error) = judge(&typed, json!({"c": [[{"t": "é"}]]})) {
                assert!(error.to_string().starts_with("rules[0].ready"), "{typed}: {error}");
            }
        }
    }
}
