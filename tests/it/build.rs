//! Building an index: its stages, its sources, several workers, and kills.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::{GUARD, Scratch, operator, program, run, set_up_retrieval, text};

#[path = "../../src/index/store/loopback.rs"]
mod loopback;

/// A repository of `commits` commits of two files each, every tenth with a checker fix.
fn history(commits: usize) -> Scratch {
    set_up_retrieval();
    let (repo, mut stream) = (Scratch::repo(), String::new());
    let data = |text: &str| format!("data {}\n{text}\n", text.len());
    for at in 0..commits {
        let word: String = [at / 26, at % 26].map(|letter| char::from(b'a' + letter as u8)).iter().collect();
        let (subject, code) = match at % 10 {
            9 => (format!("Fix a division by zero in q{word}"), operator(GUARD)),
            other => (format!("Note q{word}"), format!("{}// {other}\n", operator(""))),
        };
        stream += &format!(
            "commit refs/heads/made\ncommitter test <test@example.invalid> {} +0000\n{}",
            1_600_000_000 + at * 86_400,
            data(&subject)
        );
        stream += &format!("M 644 inline op{}.cpp\n{}M 644 inline notes.txt\n{}", at / 10, data(&code), data(&word));
    }
    let mut git = Command::new("git")
        .args(["fast-import", "--quiet"])
        .current_dir(repo.root())
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    git.stdin.take().unwrap().write_all(stream.as_bytes()).unwrap();
    assert!(git.wait().unwrap().success());
    repo.git("checkout -q made");
    repo
}

fn index(repo: &Scratch, command: &str, place: &str) -> Value {
    repo.run(&format!("index {command} --index {place} --format json")).assert(0, "").json()
}

fn exported(repo: &Scratch, place: &str) -> String {
    index(repo, "export .git/export.jsonl", place);
    String::from_utf8(repo.read(".git/export.jsonl")).unwrap()
}

#[test]
fn checker_only_stops_early_and_the_index_answers_all_the_same() {
    let repo = history(20);
    let early = index(&repo, "build --checker-only", ".git/i");
    assert_eq!([&early["changes"], &early["checker_related_embedded"], &early["embedded"]], [40, 2, 2]);
    repo.run("index status --index .git/i").assert(0, "2 of 2 checker-related, 0 of 38 others");
    let best = || index(&repo, "search qac --top 3", ".git/i")["results"].clone();
    let before = best();
    assert_eq!(before[0]["subject"], "Note qac");

    let late = index(&repo, "build", ".git/i");
    assert_eq!([&late["build"]["added"], &late["build"]["already_indexed"], &late["build"]["embedded"]], [0, 40, 38]);
    assert_eq!(best()[0]["commit"], before[0]["commit"]);
    let commits: std::collections::HashSet<String> =
        best().as_array().unwrap().iter().map(|hit| hit["commit"].to_string()).collect();
    assert_eq!(commits.len(), 3, "a commit is given once");
}

#[test]
fn after_a_force_push_only_the_new_commits_are_added() {
    let repo = history(10);
    index(&repo, "build", ".git/i");
    repo.git("reset -q --soft HEAD~1");
    let rewritten = repo.commit("Fix a division by zero in qaj");
    let built = &index(&repo, "build", ".git/i")["build"];
    assert_eq!([&built["added"], &built["already_indexed"], &built["embedded"]], [2, 18, 2]);
    let results = index(&repo, "search division --checker-fixes", ".git/i")["results"].clone();
    assert_eq!(results.as_array().unwrap().iter().map(|hit| text(&hit["commit"])).collect::<Vec<_>>(), [rewritten]);
}

#[test]
fn what_a_partial_clone_lacked_is_added_when_it_is_there() {
    set_up_retrieval();
    let repo = Scratch::repo();
    repo.write("a.txt", "one\n").write("b.txt", "two\n").commit("Add two");
    let blob = repo.git("rev-parse HEAD:a.txt");
    let object = repo.path(&format!(".git/objects/{}/{}", &blob[..2], blob[2..].trim()));
    std::fs::rename(&object, repo.path(".git/away")).unwrap();
    repo.run("index build --index .git/i").assert(0, "1 could not be read");
    std::fs::rename(repo.path(".git/away"), object).unwrap();
    let status = index(&repo, "build", ".git/i");
    assert_eq!([&status["build"]["added"], &status["changes"], &status["commits"]], [1, 2, 1]);
}

