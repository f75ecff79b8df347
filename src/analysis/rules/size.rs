use super::{Hazard, Obligation, Rule};
use crate::analysis::program::Callable;
use crate::analysis::term::{Id, Terms};
use crate::base::finding::{Confidence, Property};
use crate::base::source::Edit;
use crate::library::dialect::{Dialect, Kind};
use crate::syntax::ir::{Stmt, StmtKind};

pub static RULE: Rule = Rule {
    id: "invalid-size",
    summary: "A size comes from the user and may be negative.",
    page: "\
A negative count given to `resize`, `reserve` or a vector's constructor becomes a huge
unsigned one. A negative dimension given to `TensorShape` or `AddDim` aborts the process.
The size may also be computed, as `n - 1` is from an empty input, or be every element of a tensor.

Reported:

    output_shape.AddDim(num_bins);

Instead:

    OP_REQUIRES(ctx, num_bins >= 0, errors::InvalidArgument(\"num_bins is negative: \", num_bins));
    output_shape.AddDim(num_bins);

`at::empty` and the `...WithStatus` forms check by themselves, and are not reported.",
};

static DIMENSION: Hazard = Hazard {
    headline: "{} may be negative, and is used as a dimension",
    need: "a size that is not negative",
    consequence: "building the shape aborts the process",
    ..Hazard::missing(&RULE, Property::Range, Confidence::High)
};

static FROM_EMPTY: Hazard = Hazard {
    property: Property::Empty,
    headline: "{} is negative for an empty input, and is used as a size",
    ..DIMENSION
};

static COUNT: Hazard = Hazard {
    confidence: Confidence::Medium,
    headline: "{} may be negative, and is used as a count",
    consequence: "the allocation is asked for an impossible size",
    ..DIMENSION
};

fn not_negative(terms: &mut Terms, hazard: &'static Hazard, size: Id) -> Option<Obligation> {
    let is_signed = matches!(terms.kind(size), Kind::Integer | Kind::Untyped);
    let parts = terms.operands(size);
    if !is_signed
        || terms.is_extent(size)
        || !terms.is_understood(size)
        || parts.is_empty()
        || parts.iter().any(|part| terms.is_counter(*part))
    {
        return None;
    }
    let hazard = if parts.iter().any(|part| terms.is_user_value(*part)) || hazard.confidence < Confidence::High {
        hazard
    } else {
        &FROM_EMPTY
    };
    Some(Obligation::new(hazard, size, [terms.at_least(size, 0)]))
}

pub fn extent(terms: &mut Terms, size: Id) -> Option<Obligation> {
    not_negative(terms, &DIMENSION, size)
}

pub fn count(terms: &mut Terms, size: Id) -> Option<Obligation> {
    not_negative(terms, &COUNT, size)
}

static WHOLE_SHAPE: Hazard = Hazard {
    property: Property::Size,
    has_proof: false,
    confidence: Confidence::Medium,
    headline: "a shape is built from the elements of {}, which may be negative or too large",
    need: "sizes that are not negative, and whose product fits in 64 bits",
    ..DIMENSION
};

/// `stmt` builds a shape from the elements of `tensor`. A declaration is rewritten to the form that returns a status.
pub fn whole_shape(dialect: &Dialect, callable: Callable, stmt: Option<&Stmt>, tensor: Id) -> Obligation {
    let rewrite = || {
        let (file, stmt) = (&callable.unit.file, stmt?);
        let StmtKind::Declare { name, ty, value: Some(value) } = &stmt.kind else { return None };
        let [sizes] = &value.as_call().filter(|call| call.name() == ty)?.args[..] else { return None };
        let context = callable
            .function
            .params
            .iter()
            .find(|param| dialect.is_context(&param.ty))
            .filter(|_| callable.function.returns == "void")?;
        let fill = dialect
            .spelling
            .get("make_shape")?
            .replace("{context}", &context.name)
            .replace("{1}", name)
            .replace("{indent}", file.indent_at(stmt.span.start));
        let text = format!(
            "{ty} {name};\n{}{};",
            file.indent_at(stmt.span.start),
            fill.replace("{0}", file.slice(sizes.span))
        );
        Some(vec![Edit { span: stmt.span, text }])
    };
    Obligation { rewrite: rewrite(), ..Obligation::unworded(&WHOLE_SHAPE, tensor) }
}
