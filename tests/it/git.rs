//! Repositories in git's other formats and layouts, and the variables that git sets for its hooks.

use std::path::Path;

use crate::support::{GUARD, Run, Scratch, operator, program, run};

const FLAGGED: [&str; 1] = ["zero-divisor high"];

fn review(folder: &Path, arguments: &str, variables: &[(&str, &Path)]) -> Run {
    let mut command = program(folder);
    command.args(arguments.split(' ')).args(["--no-precedents", "--format", "json"]);
    run(command.env("GIT_CONFIG_GLOBAL", "/dev/null").envs(variables.iter().copied()))
}

#[track_caller]
fn assert_blocks(run: Run) {
    assert_eq!(run.assert(1, "").rules(), FLAGGED);
    assert_eq!(run.json()["summary"]["files"], 1);
}

/// A repository whose branch `base` has a check in `ops/op.cpp`, and an old bug in another folder.
fn guarded(init: &str) -> Scratch {
    let repo = Scratch::folder();
    repo.git(&format!("init -q -b main{init}"));
    repo.write("ops/op.cpp", operator(GUARD))
        .write("far/old.cpp", operator("").replace("part_size", "old"))
        .commit("Add");
    repo.git("branch base");
    repo
}

/// Drops the check, and follows that change from the disk through the index into the history.
#[track_caller]
fn assert_every_stage_blocks(repo: &Scratch, folder: &Path, variables: &[(&str, &Path)]) {
    let review = |arguments| review(folder, arguments, variables);
    review("scan --staged").assert(0, "\"files\": 0");
    // Only the file's time changes.
    repo.write("ops/op.cpp", operator(GUARD));
    review("check ops/op.cpp").assert(0, "audited whole");

    repo.write("ops/op.cpp", operator(""));
    assert_blocks(review("scan"));
    assert_blocks(review("check ops/op.cpp"));
    review("scan --staged").assert(0, "\"files\": 0");
    repo.git("add ops/op.cpp");
    assert_blocks(review("scan --staged"));
    repo.git("commit -qm Drop");
    for arguments in
        ["scan", "scan HEAD", "scan base..main", "scan base...", "check --base base ops/op.cpp", "audit ops --rev main"]
    {
        assert_blocks(review(arguments));
    }
    review("scan absent").assert(2, "unknown revision `absent`");

    repo.git("mv ops/op.cpp ops/renamed.cpp");
    review("scan --staged").assert(0, "\"files\": 1");
    repo.git("commit -qm Rename");
    repo.write("ops/new file.cpp", operator("").replace("part_size", "fresh"));
    assert_blocks(review("scan"));
}

#[test]
fn a_split_index_is_read() {
    let repo = guarded("");
    repo.git("update-index --split-index");
    assert_every_stage_blocks(&repo, repo.root(), &[]);
}

#[test]
fn a_sparse_checkout_deletes_nothing_and_is_audited_as_it_is_on_disk() {
    for index in ["--sparse-index", "--no-sparse-index"] {
        let repo = guarded("");
        repo.git(&format!("sparse-checkout set --cone {index} ops"));
        repo.review("audit").assert(0, "the sparse checkout");
        assert_blocks(repo.review("audit far"));
        assert_every_stage_blocks(&repo, repo.root(), &[]);
    }
}

#[test]
fn files_outside_a_sparse_checkout_are_read_as_context() {
    let repo = Scratch::repo();
    let checks = |test| format!("inline void require_parts(int64_t parts) {{ TORCH_CHECK({test}, \"parts\"); }}\n");
    let op = format!("#include \"common/checks.h\"\n{}", operator("  require_parts(parts);\n"));
    repo.write("common/checks.h", checks("parts >= 0")).write("ops/op.cpp", op).commit("Add");
    assert_blocks(repo.review("audit ops"));
    repo.git("sparse-checkout set --cone --sparse-index ops");
    assert!(!repo.path("common").exists());
    assert_blocks(repo.review("audit"));
    assert_blocks(repo.review("check ops/op.cpp"));
}

