//! A package's parameters and templates.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::objects::{config_map, package};

/// The package `a`, whose one template is an object with this `spec`.
fn lab_with(keys: &str, spec: &str) -> Lab {
    let lab = Lab::offline();
    package(&lab, "a", keys);
    lab.file(
        "a/t.yaml.j2",
        format!("apiVersion: example.test/v1\nkind: Thing\nmetadata: {{name: t}}\nspec:\n{spec}\n"),
    );
    lab
}

fn spec(lab: &Lab, flags: &str) -> Value {
    let objects = lab.render("", &format!("-f a {flags}"));
    assert_eq!(objects.len(), 1);
    objects[0]["spec"].clone()
}

#[test]
fn every_problem_with_the_values_is_reported_at_once() {
    let parameters = "parameters: {domain: {type: string}, owner: {type: string}, replicas: {type: integer, default: 1}, \
        size: {type: string, default: small, enum: [small, large]}, pin: {type: integer, default: 0, secret: true}}";
    let lab = lab_with(&format!("{parameters}\nprofiles: {{full: {{replicas: 2}}}}"), "  {}");
    lab.weft("render -f a").fails(&["2 problems", "`domain` is required", "`owner` is required"]);
    let mistakes = "--profile ful --values v.yaml --set replica=1 --set size=larg --set pin=canary --set bare --skip b";
    let phrases = [
        "mean `full`",
        "mean `replicas`",
        "mean `large`",
        "v.yaml: `domain` is 1",
        "`pin` is a string",
        "no `=`",
        "no component `b`",
    ];
    lab.file("v.yaml", "domain: 1\nowner: me")
        .weft(&format!("render -f a {mistakes}"))
        .fails(&phrases)
        .never_says(&["canary", "required"])
        .prints_nothing();
    lab.file("v.yaml", "pin: canary\n  broken: [")
        .weft("render -f a --values v.yaml")
        .fails(&["v.yaml:"])
        .never_says(&["canary"]);
    lab.weft("render -f a --set domain=a,owner=b").fails(&["its own `--set`"]);
    lab.weft("render -f a/t.yaml.j2").fails(&["is a template"]);
    lab.weft("render -f a/t.yaml.j2 --profile full").fails(&["for a package"]);
}

#[test]
fn values_are_layered_and_read_by_their_type() {
    let parameters = "parameters: {k: {type: string, default: d}, count: {type: number, default: 1}, flag: {type: boolean, default: false}, \
        list: {type: array, default: [a]}, map: {type: object, default: {kept: 1, tag: '1', gone: 1}}}\nprofiles: {p: {k: profile, count: 2}}";
    let lab =
        lab_with(parameters, "  {k: {{ k }}, count: {{ count }}, flag: {{ flag }}, list: {{ list }}, map: {{ map }}}");
    lab.file("v.yaml", "k: file\nmap: {gone: null}").file("empty.yaml", "# nothing yet\n");
    for (flags, key, expected) in [
        ("--values empty.yaml", "k", json!("d")),
        ("--profile p", "k", json!("profile")),
        ("--values v.yaml --profile p", "k", json!("file")),
        ("--set k=a=b --values v.yaml", "k", json!("a=b")),
        ("--set k=", "k", json!("")),
        ("--set k=1.10", "k", json!("1.10")),
        ("--set count=1.50", "count", json!(1.5)),
        ("--set flag=true", "flag", json!(true)),
        ("--set list=[b,2]", "list", json!(["b", 2])),
        (
            r"--values v.yaml --set map.x=1 --set map.a\.b=1.10 --set map.tag=2",
            "map",
            json!({"kept": 1, "tag": "2", "x": 1, "a.b": "1.10"}),
        ),
    ] {
        assert_eq!(spec(&lab, flags)[key], expected, "{flags}");
    }
}

#[test]
fn a_value_stays_one_value_wherever_it_is_put() {
    let template = "  bare: {{ v }}\n  quoted: '{{ v }}'\n  joined: a/{{ v }}:{{ count }}\n  {{ v }}: key\n  flow: [{{ v }}]\n  block: |\n    <{{ v }}>\n  \
        typed: {{ count }}\n  text: \"{{ count }}\"\n  version: {{ count }}.{{ count }}0\n  coded: {% filter b64encode %}{{ count }}{% endfilter %}\n";
    let lab = lab_with("parameters: {v: {type: string}, count: {type: integer, default: 1}}", template);
    for value in
        ["x\nevil: true\n---\nkind: Pod", "a: b", "{{ 7 * 7 }}", "it's \"so\" #1, ]", "yes", "010", "<<", "", " *a "]
    {
        lab.file("v.yaml", json!({"v": value}).to_string());
        let expected = json!({
            "bare": value, "quoted": value, "joined": format!("a/{value}:1"), value: "key", "flow": [value], "block": format!("<{value}>\n"),
            "typed": 1, "text": "1", "version": "1.10", "coded": "MQ==",
        });
        assert_eq!(spec(&lab, "--values v.yaml"), expected);
    }
}

