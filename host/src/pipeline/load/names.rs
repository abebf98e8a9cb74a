//! Tells apart the steps that have one name and come from different directories.

use std::path::{Component, Path};

/// For each of some distinct canonical paths, the shortest ending that no other has. Nothing above the folder that
/// holds them all is used, so they can be moved together. That folder itself is `.`.
pub fn labels(paths: &[&Path]) -> Vec<String> {
    let all: Vec<Vec<Component>> = paths.iter().map(|path| path.components().collect()).collect();
    let Some(first) = all.first() else { return Vec::new() };
    let is_shared = |depth: &usize| all.iter().all(|path| path.get(*depth) == first.get(*depth));
    let shared = (0..first.len()).take_while(is_shared).count();
    let relative: Vec<&[Component]> = all.iter().map(|path| &path[shared..]).collect();
    let label = |path: &&[Component]| {
        let is_its_own = |ending: &&[Component]| !relative.iter().any(|other| other != path && other.ends_with(ending));
        let ending = (0..path.len()).rev().map(|start| &path[start..]).find(is_its_own).unwrap_or(path);
        let words: Vec<_> = ending.iter().map(|part| part.as_os_str().to_string_lossy()).collect();
        if words.is_empty() { ".".into() } else { words.join("/").replace(char::is_control, "?") }
    };
    relative.iter().map(label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_short_unique_and_the_same_wherever_the_directories_are() {
        let cases: [(&[&str], &[&str]); 6] = [
            (&[], &[]),
            (&["only"], &["."]),
            (&["base", "envs/prod", "teams/shop"], &["base", "prod", "shop"]),
            (&["platform/plugins", "teams/shop/plugins"], &["platform/plugins", "shop/plugins"]),
            (&["plugins", "base/plugins"], &["plugins", "base/plugins"]),
            (&["team/base", "team"], &["base", "."]),
        ];
        for (paths, expected) in cases {
            for home in ["/", "/builds/17/plugins"] {
                let paths: Vec<_> = paths.iter().map(|path| Path::new(home).join(path)).collect();
                assert_eq!(labels(&paths.iter().map(AsRef::as_ref).collect::<Vec<_>>()), expected, "in {home}");
            }
        }
    }
}
