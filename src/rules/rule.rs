//! What a rule is made of: its page and its hazards.

use crate::base::finding::{Confidence, Evidence, Property, Symptom, Violation};
use crate::base::source::Language;

pub struct Rule {
    pub id: &'static str,
    pub summary: &'static str,
    /// What `explain` prints after the summary.
    pub page: &'static str,
}

/// One way to break a rule, and how to speak of it.
#[derive(Clone, Copy)]
pub struct Hazard {
    pub rule: &'static Rule,
    pub property: Property,
    pub violation: Violation,
    pub symptom: Symptom,
    /// In a function that users call directly.
    pub confidence: Confidence,
    /// `{}` stands for the unchecked value, and `{counterpart}` for the claim's second value.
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
    /// The function has the check, but only after the use.
    pub is_checked_late: bool,
    /// The input is valid, so a patch skips the use and raises no error.
    pub is_skippable: bool,
    /// The use is an assertion, so a patch turns it into a proper check.
    pub is_assertion: bool,
    /// It is left out where another finding has the same input and a related property, since that one says more.
    pub is_fallback: bool,
    /// It is about a whole tensor, so it is reported in a function that has a name for that tensor.
    pub is_about_a_tensor: bool,
    /// Why no patch for it can be more than a suggestion.
    pub caveat: Option<&'static str>,
    pub evidence: &'static [Evidence],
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
            is_checked_late: false,
            is_skippable: false,
            is_assertion: false,
            is_fallback: false,
            is_about_a_tensor: false,
            caveat: None,
            evidence: &[Evidence::Use],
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
}
