//! The benchmarks' scoring, on a repository with a planted fix.

use serde_json::json;

use crate::endpoint::{Response, Server};
use crate::support::{GUARD, Scratch, operator};

#[test]
fn pairs_and_noise_score_a_planted_history() {
    let (upstream, work) = (Scratch::repo(), Scratch::folder());
    let bug = upstream.write("op.cpp", operator("")).commit("add");
    let fix = upstream.write("op.cpp", operator(GUARD)).commit("fix");
    let undone = upstream.write("op.cpp", operator("")).commit("undo");
    upstream.git("clone -q --bare . hub/demo/lib");
    let pair = |fix: &str, subject: &str, property: &str, violation: &str| {
        let mut pair = json!({"repo": "demo/lib", "fix": fix, "path": "op.cpp", "function": "part_size", "before": [3, 6], "after": [3, 6]});
        let labels = json!({"subjects": [subject], "property": property, "violation": violation, "evidence": "local", "summary": "s", "family": "torch"});
        pair.as_object_mut().unwrap().extend(labels.as_object().unwrap().clone());
        format!("{pair}\r\n")
    };
    let pairs = [
        pair(&fix, "parts", "range", "missing"),
        pair(&fix, "self", "zero", "missing"),
        pair(&fix, "parts", "dtype", "missing"),
        pair(&undone, "parts", "zero", "improper"),
        pair(&fix, "parts", "zero", "misleading"),
    ];
    let options = format!("--clones clones --clone-from {} --format json", upstream.path("hub").display());
    let scores = work.write("pairs.jsonl", pairs.concat()).run(&format!("eval pairs pairs.jsonl {options}")).json();
    assert_eq!(scores["caught"], json!({"count": 1, "of": 4, "percent": 25.0}));
    assert_eq!(
        [&scores["backwards"]["count"], &scores["reverts"]["count"], &scores["checked_fix"]["count"]],
        [1, 3, 1]
    );

    let commits =
        [bug, fix].map(|commit| format!("{}\n", json!({"repo": "demo/lib", "commit": commit, "family": "torch"})));
    let scores =
        work.write("commits.jsonl", commits.concat()).run(&format!("eval noise commits.jsonl {options}")).json();
    assert_eq!([&scores["blocked"]["percent"], &scores["commented"]["percent"]], [50.0, 50.0]);
    let silent = Server::start(|_| Response::completion("Hmm.", "stop"));
    for command in ["pairs pairs.jsonl", "noise commits.jsonl"] {
        let scores = work.run(&format!("eval {command} {options} {} --reply-cache replies", silent.flags()));
        assert!(scores.assert(3, "makes no sense").json()["model_usage"]["requests"].as_u64().unwrap() > 0);
    }
    work.run(&format!("eval pairs commits.jsonl {options}")).assert(2, "line 1 of the manifest");
}
