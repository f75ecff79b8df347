use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Snapshot, Workspace};
use crate::base::cancel::Cancellation;
use crate::change::tree::{Entry, Overlay, Read, Tree};
use crate::judge::{Scope, analyse};
use crate::library::dialect::own::OwnCheck;
use crate::library::dialect::{Dialects, Failure};
use crate::program::Callable;

const SPLIT: &str = "lib/math/split.cpp";
const INCLUDE: &str = "#include <math/split.h>\n";
const CHECK: &str = "TORCH_CHECK(parts > 0);";

fn split(guard: &str) -> String {
    format!(
        "#include <ATen/ATen.h>\n#include \"split.h\"\nnamespace lib {{\n\
         int64_t part_size(const at::Tensor& self, int64_t parts) {{\n  {guard}\n  return self.numel() / parts;\n}}\n}}\n"
    )
}

/// An operator that calls `callee`.
fn caller(head: &str, callee: &str) -> String {
    format!(
        "#include <ATen/ATen.h>\n{head}int64_t chunk(const at::Tensor& self, int64_t parts) {{\n  {CHECK}\n  \
         return {callee}(self, parts);\n}}\nTORCH_LIBRARY(demo, m) {{\n  m.def(\"chunk\", chunk);\n}}\n"
    )
}

/// `part_size` with no check, its header, and `others`.
fn project(others: &[(&str, &str)]) -> Overlay {
    let source = split("");
    let own = [(SPLIT, &*source), ("lib/math/split.h", "int64_t part_size(const at::Tensor& self, int64_t parts);\n")];
    let files = own.iter().chain(others).map(|(path, text)| (path.to_string(), text.as_bytes().to_vec()));
    Overlay { files: files.collect(), base: None }
}

fn open(others: &[(&str, &str)]) -> Snapshot {
    Workspace::default().snapshot(Arc::new(project(others)))
}

fn rules_in(snapshot: &Snapshot, path: &str) -> Vec<&'static str> {
    let (_, analysis) = snapshot.analyse_in(snapshot.unit(path).unwrap().unwrap(), &|_| true).unwrap();
    analysis.candidates.iter().map(|candidate| candidate.finding.rule).collect()
}

/// The files that the search for all callers of `function` adds, and whether it is complete.
fn callers_of(snapshot: &Snapshot, path: &str, function: &str) -> (Vec<String>, bool) {
    let (unit, focus) = (snapshot.unit(path).unwrap().unwrap(), |it: Callable| it.function.name == function);
    let found = snapshot.program_with_callers(unit, &focus).unwrap();
    let paths = found.program.units[1..].iter().map(|unit| unit.file.path.clone());
    (paths.filter(|path| !path.ends_with(".h")).collect(), found.incomplete.is_empty())
}

/// Calls `on_read` with the path of each file that is read.
struct Watched<F>(Overlay, F);

