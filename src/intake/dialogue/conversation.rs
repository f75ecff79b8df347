//! All that is stored of one conversation. It is part of the database's format: add fields only with a default.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::card::Card;
use crate::intake::language::Wish;
use crate::intake::model::data::Operator;
use crate::intake::model::{Model, Subject};
use crate::reproduce::for_intake::SeenTensor;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    #[default]
    Observed,
    Expected,
    Steps,
    Finished,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Conversation {
    pub stage: Stage,
    pub messages: Vec<Message>,
    /// What the reporter has said of the present question without being understood.
    pub tries: Vec<String>,
    /// The cards that the reporter has turned down.
    #[serde(default)]
    pub declined: Vec<About>,
    pub observed: String,
    pub about: Option<About>,
    pub expected: String,
    pub expectation: Option<Expectation>,
    pub steps: Vec<Step>,
    /// The cards of the last message, if the reporter can pick from them.
    pub offer: Option<Offer>,
    /// A step that had to wait for a missing one.
    pub waiting: Option<String>,
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Message {
    pub is_reporter: bool,
    pub text: String,
    pub cards: Vec<Card>,
}

/// Names a subject in a way that outlasts a new exploration of the library.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct About {
    pub operator: String,
    /// These two are empty where no failure is known.
    pub cause: String,
    pub argument: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Expectation {
    pub wish: Wish,
    /// The argument of the clause of the contract that it matched.
    pub argument: Option<String>,
    /// The library's error, if it enforces that clause.
    pub refusal: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Step {
    pub text: String,
    /// It is empty for words that were recorded as typed.
    pub code: String,
    /// What a run showed of the values that reading the code could not tell.
    pub seen: BTreeMap<String, SeenTensor>,
    /// It was suggested in place of the steps on the likeliest path, and does not follow them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_alternative: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", content = "items", rename_all = "lowercase")]
pub enum Offer {
    /// Those on the cards, and then those that more cards would show.
    Subjects(Vec<About>),
    Steps(Vec<Step>),
    /// Steps that seem impossible, which the reporter may insist on.
    Doubtful(Vec<Step>),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Reproduced,
    /// The library raises a clear error.
    Refused,
    Passed,
    /// The steps have a mistake of their own, or ran past a limit.
    Inconclusive,
    NotRun,
}

/// What came of finishing.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub verdict: Verdict,
    /// The crash or the error, or why the steps were not run.
    pub message: String,
    pub stack: Vec<String>,
    pub cause: String,
    /// The argument at fault, if it is known.
    pub argument: String,
    pub script: String,
}

impl About {
    pub fn of(subject: Subject) -> Self {
        let (cause, argument) = subject.failure.map(|it| (it.cause.clone(), it.argument.clone())).unwrap_or_default();
        Self { operator: subject.operator.name.clone(), cause, argument }
    }

    pub fn subject<'m>(&self, model: &'m Model) -> Option<Subject<'m>> {
        let with_failure =
            |operator: &'m Operator| Subject { operator, failure: operator.failure(&self.cause, &self.argument) };
        model.operator(&self.operator).map(with_failure)
    }
}

impl Conversation {
    pub fn subject<'m>(&self, model: &'m Model) -> Option<Subject<'m>> {
        self.about.as_ref()?.subject(model)
    }

    pub fn hear(&mut self, text: &str) {
        self.messages.push(Message { is_reporter: true, text: text.to_owned(), cards: vec![] });
    }

    pub fn tell(&mut self, text: impl Into<String>) {
        self.show(text, vec![]);
    }

    pub fn show(&mut self, text: impl Into<String>, cards: Vec<Card>) {
        self.messages.push(Message { is_reporter: false, text: text.into(), cards });
    }

    pub fn enter(&mut self, stage: Stage) {
        (self.stage, self.tries, self.offer) = (stage, vec![], None);
    }
}

impl Verdict {
    pub fn words(self) -> &'static str {
        match self {
            Self::Reproduced => "Reproduced",
            Self::Refused => "Refused with a clear error",
            Self::Passed => "Did not fail",
            Self::Inconclusive => "Inconclusive",
            Self::NotRun => "Not run",
        }
    }
}
