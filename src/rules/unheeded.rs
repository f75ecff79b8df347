//! Part of `ineffective-check`: a helper whose failure leaves only the helper.

use super::candidate::{Candidate, Remedy, about_check};
use super::{Hazard, ineffective};
use crate::base::finding::{Confidence, Location, Property, Related, Violation};
use crate::base::source::Edit;
use crate::library::checks::{Check, called, find};
use crate::program::{Callable, Program};
use crate::syntax::ir::{Expr, Stmt, StmtKind};

/// A few helpers in a row often share one look at the status.
const HEEDED_WITHIN: usize = 6;

const UNHEEDED: Hazard = Hazard {
    violation: Violation::Improper,
    headline: "a failed check in this helper does not stop its caller",
    consequence: "The helper's check records the error and returns from the helper alone. The caller never looks at the status, so it goes on with the input that was just refused.",
    ..Hazard::missing(&ineffective::RULE, Property::Status, Confidence::Medium)
};

pub fn inspect(program: &Program, callable: Callable, _: &[Check]) -> Vec<Candidate> {
    let (function, file) = (callable.function, &callable.unit.file);
    let Some(template) = program.dialect().templates.get("return_on_failure") else { return vec![] };
    let Some(context) = function.params.iter().find(|param| program.dialect().is_context(&param.ty)) else {
        return vec![];
    };
    let mut candidates = vec![];
    for (index, stmt) in function.body.iter().enumerate() {
        let rest = &function.body[index + 1..];
        let is_heeded = || rest.iter().take(HEEDED_WITHIN).any(|next| file.slice(next.span).contains("status()"));
        let call = called(stmt).or_else(|| {
            if let StmtKind::Declare { value, .. } = &stmt.kind { value.as_ref()?.as_call() } else { None }
        });
        let Some(call) = call.filter(|call| call.args.iter().any(|arg| arg.as_name() == Some(&context.name))) else {
            continue;
        };
        let given: Vec<&str> = call
            .args
            .iter()
            .flat_map(Expr::variables)
            .chain(declared(stmt))
            .filter(|name| *name != context.name)
            .collect();
        let uses_them =
            |next: &Stmt| given.iter().any(|name| crate::base::source::mentions(file.slice(next.span), name));
        if !rest.iter().any(uses_them) || is_heeded() {
            continue;
        }
        let helpers = program.visible(callable.unit, call.name());
        let Some(check) = helpers
            .iter()
            .map(|helper| input_check(program, *helper))
            .collect::<Option<Vec<_>>>()
            .and_then(|all| all.into_iter().next())
        else {
            continue;
        };
        let mut found = about_check(&UNHEEDED, callable, stmt.span, None);
        found.finding.subjects = given.iter().map(|name| (*name).to_owned()).take(4).collect();
        found.finding.related.push(Related { at: check, note: "this returns from the helper alone".into() });
        let text = format!("{}{}\n", file.indent_at(stmt.span.start), template.replace("{context}", &context.name));
        let can_leave =
            function.returns == "void" && function.params.iter().all(|param| !param.ty.contains("Callback"));
        let after = file.whole_lines(stmt.span).end;
        found.remedies.extend(can_leave.then(|| Remedy::Rewrite(vec![Edit::insert(after, text)])));
        candidates.push(found);
    }
    candidates
}

fn declared(stmt: &Stmt) -> Option<&str> {
    if let StmtKind::Declare { name, .. } = &stmt.kind { Some(name) } else { None }
}

/// A check on a condition, in a helper that cannot return a status.
fn input_check(program: &Program, helper: Callable) -> Option<Location> {
    let is_silent = helper.function.returns == "void" || helper.is_constructor();
    let takes_context = |stmt: &Stmt| {
        called(stmt).is_some_and(|call| {
            call.args.len() > 2
                && call.args[0].as_name().is_some_and(|name| {
                    helper
                        .function
                        .params
                        .iter()
                        .any(|param| param.name == name && program.dialect().is_context(&param.ty))
                })
        })
    };
    let check =
        find(program.dialect(), helper.function).into_iter().find(|check| is_silent && takes_context(check.stmt))?;
    Some(Location::new(&helper.unit.file, check.stmt.span))
}
