//! Finds the likeliest steps from the values at hand to a failure.

use super::data::{Argument, Call, Failure, Operator};
use super::{Model, Subject};
use crate::base::source::replace_words;
use crate::intake::language::is_name_for;
use crate::intake::script::{Change, Fill, Flaw, State, Tensor, Value, make};

/// The reporter made each value for a reason, so a path that leaves one unused is unlikely.
const UNUSED_COST: f64 = 8.0;
/// For heading to another failure of the operator than the one that the reporter confirmed.
const DETOUR_COST: f64 = 7.0;
const MAX_CHANGES: usize = 2;

#[derive(Clone)]
pub struct Proposal {
    pub text: String,
    pub code: String,
}

impl Proposal {
    pub fn of_change(model: &Model, change: &Change, name: &str, own: &Tensor) -> Self {
        let source = change.source(model.library(), name, Some(own.shape.len()));
        Self { text: change.words(name), code: format!("{name} = {source}") }
    }
}

/// A tensor that the call at the end of a path takes, or could take.
#[derive(Clone)]
pub struct Goal {
    /// The variable that is meant for it, which may not exist yet.
    pub name: String,
    pub tensor: Tensor,
    pub is_needed: bool,
    pub refused_ranks: Vec<usize>,
}

#[derive(Clone)]
pub struct Path<'m> {
    pub steps: Vec<Proposal>,
    pub goals: Vec<Goal>,
    /// Where it leads.
    operator: &'m Operator,
    failure: Option<&'m Failure>,
    pub cost: f64,
    state: State,
}

/// There is at least one, and the likeliest is first. `free` names the values that no later step has used.
pub fn likeliest_paths<'m>(model: &Model, subject: Subject<'m>, state: &State, free: &[String]) -> Vec<Path<'m>> {
    let start = |failure, cost| Path {
        steps: vec![],
        goals: vec![],
        operator: subject.operator,
        failure,
        cost,
        state: state.clone(),
    };
    let path_to = |failure: &'m Failure| {
        let is_confirmed = subject.failure.is_some_and(|own| std::ptr::eq(own, failure));
        let looks_alike =
            subject.failure.is_none_or(|own| own.outcome == failure.outcome) && failure.call.program.is_empty();
        let cost = if is_confirmed { 0.0 } else { DETOUR_COST };
        (is_confirmed || looks_alike).then(|| start(Some(failure), cost).leading_to(model, &failure.call, free))
    };
    let mut paths: Vec<Path> = subject.operator.failures.iter().filter_map(path_to).collect();
    paths.extend(paths.is_empty().then(|| start(None, 0.0).leading_to(model, subject.call(), free)));
    // Until the reporter has made something, nothing speaks against the failure that they confirmed.
    let is_detour =
        |path: &Path| free.is_empty() && subject.failure.zip(path.failure).is_some_and(|(a, b)| !std::ptr::eq(a, b));
    paths.sort_by(|a, b| is_detour(a).cmp(&is_detour(b)).then(a.cost.total_cmp(&b.cost)));
    paths
}

fn cheapest<'m>(paths: impl Iterator<Item = Path<'m>>) -> Option<Path<'m>> {
    paths.min_by(|a, b| a.cost.total_cmp(&b.cost))
}

