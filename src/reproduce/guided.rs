//! Tries one claim of the analysis. It finds a call that the build accepts, the control, and then calls that differ from it by one bad value.

use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::arguments::{Arguments, Builder, Start, is_loud};
use super::message::{abbreviate, normalised};
use super::operator::{Call, Operator};
use super::run::{Outcome, RunResult, Runner};
use crate::base::error::Result;
use crate::judge::witness::{Aim, Witness};

/// The `size`, `number` and `fill` of each `Start`. Each is tried at every rank.
const STARTS: [(i64, i64, i64); 6] = [(2, 1, 1), (2, 1, 0), (2, 2, 1), (2, 0, 0), (1, 1, 0), (4, 1, 1)];
const ROUNDS: usize = 20;
const CALLS_IN_A_ROUND: usize = 40;
/// The search for a control ends after this many calls that were meant to be valid have crashed.
const MAX_CRASHED_CONTROLS: usize = 40;
const DRAWS_FOR_BAD_CALLS: usize = 400;
const MAX_REFINED_BAD_CALLS: usize = 24;
const MAX_BAD_CALLS: usize = 12;

/// A bad call, how it ended, and the valid call that it was made from.
pub struct Probe {
    pub call: Call,
    pub control: Call,
    pub result: RunResult,
    /// The parameter that differs.
    pub subject: String,
}

pub struct Prober<'r> {
    runner: &'r Runner,
    /// The operators that hang, so that each is waited for once.
    hanging: Mutex<FxHashMap<String, String>>,
}

fn job(operator: &Operator, call: &Call) -> Value {
    json!({"source": operator.imports() + &call.setup, "call": call.call})
}

impl<'r> Prober<'r> {
    pub fn new(runner: &'r Runner) -> Self {
        Self { runner, hanging: Mutex::default() }
    }

    fn run(&self, operator: &Operator, call: &Call) -> Result<RunResult> {
        Ok(self.runner.run_trusted(operator.library, &[job(operator, call)])?.swap_remove(0))
    }

    /// Searches for a valid call, starting from small shapes with equal sizes. A call that gets a new error message
    /// has passed more checks than earlier ones, so later rounds vary it.
    fn control(&self, builder: &mut Builder) -> Result<std::result::Result<Arguments, String>> {
        let operator = builder.operator;
        let hanging = || self.hanging.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(why) = hanging().get(&operator.callee) {
            return Ok(Err(why.clone()));
        }
        let starts = [2, 4, 1, 3, 0, 5]
            .into_iter()
            .flat_map(|rank| STARTS.map(|(size, number, fill)| Start { rank, size, number, fill }));
        let mut drafts: Vec<Arguments> = starts.map(|start| builder.start(start)).collect();
        let (mut tried, mut seen_errors, mut furthest, mut crashes) =
            (FxHashSet::default(), FxHashSet::default(), vec![], 0);
        for _ in 0..ROUNDS {
            let mut calls: Vec<(f32, Arguments)> =
                drafts.drain(..).filter_map(|draft| builder.approach(draft, Aim::Pass)).collect();
            calls.retain(|(_, arguments)| tried.insert(operator.call(arguments)));
            calls.sort_by(|a, b| a.0.total_cmp(&b.0));
            tracing::debug!(
                "{} calls of {}, the nearest at {:?}",
                calls.len(),
                operator.callee,
                calls.first().map(|call| call.0)
            );
            while !calls.is_empty() && crashes < MAX_CRASHED_CONTROLS {
                let jobs: Vec<Value> =
                    calls.iter().map(|(_, arguments)| job(operator, &operator.call(arguments))).collect();
                let results = self.runner.run_trusted(operator.library, &jobs)?;
                for ((_, arguments), result) in calls.drain(..results.len()).zip(results) {
                    crashes += usize::from(result.outcome == Outcome::Signal);
                    match result.outcome {
                        // It must pass in a process of its own too, since an earlier call may have changed some state.
                        Outcome::Passed
                            if self.run(operator, &operator.call(&arguments))?.outcome == Outcome::Passed =>
                        {
                            return Ok(Ok(arguments));
                        }
                        Outcome::Timeout => {
                            let why = format!("a small call of {} does not return", operator.callee);
                            return Ok(Err(hanging().entry(operator.callee.clone()).or_insert(why).clone()));
                        }
                        _ if seen_errors.insert(normalised(&result.message)) => {
                            tracing::debug!("{:?} gave {:?}", operator.call(&arguments), abbreviate(&result.message));
                            furthest.push((arguments, result.message));
                        }
                        _ => {}
                    }
                }
            }
            for _ in (0..CALLS_IN_A_ROUND).filter(|_| !furthest.is_empty()) {
                let [a, b] = [(); 2].map(|()| builder.random.usize(..furthest.len()));
                let (arguments, error) = &furthest[a.max(b)];
                drafts.push(builder.vary_after_error(arguments, error));
            }
        }
        let last = furthest.pop().map_or(String::new(), |(_, error)| format!("; it last said: {}", abbreviate(&error)));
        Ok(Err(format!("no valid call of {} was found{last}", operator.callee)))
    }