#[test]
fn a_corpus_is_cloned_and_indexed_over_its_dates() {
    let (old, live, scratch) = (history(10), Scratch::repo(), Scratch::folder());
    live.write("a.txt", "one\n").commit("Begin");
    let corpus = format!(
        "\u{feff}version = 1\n[[repository]]\nname = 'a/old'\nurl = 'file://{}'\nsince = 2020-09-14\nuntil = '2020-09-16'\n\
         [[repository]]\nname = 'b/live'\nurl = '{}'\n",
        old.root().display(),
        live.root().display()
    );
    let build = |corpus: &str| {
        scratch
            .write("c.toml", corpus.replace('\n', "\r\n"))
            .run("index build --corpus c.toml --clones clones --index i")
    };
    build(&corpus).assert(0, "7 changes of 4 commits");
    live.write("a.txt", "two\n").commit("Go on");
    build(&corpus).assert(0, "1 change added");
    let sources =
        ["qac", "Begin"].map(|word| index(&scratch, &format!("search {word}"), "i")["results"][0]["source"].clone());
    assert_eq!(sources, ["a/old", "b/live"]);

    build(&corpus.replace("until", "untill")).assert(2, "line 6: unknown field `untill`");
    build(&corpus.replace("version = 1", "version = 2")).assert(2, "format 2");
    build(&corpus.replace("a/old", "../old")).assert(2, "OWNER/NAME");
    build(&corpus.replace("a/old", "a/gone").replace("file://", "file:///gone")).assert(2, "cannot clone a/gone");
    assert!(!scratch.path("clones/a/gone").exists());
}