#[test]
fn sha256_ids_are_read() {
    let repo = guarded(" --object-format=sha256");
    assert_every_stage_blocks(&repo, repo.root(), &[]);
    repo.run("origin HEAD").assert(0, "");
    let split = guarded(" --object-format=sha256");
    split.git("update-index --split-index");
    assert_every_stage_blocks(&split, split.root(), &[("GIT_WORK_TREE", split.root())]);
}

#[test]
fn reftable_references_are_read() {
    let version = Scratch::folder().git("--version");
    let numbers: Vec<u32> = version.split([' ', '.']).filter_map(|part| part.trim().parse().ok()).collect();
    if numbers[..2] < [2, 45][..] {
        // This git cannot make such a repository, and must say so when it meets one.
        let repo = guarded("");
        repo.git("config core.repositoryFormatVersion 1");
        repo.git("config extensions.refStorage reftable");
        repo.review("scan").assert(2, "extensions.refstorage");
        return eprintln!("only the refusal is tested, since reftable needs git 2.45 and this is {version}");
    }
    let repo = guarded(" --ref-format=reftable");
    assert_every_stage_blocks(&repo, repo.root(), &[]);
    repo.git(&format!("clone -q --ref-format=reftable --depth 1 file://{} shallow", repo.root().display()));
    repo.review("scan --repo shallow").assert(2, "too shallow");
    repo.git("init -q --ref-format=reftable empty");
    repo.review("scan HEAD --repo empty").assert(2, "no commits");
}

#[test]
fn an_extension_that_only_git_knows_needs_git() {
    let repo = guarded("");
    repo.git("config core.repositoryFormatVersion 1");
    repo.git("config extensions.noop-v1 true");
    assert_every_stage_blocks(&repo, repo.root(), &[]);
    review(repo.root(), "scan", &[("PATH", repo.root())]).assert(2, "install git");
}

#[test]
fn a_linked_work_tree_of_a_shallow_clone_is_shallow() {
    let repo = guarded("");
    repo.write("ops/op.cpp", operator("")).commit("Drop");
    repo.git(&format!("clone -q --depth 1 file://{} shallow", repo.root().display()));
    repo.git("-C shallow worktree add -q --detach ../linked");
    repo.review("scan --repo linked").assert(2, "too shallow");
}

#[test]
fn git_dir_and_git_work_tree_name_the_repository() {
    let (repo, other) = (guarded(""), guarded(""));
    let folder = repo.path(".git");
    assert_every_stage_blocks(&repo, other.root(), &[("GIT_DIR", &folder), ("GIT_WORK_TREE", repo.root())]);
    assert_blocks(review(other.root(), "scan HEAD~", &[("GIT_DIR", &folder)]));
    review(Scratch::folder().root(), "scan", &[("GIT_DIR", &folder)]).assert(2, "set GIT_WORK_TREE");
    review(other.root(), "scan", &[("GIT_DIR", Path::new("absent"))]).assert(2, "correct or unset GIT_DIR");

    // Another repository that is named keeps its own folder and index.
    other.write("ops/op.cpp", operator("")).git("add -A");
    let hook = [("GIT_DIR", &*folder), ("GIT_INDEX_FILE", &folder.join("index"))];
    assert_blocks(review(repo.root(), &format!("scan --staged --repo {}", other.root().display()), &hook));

    // The work tree has no `.git`.
    let moved = Scratch::folder();
    std::fs::rename(other.path(".git"), moved.path("store")).unwrap();
    assert_blocks(review(other.root(), "scan", &[("GIT_DIR", &moved.path("store"))]));
}

