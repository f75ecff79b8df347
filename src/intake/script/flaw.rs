//! How a bad argument differs from a valid one.

use super::value::{Tensor, Value};

/// No reporter would call a smaller number huge.
const HUGE: f64 = 65536.0;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Flaw {
    Empty,
    Zero,
    Negative,
    Huge,
    OutOfRange,
    NotFinite,
    Rank,
    Size,
    Length,
    Dtype,
    Layout,
    Absent,
    Other,
}

impl Flaw {
    /// There is at least one, and the most telling comes first.
    pub fn all(valid: &Value, bad: &Value) -> Vec<Self> {
        let found = match (valid, bad) {
            (Value::Tensor(valid), Value::Tensor(bad)) => of_tensors(valid, bad),
            (_, Value::Tensor(bad)) => [of_tensors(&Tensor::new(vec![2], &bad.dtype), bad), vec![Self::Size]].concat(),
            (_, Value::None) => vec![Self::Absent],
            (_, Value::List(items)) if items.is_empty() => vec![Self::Empty, Self::Length],
            (Value::List(a), Value::List(b)) if a.len() != b.len() => {
                [vec![Self::Length], of_numbers(valid, bad)].concat()
            }
            (Value::List(a), Value::List(b)) if bad.has_tensor() => {
                a.iter().zip(b).find(|(a, b)| a != b).map_or(vec![], |(a, b)| Self::all(a, b))
            }
            (_, Value::Dtype(_)) => vec![Self::Dtype],
            (_, Value::Text(text)) if text.is_empty() => vec![Self::Empty],
            _ => of_numbers(valid, bad),
        };
        if found.is_empty() { vec![Self::Other] } else { found }
    }

    pub fn is_about_numbers(&self) -> bool {
        matches!(self, Self::Zero | Self::Negative | Self::Huge | Self::OutOfRange | Self::NotFinite)
    }

    /// What follows the name of the argument in a sentence.
    pub fn phrase(self, value: &Value) -> &'static str {
        let is_many = matches!(value, Value::Tensor(_) | Value::List(_));
        let [one, many] = match self {
            Self::Empty => ["is empty"; 2],
            Self::Zero => ["is zero", "holds a zero"],
            Self::Negative => ["is negative", "holds a negative number"],
            Self::Huge => ["is huge", "holds a huge number"],
            Self::OutOfRange => ["is too large", "holds a number that is too large"],
            Self::NotFinite => ["is not finite", "holds NaN or infinity"],
            Self::Rank => ["has the wrong number of dimensions"; 2],
            Self::Size => ["has a size that does not fit"; 2],
            Self::Length => ["has the wrong length"; 2],
            Self::Dtype => ["has an unexpected dtype"; 2],
            Self::Layout => ["has an unexpected layout"; 2],
            Self::Absent => ["is left out"; 2],
            Self::Other => ["has an unexpected value"; 2],
        };
        if is_many { many } else { one }
    }
}

fn those(tests: &[(bool, Flaw)]) -> Vec<Flaw> {
    tests.iter().filter(|(holds, _)| *holds).map(|(_, flaw)| *flaw).collect()
}

fn of_tensors(valid: &Tensor, bad: &Tensor) -> Vec<Flaw> {
    let is_other_rank = valid.shape.len() != bad.shape.len();
    let found = those(&[
        (bad.numel() == 0 && valid.numel() != 0, Flaw::Empty),
        (bad.shape.iter().any(|size| *size as f64 >= HUGE), Flaw::Huge),
        (valid.form != bad.form, Flaw::Layout),
        (valid.dtype != bad.dtype, Flaw::Dtype),
        (is_other_rank, Flaw::Rank),
        (!is_other_rank && valid.shape != bad.shape, Flaw::Size),
    ]);
    [found, of_numbers(&Value::List(valid.elements.clone()), &Value::List(bad.elements.clone()))].concat()
}

fn of_numbers(valid: &Value, bad: &Value) -> Vec<Flaw> {
    let numbers = |value: &Value| value.leaves().into_iter().filter_map(Value::as_number).collect::<Vec<f64>>();
    let (valid, all) = (numbers(valid), numbers(bad));
    let is_new = |at: usize| valid.get(at % valid.len().max(1)) != all.get(at);
    let has = |test: &dyn Fn(f64) -> bool| (0..all.len()).any(|at| is_new(at) && test(all[at]));
    let greatest = valid.iter().copied().fold(1.0, f64::max);
    match bad {
        Value::Bool(_) => vec![],
        _ => those(&[
            (has(&|number| !number.is_finite()), Flaw::NotFinite),
            (has(&|number| number < 0.0), Flaw::Negative),
            (has(&|number| number.abs() >= HUGE), Flaw::Huge),
            (has(&|number| number > greatest), Flaw::OutOfRange),
            (has(&|number| number == 0.0), Flaw::Zero),
        ]),
    }
}
