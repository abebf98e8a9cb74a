//! The Role that a job needs for `weft plan --no-dry-run`.

use anyhow::Result;

use crate::error::Error;
use crate::input::{Input, Loaded};
use crate::manifest;
use crate::release::Release;

pub async fn whole(release: &Release, input: &Input) -> Result<String> {
    let rights = release.rights_to_plan(release.load_with_any_rights(input).await?).await?;
    Ok(manifest::to_yaml(&release.roles(&rights)?))
}

/// Adds the rights that the user lacks to an error from RBAC. `loaded` is the input, if it could be loaded.
pub async fn explain(error: anyhow::Error, release: &Release, input: &Input, loaded: Option<Loaded>) -> anyhow::Error {
    let refusal = Error::of(&error);
    let is_a_pipe =
        |path: &std::path::PathBuf| path.as_os_str() == "-" || path.exists() && !path.is_file() && !path.is_dir();
    let lacking = async {
        let loaded = match loaded {
            Some(loaded) => loaded,
            None if input.paths.iter().chain(&input.values).any(is_a_pipe) => {
                anyhow::bail!("a pipe cannot be read again")
            }
            None => release.load_with_any_rights(input).await?,
        };
        release.roles(&release.lacking(release.rights_to_plan(loaded).await?).await?)
    };
    match lacking.await {
        Ok(roles) if roles.is_empty() => error,
        Ok(roles) => {
            let heading =
                "with these rights as well, `weft plan --no-dry-run` works; `--print-role` prints all that it needs";
            let roles: String = manifest::to_yaml(&roles).lines().map(|line| format!("\n    {line}")).collect();
            refusal.followed_by(format!("{heading}{roles}")).into()
        }
        Err(_) => refusal.followed_by("`--print-role` prints the rights that `weft plan --no-dry-run` needs").into(),
    }
}
