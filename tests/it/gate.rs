//! The base of a CI job, and the files that a hook names.

use serde_json::json;

use crate::support::{GUARD, Run, Scratch, operator, program, run};

/// `main` and `topic` have both moved on, and `merged` is their merge. The first commit of `topic` drops a check.
fn request() -> (Scratch, [String; 4]) {
    let repo = Scratch::repo();
    let fork = repo.write("op.cpp", operator(GUARD)).commit("Add");
    let base = repo.write("main.cpp", operator("").replace("part_size", "not_ours")).commit("Move on");
    repo.git(&format!("checkout -q -b topic {fork}"));
    repo.write("op.cpp", operator("")).commit("Drop the check");
    let tip = repo.write("notes.md", "n").commit("Take a note");
    repo.git("checkout -q -b merged main");
    repo.git("merge -q --no-edit topic");
    let merge = repo.git("rev-parse HEAD").trim().to_owned();
    (repo, [fork, base, tip, merge])
}

fn job(
    origin: &Scratch,
    branch: &str,
    depth: &str,
    command: &str,
    variables: &[(&str, &str)],
    event: serde_json::Value,
) -> Run {
    let runner = Scratch::folder();
    runner
        .write("event.json", event.to_string())
        .git(&format!("clone -q -b {branch}{depth} file://{} work", origin.root().display()));
    let mut job = program(&runner.path("work"));
    job.args(command.split(' ')).args(["--no-precedents", "--format", "json"]);
    run(job.envs(variables.iter().copied()).env("GITHUB_EVENT_PATH", runner.path("event.json")))
}

#[track_caller]
fn assert_blocks_ours(run: Run, subject: &str) {
    assert!(run.assert(1, subject).findings().len() == 1 && run.findings()[0]["path"] == "op.cpp", "{}", run.stdout);
}

#[test]
fn on_github_the_base_comes_from_the_event() {
    let (origin, [fork, base, tip, merge]) = request();
    let event = || json!({"pull_request": {"base": {"sha": base}, "head": {"sha": tip}}});
    let pull = |branch, depth, command| {
        job(&origin, branch, depth, command, &[("GITHUB_BASE_REF", "main"), ("GITHUB_SHA", &merge)], event())
    };
    pull("merged", " --depth 1", "scan").assert(2, "`fetch-depth: 2`");
    assert_blocks_ours(pull("merged", " --depth 2", "scan"), "the pull request");
    assert_blocks_ours(pull("topic", "", "scan"), "the pull request");
    assert_blocks_ours(pull("merged", "", "check op.cpp main.cpp"), "does not touch 1 of the files");
    pull("topic", " --depth 2", "scan").assert(2, "`fetch-depth: 0`");
    pull("main", "", "scan --ci").assert(2, "HEAD is the base");
    pull("main", "", "scan").assert(1, "not_ours");

    let push = |before: &str, depth| {
        job(
            &origin,
            "topic",
            depth,
            "scan --ci",
            &[],
            json!({"before": before, "repository": {"default_branch": "main"}}),
        )
    };
    for before in [fork.clone(), "0".repeat(40), "1".repeat(40)] {
        assert_blocks_ours(push(&before, ""), "the push");
    }
    push(&fork, " --depth 2").assert(2, "`fetch-depth: 0`");
    assert_blocks_ours(
        job(&origin, "merged", " --depth 2", "scan", &[], json!({"merge_group": {"base_sha": base}})),
        "the merge group",
    );
    job(&origin, "topic", "", "scan --ci", &[], json!({})).assert(0, "gives no base");
}

#[test]
fn on_gitlab_it_comes_from_the_variables() {
    let (origin, [fork, _, tip, _]) = request();
    let pipeline =
        |depth, base| job(&origin, "topic", depth, "scan", &[(base, &fork), ("CI_COMMIT_SHA", &tip)], json!(null));
    assert_blocks_ours(pipeline(" --depth 20", "CI_MERGE_REQUEST_DIFF_BASE_SHA"), "the merge request");
    assert_blocks_ours(pipeline("", "CI_COMMIT_BEFORE_SHA"), "the push");
    pipeline(" --depth 2", "CI_MERGE_REQUEST_DIFF_BASE_SHA").assert(2, "`GIT_DEPTH: 0`");
}

#[test]
fn named_files_are_reviewed_for_their_change_or_else_whole() {
    let repo = Scratch::repo();
    repo.write("old.cpp", operator(""))
        .write("op.cpp", operator(GUARD))
        .write("tests/t.cpp", operator(""))
        .write("a.md", "a")
        .commit("Add");
    repo.review("check op.cpp a.md tests/t.cpp").assert(0, "1 of the files had no change, and were audited whole");
    repo.review("check old.cpp").assert(1, "--write-baseline");
    repo.write("old.cpp", operator("  note(1);\n")).review("check old.cpp").assert(0, "\"changes\": 1");
    repo.write("op.cpp", operator("")).write(".git/list", format!("{}\r\n", repo.path("op.cpp").display()));
    assert_blocks_ours(repo.review("check @.git/list old.cpp"), "2 named files");
    repo.review("check old.cpp").assert(0, "");

    repo.commit("Drop the check");
    let lint = repo.run("check op.cpp old.cpp --no-precedents --format lintrunner");
    assert_eq!(lint.assert(0, "").json()["path"], "op.cpp");
    repo.review("check a.md").assert(0, "\"files\": 0");
    repo.review("check absent.cpp").assert(2, "cannot open absent.cpp");
    repo.review("check tests").assert(2, "`audit` takes folders");
    repo.review("check").assert(2, "no file is named");
}
