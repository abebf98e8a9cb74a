//! Label selectors, with the real server as the judge of what they mean.

use crate::lab::Lab;
use crate::objects::{config_map, names};

#[test]
fn a_comparison_selects_what_the_server_selects() {
    let lab = Lab::new();
    let labelled = |(index, value)| config_map(&format!("c{index}, labels: {{num: '{value}'}}"), "");
    let values = ["2", "3", "04", "10", "3.5", "x", "", "99999999999999999999"];
    let input = values.into_iter().enumerate().map(labelled).collect::<String>() + &config_map("plain", "");
    lab.create(&input);
    for (selector, expected) in
        [("num>3", vec!["c2", "c3"]), ("num<3", vec!["c0"]), ("num>2,num<010", vec!["c1", "c2"])]
    {
        let listed = lab.get(&format!("configmaps -l {selector}"));
        assert_eq!(names(listed["items"].as_array().unwrap()), expected, "{selector}");

        lab.pipeline(&format!(
            "steps: [{{plugin: patch, select: {{labels: '{selector}'}}, config: {{merge: {{data: {{hit: x}}}}}}}}]"
        ));
        let mut rendered = lab.render(&input, "--plugins p");
        rendered.retain(|object| object["data"]["hit"] == "x");
        assert_eq!(names(&rendered), expected, "{selector}");

        let config = format!("{{read: [ConfigMap], do: [{{search: [ConfigMap, $NS, '{selector}']}}]}}");
        lab.pipeline(&format!("steps: [{{plugin: probe, allow: {{read: [ConfigMap]}}, config: {config}}}]"));
        let log =
            lab.run("weft render -f - --plugins p --cluster", &config_map("searcher", "")).ok().err.replace('|', "");
        let all = (0..values.len()).map(|index| format!("c{index}"));
        let found: Vec<String> = all.filter(|name| log.contains(&format!(r#""name":"{name}""#))).collect();
        assert_eq!(found, expected, "{selector}");
    }
    for selector in ["num>-1", "num>+1", "num>x", "num>=3", "num>"] {
        lab.run(&format!("kubectl get configmaps -l {selector}"), "").exits(1);
        lab.pipeline(&format!("steps: [{{plugin: labels, select: {{labels: '{selector}'}}}}]"));
        lab.run("weft render -f - --plugins p", &input).fails(&["is not a label selector"]);
    }
}
