//! Finds calls that a build accepts, of the operators that lead to a patch.

use std::sync::OnceLock;

use super::samples::{self, Samples};
use crate::base::error::Result;
use crate::judge::witness::{Aim, Entry, Response, Value, Witness};
use crate::reproduce::arguments::Arguments;
use crate::reproduce::guided::Prober;
use crate::reproduce::operator::{Catalogue, Operator};
use crate::reproduce::run::Runner;
use crate::reproduce::sources::Sources;

/// The search for a valid call is made for at most this many operators of one patch.
const MAX_SEARCHES: usize = 3;

pub struct ValidCalls<'s> {
    runner: &'s Runner,
    catalogue: Catalogue<'s>,
    prober: Prober<'s>,
    samples: OnceLock<std::result::Result<Samples, String>>,
}

/// An operator, the checks of a patch that it leads to, and calls of it that the build accepts.
pub struct Route<'w> {
    pub operator: Operator,
    pub checks: Vec<&'w Witness>,
    pub calls: Vec<Arguments>,
}

fn is_same(a: &Entry, b: &Entry) -> bool {
    (&a.path, &a.name, &a.classes, a.parameters.len()) == (&b.path, &b.name, &b.classes, b.parameters.len())
}

impl Route<'_> {
    /// The most severe answer of the checks.
    pub fn response(&self, call: &[Value]) -> Response {
        let answer = |check: &&Witness| check.response(&self.operator.inputs(check, call));
        self.checks.iter().map(answer).max().unwrap_or(Response::Silent)
    }
}

impl<'s> ValidCalls<'s> {
    pub fn new(runner: &'s Runner, sources: &'s Sources) -> Self {
        Self { runner, catalogue: Catalogue::new(sources), prober: Prober::new(runner), samples: OnceLock::new() }
    }

    /// Why PyTorch's samples were wanted, and could not be had.
    pub fn samples_problem(&self) -> Option<&String> {
        self.samples.get()?.as_ref().err()
    }

    /// The routes to `checks`, which a patch adds for the uses `uses`. Without `runs`, only PyTorch's samples are taken.
    pub fn routes<'w>(&self, checks: &'w [Witness], uses: &[Witness], runs: bool) -> Result<Vec<Route<'w>>> {
        let (mut routes, mut searches) = (vec![], if runs { MAX_SEARCHES } else { 0 });
        for checks in checks.chunk_by(|a, b| is_same(&a.entry, &b.entry)) {
            let entry = &checks[0].entry;
            let uses: Vec<&Witness> = uses.iter().filter(|it| it.has_goal() && is_same(&it.entry, entry)).collect();
            for operator in self.catalogue.implemented_by(entry).into_iter().filter(|it| it.supplies(entry)) {
                let mut route = Route { calls: self.samples_of(&operator), operator, checks: checks.iter().collect() };
                if route.operator.obstacle.is_none() && searches > 0 {
                    searches -= 1;
                    let found = self.search(&route, &uses)?;
                    route.calls.extend(found);
                }
                routes.push(route);
            }
        }
        Ok(routes)
    }

    fn samples_of(&self, operator: &Operator) -> Vec<Arguments> {
        let is_sampled = operator.takes_dense && operator.callee.starts_with("torch.ops.aten.");
        let samples = is_sampled.then(|| self.samples.get_or_init(|| samples::load(self.runner)).as_ref().ok());
        let own = samples.flatten().and_then(|samples| samples.get(&operator.callee));
        own.into_iter().flatten().filter(|call| call.len() == operator.parameters.len()).cloned().collect()
    }

    /// A control, and a call near it that the patch refuses although it breaks none of the uses, if there is one.
    fn search(&self, route: &Route, uses: &[&Witness]) -> Result<Vec<Arguments>> {
        let operator = &route.operator;
        let meets = |call: &[Value], witness: &Witness, aim| {
            witness.distance(&operator.inputs(witness, call), aim).is_some_and(|(far, _)| far == 0.0)
        };
        let is_safe = |call: &[Value]| !uses.iter().any(|witness| meets(call, witness, Aim::Break));
        let is_refused = |call: &[Value]| route.response(call) >= Response::MayRefuse;
        let unguided = Witness::default();
        let guide = uses.first().copied().unwrap_or(&unguided);
        let is_telling = |call: &Arguments| !uses.is_empty() && is_safe(call) && is_refused(call);
        let Some((control, edge)) = self.prober.valid_calls(operator, guide, is_telling)? else { return Ok(vec![]) };
        // A call may return after reading out of bounds, so it speaks against a patch only if it is known not to.
        let is_valid = !is_refused(&control) || is_safe(&control) && meets(&control, guide, Aim::Pass);
        Ok(if is_valid { [control].into_iter().chain(edge).collect() } else { vec![] })
    }
}

/// A call as a message shows it, with each tensor as its dtype and shape.
pub fn describe(operator: &Operator, call: &[Value]) -> String {
    fn show(value: &Value) -> String {
        match value {
            Value::None => "None".into(),
            Value::Bool(value) => value.to_string(),
            Value::Int(value) => value.to_string(),
            Value::Text(text) => format!("{text:?}"),
            Value::Code(code) => code.clone(),
            Value::List(items) => format!("[{}]", items.iter().map(show).collect::<Vec<_>>().join(", ")),
            Value::Tensor(tensor) if tensor.dtype.starts_with("int") && (1..=8).contains(&tensor.data.len()) => {
                format!("{}{:?} of {:?}", tensor.dtype, tensor.shape, tensor.data)
            }
            Value::Tensor(tensor) => format!("{}{:?}", tensor.dtype, tensor.shape),
        }
    }
    let given = operator.parameters.iter().zip(call).filter(|(it, value)| it.default.as_ref() != Some(value));
    let arguments: Vec<String> = given.map(|(it, value)| format!("{}={}", it.name, show(value))).collect();
    format!("`{}({})`", operator.callee, arguments.join(", "))
}
