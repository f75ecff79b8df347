//! Makes and varies an operator's arguments, guided by what the analysis knows of its checks.

use fastrand::Rng;

use super::operator::{Operator, Parameter, ParameterKind};
use crate::base::source::{identifiers, mentions};
use crate::judge::witness::{Aim, Tensor, Value, Witness, dtype_named};

const MAX_RANK: usize = 5;
const MAX_SIZE: i64 = 16;
const MAX_ELEMENTS: i64 = 4096;
/// A tensor of more elements has one value throughout, so that a test stays short.
const MAX_LISTED: i64 = 12;
/// An index this large is far enough past any small buffer to crash, and still fits in 32 bits.
const FAR: i64 = 1 << 30;
const BAD_NUMBERS: [i64; 4] = [0, -1, FAR, -FAR];
/// `approach` gives up after this many changes in a row that brought no improvement.
const MAX_IDLE_CHANGES: usize = 250;
const WORDS_FOR_INDICES: [&str; 8] = ["index", "indices", "offset", "length", "target", "size", "ids", "splits"];

pub type Arguments = Vec<Value>;

/// The values that a search starts from: tensors of `rank` axes of `size`, and integers equal to `number`.
#[derive(Clone, Copy)]
pub struct Start {
    pub rank: usize,
    pub size: i64,
    pub number: i64,
    /// The value of each element of an integer tensor.
    pub fill: i64,
}

pub struct Builder<'a> {
    pub operator: &'a Operator,
    witness: &'a Witness,
    /// The parameter of each of the witness's slots.
    positions: Vec<Option<usize>>,
    pub random: Rng,
}

fn initial_value(parameter: &Parameter, start: Start) -> Value {
    let is_index =
        WORDS_FOR_INDICES.iter().any(|word| parameter.name.contains(word)) && parameter.dtypes.contains(&"int64");
    let dtype = if is_index { "int64" } else { parameter.dtypes[0] };
    let data = vec![if dtype.starts_with("int") { start.fill } else { 1 }];
    let tensor = Value::Tensor(Tensor { shape: vec![start.size; start.rank], data, dtype });
    match &parameter.kind {
        ParameterKind::Tensor => tensor,
        ParameterKind::Tensors => Value::List(vec![tensor]),
        ParameterKind::Int => Value::Int(start.number),
        ParameterKind::Ints(length) => Value::List(vec![Value::Int(start.number); length.unwrap_or(start.rank)]),
        ParameterKind::Choice(values) => values[0].clone(),
    }
}

/// Whether a read or a division that goes wrong with this edge value crashes. One just out of bounds would not.
pub fn is_loud(edge: &Value) -> bool {
    match edge {
        Value::Int(number) => *number == 0 || number.abs() == FAR,
        Value::List(items) => items.is_empty(),
        Value::Tensor(tensor) => tensor.count() == 0 || tensor.at(0).abs() == FAR,
        _ => false,
    }
}

fn tensors(value: &mut Value) -> Vec<&mut Tensor> {
    match value {
        Value::Tensor(tensor) => vec![tensor],
        Value::List(items) => items.iter_mut().flat_map(tensors).collect(),
        _ => vec![],
    }
}

impl<'a> Builder<'a> {
    pub fn new(operator: &'a Operator, witness: &'a Witness) -> Self {
        let positions = witness.slots.iter().map(|slot| operator.position(slot)).collect();
        Self { operator, witness, positions, random: Rng::with_seed(0) }
    }

    pub fn start(&self, start: Start) -> Arguments {
        let value = |it: &Parameter| {
            it.default.clone().or(it.optional.then_some(Value::None)).unwrap_or_else(|| initial_value(it, start))
        };
        let mut arguments: Arguments = self.operator.parameters.iter().map(value).collect();
        for at in 0..arguments.len() {
            if let Some(dtype) = tensors(&mut arguments[at]).first().map(|tensor| tensor.dtype) {
                self.set_dtype(&mut arguments, at, dtype, false);
            }
        }
        arguments
    }

    fn parameters_of(&self, slots: u64) -> Vec<usize> {
        self.positions.iter().enumerate().filter(|(slot, _)| slots >> slot & 1 == 1).filter_map(|(_, at)| *at).collect()
    }

    /// How far `arguments` are from `aim`, and the parameters to blame.
    fn distance(&self, arguments: &[Value], aim: Aim) -> Option<(f32, Vec<usize>)> {
        let inputs = self.operator.inputs(self.witness, arguments);
        self.witness.distance(&inputs, aim).map(|(distance, slots)| (distance, self.parameters_of(slots)))
    }

