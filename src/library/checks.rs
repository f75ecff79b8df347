//! Recognises a function's checks as they are written, and says what each is about.

use super::dialect::{Contract, Dialect, Failure};
use crate::base::finding::Property;
use crate::syntax::ir::{BinaryOp, Call, Expr, ExprKind, Function, Stmt, StmtKind, UnaryOp, walk_stmts};

pub struct Check<'p> {
    pub stmt: &'p Stmt,
    /// The condition, or the operands of a form such as `CHECK_EQ`.
    pub tests: Vec<&'p Expr>,
    /// The check fails when the test is true, as in `if (test) throw`.
    pub inverted: bool,
    pub message: Vec<&'p Expr>,
}

impl Check<'_> {
    /// The strings of its message as one text, in lower case.
    pub fn wording(&self) -> String {
        let mut texts = vec![];
        for part in &self.message {
            part.walk(&mut |expr| {
                if let ExprKind::Text(text, _) = &expr.kind {
                    texts.push(text.trim().to_lowercase());
                }
            });
        }
        texts.join(" ")
    }

    pub fn is_debug_only(&self, dialect: &Dialect) -> bool {
        called(self.stmt)
            .and_then(|call| guard_of(dialect, call))
            .is_some_and(|guard| guard.failure == Some(Failure::DebugOnly))
    }
}

/// The call of a statement, seen through a streamed message.
pub fn called(stmt: &Stmt) -> Option<&Call> {
    let StmtKind::Expr(expr) = &stmt.kind else { return None };
    let mut head = expr;
    while let ExprKind::Binary(BinaryOp::Shl, stream, _) = &head.kind {
        head = stream;
    }
    head.as_call()
}

pub fn callee_path(call: &Call) -> &str {
    call.callee.as_name().unwrap_or(call.name())
}

pub fn guard_of<'d>(dialect: &'d Dialect, call: &Call) -> Option<&'d Contract> {
    dialect.functions.find(callee_path(call), call.args.len()).filter(|contract| contract.failure.is_some())
}

pub fn is_failure(dialect: &Dialect, value: &Expr) -> bool {
    value.as_call().map(callee_path).or(value.as_name()).is_some_and(|name| dialect.names.failures.has(name))
}

/// Whether the statement always ends the function with an error.
pub fn fails(dialect: &Dialect, stmt: &Stmt) -> bool {
    match &stmt.kind {
        StmtKind::Throw(_) => true,
        StmtKind::Return(Some(value)) => is_failure(dialect, value),
        _ => called(stmt).is_some_and(|call| {
            let is_false = |expr: &Expr| matches!(expr.kind, ExprKind::Bool(false));
            guard_of(dialect, call).is_some_and(|guard| {
                guard.steps.iter().any(is_false) || guard.params.len() == 1 && call.args.first().is_some_and(is_false)
            })
        }),
    }
}

pub fn as_check<'p>(dialect: &Dialect, stmt: &'p Stmt) -> Option<Check<'p>> {
    match &stmt.kind {
        StmtKind::Assert { test, message } => {
            Some(Check { stmt, tests: vec![test], inverted: false, message: message.iter().collect() })
        }
        StmtKind::If { test, then, .. } if then.last().is_some_and(|last| fails(dialect, last)) => Some(Check {
            stmt,
            tests: vec![test],
            inverted: true,
            message: then.iter().flat_map(Stmt::exprs).collect(),
        }),
        _ => {
            let call = called(stmt).filter(|_| !fails(dialect, stmt))?;
            let guard = guard_of(dialect, call)?;
            let is_used = |name: &str| guard.steps.iter().any(|step| step.any(|part| part.as_name() == Some(name)));
            let tests =
                guard.params.iter().zip(&call.args).filter(|(name, _)| is_used(name)).map(|(_, arg)| arg).collect();
            Some(Check { stmt, tests, inverted: false, message: call.args.iter().skip(guard.params.len()).collect() })
        }
    }
}

