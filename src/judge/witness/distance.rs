//! How far some arguments are from satisfying a witness. What is not known counts as satisfied.

use super::value::{Tensor, Value, number_of};
use super::{Node, Part, Witness};
use crate::logic::Op;

/// Counters are tried at this many values from 0, all in step. Arguments that are made up are no longer than that.
const TURNS: usize = 6;
/// For a recorded call, they are tried this far.
const MAX_TURNS: usize = 258;

#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    /// A valid call that reaches the use.
    Pass,
    /// A call that reaches the use with the condition broken.
    Break,
}

/// What a check does with a valid call, from the least to the most severe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Response {
    /// The call does not get to it, or its condition cannot be evaluated.
    Silent,
    Accepts,
    /// The condition is false, and it is not known whether the call gets to it.
    MayRefuse,
    Refuses,
}

#[derive(Clone, Copy)]
enum Seen<'a> {
    Unknown,
    Null,
    Int(i64),
    /// How far it is from being true, and from being false. Both are 0 where it is not known.
    Truth(f32, f32),
    Shape(&'a [i64]),
    Values(&'a [Value]),
    Nodes(&'a [usize]),
    Tensor(&'a Tensor),
    Data(&'a Tensor),
}

impl<'a> Seen<'a> {
    fn of(value: &'a Value) -> Self {
        match value {
            Value::None => Self::Null,
            Value::Bool(value) => Self::known(*value),
            Value::Int(value) => Self::Int(*value),
            Value::Text(text) => Self::Int(number_of(text)),
            Value::Code(_) => Self::Unknown,
            Value::List(items) => Self::Values(items),
            Value::Tensor(tensor) => Self::Tensor(tensor),
        }
    }

    fn known(holds: bool) -> Self {
        Self::missing_by(i64::from(!holds))
    }

    /// A near miss counts for a little less, so that a search has a slope to follow.
    fn missing_by(unproven: i64) -> Self {
        if unproven > 0 { Self::Truth(2.0 - 4.0 / (unproven as f32 + 3.0), 0.0) } else { Self::Truth(0.0, 1.0) }
    }

    fn truth(self) -> (f32, f32) {
        if let Self::Truth(to_true, to_false) = self { (to_true, to_false) } else { (0.0, 0.0) }
    }

    fn int(self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(value),
            Self::Truth(to_true, to_false) if to_true + to_false > 0.0 => Some(i64::from(to_false > 0.0)),
            _ => None,
        }
    }

    fn shape(self) -> Option<&'a [i64]> {
        match self {
            Self::Shape(shape) => Some(shape),
            Self::Tensor(tensor) | Self::Data(tensor) | Self::Values([Value::Tensor(tensor), ..]) => {
                Some(&tensor.shape)
            }
            _ => None,
        }
    }

    fn len(self) -> Option<i64> {
        Some(match self {
            Self::Shape(items) => items.len() as i64,
            Self::Values(items) => items.len() as i64,
            Self::Nodes(items) => items.len() as i64,
            Self::Data(tensor) => tensor.count(),
            _ => return None,
        })
    }
}

fn all(parts: impl Iterator<Item = (f32, f32)>) -> (f32, f32) {
    parts.fold((0.0, f32::MAX), |(sum, least), (to_true, to_false)| (sum + to_true, least.min(to_false)))
}

/// The value of each node so far, at each turn.
struct Table<'a>(Vec<[Seen<'a>; TURNS]>);

