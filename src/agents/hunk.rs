//! The agents on a bare hunk, which is all that the paper's sets hold of a change.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::briefing::precedent_data;
use super::schema::{object, text};
use super::{Agents, Answer, Question, Strategy, Unanswered};
use crate::base::finding::Precedent;

pub struct HunkBriefing<'a> {
    pub path: &'a str,
    /// `None` where it is withheld.
    pub message: Option<&'a str>,
    /// The hunk, or the code before it.
    pub code: &'a str,
    pub precedents: &'a [Precedent],
    pub run: u32,
}

/// A labelled change, shown as an example.
#[derive(Serialize)]
pub struct Shot {
    pub message: Option<String>,
    pub hunk: String,
    pub is_bug: bool,
}

/// Models that ignore the schema answer in words.
#[derive(Deserialize)]
#[serde(untagged)]
enum Word {
    Truth(bool),
    Text(String),
}

#[derive(Deserialize)]
struct Verdict {
    answer: Word,
}

impl HunkBriefing<'_> {
    fn question(&self, template: &'static str, more: Value, schema: Value) -> Question {
        let mut data = json!({"path": self.path, "message": self.message, "code": self.code, "precedents": precedent_data(self.precedents)});
        more.as_object().into_iter().flatten().for_each(|(key, value)| data[key] = value.clone());
        Question { run: self.run, ..Question::new(template, data, schema) }
    }
}

fn verdict_schema(step_by_step: bool) -> Value {
    let mut fields = if step_by_step { json!({"reasoning": text(1000)}) } else { json!({}) };
    fields["answer"] = json!({"type": "string", "enum": ["yes", "no"]});
    object(fields)
}

impl Agents {
    async fn decide(&self, question: Question) -> Answer<bool> {
        match self.ask::<Verdict>(question).await?.answer {
            Word::Truth(truth) => Ok(truth),
            Word::Text(word) => match word.trim().trim_end_matches('.').to_lowercase().as_str() {
                "yes" => Ok(true),
                "no" => Ok(false),
                _ => Err(Unanswered("its answer is neither yes nor no".into())),
            },
        }
    }

    /// The paper's question, from the message and the hunk alone.
    pub async fn introduces_bug(
        &self,
        briefing: HunkBriefing<'_>,
        strategy: Strategy,
        shots: Vec<Shot>,
    ) -> Answer<bool> {
        let step_by_step = strategy == Strategy::Cot;
        let more = json!({"step_by_step": step_by_step, "shots": shots});
        self.decide(Question {
            system: "paper_system",
            ..briefing.question("hunk_introduces", more, verdict_schema(step_by_step))
        })
        .await
    }

    /// The question that the paper's labels answer, with what the analysis and the index know.
    pub async fn fixes_bug(&self, briefing: HunkBriefing<'_>, evidence: &[String]) -> Answer<bool> {
        let step_by_step = self.strategy == Strategy::Cot;
        let more = json!({"step_by_step": step_by_step, "evidence": evidence});
        self.decide(briefing.question("hunk_fixes", more, verdict_schema(step_by_step))).await
    }

    pub async fn explain_hunk(&self, briefing: HunkBriefing<'_>) -> Answer<String> {
        #[derive(Deserialize)]
        struct Reply {
            explanation: String,
        }
        let schema = object(json!({"explanation": text(700)}));
        let Reply { explanation } = self.ask(briefing.question("hunk_root_cause", json!({}), schema)).await?;
        if explanation.trim().is_empty() { Err(Unanswered("its explanation is empty".into())) } else { Ok(explanation) }
    }

    /// The briefing's code with the bug mended. As in the paper, the message reaches it only through the root cause.
    pub async fn patch_hunk(&self, briefing: HunkBriefing<'_>, root_cause: Option<&str>) -> Answer<String> {
        #[derive(Deserialize)]
        struct Reply {
            code: String,
        }
        let schema = object(json!({"code": {"type": "string"}}));
        let question = HunkBriefing { message: None, ..briefing }.question(
            "hunk_patch",
            json!({"root_cause": root_cause}),
            schema,
        );
        Ok(self.ask::<Reply>(question).await?.code)
    }
}