pub fn find<'p>(dialect: &Dialect, function: &'p Function) -> Vec<Check<'p>> {
    let mut checks = vec![];
    walk_stmts(&function.body, &mut |stmt| checks.extend(as_check(dialect, stmt)));
    checks
}

/// What a test is about, judged by the accessors in it and else by its form.
pub fn property_of(dialect: &Dialect, test: &Expr) -> Property {
    let mut primitives: Vec<&str> = vec![];
    test.walk(&mut |expr| {
        let contract = match &expr.kind {
            ExprKind::Member { name, .. } => dialect.fields.find(name, 0),
            ExprKind::Call(call) => dialect
                .methods
                .find(call.name(), call.args.len())
                .or(dialect.functions.find(callee_path(call), call.args.len())),
            _ => None,
        };
        let value = contract.and_then(|contract| contract.steps.last());
        value.into_iter().for_each(|value| value.walk(&mut |part| primitives.extend(part.as_call().map(Call::name))));
    });
    let has = |names: &[&str]| primitives.iter().any(|primitive| names.contains(primitive));
    let has_op = |ops: &[BinaryOp]| test.any(|expr| matches!(&expr.kind, ExprKind::Binary(op, ..) if ops.contains(op)));
    let has_zero = test.any(|expr| matches!(expr.kind, ExprKind::Int(0)));
    let bare = if let ExprKind::Unary(UnaryOp::Not, inner) = &test.kind { inner } else { test };
    match () {
        () if has(&["dtype"]) => Property::Dtype,
        () if has(&["device", "placed"]) => Property::Device,
        () if has(&["dense"]) => Property::Layout,
        () if has(&["rank"]) => Property::Rank,
        () if has(&["dim", "shape"]) => Property::Shape,
        () if has(&["numel", "len"]) => {
            if has_zero {
                Property::Empty
            } else {
                Property::Size
            }
        }
        () if has(&["instance"]) => Property::Other,
        () if has(&["present"]) || bare.as_name().is_some() || test.any(|expr| matches!(expr.kind, ExprKind::Null)) => {
            Property::Null
        }
        () if has_op(&[BinaryOp::Lt, BinaryOp::Le, BinaryOp::Gt, BinaryOp::Ge]) => Property::Range,
        () if has_zero => Property::Zero,
        () => Property::Other,
    }
}

pub fn subjects<'p>(tests: impl IntoIterator<Item = &'p Expr>) -> Vec<String> {
    let mut names: Vec<String> = vec![];
    for name in tests.into_iter().flat_map(Expr::variables) {
        if names.len() < 4 && !names.iter().any(|known| known == name) {
            names.push(name.to_owned());
        }
    }
    names
}

/// The statements that check and do nothing else, in order.
pub fn pure_checks<'p>(dialect: &Dialect, function: &'p Function) -> Vec<Check<'p>> {
    let does_more = |check: &Check| matches!(&check.stmt.kind, StmtKind::If { then, otherwise, .. } if then.len() > 1 || !otherwise.is_empty());
    let mut checks = find(dialect, function);
    checks.retain(|check| !does_more(check));
    checks.sort_by_key(|check| check.stmt.span);
    checks
}

/// Whether the statement is a check, or a call that is named like one.
pub fn may_check(dialect: &Dialect, stmt: &Stmt) -> bool {
    as_check(dialect, stmt).is_some() || called(stmt).is_some_and(|call| dialect.names.checkers.has(call.name()))
}

/// Whether the function has checks, and does nothing but prepare and make them.
pub fn only_checks(dialect: &Dialect, function: &Function) -> bool {
    let (mut checks, mut works) = (false, false);
    walk_stmts(&function.body, &mut |stmt| match &stmt.kind {
        _ if may_check(dialect, stmt) || fails(dialect, stmt) => checks = true,
        StmtKind::Expr(_) => works = true,
        StmtKind::Return(Some(value)) => works |= !value.variables().is_empty(),
        _ => {}
    });
    checks && !works
}
