//! Follows the reported steps through the model, and tells what is wrong with each.

use super::card::{Card, Shown, Tone};
use super::conversation::Step;
use crate::intake::model::data::Operator;
use crate::intake::model::{Model, Subject};
use crate::intake::script::{Called, Effect, State, Value};
use crate::reproduce::Library;

#[derive(Default)]
pub struct Walk {
    pub state: State,
    /// The variables that no later step has used, oldest first.
    pub free: Vec<String>,
    pub visits: Vec<Visit>,
}

pub struct Visit {
    pub effect: Effect,
    pub card: Card,
    pub problem: Option<Problem>,
    /// It calls the operator that the report is about.
    pub is_the_call: bool,
}

pub enum Problem {
    Missing(Vec<String>),
    Impossible(String),
    NotUnderstood,
}

impl Problem {
    pub fn sentence(&self) -> String {
        match self {
            Self::Missing(names) => format!("A step is missing before this one: nothing has made {}.", listed(names)),
            Self::Impossible(why) => format!("This step cannot work: {why}."),
            Self::NotUnderstood => "This step is recorded as typed, and is not in the script.".to_owned(),
        }
    }
}

pub fn listed(names: &[String]) -> String {
    let quoted: Vec<String> = names.iter().map(|name| format!("`{name}`")).collect();
    match quoted.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => quoted.concat(),
    }
}

impl Walk {
    pub fn of(model: &Model, subject: Option<Subject>, steps: &[Step]) -> Self {
        let mut walk = Self::default();
        steps.iter().for_each(|step| _ = walk.take(model, subject, step));
        walk
    }

    pub fn take(&mut self, model: &Model, subject: Option<Subject>, step: &Step) -> &Visit {
        let before = self.state.clone();
        let effect = self.state.run(&step.code).unwrap_or_default();
        step.seen.iter().for_each(|(name, seen)| self.state.set(name, Value::Tensor(seen.into())));
        // A handle, such as that of a queue, is not used up by a call that fills it.
        let is_handle = |name: &String| {
            model.library() == Library::TensorFlow
                && before.get(name) == Some(&Value::Unknown)
                && effect.targets.is_empty()
        };
        self.free.retain(|name| (!effect.inputs.contains(name) || is_handle(name)) && !effect.targets.contains(name));
        for name in &effect.targets {
            let is_tensor = |value: &Value| !value.is_plain();
            let is_new = !self.free.contains(name) && self.state.get(name).is_some_and(is_tensor);
            self.free.extend(is_new.then(|| name.clone()));
        }
        // A call such as `torch.zeros` only prepares, even in a report about it, while what it gives is known.
        let call = subject
            .and_then(|it| call_of(model, it.operator, &effect))
            .filter(|it| it.result == Value::Unknown || effect.targets.is_empty());
        let problem = match (&effect.missing[..], &effect.impossible) {
            _ if step.code.is_empty() => Some(Problem::NotUnderstood),
            ([_, ..], _) => Some(Problem::Missing(effect.missing.clone())),
            (_, Some(why)) if call.is_none() => Some(Problem::Impossible(why.clone())),
            _ => None,
        };
        let mut card = Card { title: step.text.clone(), code: step.code.clone(), ..Card::default() };
        let shown = |state: &State, name: &String, is_marked| {
            Some(Shown::new(name, state.get(name).filter(|it| **it != Value::Unknown)?, is_marked))
        };
        card.values =
            match subject.zip(call).and_then(|(subject, called)| Some((subject, subject.operator.bind(called)?))) {
                Some((subject, bound)) => {
                    let blamed = subject.blame(&bound, None).map(|failure| failure.argument.as_str());
                    bound.iter().map(|(name, value)| Shown::new(name, value, Some(*name) == blamed)).collect()
                }
                None => {
                    let inputs = effect.inputs.iter().filter_map(|name| shown(&before, name, false));
                    inputs.chain(effect.targets.iter().filter_map(|name| shown(&self.state, name, true))).collect()
                }
            };
        if let Some(problem) = &problem {
            (card.outcome, card.tone) = (problem.sentence(), Tone::Refused);
        }
        self.visits.push(Visit { is_the_call: call.is_some(), effect, card, problem });
        &self.visits[self.visits.len() - 1]
    }

    pub fn has_the_call(&self) -> bool {
        self.visits.iter().any(|visit| visit.is_the_call)
    }
}

pub fn call_of<'e>(model: &Model, operator: &Operator, effect: &'e Effect) -> Option<&'e Called> {
    effect.calls.iter().rfind(|called| model.is_call_of(&called.callee, operator))
}
