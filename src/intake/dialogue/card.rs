//! A card shows one call: its values, the argument in question, and its outcome.

use serde::{Deserialize, Serialize};

use crate::base::source::shorten;
use crate::intake::language::Symptom;
use crate::intake::model::Subject;
use crate::intake::model::data::{Call, Operator, Refusal};
use crate::intake::script::Value;

const MAX_LABEL_CHARS: usize = 48;
const MAX_SUMMARY_CHARS: usize = 110;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Card {
    pub title: String,
    pub summary: String,
    pub code: String,
    pub values: Vec<Shown>,
    pub outcome: String,
    pub tone: Tone,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    #[default]
    Plain,
    Valid,
    Refused,
    Failure,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Shown {
    pub name: String,
    /// The sizes of a tensor. They are text, since a browser would round large numbers.
    pub shape: Option<Vec<String>>,
    pub label: String,
    pub is_marked: bool,
}

impl Shown {
    pub fn new(name: &str, value: &Value, is_marked: bool) -> Self {
        let label = match value {
            Value::Tensor(tensor) => {
                let held = match &tensor.elements[..] {
                    [only] if !tensor.shape.is_empty() => format!("all {only}"),
                    [only] => format!("= {only}"),
                    [] => String::new(),
                    all => Value::List(all.to_vec()).to_string(),
                };
                let held = if is_marked || !tensor.is_floating() { held } else { String::new() };
                [tensor.form.replace('_', " "), tensor.dtype.clone(), tensor.device.clone(), held].join(" ")
            }
            Value::List(items) if value.has_tensor() => {
                format!("list of {}", crate::report::plural(items.len(), "tensor"))
            }
            other => other.to_string(),
        };
        let label = shorten(&crate::base::source::one_line(&label), MAX_LABEL_CHARS);
        Self { name: name.to_owned(), shape: value.as_tensor().map(|tensor| tensor.sizes()), label, is_marked }
    }
}

impl Card {
    fn of_call(operator: &Operator, call: &Call, marked: &str, outcome: String, tone: Tone) -> Self {
        let given = call.arguments.iter().filter(|it| !it.is_default && !it.code.is_empty() || it.name == marked);
        let sentence = operator.summary.split_inclusive(". ").next().unwrap_or_default();
        Self {
            title: operator.title().to_owned(),
            summary: shorten(sentence.trim(), MAX_SUMMARY_CHARS),
            code: Call { then: String::new(), ..call.clone() }.source(&call.recorded_code()),
            values: given.map(|it| Shown::new(&it.name, &it.value(), it.name == marked)).collect(),
            outcome,
            tone,
        }
    }

    pub fn of_subject(subject: Subject) -> Self {
        let (marked, outcome, tone) = match subject.failure {
            Some(failure) => {
                let outcome = format!("{} when {}.", Symptom::of_failure(failure).sentence(), failure.trigger());
                (failure.argument.as_str(), outcome, Tone::Failure)
            }
            None => ("", "No failure of it is known yet.".to_owned(), Tone::Plain),
        };
        Self::of_call(subject.operator, subject.call(), marked, outcome, tone)
    }

    pub fn of_valid_call(operator: &Operator, call: &Call, marked: &str) -> Self {
        Self::of_call(operator, call, marked, "This call is valid.".to_owned(), Tone::Valid)
    }

    pub fn of_refusal(operator: &Operator, valid: &Call, refusal: &Refusal) -> Self {
        Self::of_call(operator, &refusal.call(valid), &refusal.argument.name, refusal.message.clone(), Tone::Refused)
    }
}
