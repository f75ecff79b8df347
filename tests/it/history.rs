//! `origin`, `history` and `eval gate`, on planted histories.

use serde_json::{Value, json};

use crate::support::{GUARD, Scratch, operator, text};

const OTHER: &str = "int unrelated(int a) {\n  int total = a * 3;\n  return total + 1;\n}\n\n";

fn first_origin(repo: &Scratch, flags: &str) -> Value {
    repo.run(&format!("origin HEAD --format json{flags}")).assert(0, "").json()["origins"][0].clone()
}

fn python(bound: &str, tail: &str) -> String {
    format!(
        "def pick(items, index, scale):\n    if index {bound} len(items):\n        raise ValueError('index is too large')\n    chosen = items[index]\n{tail}    return chosen\n"
    )
}

/// Changes that leave a bug as it is. Each takes the file's path and text, and gives them afterwards.
type Disguise = fn(&Scratch, &str, String) -> (&'static str, String);

const DISGUISES: [(&str, Disguise); 6] = [
    ("rename", |repo, path, text| {
        repo.git(&format!("mv {path} renamed.py"));
        ("renamed.py", text)
    }),
    ("reformat", |_, _, text| {
        ("op.py", text.replace("    ", "  ").replace("len(items)", "len(\n    items  # why\n  )").replace('\'', "\""))
    }),
    ("move", |repo, path, text| {
        repo.write(path, "def rest():\n    return 1\n");
        ("other.py", format!("def first():\n    return 0\n\n\n{text}"))
    }),
    ("rename a variable", |_, _, text| ("op.py", text.replace("items", "values"))),
    ("merge", |repo, path, text| {
        repo.git("checkout -qb side");
        repo.write(path, format!("import os\n{text}")).commit("Above");
        repo.git("checkout -q main");
        repo.write(path, format!("{text}\n\nLAST = 1\n")).commit("Below");
        repo.git("merge -q --no-edit side");
        ("op.py", String::from_utf8(repo.read(path)).unwrap())
    }),
    ("ignored", |repo, path, text| {
        let text = text.replace("len(items)", "items.shape[0] + 0").replace("// scale", "// abs(int(scale or 0))");
        let id = repo.write(path, &text).commit("Rewrite by a tool");
        repo.write(".git-blame-ignore-revs", format!("# a tool\r\n{id}\r\n"));
        ("op.py", text)
    }),
];

#[test]
fn origin_sees_through_each_disguise() {
    for (name, disguise) in DISGUISES {
        for is_add_only in [false, true] {
            let repo = Scratch::repo();
            repo.write("other.py", "def first():\n    return 0\n").write("op.py", python(">=", "")).commit("Add");
            let buggy = if is_add_only { python(">=", "    chosen = chosen // scale\n") } else { python(">", "") };
            let planted = repo.write("op.py", &buggy).commit("Plant");
            let (path, text) = disguise(&repo, "op.py", buggy);
            repo.write(path, &text).commit("Disguise");
            let indent = if name == "reformat" { "  " } else { "    " };
            let guard = format!("scale):\n{indent}if scale == 0:\n{indent}{indent}raise ValueError('scale')\n");
            let fixed =
                if is_add_only { text.replace("scale):\n", &guard) } else { text.replace("index > ", "index >= ") };
            repo.write(path, fixed).write("tests/test_op.py", "x = 1\n").commit("Fix");
            assert_eq!(first_origin(&repo, "")["commit"], planted, "{name}, add-only: {is_add_only}");
            let is_plain_right = first_origin(&repo, " --plain")["commit"] == planted;
            assert_eq!(is_plain_right, !is_add_only && ["rename", "merge"].contains(&name), "plain, {name}");
        }
    }
}

#[test]
fn a_lost_check_is_the_origin_even_in_another_file() {
    let helper = |guard| format!("inline void check_parts(int64_t parts) {{\n{guard}}}\n");
    let repo = Scratch::repo();
    let caller =
        |guard: &str| format!("#include \"checks.h\"\n{}", operator(&format!("  check_parts(parts);\n{guard}")));
    repo.write("checks.h", helper(GUARD)).write("op.cpp", caller("")).commit("Add");
    repo.write("notes.md", "a").commit("Before");
    let planted = repo.write("checks.h", helper("")).commit("Plant");
    repo.write("op.cpp", caller("") + OTHER).commit("After");
    repo.review("audit --origin").assert(1, &format!("\"commit\": \"{planted}\""));
    repo.write("op.cpp", caller(GUARD) + OTHER).commit("Fix");
    let origin = first_origin(&repo, "");
    assert_eq!([&origin["commit"], &origin["reason"]], [&json!(planted), &json!("stopped_being_proven")]);

    // No rule knows that this check is needed.
    let repo = Scratch::repo();
    let version = |guard| format!("def run(mode):\n{guard}    return launch(mode)\n");
    let guard = "    if mode not in MODES:\n        raise ValueError(mode)\n";
    repo.write("a.py", version(guard)).commit("Add");
    let planted = repo.write("a.py", version("")).commit("Plant");
    repo.write("a.py", version(guard)).commit("Fix");
    assert_eq!(first_origin(&repo, "")["commit"], planted);
    repo.run("origin HEAD~2").assert(2, "a first commit");
    let shallow = Scratch::folder();
    shallow.git(&format!("clone -q --depth 2 file://{} .", repo.root().display()));
    shallow.run("origin HEAD").assert(2, "too shallow");
}

#[test]
fn of_one_change_on_two_branches_the_older_is_the_origin() {
    let repo = Scratch::repo();
    repo.write("op.py", python(">=", "")).commit("Add");
    repo.git("checkout -qb side");
    repo.write("op.py", python(">", "")).git("add -A");
    let mut commit = std::process::Command::new("git");
    commit.current_dir(repo.root()).env("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z");
    crate::support::run(commit.args([
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "commit",
        "-qm",
        "Plant",
    ]))
    .assert(0, "");
    let planted = repo.git("rev-parse HEAD");
    repo.git("checkout -q main");
    repo.write("op.py", python(">", "")).commit("Sync");
    repo.git("merge -q --no-edit side");
    repo.write("op.py", python(">=", "")).commit("Fix");
    assert_eq!(first_origin(&repo, "")["commit"], planted.trim());
}

#[test]
fn a_merge_is_not_blamed_for_its_branch() {
    let version = |guard| format!("def run(mode):\n{guard}    return launch(mode)\n");
    let python = [
        version("    if mode not in MODES:\n        raise ValueError(mode)\n"),
        version(""),
        "\n\n\nLAST = 1\n".into(),
    ];
    for (path, [checked, unchecked, more]) in
        [("a.py", python), ("a.cpp", [operator(GUARD), operator(""), OTHER.into()])]
    {
        let repo = Scratch::repo();
        repo.write(path, &checked).commit("Add");
        repo.git("checkout -qb side");
        let planted = repo.write(path, unchecked).commit("Plant");
        repo.git("checkout -q main");
        repo.write(path, checked.clone() + &more).commit("More");
        repo.git("merge -q --no-edit side");
        repo.write(path, checked + &more).commit("Fix");
        assert_eq!(first_origin(&repo, "")["commit"], planted, "{path}");
    }
}

#[test]
fn a_fix_may_move_its_function_or_only_reindent() {
    let version = |guard: &str, share: &str| {
        def("def mean(items, weight, parts)", &format!("{guard}weight = weight {share}\n{BODY}"))
    };
    let repo = Scratch::repo();
    repo.write("a.py", version("", "+ parts")).write("b.py", "LIMIT = 1\n").commit("Add");
    let planted = repo.write("a.py", version("", "// parts")).commit("Plant");
    repo.write("a.py", "FIRST = 1\n")
        .write("b.py", format!("LIMIT = 1\n{}", version("assert parts\n", "// parts")))
        .commit("Fix");
    assert_eq!(first_origin(&repo, "")["commit"], planted);

    repo.write("c.py", version("if items:\n    log()\nassert parts\n", "// parts")).commit("Add");
    let planted = repo.write("c.py", version("if items:\n    log()\n    assert parts\n", "// parts")).commit("Plant");
    repo.write("c.py", version("if items:\n    log()\nassert parts\n", "// parts")).commit("Fix");
    assert_eq!(first_origin(&repo, "")["commit"], planted);
}

const BODY: &str =
    "total = sum(item * weight for item in items)\nmean = total / max(len(items), 1)\nreturn round(mean, 3)";

fn def(head: &str, body: &str) -> String {
    format!("{head}:\n{}", body.lines().map(|line| format!("    {line}\n")).collect::<String>())
}

#[test]
fn each_refactoring_is_found_in_both_languages() {
    let (method, field, other) =
        (def("def mean(self, items, weight)", BODY), "limit = 3\n", def("def other(self)", "return Base"));
    let classes = |base: &str, child: &str, bases: &str| {
        def("class Base", &format!("kind = 1\n{base}"))
            + &def(&format!("class Child{bases}"), &format!("{other}{child}"))
    };
    let (whole, split) = (
        def("def f(items, weight)", &format!("log(items)\n{BODY}")),
        def("def f(items, weight)", "log(items)\nreturn g(items, weight)") + &def("def g(items, weight)", BODY),
    );
    let derived =
        |base: &str, child: &str| def("class Root", base) + &def("class Child(Root)", &format!("{other}{child}"));
    let alone = def("class Child", &format!("{other}{method}"));
    let cpp =
        |head: &str| format!("{head}(int n) {{ int total = n * weight(n, 2); log(total, n); return total + 1; }}\n");
    let structs = |base: &str, child: &str| {
        format!("struct Base {{ int kind; {base} }};\nstruct Child : Base {{ int own; {child} }};\n")
    };
    let cases = [
        ("extract_function", "py", whole.clone(), split.clone()),
        ("inline_function", "py", split, whole.clone()),
        ("rename_function", "py", whole.clone(), whole.replace("def f", "def h")),
        ("move_method", "py", classes("", &method, ""), classes(&method, "", "")),
        ("pull_up_method", "py", classes("", &method, "(Base)"), classes(&method, "", "(Base)")),
        ("push_down_method", "py", classes(&method, "", "(Base)"), classes("", &method, "(Base)")),
        ("move_field", "py", classes("", field, ""), classes(field, "", "")),
        ("pull_up_field", "py", classes("", field, "(Base)"), classes(field, "", "(Base)")),
        ("push_down_field", "py", classes(field, "", "(Base)"), classes("", field, "(Base)")),
        ("pull_up_method extract_base_class", "py", alone.clone(), derived(&method, "")),
        (
            "extract_interface",
            "py",
            alone.clone(),
            derived(&def("def mean(self, items, weight)", "raise NotImplementedError"), &method),
        ),
        ("", "py", alone.clone(), alone.replace("Child", "Renamed")),
        ("", "py", whole.clone(), def("def h(items, weight)", "return other(items) if weight else None")),
        ("rename_function", "cc", cpp("int f"), cpp("int g")),
        ("extract_function", "cc", cpp("int f"), cpp("int g") + "int f(int n) { return g(n); }\n"),
        ("pull_up_method", "cc", structs("", &cpp("int f")), structs(&cpp("int f"), "")),
        ("push_down_field", "cc", structs("long limit;", ""), structs("", "long limit;")),
    ];
    let repo = Scratch::repo();
    for (number, (expected, suffix, before, after)) in cases.iter().enumerate() {
        let path = format!("f{number}.{suffix}");
        repo.write(&path, before).commit("Add");
        repo.write(&path, after).commit("Change");
        let json = repo.run("history -n 1 --format json").json();
        let found: Vec<&str> = json["refactorings"].as_array().unwrap().iter().map(|it| text(&it["type"])).collect();
        assert_eq!(found.join(" "), *expected, "{after}");
        assert!(
            found.is_empty() || *expected == "extract_interface" || json["refactorings"][0]["tactic"] == "root_canal",
            "{expected}"
        );
    }
}

#[test]
fn a_rename_that_changes_a_statement_is_floss() {
    let (repo, before) = (Scratch::repo(), def("def f(items, weight)", BODY));
    repo.write("a.py", &before).commit("Add");
    repo.write("a.py", before.replace("def f", "def g").replace("mean, 3", "mean, 4")).commit("Rename");
    assert_eq!(repo.run("history -n 1 --format json").json()["refactorings"][0]["tactic"], "floss");
}

#[test]
fn history_counts_the_changes_from_a_refactoring_to_a_bug() {
    let repo = Scratch::repo();
    let version = |lines: &str| def("def mean(items, weight, parts)", &format!("{lines}{BODY}"));
    repo.write("a.py", version("") + &def("def stays()", "return 1")).write("b.py", "LIMIT = 1\n").commit("Add");
    let moved = repo
        .write("a.py", def("def stays()", "return 2"))
        .write("b.py", format!("LIMIT = 1\n{}", version("")))
        .commit("Move");
    repo.write("b.py", version("log(items)\n")).commit("Log");
    repo.git("mv b.py c.py");
    repo.commit("Rename the file");
    let planted = repo.write("c.py", version("log(items)\nweight = weight // parts\n")).commit("Plant");
    repo.write("c.py", version("log(items)\nif parts < 1:\n    raise ValueError(parts)\nweight = weight // parts\n"));
    repo.commit("=Fix <b>a crash</b> (#9)\n\nFixes #4.");
    let json = repo.run("history --format json --output csv=a.csv --output html=a.html").assert(0, "").json();
    let fix = &json["fixes"][0];
    assert_eq!(["violation", "action", "condition"].map(|key| text(&fix[key])), ["missing", "add", "if_checker"]);
    assert_eq!([&fix["references"], &fix["origin"]["commit"]], [&json!(["#4"]), &json!(planted)]);
    let distance = &json["distances"][0];
    assert_eq!(
        json!(["type", "tactic", "refactoring", "changes"].map(|key| &distance[key])),
        json!(["move_function", "floss", moved, 2])
    );
    assert_eq!(json["summary"]["distance"]["by_tactic"]["floss"]["median"], 2.0);
    let [csv, html] = ["a.csv", "a.html"].map(|name| String::from_utf8(repo.read(name)).unwrap());
    assert!(csv.lines().count() == 4 && csv.contains(",'=Fix") && html.contains("&lt;b&gt;a crash"), "{csv}");
    repo.run("history").assert(0, "changes from move function to a bug: median 2");
    repo.run("history HEAD..HEAD").assert(2, "empty range");
    repo.run("scan --format csv").assert(2, "csv is for history");
}

#[test]
fn a_scan_follows_a_function_to_another_file() {
    let repo = Scratch::repo();
    let function = |name: &str, guard: &str| {
        format!(
            "at::Tensor {name}(const at::Tensor& self, int64_t mode, int64_t parts) {{\n{guard}  auto rows = self.numel() / parts;\n  auto out = at::empty({{rows}}, self.options());\n  launch(out, self, mode);\n  return out;\n}}\nTORCH_LIBRARY(demo, m) {{ m.def(\"op\", {name}); }}\n"
        )
    };
    let guard = "  TORCH_CHECK(mode >= 0);\n";
    repo.write("a.cpp", format!("{OTHER}{}", function("split", guard)))
        .write("b.cpp", OTHER.replace("unrelated", "second"))
        .commit("Add");
    let arrive = |text: String| {
        repo.write("a.cpp", OTHER).write("b.cpp", OTHER.replace("unrelated", "second") + &text).review("scan").rules()
    };
    assert_eq!(arrive(function("split", guard).replace("parts", "count")), [""; 0]);
    assert_eq!(arrive(function("split", "")), ["removed-check medium"]);
}

#[test]
fn the_gate_is_replayed_at_each_origin() {
    let (repo, clones) = (Scratch::repo(), Scratch::folder());
    repo.write("old.cpp", operator("")).commit("Import");
    let planted = repo.write("new.cpp", operator("").replace("part_size", "share")).commit("Plant");
    let case = |path: &str, name: &str| {
        let fix = repo.write(path, operator(GUARD).replace("part_size", name)).commit("Fix");
        json!({"repo": "o/r", "fix": fix, "path": path, "function": name, "before": [3, 5], "after": [3, 6], "subjects": ["parts"],
            "property": "zero", "violation": "missing", "evidence": "local", "summary": "", "family": "torch"})
    };
    clones.write("cases.jsonl", format!("{}\n{}", case("new.cpp", "share"), case("old.cpp", "part_size")));
    clones.git(&format!("clone -q --bare {} o/r", repo.root().display()));
    let mut label: Value =
        serde_json::from_slice(clones.read("cases.jsonl").split(|byte| *byte == b'\n').next().unwrap()).unwrap();
    (label["set"], label["origin"]) = (json!("own"), json!(planted));
    let sets = clones
        .write("origins.jsonl", label.to_string())
        .run("eval origins origins.jsonl --clones . --format json")
        .json()["sets"]
        .take();
    assert_eq!([&sets["own"]["origin"]["count"], &sets["own"]["plain_szz"]["count"]], [1, 0]);
    let json = clones.run("eval gate cases.jsonl --clones . --format json").assert(0, "").json();
    assert_eq!(
        json!([
            json["named"]["count"],
            json["named"]["of"],
            json["bulk_imports"],
            json["results"][0]["origin"]["commit"]
        ]),
        json!([1, 1, 1, planted])
    );
}

/// The first origin of the last of these versions of a file, by its position among them.
fn origin_among(path: &str, versions: &[String]) -> Option<usize> {
    let repo = Scratch::repo();
    let commits: Vec<String> = versions.iter().map(|text| repo.write(path, text).commit("Change")).collect();
    let origin = first_origin(&repo, "");
    commits.iter().position(|commit| origin["commit"] == *commit)
}

#[test]
fn a_use_that_was_there_before_is_not_always_the_origin() {
    let refuse = |test: &str| format!("if {test}:\n    raise ValueError('bad')\n");
    let branch = |guard: &str| {
        let guard: String = guard.lines().map(|line| format!("    {line}\n")).collect();
        format!("if shared:\n    table = fetch(key)\n{guard}else:\n    table = own()\nreturn total(table)")
    };
    let by_branch = ["table = own()\nreturn total(table)".into(), branch(""), branch(&refuse("table is None"))];
    let by_index = [
        "row = last(key)\nreturn cells[row]".into(),
        "row = last(key)\nreturn cells[shared + row]".into(),
        format!("row = last(key)\n{}return cells[shared + row]", refuse("shared + row >= len(cells)")),
    ];
    for bodies in [by_branch, by_index] {
        let versions = bodies.map(|body: String| def("def _read(cells, key, shared)", &body));
        assert_eq!(origin_among("a.py", &versions), Some(1), "{}", versions[2]);
    }
    let by_parameter = [
        def("def _fill(value, hint)", "out = fresh(hint)\nreturn launch(value, out)"),
        def("def _fill(value, target)", "out = target or fresh()\nreturn launch(value, out)"),
        def(
            "def _fill(value, target)",
            &format!("out = target or fresh()\n{}return launch(value, out)", refuse("target and out.frozen")),
        ),
    ];
    assert_eq!(origin_among("a.py", &by_parameter), Some(1));
}

#[test]
fn a_rename_and_an_unlike_check_are_no_lost_check() {
    let copy = |name: &str, guards: &str| {
        let body = format!("{guards}  CHECK_CALL(send(NAME.data(), to.data(), NAME.size(), peer(), 0));\n");
        format!("void copy(Buffer NAME, Buffer to) {{\n{body}}}\n").replace("NAME", name)
    };
    let (dense, alike) = ("  TORCH_CHECK(NAME.is_dense());\n", "  TORCH_CHECK(NAME.kind() == to.kind());\n");
    let versions = [copy("y", dense), copy("from", dense), copy("from", ""), copy("from", alike)];
    assert_eq!(origin_among("a.cpp", &versions), Some(0));
}
