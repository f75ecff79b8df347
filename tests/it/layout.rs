//! A module imports only from the layers above it. `docs/architecture.md` has the reasons.

use std::path::Path;

const LAYERS: [&str; 17] = [
    "base",
    "change",
    "syntax",
    "refactoring",
    "library",
    "analysis",
    "repair",
    "index",
    "llm",
    "agents",
    "policy",
    "review",
    "history",
    "reproduce",
    "report",
    "eval",
    "cli",
];

fn source(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| source(&entry.unwrap().path())).collect(),
        Err(_) => std::fs::read_to_string(path).unwrap(),
    }
}

#[test]
fn modules_import_only_from_above() {
    for entry in Path::new(crate::support::PROJECT).join("src").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&name) {
            continue;
        }
        let layer = LAYERS.iter().position(|layer| *layer == name).unwrap_or_else(|| panic!("`{name}` has no layer"));
        let text = source(&path);
        for lower in &LAYERS[layer + 1..] {
            assert!(!text.contains(&format!("crate::{lower}")), "`{name}` imports `{lower}`");
        }
        assert!(name == "syntax" || !text.contains("tree_sitter"), "`{name}` uses tree-sitter");
    }
}
