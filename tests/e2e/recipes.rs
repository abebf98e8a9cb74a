//! The recipes in examples/recipes, each against the mutation of the same name beside the corpus.

mod corpus {
    use std::collections::BTreeSet;
    use std::fs;
    use std::path::Path;

    use crate::lab::{Lab, repository};

    fn folders_in(path: &Path) -> BTreeSet<String> {
        let entries = fs::read_dir(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
        let folders = entries.map(|entry| entry.unwrap()).filter(|entry| entry.path().is_dir());
        folders.map(|entry| entry.file_name().into_string().unwrap()).collect()
    }

    #[test]
    #[ignore = "needs WEFT_CORPUS"]
    fn each_mutation_has_a_recipe_that_gives_the_expected_objects_and_then_changes_nothing() {
        let root = std::env::var("WEFT_CORPUS").unwrap_or_default();
        assert!(!root.is_empty(), "this test needs WEFT_CORPUS; docs/development.md says what that folder holds");
        let mutations = Path::new(&root).join("../mutations");
        let (names, recipes) = (folders_in(&mutations), folders_in(&repository("examples/recipes")));
        assert!(!names.is_empty());
        assert!(names.is_subset(&recipes), "no recipe for {:?}", names.difference(&recipes));

        // These standard steps would add marks of their own.
        let bare = "without: [namespace, labels, annotations]";
        let lab = Lab::offline();
        lab.pipeline(bare);
        for name in names {
            let read = |path: &Path| fs::read_to_string(path).unwrap();
            let recipe = read(&repository(&format!("examples/recipes/{name}/pipeline.yaml")));
            lab.file("recipe/pipeline.yaml", format!("{recipe}{bare}\n"));
            let [input, expected] = ["input.yaml", "expected.yaml"].map(|file| read(&mutations.join(&name).join(file)));
            let objects = lab.render(&expected, "--plugins p");
            assert_eq!(lab.render(&input, "--plugins recipe"), objects, "{name}");
            assert_eq!(lab.render(&expected, "--plugins recipe"), objects, "{name} is not idempotent");
        }
    }
}
