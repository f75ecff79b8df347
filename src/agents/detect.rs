//! The detection agent: judges the analysis's findings in one function, and looks for others.

use serde::Deserialize;
use serde_json::json;

use super::briefing::{Briefing, finding_data, precedent_data};
use super::prompts::Question;
use super::schema::{list, object, one_of, text, words};
use super::{Agents, Answer, Strategy, Unanswered};
use crate::base::finding::{Confidence, Evidence, Origin, Precedent, Property, Status, Violation};
use crate::base::source::{Span, identifiers, mentions, one_line, shorten};
use crate::rules::Candidate;
use crate::rules::{Hazard, MODEL_REVIEW};

const MAX_BUGS: usize = 3;

#[derive(Deserialize)]
struct Reply {
    #[serde(default)]
    verdicts: Vec<Verdict>,
    bugs: Vec<Bug>,
}

#[derive(Deserialize)]
struct Verdict {
    number: usize,
    real: bool,
    reason: String,
}

#[derive(Deserialize)]
struct Bug {
    line: usize,
    subject: String,
    property: Property,
    violation: Violation,
    summary: String,
}

impl Agents {
    /// Returns all of `candidates` with the model's verdicts applied, followed by any new bugs that the model reports.
    pub async fn detect(
        &self,
        briefing: &Briefing<'_>,
        mut candidates: Vec<Candidate>,
        shots: &[Precedent],
    ) -> Answer<Vec<Candidate>> {
        let evidence = |(index, candidate): (usize, &Candidate)| json!({"number": index + 1, "finding": finding_data(&candidate.finding)});
        let data = briefing.data(json!({
            "evidence": candidates.iter().enumerate().map(evidence).collect::<Vec<_>>(),
            "step_by_step": self.strategy == Strategy::Cot,
            "precedents": precedent_data(shots),
            "properties": words::<Property>().join(", "),
            "violations": words::<Violation>().join(", "),
        }));
        let reply: Reply =
            self.ask(Question::new("detect", data, self.detection_schema(briefing, candidates.len()))).await?;
        for verdict in reply.verdicts {
            let candidate = verdict.number.checked_sub(1).and_then(|index| candidates.get_mut(index));
            apply_verdict(
                candidate.ok_or_else(|| {
                    Unanswered(format!("it judged finding {}, which it was not shown", verdict.number))
                })?,
                &verdict,
            );
        }
        for bug in reply.bugs.iter().take(MAX_BUGS) {
            let found = locate(briefing, bug)?;
            let (new, subject) = (&found.finding, &found.finding.subjects[0]);
            match candidates
                .iter_mut()
                .find(|known| known.finding.subjects.contains(subject) && known.finding.property.is_akin(new.property))
            {
                Some(known) => apply_verdict(known, &Verdict { number: 0, real: true, reason: bug.summary.clone() }),
                None => candidates.push(found),
            }
        }
        Ok(candidates)
    }

    fn detection_schema(&self, briefing: &Briefing, candidates: usize) -> serde_json::Value {
        let number = json!({"type": "integer", "minimum": 1, "maximum": candidates.max(1)});
        let verdict = object(json!({"number": number, "reason": text(300), "real": {"type": "boolean"}}));
        let last_line = briefing.first_line() + briefing.callable.text().lines().count() - 1;
        let bug = object(json!({
            "line": {"type": "integer", "minimum": briefing.first_line(), "maximum": last_line}, "subject": text(60),
            "property": one_of::<Property>(), "violation": one_of::<Violation>(), "summary": text(200),
        }));
        let mut fields = if self.strategy == Strategy::Cot { json!({"reasoning": text(1500)}) } else { json!({}) };
        fields["verdicts"] = list(verdict, candidates);
        fields["bugs"] = list(bug, MAX_BUGS);
        object(fields)
    }
}

/// Raises or lowers the finding's confidence by one step, at most once. A model's agreement alone never makes a finding
/// block a merge.
fn apply_verdict(candidate: &mut Candidate, verdict: &Verdict) {
    let finding = &mut candidate.finding;
    if finding.origin != Origin::Analysis || finding.doubted_from.is_some() {
        return;
    }
    let (before, reason) = (finding.confidence, shorten(&one_line(&verdict.reason), 300));
    if verdict.real {
        (finding.origin, finding.confidence) = (Origin::Both, before.max(Confidence::Medium));
    } else {
        (finding.doubted_from, finding.confidence) = (Some(before), before.lower());
    }
    let moved = if finding.confidence == before {
        String::new()
    } else {
        format!(", so confidence went from {before} to {}", finding.confidence)
    };
    finding
        .notes
        .push(format!("the model {}{moved}. It says: {reason}", if verdict.real { "agrees" } else { "disagrees" }));
}

/// Makes a candidate of a bug that the model reports. It fails if the function lacks the named line or variable.
fn locate(briefing: &Briefing, bug: &Bug) -> Answer<Candidate> {
    let (callable, file) = (briefing.callable, &briefing.callable.unit.file);
    let extent = file.whole_lines(callable.function.span);
    let mut lines = file.lines(extent);
    let line = bug.line.checked_sub(briefing.first_line()).and_then(|index| lines.nth(index));
    let (start, line) =
        line.ok_or_else(|| Unanswered(format!("it names line {}, which is outside the function", bug.line)))?;
    let subject = identifiers(&bug.subject).find(|name| mentions(callable.text(), name));
    let subject = subject.ok_or_else(|| {
        Unanswered(format!("it names `{}`, which the function does not have", shorten(&bug.subject, 40)))
    })?;
    let code = start + line.len() - line.trim_start().len();
    let hazard = Hazard {
        violation: bug.violation,
        evidence: &[Evidence::Model],
        caveat: Some("only a model says that this check is needed"),
        ..Hazard::missing(&MODEL_REVIEW, bug.property, Confidence::Medium)
    };
    let summary = shorten(&one_line(&bug.summary), 200);
    let mut candidate =
        Candidate::new(&hazard, callable, Span::new(code, code + line.trim().len()), summary.clone(), summary);
    let finding = &mut candidate.finding;
    (finding.origin, finding.root_cause_by_model, finding.subjects) = (Origin::Model, true, vec![subject.to_owned()]);
    finding.predicate = format!("{subject} {}", bug.property);
    finding.status = if briefing.is_change { Status::Introduced } else { Status::Preexisting };
    Ok(candidate)
}
