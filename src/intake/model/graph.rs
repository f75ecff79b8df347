//! The weights of the graph. A state is the values at hand, and an edge is a call.
//!
//! Sizes would make every state unique, so an edge is weighed by the kind of the tensor that it takes.

use rustc_hash::FxHashMap;

use super::data::ExecutionData;
use super::usage::edge;
use crate::intake::script::{Called, State};

/// What one call by a person weighs, where one by the prober weighs 1.
const USAGE_WEIGHT: f64 = 3.0;
/// How much the calls from all other states count at a state that was seldom seen.
const SMOOTHING: f64 = 10.0;

#[derive(Default)]
struct Edges {
    weights: FxHashMap<String, f64>,
    total: f64,
}

impl Edges {
    fn add(&mut self, call: &str, weight: f64) {
        *self.weights.entry(call.to_owned()).or_default() += weight;
        self.total += weight;
    }

    fn weight(&self, call: &str) -> f64 {
        self.weights.get(call).copied().unwrap_or(0.0)
    }
}

#[derive(Default)]
pub struct Graph {
    by_state: FxHashMap<String, Edges>,
    all: Edges,
    /// The weight of the calls on a tensor of each rank.
    by_rank: Edges,
}

impl Graph {
    pub fn of(data: &ExecutionData) -> Self {
        let mut graph = Self::default();
        for (from, calls) in &data.usage {
            calls.iter().for_each(|(call, count)| graph.add(from, call, USAGE_WEIGHT * f64::from(*count)));
        }
        for call in data.operators.iter().filter_map(|operator| operator.valid_call()) {
            for called in State::default().run(&call.script()).into_iter().flat_map(|effect| effect.calls) {
                let (from, call) = edge(&called);
                graph.add(&from, call, 1.0);
            }
        }
        graph
    }

    fn add(&mut self, from: &str, call: &str, weight: f64) {
        self.by_state.entry(from.to_owned()).or_default().add(call, weight);
        self.all.add(call, weight);
        from.split_once("d ").into_iter().for_each(|(rank, _)| self.by_rank.add(rank, weight));
    }

    /// The negative logarithm of the chance that `called` is the next call from its state.
    pub fn cost(&self, called: &Called) -> f64 {
        let (from, call) = edge(called);
        let anywhere = (self.all.weight(call) + 1.0) / (self.all.total + 100.0);
        let (weight, total) = self.by_state.get(&from).map_or((0.0, 0.0), |own| (own.weight(call), own.total));
        -((weight + SMOOTHING * anywhere) / (total + SMOOTHING)).ln()
    }

    pub fn share_of_rank(&self, rank: usize) -> f64 {
        self.by_rank.weight(&rank.to_string()) / (self.by_rank.total + 1.0)
    }

    /// The weight of all edges with this call.
    pub fn popularity(&self, call: &str) -> f64 {
        self.all.weight(call)
    }
}
