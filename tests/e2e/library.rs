//! The Rust API, as another program uses it.

use weft::cluster::{Cluster, ConnectOptions};
use weft::input::Input;
use weft::pipeline::Pipeline;
use weft::release::{Action, ApplyOptions, PlanOptions, Release, Stale};
use weft::{Error, ErrorKind, Reporter, manifest};

use crate::lab::Lab;
use crate::objects::{config_map, package};

#[test]
fn the_embedding_example_renders() {
    let (lab, program) =
        (Lab::offline(), std::path::Path::new(env!("CARGO_BIN_EXE_weft")).with_file_name("examples/embed"));
    lab.copy("examples/shop", "shop").copy("examples/plugins", "plugins");
    lab.run(&format!("{} shop plugins", program.display()), "").ok().prints(&["namespace: shop", "memory: 128Mi"]);
}

#[test]
fn a_release_is_planned_and_applied_from_a_spawned_task() {
    let lab = Lab::new();
    let (mut options, namespace) = (ConnectOptions::default(), lab.ns.clone());
    options.kubeconfig = Some(lab.path("kubeconfig"));
    let deploy = async move {
        let reporter = Reporter::default();
        let release = Release::new(&Cluster::connect(&options).await?, "r", &namespace, &reporter)?;
        let objects = manifest::parse("input", &config_map("c", ""), &reporter)?;
        let plan = release.plan(objects, &Pipeline::load(None, &reporter).await?, &PlanOptions::default()).await?;
        assert_eq!(plan.changes().map(|change| change.action()).collect::<Vec<_>>(), [Action::Create]);
        assert_eq!(plan.apply(&ApplyOptions::default(), std::future::pending()).await?.revision, Some(1));
        assert!(plan.apply(&ApplyOptions::default(), std::future::pending()).await.unwrap_err().is::<Stale>());
        anyhow::Ok(())
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(runtime.spawn(deploy)).unwrap().unwrap();
    assert_eq!(lab.config_maps(), ["c"]);
}

#[test]
fn a_package_is_planned_as_the_command_plans_it_and_a_refusal_is_a_value() {
    let lab = Lab::new();
    package(&lab, "p", "parameters: {size: {type: string}}");
    lab.file("p/c.yaml.j2", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c\ndata:\n  size: {{ size }}\n");
    lab.create(&config_map("c", ""));
    let (mut connect, mut input) = (ConnectOptions::default(), Input::default());
    (connect.kubeconfig, input.paths, input.sets) =
        (Some(lab.path("kubeconfig")), vec![lab.path("p")], vec!["size=s".into()]);
    let refuse = async {
        let release = Release::new(&Cluster::connect(&connect).await?, "r", &lab.ns, &Reporter::default())?;
        let plan = release.plan_input(&input, &PlanOptions::default()).await?;
        assert_eq!(lab.weft("plan r -f p --set size=s -o json").json()["digest"], plan.digest());
        plan.apply(&ApplyOptions::default(), std::future::pending()).await
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let error = Error::of(&runtime.block_on(refuse).unwrap_err());
    assert_eq!((error.kind(), error.object().unwrap().name()), (ErrorKind::Blocked, "c"));
    assert!(!error.message().contains("--adopt") && error.to_string().contains("help: pass `--adopt`"), "{error}");
}
