//! `eval paper`, on a small package of our own and, where it lies beside the checkout, on the paper's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::endpoint::{Response, Server, assert_holds};
#[cfg(feature = "index")]
use crate::support::{GUARD, operator, text};
use crate::support::{PROJECT, Run, Scratch, program, run};

const TEST_SET: &str = "data/data/test data/filter2";

fn hunk(added: &str) -> String {
    format!(
        "@@ -3,2 +3,3 @@ int64_t part_size(const at::Tensor& self, int64_t parts) {{\n+{added}\n   return self.numel() / parts;\n }}"
    )
}

fn commit(id: &str, label: &str, message: &str, hunks: &[String]) -> Value {
    let patches: Vec<Value> = hunks.iter().map(|hunk| json!({"hunk": hunk})).collect();
    let changes = json!([{"path": "aten/op.cpp", "patches": patches}, {"path": "test/op.py", "patches": patches}]);
    json!({"commit_link": format!("https://example.invalid/commit/{id}"), "date": "2024-03-01T00:00:00+00:00", "label": label, "message": message, "changes": changes})
}

/// PyTorch has three buggy changes and one clean; TensorFlow has one of each.
fn package() -> Scratch {
    let scratch = Scratch::folder();
    let pytorch = json!([
        commit(
            "a1",
            "YES",
            "Fixes a crash <script>alert(1)</script>",
            &[hunk("  TORCH_CHECK(parts != 0, \"no parts\");")]
        ),
        commit("a2", "YES", "Mind the prefix", &[hunk("  note(1);"), hunk("  note(2);")]),
        commit("a3", "NO", "FIX typo", &[hunk("  note(3);")]),
    ]);
    let tensorflow = json!([
        commit("b1", "YES", "fix overflow", &[hunk("  note(4);")]),
        commit("b2", "NO", "Refactor", &[hunk("  note(5);")])
    ]);
    let example = |n: usize| json!({"Deleted lines": "", "Added lines": format!("+shot({n});"), "Label": "YES", "Commit message": format!("Example {n}"), "commit_link": "x"});
    let examples: serde_json::Map<_, _> = (0..8).map(|n| (format!("example{n}"), example(n))).collect();
    scratch.write(&format!("{TEST_SET}/pytorch_test_data.json"), format!("\u{feff}{pytorch:#}").replace('\n', "\r\n"));
    scratch.write(&format!("{TEST_SET}/tensorflow_test_data.json"), tensorflow.to_string());
    scratch.write("data/data/rule_set.json", json!({"entry1": examples}).to_string());
    scratch
}

fn paper(scratch: &Scratch, flags: &str) -> Run {
    scratch.review(format!("eval paper --data data {flags}").trim_end())
}

/// Says yes to a hunk with a check, and mends any code with one.
fn model() -> Server {
    Server::start(|request| {
        let own = request.prompt().split("## Code").last().unwrap();
        let answer = if own.contains("+  TORCH_CHECK") { "YES" } else { "no" };
        let code = "  TORCH_CHECK(!(parts == 0), \"<b>\");\n  return self.numel() / parts;\n}\n";
        Response::answer(json!({"answer": answer, "explanation": "Zero parts reach the division.", "code": code}))
    })
}

fn measures(json: &Value, detector: &str, column: &str) -> [f64; 3] {
    ["precision", "recall", "f1"].map(|measure| json["detectors"][detector][column][measure].as_f64().unwrap())
}

#[test]
fn the_baselines_score_what_was_worked_out_on_paper() {
    let json = paper(&package(), "").assert(0, "not the paper's 92").json();
    assert_eq!((&json["buggy"], &json["clean"]), (&json!(4), &json!(2)));
    // 3 of 4 and 1 of 2 are buggy: F1 is 6/7 and 2/3.
    assert_eq!(measures(&json, "always-yes", "average"), [62.5, 100.0, 76.19]);
    // a1 and a3 say fix, and "prefix" does not: 1 of 2 right, 1 of 3 found.
    assert_eq!(measures(&json, "message-keyword", "pytorch"), [50.0, 33.33, 40.0]);
    assert_eq!(measures(&json, "message-keyword", "average"), [75.0, 66.67, 70.0]);
    assert_eq!(measures(&paper(&package(), "--no-messages").json(), "message-keyword", "average"), [0.0; 3]);
}

