//! What `scan` takes as a change, and what it holds against it.

use crate::support::{GUARD, Scratch, operator, program, run};

const FLAGGED: [&str; 1] = ["zero-divisor high"];
const QUIET: [&str; 0] = [];

/// What a scan says of the change from `before` to `after`.
fn change(before: &str, after: &str) -> Vec<String> {
    let repo = Scratch::repo();
    repo.write("op.cpp", before).commit("before");
    repo.write("op.cpp", after).commit("after");
    repo.review("scan HEAD").rules()
}

#[test]
fn a_root_commit_gives_a_finding_with_every_field() {
    let repo = Scratch::repo();
    let commit = repo.write("src/op.cpp", operator("")).commit("add");
    let scan = repo.review("scan");
    let finding = &scan.assert(1, "\"version\": 1").findings()[0];
    let expected = serde_json::json!({
        "rule": "zero-divisor", "path": "src/op.cpp", "line": 4, "function": "part_size", "subjects": ["parts"], "property": "zero",
        "violation": "missing", "element": "edge_case", "symptom": "program_crash", "confidence": "high", "status": "introduced",
        "commit": commit, "origin": "analysis", "precedents": [], "example": "parts = 0",
    });
    expected.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&finding[field], value, "{field}"));
    assert_eq!((&finding["related"][0]["line"], &finding["fix"]["checked"]), (&3.into(), &true.into()));
    repo.review("scan --fail-on never").assert(0, "zero-divisor");
}

#[test]
fn a_deleted_or_weakened_check_is_reported() {
    assert_eq!(change(&operator(GUARD), &operator("")), FLAGGED);
    assert_eq!(
        change(&operator(GUARD), &operator(&GUARD.replace("parts > 0", "parts >= 0").replace("positive", "given"))),
        FLAGGED
    );
    let unrelated = format!("{GUARD}  TORCH_CHECK(self.is_cuda());\n");
    assert_eq!(change(&operator(&unrelated), &operator(GUARD)), ["removed-check medium"]);
}

#[test]
fn a_check_of_a_renamed_variable_is_the_same_check() {
    let call = "  C10D_NCCL_CHECK(gather(self.data_ptr(), self.numel(), parts, peer()), \"gather\");\n";
    let source = "#define C10D_NCCL_CHECK(call, name) if (call != kDone) throw Failure(name)\n".to_owned()
        + &operator(&format!("{GUARD}{call}"));
    assert_eq!(change(&source, &source.replace("self", "source")), QUIET);
}

#[test]
fn a_check_that_moved_or_was_reworded_is_not() {
    let helper = format!("static void require_parts(int64_t parts) {{\n{GUARD}}}\n");
    assert_eq!(change(&operator(GUARD), &(helper.clone() + &operator("  require_parts(parts);\n"))), QUIET);
    assert_eq!(change(&operator(GUARD), &operator("  if (parts < 1) {\n    AT_ERROR(\"no parts\");\n  }\n")), QUIET);
    let repo = Scratch::repo();
    repo.write("op.cpp", operator(GUARD)).commit("before");
    repo.write("parts.h", helper)
        .write("op.cpp", format!("#include \"parts.h\"\n{}", operator("  require_parts(parts);\n")));
    assert_eq!(repo.review("scan").rules(), QUIET);
    repo.commit("move it to a header");
    repo.write("parts.h", "static void require_parts(int64_t parts) {\n  TORCH_WARN(parts);\n}\n");
    assert_eq!(repo.review("scan").rules(), ["removed-check high", "zero-divisor high"]);
}

#[test]
fn an_old_bug_is_not_held_against_an_edit_a_rename_or_a_move() {
    let bug = operator("");
    assert_eq!(change(&bug, &operator("  TORCH_WARN(\"slow\");\n")), QUIET);
    assert_eq!(change(&bug, &bug.replace("parts", "pieces")), QUIET);
    assert_eq!(change(&bug, &bug.replace("part_size", "piece_size")), QUIET);
    let repo = Scratch::repo();
    repo.write("a.cpp", &bug).commit("add");
    let fingerprint = repo.review("audit").findings()[0]["fingerprint"].clone();
    assert_eq!(repo.write("a.cpp", format!("\n\n{bug}")).review("audit").findings()[0]["fingerprint"], fingerprint);
    repo.git("mv a.cpp b.cpp");
    assert_eq!(repo.review("scan").rules(), QUIET);
    repo.commit("rename");
    repo.write("b.cpp", "int unrelated() { return 1; }\n")
        .write("c.cpp", format!("{}{bug}", "// padding\n".repeat(60)));
    assert_eq!(repo.review("scan").rules(), QUIET);
    assert_eq!(repo.review("scan --all-statuses").assert(0, "preexisting").findings()[0]["path"], "c.cpp");
}