    /// Changes arguments one at a time for as long as that brings them nearer to `aim`.
    pub fn approach(&mut self, mut arguments: Arguments, aim: Aim) -> Option<(f32, Arguments)> {
        let (mut distance, mut blamed) = self.distance(&arguments, aim)?;
        let (mut best, mut idle) = (arguments.clone(), 0);
        while let Some(&at) = self.random.choice(&blamed).filter(|_| idle < MAX_IDLE_CHANGES) {
            idle += 1;
            let mut next = arguments.clone();
            self.vary(&mut next, at, false);
            // A change that does no harm is kept too, since two checks may need two changes at once.
            if let Some((nearer, others)) = self.distance(&next, aim).filter(|(nearer, _)| *nearer <= distance) {
                if nearer < distance {
                    (best, idle) = (next.clone(), 0);
                }
                (arguments, distance, blamed) = (next, nearer, others);
            }
        }
        Some((distance, best))
    }

    /// `arguments` with a small change, most often to a parameter or a dtype that the library's `error` names.
    pub fn vary_after_error(&mut self, arguments: &[Value], error: &str) -> Arguments {
        let (mut next, error) = (arguments.to_vec(), error.to_lowercase());
        let all = 0..next.len();
        let named: Vec<usize> =
            all.clone().filter(|at| mentions(&error, &self.operator.parameters[*at].name.to_lowercase())).collect();
        let dtypes: Vec<&str> = identifiers(&error).filter_map(dtype_named).collect();
        for _ in 0..self.random.usize(1..=2) {
            let preferred = self.random.choice(&named).copied().filter(|_| self.random.usize(..3) > 0);
            let Some(at) = preferred.or(self.random.choice(all.clone())) else { break };
            match self.random.choice(&dtypes).filter(|_| self.random.bool()) {
                Some(dtype) => {
                    let everywhere = self.random.usize(..4) == 0;
                    self.set_dtype(&mut next, at, dtype, everywhere);
                }
                None => self.vary(&mut next, at, false),
            }
        }
        next
    }

    /// The parameters that the unproven condition is about.
    pub fn subjects(&self) -> Vec<usize> {
        self.parameters_of(self.witness.goal_slots())
    }

    pub fn is_bad(&self, arguments: &[Value]) -> bool {
        self.distance(arguments, Aim::Break).is_some()
    }

    /// `control` with one or two random changes to the subjects, if those changes break the unproven condition.
    pub fn make_bad(&mut self, control: &[Value]) -> Option<Arguments> {
        let (subjects, mut next) = (self.subjects(), control.to_vec());
        for _ in 0..2 {
            let at = *self.random.choice(&subjects)?;
            self.vary(&mut next, at, true);
            if self.is_bad(&next) {
                return Some(next);
            }
        }
        None
    }

    /// Each way of giving one argument of `control` an edge value, with that argument's position.
    pub fn edges(&self, control: &[Value]) -> Vec<(usize, Arguments)> {
        fn edges(value: &Value) -> Vec<Value> {
            match value {
                Value::Int(_) => BAD_NUMBERS.map(Value::Int).to_vec(),
                Value::List(items) => {
                    let alike = items.first().into_iter().flat_map(edges).map(|edge| vec![edge; items.len()]);
                    [vec![], items.iter().skip(1).cloned().collect()]
                        .into_iter()
                        .chain(alike)
                        .map(Value::List)
                        .collect()
                }
                Value::Tensor(tensor) => {
                    let shapes = [vec![], vec![0], vec![0; tensor.shape.len()], [&tensor.shape[..], &[2]].concat()];
                    let shaped = shapes.map(|shape| Tensor { shape, data: vec![tensor.at(0)], ..tensor.clone() });
                    let filled = BAD_NUMBERS.map(|number| Tensor { data: vec![number], ..tensor.clone() });
                    shaped
                        .into_iter()
                        .chain(filled.into_iter().filter(|_| tensor.dtype.starts_with("int")))
                        .map(Value::Tensor)
                        .collect()
                }
                _ => vec![],
            }
        }
        let with = |at: usize, value| (at, [&control[..at], &[value], &control[at + 1..]].concat());
        control
            .iter()
            .enumerate()
            .flat_map(|(at, value)| edges(value).into_iter().map(move |edge| with(at, edge)))
            .collect()
    }

    fn set_dtype(&self, arguments: &mut [Value], at: usize, dtype: &'static str, everywhere: bool) {
        let group = &self.operator.parameters[at].group;
        for (other, (parameter, value)) in self.operator.parameters.iter().zip(arguments).enumerate() {
            if (everywhere || other == at || group.is_some() && *group == parameter.group)
                && parameter.dtypes.contains(&dtype)
            {
                tensors(value).into_iter().for_each(|tensor| tensor.dtype = dtype);
            }
        }
    }