#[cfg(unix)]
fn install_hook(repo: &Scratch, file: &str, script: &str) {
    use std::os::unix::fs::PermissionsExt;
    let script = script.replace("tensorguard", &format!("'{}'", env!("CARGO_BIN_EXE_tensorguard")));
    repo.write(file, format!("#!/bin/sh\n{script} --no-precedents\n"));
    std::fs::set_permissions(repo.path(file), std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[cfg(unix)]
fn try_git(folder: &Path, arguments: &str) -> Run {
    let mut git = std::process::Command::new("git");
    git.current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null").env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE");
    run(git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]).args(arguments.split(' ')))
}

#[cfg(unix)]
#[test]
fn a_commit_hook_sees_what_is_being_committed() {
    let repo = guarded("");
    install_hook(&repo, ".git/hooks/pre-commit", "cd ops && tensorguard scan --staged");
    repo.git("worktree add -q --detach .git/linked");
    for top in [".", ".git/linked"] {
        repo.write(&format!("{top}/ops/op.cpp"), operator(""));
        let git = |arguments| try_git(&repo.path(top), arguments);
        git("commit -qam Drop").assert(1, "zero-divisor");
        git("commit -qm Drop ops/op.cpp").assert(1, "zero-divisor");
        git("commit -qm Nothing --allow-empty").assert(0, "Nothing was reviewed");
        git("add ops");
        git("commit -qm Drop").assert(1, "zero-divisor");
    }
    review(repo.root(), "scan --staged", &[("GIT_INDEX_FILE", Path::new("absent"))]).assert(2, "GIT_INDEX_FILE");
}

#[cfg(unix)]
#[test]
fn a_server_hook_sees_the_objects_of_a_push() {
    let repo = guarded("");
    repo.git("clone -q --bare . .git/server");
    install_hook(&repo, ".git/server/hooks/pre-receive", "read old new name && tensorguard scan $old..$new");
    repo.write("notes.md", "n").commit("Take a note");
    try_git(repo.root(), "push -q .git/server main").assert(0, "");
    repo.write("ops/op.cpp", operator("")).commit("Drop");
    try_git(repo.root(), "push -q .git/server main").assert(1, "zero-divisor");
}

#[cfg(unix)]
#[test]
#[ignore = "only root can give a folder to another user"]
fn a_repository_of_another_user_is_read_only_if_git_trusts_it() {
    let repo = guarded("");
    repo.write("ops/op.cpp", operator("")).commit("Drop");
    if let Err(error) = std::os::unix::fs::chown(repo.root(), Some(12345), None) {
        return eprintln!("skipped, since the folder cannot be given to another user: {error}");
    }
    let settings = Scratch::folder();
    let scan = || {
        let variables = [
            ("GIT_CONFIG_GLOBAL", &*settings.path("config")),
            ("GIT_CONFIG_NOSYSTEM", Path::new("1")),
            ("HOME", settings.root()),
        ];
        review(&repo.path("ops"), "scan", &variables)
    };
    let top = repo.root().canonicalize().unwrap();
    scan().assert(2, &format!("git config --global --add safe.directory '{}'", top.display()));
    settings.write("config", format!("[safe]\ndirectory = {}\n", top.display()));
    assert_blocks(scan());
}

#[test]
fn a_partial_clone_fetches_the_base_or_says_that_it_cannot() {
    let origin = guarded("");
    origin.write("ops/op.cpp", operator("")).commit("Drop");
    origin.write("notes.md", "n").commit("Take a note");
    origin.git("config uploadpack.allowFilter true");
    for filter in ["tree:0", "blob:none"] {
        for arguments in ["check --base origin/base ops/op.cpp", "scan origin/base...", "scan HEAD~"] {
            let clone = Scratch::folder();
            clone.git(&format!("clone -q --filter={filter} file://{} .", origin.root().display()));
            let offline = review(clone.root(), arguments, &[("TENSORGUARD_OFFLINE", Path::new("1"))]);
            offline.assert(if filter == "tree:0" { 2 } else { 1 }, "not in this clone");
            assert_blocks(clone.review(arguments));
        }
    }
}
