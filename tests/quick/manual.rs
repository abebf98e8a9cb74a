//! What the manual refers to has to exist.

use std::fs;

use regex::Regex;
use walkdir::WalkDir;

use crate::lab::repository;

fn texts(folder: &str, extension: &str) -> Vec<(std::path::PathBuf, String)> {
    let files = WalkDir::new(repository(folder)).into_iter().map(|entry| entry.unwrap().into_path());
    let files = files.filter(|file| file.extension().is_some_and(|own| own == extension));
    files.map(|file| (file.clone(), fs::read_to_string(file).unwrap())).collect()
}

#[test]
fn each_claim_of_the_security_page_names_a_test() {
    let page = fs::read_to_string(repository("docs/security.md")).unwrap();
    let claims = page.split("\n## ").find(|section| section.starts_with("Who can do what")).unwrap();
    let rows: Vec<&str> = claims.lines().filter(|line| line.starts_with("| ") && !line.ends_with("| Test |")).collect();
    let sources: String = texts("tests/e2e", "rs").into_iter().map(|(_, text)| text).collect();
    let has_a_test =
        |row: &str| row.rsplit('`').nth(1).is_some_and(|name| sources.contains(&format!("\nfn {name}() {{")));
    assert!(rows.len() > 20);
    assert_eq!(rows.into_iter().filter(|row| !has_a_test(row)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#\s]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().replace(' ', "-").to_lowercase()
    };
    let (mut pages, mut broken) = (texts("docs", "md"), Vec::new());
    pages.extend(texts("README.md", "md"));
    for (page, text) in &pages {
        for found in link.captures_iter(text) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has = |wanted: &str| {
                fs::read_to_string(&target).unwrap().lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            if !target.exists() || found.get(2).is_some_and(|wanted| !has(wanted.as_str())) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(pages.len() > 20);
    assert_eq!(broken, [""; 0]);
}
