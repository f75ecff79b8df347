//! Reads the profile of a function from its code.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::conditions::{self, Check, Condition};
use super::profile::{Feature, Profile, Requirement, Test};
use super::unit::{Callable, Unit};
use crate::base::source::{Span, squeeze};
use crate::library::checks;
use crate::library::dialect::Failure;
use crate::syntax::ir::{BinaryOp, Call, Expr, ExprKind, Stmt, StmtKind, UnaryOp, walk_exprs, walk_stmts};

/// A longer expression is seldom written twice, so only its parts count.
const MAX_FEATURE_BYTES: usize = 48;

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

impl Unit {
    /// One for each function, in order.
    pub fn profiles(&self) -> &[Profile] {
        self.profiles.get_or_init(|| self.callables().map(|callable| Profiler(callable).profile()).collect())
    }
}

impl<'p> Callable<'p> {
    pub fn profile(self) -> Option<&'p Profile> {
        self.unit.profiles().get(self.unit.position_of(self.function.span)?)
    }
}

struct Profiler<'p>(Callable<'p>);

impl Profiler<'_> {
    fn profile(&self) -> Profile {
        let (mut profile, function) = (Profile::default(), self.0.function);
        let checks = checks::find(&self.0.unit.dialect, function);
        let mut in_messages = FxHashSet::default();
        for message in checks.iter().flat_map(|check| &check.message) {
            message.walk(&mut |part| _ = in_messages.insert(part.span));
        }
        walk_exprs(&function.body, &mut |expr| match &expr.kind {
            _ if in_messages.contains(&expr.span) => {}
            ExprKind::Choice { test, .. } => self.add_tests(test, &mut profile.tests),
            _ => self.add_features(expr, &mut profile),
        });
        walk_stmts(&function.body, &mut |stmt| match &stmt.kind {
            StmtKind::If { test, .. } | StmtKind::Assert { test, .. } | StmtKind::Switch { subject: test, .. } => {
                self.add_tests(test, &mut profile.tests);
            }
            _ => {}
        });
        for check in conditions::checks(self.0) {
            if matches!(check.stmt.kind, StmtKind::Expr(_)) {
                check.conditions.iter().for_each(|condition| self.add_tests(&condition.expr, &mut profile.tests));
            }
            let Some(branches) = branches_around(&function.body, check.stmt.span) else { continue };
            let requirements = check.conditions.iter().filter_map(|it| self.requirement(it, &check, &branches));
            profile.requirements.extend(requirements);
        }
        for features in profile.variables.values_mut().chain([&mut profile.features]) {
            features.sort_unstable();
            features.dedup();
        }
        profile
    }

    fn feature(&self, expr: &Expr) -> Feature {
        hash(squeeze(self.0.unit.file.slice(expr.span)))
    }

    fn add_features(&self, expr: &Expr, profile: &mut Profile) {
        let mut add = |feature: Feature, names: Vec<&str>| {
            profile.features.push(feature);
            names.into_iter().for_each(|name| profile.variables.entry(name.to_owned()).or_default().push(feature));
        };
        match &expr.kind {
            ExprKind::Call(call) if self.failure(call).is_some() => return,
            ExprKind::Call(call) => {
                let names = call.args.iter().filter_map(Expr::as_name);
                names.for_each(|name| add(hash((call.name(), name)), vec![name]));
            }
            ExprKind::Member { .. } | ExprKind::Index(..) | ExprKind::Binary(..) => {}
            _ => return,
        }
        if expr.span.end - expr.span.start <= MAX_FEATURE_BYTES {
            add(self.feature(expr), expr.variables());
        }
    }

    /// How the call fails, if it is a guard.
    fn failure(&self, call: &Call) -> Option<Failure> {
        self.0.unit.dialect.functions.find(checks::callee_path(call), call.args.len())?.failure
    }

    fn add_tests(&self, test: &Expr, tests: &mut Vec<Test>) {
        match &test.kind {
            ExprKind::Unary(UnaryOp::Not, inner) => self.add_tests(inner, tests),
            // Each side of `a || b` is a test, and so is the whole.
            ExprKind::Binary(BinaryOp::And | BinaryOp::Or, left, right) => {
                [left, right].into_iter().for_each(|side| self.add_tests(side, tests));
                tests.push(Test { feature: self.feature(test), quantities: self.quantities(test) });
            }
            _ => tests.push(Test { feature: self.feature(test), quantities: self.quantities(test) }),
        }
    }

    /// The longest paths in `expr` that begin at a variable.
    fn quantities(&self, expr: &Expr) -> Vec<Feature> {
        fn is_path(expr: &Expr) -> bool {
            match &expr.kind {
                ExprKind::Name(_) => true,
                ExprKind::Member { base, .. } | ExprKind::Index(base, _) => is_path(base),
                ExprKind::Call(call) if call.name() == "len" => call.args.iter().all(is_path),
                ExprKind::Call(call) => call.callee.as_name().is_none() && call.args.len() < 2 && is_path(&call.callee),
                _ => false,
            }
        }
        match &expr.kind {
            _ if is_path(expr) && !conditions::subjects(self.0, expr).is_empty() => vec![self.feature(expr)],
            ExprKind::Call(call) if call.callee.as_name().is_some() => {
                call.args.iter().flat_map(|arg| self.quantities(arg)).collect()
            }
            _ => expr.children().into_iter().flat_map(|part| self.quantities(part)).collect(),
        }
    }

    fn requirement(&self, condition: &Condition, check: &Check, branches: &[(&Expr, bool)]) -> Option<Requirement> {
        let not = |expr: &Expr, applies: bool| match applies {
            true => Expr::new(ExprKind::Unary(UnaryOp::Not, Box::new(expr.clone())), expr.span),
            false => expr.clone(),
        };
        let (test, quantities) = (&condition.expr, self.quantities(&condition.expr));
        let whole = branches.iter().rev().fold(not(test, condition.is_negated), |inner, (branch, is_taken)| {
            Expr::new(ExprKind::Binary(BinaryOp::Or, Box::new(not(branch, *is_taken)), Box::new(inner)), test.span)
        });
        let mut variables = conditions::subjects(self.0, test);
        variables.retain(|name| test.variables().contains(&name.as_str()));
        if variables.is_empty() {
            variables.extend(test.variables().into_iter().filter(|name| *name == "self").map(str::to_owned));
        }
        (!variables.is_empty() && !quantities.is_empty()).then(|| Requirement {
            condition: whole,
            key: hash(&condition.form),
            variables,
            feature: self.feature(test),
            quantities,
            check: check.span,
            is_assertion: matches!(check.stmt.kind, StmtKind::Assert { .. })
                || checks::called(check.stmt).and_then(|call| self.failure(call)) == Some(Failure::Aborts),
            test: test.clone(),
            is_negated: condition.is_negated,
        })
    }
}

/// The tests of the branches that lead to the statement at `check`, each with whether it holds there.
/// `None` if a loop, a switch or a lambda is on the way.
fn branches_around(block: &[Stmt], check: Span) -> Option<Vec<(&Expr, bool)>> {
    let holds = |block: &[Stmt]| block.iter().any(|stmt| stmt.span.contains(check));
    let stmt = block.iter().find(|stmt| stmt.span.contains(check))?;
    match &stmt.kind {
        _ if stmt.span == check => Some(vec![]),
        StmtKind::Block(inner) => branches_around(inner, check),
        StmtKind::If { test, then, otherwise } => {
            let mut branches = branches_around(if holds(then) { then } else { otherwise }, check)?;
            branches.insert(0, (test, holds(then)));
            Some(branches)
        }
        _ => None,
    }
}
