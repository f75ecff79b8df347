//! Constants whose new value makes a check accept more.

use std::sync::Arc;

use super::report::Report;
use super::switches::checks_under;
use crate::base::error::Result;
use crate::base::finding::{Confidence, Location, Related};
use crate::base::source::{Span, mentions};
use crate::library::checks::{self, Check, called, callee_path};
use crate::program::Unit;
use crate::review::scan::constants::{self, Moved};
use crate::review::scan::dependents::Kind;
use crate::review::scan::written::Text;
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, StmtKind, UnaryOp, unqualified, walk_stmts};

const MAX_CONSTANTS: usize = 32;

pub fn review(report: &mut Report) -> Result<()> {
    // A version is raised with every release, and its checks are meant to follow.
    let moved = report.file.edits.constants.iter().filter(|moved| !moved.name.to_lowercase().contains("version"));
    for (position, moved) in moved.enumerate() {
        let (mut checks, mut sizes_code) = (vec![], false);
        let users = if position < MAX_CONSTANTS {
            report.users(&moved.name)?
        } else {
            report.file.sides.new.iter().cloned().collect()
        };
        let means_it = |unit: &&Arc<Unit>| {
            std::ptr::eq(&***unit, report.new)
                || constants::of(&Text::of(unit)).iter().all(|own| own.name != moved.name)
        };
        for unit in users.iter().filter(means_it) {
            checks.extend(loosened(unit, moved));
            sizes_code |= has_other_use(unit, &moved.name);
        }
        if checks.is_empty() {
            continue;
        }
        let (name, at, (from, to)) = (&moved.name, moved.definitions[1], moved.values);
        let Some(to) = to else {
            report
                .cannot_tell(at.start, &format!("the limit `{name}` changes from {from} to a value that is not known"));
            continue;
        };
        let what = format!("`{name}` goes from {from} to {to}, so the checks that use it accept more");
        let is_switch = from == 1.0 && to == 0.0;
        let confidence = if sizes_code && !is_switch { Confidence::Medium } else { report.unless_feature(at) };
        let finding = &mut report.add((name, at), moved.definitions, what.clone(), confidence).finding;
        finding.related.extend(checks.into_iter().take(3).map(|at| Related { at, note: "this check uses it".into() }));
        finding.notes.extend(sizes_code.then(|| "other code uses it too, and may have grown with it".to_owned()));
        report.follow(name, Kind::of_name(report.new), at, what);
    }
    Ok(())
}

/// Whether code that is no check depends on the constant, as an array of that length does.
fn has_other_use(unit: &Unit, name: &str) -> bool {
    let text = Text::of(unit);
    let definitions: Vec<Span> = constants::of(&text).into_iter().map(|constant| constant.span).collect();
    (0..text.code.len()).filter(|at| text.words(*at).contains(&name)).any(|at| {
        let span = text.code.span(at);
        let is_alias = || text.words(at).ends_with(&["=", name]);
        !["import", "from", "using", "#"].contains(&text.code.word(at, 0))
            && !definitions.iter().any(|definition| {
                span.overlaps(*definition)
                    && span.end <= definition.end
                    && !unit.file.slice(Span::new(span.start, definition.start)).contains(name)
            })
            && text.checks_in(span).is_empty()
            && !is_alias()
    })
}

