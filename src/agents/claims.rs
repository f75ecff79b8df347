//! Takes a model's claim to the judge, and makes a finding of one that stands.

use std::sync::OnceLock;

use serde::Deserialize;

use super::briefing::Briefing;
use super::tools::Toolbox;
use crate::base::finding::{Confidence, Evidence, Origin, Property, Status, Verdict, Violation};
use crate::base::source::{Span, identifiers, mentions, one_line, shorten};
use crate::judge::{Assessment, Proposal, of_model_claim};
use crate::program::Callable;
use crate::rules::{Candidate, Hazard, MODEL_REVIEW};
use crate::workspace::ProgramWithCallers;

const MAY_BE_OLDER: &str = "the crash may be older than the change";

#[derive(Deserialize)]
pub struct Claim {
    pub line: usize,
    /// It is absent from the replies to an overriding prompt that asks for `subject` and `property` in its place.
    pub condition: Option<String>,
    subject: Option<String>,
    property: Option<Property>,
    violation: Option<Violation>,
    pub summary: String,
    harm: Option<String>,
    call: Option<String>,
}

pub struct Ruling {
    /// What the model is told, and why the claim is dropped if it is.
    pub words: String,
    pub candidate: Option<Candidate>,
    /// The model can do nothing more for it.
    pub is_settled: bool,
}

/// Hears the claims about one function.
pub struct Hearing<'a> {
    briefing: &'a Briefing<'a>,
    toolbox: Toolbox<'a>,
    /// It is made for the first claim, since most functions get none.
    with_callers: OnceLock<Option<ProgramWithCallers>>,
}

fn brief(text: &str, most: usize) -> String {
    shorten(&one_line(text), most)
}

impl<'a> Hearing<'a> {
    pub fn new(briefing: &'a Briefing<'a>, toolbox: Toolbox<'a>) -> Self {
        Self { briefing, toolbox, with_callers: OnceLock::new() }
    }

    fn assess(&self, line: usize, condition: &str) -> Result<(Proposal, Assessment), String> {
        let Briefing { program, callable, .. } = *self.briefing;
        let proposal = Proposal::new(condition, self.briefing.code_on(line)?.start, program.dialect().language)?;
        let is_it = |other: Callable| {
            other.unit.file.path == callable.unit.file.path && other.function.span == callable.function.span
        };
        let gather = || {
            let snapshot = self.toolbox.snapshot.filter(|_| callable.unit.file.fragment_offset.is_none())?;
            snapshot.program_with_callers(program.units[0].clone(), &is_it).ok()
        };
        let assessment = match self.with_callers.get_or_init(gather) {
            Some(found) => proposal.assess(&found.program, callable, &|it| !found.incomplete.contains(&it.key())),
            None => proposal.assess(program, callable, &|_| false),
        };
        Ok((proposal, assessment?))
    }

    /// The judge as a tool.
    pub fn judge(&self, argument: &str) -> String {
        let asked = argument.split_once(':').and_then(|(line, condition)| Some((line.trim().parse().ok()?, condition)));
        let Some((line, condition)) = asked else { return "Write `LINE: CONDITION`.".into() };
        self.assess(line, condition)
            .map_or_else(|why| format!("it cannot be judged: {why}"), |(_, it)| format!("the verdict is {it}"))
    }

    fn candidate(&self, claim: &Claim, at: Span, property: Property) -> Candidate {
        let hazard = Hazard {
            violation: claim.violation.unwrap_or(Violation::Missing),
            evidence: &[Evidence::Model],
            ..Hazard::missing(&MODEL_REVIEW, property, Confidence::Low)
        };
        let (summary, harm) = (brief(&claim.summary, 200), brief(claim.harm.as_ref().unwrap_or(&claim.summary), 300));
        let mut candidate = Candidate::new(&hazard, self.briefing.callable, at, summary, harm);
        let finding = &mut candidate.finding;
        (finding.origin, finding.root_cause_by_model) = (Origin::Model, true);
        finding.status = if self.briefing.is_change { Status::Introduced } else { Status::Preexisting };
        candidate
    }

