//! The CEL language and its libraries: each expression of a table, on generated arguments.

use fastrand::Rng;
use serde_json::{Value, json};

use super::oracle::{Server, ask_plugin, assert_none, name, policy_for, rng, rounds};
use crate::lab::{Lab, eventually};

const PER_POLICY: usize = 20;

/// The parts of an argument, each with its alternatives.
fn grammar(family: &str) -> &'static [&'static str] {
    match family {
        "text" => &["|a|ab| a|Ab|é|a.b|-", "|a|b|é|.|_|1| ", "|a|ab|b |日本|-|/x"],
        "number" => &["||-|+", "0|1|2|3|7|10|1234567|9223372036854775807", "||||.5|.0|e3|e-7"],
        "quantity" => &[
            "||||-|+",
            "|0|1|12|100|1000|1024|007|1536",
            "|||.|.5|.25|.0|.0001",
            "|||m|k|Ki|Mi|Gi|M|G|u|n|e3|E-2|Ei|E|K|x",
        ],
        "duration" => &["|||-", "0|1h|90m|1.5h|2h30m|36h|.5s", "|||10s|250ms|1us|3ns|1d"],
        "time" => &[
            "1969|2000|2023|2024|0001",
            "-01-01|-02-28|-02-29|-03-01|-12-31",
            "T00:00:00|T23:59:59|T12:30:15.25|T08:00:00.000000001",
            "Z|Z|+02:00|-07:30|",
        ],
        "ip" => &[
            "10.0.0.1|10.1.2.3|127.0.0.1|0.0.0.0|224.0.0.5|169.254.1.1|255.255.255.255|010.0.0.1|1.2.3|::|::1|fe80::1|ff02::2|2001:db8::1|2001:DB8:0:0:0:0:0:1|::ffff:1.2.3.4|fe80::1%eth0|1:0:0:2:0:0:0:3",
        ],
        "cidr" => &["10.0.0.0|10.1.2.3|192.168.0.0|2001:db8::|2001:db8::5|::", "/0|/8|/16|/24|/32|/64|/128|/08|"],
        "url" => &[
            "https://|https://|HTTP://|//|/||mailto:",
            "||user:pw@",
            "example.com|example.com|[::1]|a b||x_y",
            "||:80|:|:x",
            "|/|/a b|/a%2Fb|/é|/%zz|/a!(b)",
            "||?k=v&k=w&z|?a=%20+b&c;d",
            "||#f",
        ],
        "version" => &[
            "||||v",
            "1.2.3|1.2.3|1.10.0|0.0.0|2.0.0|01.2.3|1.2|1|1.x.0",
            "|||-alpha|-alpha.1|-1|-rc.10|-rc.9|-01|-",
            "|||+b.1|+",
        ],
        "name" => &[
            "|||example.com/|/|a/b/|A.b/",
            "a|a|1|A|-|",
            "|-b|.b|_b|aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
            "|||-",
        ],
        "format" => &[
            "123e4567-e89b-12d3-a456-426614174000|123E4567E89B12D3A456426614174000|aGk=|aGk||2024-02-29|2023-02-29|2024-01-01T10:00:00Z|2024-01-01t10:00:00.5+02:00|2024-01-01T24:00:00Z|/a|a",
        ],
        "pattern" => &[
            "||^|(?i)",
            r"a|[a-c]|[\w-.]|\d|[^/]|\s|[[:alpha:]]|\p{L}|[]a]|\Qa.\E|(a)|\.|[a&&b]|\<|(|[a",
            "||+|*|?|{2}|{1,2}|{,2}|+?",
            "||$|b",
        ],
        other => panic!("no arguments of the family {other}"),
    }
}

fn argument(family: &str, rng: &mut Rng) -> String {
    grammar(family).iter().map(|part| rng.choice(part.split('|').collect::<Vec<_>>()).unwrap()).collect()
}

/// What follows the policy's and the expression's names in a denial.
fn outcome(denial: &str) -> &str {
    let message = denial.split_once("denied request: ").map_or(denial, |(_, message)| message);
    message.find("resulted in error: ").map_or(message, |start| &message[start..])
}

#[test]
fn expressions_have_the_servers_values_and_errors() {
    let (lab, mut rng) = (Lab::new(), rng());
    let server = Server::of(&lab);
    let (mut families, mut table) = (Vec::new(), Vec::new());
    for line in include_str!("expressions.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix("with") {
            Some(names) => families = names.split_whitespace().collect(),
            None => table.push((line, families.clone())),
        }
    }
    let (mut policies, mut cases, mut objects) = (Vec::new(), Vec::new(), Vec::new());
    for (group, rows) in table.chunks(PER_POLICY).enumerate() {
        let mut validations = Vec::new();
        for (index, (line, families)) in rows.iter().enumerate() {
            let source = line
                .trim_start_matches("~ ")
                .replace("$x", "string(object.data.x)")
                .replace("$y", "string(object.data.y)");
            let (other, shown) = (format!("object.data.row != '{index}'"), format!("'<%s>'.format([dyn({source})])"));
            validations.push(json!({"expression": format!("{other} || {shown} == ''"), "messageExpression": format!("{other} ? '' : {shown}")}));
            for _ in 0..if families.is_empty() { 1 } else { rounds(4) } {
                let mut data = json!({"row": index.to_string()});
                for (key, family) in ["x", "y"].into_iter().zip(families) {
                    data[key] = argument(family, &mut rng).into();
                }
                let metadata = json!({"name": format!("c{}", objects.len()), "namespace": lab.ns, "labels": {"case": format!("g{group}")}});
                objects.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}));
                cases.push(*line);
            }
        }
        policies.extend(policy_for(&lab, &format!("g{group}"), validations));
    }
    for document in &policies {
        server.store(document, "test");
    }
    eventually("the last policy is in force", || server.try_out(objects.last().unwrap()).body.is_err());

    let said = ask_plugin(&lab, &policies, &objects, "");
    let (mut differences, mut unchecked) = (Vec::new(), 0);
    for (line, object) in cases.iter().zip(&objects) {
        let refusal = server.try_out(object).body.unwrap_err();
        let (expected, said) = (outcome(refusal["message"].as_str().unwrap()), &said[name(object)]);
        let found = said.errors.first().map_or("", |(_, message)| outcome(message));
        let both_fail = [expected, found].iter().all(|outcome| outcome.starts_with("resulted in error"));
        if !said.unchecked.is_empty() {
            unchecked += 1;
        } else if expected != found && !(both_fail && line.starts_with('~')) {
            differences.push(format!("{line} on {}\n  server: {expected}\n  plugin: {found}", object["data"]));
        }
    }
    lab.run("kubectl delete --wait=false -f -", &policies.iter().map(Value::to_string).collect::<String>()).ok();
    println!("{} expressions, {} cases, {unchecked} unchecked", table.len(), objects.len());
    assert_none(&differences, objects.len());
    assert!(unchecked * 100 < objects.len(), "{unchecked} of {} are unchecked", objects.len());
}
