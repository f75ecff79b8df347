//! Files, patches and clones as people have them all give the finding that a clean one gives.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{GUARD, Run, Scratch, operator, program, run};

const PATH: &str = "src/op.cpp";

#[track_caller]
fn gist(run: &Run) -> Value {
    let gist = |finding: &Value| {
        json!([
            finding["rule"],
            finding["confidence"],
            finding["line"],
            finding["message"],
            finding["notes"],
            finding["fix"]["checked"]
        ])
    };
    run.assert(1, "\"complete\": true").findings().iter().map(gist).collect()
}

fn dropped(path: &str, save: impl Fn(String) -> Vec<u8>) -> Scratch {
    let repo = Scratch::repo();
    let source = |guard| save(operator(guard).replace("h>\n\n", "h>\n// café\n"));
    repo.write(path, source(GUARD)).commit("Add");
    repo.write(path, source("")).commit("Drop the check\n\n--- not a header\n");
    repo
}

fn clean() -> Value {
    gist(&dropped(PATH, String::into_bytes).review("scan"))
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|c| u8::try_from(c).unwrap()).collect()
}

fn output(repo: &Scratch, program: &str, arguments: &str) -> Vec<u8> {
    Command::new(program).args(arguments.split(' ')).current_dir(repo.root()).output().unwrap().stdout
}

#[test]
fn source_files() {
    let clean = clean();
    let forms: [fn(String) -> Vec<u8>; 5] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| utf16(&text),
        |text| latin1(&text),
        |text| text.trim_end().into(),
    ];
    for (form, save) in forms.into_iter().enumerate() {
        let repo = dropped(PATH, save);
        assert_eq!(gist(&repo.review("scan")), clean, "form {form}");
        let diff = repo.write(".git/p", output(&repo, "git", "diff -U99 HEAD~1")).review("scan --diff .git/p");
        if repo.read(PATH).contains(&0) {
            diff.assert(3, "has it as binary");
        } else {
            assert_eq!(gist(&diff), clean, "form {form}");
        }
    }
}

#[test]
fn patches() {
    let (clean, repo) = (clean(), dropped(PATH, String::into_bytes));
    let plain = repo.git("diff HEAD~1");
    for (side, revision) in [("old", "HEAD~1"), ("new", "HEAD")] {
        repo.write(&format!(".git/{side}/{PATH}"), repo.git(&format!("show {revision}:{PATH}")));
    }
    let compared = String::from_utf8(output(&repo, "diff", "-ru .git/old .git/new")).unwrap().replace(".git/", "");
    let stripped: String = plain.lines().map(|line| format!("{}\n", line.trim_end())).collect();
    let forms: [Vec<u8>; 11] = [
        plain.replace('\n', "\r\n").into(),
        format!("\u{feff}{plain}").into(),
        utf16(&plain),
        // As PowerShell saves what it took for the console's code page.
        utf16(&plain.replace('é', "├⌐")),
        latin1(&plain),
        plain.trim_end().into(),
        stripped.into(),
        repo.git("diff --color=always HEAD~1").into(),
        repo.git("diff --no-prefix HEAD~1").into(),
        repo.git("format-patch --stdout -1").into(),
        compared.into(),
    ];
    for checkout in ["HEAD", "HEAD~1"] {
        repo.git(&format!("checkout -q {checkout}"));
        for (form, patch) in forms.iter().enumerate() {
            assert_eq!(
                gist(&repo.write(".git/p", patch).review("scan --diff .git/p")),
                clean,
                "form {form} at {checkout}"
            );
        }
    }
}

#[test]
fn a_mailbox_is_one_net_change() {
    let (clean, repo) = (clean(), dropped(PATH, String::into_bytes));
    let source = String::from_utf8(repo.read(PATH)).unwrap();
    repo.write(PATH, source.replace("TORCH_LIBRARY(demo", "TORCH_LIBRARY(other")).commit("Rename");
    repo.write(PATH, source.replace("TORCH_LIBRARY(demo", "TORCH_LIBRARY(third")).commit("Rename again");
    repo.write(".git/p", repo.git("format-patch --stdout -3"));
    for checkout in ["HEAD", "HEAD~3"] {
        repo.git(&format!("checkout -q {checkout}"));
        assert_eq!(gist(&repo.review("scan --diff .git/p")), clean, "at {checkout}");
    }
}

#[test]
fn paths_that_git_quotes() {
    let clean = clean();
    for path in ["naïve/算子.cpp", "with space/o p.cpp", "quo\"te.cpp"] {
        let repo = dropped(path, String::into_bytes);
        for scan in [repo.review("scan"), repo.write(".git/p", repo.git("diff HEAD~1")).review("scan --diff .git/p")] {
            assert_eq!((gist(&scan), &scan.findings()[0]["path"]), (clean.clone(), &json!(path)));
        }
    }
}

#[test]
fn work_trees_partial_clones_submodules_and_subfolders() {
    let (clean, origin, outer) = (clean(), dropped(PATH, String::into_bytes), Scratch::repo());
    let url = format!("file://{}", origin.root().display());
    origin.git("config uploadpack.allowFilter true");
    origin.git(&format!("worktree add -q {}", outer.path("linked").display()));
    outer.git(&format!("-c protocol.file.allow=always submodule add -q {url} module"));
    for (name, filter) in [("blobless", "blob:none"), ("treeless", "tree:0"), ("offline", "blob:none")] {
        outer.git(&format!("clone -q --filter={filter} {url} {name}"));
    }
    let scan = |folder: &str, offline: &str| {
        run(program(&outer.path(folder))
            .args("scan --no-precedents --format json".split(' '))
            .env("TENSORGUARD_OFFLINE", offline))
    };
    for folder in ["linked", "module", "module/src", "blobless", "treeless"] {
        let scan = scan(folder, "");
        assert_eq!((gist(&scan), &scan.findings()[0]["path"]), (clean.clone(), &json!(PATH)), "{folder}");
    }
    scan("offline", "1").assert(1, "a lost check would not be seen").assert(1, "\"complete\": false");
}

#[cfg(unix)]
#[test]
fn a_patch_cannot_reach_out_of_the_repository() {
    let (outside, repo) = (dropped(PATH, String::into_bytes), Scratch::repo());
    std::os::unix::fs::symlink(outside.path("src"), repo.path("src")).unwrap();
    let patch = outside.git("diff HEAD~1");
    for path in [PATH, "../op.cpp", ".git/op.cpp"] {
        repo.write("p", patch.replace(PATH, path)).review("scan --diff p --fix").assert(2, "outside the repository");
    }
}
