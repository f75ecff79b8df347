//! The index, export, corpus file and reply cache of release 2a5ea1f, which every later release must still read.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{PROJECT, Run, Scratch, program, run, text};

fn released(name: &str) -> PathBuf {
    Path::new(PROJECT).join("tests/released/2a5ea1f-index").join(name)
}

/// A folder that holds the repository `upstream`, with the same commit ids that the release saw.
fn with_upstream() -> Scratch {
    let (scratch, history) = (Scratch::folder(), File::open(released("inputs/history.txt")).unwrap());
    scratch.git("init --quiet --bare --initial-branch main upstream");
    let mut import = Command::new("git");
    import.args(["--git-dir", "upstream", "fast-import", "--quiet"]).current_dir(scratch.root()).stdin(history);
    run(&mut import).assert(0, "");
    scratch
}

/// Runs a command on the release's reply cache. The endpoint is part of each reply's key, but is never contacted.
fn replay(folder: &Path, arguments: &str) -> Run {
    let model = "--model scripted --llm-url http://127.0.0.1:18517/v1 --replay --no-precedents --format json";
    let mut command = program(folder);
    run(command.args(arguments.split(' ')).args(model.split(' ')).arg("--reply-cache").arg(released("replies")))
}

#[test]
fn a_replay_says_that_the_prompts_of_a_scan_have_changed() {
    let scan = replay(with_upstream().root(), "scan main --repo upstream --fail-on never");
    assert_eq!(
        scan.assert(3, "has changed with the code, the flags or the release").findings()[0]["origin"],
        "analysis"
    );
}

/// A reply is found by the hash of its request. If one is missing, a prompt or a schema has changed, and users' cached
/// replies are lost too. Compare the builds' output under `--dry-run`.
#[test]
fn the_reply_cache_answers_every_request_of_an_evaluation() {
    let scores = replay(&released("inputs"), "eval paper --data paper --runs 1 --repair-flagged-by always-yes");
    let scores = scores.assert(0, "\"complete\": true").json();
    for detector in ["cot", "zero-shot", "few-shot", "agents"] {
        assert_eq!(scores["detectors"][detector]["pytorch"]["recall"], 100.0, "{detector}");
    }
    assert_eq!(scores["repair"]["agents"]["flagged"], 2);
}

#[cfg(feature = "index")]
mod index {
    use super::*;
    use crate::support::set_up_retrieval;

    fn with_index() -> Scratch {
        let scratch = with_upstream();
        run(Command::new("tar").arg("-xzf").arg(released("index.tar.gz")).current_dir(scratch.root())).assert(0, "");
        scratch
    }

    fn index(scratch: &Scratch, command: &str) -> Value {
        scratch.run(&format!("index {command} --index index --format json")).assert(0, "").json()
    }

    fn lines(export: &[u8]) -> Vec<Value> {
        serde_json::Deserializer::from_slice(export).into_iter().map(Result::unwrap).collect()
    }

    fn export(scratch: &Scratch) -> Vec<Value> {
        index(scratch, "export export.jsonl");
        lines(&scratch.read("export.jsonl"))
    }

    fn released_export() -> Vec<Value> {
        lines(&std::fs::read(released("export.jsonl")).unwrap())
    }

    fn search(scratch: &Scratch, query: &str) -> Value {
        let arguments = ["index", "search", query, "--index", "index", "--top", "3", "--format", "json"];
        run(program(scratch.root()).args(arguments)).assert(0, "").json()["results"].take()
    }

    #[test]
    fn the_index_opens_whole_and_exports_the_same_records() {
        let scratch = with_index();
        let status = index(&scratch, "status");
        assert_eq!(["changes", "commits", "checker_fixes", "embedded"].map(|count| &status[count]), [6, 4, 2, 6]);
        assert_eq!(export(&scratch), released_export());
    }

    #[test]
    fn a_file_that_is_cut_short_is_an_error_and_prints_no_panic() {
        for file in
            ["words/deleted/status.dat", "words/store/page_0.dat", "words/store/tracker.dat", "dense/matrix.dat"]
        {
            let file = &format!("vector_storage-{file}");
            let scratch = with_index();
            let parts = scratch.path("index/parts").read_dir().unwrap().map(|part| part.unwrap().path().join(file));
            parts.filter(|path| path.exists()).for_each(|path| std::fs::write(path, "1").unwrap());
            scratch.run("index export export.jsonl --index index").assert(2, "damaged");
        }
    }

    #[test]
    fn the_index_answers_a_query_as_it_did() {
        set_up_retrieval();
        let before: Value = serde_json::from_slice(&std::fs::read(released("search.json")).unwrap()).unwrap();
        let now = search(&with_index(), "a stride of zero");
        // Scores are not compared, since int8 vectors differ a little between processors.
        for (rank, field) in [0, 1].into_iter().flat_map(|rank| ["commit", "path", "diff"].map(|field| (rank, field))) {
            assert_eq!(text(&now[rank][field]), text(&before["results"][rank][field]));
        }
    }

    #[test]
    fn the_index_can_be_added_to() {
        set_up_retrieval();
        let scratch = with_index();
        let built = index(&scratch, "build --repo upstream --name demo/ops")["build"].take();
        assert_eq!(["already_indexed", "added", "embedded"].map(|count| &built[count]), [6, 2, 2]);
        let now = export(&scratch);
        assert!(released_export()[1..].iter().all(|change| now.contains(change)));
        assert_eq!(search(&scratch, "part size")[0]["path"], "ops/split.cpp");
        assert_eq!(search(&scratch, "a stride of zero")[0]["subject"], "Fix a division by a stride of zero");
    }

    #[test]
    fn the_export_is_imported_whole() {
        let scratch = Scratch::folder();
        scratch.write("released.jsonl", std::fs::read(released("export.jsonl")).unwrap());
        assert_eq!(index(&scratch, "import released.jsonl")["import"]["added"], 6);
        assert_eq!(export(&scratch), released_export());
    }

    #[test]
    fn the_corpus_file_selects_the_same_changes() {
        set_up_retrieval();
        let scratch = with_upstream();
        scratch.write("corpus.toml", std::fs::read(released("inputs/corpus.toml")).unwrap());
        index(&scratch, "build --corpus corpus.toml --clones clones");
        let changes = |export: Vec<Value>| -> Vec<_> {
            export[1..].iter().map(|change| ["source", "commit", "path"].map(|field| change[field].clone())).collect()
        };
        assert_eq!(changes(export(&scratch)), changes(released_export()));
    }
}
