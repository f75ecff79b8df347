//! The parts of a report, which the page and the Markdown both show.

use serde::{Deserialize, Serialize};

use crate::base::source::{one_line, shorten};
use crate::intake::dialogue::{Conversation, Step, Verdict, script};
use crate::intake::language::Symptom;
use crate::intake::model::Model;
use crate::intake::model::data::Build;

const MAX_TITLE_CHARS: usize = 90;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Block {
    /// Our own words, in which backticks mark code.
    Text(String),
    /// The reporter's words.
    Quote(String),
    /// Each is a quote, or code.
    Steps(Vec<Block>),
    Code {
        language: String,
        text: String,
    },
}

/// What the database knows of a finished report.
#[derive(Default)]
pub struct Filed {
    pub duplicate_of: Option<i64>,
    pub missing_check: Vec<Block>,
}

#[derive(Serialize)]
pub struct Report {
    pub title: String,
    pub verdict: &'static str,
    pub warning: Option<String>,
    pub observed: Vec<Block>,
    pub expected: Vec<Block>,
    pub steps: Vec<Block>,
    pub script: Vec<Block>,
    pub outcome: Vec<Block>,
    pub missing_check: Vec<Block>,
    pub versions: Vec<Block>,
    #[serde(skip)]
    pub build: Build,
}

impl Block {
    pub fn code(language: &str, text: &str) -> Self {
        Self::Code { language: language.to_owned(), text: text.trim_end().to_owned() }
    }
}

fn quote(text: &str) -> Vec<Block> {
    vec![if text.is_empty() { Block::Text("Not given.".to_owned()) } else { Block::Quote(text.to_owned()) }]
}

/// It claims no more than a run has shown.
pub fn title(model: &Model, conversation: &Conversation) -> String {
    let words = || shorten(&one_line(observed(conversation).lines().last().unwrap_or_default()), MAX_TITLE_CHARS);
    match (conversation.subject(model), conversation.outcome.as_ref().filter(|it| it.verdict == Verdict::Reproduced)) {
        (Some(subject), Some(outcome)) => {
            let failure = subject.operator.failure(&outcome.cause, &outcome.argument);
            let when = failure.map_or(String::new(), |failure| format!(" when {}", failure.trigger().replace('`', "")));
            format!("{}: {}{when}", subject.operator.title(), Symptom::of_run(&outcome.message, &outcome.stack).noun())
        }
        (Some(subject), None) => format!("{}: {}", subject.operator.title(), words()),
        (None, _) => words(),
    }
}

fn observed(conversation: &Conversation) -> String {
    if conversation.observed.is_empty() { conversation.tries.join("\n") } else { conversation.observed.clone() }
}

impl Report {
    /// Before the conversation is finished, this is its preview.
    pub fn of(model: &Model, conversation: &Conversation, filed: Filed) -> Self {
        let (build, outcome) = (model.data.build.clone(), conversation.outcome.as_ref());
        let whole = || script(model, conversation, conversation.steps.iter().map(|step| step.code.as_str()));
        let script = outcome.map_or_else(whole, |outcome| outcome.script.clone());
        let step = |step: &Step| match step.text == step.code {
            true => Block::code("python", &step.code),
            false => Block::Quote(one_line(&step.text)),
        };
        let steps: Vec<Block> = conversation.steps.iter().map(step).collect();
        let refusal = conversation.expectation.as_ref().and_then(|it| it.refusal.as_deref());
        let refusal = refusal.map(|message| {
            [Block::Text("The library already has this error for such an input.".into()), Block::code("text", message)]
        });
        let facts = [(build.module.module(), &build.release), ("Python", &build.python), ("Platform", &build.platform)];
        let facts: Vec<String> =
            facts.iter().filter(|(_, it)| !it.is_empty()).map(|(name, it)| format!("{name}: {it}")).collect();
        let whose = "These are the versions of the server's build. Add your own if they differ.";
        Self {
            title: title(model, conversation),
            verdict: outcome.map_or("Preview", |outcome| outcome.verdict.words()),
            warning: filed
                .duplicate_of
                .map(|number| format!("This is likely a duplicate of report {number} on this server.")),
            observed: quote(&observed(conversation)),
            expected: quote(&conversation.expected).into_iter().chain(refusal.into_iter().flatten()).collect(),
            steps: if steps.is_empty() { quote("") } else { vec![Block::Steps(steps)] },
            script: if script.is_empty() { quote("") } else { vec![Block::code("python", &script)] },
            outcome: outcome_of(model, conversation),
            missing_check: filed.missing_check,
            versions: if facts.is_empty() {
                quote("")
            } else {
                vec![Block::code("text", &facts.join("\n")), Block::Text(whose.into())]
            },
            build,
        }
    }
}

fn outcome_of(model: &Model, conversation: &Conversation) -> Vec<Block> {
    let text = |text: &str| Block::Text(text.to_owned());
    let Some(outcome) = &conversation.outcome else { return vec![text("Not run: this is a preview.")] };
    let subject = conversation.subject(model);
    let frames = outcome.stack.iter().map(|function| format!("\n  in {function}"));
    let log = Block::code("text", &std::iter::once(outcome.message.clone()).chain(frames).collect::<String>());
    match outcome.verdict {
        Verdict::Reproduced => {
            let failure = subject.and_then(|subject| subject.operator.failure(&outcome.cause, &outcome.argument));
            let blame = failure.map(|failure| {
                text(&format!("Probing the operator finds the same failure when {}.", failure.trigger()))
            });
            [text("Reproduced: the script fails on the server's build."), log].into_iter().chain(blame).collect()
        }
        Verdict::Refused => {
            let valid = subject
                .and_then(|it| it.valid_call())
                .map(|call| [text("This call is valid."), Block::code("python", &call.script())]);
            [text("Not reproduced: the script ends with an ordinary error."), log]
                .into_iter()
                .chain(valid.into_iter().flatten())
                .collect()
        }
        Verdict::Passed => vec![text("Not reproduced: the script runs to its end on the server's build.")],
        Verdict::Inconclusive => vec![text("Inconclusive: the script has a mistake, or ran past a limit."), log],
        Verdict::NotRun => vec![text(&format!("Not run, since {}.", outcome.message))],
    }
}
