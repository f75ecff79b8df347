//! The patch agent: writes a fix from the root cause and the precedents.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::briefing::{Briefing, finding_data, precedent_data};
use super::prompts::Question;
use super::schema::{object, text};
use super::tools::Build;
use super::{Agents, Answer};
use crate::base::finding::{Finding, Fix};
use crate::base::runtime::blocking;
use crate::base::source::{Edit, Span};
use crate::repair::Verifier;
use crate::rules::Candidate;

const ATTEMPTS: usize = 2;

#[derive(Deserialize, Serialize)]
struct Reply {
    line: usize,
    replaces: usize,
    code: String,
}

impl Agents {
    /// Returns the finding with the model's patch. If no attempt passes verification, the finding only gains a note.
    /// A checked patch of the analysis is replaced only by a checked one.
    pub async fn patch(
        &self,
        briefing: &Briefing<'_>,
        candidate: &Candidate,
        verifier: &Verifier<'_>,
        build: Option<&dyn Build>,
    ) -> Answer<Finding> {
        let count = json!({"type": "integer", "minimum": 0});
        let schema = object(json!({"line": count, "replaces": count, "code": text(1200)}));
        let (mut finding, mut rejected) = (candidate.finding.clone(), None::<(String, String)>);
        for _ in 0..ATTEMPTS {
            let data = briefing.data(json!({
                "finding": finding_data(&candidate.finding),
                "precedents": precedent_data(&candidate.finding.precedents),
                "rejected": rejected.as_ref().map(|(patch, why)| format!("{patch}\n\nRejected because {why}.")),
            }));
            let reply: Reply = self.ask(Question::new("patch", data, schema.clone())).await?;
            let verify = || {
                let fix = verifier.verify_foreign(candidate, vec![edit(briefing, &reply)?])?;
                let patched = Finding { fix: Some(Fix { by_model: true, ..fix }), ..finding.clone() };
                build.and_then(|build| build.objection(briefing.program, &patched)).map_or(Ok(patched), Err)
            };
            let is_checked = |finding: &Finding| finding.fix.as_ref().is_some_and(|fix| fix.checked);
            match blocking(verify) {
                Ok(patched) if is_checked(&finding) && !is_checked(&patched) => return Ok(finding),
                Ok(mut patched) => {
                    patched.notes.retain(|note| !note.starts_with("no patch"));
                    return Ok(patched);
                }
                Err(why) => rejected = Some((json!(reply).to_string(), why)),
            }
        }
        finding.notes.extend(rejected.map(|(_, why)| format!("the model's patch was rejected twice: {why}")));
        Ok(finding)
    }
}

fn edit(briefing: &Briefing, reply: &Reply) -> Result<Edit, String> {
    let file = &briefing.callable.unit.file;
    let extent = file.whole_lines(briefing.callable.function.span);
    let lines: Vec<&str> = file.slice(extent).split_inclusive('\n').collect();
    let offset = |index: usize| Some(extent.start + lines.get(..index)?.iter().map(|line| line.len()).sum::<usize>());
    let first = reply.line.checked_sub(briefing.first_line());
    let span = first.and_then(|first| Some(Span::new(offset(first)?, offset(first.checked_add(reply.replaces)?)?)));
    let text = reply.code.lines().map(|line| format!("{line}\n")).collect();
    Ok(Edit { span: span.ok_or("its lines are outside the function")?, text })
}
