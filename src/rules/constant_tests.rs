//! For `ineffective-check`: a condition, or a part of one, whose form gives it one outcome for every input.

use super::Hazard;
use super::candidate::{Candidate, about_check};
use super::ineffective::hazard;
use super::remedy::Remedy;
use crate::base::finding::{Confidence, Property};
use crate::base::source::{Edit, Language, squeeze};
use crate::library::checks::Check;
use crate::library::dialect::Kind;
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, UnaryOp};

const UNCALLED: Hazard = hazard(
    Property::Other,
    Confidence::High,
    "this check tests a method without calling it",
    "A method is always true, and never equals a number, so the tensor is not looked at.",
);
const GENERATOR: Hazard = hazard(
    Property::Other,
    Confidence::High,
    "this check tests a comprehension, and not its items",
    "A generator is always true, and a list is true if it has any item. `all(...)` or `any(...)` is missing.",
);
const TEXT_AS_CASE: Hazard = hazard(
    Property::Other,
    Confidence::High,
    "one side of this `or` is a string, so it is always true",
    "The string is not compared with anything, and is not the check's message either.",
);
const WRONG_JOINT: Hazard = hazard(
    Property::Other,
    Confidence::High,
    "these two comparisons together have one outcome for every value",
    "No value meets both, or every value meets one. `and` and `or` are probably mixed up.",
);
const SUBSTRING: Hazard = hazard(
    Property::Other,
    Confidence::Medium,
    "this looks for a substring, and not for an item of a tuple",
    "Parentheses without a comma make no tuple, so every part of the string passes, even the empty one.",
);
const NAN: Hazard = hazard(
    Property::Other,
    Confidence::High,
    "this comparison with NaN has one outcome for every value",
    "NaN is not equal to anything, not even to itself. Only `isnan` can tell.",
);

/// Those of other libraries, such as SymPy, are equal to themselves.
const NANS: [&str; 6] = ["NAN", "math.nan", "np.nan", "numpy.nan", "jnp.nan", "torch.nan"];

pub fn inspect(_: &Program, callable: Callable, checks: &[Check]) -> Vec<Candidate> {
    let mut candidates = vec![];
    for check in checks {
        let [test] = check.tests[..] else { continue };
        let mut parts = vec![test];
        while let Some(part) = parts.pop() {
            let found = defect(callable, part);
            candidates.extend(found.map(|hazard| candidate(hazard, callable, check, part)));
            match &part.kind {
                ExprKind::Binary(BinaryOp::And | BinaryOp::Or, left, right) if found.is_none() => {
                    parts.extend([&**left, &**right])
                }
                ExprKind::Unary(UnaryOp::Not, inner) => parts.push(inner),
                _ => {}
            }
        }
    }
    candidates
}

fn candidate(hazard: &Hazard, callable: Callable, check: &Check, part: &Expr) -> Candidate {
    let mut candidate = about_check(hazard, callable, part.span, Some(part));
    let call = uncalled(callable, part).map(|method| Edit::insert(method.span.end, "()".into()));
    candidate.remedies.extend(call.map(|edit| Remedy::Rewrite(vec![edit])));
    if check.is_debug_only(&callable.unit.dialect) {
        candidate.cap(Confidence::Medium, "the check is compiled out of release builds");
    }
    candidate
}

/// `part` is used as a truth value.
fn defect(callable: Callable, part: &Expr) -> Option<&'static Hazard> {
    let is_text = |side: &Expr| matches!(&side.kind, ExprKind::Text(text, _) if !text.is_empty());
    let is_nan = |side: &Expr| side.dotted().is_some_and(|name| NANS.contains(&name.as_str()));
    let is_python = callable.unit.dialect.language == Language::Python;
    Some(match &part.kind {
        _ if uncalled(callable, part).is_some() => &UNCALLED,
        ExprKind::Comprehension(each) if each.filter.is_none() => &GENERATOR,
        ExprKind::Binary(BinaryOp::Or, left, right) if is_text(left) || is_text(right) => &TEXT_AS_CASE,
        ExprKind::Binary(joint @ (BinaryOp::And | BinaryOp::Or), left, right)
            if left.joined_by(*joint).into_iter().any(|one| exclude_each_other(callable, *joint, one, right)) =>
        {
            &WRONG_JOINT
        }
        ExprKind::Binary(BinaryOp::In | BinaryOp::NotIn, _, list)
            if is_python && is_text(list) && list.parenthesised =>
        {
            &SUBSTRING
        }
        // Python's `is` does find the one object that a module has for NaN.
        ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne, _, right)
            if is_nan(right) && callable.unit.file.slice(part.span).contains('=') =>
        {
            &NAN
        }
        _ => return None,
    })
}

