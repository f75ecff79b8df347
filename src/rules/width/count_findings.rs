//! The wording and the patches of findings about a number of elements.

use super::PRODUCT;
use super::integers::is_unsigned;
use super::large_tensors::{Smallest, first_operand, widened, widened_operand};
use crate::base::finding::{Location, Related};
use crate::base::source::{Edit, Span, one_line, shorten};
use crate::program::Callable;
use crate::rules::candidate::Candidate;
use crate::rules::remedy::Remedy;
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt};

/// `name`, of type `ty`, is given `value`.
pub fn candidate(
    callable: Callable,
    span: Span,
    name: &str,
    ty: &str,
    value: Location,
    mut edits: Vec<Edit>,
) -> Candidate {
    edits.sort_by_key(|edit| edit.span);
    edits.dedup();
    let (written, example) = (
        shorten(&one_line(value.text()), 70),
        Smallest { bits: 31 + u32::from(is_unsigned(ty)), element: "", axes: 1 }.words(),
    );
    let message = match written == name {
        true => format!("`{name}` has 32 bits, and is given a count that may need more"),
        false => format!("`{name}` has 32 bits, and is given `{written}`, which may need more"),
    };
    let root_cause = format!(
        "`{written}` grows with the tensor, and nothing on the way here limits its size. With {example}, `{name}` wraps, and the code skips elements or runs past them."
    );
    let mut candidate = Candidate::new(&PRODUCT, callable, span, message, root_cause);
    let finding = &mut candidate.finding;
    (finding.subjects, finding.example, finding.predicate) =
        (vec![name.to_owned()], Some(example), format!("narrow {name}"));
    finding.related.extend((value.span != span).then(|| Related { at: value, note: "the host passes it here".into() }));
    candidate.remedies.extend((!edits.is_empty()).then_some(Remedy::Harmless(edits)));
    candidate
}

/// The 32-bit `counter` counts up to `count`, which comes from `given`.
pub fn counting(
    callable: Callable,
    span: Span,
    counter: &str,
    count: &str,
    given: Location,
    declaration: Option<&Stmt>,
) -> Candidate {
    let edits = declaration.map(|it| widened_counter(callable, it)).unwrap_or_default();
    let mut own = candidate(callable, span, counter, "int", given, edits);
    own.finding.message = format!("`{counter}` has 32 bits, and counts up to `{count}`, which may need more");
    own
}

/// A wider variable is not enough, since the product of a block's position and its size wraps at 2^32.
pub fn widened_counter(callable: Callable, declaration: &Stmt) -> Vec<Edit> {
    let Some(variable) = widened(callable, declaration) else { return vec![] };
    let terms = declaration.exprs().into_iter().flat_map(|it| it.joined_by(BinaryOp::Add));
    let products = terms.filter(|it: &&Expr| matches!(it.kind, ExprKind::Binary(BinaryOp::Mul, ..)));
    [variable].into_iter().chain(products.map(|it| widened_operand(callable, first_operand(it)))).collect()
}
