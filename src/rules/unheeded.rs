//! For `ineffective-check`: a helper's check leaves only the helper, and its caller goes on.
//!
//! `OP_REQUIRES` records an error in the kernel's context and returns. The caller must ask the context for it.

use super::Hazard;
use super::candidate::{Candidate, about_check};
use super::ineffective::hazard;
use super::remedy::Remedy;
use crate::base::finding::{Confidence, Location, Property, Related, Symptom};
use crate::base::source::{Edit, mentions};
use crate::library::checks::{self, Check, called};
use crate::program::{Callable, Program};
use crate::syntax::ir::{Expr, Stmt, walk_blocks};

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

/// `rest` is a statement, and those after it in its block.
fn unheeded(program: &Program, callable: Callable, rest: &[Stmt]) -> Option<Candidate> {
    let (file, dialect, call) = (&callable.unit.file, &callable.unit.dialect, called(&rest[0])?);
    let context = &callable.function.params.iter().find(|param| dialect.is_context(&param.ty))?.name;
    call.args.iter().find(|arg| arg.as_name() == Some(context))?;
    let mut helpers = program.visible(callable.unit, call.name());
    helpers.retain(|helper| helper.function.params.len() == call.args.len());
    let helper = *helpers.first().filter(|_| helpers.iter().all(|it| it.function.returns.ends_with("void")))?;
    let later: Vec<&str> = rest[1..].iter().map(|stmt| file.slice(stmt.span)).collect();
    let unguarded = later.split(|code| code.contains("status()")).next()?;
    let is_used_later = |argument: &Expr| {
        argument.variables().iter().any(|name| name != context && unguarded.iter().any(|code| mentions(code, name)))
    };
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