impl Path<'_> {
    fn with(mut self, model: &Model, step: Proposal) -> Self {
        let calls = self.state.run(&step.code).map_or(vec![], |effect| effect.calls);
        // A slice is no call, and so has no weight of its own.
        self.cost += calls.last().map_or(UNUSED_COST / 2.0, |called| model.graph.cost(called));
        self.steps.push(step);
        self
    }

    fn leading_to(mut self, model: &Model, call: &Call, free: &[String]) -> Self {
        let text = format!("Call `{}`", call.callee);
        if !call.program.is_empty() {
            return self.with(model, Proposal { text, code: call.script() });
        }
        let (mut bound, mut code) = (self.assign(call, free), call.recorded_code());
        self.goals = self.goals_of(call, &bound);
        self.cost += UNUSED_COST * (free.len() - bound.len()) as f64;
        for (at, name) in &bound {
            let changed = self.clone().changed(model, name, &call.arguments[*at], MAX_CHANGES);
            self = changed.unwrap_or(Self { cost: self.cost + UNUSED_COST, ..self });
        }
        for (at, argument) in call.arguments.iter().enumerate().filter(|(_, argument)| argument.needs_step()) {
            if bound.iter().any(|(own, _)| *own == at) {
                continue;
            }
            // People write a number such as a learning rate in the call itself.
            if !argument.is_large() && !self.is_at_fault(argument) {
                code[at] = Some(argument.inline().to_owned());
                continue;
            }
            let (name, wanted) =
                (self.state.free_name(argument.variable()), self.like_the_reporters(call, argument, &bound));
            self = self.made(model, &name, argument, &wanted);
            bound.push((at, name));
        }
        let renamed =
            |word: &str| bound.iter().find(|(at, _)| call.arguments[*at].code == word).map(|(_, name)| name.clone());
        code.iter_mut().flatten().for_each(|code| *code = renamed(code).unwrap_or(code.clone()));
        bound.iter().for_each(|(at, name)| code[*at] = Some(call.arguments[*at].passing(name, self.state.get(name))));
        let code = call.source(&code);
        self.with(model, Proposal { text: if call.then.is_empty() { format!("Call `{code}`") } else { text }, code })
    }

    fn goals_of(&self, call: &Call, bound: &[(usize, String)]) -> Vec<Goal> {
        let goal = |(at, argument): (usize, &Argument)| {
            let tensor = match self.like_the_reporters(call, argument, bound) {
                Value::Tensor(tensor) => tensor,
                // An optional tensor, or one that other calls turn into a handle.
                Value::None | Value::Unknown if argument.kind == "tensor" || argument.is_made() => {
                    Tensor::new(vec![2], "float32")
                }
                _ => return None,
            };
            let own = bound.iter().find(|(own, _)| *own == at).map(|(_, name)| name.clone());
            let refusals = self
                .operator
                .refusals()
                .filter(|(valid, it)| it.argument.name == argument.name && it.flaws(valid) == [Flaw::Rank]);
            Some(Goal {
                name: own.unwrap_or_else(|| self.state.free_name(argument.variable())),
                tensor,
                is_needed: argument.is_large() || self.is_at_fault(argument),
                refused_ranks: refusals.map(|(_, it)| it.argument.value().nesting().len()).collect(),
            })
        };
        call.arguments.iter().enumerate().filter_map(goal).collect()
    }

    /// The argument that each value at hand is for. Names decide first, and then ever looser likeness.
    fn assign(&self, call: &Call, free: &[String]) -> Vec<(usize, String)> {
        let mut open: Vec<(usize, Value)> = call
            .arguments
            .iter()
            .enumerate()
            .filter(|(_, it)| it.needs_step())
            .map(|(at, it)| (at, it.value()))
            .collect();
        let (mut bound, mut free) = (vec![], free.to_vec());
        for round in 0..4 {
            open.retain(|(at, wanted)| {
                let argument = &call.arguments[*at];
                let is_it = |name: &String| match (
                    round,
                    self.state.get(name).and_then(Value::as_tensor).zip(wanted.as_tensor()),
                ) {
                    (0, _) => is_name_for(name, argument),
                    (1, tensors) => {
                        self.is_at_fault(argument)
                            && self.fits(name, argument)
                            && tensors.is_some_and(|(own, wanted)| own.kind() == wanted.kind())
                    }
                    (_, Some((own, _)))
                        if !argument.is_large() && !self.is_at_fault(argument) && !own.shape.is_empty() =>
                    {
                        false
                    }
                    (2, Some((own, wanted))) => own.class() == wanted.class() && own.form == wanted.form,
                    (2, None) => self.fits(name, argument),
                    (_, tensors) => tensors.is_some_and(|(own, wanted)| {
                        own.form.is_empty() && (own.class() == "string") == (wanted.class() == "string")
                    }),
                };
                free.iter().position(is_it).map(|own| bound.push((*at, free.remove(own)))).is_none()
            });
        }
        bound.sort();
        bound
    }

    fn is_at_fault(&self, argument: &Argument) -> bool {
        self.failure.is_some_and(|failure| failure.argument == argument.name)
    }

    /// Whether the value `name` can stand for `argument`. The prober chose its ranks and sizes freely, so they count only where the operator refuses them.
    fn fits(&self, name: &str, argument: &Argument) -> bool {
        let Some(own) = self.state.get(name) else { return false };
        let triggers =
            self.failure.filter(|_| self.is_at_fault(argument)).is_none_or(|failure| failure.is_triggered_by(own));
        match (own, argument.value()) {
            // The prober may have passed indices as floats, where the kernel failed before it looked at them.
            (Value::Tensor(own), Value::Tensor(wanted)) => {
                own.form == wanted.form
                    && triggers
                    && !self.operator.refuses_rank(&argument.name, own.shape.len())
                    && (own.class() == wanted.class() || (own.class(), wanted.class()) == ("integer", "floating"))
            }
            (_, Value::Unknown) => argument.setup.is_empty() || *own == Value::Unknown,
            (_, Value::List(_)) => own.has_tensor(),
            _ => false,
        }
    }

    /// The value of `argument`. Tensors that have one shape or one dtype in the recorded call keep that in common.
    fn like_the_reporters(&self, call: &Call, argument: &Argument, bound: &[(usize, String)]) -> Value {
        let Value::Tensor(mut wanted) = argument.value() else { return argument.value() };
        let pairs = bound.iter().filter_map(|(at, name)| {
            Some((call.arguments[*at].value().as_tensor()?.clone(), self.state.get(name)?.as_tensor()?))
        });
        let pairs: Vec<(Tensor, &Tensor)> = pairs
            .filter(|(recorded, own)| recorded.class() == wanted.class() && own.class() == wanted.class())
            .collect();
        let shape = pairs
            .iter()
            .find(|(recorded, _)| recorded.shape == wanted.shape && wanted.elements.len() <= 1)
            .map(|(_, own)| own.shape.clone());
        let dtype = pairs.iter().find(|(recorded, _)| recorded.dtype == wanted.dtype).map(|(_, own)| own.dtype.clone());
        (wanted.shape, wanted.dtype) = (shape.unwrap_or(wanted.shape), dtype.unwrap_or(wanted.dtype));
        Value::Tensor(wanted)
    }

    /// Goes on by making `wanted` from nothing.
    fn made(self, model: &Model, name: &str, argument: &Argument, wanted: &Value) -> Self {
        let renamed =
            |step: &String| replace_words(step, |word| (word == argument.recorded_variable()).then(|| name.to_owned()));
        let tensor = match wanted {
            Value::Tensor(tensor)
                if argument.setup.len() == 1
                    && tensor.class() != "quantised"
                    && ["", "variable"].contains(&tensor.form.as_str()) =>
            {
                tensor.clone()
            }
            _ if argument.setup.is_empty() => Tensor::new(vec![2, 2], "float32"),
            _ => {
                return argument.setup.iter().map(renamed).fold(self, |path, code| {
                    let mut after = path.state.clone();
                    let value = after.run(&code).and_then(|_| after.get(name)).unwrap_or(&Value::Unknown);
                    let text = match value {
                        _ if path.state.get(name).is_some() => format!("Turn `{name}` into {}", with_article(value)),
                        _ => format!("Make `{name}`, {}", with_article(value)),
                    };
                    path.with(model, Proposal { text, code })
                });
            }
        };
        // The prober fills with constants whatever does not matter.
        let is_at_fault = self
            .failure
            .is_some_and(|it| it.argument == argument.name && it.flaws().iter().any(Flaw::is_about_numbers));
        let is_free = tensor.is_floating() && !tensor.shape.is_empty() && !is_at_fault;
        let tensor = if is_free { tensor.holding(vec![]) } else { tensor };
        let ways =
            [Fill::Uniform, Fill::Normal].map(|fill| self.clone().with(model, making(model, name, &tensor, fill)));
        cheapest(ways.into_iter()).unwrap_or(self)
    }

    /// Goes on by changing the value `name` until it fits, in at most `most` steps.
    fn changed(self, model: &Model, name: &str, argument: &Argument, most: usize) -> Option<Self> {
        if self.fits(name, argument) {
            return Some(self);
        }
        let wanted = argument.value();
        let (own, goal) = (self.state.get(name)?.as_tensor()?, wanted.as_tensor().filter(|_| most > 0)?);
        let further = changes_toward(own, goal).into_iter().filter_map(|change| {
            self.clone().with(model, Proposal::of_change(model, &change, name, own)).changed(
                model,
                name,
                argument,
                most - 1,
            )
        });
        cheapest(further)
    }
}

