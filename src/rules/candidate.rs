//! A finding together with what the analysis knows about mending it.

use super::remedy::Remedy;
use super::rule::Hazard;
use crate::base::finding::{Confidence, Element, Finding, Location, Origin, Property, Status, Violation};
use crate::base::source::Span;
use crate::library::checks::{property_of, subjects};
use crate::program::Callable;
use crate::syntax::ir::Expr;

#[derive(Debug, Clone)]
pub struct Candidate {
    pub finding: Finding,
    /// Best first.
    pub remedies: Vec<Remedy>,
    /// The use whose claim is open. A patch must prove it.
    pub use_site: Option<Location>,
    /// For a claim of a model or a past fix: its condition, and where that must hold. A patch must enforce it there.
    pub claim: Option<(String, usize)>,
    /// How many parts of the use's claim are open.
    pub open_goals: usize,
    /// Why no patch for it can be more than a suggestion.
    pub caveat: Option<&'static str>,
    /// Why the removal of a check is probably meant, unless a use that needs the check is found.
    pub intent: Option<&'static str>,
    /// Maintainers would not hold back a merge for it, however sure it is.
    pub is_minor: bool,
}

impl Candidate {
    /// A candidate with what every finding has. The rule fills in the rest.
    pub fn new(hazard: &Hazard, callable: Callable, span: Span, message: String, root_cause: String) -> Self {
        let finding = Finding {
            rule: hazard.rule.id,
            at: Location::new(&callable.unit.file, span),
            function: callable.function.full_name.clone(),
            function_span: callable.function.span,
            subjects: vec![],
            property: hazard.property,
            violation: hazard.violation,
            element: if hazard.violation == Violation::Misleading {
                Element::ErrorMessage
            } else {
                hazard.property.element()
            },
            symptom: hazard.symptom,
            confidence: hazard.confidence,
            doubted_from: None,
            raised_from: None,
            status: Status::Preexisting,
            commit: None,
            origin: Origin::Analysis,
            evidence: hazard.evidence.to_vec(),
            message,
            root_cause,
            root_cause_by_model: false,
            condition: None,
            example: None,
            related: vec![],
            notes: vec![],
            precedents: vec![],
            fix: None,
            trial: None,
            eager_check: None,
            introduced_by: None,
            predicate: crate::base::source::squeeze(callable.unit.file.slice(span)),
            ordinal: 0,
            also: vec![],
        };
        Self {
            finding,
            remedies: vec![],
            use_site: None,
            claim: None,
            open_goals: 0,
            caveat: hazard.caveat,
            intent: None,
            is_minor: false,
        }
    }

    pub fn place_of_use(&self) -> &Location {
        self.use_site.as_ref().unwrap_or(&self.finding.at)
    }

    pub fn mark_minor(&mut self, why: &str) {
        self.is_minor = true;
        self.cap(Confidence::Medium, why);
    }

    pub fn cap(&mut self, confidence: Confidence, why: &str) {
        if self.finding.confidence > confidence {
            self.finding.confidence = confidence;
            self.finding.notes.push(format!("confidence is held at {confidence}: {why}"));
        }
    }
}

/// A candidate about a check, with the subjects and the property of its `test`.
pub fn about_check(hazard: &Hazard, callable: Callable, span: Span, test: Option<&Expr>) -> Candidate {
    let mut candidate =
        Candidate::new(hazard, callable, span, hazard.headline.to_owned(), hazard.consequence.to_owned());
    (candidate.finding.subjects, candidate.finding.evidence) = (subjects(test), vec![]);
    if let Some(test) = test.filter(|_| hazard.property == Property::Other) {
        candidate.finding.property = property_of(&callable.unit.dialect, test);
    }
    candidate
}