#[test]
fn each_strategy_asks_in_its_own_form_and_each_run_is_cached_apart() {
    let (scratch, server) = (package(), model());
    let flags = format!("{} --parts detection --runs 2 --reply-cache replies", server.flags());
    let json = paper(&scratch, &flags).assert(0, "\"complete\": true").json();
    for detector in ["cot", "zero-shot", "few-shot", "agents"] {
        assert_eq!(measures(&json, detector, "pytorch"), [100.0, 33.33, 50.0], "{detector}");
    }
    let requests = server.requests();
    assert_eq!(requests.len(), 4 * 2 * 6);
    assert!(requests.iter().all(|request| request.body["temperature"] == 0));
    let [cot, zero_shot, few_shot, agents] =
        std::array::from_fn(|at| requests[12 * at..][..12].iter().map(|request| request.prompt()).collect::<Vec<_>>());
    assert_holds(&cot.concat(), &["introduce a bug", "step by step", "Mind the prefix", "+  note(1);"]);
    assert!(!zero_shot.concat().contains("step by step") && !zero_shot.concat().contains("shot("));
    assert!(few_shot.iter().all(|prompt| prompt.matches("+shot(").count() == 2));
    assert!(few_shot.iter().collect::<BTreeSet<_>>().len() > 6, "each run draws its own examples");
    assert_holds(&agents.concat(), &["fix a bug", "fixed by the change: `parts` may be zero"]);

    let replayed = paper(&scratch, &format!("{flags} --replay")).assert(0, "\"cached\": 48").json();
    assert_eq!((&replayed["detectors"], server.requests().len()), (&json["detectors"], 48));
    paper(&scratch, &format!("{flags} --replay --seed 1 --detectors few-shot")).assert(3, "does not have it");
}

#[test]
fn withheld_messages_reach_no_prompt() {
    let prompts = paper(&package(), "--model m --dry-run --runs 1 --no-messages --repair-flagged-by always-yes").json()
        ["prompts"]
        .to_string();
    assert_holds(&prompts, &["hunk_introduces", "hunk_fixes", "hunk_root_cause", "hunk_patch", "shot("]);
    assert!(["Mind the prefix", "fix overflow", "Example 1"].iter().all(|message| !prompts.contains(message)));
}

#[test]
fn a_model_that_does_not_answer_is_counted_and_never_complete() {
    let server = Server::start(|_| Response::answer(json!({"answer": "perhaps"})));
    let flags = format!("{} --parts detection --detectors cot --runs 1 --reply-cache replies", server.flags());
    assert_eq!(paper(&package(), &flags).assert(3, "neither yes nor no").json()["detectors"]["cot"]["unanswered"], 6);
    paper(&package(), &format!("{flags} --allow-incomplete")).assert(0, "\"complete\": false");
}

#[test]
fn patches_are_made_from_the_old_code_scored_and_shown_as_text() {
    let (scratch, server) = (package(), model());
    let flags = format!("{} --parts repair --repair-flagged-by message-keyword --reply-cache replies", server.flags());
    let repair =
        paper(&scratch, &format!("{flags} --page page.html")).assert(0, "AutoCodeRover").json()["repair"].clone();
    let counts =
        ["flagged", "same_condition", "needs_reading", "right"].map(|class| repair["agents"][class].as_u64().unwrap());
    assert_eq!(counts, [3, 1, 2, 1]);
    assert_eq!(repair["analysis"]["results"][0]["verdict"], "same_condition");
    let requests = server.requests();
    assert!(
        requests.iter().all(|request| !request.prompt().contains("no parts")),
        "the developer's patch is never shown"
    );
    assert!(requests[3..].iter().all(|request| request.prompt().contains("Zero parts reach")));
    let page = String::from_utf8(scratch.read("page.html")).unwrap();
    assert!(
        page.contains("&lt;script&gt;")
            && page.contains("By the model scripted")
            && !page.contains("<script")
            && !page.contains("<b>")
    );

    paper(&scratch, &format!("{flags} --no-root-cause")).assert(0, "without a root cause");
    assert!(
        server.requests().len() > 6
            && server.requests()[6..].iter().all(|request| !request.prompt().contains("root cause"))
    );
}

#[cfg(feature = "index")]
#[test]
fn retrieval_gives_nothing_from_the_commit_itself_or_later() {
    crate::support::set_up_retrieval();
    let (scratch, history) = (package(), Scratch::repo());
    let mut ids = vec![];
    for (name, date) in [("earlier", "2023-01-01"), ("itself", "2023-06-01"), ("later", "2024-06-01")] {
        history.write(&format!("{name}.cpp"), operator("")).commit("Add an operator");
        history.write(&format!("{name}.cpp"), operator(GUARD)).commit(&format!("Fix a crash on zero parts ({name})"));
        let mut git = std::process::Command::new("git");
        git.current_dir(history.root()).env("GIT_COMMITTER_DATE", format!("{date}T00:00:00Z"));
        run(git.args("-c user.name=test -c user.email=test@example.invalid commit -q --amend --no-edit".split(' ')))
            .assert(0, "");
        ids.push(history.git("rev-parse HEAD").trim().to_owned());
    }
    scratch.run(&format!("index build --index index --repo {}", history.root().display())).assert(0, "");
    let own = json!([commit(&ids[1], "YES", "Fix a crash on zero parts", &[hunk(GUARD.trim_end())])]).to_string();
    scratch
        .write(&format!("{TEST_SET}/pytorch_test_data.json"), &own)
        .write(&format!("{TEST_SET}/tensorflow_test_data.json"), &own);
    let dry_run = scratch
        .run("eval paper --data data --index index --model m --dry-run --detectors agents --runs 1 --format json")
        .json();
    let prompts =
        dry_run["prompts"].as_array().unwrap().iter().filter(|prompt| prompt["template"] != "hunk_root_cause");
    let cited: Vec<_> = prompts
        .map(|prompt| ["(earlier)", "(itself)", "(later)"].map(|name| text(&prompt["user"]).contains(name)))
        .collect();
    assert_eq!(cited, [[true, false, false]; 4]);
}

