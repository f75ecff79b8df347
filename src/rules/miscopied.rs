//! Part of `misleading-message`: a check that was copied, and tests one tensor while it prints another.

use super::Hazard;
use super::candidate::{Candidate, about_check};
use super::misleading::RULE;
use super::remedy::Remedy;
use crate::base::finding::{Confidence, Property, Symptom, Violation};
use crate::base::source::{Edit, Span};
use crate::library::checks::Check;
use crate::program::Callable;
use crate::syntax::ir::{Expr, ExprKind};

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

/// `message` is the text of the check's message, in lower case. Its words tell which side is the mistake.
pub fn inspect(callable: Callable, check: &Check, message: &str) -> Option<Candidate> {
    let (tested, printed) = (unmatched(&check.tests, &check.message)?, unmatched(&check.message, &check.tests)?);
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
    let (hazard, at, remedy) = match () {
        () if printed.iter().any(|it| it.member != test.member) => return None,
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
