//! The formats of a report. After an intended change, `INSTA_UPDATE=always cargo test` rewrites the snapshots.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::endpoint::{Response, Server, assert_holds};
use crate::support::{GUARD, Run, Scratch, operator, program, run, text};

fn dropped() -> Scratch {
    let repo = Scratch::repo();
    repo.write("ops/a b,é.cpp", operator(GUARD)).commit("Add");
    repo.write("ops/a b,é.cpp", operator("")).commit("Drop");
    repo
}

fn scan(repo: &Scratch, format: &str) -> Run {
    repo.run(&format!("scan --no-precedents --format {format}"))
}

/// `count` operators in one file, each of which lacks a check.
fn operators(count: usize) -> String {
    (0..count).map(|at| operator("").replace("part_size", &format!("part_size{at}"))).collect()
}

fn with_lines_replaced(source: &str, first: &Value, last: &Value, new: &Value) -> String {
    let mut lines: Vec<&str> = source.lines().collect();
    lines.splice(first.as_u64().unwrap() as usize - 1..last.as_u64().unwrap() as usize, [text(new)]);
    lines.join("\n") + "\n"
}

#[test]
fn one_run_writes_every_format_and_each_carries_the_finding() {
    let (repo, formats) =
        (dropped(), ["text", "json", "sarif", "github", "gitlab", "rdjson", "markdown", "lintrunner", "patch", "html"]);
    let outputs = formats.map(|format| format!(" --output {format}=.git/{format}")).concat();
    repo.run(&format!("scan --no-precedents{outputs}")).assert(1, "zero-divisor");
    let written = |format: &str| String::from_utf8(repo.read(&format!(".git/{format}"))).unwrap();
    for format in formats {
        assert_eq!(
            scan(&repo, format).assert(i32::from(format != "lintrunner"), "").stdout,
            written(format),
            "{format}"
        );
    }
    let parsed = |format| serde_json::from_str::<Value>(&written(format)).unwrap();
    let (result, diagnostic) = (&parsed("sarif")["runs"][0]["results"][0], &parsed("rdjson")["diagnostics"][0]);
    let commit = repo.git("rev-parse HEAD");
    let stable = |text: String| text.replace(commit.trim(), "COMMIT").replace(&commit[..10], "COMMIT");
    // The rest of SARIF is the pages of the rules, and most of the HTML is its style and script.
    insta::assert_snapshot!("sarif", stable(format!("{result:#}")));
    for format in formats.into_iter().filter(|format| !["sarif", "html"].contains(format)) {
        insta::assert_snapshot!(format, stable(written(format)));
    }

    // Each form of the fix gives the same file.
    repo.git("apply .git/patch");
    let (fixed, old) = (String::from_utf8(repo.read("ops/a b,é.cpp")).unwrap(), operator(""));
    let (replacement, suggestion) =
        (&result["fixes"][0]["artifactChanges"][0]["replacements"][0], &diagnostic["suggestions"][0]);
    let (region, range) = (&replacement["deletedRegion"], &suggestion["range"]);
    assert!(fixed.contains("TORCH_CHECK") && parsed("lintrunner")["replacement"] == fixed);
    assert_eq!(
        with_lines_replaced(&old, &region["startLine"], &region["endLine"], &replacement["insertedContent"]["text"]),
        fixed
    );
    assert_eq!(with_lines_replaced(&old, &range["start"]["line"], &range["end"]["line"], &suggestion["text"]), fixed);
}