#[test]
fn a_copy_of_an_old_gap_comments_and_a_copy_that_drops_the_check_blocks() {
    let copy = operator("").replace("part_size", "piece_size");
    assert_eq!(change(&operator(""), &(operator("") + &copy)), ["zero-divisor medium"]);
    assert_eq!(change(&operator(GUARD), &(operator(GUARD) + &copy)), FLAGGED);
}

#[test]
fn an_error_that_becomes_an_assertion_is_reported() {
    let dense = |check: &str| operator(&format!("{GUARD}  {check}(self.is_contiguous());\n"));
    assert_eq!(change(&dense("TORCH_CHECK"), &dense("TORCH_INTERNAL_ASSERT")), ["removed-check medium"]);
}

#[test]
fn lifting_a_restriction_with_new_code_is_no_lost_check() {
    let restricted =
        operator(&format!("{GUARD}  TORCH_CHECK(!self.is_sparse(), \"sparse input is not supported\");\n"));
    let support: String =
        (0..20).map(|n| format!("static int sparse_step_{n}(int rows) {{ return rows + {n}; }}\n")).collect();
    assert_eq!(change(&restricted, &operator(GUARD)), ["removed-check medium"]);
    assert_eq!(change(&restricted, &(operator(GUARD) + &support)), QUIET);
}

#[test]
fn an_unchanged_check_over_a_list_stays_quiet() {
    let repo = Scratch::repo();
    let check = |name: &str| format!("  if any(n < 1 for n in {name}):\n    raise ValueError({name})\n");
    let function =
        |checks: String| format!("def plan(rows: list[int], columns: list[int]):\n{checks}  return rows, columns\n");
    repo.write("plan.py", function(check("columns"))).commit("base");
    assert_eq!(repo.write("plan.py", function(check("rows") + &check("columns"))).review("scan").rules(), QUIET);
}

#[test]
fn ranges_merges_and_bare_clones() {
    let repo = Scratch::repo();
    let base = repo.write("op.cpp", operator(GUARD)).commit("base");
    repo.git("checkout -q -b topic");
    let broken = repo.write("op.cpp", operator("")).commit("break");
    repo.write("op.cpp", operator(GUARD)).commit("mend");
    assert_eq!(repo.review("scan main..topic").findings()[0]["commit"], broken);
    assert_eq!(repo.review("scan main...topic").rules(), QUIET);
    assert_eq!(repo.review("scan --max-count 2").rules(), FLAGGED);
    repo.write("op.cpp", operator("")).commit("break again");
    repo.git("checkout -q main");
    repo.write("notes.txt", "n").commit("meanwhile");
    repo.git("merge -q --no-ff -m merge topic");
    assert_eq!(repo.review("scan HEAD").rules(), FLAGGED);
    assert_eq!(repo.review(&format!("scan {base}..HEAD")).rules().len(), 2, "the merge adds none of its own");
    repo.run("scan HEAD..HEAD").assert(0, "empty range");
    repo.git("clone -q --bare . bare.git");
    assert_eq!(repo.review("scan --repo bare.git").rules(), FLAGGED);
    assert_eq!(repo.review("audit op.cpp --repo bare.git").rules(), FLAGGED);
    assert_eq!(repo.review(&format!("audit --repo bare.git --rev {base}")).rules(), QUIET);
    repo.review("scan --repo bare.git --fix").assert(2, "needs a work tree");
}

#[test]
fn staged_and_uncommitted_work() {
    let repo = Scratch::repo();
    repo.write("lib/op.cpp", operator(GUARD)).commit("base");
    repo.write("lib/op.cpp", operator(""));
    assert_eq!(repo.review("scan --staged").rules(), QUIET);
    assert_eq!(repo.review("scan").rules(), FLAGGED);
    let from_below = run(program(&repo.path("lib")).args(["audit", "op.cpp", "--no-precedents", "--format=json"]));
    assert_eq!(from_below.findings()[0]["path"], "lib/op.cpp");
    repo.git("add -A");
    repo.write("lib/op.cpp", operator(GUARD));
    assert_eq!(repo.review("scan --staged").rules(), FLAGGED);
}

#[test]
fn a_patch_without_its_repository_is_capped() {
    let (repo, elsewhere) = (Scratch::repo(), Scratch::folder());
    repo.write("op.cpp", operator(GUARD)).commit("base");
    let patch = repo.write("op.cpp", operator("")).git("diff");
    for _side_on_disk in ["after", "before"] {
        assert_eq!(repo.write("change.patch", &patch).review("scan --diff change.patch").rules(), FLAGGED);
        repo.git("checkout op.cpp");
    }
    let stdin = std::fs::File::open(repo.path("change.patch")).unwrap();
    let scan =
        run(program(elsewhere.root()).args(["scan", "--diff", "-", "--no-precedents", "--format=json"]).stdin(stdin));
    assert_eq!(scan.assert(0, "only the hunk is known").rules(), ["zero-divisor medium"]);
    assert_eq!(scan.findings()[0]["line"], 4);
}

