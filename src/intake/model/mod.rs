//! The execution model of a library: what its operators accept, refuse and fail on, and how people call them.

mod alternatives;
pub mod data;
mod graph;
mod path;
pub mod usage;

use std::sync::OnceLock;

pub use alternatives::{alternatives, kind_made};
use data::{Call, ExecutionData, Failure, Operator};
pub use graph::Graph;
pub use path::{Proposal, likeliest_paths};
use rustc_hash::FxHashMap;

use super::language::Lexicon;
use super::script::Value;
use crate::reproduce::Library;

pub struct Model {
    pub data: ExecutionData,
    pub graph: Graph,
    pub lexicon: Lexicon,
    /// The embedding of each operator. It is made in the background, and only where the embedding model is at hand.
    pub vectors: OnceLock<Vec<Vec<f32>>>,
    /// The operators that each name in code stands for.
    by_name: FxHashMap<String, Vec<usize>>,
}

impl Model {
    pub fn new(mut data: ExecutionData) -> Self {
        data.type_functions();
        let mut by_name = FxHashMap::<String, Vec<usize>>::default();
        for (at, operator) in data.operators.iter().enumerate() {
            let public = operator.public_names.iter().chain(operator.calls().map(|call| &call.callee));
            for name in public.chain([&operator.name]).cloned().chain([operator.short_name().to_owned()]) {
                let own = by_name.entry(name).or_default();
                own.extend(Some(at).filter(|at| !own.contains(at)));
            }
        }
        let (graph, lexicon) = (Graph::of(&data), Lexicon::of(&data.operators));
        Self { data, graph, lexicon, vectors: OnceLock::new(), by_name }
    }

    pub fn library(&self) -> Library {
        self.data.build.module
    }

    pub fn operator(&self, name: &str) -> Option<&Operator> {
        self.data.operators.iter().find(|operator| operator.name == name)
    }

    /// The positions of the operators that a call of `callee` may reach.
    pub fn reached_by(&self, callee: &str) -> &[usize] {
        let full = usage::full_name(callee);
        let parts: Vec<&str> = full.split('.').collect();
        // What follows the name of a PyTorch operator is its overload.
        let last = parts.get(3).filter(|_| parts[1] == "ops").unwrap_or(&parts[parts.len() - 1]);
        let found = [full.as_str(), last, last.strip_suffix('_').unwrap_or(last)]
            .into_iter()
            .find_map(|it| self.by_name.get(it));
        found.map_or(&[], Vec::as_slice)
    }

    pub fn function(&self, callee: &str) -> Option<&Call> {
        let full = usage::full_name(callee);
        self.data
            .functions
            .iter()
            .find(|function| function.callee == full || function.callee.strip_prefix("tf.") == Some(callee))
    }

    pub fn is_call_of(&self, callee: &str, operator: &Operator) -> bool {
        self.reached_by(callee).iter().any(|at| self.data.operators[*at].name == operator.name)
    }
}

/// What a report is about.
#[derive(Clone, Copy)]
pub struct Subject<'m> {
    pub operator: &'m Operator,
    pub failure: Option<&'m Failure>,
}

impl<'m> Subject<'m> {
    /// The call that says most about it.
    pub fn call(self) -> &'m Call {
        self.failure.map_or_else(|| self.operator.valid_call().unwrap_or(&self.operator.signature), |it| &it.call)
    }

    /// The known failure that a call with these arguments runs into. A run's `cause` rules out the others.
    pub fn blame(self, arguments: &[(&str, Value)], cause: Option<&str>) -> Option<&'m Failure> {
        let given =
            |failure: &Failure| arguments.iter().find(|(name, _)| *name == failure.argument).map(|(_, value)| value);
        let mut candidates = self
            .failure
            .into_iter()
            .chain(&self.operator.failures)
            .filter(|it| cause.is_none_or(|cause| it.cause == cause));
        candidates.find(|failure| {
            given(failure).map_or(cause.is_some() && arguments.is_empty(), |value| failure.is_triggered_by(value))
        })
    }

    pub fn valid_call(self) -> Option<&'m Call> {
        self.failure.map(|failure| &failure.control).or(self.operator.valid_call())
    }
}
