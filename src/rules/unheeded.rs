//! For `ineffective-check`: a helper's check leaves only the helper, and its caller goes on.
//!
//! `OP_REQUIRES` records an error in the kernel's context and returns. The caller must ask the context for it.

use super::Hazard;
use super::candidate::{Candidate, about_check};
use super::ineffective::hazard;
use super::remedy::Remedy;
use crate::base::finding::{Confidence, Location, Property, Related, Symptom};
use crate::base::source::Edit;
use crate::library::checks::{self, Check, called};
use crate::library::dialect::Dialect;
use crate::program::{Callable, Program};
use crate::syntax::ir::{Call, Expr, ExprKind, Stmt, walk_blocks, walk_exprs};

const UNHEEDED: Hazard = Hazard {
    symptom: Symptom::Crash,
    ..hazard(
        Property::Status,
        Confidence::Medium,
        "a check that fails in this helper does not stop its caller",
        "The helper records the error in the context and returns. The caller does not look at the context's status, and goes on with the input that was refused.",
    )
};

pub fn inspect(program: &Program, callable: Callable, _: &[Check]) -> Vec<Candidate> {
    let mut candidates = vec![];
    walk_blocks(&callable.function.body, &mut |block| {
        candidates.extend((0..block.len()).filter_map(|index| unheeded(program, callable, &block[index..])));
    });
    candidates
}

/// The variable on which `call` is a method that aborts, or reads out of bounds, for some tensors.
fn needy_receiver<'p>(dialect: &Dialect, call: &'p Call) -> Option<&'p str> {
    let ExprKind::Member { base, name, .. } = &call.callee.kind else { return None };
    let needs = |step: &Expr| step.as_call().is_some_and(|it| it.name().starts_with("need_") || it.name() == "read");
    base.as_name().filter(|_| dialect.methods.find(name, call.args.len()).is_some_and(|it| it.steps.iter().any(needs)))
}

/// `rest` is a statement, and those after it in its block.
fn unheeded(program: &Program, callable: Callable, rest: &[Stmt]) -> Option<Candidate> {
    let (file, dialect, call) = (&callable.unit.file, &callable.unit.dialect, called(&rest[0])?);
    let context = &callable.function.params.iter().find(|param| dialect.is_context(&param.ty))?.name;
    call.args.iter().find(|arg| arg.as_name() == Some(context))?;
    let mut helpers = program.visible(callable.unit, call.name());
    helpers.retain(|helper| helper.function.params.len() == call.args.len());
    let helper = *helpers.first().filter(|_| helpers.iter().all(|it| it.function.returns.ends_with("void")))?;
    let unguarded = rest[1..].split(|stmt| file.slice(stmt.span).contains("status()")).next()?;
    let mut relied_on = vec![];
    walk_exprs(unguarded, &mut |expr| relied_on.extend(expr.as_call().and_then(|call| needy_receiver(dialect, call))));
    let is_used_later = |argument: &Expr| argument.variables().iter().any(|name| relied_on.contains(name));
    let is_needed = |check: &&Check| {
        let tested: Vec<&str> = check.tests.iter().flat_map(|test| test.variables()).collect();
        let mut given = helper.function.params.iter().zip(&call.args);
        called(check.stmt).is_some_and(|guard| dialect.names.local_guards.has(guard.name()))
            && given.any(|(param, argument)| tested.contains(&param.name.as_str()) && is_used_later(argument))
    };
    let checks = checks::find(dialect, helper.function);
    let check = checks.iter().find(is_needed)?;
    let mut candidate = about_check(&UNHEEDED, callable, rest[0].span, rest[0].exprs().first().copied());
    candidate.finding.subjects.retain(|name| name != context);
    let at = Location::new(&helper.unit.file, check.stmt.span);
    candidate.finding.related.push(Related { at, note: "this returns only from the helper".into() });
    let text = format!("{}if (!{context}->status().ok()) return;\n", file.indent_at(rest[0].span.start));
    let edit = Edit::insert(file.whole_lines(rest[0].span).end, text);
    candidate.remedies.extend(callable.function.returns.ends_with("void").then(|| Remedy::Rewrite(vec![edit])));
    Some(candidate)
}