impl<'a> Table<'a> {
    fn element(&self, list: Seen<'a>, index: Seen<'a>, turn: usize) -> Option<Seen<'a>> {
        let index = match (list, index) {
            (Seen::Data(tensor), Seen::Nodes(axes)) => {
                let step = |flat: i64, (axis, size): (&usize, &i64)| {
                    flat.checked_mul(*size)?.checked_add(self.0[*axis][turn].int()?)
                };
                axes.iter().zip(&tensor.shape).try_fold(0, step)?
            }
            _ => index.int()?,
        };
        let index = usize::try_from(index).ok().filter(|_| Some(index) < list.len())?;
        Some(match list {
            Seen::Shape(shape) => Seen::Int(shape[index]),
            Seen::Values(items) => Seen::of(&items[index]),
            Seen::Nodes(items) => self.0[items[index]][turn],
            Seen::Data(tensor) if !tensor.data.is_empty() => Seen::Int(tensor.at(index)),
            _ => return None,
        })
    }

    fn apply(&self, op: Op, node: &'a Node, turn: usize) -> Option<Seen<'a>> {
        let arg = |at: usize| self.0[node.args[at]][turn];
        let truths = || node.args.iter().map(|arg| self.0[*arg][turn].truth());
        let truth = |(to_true, to_false)| Seen::Truth(to_true, to_false);
        let negated = |(to_true, to_false)| (to_false, to_true);
        Some(match op {
            Op::Int(value) => Seen::Int(value),
            Op::Bool(value) => Seen::known(value),
            Op::Null => Seen::Null,
            Op::Nullable => arg(0),
            Op::List => Seen::Nodes(&node.args),
            Op::Rank => Seen::Int(arg(0).shape()?.len() as i64),
            Op::Dim => self.element(Seen::Shape(arg(0).shape()?), arg(1), turn)?,
            Op::Numel => Seen::Int(arg(0).shape()?.iter().product()),
            Op::Shape => Seen::Shape(arg(0).shape()?),
            Op::Len => Seen::Int(arg(0).len()?),
            Op::Element => self.element(arg(0), arg(1), turn)?,
            Op::Dtype if let Seen::Tensor(tensor) = arg(0) => Seen::Int(number_of(tensor.dtype)),
            Op::Data(_) if let Seen::Tensor(tensor) = arg(0) => Seen::Data(tensor),
            Op::Sum(constant) => {
                let add = |sum: i64, at| sum.checked_add(arg(at).int()?.checked_mul(arg(at + 1).int()?)?);
                Seen::Int((0..node.args.len()).step_by(2).try_fold(constant, add)?)
            }
            Op::Mul => Seen::Int(arg(0).int()?.checked_mul(arg(1).int()?)?),
            Op::Div => Seen::Int(arg(0).int()?.checked_div(arg(1).int()?)?),
            Op::Mod => Seen::Int(arg(0).int()?.checked_rem(arg(1).int()?)?),
            Op::Ite => arg(if arg(0).int()? != 0 { 1 } else { 2 }),
            Op::AtMostZero => Seen::missing_by(arg(0).int()?),
            Op::IsZero => Seen::missing_by(arg(0).int()?.saturating_abs()),
            Op::Same => {
                let (a, b) = (arg(0).len()?, arg(1).len()?);
                let item = |side, at| self.element(arg(side), Seen::Int(at), turn)?.int();
                let differences = (0..a.min(b)).map(|at| Some(i64::from(item(0, at)? != item(1, at)?)));
                Seen::missing_by((a - b).abs() + differences.sum::<Option<i64>>()?)
            }
            Op::Present => match arg(0) {
                unchanged @ (Seen::Unknown | Seen::Truth(..)) => unchanged,
                value => Seen::known(!matches!(value, Seen::Null)),
            },
            Op::Not => truth(negated(arg(0).truth())),
            Op::And => truth(all(truths())),
            Op::Or => truth(negated(all(truths().map(negated)))),
            Op::Forall => truth(all(self.0[node.args[1]].iter().map(|body| body.truth()))),
            _ => return None,
        })
    }
}

impl Witness {
    pub fn has_goal(&self) -> bool {
        self.goal.is_some()
    }

    /// The slots that the unproven condition is about, as bits.
    pub fn goal_slots(&self) -> u64 {
        self.goal.map_or(0, |goal| self.nodes[goal].slots)
    }

    /// The value of each node, with the counters running from `first`.
    fn table<'a>(&'a self, inputs: &[Option<&'a Value>], first: usize) -> Table<'a> {
        let mut table = Table(Vec::with_capacity(self.nodes.len()));
        for node in &self.nodes {
            let at = |turn| match node.part {
                Part::Input(slot) => inputs[slot].map_or(Seen::Unknown, Seen::of),
                Part::Operation(Op::Counter(..)) => Seen::Int((first + turn) as i64),
                Part::Operation(op) => table.apply(op, node, turn).unwrap_or(Seen::Unknown),
            };
            let row = if node.has_counter { std::array::from_fn(at) } else { [at(0); TURNS] };
            table.0.push(row);
        }
        table
    }

    /// For the witness of a patch: what its check does with `inputs`, which are those of a valid call.
    pub fn response(&self, inputs: &[Option<&Value>]) -> Response {
        let Some(goal) = self.goal else { return Response::Silent };
        let is_quantified = |node: &Node| matches!(node.part, Part::Operation(Op::Forall));
        // The goal is exported first, so the nodes before it are its parts.
        let loops = self.nodes[goal].has_counter || self.nodes[..=goal].iter().any(is_quantified);
        let mut response = Response::Silent;
        for first in (0..if loops { MAX_TURNS } else { 1 }).step_by(TURNS) {
            let table = self.table(inputs, first);
            for turn in 0..TURNS {
                let is_false = |node: &usize| table.0[*node][turn].truth().0 > 0.0;
                let is_true = |node: &usize| table.0[*node][turn].truth().1 > 0.0;
                response = response.max(match () {
                    () if self.path.iter().chain(&self.valid).any(is_false) => Response::Silent,
                    () if is_false(&goal) && self.path.iter().all(is_true) => Response::Refuses,
                    () if is_false(&goal) => Response::MayRefuse,
                    // Past the end of a list, whatever is said of its elements is true.
                    () if is_true(&goal) && first == 0 => Response::Accepts,
                    () => Response::Silent,
                });
            }
        }
        response
    }

    /// How far `inputs`, one for each slot, are from `aim`, and the slots of the conditions that they fail.
    /// `None` where the aim is to break the condition, and they do not.
    pub fn distance(&self, inputs: &[Option<&Value>], aim: Aim) -> Option<(f32, u64)> {
        let table = self.table(inputs, 0);
        let at = |turn: usize| {
            let far = |node: &usize| table.0[*node][turn].truth().0;
            let also = self.valid.iter().chain(&self.goal).filter(|_| aim == Aim::Pass);
            let failed = self.path.iter().chain(also).filter(|fact| far(fact) > 0.0);
            (aim == Aim::Pass || self.goal.iter().any(|goal| far(goal) > 0.0))
                .then(|| failed.fold((0.0, 0), |(sum, slots), fact| (sum + far(fact), slots | self.nodes[*fact].slots)))
        };
        (0..TURNS).filter_map(at).min_by(|a, b| a.0.total_cmp(&b.0))
    }
}
