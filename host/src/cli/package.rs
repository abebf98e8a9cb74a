//! `weft package`

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::{Value, json};

use super::flags::{Format, Globals};
use super::plugin::report;
use super::{Answer, Console};
use crate::input::Input;
use crate::input::package::Tree;
use crate::manifest::as_text;
use crate::manifest::fields::Fields;
use crate::redact;
use crate::registry::Address;
use crate::show::checks::Output;
use crate::show::{self, BOLD, paint, printable};
use crate::{authoring, files};

#[derive(Subcommand)]
pub enum Command {
    /// Check that a package renders, with its defaults, each profile, and each value of a boolean or an enum
    Lint {
        /// A folder, a .tgz, or an oci:// address
        #[arg(default_value = ".")]
        package: PathBuf,
        /// A file of values; a required parameter that has none gets a made-up one
        #[arg(long, value_name = "FILE")]
        values: Vec<PathBuf>,
        /// A value; repeatable
        #[arg(long = "set", value_name = "KEY=VALUE")]
        sets: Vec<String>,
        #[arg(short, long, value_name = "FORMAT", default_value = "text")]
        output: Output,
    },
    /// Show a package's parameters, profiles, components and dependencies
    Show {
        /// A folder, a .tgz, or an oci:// address
        #[arg(default_value = ".")]
        package: PathBuf,
        #[arg(short, long, value_name = "FORMAT", default_value = "text")]
        output: Format,
    },
    /// Write a package, with its dependencies and plugins, to one archive
    Pack {
        /// The package's folder
        #[arg(default_value = ".")]
        package: PathBuf,
        /// The file or folder to write to [default: NAME-VERSION.tgz]
        #[arg(short, long, alias = "output", value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Pack a package, and publish it to a registry
    Push {
        /// A folder or a .tgz
        package: PathBuf,
        /// oci://HOST/REPOSITORY:TAG
        address: String,
    },
}

pub async fn run(command: Command, globals: &Globals, console: &Console) -> Result<Answer> {
    let (reporter, loading) = (console.reporter(), globals.loading());
    match command {
        Command::Lint { package, values, sets, output } => {
            let input =
                Input { values, sets, namespace: globals.namespace.clone(), registries: loading, ..Input::default() };
            return report(&authoring::lint(&package, &input, &reporter).await, output, console);
        }
        Command::Show { package, output } => {
            match (describe(&Tree::load(&package, &loading, &reporter).await?), output) {
                (described, Format::Json) => console.emit(&show::json::document(&described))?,
                (described, Format::Text) => console.print(&as_tables(&described))?,
            }
        }
        Command::Pack { package, out } => {
            let tree = Tree::load(&package, &loading, &reporter).await?;
            let path = files::destination(out, &format!("{}-{}.tgz", tree.root().file.name, tree.root().file.version));
            files::replace(&path, &tree.pack(&loading, &reporter).await?, files::SHARED)
                .with_context(|| format!("cannot write {}", path.display()))?;
            console.print(&format!("{}\n", printable(&path.display().to_string())))?;
        }
        Command::Push { package, address } => {
            let (address, tree) = (Address::parse(&address)?, Tree::load(&package, &loading, &reporter).await?);
            let (packed, root) = (tree.pack(&loading, &reporter).await?, &tree.root().file);
            let digest = loading.registry().push_package(&address, packed, &root.name, &root.version).await?;
            console.print(&format!("{address}@{digest}\n"))?;
        }
    }
    Ok(Answer::Yes)
}

fn describe(tree: &Tree) -> Value {
    let root = &tree.root().file;
    let dependencies = tree.0[..tree.0.len() - 1]
        .iter()
        .map(|package| json!({"name": package.file.name, "version": package.file.version}));
    let mut described = json!({
        "name": root.name,
        "version": root.version,
        "description": root.description,
        "kubeVersion": root.kube_version,
        "parameters": root.parameters,
        "profiles": root.profiles,
        "plugins": root.plugins,
        "components": root.components,
        "dependencies": dependencies.collect::<Value>(),
    });
    for (name, _) in root.parameters.iter().filter(|(_, parameter)| parameter.secret) {
        let profiles = root
            .profiles
            .keys()
            .map(|profile| format!("/profiles/{}/{name}", crate::manifest::pointer::escape(profile)));
        for at in profiles.chain([format!("/parameters/{name}/default")]) {
            if let Some(value) = described.pointer_mut(&at).filter(|value| !value.is_null()) {
                *value = redact::MASK.into();
            }
        }
    }
    described
}

fn as_tables(package: &Value) -> String {
    let mut out = format!("{} {}\n", paint(BOLD, package["name"].text()), printable(package["version"].text()));
    let needs = package["dependencies"]
        .items()
        .iter()
        .map(|needed| format!("{} {}", needed["name"].text(), needed["version"].text()));
    let needs: Vec<String> =
        package["kubeVersion"].as_str().map(|range| format!("Kubernetes {range}")).into_iter().chain(needs).collect();
    for line in package["description"].text().lines() {
        _ = writeln!(out, "{}", printable(line));
    }
    if !needs.is_empty() {
        _ = writeln!(out, "Needs {}", printable(&needs.join(", ")));
    }
    let joined = |items: &Value, separator: &str| items.items().iter().map(as_text).collect::<Vec<_>>().join(separator);
    let parameter = |(name, parameter): (&String, &Value)| {
        let kind = if parameter["enum"].is_array() {
            joined(&parameter["enum"], "|")
        } else {
            parameter["type"].text().into()
        };
        let traits: String =
            ["immutable", "secret"].iter().filter(|key| parameter[key] == true).map(|key| format!(", {key}")).collect();
        let default =
            if parameter["default"].is_null() { "(required)".into() } else { parameter["default"].to_string() };
        [name.clone(), kind + &traits, default, parameter["description"].text().into()]
    };
    let profile = |(name, values): (&String, &Value)| {
        [name.clone(), values.entries().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")]
    };
    let component = |component: &Value| {
        let stated = |keys: &[&str]| {
            keys.iter()
                .filter(|key| !component[key].is_null())
                .map(|key| format!("{key}: {}", as_text(&component[key])))
                .collect::<Vec<_>>()
                .join(", ")
        };
        [
            component["name"].text().into(),
            stated(&["path", "chart", "kustomization", "package"]),
            joined(&component["dependsOn"], ","),
            stated(&["when", "unlessApi"]),
        ]
    };
    let tables = [
        show::table(["PARAMETER", "TYPE", "DEFAULT", "DESCRIPTION"], package["parameters"].entries().map(parameter)),
        show::table(["PROFILE", "VALUES"], package["profiles"].entries().map(profile)),
        show::table(
            ["COMPONENT", "SOURCE", "DEPENDS ON", "CONDITION"],
            package["components"].items().iter().map(component),
        ),
    ];
    tables.iter().filter(|table| table.lines().count() > 1).fold(out, |out, table| out + "\n" + table)
}
