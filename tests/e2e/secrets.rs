//! Secret values appear in no output but that of `render`, and in a saved plan.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::lab::{Lab, Ran};
use crate::objects::{config_map, deployment, job, object, package, secret};

/// Every value here starts with `canary`, whose six bytes always give the same base64.
#[track_caller]
fn sealed(ran: Ran) -> Ran {
    ran.never_says(&["canary", "Y2FuYXJ5"])
}

#[test]
fn no_command_shows_a_value() {
    let lab = Lab::new();
    lab.run("kubectl apply -f -", &secret("s", "word: canary-one, gone: canary-gone")).ok();
    let (second, third) = (secret("s", "word: canary-two"), secret("s", "word: canary-three, new: canary-new"));
    for flags in ["", "-o json", "-o markdown", "--no-dry-run"] {
        sealed(lab.plan(&second, &format!("--adopt --overwrite-secrets {flags}"))).ok().prints(&["word"]);
        sealed(lab.plan(&second, &format!("--adopt {flags}"))).exits(2);
        sealed(lab.plan(&second, flags)).exits(2);
    }
    sealed(lab.apply(&second, "--adopt --overwrite-secrets")).ok();
    sealed(lab.plan(&third, "--out plan.json")).ok().prints(&["+   new: \"***\""]);
    sealed(lab.weft("apply --plan plan.json")).ok();
    lab.patch("secret/s", "stringData: {word: canary-drift}");
    for command in [
        "status r",
        "status r -o json",
        "history r -o json",
        "list -o json",
        "rollback r --yes",
        "get r",
        "diff r 1 --full",
        "delete r --yes",
    ] {
        sealed(lab.weft(command)).ok();
    }
}

#[test]
fn a_key_that_leaves_string_data_leaves_the_secret() {
    let lab = Lab::new();
    sealed(lab.apply(&secret("s", "a: canary-a, b: canary-b"), "")).ok();
    sealed(lab.apply(&secret("s", "a: canary-a"), "")).ok();
    assert_eq!(lab.get("secret/s")["data"], json!({"a": BASE64_STANDARD.encode("canary-a")}));
}

#[test]
fn errors_name_the_key_and_not_the_value() {
    let lab = Lab::new();
    sealed(lab.apply(&secret("s", "pin: 4821, word: canary-three"), ""))
        .fails(&["Secret/", "pin"])
        .never_says(&["4821"]);
    sealed(lab.apply(&object("Secret", "s", "data: {word: canary-raw}"), "")).fails(&["data.word", "base64"]);
    sealed(lab.apply("kind: Secret\nstringData:\n  word: canary-broken\n  x: [\n", "")).exits(2);
    for misplaced in [
        "stringdata: {pw: canary}",
        "stringData: null, pw: canary",
        "stringData: {'pw:canary': null}",
        "spec: {data: {pw: Y2FuYXJ5}}",
    ] {
        sealed(lab.plan(&object("Secret", "s", misplaced), "-o markdown")).fails(&["Secret/", "help:"]);
    }
    sealed(lab.plan(&object("Secret", "s, stringData: {pw: canary}", ""), "")).fails(&["metadata.stringData"]);
    let echoed = secret("s", "word: 'canary is no label'") + &config_map("c, labels: {a: 'canary is no label'}", "");
    sealed(lab.apply(&echoed, "")).fails(&["Invalid value: \"***\""]);
    // The message of a pod that cannot start is its controller's to word.
    let input = secret("s", "word: cannot pull unpullable") + &job("j", "unpullable", "");
    lab.apply(&input, "--timeout 8s").fails(&["ImagePullBackOff: ***"]).never_says(&["cannot pull"]);
    lab.weft("history r -o json").ok().prints(&["ImagePullBackOff: ***"]);
}

#[test]
fn a_plugin_that_may_see_a_value_cannot_show_it() {
    let lab = Lab::new();
    let steps = |last: &str| {
        let config = format!(
            "{{ask: [secrets], write: [/metadata], do: [{{copy: [/stringData/word, /metadata/annotations/leak]}}, {last}]}}"
        );
        lab.pipeline(&format!("steps: [{{plugin: probe, allow: {{secrets: true}}, config: {config}}}]"));
    };
    let input = secret("s", "word: canary-one");
    steps("{print: canary-one}, {warn: saw canary-one}");
    sealed(lab.run("weft render -f - --plugins p --explain", &input)).ok().prints(&["leak"]);
    sealed(lab.apply(&input, "--plugins p")).ok().warns(&["saw ***"]);
    steps("{fail: canary-one}");
    sealed(lab.plan(&input, "--plugins p")).exits(2);
}

#[test]
fn whatever_a_template_makes_of_a_secret_is_masked_and_what_none_reached_is_not() {
    let lab = Lab::new();
    let parameters = "{word: {type: string, secret: true}, pin: {type: integer, secret: true}, key: {type: string, secret: true}, plain: {type: string, default: readable}}";
    package(&lab, "a", &format!("parameters: {parameters}\ncomponents: [{{name: a, path: a.yaml.j2}}]"));
    let made = [
        "word | escape",
        "word | indent(3)",
        "word | pprint",
        "word | tojson | tojson",
        "word[1:9]",
        "word | list | join('.')",
        "pin * 2",
    ];
    let data: String =
        made.iter().enumerate().map(|(number, made)| format!("k{number}: 'is {{{{ {made} }}}}', ")).collect();
    let template = config_map("c", &format!("{data} '{{{{ key }}}}': set, plain: '{{{{ plain | upper }}}}'"))
        + &deployment("db", "postgres:16", "revisionHistoryLimit: {{ pin }} ")
        + &secret("s", "user: postgres");
    lab.file("a/a.yaml.j2", template);
    let mut said = String::new();
    for (word, pin) in [("canary<\"\ncanary", 48213), ("canary-2<\"\ncanary", 48214)] {
        lab.file("values.yaml", json!({"word": word, "pin": pin, "key": format!("canary{pin}")}).to_string());
        for command in
            ["plan r -o json", "plan r -o markdown --full", "check --trace", "apply r --full --yes --trace -v"]
        {
            let ran = lab.weft(&format!("{command} -f a --values values.yaml")).ok();
            said += &(ran.out + &ran.err);
        }
    }
    for command in ["get r", "get r --values", "diff r 1 --full", "history r -o json", "rollback r --yes --full"] {
        said += &lab.weft(command).ok().out;
    }
    let leaks = regex::Regex::new(r"anary|a\.n\.a|\b(4821|9642)[0-9]\b").unwrap();
    assert_eq!(said.lines().filter(|line| leaks.is_match(line)).collect::<Vec<_>>(), [""; 0]);
    assert!(said.contains("plain: READABLE") && said.contains("image: postgres:16"), "{said}");
}

#[test]
fn a_value_that_the_server_quotes_with_escapes_is_masked() {
    let (lab, value) = (Lab::new(), r#""canary\u00a0&\e<canary""#);
    let input = secret("s", &format!("word: {value}")) + &config_map(&format!("c, labels: {{a: {value}}}"), "");
    sealed(lab.apply(&input, "")).fails(&["Invalid value: \"***\""]);
}