#[test]
fn bad_data_gets_a_cause_and_a_remedy() {
    let (scratch, file) = (package(), format!("{TEST_SET}/pytorch_test_data.json"));
    paper(&scratch, "--detectors cot").assert(2, "needs a model");
    paper(&scratch, "--parts jax").assert(2, "jax_test_data.json");
    paper(&scratch, "--tune").assert(2, "tuning set is not at hand");
    for (content, says) in [("[{", "not in the package's form"), ("[]", "has no changes")] {
        paper(scratch.write(&file, content), "").assert(2, says);
    }
    let server = Server::start(|_| Response::new(200, "[]"));
    let mut download = program(scratch.root());
    download
        .args(["eval", "paper"])
        .env("TENSORGUARD_CACHE", scratch.path("cache"))
        .env("TENSORGUARD_PAPER_URL", &server.origin);
    run(download.env_remove("TENSORGUARD_OFFLINE")).assert(2, "does not have the expected hash");
}

/// The paper's data is no part of this project. The tests that read it are ignored, and `.ci/run` includes them.
fn published() -> PathBuf {
    let folder = Path::new(PROJECT).join("../shared/paper-data");
    assert!(folder.is_dir(), "this test needs the paper's replication package in {}", folder.display());
    folder
}

#[test]
#[ignore = "needs the paper's data in ../shared/paper-data"]
fn the_published_sets_are_downloaded_once_and_load_as_the_paper_counts_them() {
    let folder = published();
    let server = Server::start(move |request| {
        let name = request.path.splitn(3, '/').last().unwrap().replace("%20", " ");
        Response::new(200, std::fs::read_to_string(folder.join(name)).unwrap())
    });
    let cache = Scratch::folder();
    for _ in 0..2 {
        let mut command = program(cache.root());
        command
            .args(["eval", "paper", "--format", "json"])
            .env("TENSORGUARD_CACHE", cache.root())
            .env("TENSORGUARD_PAPER_URL", &server.origin);
        let json = run(command.env_remove("TENSORGUARD_OFFLINE")).assert(0, "\"notes\": []").json();
        assert_eq!(
            [&json["buggy"], &json["clean"], &json["jax"]["commits"], &json["jax"]["changes"]],
            [92, 135, 87, 493]
        );
        assert_eq!(
            ["always-yes", "message-keyword"].map(|name| format!("{:.1}", measures(&json, name, "average")[2])),
            ["56.1", "70.9"]
        );
    }
    assert_eq!(server.requests().len(), 3);
}

#[test]
#[ignore = "needs the paper's data in ../shared/paper-data"]
fn the_frozen_weights_are_the_fit_to_the_tuning_set() {
    let folder = published();
    for flags in [&["--tune"][..], &["--tune", "--no-messages"]] {
        let json = run(program(&folder).args(["eval", "paper", "--data", ".", "--format", "json"]).args(flags)).json();
        let [fitted, frozen] =
            ["fitted", "frozen"].map(|name| serde_json::from_value::<Vec<f64>>(json[name].clone()).unwrap());
        assert!(
            !fitted.is_empty() && fitted.iter().zip(&frozen).all(|(a, b)| (a - b).abs() < 0.006),
            "{fitted:?}\n{frozen:?}"
        );
    }
}

#[test]
#[ignore = "needs the paper's data in ../shared/paper-data"]
fn checker_related_selects_a_commit_for_each_of_the_papers_keywords() {
    let folder = published();
    let (list, repo) = (std::fs::read_to_string(folder.join("assets/all_keywords.csv")).unwrap(), Scratch::repo());
    let keywords: Vec<&str> = list.lines().skip(1).filter_map(|line| Some(line.split_once(',')?.1)).collect();
    keywords.iter().for_each(|keyword| drop(repo.commit(keyword)));
    assert!(keywords.len() > 100);
    repo.review("scan -n 1000 --checker-related").assert(0, &format!("kept {0} of {0} commits", keywords.len()));
}

#[test]
fn checker_related_keeps_a_check_deleted_from_the_end_of_a_function() {
    let repo = Scratch::repo();
    let source = |check: &str| format!("def verify(x):\n  log(x)\n{check}\n\ndef other():\n  pass\n");
    repo.write("lib.py", source("  if x.ndim != 2:\n    raise ValueError(x)\n")).commit("Add verify");
    repo.write("lib.py", source("")).commit("Remove a check");
    repo.review("scan HEAD --checker-related --fail-on never").assert(0, "removed-check");
}
