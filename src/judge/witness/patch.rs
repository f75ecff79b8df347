//! The checks that a patch adds, in a form that can be tried on concrete values.

use rustc_hash::FxHashSet;

use super::{Export, MAX_ENTRIES, Witness, entries};
use crate::base::finding::Finding;
use crate::base::source::Span;
use crate::exec::{Guard, GuardKind, guards_of};
use crate::logic::prover::Prover;
use crate::logic::{Id, Terms};
use crate::program::{Callable, Program};

/// One witness for each new check of a checked patch, on each way from an entry. They are read from the patched
/// code. The goal is the check's condition, the path is the branches to it, and the other checks before it are `valid`.
pub fn patch_witnesses(program: &Program, finding: &Finding) -> Vec<Witness> {
    let Some(fix) = finding.fix.as_ref().filter(|fix| fix.checked) else { return vec![] };
    let (file, written) = program.target().file.edited_with_spans(&fix.edits);
    let program = &program.with_target(file);
    let is_touched = |span: Span| written.iter().any(|new| new.start < span.end && span.start < new.end);
    let holders: Vec<Callable> = program.target().callables().filter(|it| is_touched(it.function.span)).collect();
    let mut found = vec![];
    for root in entries(program, &holders).take(MAX_ENTRIES) {
        let mut terms = Terms::default();
        let trace = guards_of(program, root, &mut terms, &mut Prover::default());
        let checks = trace.guards.iter().filter(|it| matches!(it.kind, GuardKind::Rejects | GuardKind::Aborts));
        let checked = checks.clone().flat_map(|check| terms.conjuncts(check.formula));
        let given: FxHashSet<Id> = checked.chain(trace.exit_facts.iter().flatten().copied()).collect();
        let is_new = |check: &&Guard| program.is_target(check.callable.unit) && is_touched(check.stmt.span);
        for check in checks.filter(is_new) {
            let (valid, path): (Vec<Id>, Vec<Id>) = check.known.iter().partition(|fact| given.contains(fact));
            found.push(Export::witness(program, root, &terms, check.formula, &path, &valid));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::base::finding::Fix;
    use crate::base::source::{Edit, Language, SourceFile};
    use crate::judge::witness::{Response, Slot, Tensor, Value};
    use crate::program::Unit;

    const KERNEL: &str = r#"#include <ATen/ATen.h>
int64_t part(const at::Tensor& ids, int64_t parts, int64_t mode) {
  TORCH_CHECK(is_supported(ids));
  /*top*/
  if (mode == 1) { /*known*/ }
  if (is_fast(mode)) { /*unknown*/ }
  return ids.numel() / parts;
}
TORCH_LIBRARY(demo, m) { m.def("part", part); }
"#;

    /// What `check`, put at the comment `place`, does with a call that has these `ids` and this `mode`.
    fn response(place: &str, check: &str, (count, ids): (i64, &[i64]), mode: i64) -> Response {
        let file = SourceFile::new("op.cpp", KERNEL.into());
        let program = Program::of(Arc::new(Unit::parse(file, Language::Cpp, &Default::default())));
        let mut finding =
            crate::judge::analyse(&program, crate::judge::Scope::of(&|_| true)).candidates.remove(0).finding;
        let edits = vec![Edit::insert(KERNEL.find(&format!("/*{place}*/")).unwrap(), check.into())];
        finding.fix =
            Some(Fix { edits, diff: String::new(), checked: true, verified: vec![], caveat: None, by_model: false });
        let [witness] = &patch_witnesses(&program, &finding)[..] else { panic!("not one new check") };
        let ids = Tensor { shape: vec![count], data: ids.to_vec(), dtype: "int64" };
        let call = [Value::Tensor(ids), Value::Int(2), Value::Int(mode)];
        let input = |slot: &Slot| if let Slot::Position(at) = slot { call.get(*at) } else { None };
        witness.response(&witness.slots.iter().map(input).collect::<Vec<_>>())
    }

    #[test]
    fn a_check_refuses_only_the_calls_that_get_to_it() {
        let (check, ids) = ("TORCH_CHECK(ids.size(0) % 4 == 0);", (3, &[0][..]));
        assert_eq!(response("top", check, (4, &[0]), 0), Response::Accepts);
        assert_eq!(response("top", check, ids, 0), Response::Refuses);
        assert_eq!(response("known", check, ids, 1), Response::Refuses);
        assert_eq!(response("known", check, ids, 0), Response::Silent);
        assert_eq!(response("unknown", check, ids, 0), Response::MayRefuse);
        assert_eq!(response("top", "TORCH_CHECK(is_sorted(ids));", ids, 0), Response::Silent);
    }

    #[test]
    fn a_check_of_elements_sees_the_last_one_and_no_unrecorded_one() {
        let check = "for (int64_t i = 0; i < ids.numel(); ++i) { TORCH_CHECK(ids.data_ptr<int64_t>()[i] < 99); }";
        let ids: Vec<i64> = (0..100).collect();
        assert_eq!(response("top", check, (99, &ids[..99]), 0), Response::Accepts);
        assert_eq!(response("top", check, (100, &ids), 0), Response::Refuses);
        assert_eq!(response("top", check, (100, &[]), 0), Response::Silent);
    }
}
