//! Constants whose new value makes a check accept more.

use std::sync::Arc;

use super::report::Report;
use super::switches::checks_under;
use crate::base::error::Result;
use crate::base::finding::{Confidence, Location, Related};
use crate::base::source::{Span, mentions};
use crate::library::checks::{self, Check, called, callee_path};
use crate::program::Unit;
use crate::review::scan::constants::{self, Constant, Moved};
use crate::review::scan::dependents::Kind;
use crate::review::scan::written::Text;
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Function, Stmt, StmtKind, UnaryOp, unqualified, walk_stmts};
use crate::syntax::parse_condition;

const MAX_CONSTANTS: usize = 32;
/// How many names one constant is followed under.
const MAX_DERIVED: usize = 8;

pub fn review(report: &mut Report) -> Result<()> {
    // A version is raised with every release, and its checks are meant to follow.
    let moved = report.file.edits.constants.iter().filter(|moved| !moved.name.to_lowercase().contains("version"));
    for (position, moved) in moved.enumerate() {
        let Uses { checks, sizes_code } = uses(report, moved, position < MAX_CONSTANTS)?;
        if checks.is_empty() {
            continue;
        }
        let (name, at) = (&moved.name, moved.definitions[1]);
        let [Some(from), Some(to)] = moved.values else {
            report
                .cannot_tell(at.start, &format!("the limit `{name}` changes, and it is not known in which direction"));
            continue;
        };
        let what = format!("`{name}` goes from {from} to {to}, so the checks that use it accept more");
        let is_switch = from == 1.0 && to == 0.0;
        let confidence = if sizes_code && !is_switch { Confidence::Medium } else { report.unless_feature(at) };
        let finding = &mut report.add((name, at), moved.definitions, what.clone(), confidence).finding;
        finding.related.extend(checks.into_iter().take(3).map(|at| Related { at, note: "this check uses it".into() }));
        finding.notes.extend(sizes_code.then(|| "other code uses it too, and may have grown with it".to_owned()));
        if moved.scope.is_none() {
            report.follow(name, Kind::of_name(report.new), at, what);
        }
    }
    Ok(())
}

#[derive(Default)]
struct Uses {
    /// Those that accept more with the new value.
    checks: Vec<Location>,
    sizes_code: bool,
}

/// The uses of a constant, also through the constants, predicates and imports that grow with it.
fn uses(report: &Report, moved: &Moved, in_other_files: bool) -> Result<Uses> {
    let (mut found, mut next) = (Uses::default(), 0);
    let mut names: Vec<(Arc<Unit>, String)> =
        report.file.sides.new.iter().map(|home| (home.clone(), moved.name.clone())).collect();
    while let Some((home, name)) = names.get(next).cloned().filter(|_| next < MAX_DERIVED) {
        let users =
            if in_other_files && moved.scope.is_none() { report.users(&home, &name)? } else { vec![home.clone()] };
        for unit in users.into_iter().filter(|unit| mentions(&unit.file.text, &name)) {
            let text = Text::of(&unit);
            let defined = constants::of(&text);
            if !Arc::ptr_eq(&unit, &home) && defined.iter().any(|own| own.name == name) {
                continue;
            }
            found.checks.extend(loosened(&unit, &name, moved));
            found.sizes_code |= has_other_use(&text, &defined, &name, moved.scope);
            // The constants of its own file have been worked out, and are reviewed in their own right.
            let is_home = std::ptr::eq(&*unit, report.new);
            for derived in growing_with(&unit, if is_home { &[] } else { &defined }, &name) {
                if moved.scope.is_none() && names.iter().all(|(_, known)| *known != derived) {
                    names.push((unit.clone(), derived));
                }
            }
        }
        next += 1;
    }
    Ok(found)
}

