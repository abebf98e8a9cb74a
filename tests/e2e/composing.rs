//! Pipelines of several directories against a cluster: their reads, the steps that a revision keeps, and the controller.

use serde_json::Value;

use crate::fleet::Fleet;
use crate::lab::Lab;
use crate::objects::config_map;

fn directory(lab: &Lab, folder: &str, keys: &str) {
    lab.file(&format!("{folder}/pipeline.yaml"), format!("apiVersion: weft.dev/v1\nkind: Pipeline\n{keys}\n"));
}

#[test]
fn read_namespaces_widens_a_search_of_the_cluster() {
    let lab = Lab::new();
    for home in ["$NS-b", "$NS-a"] {
        lab.kubectl(&format!("create namespace {home}"));
    }
    lab.create(
        &["z, namespace: $NS-a", "m, namespace: $NS-b"]
            .map(|at| config_map(&format!("{at}, labels: {{lab: $NS}}"), ""))
            .concat(),
    );
    let found = |granted: &str| {
        let config = "{do: [{search: [ConfigMap, null, lab=$NS]}]}";
        lab.pipeline(&format!(
            "steps: [{{plugin: probe, allow: {{read: [ConfigMap], readNamespaces: [{granted}]}}, config: {config}}}]"
        ));
        let ran = lab.plan(&config_map("c", ""), "--plugins p -o json").ok();
        let logged = ran.err.lines().filter_map(|line| line.strip_prefix("[probe] "));
        let objects = logged.map(|line| serde_json::from_str::<Value>(&line.replace('|', "")).unwrap());
        let names: String = objects.map(|object| object["metadata"]["name"].as_str().unwrap().to_string()).collect();
        (names, ran.json()["findings"][0]["severity"].as_str().unwrap_or_default().to_string())
    };
    assert_eq!(found(""), (String::new(), "warning".into()));
    assert_eq!(found("$NS-b"), ("m".into(), "info".into()));
    assert_eq!(found("'*'"), ("zm".into(), String::new()));
}

#[test]
fn a_revision_keeps_the_steps_of_every_directory_wherever_they_were() {
    let lab = Lab::new();
    directory(&lab, "one/base", "steps: [{plugin: guard, configFrom: {protect: protect.yaml}}]");
    lab.file("one/base/protect.yaml", "names: [vital]");
    let selection = "select: {annotations: keep}, exclude: {annotations: keep=no}";
    directory(&lab, "one/team", &format!("steps: [{{plugin: guard, config: {{protect: [{{}}]}}, {selection}}}]"));
    let input = ["vital", "kept, annotations: {keep: 'yes'}", "spared, annotations: {keep: 'no'}", "plain"];
    let input = input.map(|metadata| config_map(metadata, "")).concat();
    lab.apply(&input, "--plugins one/base --plugins one/team").ok();

    lab.run("mv one two", "").ok();
    directory(&lab, "two/all", "include: [../base, ../team]");
    lab.apply(&input, &format!("--plugins {}", lab.path("two/all").display())).ok();
    assert_eq!(lab.outcomes().len(), 1);

    lab.run("rm -r two", "").ok();
    let refusal = lab.weft("delete r --yes").exits(2).err;
    let refusals: Vec<&str> = refusal.lines().filter(|line| line.contains("it is protected")).collect();
    assert_eq!(refusals.len(), 2, "{refusal}");
    assert!(refusals[0].contains("`base/guard`") && refusals[0].contains("/vital"), "{refusal}");
    assert!(refusals[1].contains("`team/guard`") && refusals[1].contains("/kept"), "{refusal}");

    directory(&lab, "a", "");
    directory(&lab, "b", "steps: [{plugin: guard, config: {maxDeletions: 3}}]");
    lab.weft("delete r --yes --plugins a --plugins b").fails(&["`maxDeletions` is 3"]);
}

#[test]
fn a_stored_step_does_not_get_read_namespaces() {
    let lab = Lab::new();
    let allow = "allow: {readNamespaces: ['*']}";
    lab.pipeline(&format!("steps: [{{plugin: hpa, {allow}}}]")).apply(&config_map("c", ""), "--plugins p").ok();
    lab.weft("status r").ok();
    lab.pipeline(&format!("steps: [{{plugin: guard, config: {{maxDeletions: 5}}, {allow}}}]"));
    lab.apply(&config_map("c", ""), "--plugins p").ok();
    lab.weft("delete r --yes").fails(&["`guard` is needed", "`readNamespaces`", "--plugins"]);
    lab.weft("delete r --yes --plugins p").ok();
}