    /// A claim with no condition cannot be judged, so it stays the model's word.
    pub fn take_on_trust(&self, claim: &Claim) -> Result<Candidate, String> {
        let (at, named) =
            (self.briefing.code_on(claim.line)?, claim.subject.as_deref().ok_or("it gives no condition")?);
        let subject = identifiers(named).find(|name| mentions(self.briefing.callable.text(), name));
        let subject =
            subject.ok_or_else(|| format!("it names `{}`, which the function does not have", shorten(named, 40)))?;
        let mut candidate = self.candidate(claim, at, claim.property.unwrap_or(Property::Other));
        candidate.caveat = Some("only a model says that this check is needed");
        candidate.finding.subjects = vec![subject.to_owned()];
        Ok(candidate)
    }

    pub fn rule(&self, claim: &Claim, condition: &str) -> Ruling {
        let Briefing { program, callable, .. } = *self.briefing;
        let dropped = |words| Ruling { words, candidate: None, is_settled: false };
        let (proposal, assessment) = match self.assess(claim.line, condition) {
            Ok((_, assessment)) if assessment.verdict.is_enforced() => return dropped(assessment.verdict.to_string()),
            Ok(judged) => judged,
            Err(why) => return dropped(format!("it cannot be judged: {why}")),
        };
        let mut candidate = self.candidate(claim, callable.unit.file.code_line(proposal.offset), Property::Other);
        proposal.describe(program, callable, &assessment, &mut candidate);
        let (finding, old) = (&mut candidate.finding, self.briefing.old());
        let past_fix = self.toolbox.known_fixes.adding(&proposal, callable, self.toolbox.until.unwrap_or(i64::MAX));
        finding.evidence.extend(past_fix.map(|_| Evidence::History));
        finding.precedents.extend(past_fix.map(|fix| fix.precedent.clone()));
        finding.confidence = of_model_claim(&assessment, &finding.evidence);
        if finding.evidence == [Evidence::Model] {
            finding.notes.push("only a model says that this check is needed".into());
        }
        let mut words = format!("the verdict is {assessment}");
        if assessment.evidence.is_empty() {
            words += "; the judge sees no operation that fails without it, and no function that has it";
        }
        let is_settled = assessment.is_unchecked && !assessment.evidence.is_empty();
        let call = claim.call.as_deref().filter(|call| !call.trim().is_empty());
        finding.notes.extend(call.map(|call| format!("the model's bad call: {}", brief(call, 300))));
        words.extend(call.and_then(|call| self.run(call, &mut candidate)));
        let is_older = old.is_some_and(|(previous, old)| proposal.was_unenforced(callable, previous, old));
        if is_older {
            candidate.finding.status = Status::Preexisting;
            words = "the function had this use without that check before the change".into();
        }
        Ruling {
            words,
            is_settled: is_settled || is_older || candidate.finding.is_confirmed(),
            candidate: Some(candidate),
        }
    }

    /// Tries the claim's call on the build, and says how it ended.
    fn run(&self, call: &str, candidate: &mut Candidate) -> Option<String> {
        let program = self.with_callers.get().and_then(Option::as_ref).map_or(self.briefing.program, |it| &it.program);
        let trial = match self.toolbox.sandbox()?.try_call(program, self.briefing.callable, call) {
            Ok(trial) => trial,
            Err(why) => return Some(format!("; the call was not run: {why}")),
        };
        let words = format!("; the call was {}: {}", trial.verdict, trial.detail);
        match trial.verdict {
            Verdict::Confirmed => candidate.finding.confidence = Confidence::High,
            Verdict::Refuted => candidate.cap(Confidence::Low, "the library refuses the model's call"),
            _ => {}
        }
        // A model could pair an invented claim about the change with a real crash that was always there.
        if self.briefing.old().is_some() {
            candidate.cap(Confidence::Medium, MAY_BE_OLDER);
        }
        candidate.finding.trial = Some(trial);
        Some(words)
    }
}
