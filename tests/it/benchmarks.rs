//! Mining, and the benchmarks with open and sealed halves, on planted repositories.

use serde_json::{Value, json};

use crate::support::{GUARD, Scratch, operator, text};

/// File names whose hashes put them in each half.
const OPEN: &str = "split.cpp";
const SEALED: &str = "twin.cpp";

fn python(body: &str) -> String {
    let body: String = body.lines().map(|line| format!("    {line}\n")).collect();
    format!("import numpy as np\n\n\ndef pick(items, index):\n{body}    return launch(items, index)\n")
}

fn refuse(test: &str) -> String {
    format!("if {test}:\n    raise ValueError('bad')\n")
}

fn lines(bytes: Vec<u8>) -> Vec<Value> {
    String::from_utf8(bytes).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The pairs that `history --pairs` finds in `repo`.
fn mined(repo: &Scratch) -> Vec<Value> {
    repo.run("history --pairs .git/pairs.jsonl --name o/r").assert(0, "Found");
    lines(repo.read(".git/pairs.jsonl"))
}

/// Commits with a date of its own, and gives the commit's id.
fn commit_on(repo: &Scratch, date: &str, message: &str) -> String {
    repo.commit(message);
    let mut amend = std::process::Command::new("git");
    amend.current_dir(repo.root()).env("GIT_COMMITTER_DATE", format!("{date}T00:00:00Z"));
    amend.args("-c user.name=test -c user.email=test@example.invalid commit -q --amend --no-edit".split(' '));
    crate::support::run(&mut amend).assert(0, "");
    repo.git("rev-parse HEAD").trim().to_owned()
}

#[test]
fn reverts_and_relandings_are_no_fixes() {
    // For each: when the check was removed, the message that puts it back, and whether that is a fix.
    let cases = [
        ("2020-01-01", "Check the index", true),
        ("2020-01-01", "Revert \"Simplify\"", false),
        ("2020-01-01", "Reverts 0123456789abcdef", false),
        ("2020-01-01", "Back out \"Simplify\"", false),
        ("2020-01-01", "[Roll-forward] Check the index", false),
        ("2020-01-01", "Check the index (reland)", false),
        ("2020-05-20", "Check the index", false),
    ];
    for (removed_on, message, is_fix) in cases {
        let repo = Scratch::repo();
        commit_on(repo.write("lib/a.py", python(&refuse("index < 0"))), "2019-01-01", "Add");
        commit_on(repo.write("lib/a.py", python("")), removed_on, "Simplify");
        commit_on(repo.write("lib/a.py", python("log(items)")), "2020-05-25", "Log");
        commit_on(repo.write("lib/a.py", python(&(refuse("index < 0") + "log(items)"))), "2020-06-01", message);
        let fixes = repo.run("history -n 1 --format json").assert(0, "").json()["summary"]["fixes"].take();
        assert_eq!([fixes, json!(mined(&repo).len())], [usize::from(is_fix); 2], "{removed_on} {message}");
    }
}

#[test]
fn mining_reads_subjects_and_property_off_the_new_condition() {
    let cases = [
        ("", refuse("index < 0"), Some("index range missing")),
        (&*refuse("index < 0"), refuse("index < 0 or items.ndim != 1"), Some("items rank insufficient")),
        (&refuse("index > limit()"), refuse("index >= limit()"), Some("index range insufficient")),
        ("", format!("count = index + 1\n{}", refuse("count > np.LIMIT")), Some("index range missing")),
        ("assert index >= 0, 'bad'", refuse("index < 0"), None),
        (&refuse("index <= 0"), refuse("index < 0"), None),
        ("", "assert index is not None".into(), None),
        ("", refuse("index < 0") + "a = f(items)\nb = g(a)\nc = h(b)\nitems = k(c)", None),
    ]
    .map(|(before, after, expected)| (python(before), python(&after), expected));
    let new_parameter = (python(""), python(&refuse("mode < index")).replace("index):", "index, mode):"), None);
    for (before, after, expected) in cases.into_iter().chain([new_parameter]) {
        let repo = Scratch::repo();
        repo.write("a.py", before).commit("Add");
        repo.write("a.py", &after).commit("Change");
        let describe = |pair: &Value| {
            let subjects: Vec<&str> = pair["subjects"].as_array().unwrap().iter().map(text).collect();
            format!("{} {} {}", subjects.join(","), text(&pair["property"]), text(&pair["violation"]))
        };
        assert_eq!(mined(&repo).iter().map(describe).collect::<Vec<_>>(), Vec::from_iter(expected), "{after}");
    }
}

#[test]
fn one_change_is_mined_once() {
    let (repo, fork) = (Scratch::repo(), Scratch::repo());
    let twin = |guard| operator(guard).replace("part_size", "part_size_cuda");
    repo.write("a/op.cpp", operator("")).write("a/other.cpp", twin("")).write("examples/x.cpp", operator(""));
    repo.commit("Add");
    repo.write("examples/x.cpp", operator(GUARD)).commit("Fix an example");
    let fix = repo.write("a/op.cpp", operator(GUARD)).write("a/other.cpp", twin(GUARD)).commit("Fix");
    fork.write("b/op.cpp", operator("")).commit("Import");
    let copy = fork.write("b/op.cpp", operator(GUARD)).commit("Sync");
    assert_eq!(mined(&repo).len(), 1);
    let manifest = repo.path(".git/pairs.jsonl");
    for _ in 0..2 {
        fork.run(&format!("history --pairs {} --name o/fork", manifest.display())).assert(0, "added the 0");
    }
    let mut pairs = lines(repo.read(".git/pairs.jsonl"));
    pairs[0].as_object_mut().unwrap().remove("date").unwrap();
    let expected = json!({
        "repo": "o/r", "fix": fix, "path": "a/op.cpp", "function": "part_size", "before": [3, 5], "after": [3, 6],
        "subjects": ["parts"], "property": "range", "violation": "missing", "copies": [copy],
    });
    assert_eq!(pairs, [expected]);
    repo.run("history --pairs no/such/folder.jsonl --name o/r").assert(2, "cannot write");
    repo.write("notes.txt", "keep me").run("history --pairs notes.txt --name o/r").assert(2, "line 1 of the manifest");
    assert_eq!(repo.read("notes.txt"), b"keep me");
}

#[test]
fn mined_fixes_are_scored_and_the_sealed_half_shows_only_totals() {
    let (repo, work) = (Scratch::repo(), Scratch::folder());
    let secret = |guard| operator(guard).replace("part_size", "secret");
    repo.write(OPEN, operator("")).write(SEALED, secret("")).write("b.py", python("")).commit("Add");
    repo.write(OPEN, operator(GUARD)).commit("Fix");
    let sealed_fix = repo.write(SEALED, secret(GUARD)).commit("Fix");
    repo.write("b.py", python(&refuse("index > 7"))).commit("Fix");
    let pairs = mined(&repo);
    work.git(&format!("clone -q --bare {} o/r", repo.root().display()));
    let run = |pairs: &[Value], flags: &str| {
        let manifest: String = pairs.iter().map(|pair| format!("{pair}\n")).collect();
        work.write("pairs.jsonl", manifest).run(&format!("eval mined pairs.jsonl --clones .{flags}"))
    };
    let json = run(&pairs, " --format json").assert(0, "").json();
    let (all, none) = (json!({"count": 1, "of": 1, "percent": 100.0}), json!({"count": 0, "of": 1, "percent": 0.0}));
    assert_eq!(json["sealed"], json!({"caught": all, "errors": 0, "backwards": none}));
    assert_eq!(json["open"]["caught"], json!({"count": 1, "of": 2, "percent": 50.0}));
    assert_eq!(json["open"]["causes"], json!({"no use seen": 1}));
    let finding = &json["open"]["results"][0]["findings"][0];
    assert_eq!(json!([finding["rule"], finding["path"], finding["line"]]), json!(["zero-divisor", OPEN, 4]));
    assert!(run(&pairs, " --half open --format json").json().get("sealed").is_none());
    assert!(run(&pairs, " --half sealed --format json").json().get("open").is_none());

    // Not even a case that fails is shown.
    let with = |at: usize, key: &str, value: Value| {
        let mut pairs = pairs.clone();
        pairs[at][key] = value;
        pairs
    };
    for (pairs, status) in [(pairs.clone(), 0), (with(1, "before", json!([90, 99])), 3)] {
        for flags in ["", " --format json"] {
            let done = run(&pairs, flags);
            let output = format!("{}{}", done.assert(status, OPEN).stdout, done.stderr);
            assert!(["secret", SEALED, &sealed_fix[..10]].iter().all(|name| !output.contains(name)), "{output}");
        }
    }
    run(&with(0, "fix", json!("0123456789")), "").assert(3, "error (unknown revision");
    run(&with(0, "path", json!("c.cpp")), " --allow-incomplete").assert(0, "there is no source file c.cpp");
    run(&with(0, "subjects", json!(["self"])), "").assert(0, "missed (wrong subject)");
    run(&with(0, "property", json!("dtype")), "").assert(0, "missed (wrong property)");
    run(&with(0, "property", json!("colour")), "").assert(2, "line 1 of the manifest");
    work.run("eval mined absent.jsonl --clones .").assert(2, "cannot read absent.jsonl");

    // A fix that the rules were developed on is never sealed, and neither is a copy of it.
    let developed: Value =
        serde_json::from_str(include_str!("../../eval/fix-pairs.jsonl").lines().next().unwrap()).unwrap();
    let json = run(&with(1, "copies", json!([developed["fix"]])), " --format json").json();
    assert_eq!([&json["open"]["caught"]["of"], &json["sealed"]["caught"]["of"]], [3, 0]);
}

#[test]
fn release_pairs_are_scored_on_two_folders() {
    let work = Scratch::folder();
    let pair = json!({
        "library": "lib", "old": "1.0", "new": "2.0", "path": SEALED, "function": "part_size",
        "before": [3, 5], "after": [3, 6], "subjects": ["parts"], "property": "zero",
    });
    work.write("pairs.jsonl", pair.to_string()).write(&format!("src/lib-1.0/{SEALED}"), operator(""));
    let run = || work.run("eval releases pairs.jsonl --sources src --format json");
    run().assert(2, "the source of lib-2.0 is missing");
    work.write("src/lib-2.0/other.cpp", "");
    run().assert(3, "there is no source file");
    work.write(&format!("src/lib-2.0/{SEALED}"), operator("\n"));
    assert_eq!(run().assert(0, "").json()["open"]["causes"], json!({"reported on both sides": 1}));
    work.write(&format!("src/lib-2.0/{SEALED}"), operator(GUARD));
    for (old, cause) in [("  TORCH_CHECK(parts != 0);", "proven safe"), ("  validate_parts(parts);", "unknown: a call")]
    {
        work.write(&format!("src/lib-1.0/{SEALED}"), operator(old));
        run().assert(0, &format!("\"cause\": \"{cause}"));
    }
    work.write(&format!("src/lib-1.0/{SEALED}"), operator(""));
    let json = run().json();
    assert_eq!(json["open"]["caught"], json!({"count": 1, "of": 1, "percent": 100.0}));
    assert!(json.get("sealed").is_none());
    work.run("eval releases --sources src").assert(2, "the source of pytorch-1.13.1 is missing");
}

#[test]
fn a_deleted_check_is_asked_for_again() {
    let (repo, work) = (Scratch::repo(), Scratch::folder());
    let helper = format!("static void check_parts(int64_t parts) {{\n{GUARD}}}\n\nint64_t part_size");
    let others = "  check_parts(parts);\n  if (self.dim() > 4) TORCH_CHECK(self.is_pinned(), \"é\"); else log();\n  \
        TORCH_CHECK(!self.is_sparse(), \"sparse is not supported\");\n  DCHECK(self.dim() >= 0);\n";
    repo.write(&format!("lib/{OPEN}"), operator(others).replace("int64_t part_size", &helper));
    repo.write(&format!("lib/{SEALED}"), operator(GUARD).replace("part_size", "secret"));
    let nested =
        "if items:\n    if index > 7:\n        raise ValueError(index)\nelif index > 8:\n    raise ValueError(index)";
    repo.write("lib/b.py", python(nested)).write("lib/tests/b.cpp", operator(GUARD)).write("c.cpp", operator(GUARD));
    repo.commit("Add");
    work.git(&format!("clone -q --bare {} bare", repo.root().display()));

    let json = repo.run("eval deleted --repo . lib --format json").assert(0, "").json();
    assert_eq!(json["sealed"], json!({"caught": {"count": 1, "of": 1, "percent": 100.0}, "errors": 0}));
    let results = json["open"]["results"].as_array().unwrap();
    let caught: Vec<_> = results.iter().map(|it| (text(&it["function"]), it["caught"] == true)).collect();
    assert_eq!(caught, [("pick", false), ("pick", false), ("check_parts", true), ("part_size", false)]);
    assert_eq!(results[2]["findings"][0]["function"], "part_size");
    for same in ["--repo bare lib", "--repo bare lib --rev main --whole-files"] {
        assert_eq!(work.run(&format!("eval deleted {same} --format json")).json(), json, "{same}");
    }
    let printed = repo.run("eval deleted --repo . lib");
    assert!(!printed.assert(0, "Causes of the open misses").stdout.contains("secret"));

    let sample = |seed: usize| repo.run(&format!("eval deleted --repo . --cases 3 --seed {seed} --format json")).json();
    assert_eq!([&sample(1)["cases"], &sample(1)["checks"]], [3, 6]);
    assert!(sample(1) == sample(1) && (2..6).any(|seed| sample(seed) != sample(1)));
    repo.run("eval deleted --repo absent").assert(2, "cannot open absent");
    repo.run("eval deleted --repo . absent").assert(2, "there is no file or folder `absent`");
    repo.write("d.py", python("")).run("eval deleted --repo . d.py").assert(2, "there are no checks to delete");
}

#[test]
fn noise_draws_fresh_commits_in_the_manifests_proportions() {
    let (work, mut manifest, mut fresh) = (Scratch::folder(), String::new(), vec![]);
    for (name, listed) in [("o/a", 2), ("o/b", 1)] {
        let repo = Scratch::repo();
        repo.write("op.py", python("")).commit("Add");
        repo.write("notes.md", name).write("tests/test_op.py", "x = 1\n").commit("No library code");
        for number in 0..listed + 4 {
            let commit = repo.write("op.py", python(&format!("log('{name}', {number})"))).commit("Change");
            match number < listed {
                true => manifest += &format!("{}\n", json!({"repo": name, "commit": commit, "family": name})),
                false => fresh.push(commit),
            }
        }
        work.git(&format!("clone -q --bare {} {name}", repo.root().display()));
    }
    let run = |flags: &str| work.write("m.jsonl", &manifest).run(&format!("eval noise m.jsonl --clones . {flags}"));
    let draw = |seed: usize| {
        let json = run(&format!("--draw 6 --seed {seed} --format json")).assert(0, "").json();
        assert_eq!(["o/a", "o/b"].map(|name| &json["by_family"][name]["blocked"]["of"]), [4, 2]);
        json["results"].as_array().unwrap().iter().map(|it| text(&it["commit"]).to_owned()).collect::<Vec<_>>()
    };
    assert!(draw(1).iter().all(|commit| fresh.contains(commit)));
    assert!(draw(1) == draw(1) && (2..6).any(|seed| draw(seed) != draw(1)));
    run("--draw 9").assert(2, "o/a has only 4 fresh commits");
}
