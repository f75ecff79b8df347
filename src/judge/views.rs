//! Words an unproven condition for one function on the call path, and plans the check that would enforce it.

use super::placement::{after_last_write, hoist, stands_alone};
use super::verdict::FrameView;
use crate::base::source::Edit;
use crate::exec::{Frame, Guard, Point, Renderer, Step};
use crate::logic::solver::{Model, evaluate};
use crate::logic::{Id, Kind, Op};
use crate::rules::{Claim, GuardPlan, Placement};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, StmtKind};

pub fn view<'p>(
    point: &Point<'_, 'p>,
    depth: usize,
    claim: &Claim,
    residual: Id,
    model: Option<&Model>,
    weak: Option<usize>,
) -> Option<FrameView<'p>> {
    let frame = &point.frames[depth];
    let site = frame.site.filter(|_| point.program.is_target(frame.callable.unit))?;
    let (terms, renderer) = (&*point.terms, point.renderer(depth));
    let keys: Vec<Id> = terms
        .operands(residual)
        .into_iter()
        .filter(|key| terms.is_understood(*key) && !terms.is_counter(*key))
        .collect();
    let numbers = || {
        keys.iter().copied().filter(|key| matches!(terms.kind(*key), Kind::Integer | Kind::Unsigned | Kind::Untyped))
    };
    let assignment = |key: Id| {
        // The condition may be worded in a size that the counterexample does not speak of.
        let is_known = claim.goals.iter().any(|goal| terms.contains(goal.wanted, key));
        Some(format!("{} = {}", renderer.value(key).filter(|_| is_known)?, evaluate(terms, key, model?)))
    };
    let example: Vec<String> = numbers().filter_map(assignment).take(3).collect();
    let function = frame.callable.function;
    let takes_objects = function.params.iter().any(|param| {
        !matches!(
            point.dialect.type_of(&param.ty).kind,
            Kind::Integer | Kind::Unsigned | Kind::Real | Kind::Truth | Kind::Untyped
        ) && param.ty.len() > 2
    });
    let has_guards = point.trace.guards.iter().any(|guard| guard.callable.is(frame.callable));
    Some(FrameView {
        callable: frame.callable,
        span: site,
        subject: [claim.subject]
            .into_iter()
            .chain(terms.inputs(claim.subject))
            .find_map(|value| renderer.value(value))
            .or_else(|| renderer.holders(claim.subject).first().map(|name| (*name).to_owned()))
            .or_else(|| keys.iter().find_map(|key| renderer.value(*key))),
        subjects: subjects(point, frame, &renderer, claim.subject, &keys),
        example: (!example.is_empty()).then(|| example.join(", ")),
        plan: plan(
            point,
            frame,
            &renderer,
            claim,
            residual,
            numbers().filter_map(|key| renderer.value(key)).take(3).collect(),
            weak,
        ),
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

fn joining(point: &Point, old: Id, new: Id) -> Joining {
    let bounded = |formula: Id| {
        (point.terms.op(formula) == Op::AtMostZero).then(|| point.terms.linear(point.terms.arg(formula, 0)))
    };
    match bounded(old).zip(bounded(new)) {
        Some((old, new)) if old.parts == new.parts && new.constant > old.constant => Joining::Replaces,
        None if point.terms.op(old) == Op::Not
            && point.terms.op(new) == Op::AtMostZero
            && excludes_zero(point, old, new) =>
        {
            Joining::Replaces
        }
        _ if point.terms.op(new) == Op::Or => Joining::InParentheses,
        _ => Joining::Plain,
    }
}

/// Whether `old` is `n != 0` and `new` is `n > 0`.
fn excludes_zero(point: &Point, old: Id, new: Id) -> bool {
    let (zero, bound) = (point.terms.arg(old, 0), point.terms.linear(point.terms.arg(new, 0)));
    point.terms.op(zero) == Op::IsZero && bound.parts == [(point.terms.arg(zero, 0), -1)] && bound.constant == 1
}

fn plan<'p>(
    point: &Point<'_, 'p>,
    frame: &Frame<'p>,
    renderer: &Renderer,
    claim: &Claim,
    residual: Id,
    values: Vec<String>,
    weak: Option<usize>,
) -> Option<GuardPlan> {
    let (condition, negated) = (renderer.formula(residual, true)?, renderer.formula(residual, false)?);
    let file = &frame.callable.unit.file;
    let is_compound = matches!(point.terms.op(residual), Op::And | Op::Or);
    let (mut placements, mut givens) = (vec![], vec![]);
    // A condition on a loop's whole range goes before that loop.
    let outermost_loop = frame
        .trail
        .iter()
        .position(|step| matches!(step, Step::Loop(Some(counter)) if claim.counters.contains(counter)));
    for (level, step) in frame.trail.iter().enumerate().rev() {
        let inside_loop = outermost_loop.is_some_and(|outermost| level > outermost);
        match *step {
            Step::Case => break,
            Step::Given(test, holds) if !inside_loop => givens.insert(0, (test, holds)),
            Step::Statement(block, index)
                if !inside_loop && stands_alone(file, &block[index], point.dialect.language) =>
            {
                let join = |own: &str, holds: bool| {
                    let own = if is_compound && !givens.is_empty() { format!("({own})") } else { own.to_owned() };
                    let tests = givens.iter().map(|(test, given)| renderer.test(test, *given != holds));
                    tests.chain([own]).collect::<Vec<_>>().join(renderer.connective(!holds))
                };
                let (condition, negated) = (join(&condition, true), join(&negated, false));
                let in_lambda = frame.trail[..level].iter().any(|step| matches!(step, Step::Lambda));
                let earliest = hoist(file, block, index, &condition);
                for stmt in [&block[earliest], &block[index]].into_iter().take(if earliest == index { 1 } else { 2 }) {
                    placements.push(Placement {
                        before: stmt.span.start,
                        condition: condition.clone(),
                        negated: negated.clone(),
                        in_lambda,
                    });
                }
            }
            _ => {}
        }
    }
    if claim.hazard.belongs_at_entry
        && let Some(before) = after_last_write(frame, &condition)
    {
        let in_lambda = frame.trail.iter().any(|step| matches!(step, Step::Lambda));
        placements.insert(0, Placement { before, condition: condition.clone(), negated: negated.clone(), in_lambda });
    }
    let shares_operand = |guard: &&Guard| {
        point.terms.operands(guard.formula).iter().any(|operand| point.terms.operands(residual).contains(operand))
    };
    let weak = weak.map(|index| &point.trace.guards[index]).filter(shares_operand);
    let is_unconditional = frame.trail.iter().all(|step| !matches!(step, Step::Given(..) | Step::Case));
    let extendable = weak.filter(|guard| guard.callable.is(frame.callable) && guard.nesting == 0 && is_unconditional);
    let extends =
        extendable.and_then(|guard| extension(guard, renderer, &condition, joining(point, guard.formula, residual)));
    Some(GuardPlan { condition, negated, values, placements, extends })
}

/// How a new condition joins the one that a check has.
enum Joining {
    Plain,
    InParentheses,
    /// It is the same bound, only tighter.
    Replaces,
}

/// Adds `condition` to a check, and to its message so that the message stays true.
fn extension(guard: &Guard, renderer: &Renderer, condition: &str, joining: Joining) -> Option<Vec<Edit>> {
    let (test, file) = (guard.condition?, &guard.callable.unit.file);
    let kept = match &test.kind {
        ExprKind::Binary(op, ..) if op.is_comparison() || *op == BinaryOp::And => file.slice(test.span).to_owned(),
        _ => renderer.test(test, true),
    };
    let text = match joining {
        Joining::Plain => format!("{kept}{}{condition}", renderer.connective(true)),
        Joining::InParentheses => format!("{kept}{}({condition})", renderer.connective(true)),
        Joining::Replaces => condition.to_owned(),
    };
    let mut edits = vec![Edit { span: test.span, text }];
    let mut first_text = None;
    guard.stmt.exprs().into_iter().for_each(|expr| {
        expr.walk(&mut |part| {
            first_text = first_text
                .or((matches!(part.kind, ExprKind::Text(..)) && part.span.start > test.span.end).then_some(part.span))
        });
    });
    if let Some(text) = first_text {
        let is_plain = file.slice(text).starts_with('"') && !condition.contains(['"', '%', '{']);
        edits.push(is_plain.then(|| {
            Edit::insert(text.start + 1, format!("expected {}; ", condition.replace("static_cast<int64_t>", "")))
        })?);
    }
    Some(edits)
}
