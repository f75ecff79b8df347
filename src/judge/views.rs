//! Words an unproven condition for one function on the call path.

use super::new_check::numbers;
use super::planner::{Planner, Range};
use super::verdict::FrameView;
use crate::exec::{Frame, Point, Renderer, Step};
use crate::logic::solver::{Model, evaluate};
use crate::logic::{Id, Kind, Op};
use crate::rules::{Basis, Claim};
use crate::syntax::ir::{Expr, ExprKind, StmtKind};

pub fn view<'p>(
    point: &Point<'_, 'p>,
    depth: usize,
    claim: &Claim<'p>,
    residual: Id,
    model: Option<&Model>,
    ranges: &[Range],
) -> Option<FrameView<'p>> {
    let frame = &point.frames[depth];
    let site = frame.site.filter(|_| point.program.is_target(frame.callable.unit))?;
    let (terms, renderer) = (&*point.terms, point.renderer(depth));
    let keys: Vec<Id> = terms
        .operands(residual)
        .into_iter()
        .filter(|key| terms.is_understood(*key) && !terms.is_counter(*key))
        .collect();
    let assignment = |key: Id| {
        // The condition may be worded in a size that the counterexample does not speak of.
        let is_known = claim.goals.iter().any(|goal| terms.contains(goal.wanted, key));
        Some(format!("{} = {}", renderer.value(key).filter(|_| is_known)?, evaluate(terms, key, model?)))
    };
    let example: Vec<String> = numbers(terms, residual).filter_map(assignment).take(3).collect();
    // The prover picks any value for a constant that it does not know.
    let has_example =
        !example.is_empty() && !terms.operands(residual).iter().any(|part| matches!(terms.op(*part), Op::Const(_)));
    let function = frame.callable.function;
    let takes_objects = function.params.iter().any(|param| {
        !matches!(
            point.dialect.type_of(&param.ty).kind,
            Kind::Integer | Kind::Unsigned | Kind::Real | Kind::Truth | Kind::Untyped
        ) && param.ty.len() > 2
    });
    let has_guards = point.trace.guards.iter().any(|guard| guard.callable.is(frame.callable));
    let is_exact = claim.basis != Basis::Necessary;
    Some(FrameView {
        callable: frame.callable,
        span: site,
        subject: [claim.subject]
            .into_iter()
            .chain(terms.inputs(claim.subject).into_iter().filter(|_| is_exact))
            .find_map(|value| renderer.value(value))
            .or_else(|| renderer.holders(claim.subject).first().map(|name| (*name).to_owned()))
            .or_else(|| keys.iter().filter(|_| is_exact).find_map(|key| renderer.value(*key))),
        counterpart: claim.counterpart.and_then(|value| renderer.value(value)),
        subjects: subjects(point, frame, &renderer, claim.subject, &keys),
        example: (has_example && is_exact).then(|| example.join(", ")),
        plan: is_exact.then(|| Planner { point, depth, claim, condition: residual, ranges }.plan()).flatten(),
        block: frame
            .trail
            .iter()
            .rev()
            .find_map(|step| if let Step::Statement(block, _) = step { Some(block[0].span) } else { None }),
        is_arithmetic: !takes_objects && !has_guards,
    })
}

/// The unchecked value first, then the inputs that it comes from, then their other names.
pub fn subjects<'p>(
    point: &Point<'_, 'p>,
    frame: &Frame<'p>,
    renderer: &Renderer<'_, 'p>,
    subject: Id,
    keys: &[Id],
) -> Vec<String> {
    let terms = &*point.terms;
    let mut values = vec![subject];
    values.extend(keys);
    let inputs: Vec<Id> = values.iter().flat_map(|value| terms.inputs(*value)).collect();
    values.splice(1..1, inputs);
    let holders = |value: Id| {
        let views = renderer.holders(value);
        let written = renderer.written(value).map(Expr::variables).unwrap_or_default();
        renderer.names(value).chain(views).chain(written.into_iter().take(1)).collect::<Vec<_>>()
    };
    let mut names: Vec<Vec<&str>> = values.into_iter().map(holders).collect();
    let is_context = |name: &&str| frame.declared.get(name).is_some_and(|(ty, _)| point.dialect.is_any_context(ty));
    names.iter_mut().for_each(|all| all.retain(|name| !is_context(name)));
    // An input with no name of its own is known by the variable that it is read into.
    match frame.statement().map(|stmt| &stmt.kind).filter(|_| names[0].is_empty()) {
        Some(StmtKind::Declare { name, .. }) => names.push(vec![name]),
        Some(StmtKind::Expr(Expr { kind: ExprKind::Assign { target, .. }, .. })) => names.push(target.variables()),
        _ => {}
    }
    let mut subjects: Vec<String> = vec![];
    for name in names.iter().filter_map(|all| all.first()).chain(names.iter().flatten()) {
        if subjects.len() < 4 && !subjects.iter().any(|known| known == name) {
            subjects.push((*name).to_owned());
        }
    }
    subjects
}