#[test]
fn tags_leave_the_lines_around_them_as_they_are() {
    let template = "  text: |\n    ssl={% if yes_ %}on{% endif %}\n    {% if yes_ %}port=1{% endif %}\n    {% for i in [1, 2] %} {# each #}\n    n={{ i }}\n    \
        {% endfor %}\n    {% raw %}\n    {% kept %}\n    {% endraw %}\n    end";
    for line_break in ["\n", "\r\n"] {
        let lab = lab_with("parameters: {yes_: {type: boolean, default: true}}", &template.replace('\n', line_break));
        assert_eq!(spec(&lab, "")["text"], "ssl=on\nport=1\nn=1\nn=2\n{% kept %}\nend\n");
    }
}

#[test]
fn an_error_points_at_the_templates_own_line() {
    let repeated = "  {% for i in range(5) %}\n  k{{ i }}: {{ i }}\n  {% endfor %}\n";
    let cases: [(&str, &[&str]); 8] = [
        ("  a: {{ 'x=' ~ true }}", &["t.yaml.j2:8", "`True`"]),
        ("  a: {{ absent }}", &["t.yaml.j2:8", "undefined", "| ", "{{ absent }}"]),
        ("  a: {{ [absent] }}", &["t.yaml.j2:8", "undefined"]),
        ("  {% if absent %}{% endif %}", &["t.yaml.j2:8", "undefined"]),
        ("  a: {{ 1 + }}", &["t.yaml.j2:8", "syntax"]),
        ("  a: b: {{ 1 }}", &["t.yaml.j2:8", "a: b: {{ 1 }}"]),
        (
            "---\napiVersion: v1\nkind: Pod\nmetadata:\n  name: p\n  labels: {a: {{ 1 }}}",
            &["t.yaml.j2:13", "must be a string"],
        ),
        (
            "  {% for i in range(9999) %}{% for j in range(9999) %}{% endfor %}{% endfor %}",
            &["t.yaml.j2:8", "more work than its limit"],
        ),
    ];
    for (line, phrases) in cases {
        lab_with("", &format!("{repeated}{line}")).weft("render -f a").fails(phrases).prints_nothing();
    }
}

#[test]
fn mistakes_in_package_yaml_are_shown_with_their_lines() {
    let keys = "kubeVersion: recent\nparameters:\n  a-b: {type: string}\n  count: {type: integer, default: x}\nprofiles:\n  p: {cuont: 1}\n\
        components:\n- {name: one}\n- {name: two, path: ., dependsOn: [tow]}";
    let phrases = [
        "6 problems",
        "package.yaml:5",
        "package.yaml:7",
        "package.yaml:8",
        "mean `count`",
        "package.yaml:12",
        "mean `two`",
    ];
    lab_with(keys, "  {}").weft("render -f a").fails(&phrases);
    let lab = lab_with("", "  {}");
    lab.run("mv a/package.yaml a/package.yml", "").ok();
    lab.weft("render -f a").fails(&["rename it to package.yaml"]);
    lab.file("a/package.yaml", "").weft("render -f a").fails(&["package.yaml is empty"]);
    lab_with("components: [{name: c, path: ., when: '1'}]", "  {}")
        .weft("render -f a")
        .fails(&["neither true nor false"]);
    lab_with("components: [{name: c, path: ., when: absent}]", "  {}")
        .weft("render -f a")
        .fails(&["package.yaml:5", "undefined"]);
}

#[test]
fn lint_tries_every_profile_and_switch() {
    let keys = "parameters: {needed: {type: string}, extra: {type: boolean, default: false}}\nprofiles: {plain: null}";
    let lab = lab_with(keys, "  a: {{ needed }}\n  {% if extra %}\n  b: {{ absent }}\n  {% endif %}");
    lab.weft("package lint a").exits(1).prints(&["ok      profile plain", "FAILED  extra=true", "t.yaml.j2:7"]);
}

#[test]
fn a_value_that_set_nests_past_the_limit_is_refused() {
    let lab = Lab::offline();
    package(&lab, "p", "parameters: {o: {type: object, default: {}}}\ncomponents: [{name: own, path: own.yaml}]");
    let set = |depth: usize| {
        lab.file("p/own.yaml", config_map("c", "")).capped(&format!("weft images -f p --set o{}=1", ".k".repeat(depth)))
    };
    set(128).ok();
    for depth in [129, 60_000] {
        set(depth).fails(&["`--set`", "128"]);
    }
}