/// The method of a tensor that `part` is, or compares with a number.
fn uncalled<'p>(callable: Callable, part: &'p Expr) -> Option<&'p Expr> {
    let method = match &part.kind {
        ExprKind::Binary(op, left, right) if op.is_comparison() && matches!(right.kind, ExprKind::Int(_)) => left,
        _ => part,
    };
    let (ExprKind::Member { base, name, .. }, dialect) = (&method.kind, &callable.unit.dialect) else { return None };
    let param = callable.function.params.iter().find(|param| Some(&*param.name) == base.as_name())?;
    (dialect.names.tensor_methods.has(name) && dialect.type_of(&param.ty).kind == Kind::Tensor).then_some(method)
}

/// Whether two comparisons of one value cannot both hold, or, where `or` joins them, cannot both fail.
fn exclude_each_other(callable: Callable, joint: BinaryOp, one: &Expr, other: &Expr) -> bool {
    use BinaryOp::{Eq, Ge, Gt, Le, Lt, Ne};
    let code = |expr: &Expr| squeeze(callable.unit.file.slice(expr.span));
    let comparison = |expr: &'_ Expr| {
        let ExprKind::Binary(op, left, right) = &expr.kind else { return None };
        let is_flipped = matches!(left.kind, ExprKind::Int(_));
        let (value, limit) = if is_flipped { (right, left) } else { (left, right) };
        let op = [(Lt, Gt), (Le, Ge), (Gt, Lt), (Ge, Le)]
            .into_iter()
            .find(|it| is_flipped && it.0 == *op)
            .map_or(*op, |it| it.1);
        let negations = [(Eq, Ne), (Ne, Eq), (Lt, Ge), (Le, Gt), (Gt, Le), (Ge, Lt)];
        let negated = negations.into_iter().find(|it| it.0 == op)?.1;
        Some((code(value), if joint == BinaryOp::Or { negated } else { op }, (**limit).clone()))
    };
    let Some((one, other)) = comparison(one).zip(comparison(other)).filter(|(one, other)| one.0 == other.0) else {
        return false;
    };
    let is_literal = |limit: &Expr| matches!(limit.kind, ExprKind::Int(_) | ExprKind::Text(..));
    // Two names for a constant may stand for one value, but two members of one enumeration hardly do.
    let enumeration = |limit: &Expr| {
        let name = limit.dotted()?;
        let (scope, member) = name.rsplit_once(['.', ':'])?;
        (member.contains(char::is_uppercase) || ["torch", "jnp", "np"].contains(&scope)).then(|| scope.to_owned())
    };
    let is_size = |limit: &Expr| {
        let name = limit.as_call().map(|call| call.name().to_owned()).or(limit.dotted()).unwrap_or_default();
        ["size", "dim", "dims", "numel", "len", "rank"].iter().any(|word| name.ends_with(word))
    };
    [(&one, &other), (&other, &one)].into_iter().any(|((_, below, low), (_, above, high))| {
        match (below, &low.kind, above, &high.kind) {
            (Eq, _, Eq, _) => {
                code(low) != code(high)
                    && (is_literal(low) && is_literal(high)
                        || enumeration(low).is_some() && enumeration(low) == enumeration(high))
            }
            (Le, ExprKind::Int(low), Ge, ExprKind::Int(high)) => low < high,
            (Lt | Le, ExprKind::Int(low), Gt | Ge, ExprKind::Int(high)) => low <= high,
            (Lt, ExprKind::Int(0), Gt | Ge, _) => is_size(high),
            _ => false,
        }
    })
}