#[test]
fn workers_fill_one_server_with_what_one_build_puts_in_a_folder() {
    let (repo, url) = (history(20), loopback::Loopback::default().serve());
    let added: u64 = std::thread::scope(|scope| {
        let (repo, url) = (&repo, &url);
        let workers = [1, 2, 3]
            .map(|part| scope.spawn(move || index(repo, &format!("build --shard {part}/3 --server-shards 2"), url)));
        workers.map(|worker| worker.join().unwrap()["build"]["added"].as_u64().unwrap()).iter().sum()
    });
    assert_eq!(added, 40);
    index(&repo, "build", ".git/whole");
    // A server that does not round its vectors differs from a folder until they have been through one.
    repo.write(".git/moved.jsonl", format!("\u{feff}{}\n", exported(&repo, &url)).replace('\n', "\r\n"));
    assert_eq!(index(&repo, "import .git/moved.jsonl", ".git/moved")["import"]["added"], 40);
    assert!(exported(&repo, ".git/moved") == exported(&repo, ".git/whole"));
    let best = |place| {
        index(&repo, "search division --top 2", place)["results"]
            .as_array()
            .unwrap()
            .iter()
            .map(|hit| hit["commit"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(best(&url), best(".git/whole"));

    let guarded = loopback::Loopback { api_key: Some("letmein"), ..Default::default() }.serve();
    let status =
        |key| run(program(repo.root()).args(["index", "status", "--index", &guarded]).env("QDRANT_API_KEY", key));
    status("letmein\n").assert(0, "No index");
    status("other").assert(2, "QDRANT_API_KEY");
    repo.run("index build --shard 4/3").assert(2, "I at most N");
    repo.run("index build --index .git/whole --server-shards 2").assert(2, "a folder has no shards");
}

#[test]
fn a_bad_export_is_refused_before_anything_is_written() {
    let repo = history(4);
    index(&repo, "build", ".git/i");
    let whole = exported(&repo, ".git/i");
    for (content, says) in [
        (whole.lines().take(5).collect::<Vec<_>>().join("\n"), "4 of its 8 changes"),
        (whole[..whole.len() - 40].to_owned(), "line 9"),
        (whole.replacen("\"dense\":\"", "\"dense\":\"AAAA", 1), "line 2 has a damaged vector"),
        (whole.replacen("\"version\":1", "\"version\":2", 1), "format 2"),
        (whole.replacen("MiniLM", "Other", 1), "Other"),
        ("x".repeat(2 << 20), "limit of 1 MiB"),
        ("{}".to_owned(), "no export"),
        (String::new(), "it is empty"),
    ] {
        repo.write(".git/bad.jsonl", content).run("index import .git/bad.jsonl --index .git/untouched").assert(2, says);
    }
    assert!(!repo.path(".git/untouched").exists());
    repo.write(".git/bad.jsonl", whole.replacen("int8", "fp32", 1));
    repo.run("index import .git/bad.jsonl --index .git/i").assert(2, "in int8, not fp32");
}

#[test]
fn a_device_or_a_precision_that_cannot_be_had_is_an_error() {
    let repo = history(2);
    let mut no_gpu = program(repo.root());
    run(no_gpu.args("index build --device cuda --index .git/i".split(' ')).env("CUDA_VISIBLE_DEVICES", "-1"))
        .assert(2, "cannot use CUDA")
        .assert(2, "onnxruntime-gpu");
    assert!(!repo.path(".git/i").exists());
    assert_eq!(index(&repo, "build --device cpu", ".git/i")["precision"], "int8");
    repo.run("index build --device cuda --index .git/i").assert(2, "which CUDA does not run");
    repo.run("index build --precision fp32 --index .git/i").assert(2, "in int8, not fp32");
    index(&repo, "build --precision fp32 --rev HEAD~1", ".git/full");
    assert_eq!(index(&repo, "build", ".git/full")["precision"], "fp32");
    let score = |place| index(&repo, "search qab", place)["results"][0]["score"].as_f64().unwrap();
    assert!((score(".git/i") - score(".git/full")).abs() < 0.05);
}

#[test]
fn killed_builds_end_with_the_same_content_and_scans_run_all_along() {
    let (repo, started) = (history(150), Instant::now());
    index(&repo, "build --checkpoint 0", ".git/unbroken");
    let (duration, mut random) = (started.elapsed(), fastrand::Rng::with_seed(5));
    let start = || {
        let mut build = program(repo.root());
        build
            .args("index build --checkpoint 0 --index .git/i".split(' '))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    for _ in 0..8 {
        let mut build = start();
        std::thread::sleep(duration.mul_f64(random.f64() / 4.0));
        build.kill().and_then(|()| build.wait()).unwrap();
    }
    repo.write("new.cpp", operator(""));
    let mut builds = [start(), start()];
    std::thread::scope(|scope| {
        for scan in [(); 8].map(|()| scope.spawn(|| repo.run("scan --index .git/i --format json"))) {
            let scan = scan.join().unwrap();
            assert!(
                scan.findings()[0]["precedents"] != json!([]) && !scan.stdout.contains("precedents are off"),
                "{}",
                scan.stdout
            );
        }
    });
    assert!(builds.iter_mut().all(|build| build.wait().unwrap().success()));
    assert!(exported(&repo, ".git/i") == exported(&repo, ".git/unbroken"));
    index(&repo, "build", ".git/i");
    let listed: Value = serde_json::from_slice(&repo.read(".git/i/format.json")).unwrap();
    assert_eq!(repo.path(".git/i/parts").read_dir().unwrap().count(), listed["parts"].as_array().unwrap().len());
}

#[test]
fn the_evaluations_count_what_is_found_and_what_is_not() {
    let (repo, scratch) = (history(30), Scratch::folder());
    let case = |revision: &str, summary| json!({"repo": "a/b", "fix": repo.git(&format!("rev-parse {revision}")).trim(), "summary": summary});
    scratch.write(
        "cases.jsonl",
        format!(
            "{}\n{}\n",
            case("HEAD~10", "A zero divisor in qat."),
            case("HEAD~29", "Division by zero in qbd, qbc, qbb, qba or qaz.")
        ),
    );
    scratch.git(&format!("clone -q --bare {} clones/a/b", repo.root().display()));
    let retrieval =
        |flags: &str| scratch.run(&format!("eval retrieval cases.jsonl --clones clones --indexes i {flags}"));
    let scored = retrieval("--repos a/b --format json").assert(0, "").json();
    assert_eq!(
        [&scored["recall"]["hybrid"]["all"]["percent"], &scored["recall"]["bm25"]["a/b"]["percent"]],
        [50.0, 50.0]
    );
    assert_eq!(scored["cases"][0]["ranks"]["hybrid"], 1);
    retrieval("--repos c/d").assert(2, "no case of `c/d`");
    let searched = scratch.run("eval search cases.jsonl --index i/a+b --format json").assert(0, "").json();
    assert_eq!(searched["recall_at_10"], json!({"count": 20, "of": 20, "percent": 100.0}));
}

#[cfg(unix)]
#[test]
fn a_file_that_becomes_a_link_and_a_clone_without_trees_are_indexed() {
    let repo = history(2);
    std::fs::remove_file(repo.path("notes.txt")).unwrap();
    std::os::unix::fs::symlink("op0.cpp", repo.path("notes.txt")).unwrap();
    repo.commit("Link the notes");
    assert_eq!(index(&repo, "build", ".git/i")["changes"], 5);
    repo.git("config uploadpack.allowFilter true");
    repo.git(&format!("clone -q --bare --filter=tree:0 file://{} .git/treeless", repo.root().display()));
    repo.run("index build --repo .git/treeless --index .git/j").assert(0, "3 could not be read");
}

#[test]
fn no_secret_of_a_server_is_shown() {
    let (scratch, url) = (Scratch::folder(), loopback::Loopback::default().serve());
    let with_secrets = format!("{}/?key=secret-2", url.replace("http://", "HTTP://user:secret-1@"));
    let status = |key| {
        run(program(scratch.root()).args(["index", "status", "--index", &with_secrets]).env("QDRANT_API_KEY", key))
    };
    for (run, exit, says) in [(status(""), 0, url.as_str()), (status("secret-3\nmore"), 2, "no key has")] {
        assert!(!format!("{}{}", run.assert(exit, says).stdout, run.stderr).contains("secret-"));
    }
}