#[test]
fn no_format_shows_a_review_that_was_not_done_as_clean() {
    let repo = Scratch::repo();
    repo.write("op.cpp", b"\0\0").commit("Add");
    for (format, says) in [
        ("sarif", "\"executionSuccessful\": false"),
        ("github", "::error file=op.cpp"),
        ("gitlab", "incomplete"),
        ("rdjson", "ERROR"),
        ("markdown", "is incomplete"),
        ("html", "is incomplete"),
    ] {
        assert_holds(&scan(&repo, format).assert(3, "").stdout, &[says]);
    }
    assert_eq!(scan(&repo, "lintrunner").assert(0, "").json()["name"], "incomplete");
    scan(&repo, "patch").assert(3, "INCOMPLETE");

    assert_eq!(scan(&repo, "lintrunner nowhere").assert(0, "unknown revision").json()["severity"], "error");
    repo.write("old.sarif", "{}");
    scan(&repo, "github nowhere --output sarif=old.sarif --output markdown=summary")
        .assert(2, "::error title=tensorguard could not run");
    assert!(repo.read("old.sarif").is_empty() && repo.read("summary").starts_with(b"## TensorGuard: could not run"));
    for format in ["github", "markdown", "sarif", "gitlab", "html"] {
        scan(&repo, &format!("{format} HEAD..HEAD")).assert(0, "which is an empty range");
    }
    scan(&repo, "text --output sarif=absent/x").assert(2, "cannot write absent/x");
    repo.run("explain --format sarif").assert(2, "use --format text or json");
}

#[test]
fn formats_keep_to_their_readers_limits() {
    let repo = Scratch::repo();
    repo.write("op.cpp", operators(12)).commit("Add");
    let github = scan(&repo, "github").stdout;
    assert_eq!((github.matches("::error ").count(), github.matches("high[zero-divisor]").count()), (10, 12));
    let message = scan(&repo, "lintrunner").json();
    assert_eq!(text(&message["replacement"]).matches("TORCH_CHECK").count(), 12);
    assert_eq!(scan(&repo, "lintrunner --fail-on never").stdout, "");

    let repo = dropped();
    for guard in [GUARD, ""] {
        repo.write("ops/a b,é.cpp", operator(guard)).commit("Again");
    }
    let issues = scan(&repo, "gitlab HEAD~3..HEAD").json();
    assert!(issues[1]["fingerprint"].is_string() && issues[0]["fingerprint"] != issues[1]["fingerprint"]);
}

#[cfg(unix)]
#[test]
fn source_text_stays_text() {
    let (repo, path) = (Scratch::repo(), "x\n::stop-commands::y/<img src=x>[a](b) @all.cpp");
    repo.write(path, operator("").replace("/ parts;", "/ parts; /* </pre><script>x</script> ``` ##[error]z */"))
        .commit("Add");
    let github = scan(&repo, "github").stdout;
    assert!(
        github.lines().filter(|line| line.trim_start().starts_with("::")).count() == 1 && !github.contains("##["),
        "{github}"
    );
    let html = scan(&repo, "html").stdout;
    assert!(html.matches("<script>").count() == 1 && !html.contains("<img") && html.contains("&lt;script&gt;"));
    let markdown = scan(&repo, "markdown").stdout;
    assert_holds(&markdown, &["\\<img src=x\\>\\[a\\](b) \\@&#8203;all.cpp", "````\n  return self.numel()"]);
    repo.write(".git/fix", scan(&repo, "patch").stdout).git("apply .git/fix");
    repo.review("audit").assert(0, "");
}

#[test]
fn what_a_model_wrote_is_labelled_in_every_format() {
    let repo = dropped();
    let server = Server::start(|_| {
        Response::answer(
            json!({"bugs": [], "violation": "missing", "element": "edge_case", "symptom": "program_crash", "explanation": "Because of the moon."}),
        )
    });
    for format in ["text", "sarif", "github", "rdjson", "markdown", "lintrunner", "html"] {
        let output = scan(&repo, &format!("{format} {}", server.flags())).stdout;
        let before = &output[..output.find("Because of the moon").unwrap_or_else(|| panic!("{output}"))];
        assert!(before[before.rfind("root cause").expect(&output)..].contains("written by a model"), "{format}");
    }
}

#[test]
fn it_behaves_in_a_shell() {
    let repo = Scratch::repo();
    repo.write("op.cpp", operators(3));
    let audit = || {
        let mut command: Command = program(repo.root());
        command.args(["audit", "--no-precedents"]).env_remove("NO_COLOR");
        command
    };
    assert!(run(audit().env("CLICOLOR_FORCE", "1")).stdout.contains('\x1b'));
    assert!(!run(audit().env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1")).stdout.contains('\x1b'));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let closed = audit().stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((closed.status.code(), closed.stderr), (Some(1), vec![]));
    for shell in ["bash", "zsh", "fish"] {
        repo.run(&format!("completions {shell}")).assert(0, "write-baseline");
    }
}
