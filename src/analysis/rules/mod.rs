//! The rules. Each file holds one rule's page, its messages and its logic.
//!
//! Most turn a use into an `Obligation` for the prover. The rest inspect the checks themselves.

pub mod aborting;
mod asserted;
mod checks;
pub mod count;
pub mod divisor;
pub mod dtype;
pub mod empty;
pub mod history;
pub mod index;
mod ineffective;
pub mod late;
mod misleading;
pub mod mismatch;
mod option;
pub mod optional;
pub mod overflow;
pub mod peers;
pub mod rank;
mod redundant;
pub mod removed;
pub mod size;
mod threads;
pub mod twins;
mod unheeded;
mod window;

pub use checks::{called, callee_path, fails, find as find_checks, property_of, pure_checks};

use super::candidate::Candidate;
use super::program::{Callable, Program, Reach};
use super::term::Id;
use crate::base::finding::{Confidence, Property, Symptom, Violation};
use crate::base::source::{Edit, Language};

pub struct Rule {
    pub id: &'static str,
    pub summary: &'static str,
    /// What `explain` prints after the summary.
    pub page: &'static str,
}

pub static MODEL_REVIEW: Rule = Rule {
    id: "model-review",
    summary: "A model saw a checker bug that the analysis did not.",
    page: "\
Reported only with --model. The detection agent reads each changed function with its
helpers, and may name a gap that no rule covers. Its text is labelled as a model's.

The analysis has no obligation to prove here, so the finding is at most medium, and a
patch for it is shown as unchecked and never applied by --fix.",
};

pub static BAD_SUPPRESSION: Rule = Rule {
    id: "bad-suppression",
    summary: "A suppression comment that is malformed, or that suppresses nothing.",
    page: "\
A finding is suppressed by a comment on its line, or directly above it, that names its rule and gives a reason:

    // tensorguard: ignore[zero-divisor] the caller rejects zero

One with no reason or an unknown rule suppresses nothing. One whose finding is gone would hide the next.",
};

pub fn find(id: &str) -> Result<&'static Rule, String> {
    let unknown =
        || format!("there is no rule `{id}`{}", crate::base::settings::suggestion(id, ALL.map(|rule| rule.id)));
    ALL.into_iter().find(|rule| rule.id == id).ok_or_else(unknown)
}

pub static ALL: [&Rule; 21] = [
    &rank::RULE,
    &divisor::RULE,
    &index::RULE,
    &empty::RULE,
    &optional::RULE,
    &mismatch::RULE,
    &size::RULE,
    &overflow::RULE,
    &count::RULE,
    &option::RULE,
    &dtype::RULE,
    &peers::RULE,
    &twins::RULE,
    &aborting::RULE,
    &ineffective::RULE,
    &misleading::RULE,
    &redundant::RULE,
    &removed::RULE,
    &history::RULE,
    &MODEL_REVIEW,
    &BAD_SUPPRESSION,
];

/// One way to break a rule, and how to speak of it.
#[derive(Clone, Copy)]
pub struct Hazard {
    pub rule: &'static Rule,
    pub property: Property,
    pub violation: Violation,
    pub symptom: Symptom,
    /// In a function that users call directly.
    pub confidence: Confidence,
    /// `{}` stands for the unchecked value.
    pub headline: &'static str,
    /// The condition in words, for where it cannot be written as code.
    pub need: &'static str,
    pub consequence: &'static str,
    /// The function's own checks show that it expects bad input, so it does not matter who calls it.
    pub is_self_evident: bool,
    /// The check belongs in the outermost function that has the value, not beside the use.
    pub belongs_at_entry: bool,
    /// A patch must prove the use safe. Otherwise it is enough that the finding goes.
    pub has_proof: bool,
}

impl Hazard {
    pub const fn missing(rule: &'static Rule, property: Property, confidence: Confidence) -> Self {
        Self {
            rule,
            property,
            violation: Violation::Missing,
            symptom: Symptom::Crash,
            confidence,
            headline: "",
            need: "",
            consequence: "",
            is_self_evident: false,
            belongs_at_entry: false,
            has_proof: true,
        }
    }

    pub fn consequence(&self, language: Language, on_device: bool) -> &'static str {
        match language {
            // An accelerator does not trap on a zero divisor.
            Language::Cpp if on_device && matches!(self.property, Property::Zero | Property::Overflow) => {
                "the kernel silently computes garbage"
            }
            Language::Cpp => self.consequence,
            Language::Python => "the user gets an error from deep inside that does not name the bad argument",
        }
    }

    /// A weak check shows that its author expected bad input here, so it counts as evidence.
    pub fn confidence_at(&self, reach: Reach, has_weak_check: bool, language: Language) -> Confidence {
        if self.is_self_evident {
            return self.confidence;
        }
        let level = match reach {
            Reach::Entry => self.confidence,
            // A negative index wraps in Python, so this one can go wrong in silence.
            Reach::Public if language == Language::Python && self.property == Property::Index => self.confidence,
            Reach::Public if has_weak_check => self.confidence,
            Reach::Public => self.confidence.lower(),
            Reach::Internal => Confidence::Low,
        };
        // Python raises where C++ crashes.
        if language == Language::Python { level.lower() } else { level }
    }
}

pub struct Goal {
    /// What must hold at the use.
    pub needed: Id,
    /// What a check should say: the same, over the whole range of any loop counter.
    pub wanted: Id,
    /// The limit is not known, so any limit will do.
    pub open_ended: bool,
    /// The one value whose checks count, where the others only say what it should equal.
    pub about: Option<Id>,
}

impl From<Id> for Goal {
    fn from(formula: Id) -> Self {
        Self { needed: formula, wanted: formula, open_ended: false, about: None }
    }
}

pub struct Obligation {
    pub hazard: &'static Hazard,
    pub goals: Vec<Goal>,
    /// The value to name in the message.
    pub subject: Id,
    /// The loop counters that `wanted` does without.
    pub counters: Vec<Id>,
    /// The guard that shows the gap, and what to say of it.
    pub witness: Option<(usize, &'static str)>,
    /// A change in place that mends it, to be tried before a new check.
    pub rewrite: Option<Vec<Edit>>,
}

impl Obligation {
    fn new(hazard: &'static Hazard, subject: Id, goals: impl IntoIterator<Item = impl Into<Goal>>) -> Self {
        Self {
            hazard,
            subject,
            goals: goals.into_iter().map(Into::into).collect(),
            counters: vec![],
            witness: None,
            rewrite: None,
        }
    }

    /// For a gap whose condition the code does not tell.
    fn unworded(hazard: &'static Hazard, subject: Id) -> Self {
        Self::new(hazard, subject, Vec::<Goal>::new())
    }
}

/// Runs the rules that look at a function's checks as they are written.
pub fn inspect(program: &Program, callable: Callable) -> Vec<Candidate> {
    let checks = checks::find(program.dialect(), callable.function);
    let mut candidates = ineffective::inspect(program.dialect(), callable, &checks);
    candidates.extend(threads::inspect(program.dialect(), callable));
    candidates.extend(misleading::inspect(program.dialect(), callable, &checks));
    candidates.extend(redundant::inspect(program.dialect(), callable, &checks));
    candidates.extend(unheeded::inspect(program, callable));
    candidates.extend(option::inspect(program.dialect(), callable));
    candidates.extend(asserted::inspect(program.dialect(), callable, &checks));
    candidates.extend(window::inspect(program, callable, &checks));
    candidates
}
