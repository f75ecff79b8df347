//! The configuration, suppression comments and the baseline.

use crate::endpoint::{Response, Server};
use crate::support::{GUARD, Scratch, operator, program, run};

const CONFIG: &str = "tensorguard.toml";
const BASELINE: &str = "tensorguard-baseline.json";

#[test]
fn the_configuration_sets_paths_and_levels_under_the_flags() {
    let repo = Scratch::repo();
    repo.write("src/op.cpp", operator("")).write("old/op.cpp", operator("")).write("src/tests/op.cpp", operator(""));
    let audit = |config: &str, flags: &str| {
        repo.write(CONFIG, format!("\u{feff}{config}\n").replace('\n', "\r\n")).review(&format!("audit{flags}"))
    };
    let paths = |config| audit(config, "").findings().iter().map(|finding| finding["path"].clone()).collect::<Vec<_>>();
    assert_eq!(paths("version = 1\n[paths]\nexclude = ['old']"), ["src/op.cpp"]);
    assert_eq!(paths("[paths]\nonly = ['src/']\ninclude = ['tests']"), ["src/op.cpp", "src/tests/op.cpp"]);
    assert_eq!(audit("[rules]\nzero-divisor = 'medium'", "").assert(0, "").rules(), ["zero-divisor medium"; 2]);
    assert!(paths("[rules]\nzero-divisor = 'off'").is_empty());
    audit("fail_on = 'never'", "").assert(0, "zero-divisor");
    audit("fail_on = 'never'", " --fail-on high").assert(1, "zero-divisor");

    for (config, says) in [
        ("\nfail-on = 'high'", "line 2: unknown field `fail-on`"),
        ("[paths]\nexlude = []", "did you mean `exclude`?"),
        ("[rules]\nzero-divsor = 'off'", "did you mean `zero-divisor`?"),
        ("[rules]\nzero-divisor = 'hihg'", "did you mean `high`?"),
        ("[checks]\nraises = ['F(a): boom(a)']", "is no check"),
        ("version = 2\nnew = 1", "format 2"),
        ("[model]\nurl = 'http://127.0.0.1:1'", "cannot choose an endpoint"),
        ("index = 'http://127.0.0.1:1'", "cannot choose an endpoint"),
    ] {
        audit(config, "").assert(2, says);
    }
}

#[test]
fn a_projects_own_checks_count() {
    let repo = Scratch::repo();
    repo.write(CONFIG, "[checks]\nraises = ['MUST', 'MUST_EXCEED(a, b): a > b']\ndebug_only = ['HOPE']");
    for (guard, status) in [
        ("MUST(parts > 0, \"parts\");", 0),
        ("MUST_EXCEED(parts, 0);", 0),
        ("MUST_EXCEED(parts, -1);", 1),
        ("HOPE(parts > 0);", 1),
    ] {
        repo.write("op.cpp", operator(&format!("  {guard}\n"))).review("audit").assert(status, "");
    }
}

#[test]
fn a_configured_model_is_asked_only_when_the_user_says_so() {
    let (repo, server) = (Scratch::repo(), Server::start(|_| Response::new(400, "{}")));
    repo.write("op.cpp", operator(GUARD)).write(CONFIG, "[model]\nname = 'theirs'\nstrategy = 'zero-shot'");
    let audit = |flags: &[&str]| {
        run(program(repo.root()).args(["audit", "--no-precedents"]).args(flags).env("OPENAI_BASE_URL", &server.origin))
    };
    audit(&[]).assert(0, "No findings");
    assert!(server.requests().is_empty());
    audit(&["--model", "config"]).assert(3, "");
    assert_eq!(server.requests()[0].body["model"], "theirs");
}

#[test]
fn a_suppression_needs_a_rule_a_reason_and_a_finding() {
    let repo = Scratch::repo();
    let audit = |guard: &str| repo.write("op.cpp", operator(&format!("  {guard}\n"))).review("audit");
    let quiet = audit("// tensorguard: ignore[zero-divisor] the caller\n  // rejects zero");
    assert_eq!(quiet.assert(0, "").json()["suppressed"][0]["reason"], "the caller");
    repo.write(
        "op.cpp",
        operator("").replace("parts;", "parts; /* tensorguard: ignore[empty-input, zero-divisor]: known */"),
    );
    repo.run("audit --no-precedents").assert(0, "No findings. 1 suppressed");

    for (guard, says) in [
        ("/* tensorguard: ignore[zero-divisor] */", "gives no reason"),
        ("// tensorguard: ignore it is fine", "names no rule"),
        ("// tensorguard: ignore[zero-divsor] fine", "did you mean `zero-divisor`"),
        ("// tensorguard: ignore[empty-input] fine", "unused"),
        ("note(); // tensorguard: ignore[zero-divisor] fine", "unused"),
    ] {
        assert_eq!(audit(guard).assert(1, says).rules(), ["bad-suppression medium", "zero-divisor high"]);
    }
    assert_eq!(
        audit("note(\"// tensorguard: ignore[zero-divisor] fine\"); return 8 / parts;").rules(),
        ["zero-divisor high"]
    );
    audit(&format!("{GUARD}  // tensorguard: ignore[zero-divisor] mended since")).assert(0, "unused");
    repo.review("scan").assert(0, "unused");
}

