//! The root-cause agent: explains a finding, and classes it by the paper's taxonomy.

use serde::Deserialize;
use serde_json::json;

use super::briefing::{Briefing, finding_data};
use super::citations::{Citation, MAX_CITATIONS, verify};
use super::prompts::Question;
use super::schema::{list, object, one_of, text, words};
use super::{Agents, Answer, Unanswered};
use crate::base::finding::{Element, Finding, Location, Origin, Related, Symptom, Violation};
use crate::base::source::{one_line, shorten};
use crate::rules::Candidate;

const MAX_CHARS: usize = 700;
const ATTEMPTS: usize = 2;

#[derive(Deserialize)]
struct Reply {
    explanation: String,
    /// An overriding prompt may not ask for it.
    path: Option<Vec<Citation>>,
    violation: Violation,
    element: Element,
    symptom: Symptom,
}

impl Agents {
    /// Returns the finding with the model's explanation. If its citations do not hold, the finding only gains a note.
    pub async fn explain(&self, briefing: &Briefing<'_>, candidate: &Candidate) -> Answer<Finding> {
        let citation = object(json!({"line": {"type": "integer"}, "quote": text(160), "note": text(160)}));
        let schema = object(json!({
            "explanation": text(MAX_CHARS), "path": list(citation, MAX_CITATIONS), "violation": one_of::<Violation>(),
            "element": one_of::<Element>(), "symptom": one_of::<Symptom>(),
        }));
        let (mut finding, mut rejected) = (candidate.finding.clone(), None::<String>);
        for _ in 0..ATTEMPTS {
            let data = briefing.data(json!({
                "finding": finding_data(&finding),
                "violations": words::<Violation>().join(", "),
                "elements": words::<Element>().join(", "),
                "symptoms": words::<Symptom>().join(", "),
                "rejected": rejected,
            }));
            let reply: Reply = self.ask(Question::new("root_cause", data, schema.clone())).await?;
            if reply.explanation.trim().is_empty() {
                return Err(Unanswered("its explanation is empty".into()));
            }
            match reply.path.as_ref().map(|path| verify(briefing, &finding, path)).transpose() {
                Ok(cited) => return Ok(explained(finding, &reply, cited.unwrap_or_default())),
                Err(why) => rejected = Some(why),
            }
        }
        finding.notes.extend(rejected.map(|why| format!("the model's root cause was rejected: {why}")));
        Ok(finding)
    }
}

fn explained(mut finding: Finding, reply: &Reply, mut cited: Vec<Related>) -> Finding {
    // The prover knows better than the model whether a check is absent or too weak.
    let violation = if finding.origin == Origin::Model { reply.violation } else { finding.violation };
    let is_on = |at: &Location, line: &Related| at.file.path == line.at.file.path && at.line() == line.at.line();
    cited.retain(|line| !is_on(&finding.at, line) && !finding.related.iter().any(|known| is_on(&known.at, line)));
    finding.related.extend(cited);
    let root_cause = shorten(&one_line(&reply.explanation), MAX_CHARS);
    Finding {
        root_cause,
        root_cause_by_model: true,
        violation,
        element: reply.element,
        symptom: reply.symptom,
        ..finding
    }
}
