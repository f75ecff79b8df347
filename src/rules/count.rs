//! `unchecked-count`.

use super::claim::Claim;
use super::queries::{is_alike, rejecting_check, tests};
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Symptom};
use crate::base::outcome::Reason;
use crate::exec::{Escape, Event, Point};
use crate::logic::{Id, Op, Role};
use crate::syntax::ir::Expr;

pub static RULE: Rule = Rule {
    id: "unchecked-count",
    summary: "A count, size or window from the user is kept for later, and its sign is never tested.",
    page: "\
An operator that hands a user's count to a new object, such as a dataset or a resource, is the
last place that can refuse it with a proper error. The rule goes by the value's name (`size`,
`*_size`, `num_*`, `stride`, ...), and is quiet if the operator or the constructor tests it.

Reported:

    *output = new Dataset(input, batch_size);

Instead:

    OP_REQUIRES(ctx, batch_size >= 0, errors::InvalidArgument(\"batch_size is negative\"));
    *output = new Dataset(input, batch_size);

The patch refuses only negative values. Often zero makes no sense either.

Also reported are a window attribute such as `ksize` whose length alone is checked, and a size that is
checked only against zero.",
};

static KEPT: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    headline: "{} may be negative, and is handed on unchecked",
    need: "a count that is not negative",
    consequence: "the object is built with a count that makes no sense, and fails far from the cause",
    ..Hazard::missing(&RULE, Property::Range, Confidence::Medium)
};

static NONZERO: Hazard = Hazard {
    headline: "{} is a size that is checked against zero, and may still be negative",
    consequence: "what is computed from it makes no sense",
    has_proof: false,
    ..KEPT
};

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    if let Event::Escape(Escape::Object { arguments }) = event {
        return arguments.iter().filter_map(|(written, value)| kept(point, written, *value)).collect();
    }
    let Some((guard, parts)) = rejecting_check(event, point) else { return vec![] };
    parts.into_iter().filter_map(|part| only_nonzero(point, part, guard)).collect()
}

fn kept<'p>(point: &mut Point<'_, 'p>, written: &Expr, value: Id) -> Option<Claim<'p>> {
    if !point.dialect.names.counts.has(written.as_name()?) || !point.terms.is_user_value(value) {
        return None;
    }
    let position = Some(point.position_of(written.span));
    let claim = Claim { position, ..Claim::new(&KEPT, value, [point.terms.at_least(value, 0)]) };
    // A test of it means that special values, such as -1, are expected.
    let is_tested = tests(point).any(|test| point.terms.contains(test, value));
    Some(if is_tested { claim.inconclusive(Reason::PartialCheck) } else { claim })
}

/// `condition` is a part of what `guard` enforces.
fn only_nonzero<'p>(point: &mut Point, condition: Id, guard: usize) -> Option<Claim<'p>> {
    let terms = &mut *point.terms;
    let [value] = terms.operands(condition)[..] else { return None };
    // A plain argument is often passed on to another operator, which has checks of its own.
    let is_parameter = matches!(terms.op(value), Op::Input(Role::Parameter, _));
    if terms.op(condition) != Op::Not
        || !terms.is_user_value(value)
        || is_parameter
        || terms.nonzero(value) != condition
    {
        return None;
    }
    let named = if terms.op(value) == Op::Element { terms.arg(value, 0) } else { value };
    let [natural, positive] = [0, 1].map(|least| terms.at_least(value, least));
    let is_size = point.renderer(point.frames.len() - 1).names(named).any(|name| point.dialect.names.extents.has(name));
    let claim = (is_size && !point.proves(natural)).then(|| Claim::omission(&NONZERO, value, Some(positive)))?;
    Some(
        claim
            .with_peer(guard, "this check refuses only zero")
            .once_for(value, value)
            .unless(move |point| is_bounded(point, value)),
    )
}

fn is_bounded(point: &Point, value: Id) -> bool {
    let terms = &*point.terms;
    let is_bound = |part: &Id| {
        terms.op(*part) == Op::AtMostZero
            && terms.operands(*part).iter().any(|operand| is_alike(terms, *operand, value))
    };
    point.is_maybe_checked(value) || tests(point).any(|test| terms.subterms(test).iter().any(is_bound))
}