pub fn making(model: &Model, name: &str, tensor: &Tensor, fill: Fill) -> Proposal {
    Proposal {
        text: format!("Make `{name}`, {}", with_article(&Value::Tensor(tensor.clone()))),
        code: format!("{name} = {}", make(model.library(), tensor, fill)),
    }
}

fn with_article(value: &Value) -> String {
    match value {
        Value::Tensor(tensor) => {
            let words = tensor.words();
            format!("{} {words}", if words.starts_with(['i', '8']) { "an" } else { "a" })
        }
        Value::List(items) if value.has_tensor() => {
            format!("a list of {}", crate::report::plural(items.len(), "tensor"))
        }
        _ => "the value that the call needs".to_owned(),
    }
}

pub fn changes_toward(own: &Tensor, goal: &Tensor) -> Vec<Change> {
    let (rank, goal_rank) = (own.shape.len(), goal.shape.len());
    let emptied = goal.shape.iter().position(|size| *size == 0).filter(|_| own.numel() > 0 && rank == goal_rank);
    let changes = [
        (own.dtype != goal.dtype).then(|| Change::Cast(goal.dtype.clone())),
        (own.form != goal.form).then(|| Change::Form(goal.form.clone())),
        (rank < goal_rank).then_some(Change::Unsqueeze(0)),
        own.shape
            .iter()
            .position(|size| *size == 1)
            .filter(|_| rank > goal_rank)
            .map(|at| Change::Squeeze(Some(at as i64))),
        (rank > 1 && goal_rank == 1).then(|| Change::Reshape(vec![-1])),
        (rank != goal_rank && own.numel() == goal.numel()).then(|| Change::Reshape(goal.shape.clone())),
        emptied.map(|axis| Change::Subscript(format!("{}:0", ":, ".repeat(axis)))),
    ];
    changes.into_iter().flatten().collect()
}