#[test]
fn a_release_reads_its_packages_files_and_none_of_the_controllers() {
    let fleet = Fleet::new();
    let lab = &fleet.lab;
    let private = lab.file("private.txt", "canary").path("private.txt").display().to_string();
    let reading =
        |path: &str| format!("steps: [{{plugin: config-map, config: {{name: made}}, configFrom: {{data: '{path}'}}}}]");
    fleet.manifests(&config_map("c", "")).release("r", &format!("pipeline: {{{}}}", reading(&private)));
    fleet.reaches("PipelineFailed", &["cannot use `configFrom`"]);
    fleet.change("pipeline: {include: [..], steps: null}").reaches("PipelineFailed", &["cannot use `include`"]);

    let package = |path: &str| {
        let pipeline = format!("apiVersion: weft.dev/v1\nkind: Pipeline\n{}", reading(path));
        let package = "{apiVersion: weft.dev/v1, kind: Package, name: shop, version: 1.0.0, plugins: .}";
        let manifests = config_map("c", "") + &config_map("d, annotations: {skip: x}", "");
        let files =
            [("package.yaml", package), ("pipeline.yaml", &pipeline), ("c.yaml", &manifests), ("a.yaml", "k: v")];
        fleet.source("r-source", &files)
    };
    let step = "{plugin: labels, config: {labels: {hit: x}}, exclude: {annotations: skip}}";
    package(&private).change(&format!("pipeline: {{include: null, steps: [{step}]}}"));
    fleet.reaches("SourceFailed", &["lies outside the package"]);
    assert!(lab.config_maps() == ["r-source"] && !fleet.log(0).contains("canary"));
    package("a.yaml").reaches("InstallSucceeded", &[]);
    assert_eq!(lab.get("configmap/made")["data"]["a.yaml"], "k: v");
    assert_eq!(
        ["c", "d"].map(|name| lab.get(&format!("configmap/{name}"))["metadata"]["labels"]["hit"] == "x"),
        [true, false]
    );
}

/// The server has the last word on a folder, since kubectl does not check the size.
#[test]
fn config_map_makes_of_a_folder_what_kubectl_does() {
    let names = ["a.yaml", "b.json", ".env", "c_d-E.txt", "0", "x..y", "a b", "é", "..data", "k:v"];
    let pieces: [&[u8]; 10] = [
        b"a: 1\n",
        b"\r\n",
        b"\xef\xbb\xbf",
        b"\xff",
        b"\0",
        "é→".as_bytes(),
        b"  ",
        b"---\n",
        b"\t#",
        b"\xed\xa0\x80",
    ];
    let lab = Lab::new();
    let folders = std::env::var("WEFT_CONFIG_MAP_FOLDERS").map_or(10, |count| count.parse().unwrap());
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..folders {
        let (mut random, folder) = (fastrand::Rng::with_seed(seed), format!("f{seed}"));
        let usable = if seed % 4 == 3 { &names[..] } else { &names[..6] };
        for _ in 0..4 {
            let content: Vec<u8> =
                (0..random.usize(..5)).flat_map(|_| *random.choice(&pieces).unwrap()).copied().collect();
            lab.bytes(&format!("p/{folder}/{}", random.choice(usable).unwrap()), &content);
        }
        // The first two are at the limit, and one byte past it.
        if seed < 2 {
            let files = std::fs::read_dir(lab.path(&format!("p/{folder}"))).unwrap();
            let used: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
            lab.bytes(&format!("p/{folder}/filler"), &vec![0xff; ((1 << 20) - used + seed) as usize]);
        }
        lab.pipeline(&format!(
            "steps: [{{plugin: config-map, config: {{name: made}}, configFrom: {{data: {folder}}}}}]"
        ));
        let theirs =
            lab.run(&format!("kubectl create configmap made --from-file p/{folder} --dry-run=server -o json"), "");
        let ours = lab.run("weft render -f - --plugins p -o json", &config_map("c", ""));
        assert_eq!(ours.code == Some(0), theirs.code == Some(0), "seed {seed}: {ours}\n{theirs}");
        if ours.code == Some(0) {
            let (ours, theirs) = (ours.json()["items"][1].clone(), theirs.json());
            assert_eq!([&ours["data"], &ours["binaryData"]], [&theirs["data"], &theirs["binaryData"]], "seed {seed}");
            accepted += 1;
        } else {
            refused += 1;
        }
    }
    assert!(accepted >= 5 && refused >= 2, "{accepted} accepted and {refused} refused prove little");
}