    fn number(&mut self, now: i64, may_be_bad: bool) -> i64 {
        match self.random.usize(..if may_be_bad { 10 } else { 6 }) {
            0 => now.saturating_add(1),
            1 => now.saturating_sub(1).max(0),
            2 => now.saturating_mul(2).clamp(0, 4 * MAX_SIZE),
            3..6 => self.random.i64(0..=4),
            other => BAD_NUMBERS[other - 6],
        }
    }

    fn vary(&mut self, arguments: &mut [Value], at: usize, may_be_bad: bool) {
        let (parameter, least) = (&self.operator.parameters[at], usize::from(!may_be_bad));
        let shapes: Vec<Vec<i64>> = arguments.iter_mut().flat_map(tensors).map(|tensor| tensor.shape.clone()).collect();
        let model = self.random.choice(&shapes).cloned().unwrap_or_default();
        let start = Start { rank: self.random.usize(1..=4), size: 2, number: 1, fill: 0 };
        let roll = self.random.usize(..10);
        match (&parameter.kind, &mut arguments[at]) {
            (_, value) if roll == 0 && parameter.optional && *value != Value::None => *value = Value::None,
            (ParameterKind::Choice(values), value) => *value = values[self.random.usize(..values.len())].clone(),
            (_, Value::Int(number)) => *number = self.number(*number, may_be_bad),
            (ParameterKind::Ints(_), Value::List(items)) if roll == 1 => {
                *items = model.into_iter().map(Value::Int).collect()
            }
            (_, Value::List(items)) if roll < 4 && !items.is_empty() => {
                items.resize(self.random.usize(..=MAX_RANK + 1), items[0].clone())
            }
            (ParameterKind::Ints(_), Value::List(items)) if !items.is_empty() => {
                let one = self.random.usize(..items.len());
                let number = self.number(if let Value::Int(now) = items[one] { now } else { 1 }, may_be_bad);
                let changed = if roll < 6 { 0..items.len() } else { one..one + 1 };
                items[changed].fill(Value::Int(number));
            }
            (ParameterKind::Tensor | ParameterKind::Tensors, value) if value.holds_tensors() => {
                if roll == 4 && !may_be_bad {
                    let dtype = parameter.dtypes[self.random.usize(..parameter.dtypes.len())];
                    return self.set_dtype(arguments, at, dtype, false);
                }
                let mut all = tensors(value);
                let one = self.random.usize(..all.len());
                let changed = self.varied(all[one].clone(), model, least);
                let range = if self.random.bool() { 0..all.len() } else { one..one + 1 };
                all[range].iter_mut().for_each(|tensor| **tensor = changed.clone());
            }
            (_, value) => *value = initial_value(parameter, start),
        }
    }

    /// A tensor of another shape or with other values. It may take `model` as its shape. If `least`, the
    /// smallest size allowed, is 0, it may also be empty or hold a bad number.
    fn varied(&mut self, tensor: Tensor, model: Vec<i64>, least: usize) -> Tensor {
        let (mut next, rank) = (tensor.clone(), tensor.shape.len());
        let holds_numbers = ["int32", "int64"].contains(&tensor.dtype);
        match self.random.usize(..if holds_numbers { 10 } else { 7 }) {
            0 => next.shape = model,
            1 => next.shape = vec![self.random.choice(&model).copied().unwrap_or(2); self.random.usize(..=1)],
            2 => next.shape.resize(self.random.usize(..=MAX_RANK), tensor.shape.last().copied().unwrap_or(2)),
            3 if rank > 0 => drop(next.shape.remove(0)),
            3..7 if rank > 0 => {
                let axis = self.random.usize(..rank);
                next.shape[axis] = self.number(next.shape[axis], false).clamp(least as i64, MAX_SIZE);
            }
            3..7 => next.shape = vec![2],
            7 if (1..=MAX_LISTED).contains(&tensor.count()) => next.data = (0..tensor.count()).collect(),
            8 if (1..=MAX_LISTED).contains(&tensor.count()) => {
                next.data = (0..tensor.count() as usize).map(|at| tensor.at(at)).collect();
                let one = self.random.usize(..next.data.len());
                next.data[one] = self.number(next.data[one], least == 0);
            }
            _ => next.data = vec![self.number(tensor.at(0), least == 0)],
        }
        next.data.truncate(if next.count() > MAX_LISTED { 1 } else { usize::MAX });
        if next.count() > MAX_ELEMENTS { tensor } else { next }
    }
}
