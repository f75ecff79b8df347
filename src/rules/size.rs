//! `invalid-size`.

use super::claim::Claim;
use super::queries::tests;
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property};
use crate::base::outcome::Reason;
use crate::base::source::Edit;
use crate::exec::{Event, Point, Use};
use crate::library::dialect::Dialect;
use crate::logic::{Id, Kind, Op, Terms};
use crate::program::Callable;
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

fn not_negative<'p>(terms: &mut Terms, hazard: &'static Hazard, size: Id) -> Option<Claim<'p>> {
    let parts = terms.operands(size);
    if !matches!(terms.kind(size), Kind::Integer | Kind::Untyped) || terms.is_extent(size) || parts.is_empty() {
        return None;
    }
    let is_chosen = parts.iter().any(|part| terms.is_user_value(*part));
    let hazard = if is_chosen || hazard.confidence < Confidence::High { hazard } else { &FROM_EMPTY };
    let claim = Claim::new(hazard, size, [terms.at_least(size, 0)]).given_understood(terms, size);
    Some(if parts.iter().any(|part| terms.is_counter(*part)) {
        claim.inconclusive(Reason::UnknownValue)
    } else {
        claim
    })
}

static WHOLE_SHAPE: Hazard = Hazard {
    property: Property::Size,
    has_proof: false,
    confidence: Confidence::Medium,
    headline: "a shape is built from the elements of {}, which may be negative or too large",
    need: "sizes that are not negative, and whose product fits in 64 bits",
    ..DIMENSION
};

/// A shape is built from the elements of an input, which nothing has tested.
fn whole_shape<'p>(point: &Point, sizes: Id) -> Option<Claim<'p>> {
    let (terms, frame) = (&*point.terms, point.frame());
    if terms.op(sizes) != Op::Data(Kind::Integer) || !terms.is_input_list(sizes) || point.is_maybe_checked(sizes) {
        return None;
    }
    let is_element = |part: &Id| {
        terms.op(*part) == Op::Element
            && terms.kind(*part) == Kind::Integer
            && terms.inputs(*part).first() == terms.inputs(sizes).first()
    };
    // Elements that a loop has been over may have gone into a flag that was checked.
    let is_looped_over = |value: &Id| is_element(value) && terms.is_counter(terms.arg(*value, 1));
    let is_tested = tests(point).any(|test| terms.subterms(test).iter().any(is_element))
        || point.frames.iter().flat_map(|frame| frame.written.keys()).any(is_looped_over);
    let rewrite = frame.statement().and_then(|stmt| with_status(point.dialect, frame.callable, stmt));
    (!is_tested).then(|| Claim { rewrite, ..Claim::omission(&WHOLE_SHAPE, terms.owner(sizes), None) })
}

/// Rewrites the declaration of a shape to the form that returns a status.
fn with_status(dialect: &Dialect, callable: Callable, stmt: &Stmt) -> Option<Vec<Edit>> {
    let (file, function) = (&callable.unit.file, callable.function);
    let StmtKind::Declare { name, ty, value: Some(value) } = &stmt.kind else { return None };
    let [sizes] = &value.as_call().filter(|call| call.name() == ty)?.args[..] else { return None };
    let context =
        function.params.iter().find(|param| dialect.is_context(&param.ty)).filter(|_| function.returns == "void")?;
    let indent = file.indent_at(stmt.span.start);
    let template = dialect.templates.get("make_shape")?;
    let call = template.replace("{context}", &context.name).replace("{1}", name).replace("{indent}", indent);
    let text = format!("{ty} {name};\n{indent}{};", call.replace("{0}", file.slice(sizes.span)));
    Some(vec![Edit { span: stmt.span, text }])
}

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    Vec::from_iter(match *event {
        Event::Use(Use::Dimension { size, .. }) => not_negative(point.terms, &DIMENSION, size),
        Event::Use(Use::Allocation { count }) => not_negative(point.terms, &COUNT, count),
        Event::Use(Use::Shape { sizes }) => whole_shape(point, sizes),
        _ => None,
    })
}
