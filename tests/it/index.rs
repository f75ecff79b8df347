//! The index, with the real model and the embedded store.

use std::path::Path;

use crate::support::{GUARD, PROJECT, Scratch, operator, program, run, set_up_retrieval, text};

#[test]
fn the_readme_example_prints_a_cause_a_precedent_and_a_patch() {
    set_up_retrieval();
    let readme = std::fs::read_to_string(Path::new(PROJECT).join("README.md")).unwrap();
    let arguments = readme.lines().find_map(|line| line.trim().strip_prefix("cargo run -- ")).unwrap();
    let scan = run(program(Path::new(PROJECT)).args(arguments.split(' ')));
    for part in [
        "high[zero-divisor]",
        "root cause:",
        "stride of zero",
        "built-in example, not an upstream commit",
        "patch: checked",
    ] {
        scan.assert(0, part);
    }
}

#[test]
fn a_scan_cites_a_commit_from_a_built_index() {
    set_up_retrieval();
    let (repo, index) = (Scratch::repo(), Scratch::folder());
    let index = format!("--index {} --format json", index.path("index").display());
    repo.write("op.cpp", operator(""))
        .write("notes.md", "Notes\n")
        .write("logo.png", b"\0\x01")
        .commit("Add part_size");
    let fix = repo.write("op.cpp", operator(GUARD)).commit("Fix a division by zero parts\n\nDetails.");
    repo.write("notes.md", "How to build the documentation\n").commit("Describe the docs");
    assert_eq!(repo.run(&format!("index status {index}")).json()["changes"], 0);
    repo.run(&format!("index build --repo . --since 2999-01-01 {index}")).assert(2, "no commits");
    assert_eq!(
        repo.run(&format!("index build --repo . --rev HEAD~1 {index}")).assert(0, "left").json()["build"]["added"],
        3
    );
    assert_eq!(repo.run(&format!("index build --repo . {index}")).json()["build"]["added"], 1);
    let status = repo.run(&format!("index status {index}")).json();
    assert_eq!([&status["changes"], &status["commits"], &status["checker_fixes"]], [4, 3, 1]);
    let results = repo.run(&format!("index search documentation --top 2 {index}")).json()["results"].clone();
    assert_eq!((results.as_array().unwrap().len(), text(&results[0]["path"])), (2, "notes.md"));

    repo.write("other.cpp", operator("").replace("parts", "groups"));
    let scans: Vec<_> = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| repo.run(&format!("scan {index}")))).map(|scan| scan.join().unwrap()).into()
    });
    for scan in scans {
        let precedent = &scan.findings()[0]["precedents"][0];
        assert_eq!(
            [&precedent["commit"], &precedent["path"], &precedent["subject"]],
            [&fix, "op.cpp", "Fix a division by zero parts"]
        );
        assert!(text(&precedent["diff"]).contains(&format!("+{GUARD}")));
    }
}

#[test]
fn code_that_an_earlier_fix_mended_is_reported_where_it_is_repeated() {
    set_up_retrieval();
    let check = "  TORCH_CHECK(labels.dim() == 1, \"labels must be a vector\");\n";
    let function = |name: &str, check: &str| {
        let body = "  const int64_t count = labels.size(0);\n  const auto* label = labels.data_ptr<int64_t>();\n";
        format!("void {name}(const at::Tensor& labels) {{\n{check}{body}}}\n")
    };
    let repo = Scratch::repo();
    repo.write("count.cpp", function("count_labels", "")).commit("Count labels");
    let fix = repo.write("count.cpp", function("count_labels", check)).commit("Check the rank of labels");
    repo.run("index build --index .git/changes").assert(0, "1 look like checker fixes");
    let scan = |source: String, flag: &str| {
        repo.write("sum.cpp", source).run(&format!("scan --format json --index .git/changes {flag}"))
    };
    assert!(scan(function("sum_labels", ""), "--no-precedents").findings().is_empty());
    assert!(scan(function("sum_labels", "  TORCH_CHECK(labels.dim() < 2);\n"), "--fix").findings().is_empty());
    let repeated = scan(function("sum_labels", ""), "--fix");
    assert_eq!(repeated.rules(), ["repeats-fixed-bug medium"]);
    assert_eq!(repeated.findings()[0]["precedents"][0]["commit"], fix);
    // The check also refuses calls that work, so it is only a suggestion.
    assert_eq!(repo.read("sum.cpp"), function("sum_labels", "").as_bytes());
    scan(function("sum_labels", ""), "--fix --unsafe-fixes");
    assert_eq!(repo.read("sum.cpp"), function("sum_labels", check).as_bytes());
}

#[test]
fn an_index_of_another_format_or_a_folder_in_use_is_refused() {
    let repo = Scratch::repo();
    repo.write("newer/format.json", "{\"version\": 99}").write("mine/notes.txt", "n").commit("one");
    repo.run("index status --index newer").assert(2, "format 99");
    repo.run("index build --index mine").assert(2, "holds other files");
}

#[test]
fn without_the_model_a_scan_still_reports_and_patches() {
    let scratch = Scratch::folder();
    scratch.write("op.cpp", operator(""));
    let offline = |arguments: &str| {
        run(program(scratch.root())
            .args(arguments.split(' '))
            .env("TENSORGUARD_CACHE", "cache")
            .env("TENSORGUARD_OFFLINE", "1"))
    };
    offline("audit").assert(1, "precedents are off: ").assert(1, "TENSORGUARD_OFFLINE").assert(1, "patch: checked");
    assert_eq!(offline("doctor --format json").json()["model"]["ok"], false);
    offline("index search zero").assert(2, "not installed");
    assert!(!scratch.path("cache").exists());
}

#[test]
fn a_model_with_another_hash_is_not_loaded() {
    set_up_retrieval();
    let scratch = Scratch::folder();
    scratch.write("op.cpp", operator("")).write("model/onnx/model.onnx", "not the model");
    run(program(scratch.root()).arg("audit").env("TENSORGUARD_MODEL_DIR", "model")).assert(1, "another hash");
}