#[test]
fn a_baseline_survives_moves_and_hides_nothing_new() {
    let repo = Scratch::repo();
    let other = operator("").replace("part_size", "other_size");
    repo.write("a/op.cpp", operator("")).write("b/op.cpp", &other);
    repo.review("audit --write-baseline").assert(0, "\"baselined\": 2");
    repo.review("audit a --write-baseline").assert(0, "");
    repo.review("audit").assert(0, "\"baselined\": 2");
    repo.review("audit --no-baseline").assert(1, "");

    repo.write("a/copy.cpp", operator(""));
    assert_eq!(repo.review("audit").assert(1, "").findings()[0]["path"], "a/copy.cpp");
    std::fs::remove_file(repo.path("a/op.cpp")).unwrap();
    repo.write("a/copy.cpp", format!("// moved\n\n{}", operator("  note(1);\n")))
        .review("audit")
        .assert(0, "\"baselined\": 2");
    repo.write(
        "b/op.cpp",
        other.replace("int64_t parts)", "int64_t parts, int64_t more)").replace("/ parts", "/ parts / more"),
    );
    assert_eq!(repo.review("audit").assert(1, "`more`").findings().len(), 1);

    // The entry outlives its gap, and must not hide its return.
    repo.write("b/op.cpp", operator(GUARD).replace("part_size", "other_size")).commit("Mend it");
    repo.write("b/op.cpp", other).commit("Drop the check");
    repo.review("scan HEAD").assert(1, "other_size");

    repo.write(BASELINE, "{\"version\": 2}").review("audit").assert(2, "format 2");
    repo.write(BASELINE, "<<<<<<< ours").review("audit --write-baseline").assert(2, "delete it first");
    repo.review("audit --baseline absent.json").assert(2, "cannot use absent.json");
}

#[test]
fn a_change_cannot_loosen_the_rules_that_judge_it() {
    let loosenings: [fn(&Scratch); 6] = [
        |repo| _ = repo.write(CONFIG, "fail_on = 'never'"),
        |repo| _ = repo.write(CONFIG, "[paths]\nexclude = ['op.cpp']\n"),
        |repo| _ = repo.write(CONFIG, "[rules]\nzero-divisor = 'off'\nremoved-check = 'off'\n"),
        |repo| _ = repo.review("audit --write-baseline").assert(0, ""),
        |repo| _ = repo.write("op.cpp", format!("// @generated\n{}", operator(""))),
        |repo| {
            repo.write("loose.txt", "fail_on = 'never'");
            std::fs::remove_file(repo.path(CONFIG)).unwrap();
            #[cfg(unix)]
            std::os::unix::fs::symlink("loose.txt", repo.path(CONFIG)).unwrap();
        },
    ];
    for loosen in loosenings {
        let repo = Scratch::repo();
        let base = repo.write("op.cpp", operator(GUARD)).write(CONFIG, "fail_on = 'high'\n").commit("Add");
        loosen(repo.write("op.cpp", operator("")));
        repo.commit("Drop the check");
        repo.write(".git/p.diff", repo.git(&format!("diff {base}")));
        for command in [
            "scan".to_owned(),
            format!("scan {base}...HEAD --config {CONFIG}"),
            format!("scan {base}..HEAD"),
            format!("check op.cpp --base {base}"),
            "scan --diff .git/p.diff".to_owned(),
        ] {
            repo.review(&command).assert(1, "zero-divisor");
        }
    }

    let repo = Scratch::repo();
    let base = repo.write("op.cpp", operator(GUARD)).commit("Add");
    repo.write(CONFIG, "fail_on = 'never'").commit("Loosen first");
    repo.write("op.cpp", operator("")).commit("Then drop the check");
    repo.review(&format!("scan {base}..HEAD")).assert(1, "is edited by this change");
    repo.review("scan HEAD").assert(0, "zero-divisor");
    repo.write(CONFIG, "fail_on = ").commit("Break it");
    repo.review("scan HEAD").assert(2, "cannot use tensorguard.toml");
    repo.write(CONFIG, "").commit("Mend it");
    repo.review("scan HEAD").assert(0, "no valid one");
}

#[test]
fn a_pattern_cannot_blind_the_gate() {
    let repo = Scratch::repo();
    repo.write("src/op.cpp", operator(GUARD)).commit("Add");
    repo.write("src/op.cpp", operator(""));
    for (pattern, status, says) in
        [("src/**/*.cpp", 1, ""), ("./src", 1, ""), ("/src/", 1, ""), ("scr", 2, "matches no file")]
    {
        repo.write(CONFIG, format!("[paths]\nonly = ['{pattern}']")).review("scan").assert(status, says);
    }
}
