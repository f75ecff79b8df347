//! Finds where a kernel's constructor can hold a check of an attribute, which is where maintainers want it.

use crate::base::source::{Span, identifiers};
use crate::judge::insertion_point;
use crate::library::checks::{self, Check};
use crate::program::{Callable, Program};
use crate::rules::Placement;
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, walk_exprs};

/// One check in two places. Proven at the top of the kernel, it refuses only attributes with which no call works.
pub struct AttributeCheck<'p> {
    pub at_top: Placement,
    pub constructor: Callable<'p>,
    pub in_constructor: Placement,
}

/// `None` unless `placement` tests one member of `kernel`, which only its constructor sets.
pub fn attribute_check<'p>(
    program: &'p Program,
    kernel: Callable<'p>,
    placement: &Placement,
) -> Option<AttributeCheck<'p>> {
    let (unit, file, [member]) = (kernel.unit, &kernel.unit.file, &placement.check.values[..]) else { return None };
    let is_plain = placement.is_unconditional() && placement.caveat.is_none();
    let is_entry = unit.dialect.names.entries.has(&kernel.function.name);
    if !is_plain || !is_entry || identifiers(&placement.check.condition).any(|name| name != member) {
        return None;
    }
    let class = program.class(kernel.function.class.as_ref()?)?;
    let constructor = program.prelude(kernel).filter(|it| it.is_constructor() && std::ptr::eq(it.unit, unit))?;
    let sets_it = |block: &[Stmt]| {
        let mut sets = false;
        walk_exprs(block, &mut |expr| sets |= expr.written().is_some_and(|it| it.as_name() == Some(member)));
        sets
    };
    let is_set_elsewhere = unit
        .callables()
        .any(|it| it.function.class == kernel.function.class && !it.is(constructor) && sets_it(&it.function.body));
    // A subclass shares the constructor, and may have a kernel of its own that accepts more.
    let is_shared = file.path.ends_with('h') || unit.module.classes.iter().any(|it| it.bases.contains(&class.name));
    if is_set_elsewhere || is_shared || constructor.text().contains("#if") || has_lower_bound(kernel, member) {
        return None;
    }
    let setter = constructor.function.body.iter().rfind(|stmt| sets_it(std::slice::from_ref(stmt)))?;
    let (lines, first) = (file.whole_lines(setter.span), kernel.function.body.first()?);
    let top = insertion_point(unit, &kernel.function.body, 0)?;
    let at = |offset: usize, beside: &Stmt| Placement {
        needs_proof: true,
        ..Placement::new(Span::new(offset, offset), file.indent_at(beside.span.start), placement.check.clone())
    };
    let stands_alone = file.slice(lines).trim() == file.slice(setter.span).trim();
    stands_alone.then(|| AttributeCheck { at_top: at(top, first), constructor, in_constructor: at(lines.end, setter) })
}

/// Whether a check of `kernel` already refuses some low values of `member`. Its tests then expect that error from a call.
fn has_lower_bound(kernel: Callable, member: &str) -> bool {
    let bounds_it = |check: &Check| {
        let is_bound = |test: &Expr| {
            let (lesser, greater) = match &test.kind {
                ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, left, right) => (left, right),
                ExprKind::Binary(BinaryOp::Gt | BinaryOp::Ge, left, right) => (right, left),
                _ => return false,
            };
            (if check.inverted { lesser } else { greater }).as_name() == Some(member)
        };
        check.tests.iter().any(|test| test.any(is_bound))
    };
    checks::find(&kernel.unit.dialect, kernel.function).iter().any(bounds_it)
}
