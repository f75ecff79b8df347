//! `unchecked-option`.

use super::candidate::{Candidate, about_check};
use super::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Symptom};
use crate::base::source::{Language, identifiers, mentions};
use crate::library::checks::{Check, fails};
use crate::library::dialect::{Dialect, Kind};
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Param, StmtKind, walk_exprs, walk_stmts};

pub static RULE: Rule = Rule {
    id: "unchecked-option",
    summary: "A string option is compared with known values, and any other is silently accepted.",
    page: "\
A public Python function that only compares a string argument with literals, and raises on no
branch, treats a typo or an unsupported value as the default. The result is wrong without a word.

Reported:

    def rescale(x, mode: str = \"max\"):
      return x / (x.sum() if mode == \"sum\" else x.max())

Instead:

    def rescale(x, mode: str = \"max\"):
      if mode not in (\"max\", \"sum\"):
        raise ValueError(f\"unknown mode {mode!r}\")

An option that is passed on is not reported, since the callee may check it. The code does not
show every value that is meant to be valid, so no patch is offered.",
};

const IGNORED: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    headline: "an unknown value of this option is silently accepted",
    consequence: "The option is only compared with known strings, and no branch raises. A typo or an unsupported value takes the default path and gives another result than the user asked for.",
    ..Hazard::missing(&RULE, Property::Other, Confidence::Medium)
};

pub fn inspect(program: &Program, callable: Callable, _: &[Check]) -> Vec<Candidate> {
    let dialect = program.dialect();
    let function = callable.function;
    if dialect.language != Language::Python || function.private {
        return vec![];
    }
    let is_string = |param: &&Param| {
        identifiers(&param.ty).any(|word| word == "str") && !param.ty.contains('[')
            || param.ty.starts_with("Optional[str]")
            || param.ty.is_empty()
    };
    let is_array = |param: &Param| {
        dialect.type_of(&param.ty).kind == Kind::Tensor || param.ty.is_empty() && has_shape_read(callable, &param.name)
    };
    let takes_array = function.params.iter().any(is_array);
    let first_comparison = |param: &Param| only_compared(dialect, callable, &param.name);
    let comparisons = function.params.iter().filter(|_| takes_array).filter(is_string).filter_map(first_comparison);
    comparisons.map(|test| about_check(&IGNORED, callable, test.span, Some(test))).collect()
}

fn has_shape_read(callable: Callable, name: &str) -> bool {
    name != "self" && ["shape", "ndim"].iter().any(|field| mentions(callable.text(), &format!("{name}.{field}")))
}

/// The first comparison of `name` with a string, if comparing is all that is done with it.
fn only_compared<'p>(dialect: &Dialect, callable: Callable<'p>, name: &str) -> Option<&'p Expr> {
    let is_text = |expr: &Expr| matches!(expr.kind, ExprKind::Text(..));
    let (mut uses, mut first) = (0, None);
    walk_exprs(&callable.function.body, &mut |expr| match &expr.kind {
        ExprKind::Name(own) if own == name => uses += 1,
        ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne | BinaryOp::In | BinaryOp::NotIn, left, right)
            if left.as_name() == Some(name) =>
        {
            let has_text = is_text(right) || matches!(&right.kind, ExprKind::List(items) if items.iter().any(is_text));
            uses -= i32::from(has_text || matches!(right.kind, ExprKind::Null));
            first = first.or(has_text.then_some(expr));
        }
        _ => {}
    });
    let ends_in_error = callable.function.body.last().is_some_and(|last| fails(dialect, last));
    // A caller in the file that has the same option may refuse for both.
    let mut keepers =
        callable.unit.callables().filter(|other| other.is(callable) || other.mentions(&callable.function.name));
    first.filter(|_| uses == 0 && !ends_in_error && !keepers.any(|it| may_refuse(dialect, it, name)))
}

fn may_refuse(dialect: &Dialect, callable: Callable, name: &str) -> bool {
    let mut may_raise = false;
    walk_stmts(&callable.function.body, &mut |stmt| {
        if stmt.exprs().iter().any(|test| test.variables().contains(&name))
            && matches!(stmt.kind, StmtKind::If { .. } | StmtKind::Assert { .. } | StmtKind::Switch { .. })
        {
            walk_stmts(std::slice::from_ref(stmt), &mut |inner| {
                may_raise |= fails(dialect, inner) || matches!(inner.kind, StmtKind::Assert { .. })
            });
        }
    });
    may_raise
}