fn growing_with(unit: &Unit, constants: &[Constant], name: &str) -> Vec<String> {
    let grows = |constant: &&Constant| {
        let value = unit.file.slice(constant.value);
        constant.scope.is_none()
            && mentions(value, name)
            && parse_condition(value, unit.dialect.language).is_ok_and(|value| trend(&value, &[name]) == 1)
    };
    let accepts_more = |function: &&Function| matches!(&function.body[..], [Stmt { kind: StmtKind::Return(Some(test)), .. }] if is_bound(test, &[name]));
    let predicates = unit.module.functions.iter().filter(accepts_more).map(|it| it.name.clone());
    let aliases =
        unit.module.imports.iter().filter(|it| it.item.as_deref() == Some(name)).filter_map(|it| it.alias.clone());
    constants.iter().filter(grows).map(|it| it.name.clone()).chain(predicates).chain(aliases).collect()
}

/// Whether `test` compares something with `names`, and holds more often as they grow.
fn is_bound(test: &Expr, names: &[&str]) -> bool {
    matches!(test.kind, ExprKind::Binary(..)) && ease(test, names) == 1
}

/// Whether code that is no check depends on the constant, as an array of that length does.
fn has_other_use(text: &Text, defined: &[Constant], name: &str, scope: Option<Span>) -> bool {
    let code = &text.code;
    let statements = scope.map_or(0..code.len(), |scope| code.within(scope));
    statements.filter(|at| text.words(*at).contains(&name)).any(|at| {
        let words = text.words(at);
        let is_defining =
            |span: Span| defined.iter().any(|it| it.span.contains(span) && (it.scope.is_none() || it.name == name));
        let mut places = code.tokens(at).iter().map(|token| token.span).filter(|span| code.file.slice(*span) == name);
        let is_predicate = words.windows(3).any(|it| it[..2] == [name, "("] && it[2] != ")");
        let compares = || words.iter().any(|word| ["<", "<=", ">", ">="].contains(word));
        let names_test = (words[0] == "return" || words.contains(&"bool")) && compares();
        !["import", "from", "using", "extern", "#"].contains(&words[0])
            && !places.all(is_defining)
            && text.checks_in(code.span(at)).is_empty()
            && !words.ends_with(&["=", name])
            && !names_test
            && !is_predicate
    })
}

/// The checks of `unit` that accept more, given that `name` moves as `moved` does.
fn loosened(unit: &Unit, name: &str, moved: &Moved) -> Vec<Location> {
    let [from, to] = moved.values;
    let macros = unit.module.macros.iter().filter(|it| mentions(unit.file.slice(it.body_span), name));
    let macros: Vec<_> = macros.map(|found| found.as_function(&unit.file)).collect();
    let is_user = |it: &&Function| {
        it.mentions.iter().any(|it| it == name) && moved.scope.is_none_or(|scope| scope.contains(it.span))
    };
    let mut found = vec![];
    for function in unit.module.functions.iter().chain(&macros).filter(is_user) {
        let mut names = vec![name];
        walk_stmts(&function.body, &mut |stmt| match &stmt.kind {
            StmtKind::Declare { name: local, value: Some(value), .. }
                if trend(value, &names) == 1 || is_bound(value, &names) =>
            {
                names.push(local)
            }
            StmtKind::Expr(Expr { kind: ExprKind::Assign { target, op: None, value }, .. })
                if trend(value, &names) == 1 =>
            {
                names.extend(target.as_name())
            }
            _ => {}
        });
        let orders = |test: &&Expr| {
            use BinaryOp::{Ge, Gt, Le, Lt};
            test.any(|part| matches!(part.kind, ExprKind::Binary(Lt | Le | Gt | Ge, ..)) && ease(part, &names) != 0)
        };
        let is_loosened = |check: &Check| match (ease_of_check(unit, check, &names), from, to) {
            (0, ..) => false,
            (ease, Some(from), Some(to)) => (to > from) == (ease > 0),
            (_, from, _) => from.is_some() || check.tests.iter().any(orders),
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
        ExprKind::Call(call) if names.contains(&call.name()) => 1,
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
