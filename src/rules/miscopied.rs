//! Part of `misleading-message`: a check that was copied, and of which only the test or only the message was adapted.

use super::Hazard;
use super::candidate::{Candidate, about_check};
use super::misleading::RULE;
use super::remedy::Remedy;
use crate::base::finding::{Confidence, Property, Symptom, Violation};
use crate::base::source::{Edit, Language, Span};
use crate::library::checks::{Check, property_of, subjects};
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind};

const PRINTS_ANOTHER: Hazard = Hazard {
    violation: Violation::Misleading,
    symptom: Symptom::ConfusingMessage,
    headline: "this message prints another tensor than the one that it names and the check tests",
    consequence: "The user is shown the size or type of an input that is not at fault.",
    ..Hazard::missing(&RULE, Property::Other, Confidence::Medium)
};

const TESTS_ANOTHER: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    headline: "this check tests another tensor than the one that its message names and prints",
    consequence: "The tensor in the message was most likely meant to be tested, and goes unchecked.",
    ..PRINTS_ANOTHER
};

const STATES_ANOTHER_RANK: Hazard = Hazard {
    property: Property::Rank,
    headline: "this message asks for another number of dimensions than the check does",
    consequence: "A user who does what the message says is refused again.",
    ..PRINTS_ANOTHER
};

pub fn inspect(program: &Program, callable: Callable, checks: &[Check]) -> Vec<Candidate> {
    let own = checks.iter().filter(|_| program.dialect().language == Language::Cpp);
    own.filter_map(|check| other_tensor(callable, check).or_else(|| other_rank(callable, check))).collect()
}

/// A variable whose member is taken.
struct Receiver<'p> {
    name: &'p str,
    span: Span,
    member: (&'p str, bool),
}

/// The only receiver in `own` that `others` does not mention, at each of its places.
fn unmatched<'p>(own: &[&'p Expr], others: &[&Expr]) -> Option<Vec<Receiver<'p>>> {
    let mut found = vec![];
    for expr in own {
        expr.walk(&mut |part| {
            if let ExprKind::Member { base, name: member, arrow } = &part.kind
                && let Some(name) = base.as_name()
                && !others.iter().any(|other| other.any(|it| it.as_name() == Some(name)))
            {
                found.push(Receiver { name, span: base.span, member: (member, *arrow) });
            }
        });
    }
    let name = found.first()?.name;
    found.iter().all(|it| it.name == name).then_some(found)
}

/// The words of the message tell which side is the mistake.
fn other_tensor(callable: Callable, check: &Check) -> Option<Candidate> {
    let (tested, printed) = (unmatched(&check.tests, &check.message)?, unmatched(&check.message, &check.tests)?);
    let message = check.wording();
    let words: Vec<&str> = message.split(|c: char| !c.is_alphanumeric()).collect();
    // For each word of a name that the other name lacks, whether the message has it.
    let spoken = |name: &str, other: &str| -> Vec<bool> {
        let own = name.split('_').filter(|word| !other.split('_').any(|it| it == *word));
        own.filter(|word| word.len() > 1).map(|word| words.contains(&&*word.to_lowercase())).collect()
    };
    let is_meant = |name: &str, other: &str| {
        let (own, theirs) = (spoken(name, other), spoken(other, name));
        !own.is_empty() && !own.contains(&false) && !theirs.is_empty() && !theirs.contains(&true)
    };
    let renamed =
        |places: &[Receiver], to: &str| places.iter().map(|it| Edit { span: it.span, text: to.into() }).collect();
    let (test, print) = (&tested[0], &printed[0]);
    // Where two tensors are compared, the message must print them in the same order.
    let position = |exprs: &[&Expr], name: &str| subjects(exprs.iter().copied()).iter().position(|it| it == name);
    let is_in_order = position(&check.tests, test.name) == position(&check.message, print.name);
    let (hazard, at, remedy) = match () {
        () if printed.iter().any(|it| it.member != test.member) || !is_in_order => return None,
        () if is_meant(test.name, print.name) => {
            (&PRINTS_ANOTHER, print.span, Remedy::Harmless(renamed(&printed, test.name)))
        }
        () if is_meant(print.name, test.name) => {
            (&TESTS_ANOTHER, test.span, Remedy::Rewrite(renamed(&tested, print.name)))
        }
        () => return None,
    };
    Some(Candidate { remedies: vec![remedy], ..about_check(hazard, callable, at, check.tests.first().copied()) })
}

/// A test of one rank, whose message says `must be 4-dimensional` with another number. Working calls bear out the test.
fn other_rank(callable: Callable, check: &Check) -> Option<Candidate> {
    const BEFORE: &str = "must be ";
    let ([test], file) = (&check.tests[..], &callable.unit.file) else { return None };
    let ExprKind::Binary(op, left, right) = &test.kind else { return None };
    let (ExprKind::Int(rank), Some(_)) = (&right.kind, left.as_call()) else { return None };
    let written = Span::new(check.message.first()?.span.start, check.message.last()?.span.end);
    let (head, rest) = file.slice(written).split_once(BEFORE)?;
    let (stated, _) = rest.split_once("-dimensional")?;
    let is_wrong = *op == if check.inverted { BinaryOp::Ne } else { BinaryOp::Eq }
        && stated.parse::<i64>().is_ok_and(|stated| stated != *rank)
        && property_of(&callable.unit.dialect, test) == Property::Rank;
    let start = written.start + head.len() + BEFORE.len();
    let edit = Edit { span: Span::new(start, start + stated.len()), text: rank.to_string() };
    is_wrong.then(|| Candidate {
        remedies: vec![Remedy::Harmless(vec![edit])],
        ..about_check(&STATES_ANOTHER_RANK, callable, test.span, Some(test))
    })
}