    fn probe(&self, builder: &Builder, control: &Arguments, bad: &Arguments) -> Result<Probe> {
        let operator = builder.operator;
        let differing = builder.subjects().into_iter().chain(0..bad.len()).find(|at| control[*at] != bad[*at]);
        let (call, subject) =
            (operator.call(bad), differing.map_or(String::new(), |at| operator.parameters[at].name.clone()));
        Ok(Probe { result: self.run(operator, &call)?, call, control: operator.call(control), subject })
    }

    /// Runs calls that break the witness's condition, until one crashes. The inner error says why there are none.
    pub fn break_condition(
        &self,
        operator: &Operator,
        witness: &Witness,
    ) -> Result<std::result::Result<Vec<Probe>, String>> {
        let mut builder = Builder::new(operator, witness);
        let control = match self.control(&mut builder)? {
            Ok(control) => control,
            Err(why) => return Ok(Err(why)),
        };
        let mut seen = FxHashSet::default();
        // Edge values go first, since they are the likeliest to crash.
        let edges: Vec<Arguments> =
            builder.edges(&control).into_iter().map(|(_, bad)| bad).filter(|bad| builder.is_bad(bad)).collect();
        let bad_calls = edges.into_iter().chain((0..DRAWS_FOR_BAD_CALLS).filter_map(|_| builder.make_bad(&control)));
        let bad_calls: Vec<Arguments> =
            bad_calls.filter(|bad| seen.insert(operator.call(bad))).take(MAX_REFINED_BAD_CALLS).collect();
        let mut calls: Vec<(f32, Arguments)> =
            bad_calls.into_iter().filter_map(|bad| builder.approach(bad, Aim::Break)).collect();
        let changes = |bad: &Arguments| bad.iter().zip(&control).filter(|(bad, valid)| bad != valid).count();
        calls.sort_by(|a, b| a.0.total_cmp(&b.0).then(changes(&a.1).cmp(&changes(&b.1))));
        let mut probes: Vec<Probe> = vec![];
        // A call that does not reach the use could crash only through some other bug.
        for (_, bad) in calls.iter().filter(|(distance, _)| *distance == 0.0).take(MAX_BAD_CALLS) {
            probes.push(self.probe(&builder, &control, bad)?);
            if probes
                .last()
                .is_some_and(|probe| probe.result.outcome.is_crash() || probe.result.outcome == Outcome::Timeout)
            {
                break;
            }
        }
        Ok(if probes.is_empty() {
            Err(format!("no arguments of {} were found that get to the use and break its condition", operator.callee))
        } else {
            Ok(probes)
        })
    }

    /// A control, and the first call that differs from it by a loud edge value, `is_wanted`, and is accepted too.
    pub fn valid_calls(
        &self,
        operator: &Operator,
        witness: &Witness,
        is_wanted: impl Fn(&Arguments) -> bool,
    ) -> Result<Option<(Arguments, Option<Arguments>)>> {
        let mut builder = Builder::new(operator, witness);
        let Ok(control) = self.control(&mut builder)? else { return Ok(None) };
        let edges = builder.edges(&control).into_iter().filter(|(at, edge)| is_loud(&edge[*at]) && is_wanted(edge));
        for (_, edge) in edges.take(MAX_BAD_CALLS) {
            if self.run(operator, &operator.call(&edge))?.outcome == Outcome::Passed {
                return Ok(Some((control, Some(edge))));
            }
        }
        Ok(Some((control, None)))
    }
}