impl<F: Fn(&str) -> Result<(), String> + Send + Sync> Tree for Watched<F> {
    fn read(&self, path: &str) -> Read {
        self.1(path).and_then(|()| self.0.read(path))
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>, String> {
        self.0.list(folder)
    }
}

#[test]
fn a_far_caller_counts_if_it_can_see_the_function() {
    assert_eq!(rules_in(&open(&[]), SPLIT), ["zero-divisor"]);
    let umbrella = ("lib/all.h", INCLUDE);
    // This is nearer to the caller, so only an include can show which function is meant.
    let namesake = ("app/tools/other.cpp", "int part_size(int a, int b) { return a; }\n");
    for (head, others) in [
        (INCLUDE, vec![namesake]),
        ("#include \"lib/all.h\"\n", vec![umbrella, namesake]),
        ("int64_t part_size(const at::Tensor& self, int64_t parts);\n", vec![]),
    ] {
        let text = caller(head, "lib::part_size");
        let snapshot = open(&[&others[..], &[("app/ops/chunk.cpp", &text)]].concat());
        assert_eq!(rules_in(&snapshot, SPLIT), [""; 0], "{head}");
        assert_eq!(callers_of(&snapshot, SPLIT, "part_size"), (vec!["app/ops/chunk.cpp".into()], true), "{head}");
    }
}

#[test]
fn a_file_that_only_uses_the_same_name_is_no_caller() {
    let namesake = "int64_t part_size(const at::Tensor& self, int64_t parts) { return parts; }\n";
    let (plain, including) = (caller("", "part_size"), caller(INCLUDE, "part_size"));
    let (own, generated) = (caller(namesake, "part_size"), format!("// @generated\n{including}"));
    let (method, foreign) = (caller("", "plan.part_size"), caller("", "thrust::part_size"));
    let of_other_header = caller("#include <zoo/deep/down/split.h>\n", "part_size");
    let comment = caller(INCLUDE, "/* part_size() */ other");
    for others in [
        vec![("app/ops/chunk.cpp", &*plain), ("app/tools/other.cpp", namesake)],
        vec![("app/ops/chunk.cpp", &of_other_header), ("zoo/deep/down/split.h", namesake)],
        vec![("lib/math/chunk.cpp", &own)],
        vec![("app/ops/chunk.cpp", &method)],
        vec![("app/ops/chunk.cpp", &foreign)],
        vec![("app/ops/chunk.cpp", &comment)],
        vec![("app/ops/chunk.cpp", &generated)],
        vec![
            ("app/tests/chunk.cpp", &including),
            ("app/chunk_test.cpp", &including),
            ("third_party/a.cpp", &including),
        ],
    ] {
        let snapshot = open(&others);
        assert_eq!(rules_in(&snapshot, SPLIT), ["zero-divisor"], "{others:?}");
        assert_eq!(callers_of(&snapshot, SPLIT, "part_size"), (vec![], true), "{others:?}");
    }
}

#[test]
fn a_header_is_parsed_for_what_it_declares_and_not_for_what_it_calls() {
    let source = split("validate(parts);").replace("split.h\"", "validate.h\"\n#include \"other.h\"");
    let snapshot = open(&[
        (SPLIT, &source),
        ("lib/math/other.h", "inline void other(int64_t parts) {\n  validate(parts);\n}\n"),
        (
            "lib/math/validate.h",
            "#include \"checks.h\"\n#include \"unused_checks.h\"\nvoid inner(int64_t n) { positive(n); }\n\
             void validate(int64_t n) { inner(n); }\nvoid uncalled(int64_t n) { even(n); }\n",
        ),
        ("lib/math/checks.h", "inline void positive(int64_t n) { TORCH_CHECK(n > 0); }\n"),
        ("lib/math/unused_checks.h", "inline void even(int64_t n) { TORCH_CHECK(n % 2 == 0); }\n"),
    ]);
    let program = snapshot.program(snapshot.unit(SPLIT).unwrap().unwrap(), &|_| true).unwrap();
    let paths: Vec<&str> = program.units.iter().map(|unit| unit.file.path.as_str()).collect();
    assert_eq!(paths, [SPLIT, "lib/math/validate.h", "lib/math/checks.h"]);
}

#[test]
fn vendored_code_under_review_has_its_callers_beside_it() {
    let (source, user) = (split(""), caller("", "part_size"));
    let snapshot = open(&[("vendor/x/split.cpp", &source), ("vendor/x/ops/chunk.cpp", &user)]);
    assert_eq!(rules_in(&snapshot, "vendor/x/split.cpp"), [""; 0]);
}

#[test]
fn all_callers_are_found_level_by_level_although_the_function_checks_for_itself() {
    let middle = format!(
        "{INCLUDE}int64_t middle(const at::Tensor& self, int64_t parts) {{ return part_size(self, parts); }}\n"
    );
    let (checked, top) = (split(CHECK), caller("", "middle"));
    let snapshot = open(&[(SPLIT, &checked), ("app/middle.cpp", &middle), ("app/ops/chunk.cpp", &top)]);
    let expected = vec!["app/middle.cpp".into(), "app/ops/chunk.cpp".into()];
    assert_eq!(callers_of(&snapshot, SPLIT, "part_size"), (expected, true));
}

#[test]
fn the_search_says_when_it_may_have_missed_a_caller() {
    let user = caller(INCLUDE, "part_size");
    let mut paths: Vec<String> = (0..70).map(|number| format!("app/op{number}.cpp")).collect();
    paths.push("lib/near.cpp".into());
    let (found, is_complete) =
        callers_of(&open(&paths.iter().map(|path| (&**path, &*user)).collect::<Vec<_>>()), SPLIT, "part_size");
    assert_eq!((found.len(), &*found[0], is_complete), (64, "lib/near.cpp", false));

    let in_macro = format!("{INCLUDE}#define HALF(tensor) part_size(tensor, 2)\n");
    assert_eq!(callers_of(&open(&[("app/half.cpp", &in_macro)]), SPLIT, "part_size"), (vec![], false));

    let unreadable = |path: &str| if path == "app/op.cpp" { Err("it is missing".to_owned()) } else { Ok(()) };
    let snapshot = Workspace::default().snapshot(Arc::new(Watched(project(&[("app/op.cpp", &user)]), unreadable)));
    assert_eq!(callers_of(&snapshot, SPLIT, "part_size"), (vec![], false));
}

#[test]
fn a_python_caller_must_import_the_module() {
    let snapshot = open(&[
        ("pkg/core/sizes.py", "def _part_size(n, parts):\n  return n // parts\n"),
        ("pkg/api/chunk.py", "from pkg.core import sizes\ndef chunk(n):\n  return sizes._part_size(n, 2)\n"),
        ("pkg/api/other.py", "from pkg.util import _part_size\ndef other(sizes):\n  return _part_size(sizes, 2)\n"),
    ]);
    assert_eq!(callers_of(&snapshot, "pkg/core/sizes.py", "_part_size"), (vec!["pkg/api/chunk.py".into()], true));
}

#[test]
fn an_edit_gives_a_new_snapshot_and_reads_no_file_again() {
    let (reads, user) = (Arc::new(AtomicUsize::new(0)), caller(INCLUDE, "part_size"));
    let counter = reads.clone();
    let count = move |_: &str| {
        counter.fetch_add(1, Ordering::Relaxed);
        Ok(())
    };
    let saved = Workspace::default().snapshot(Arc::new(Watched(project(&[("app/chunk.cpp", &user)]), count)));
    assert_eq!(rules_in(&saved, SPLIT), [""; 0]);
    let reads_before = reads.load(Ordering::Relaxed);

    let without_caller = saved.edited("app/chunk.cpp", vec![]);
    assert_eq!(rules_in(&without_caller, SPLIT), ["zero-divisor"]);
    assert_eq!(rules_in(&without_caller.edited(SPLIT, split(CHECK).into()), SPLIT), [""; 0]);
    assert_eq!(rules_in(&without_caller.edited("new/folder/chunk.cpp", user.into()), SPLIT), [""; 0]);
    assert_eq!(rules_in(&saved, SPLIT), [""; 0]);
    assert_eq!(rules_in(&without_caller, SPLIT), ["zero-divisor"]);
    assert_eq!(reads.load(Ordering::Relaxed), reads_before);
}

#[test]
fn two_workspaces_keep_their_own_configurations() {
    let tree: Arc<dyn Tree> = Arc::new(project(&[(SPLIT, &split("MUST(parts > 0);"))]));
    let with = |failure| {
        let check = OwnCheck::try_from("MUST".to_owned()).unwrap();
        Workspace::new(Dialects::with_checks(vec![(failure, check)]))
    };
    let (enforcing, debugging) = (with(Failure::Raises), with(Failure::DebugOnly));
    for _ in 0..2 {
        assert_eq!(rules_in(&enforcing.snapshot(tree.clone()), SPLIT), [""; 0]);
        assert_eq!(rules_in(&debugging.snapshot(tree.clone()), SPLIT), ["zero-divisor"]);
    }
}

#[test]
fn a_cancelled_analysis_is_an_error_and_leaves_no_partial_index() {
    let (cancel, user) = (Cancellation::default(), caller(INCLUDE, "part_size"));
    let trigger = cancel.clone();
    // Only the index reads this file, and it does so before it reads the caller.
    let cancel_midway = move |path: &str| {
        if path == "first.cpp" {
            trigger.cancel();
        }
        Ok(())
    };
    let tree = Watched(project(&[("first.cpp", ""), ("app/chunk.cpp", &user)]), cancel_midway);
    let snapshot = Workspace::default().snapshot(Arc::new(tree));
    let cancelled = snapshot.clone().with_cancellation(cancel);
    let error = cancelled.analyse_in(snapshot.unit(SPLIT).unwrap().unwrap(), &|_| true).err().unwrap();
    assert!(error.cause.contains("cancelled"), "{error}");
    assert_eq!(rules_in(&snapshot, SPLIT), [""; 0]);
}

#[test]
fn cancelling_reaches_the_functions_of_a_program_that_is_already_built() {
    let (cancel, snapshot) = (Cancellation::default(), open(&[]));
    let (unit, snapshot) = (snapshot.unit(SPLIT).unwrap().unwrap(), snapshot.with_cancellation(cancel.clone()));
    let program = snapshot.program(unit.clone(), &|_| true).unwrap();
    assert_eq!(analyse(&program, Scope::of(&|_| true)).candidates.len(), 1);
    let cancel_now = |_: Callable| {
        cancel.cancel();
        true
    };
    assert!(snapshot.analyse_in(unit, &cancel_now).err().unwrap().cause.contains("cancelled"));
    assert_eq!(analyse(&program, Scope::of(&|_| true)).candidates.len(), 0);
}
