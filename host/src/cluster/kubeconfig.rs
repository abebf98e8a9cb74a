//! Finds the kubeconfig files, and picks a context out of them by client-go's rules.

mod entries;
mod file;

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use self::entries::Context;
use crate::error::Error;
use crate::manifest::fields::Fields;

pub use entries::{Exec, Server, User, data_or_file};
pub use file::{File, is_given};

/// A context, with the entries that it names.
pub struct Selection {
    pub context: String,
    pub namespace: String,
    pub server: Server,
    pub user: User,
}

/// The files in order of precedence. Only one that was chosen by name has to exist.
pub fn find(chosen: Option<&Path>) -> Result<Vec<File>, Error> {
    if let Some(path) = chosen {
        return Ok(vec![File::read(path)?]);
    }
    let paths: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => dirs::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    let may_exist = |path: &&PathBuf| path.try_exists().unwrap_or(true);
    paths.iter().filter(may_exist).map(|path| File::read(path)).collect()
}

/// The first file to set the current context wins, and so does the first to define an entry of some name.
pub fn select(files: &[File], context: Option<&str>) -> Result<Selection, Error> {
    let current = files.iter().map(|file| file.content["current-context"].text());
    let name = context.into_iter().chain(current).find(|name| !name.is_empty());
    let name =
        name.ok_or_else(|| Error::invalid("the kubeconfig has no current context").advise("pass `--context`"))?;
    let missing = |kind: &str, entry: &str| {
        Error::invalid(format!("cannot use the context `{name}`: the kubeconfig has no {kind} `{entry}`"))
            .advise(format!("`kubectl config get-{kind}s` lists those that it has"))
    };
    let (context, _) = first::<Context>(files, "context", name)?.ok_or_else(|| missing("context", name))?;
    let (mut server, file) =
        first::<Server>(files, "cluster", &context.cluster)?.ok_or_else(|| missing("cluster", &context.cluster))?;
    file.anchor(&mut server.certificate_authority);
    let user = first(files, "user", &context.user)?.map(|(user, file)| anchored(user, &context.user, file));
    Ok(Selection {
        context: name.into(),
        namespace: if context.namespace.is_empty() { "default".into() } else { context.namespace },
        server,
        user: user.unwrap_or_default(),
    })
}

fn first<'a, T: DeserializeOwned>(files: &'a [File], kind: &str, name: &str) -> Result<Option<(T, &'a File)>, Error> {
    for file in files {
        if let Some(entry) = file.entry(kind, name)? {
            return Ok(Some((entry, file)));
        }
    }
    Ok(None)
}

fn anchored(mut user: User, name: &str, file: &File) -> User {
    for path in [&mut user.token_file, &mut user.client_certificate, &mut user.client_key] {
        file.anchor(path);
    }
    // A bare command is looked up on PATH.
    if let Some(exec) = &mut user.exec
        && exec.command.components().count() > 1
    {
        file.anchor(&mut exec.command);
    }
    User { name: name.into(), origin: file.path.clone(), ..user }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: &str = "{current-context: a, contexts: [{name: a, context: {cluster: c, user: u}}], \
        clusters: [{name: c, cluster: {server: base, certificate-authority: ca.pem}}]}";

    fn selected(texts: &[&str]) -> Result<Selection, Error> {
        let file = |(index, text): (usize, &&str)| File::parse(Path::new(&format!("/{index}/config")), text);
        select(&texts.iter().enumerate().map(file).collect::<Result<Vec<_>, _>>()?, None)
    }

    #[test]
    fn an_entry_comes_whole_from_the_first_file_that_has_it() {
        let first = "{current-context: '', users: null, clusters: [{name: c, cluster: {server: first}}, {name: c}]}";
        let selection = selected(&["", first, BASE]).unwrap();
        assert_eq!([selection.context, selection.namespace, selection.server.server], ["a", "default", "first"]);
        assert!(!is_given(&selection.server.certificate_authority));
    }

    #[test]
    fn paths_are_relative_to_the_file_that_gives_them() {
        for (command, expected) in [("login", "login"), ("./login", "/1/login"), ("/bin/login", "/bin/login")] {
            let user = format!("users: [{{name: u, user: {{tokenFile: t, exec: {{command: {command}, env: null}}}}}}]");
            let Selection { server, user, .. } = selected(&[BASE, &user]).unwrap();
            let paths = [server.certificate_authority, user.token_file, user.exec.unwrap().command];
            assert_eq!(paths, ["/0/ca.pem", "/1/t", expected].map(PathBuf::from));
        }
    }

    #[test]
    fn a_broken_file_is_never_skipped_or_quoted() {
        let cases = [
            ("a: b\nusers: hunter2: [", "not valid YAML at line 2"),
            ("hunter2", "the form of a kubeconfig"),
            ("current-context: [hunter2]", "the form of a kubeconfig"),
            ("users: [{name: u, user: {as-groups: hunter2}}]", "`as-groups` of the user `u`"),
        ];
        for (text, expected) in cases {
            let message = selected(&[text, BASE]).err().unwrap().to_string();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
        }
    }
}