#[test]
fn a_hunk_may_leave_a_function_and_its_namespace() {
    let elsewhere = Scratch::folder();
    elsewhere.write("change.patch", include_str!("../../examples/pooling/add-operator.patch"));
    let scan = elsewhere.review("scan --diff change.patch");
    assert_eq!(scan.assert(0, "from their hunks alone").rules(), ["zero-divisor medium"]);
    assert_eq!(scan.findings()[0]["line"], 18);
}

#[test]
fn tests_vendored_and_generated_files_are_left_out_and_counted() {
    let repo = Scratch::repo();
    repo.write("made.cpp", "// @generated\n").commit("base");
    for path in ["test/a.cpp", "a_test.cpp", "third_party/a.cpp", "latest/a.cpp", "attest.cc"] {
        repo.write(path, operator(""));
    }
    repo.write("made.cpp", format!("// @generated\n{}", operator(""))).commit("add");
    for command in ["scan", "audit"] {
        let review = repo.review(command);
        assert_eq!(
            review.findings().iter().map(|finding| finding["path"].clone()).collect::<Vec<_>>(),
            ["attest.cc", "latest/a.cpp"]
        );
        assert_eq!(review.json()["summary"]["files_left_out"], 4);
        assert_eq!(repo.review(&format!("{command} --include tests --exclude latest")).findings().len(), 3);
    }
    repo.write("test/a.cpp", "").run("scan").assert(0, "Nothing was reviewed");
}

#[test]
fn a_division_on_the_device_is_not_said_to_kill_the_process() {
    let kernel = "__global__ void split_kernel(int64_t count, int64_t parts) {\n  int64_t each = count / parts;\n}\n";
    let host = operator("").replace("return self.numel() / parts;", "split_kernel<<<1, 1>>>(self.numel(), parts);");
    Scratch::folder().write("op.cu", format!("{kernel}{host}")).review("audit").assert(1, "silently computes garbage");
}

#[test]
fn checker_related_keeps_what_the_paper_would_select() {
    let repo = Scratch::repo();
    let names = ["small", "unspoken", "wide", "long"];
    names.iter().for_each(|name| _ = repo.write(&format!("{name}.cpp"), operator(GUARD)));
    let base = repo.commit("base");
    repo.write("small.cpp", operator("")).commit("Drop a redundant CHECK");
    repo.write("unspoken.cpp", operator("")).commit("Speed it up");
    (0..10).for_each(|n| _ = repo.write(&format!("{n}.txt"), "x"));
    repo.write("wide.cpp", operator("")).commit("Move the validation");
    repo.write("long.cpp", operator(&"  note(1);\n".repeat(15))).commit("Handle an edge\ncase");
    let paths = |flags: &str| {
        repo.review(&format!("scan {base}..HEAD{flags}"))
            .findings()
            .iter()
            .map(|finding| finding["path"].to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!((paths("").len(), paths(" --checker-related")), (4, vec!["\"small.cpp\"".to_owned()]));
    repo.review(&format!("scan {base}..HEAD --checker-related")).assert(1, "kept 2 of 4 commits");
    repo.review(&format!("scan {base}...HEAD --checker-related")).assert(2, "goes by commit messages");
}

#[test]
fn a_use_that_cannot_be_decided_is_counted_with_its_reason() {
    let scatter = "#include <ATen/ATen.h>\nvoid scatter(const at::Tensor& out, const Table& table) {\n  out.data_ptr<float>()[table.row()] = 1;\n}\n";
    let repo = Scratch::repo();
    repo.write("op.cpp", operator("  vendor::prepare(parts);\n"))
        .write("scatter.cpp", scatter)
        .write("safe.cpp", operator(GUARD))
        .commit("add");
    let undecided = |command: &str| repo.review(command).json()["summary"]["undecided"].clone();
    assert_eq!(undecided("audit"), serde_json::json!({"unknown_value": 1, "unresolved_call": 1}));
    assert_eq!(undecided("audit safe.cpp"), serde_json::json!({}));
    repo.run("audit --no-precedents").assert(0, "No findings; 2 uses could not be decided (see --verbose).");
    repo.run("audit --no-precedents --verbose").assert(0, "undecided[unbounded-index] \"scatter.cpp\" line 3");
    repo.run("audit safe.cpp --no-precedents").assert(0, "No findings.");
    // A scan counts only what lies in the functions that it changes.
    repo.write("scatter.cpp", format!("{scatter}int one() {{ return 1; }}\n"))
        .write("op.cpp", operator("  vendor::set_up(parts);\n"));
    assert_eq!(undecided("scan"), serde_json::json!({"unresolved_call": 1}));
}