/// The checks of `unit` that accept more with the new value.
fn loosened(unit: &Unit, moved: &Moved) -> Vec<Location> {
    let (name, (from, to)) = (moved.name.as_str(), moved.values);
    let macros = unit.module.macros.iter().filter(|it| mentions(unit.file.slice(it.body_span), name));
    let macros: Vec<_> = macros.map(|found| found.as_function(&unit.file)).collect();
    let mut found = vec![];
    for function in unit.module.functions.iter().chain(&macros).filter(|it| it.mentions.iter().any(|it| it == name)) {
        let mut names = vec![name];
        walk_stmts(&function.body, &mut |stmt| match &stmt.kind {
            StmtKind::Declare { name: local, value: Some(value), .. } if trend(value, &names) == 1 => names.push(local),
            StmtKind::Expr(Expr { kind: ExprKind::Assign { target, op: None, value }, .. })
                if trend(value, &names) == 1 =>
            {
                names.extend(target.as_name())
            }
            _ => {}
        });
        let is_loosened = |check: &Check| match (ease_of_check(unit, check, &names), to) {
            (0, _) => false,
            (ease, to) => to.is_none_or(|to| (to > from) == (ease > 0)),
        };
        found
            .extend(checks::find(&unit.dialect, function).into_iter().filter(is_loosened).map(|check| check.stmt.span));
        // A switch that turns checks off.
        walk_stmts(if to == Some(0.0) { &function.body } else { &[] }, &mut |stmt| {
            if let StmtKind::If { test, then, otherwise } = &stmt.kind
                && otherwise.is_empty()
                && is_named(test, &[name])
                && then.iter().all(|stmt| checks::as_check(&unit.dialect, stmt).is_some())
            {
                found.push(test.span);
            }
        });
    }
    let switched = if to == Some(0.0) { checks_under(unit, &[format!("#if{name}")]) } else { vec![] };
    found.into_iter().map(|span| Location::new(&unit.file, span)).chain(switched).collect()
}

/// 1 if the check accepts more as `names` grow, -1 if it accepts less, and 0 if neither is known.
fn ease_of_check(unit: &Unit, check: &Check, names: &[&str]) -> i32 {
    let guard = called(check.stmt)
        .and_then(|call| Some((call, unit.dialect.functions.find(callee_path(call), call.args.len())?)));
    let own = match guard {
        Some((call, guard)) if guard.steps.iter().any(|step| step.as_name().is_none()) => {
            let growing = guard.params.iter().zip(&call.args).filter(|(_, arg)| trend(arg, names) == 1);
            let params: Vec<&str> = growing.map(|(param, _)| param.as_str()).collect();
            guard.steps.iter().map(|step| ease(step, &params)).sum()
        }
        _ => check.tests.iter().map(|test| ease(test, names)).sum::<i32>(),
    };
    if check.inverted { -own.signum() } else { own.signum() }
}

/// The same for a condition that must hold.
fn ease(test: &Expr, names: &[&str]) -> i32 {
    match &test.kind {
        ExprKind::Unary(UnaryOp::Not, inner) => -ease(inner, names),
        ExprKind::Binary(BinaryOp::And | BinaryOp::Or, a, b) => (ease(a, names) + ease(b, names)).signum(),
        ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, low, high)
        | ExprKind::Binary(BinaryOp::Gt | BinaryOp::Ge, high, low) => (trend(high, names) - trend(low, names)).signum(),
        ExprKind::Comprehension(each) => ease(&each.element, names),
        ExprKind::Call(call) => match &call.args[..] {
            [only] => ease(only, names),
            [_, limit] if call.name().contains("Bounds") => trend(limit, names),
            _ => 0,
        },
        // A switch, as in `if kChecks && n < 0`, rejects more when it is on.
        _ => i32::from(is_named(test, names)),
    }
}

fn is_named(expr: &Expr, names: &[&str]) -> bool {
    match &expr.kind {
        ExprKind::Name(name) | ExprKind::Member { name, .. } => names.contains(&unqualified(name)),
        ExprKind::Call(call) => {
            call.args.is_empty() && call.callee.as_name().is_some() && is_named(&call.callee, names)
        }
        _ => false,
    }
}

/// 1 if the value grows with `names`, -1 if it shrinks, and else 0. Other factors are taken to be positive.
fn trend(value: &Expr, names: &[&str]) -> i32 {
    match &value.kind {
        _ if is_named(value, names) => 1,
        ExprKind::Cast(_, inner) => trend(inner, names),
        ExprKind::Unary(UnaryOp::Neg, inner) => -trend(inner, names),
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Mul | BinaryOp::Shl, a, b) => {
            (trend(a, names) + trend(b, names)).signum()
        }
        ExprKind::Binary(BinaryOp::Sub | BinaryOp::Div | BinaryOp::RealDiv, a, b) => {
            (trend(a, names) - trend(b, names)).signum()
        }
        ExprKind::Call(call) if call.args.len() == 1 && (call.name().contains("int") || call.name() == "size_t") => {
            trend(&call.args[0], names)
        }
        _ => 0,
    }
}
