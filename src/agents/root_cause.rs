//! The root-cause agent: explains a finding, and classes it by the paper's taxonomy.

use serde::Deserialize;
use serde_json::json;

use super::briefing::{Briefing, finding_data};
use super::prompts::Question;
use super::schema::{object, one_of, text, words};
use super::{Agents, Answer, Unanswered};
use crate::base::finding::{Element, Finding, Origin, Symptom, Violation};
use crate::base::source::{one_line, shorten};
use crate::rules::Candidate;

const MAX_CHARS: usize = 700;

#[derive(Deserialize)]
struct Reply {
    explanation: String,
    violation: Violation,
    element: Element,
    symptom: Symptom,
}

impl Agents {
    pub async fn explain(&self, briefing: &Briefing<'_>, candidate: &Candidate) -> Answer<Finding> {
        let data = briefing.data(json!({
            "finding": finding_data(&candidate.finding),
            "violations": words::<Violation>().join(", "),
            "elements": words::<Element>().join(", "),
            "symptoms": words::<Symptom>().join(", "),
        }));
        let schema = object(json!({
            "explanation": text(MAX_CHARS), "violation": one_of::<Violation>(),
            "element": one_of::<Element>(), "symptom": one_of::<Symptom>(),
        }));
        let reply: Reply = self.ask(Question::new("root_cause", data, schema)).await?;
        if reply.explanation.trim().is_empty() {
            return Err(Unanswered("its explanation is empty".into()));
        }
        // The prover knows better than the model whether a check is absent or too weak.
        let violation =
            if candidate.finding.origin == Origin::Model { reply.violation } else { candidate.finding.violation };
        let root_cause = shorten(&one_line(&reply.explanation), MAX_CHARS);
        Ok(Finding {
            root_cause,
            root_cause_by_model: true,
            violation,
            element: reply.element,
            symptom: reply.symptom,
            ..candidate.finding.clone()
        })
    }
}
