//! An operator's contract: the conditions that its eager kernel enforces, in terms of its schema's arguments.

use super::schema::{Argument, Schema};
use crate::base::finding::{Location, Property};
use crate::library::dtypes::Dtypes;
use crate::logic::{Kind, Op, Type};

/// The names of the `Op::Property` terms that a contract may hold. The first three compare real numbers.
pub const AT_MOST: &str = "at_most";
pub const BELOW: &str = "below";
pub const EQUALS: &str = "equals";
/// A shape can be broadcast to a list of sizes.
pub const EXPANDS_TO: &str = "expands_to";

/// A term that belongs to no walk, and to no language.
#[derive(Debug, Clone, PartialEq)]
pub enum Term {
    /// By its position in the schema.
    Argument(usize),
    /// The truth of a boolean argument.
    Flag(usize),
    /// Any one element of a tensor argument.
    Values(usize),
    /// The dtype that these tensor arguments promote to is one of these.
    DtypeIn(Vec<usize>, Dtypes),
    /// An axis that may count from the end, and the number of axes.
    Wrapped(Box<[Term; 2]>),
    Text(String),
    Real(String),
    Apply(Op<'static>, Vec<Term>),
}

impl Term {
    pub fn parts(&self) -> Vec<&Term> {
        let inner = match self {
            Self::Apply(_, args) => &args[..],
            Self::Wrapped(both) => &both[..],
            _ => &[],
        };
        std::iter::once(self).chain(inner.iter().flat_map(Self::parts)).collect()
    }

    pub fn has(&self, ops: &[Op]) -> bool {
        self.parts().into_iter().any(|part| matches!(part, Self::Apply(op, _) if ops.contains(op)))
    }

    /// The arguments that it is about, in order, each once.
    pub fn arguments(&self) -> Vec<usize> {
        let mut found = vec![];
        for part in self.parts() {
            let own = match part {
                Self::Argument(at) | Self::Flag(at) | Self::Values(at) => std::slice::from_ref(at),
                Self::DtypeIn(tensors, _) => tensors,
                _ => &[],
            };
            found.extend(own.iter().filter(|at| !found.contains(*at)).collect::<Vec<_>>());
        }
        found
    }

    pub fn topic(&self) -> Topic {
        let has = |test: fn(&Self) -> bool| self.parts().into_iter().any(test);
        match () {
            () if has(|part| matches!(part, Self::Values(_))) => Topic::Values,
            () if has(|part| matches!(part, Self::DtypeIn(..))) || self.has(&[Op::Dtype]) => Topic::Dtype,
            () if self.has(&[Op::Rank, Op::Dim, Op::Numel, Op::Shape]) => Topic::Shape,
            () => Topic::Number,
        }
    }
}

/// Which side of an argument a condition is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Topic {
    /// An argument that is no tensor.
    Number,
    Shape,
    Dtype,
    /// The elements of a tensor, which a compiler does not see while it traces.
    Values,
}

/// What enforces a clause in eager mode.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Source {
    Check,
    /// A call of the library that raises by itself, such as `maybe_wrap_dim` or `data_ptr<T>()`.
    Call,
    Dispatch,
}

/// One condition of a check.
#[derive(Debug, Clone)]
pub struct Clause {
    /// It applies to the calls in which all of these hold.
    pub premises: Vec<Term>,
    pub requirement: Term,
    /// It holds for each value of the counter, from the first of these up to the second.
    pub range: Option<[Term; 2]>,
    pub at: Location,
    pub source: Source,
    /// The check's message, if that is plain text.
    pub message: Option<String>,
    /// The words with which its message begins.
    pub opening: Option<String>,
    /// The Python function that raises the same type of error.
    pub raiser: &'static str,
    pub certainty: Certainty,
    /// It is in the C++ meta function, which the compiler runs unless Python has one.
    pub is_in_meta_function: bool,
}

/// How sure it is that eager mode refuses every call that breaks a clause.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// It stands in one branch, whose test is not understood.
    OneBranch,
    /// It stands in several such branches, or in a loop that may not run.
    Likely,
    Certain,
}

impl Clause {
    pub fn topic(&self) -> Topic {
        self.requirement.topic()
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.premises.iter().chain([&self.requirement]).chain(self.range.iter().flatten())
    }

    pub fn property(&self) -> Property {
        let term = &self.requirement;
        match self.topic() {
            Topic::Dtype => Property::Dtype,
            Topic::Values if term.has(&[Op::AtMostZero]) => Property::Index,
            Topic::Shape if term.has(&[Op::Dim, Op::Numel, Op::Shape]) => Property::Shape,
            Topic::Shape if self.source == Source::Call => Property::Index,
            Topic::Shape => Property::Rank,
            Topic::Number if term.has(&[Op::Len]) => Property::Size,
            Topic::Number if matches!(term, Term::Apply(Op::Present, args) if matches!(args[..], [Term::Argument(_)])) => {
                Property::Null
            }
            Topic::Number | Topic::Values => Property::Range,
        }
    }

    /// Whether `self` refuses every call that `other` does, as far as their forms show.
    pub fn covers(&self, other: &Self) -> bool {
        let is_as_strict = match (&self.requirement, &other.requirement) {
            (Term::DtypeIn(own, accepted), Term::DtypeIn(theirs, others)) => {
                own == theirs && others.includes(*accepted)
            }
            (own, theirs) => own == theirs,
        };
        is_as_strict && self.range == other.range && self.premises.iter().all(|it| other.premises.contains(it))
    }
}

#[derive(Debug)]
pub struct OperatorContract {
    pub schema: Schema,
    pub arguments: Vec<Argument>,
    /// The function with which the eager path begins.
    pub kernel: Location,
    pub clauses: Vec<Clause>,
    /// How many further checks cannot be stated in terms of the arguments.
    pub left_out: usize,
}

impl Argument {
    pub fn value_type(&self) -> Type {
        let kind = match (self.base_type.as_str(), self.list) {
            ("Tensor", None) => Kind::Tensor,
            ("Tensor", _) => Kind::Tensors,
            ("int" | "SymInt", None) => Kind::Integer,
            ("int" | "SymInt", _) => Kind::Integers,
            ("float" | "Scalar", None) => Kind::Real,
            ("bool", None) => Kind::Truth,
            (_, None) => Kind::Other,
            _ => Kind::List,
        };
        Type { kind, optional: self.is_optional }
    }
}
