//! What speaks against a planned check, even if it refuses no call that works.

use super::planner::Planner;
use crate::base::finding::Property;
use crate::exec::{GuardKind, Step};
use crate::library::checks::{self, Check};
use crate::logic::{Id, Kind, Op};
use crate::rules::NewCheck;

impl Planner<'_, '_> {
    /// `around` is the way to the place of `check`.
    pub(super) fn caveat(&self, around: &[Step], check: &NewCheck) -> Option<&'static str> {
        let (point, terms) = (self.point, &*self.point.terms);
        let mut callers = point.frames[..self.depth].iter().flat_map(|frame| &frame.trail);
        let is_repeated = |step: &Step| !point.is_python() && matches!(step, Step::Loop(_)) && self.is_left(step);
        if callers.any(|step| self.is_hot(step)) || around.iter().any(is_repeated) {
            return Some("it would run inside a loop of the kernel, and slow it down");
        }
        let is_case = |part: &Id| terms.op(*part) == Op::IsZero && terms.atoms(*part) == terms.atoms(self.condition);
        let lists_cases = |fact: &Id| terms.op(*fact) == Op::Or && terms.args(*fact).iter().all(is_case);
        if point.state.facts.iter().any(lists_cases) || self.refuses_an_optional_tensor() {
            return Some("it refuses a case that an earlier check allows, which the code should handle");
        }
        if point.trace.guards.iter().any(|it| it.kind == GuardKind::Rejects && it.formula == self.condition) {
            return Some("some calls get round an earlier check of the same condition, which should be mended");
        }
        if self.claim.hazard.is_assertion && point.dialect.throws && point.frame().in_macro > 0 {
            return Some("it repeats an assertion of a macro, which raises an error too and should itself be changed");
        }
        if self.refuses_empty_tensor() {
            return Some("it refuses an empty input, which the operator should probably handle at its entry");
        }
        if self.understates_a_companion_list() {
            return Some("it only keeps a list from being empty, where it probably must be as long as the first");
        }
        if check.condition.contains(".item") {
            return Some("it reads a tensor's value, which makes the host wait for the device");
        }
        let is_number = |part: &Id| matches!(terms.op(*part), Op::Input(..)) && terms.kind(*part) == Kind::Integer;
        let function = self.frame().callable.function;
        let is_compiled = function.decorators.iter().any(|it| it.contains("jit"));
        if is_compiled && terms.operands(self.condition).iter().any(is_number)
            || point.dialect.names.traced_functions.has(&function.name)
        {
            return Some("what it tests may be a traced value, which has no truth value");
        }
        let is_converted_later = point.is_python()
            && self.depth + 1 < point.frames.len()
            && !terms.operands(self.condition).iter().all(is_number);
        is_converted_later.then_some("a function that it calls may convert the value before using it")
    }

    /// Whether the code has branched on whether the input is empty, and then gone on with both cases.
    fn refuses_an_optional_tensor(&self) -> bool {
        let (point, terms) = (self.point, &*self.point.terms);
        let is_only_about = |formula: Id, size: Id| terms.operands(formula) == [size];
        self.only_size(Op::Numel).is_some_and(|size| {
            point.trace.tested.iter().any(|test| is_only_about(*test, size))
                && !point.frames.iter().flat_map(|frame| &frame.trail).any(|step| matches!(step, Step::Given(..)))
                && !point.trace.guards.iter().any(|guard| is_only_about(guard.formula, size))
        })
    }

    /// The one size that the condition is about.
    fn only_size(&self, kind: Op) -> Option<Id> {
        let terms = &*self.point.terms;
        let [size] = terms.operands(self.condition)[..] else { return None };
        (terms.op(size) == kind).then_some(size)
    }

    /// A library with a table of operators wants them to accept an empty batch, and keeps its checks out of plain kernels.
    fn refuses_empty_tensor(&self) -> bool {
        let (point, callable) = (self.point, self.frame().callable);
        let is_earlier_check = |it: &Check| {
            self.frame().site.is_some_and(|site| it.stmt.span.start < site.start)
                && checks::called(it.stmt).is_none_or(|call| !point.dialect.names.plain_assertions.has(call.name()))
        };
        let has_checks = || checks::find(point.dialect, callable.function).iter().any(is_earlier_check);
        point.program.lists_operators()
            && self.claim.hazard.property == Property::Zero
            && self
                .only_size(Op::Dim)
                .is_some_and(|size| point.terms.as_int(point.terms.arg(size, 1)) == Some(0) || !has_checks())
    }

    fn understates_a_companion_list(&self) -> bool {
        let terms = &*self.point.terms;
        let mut lists = self.point.trace.parameters.iter().filter(|it| terms.kind(**it) == Kind::Tensors).skip(1);
        self.claim.hazard.property == Property::Empty
            && self.only_size(Op::Len).is_some_and(|len| lists.any(|list| *list == terms.arg(len, 0)))
    }
}
