//! The agents' questions about a bare hunk, since the paper's data sets hold nothing more of a change.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::briefing::precedent_data;
use super::prompts::Question;
use super::schema::{object, text};
use super::{Agents, Answer, Strategy, Unanswered};
use crate::base::finding::Precedent;

pub struct HunkBriefing<'a> {
    pub path: &'a str,
    /// The commit message, or `None` if the evaluation withholds it.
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

/// A model that ignores the schema may answer with a boolean in place of "yes" or "no".
#[derive(Deserialize)]
#[serde(untagged)]
enum YesOrNo {
    Bool(bool),
    Text(String),
}

#[derive(Deserialize)]
struct Verdict {
    answer: YesOrNo,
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
            YesOrNo::Bool(truth) => Ok(truth),
            YesOrNo::Text(word) => match word.trim().trim_end_matches('.').to_lowercase().as_str() {
                "yes" => Ok(true),
                "no" => Ok(false),
                _ => Err(Unanswered("its answer is neither yes nor no".into())),
            },
        }
    }

    /// Asks the paper's question, whether the hunk introduces a bug. The model sees only the message and the hunk.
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

    /// Asks whether the hunk fixes a bug, which is what the paper's labels record. The model also sees the analysis's
    /// findings and the precedents.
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

    /// Returns the briefing's code with the bug fixed. As in the paper, the model sees the root cause and not the
    /// commit message.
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
