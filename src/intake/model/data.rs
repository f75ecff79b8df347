//! Execution data, version 1. `docs/serve.md` describes it. Fields may be added; none may be renamed or removed.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Explain, Result};
use crate::intake::script::{Called, Flaw, State, Value};
use crate::reproduce::{FailureKind, Library};

pub const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct ExecutionData {
    pub version: u32,
    pub build: Build,
    pub operators: Vec<Operator>,
    /// The signatures of the public functions that are written in Python, and so differ from their operators'.
    #[serde(default)]
    pub functions: Vec<Call>,
    /// How often people made each call, by the kind of its first tensor.
    #[serde(default)]
    pub usage: BTreeMap<String, BTreeMap<String, u32>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Build {
    pub module: Library,
    #[serde(default)]
    pub release: String,
    #[serde(default)]
    pub python: String,
    #[serde(default)]
    pub platform: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Operator {
    pub name: String,
    #[serde(default)]
    pub public_names: Vec<String>,
    #[serde(default)]
    pub summary: String,
    /// Its parameters, with no code for those that have no default.
    pub signature: Call,
    #[serde(default, rename = "calls")]
    pub accepted: Vec<Accepted>,
    #[serde(default)]
    pub failures: Vec<Failure>,
}

/// A valid call, and the changes to it that get a clear error.
#[derive(Clone, Serialize, Deserialize)]
pub struct Accepted {
    pub call: Call,
    #[serde(default)]
    pub refusals: Vec<Refusal>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Refusal {
    pub argument: Argument,
    pub message: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Failure {
    pub outcome: FailureKind,
    pub message: String,
    pub cause: String,
    #[serde(default)]
    pub stack: Vec<String>,
    /// The one in which `call` differs from `control`.
    pub argument: String,
    #[serde(default)]
    pub condition: Option<String>,
    pub call: Call,
    pub control: Call,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub callee: String,
    pub imports: String,
    pub arguments: Vec<Argument>,
    /// Statements that use the result, `made`, if the kernel does its work only then.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub then: String,
    /// The whole program, where the call does not fail by itself, as in a graph or a comparison.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub program: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Argument {
    pub name: String,
    /// One of tensor, int, float, bool, str, choice and any.
    pub kind: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_list: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub by_name: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_default: bool,
    /// What stands in the call.
    pub code: String,
    /// The steps that make the variable in `code`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub setup: Vec<String>,
    /// What `setup` and `code` give. Reading them is slow, and each reply asks many times.
    #[serde(skip)]
    pub value: OnceLock<Value>,
}

impl ExecutionData {
    pub fn read(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Stamp {
            version: u32,
        }
        let (unreadable, remedy) =
            ("it is not execution data", "download such a file from the maintainer's panel of a server");
        let Stamp { version } = serde_json::from_str(text).explain(unreadable, remedy)?;
        if version != VERSION {
            let cause = format!("it has version {version} of the format, and this release reads version {VERSION}");
            return Err(Error::new(cause, "upgrade tensorguard"));
        }
        let data: Self = serde_json::from_str(text).explain(unreadable, remedy)?;
        match data.operators.iter().find_map(|operator| Some((&operator.name, operator.defect()?))) {
            Some((name, defect)) => Err(Error::new(format!("in the operator `{name}`, {defect}"), remedy)),
            None => Ok(data),
        }
    }

    /// The kinds of a public function's parameters are guesses from their names. Its operator's schema knows better.
    pub fn type_functions(&mut self) {
        let schemas: BTreeMap<&String, &Call> = self
            .operators
            .iter()
            .flat_map(|it| it.public_names.iter().map(move |name| (name, &it.signature)))
            .collect();
        for function in &mut self.functions {
            for own in function.arguments.iter_mut().filter(|it| !it.is_default) {
                let declared = schemas.get(&function.callee).and_then(|schema| schema.argument(&own.name));
                match declared.map(|it| it.kind == "tensor") {
                    Some(false) => own.kind = "any".to_owned(),
                    // TensorFlow takes a shape as a list or as a tensor.
                    _ if self.build.module == Library::TensorFlow
                        && (own.name.ends_with("_shape") || own.name.ends_with("_sizes")) =>
                    {
                        own.kind = "tensor".to_owned()
                    }
                    _ => {}
                }
            }
        }
    }

    /// Adds what a round of probing recorded of the operator `name`.
    pub fn record(&mut self, name: &str, record: serde_json::Value) -> serde_json::Result<()> {
        #[derive(Deserialize)]
        struct Record {
            calls: Vec<Accepted>,
            failures: Vec<Failure>,
        }
        let Record { calls, failures } = serde_json::from_value(record)?;
        if let Some(operator) = self.operators.iter_mut().find(|operator| operator.name == name) {
            for accepted in calls {
                let is_new = operator.accepted.iter().all(|own| own.call.script() != accepted.call.script());
                operator.accepted.extend(is_new.then_some(accepted));
            }
            for failure in failures {
                let is_new = operator.failure(&failure.cause, &failure.argument).is_none();
                operator.failures.extend(is_new.then_some(failure));
            }
        }
        Ok(())
    }
}

impl Operator {
    pub fn short_name(&self) -> &str {
        crate::syntax::ir::unqualified(&self.name)
    }

    /// The name that its users are the likeliest to know.
    pub fn title(&self) -> &str {
        let letters = |name: &str| crate::syntax::ir::unqualified(name).replace('_', "").to_lowercase();
        self.public_names.iter().find(|name| letters(name) == letters(&self.name)).unwrap_or(&self.name)
    }

    pub fn failure(&self, cause: &str, argument: &str) -> Option<&Failure> {
        self.failures.iter().find(|failure| failure.cause == cause && failure.argument == argument)
    }

    pub fn valid_call(&self) -> Option<&Call> {
        self.accepted.first().map(|accepted| &accepted.call).or(self.failures.first().map(|failure| &failure.control))
    }

    /// The failing ones come first, and the bare signature last.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        let failing = self.failures.iter().map(|failure| &failure.call);
        failing.chain(self.accepted.iter().map(|accepted| &accepted.call)).chain([&self.signature])
    }

    /// The arguments of `called` by their names, if it is a call by a name whose parameters are known.
    pub fn bind(&self, called: &Called) -> Option<Vec<(&str, Value)>> {
        let bind = |call: &'_ Call| -> Option<Vec<usize>> {
            let named =
                called.arguments.named.iter().map(|(name, _)| call.arguments.iter().position(|own| own.name == *name));
            let count = Some(called.arguments.positional.len()).filter(|count| *count <= call.arguments.len())?;
            (0..count).map(Some).chain(named).collect()
        };
        let letters = |name: &str| name.replace('_', "").to_lowercase();
        let is_own_name = called.callee.split('.').any(|part| letters(part) == letters(self.short_name()));
        let (call, places) = self.calls().filter(|_| is_own_name).find_map(|call| Some((call, bind(call)?)))?;
        Some(
            places
                .into_iter()
                .map(|at| call.arguments[at].name.as_str())
                .zip(called.arguments.all().cloned())
                .collect(),
        )
    }

    pub fn refusals(&self) -> impl Iterator<Item = (&Call, &Refusal)> {
        self.accepted.iter().flat_map(|accepted| accepted.refusals.iter().map(|refusal| (&accepted.call, refusal)))
    }

    /// With a second tensor, a refusal may only mean that the two ranks differed, so it shows nothing.
    pub fn refuses_rank(&self, argument: &str, rank: usize) -> bool {
        let is_it = |(valid, refusal): (&Call, &Refusal)| {
            refusal.argument.name == argument
                && valid.arguments.iter().filter(|it| it.needs_step()).count() == 1
                && refusal.argument.value().nesting().len() == rank
                && refusal.flaws(valid) == [Flaw::Rank]
        };
        self.calls().all(|call| call.value_of(argument).nesting().len() != rank) && self.refusals().any(is_it)
    }

    fn defect(&self) -> Option<String> {
        let lacks_argument =
            |it: &&Failure| [&it.call, &it.control].iter().any(|call| call.argument(&it.argument).is_none());
        let stray = self
            .failures
            .iter()
            .find(lacks_argument)
            .map(|it| format!("a failure blames `{}`, which its calls lack", it.argument));
        stray.or_else(|| self.calls().any(|call| call.callee.is_empty()).then(|| "a call has no `callee`".to_owned()))
    }
}

impl Failure {
    pub fn flaws(&self) -> Vec<Flaw> {
        Flaw::all(&self.control.value_of(&self.argument), &self.call.value_of(&self.argument))
    }

    /// Whether `value`, as its argument, is wrong in the way that brings it about.
    pub fn is_triggered_by(&self, value: &Value) -> bool {
        Flaw::all(&self.control.value_of(&self.argument), value).contains(&self.flaws()[0])
    }

    /// As in "`stride` is zero".
    pub fn trigger(&self) -> String {
        format!("`{}` {}", self.argument, self.flaws()[0].phrase(&self.call.value_of(&self.argument)))
    }
}

impl Refusal {
    pub fn flaws(&self, valid: &Call) -> Vec<Flaw> {
        Flaw::all(&valid.value_of(&self.argument.name), &self.argument.value())
    }

    /// The call that is refused.
    pub fn call(&self, valid: &Call) -> Call {
        let own = |each: &Argument| if each.name == self.argument.name { &self.argument } else { each }.clone();
        Call { arguments: valid.arguments.iter().map(own).collect(), program: String::new(), ..valid.clone() }
    }
}

impl Argument {
    pub fn value(&self) -> Value {
        let read = || {
            let mut state = State::default();
            self.setup.iter().for_each(|step| drop(state.run(step)));
            state.get(self.recorded_variable()).cloned().unwrap_or_else(|| state.evaluate(&self.code))
        };
        self.value.get_or_init(read).clone()
    }

    /// Whether a step must make it before the call.
    pub fn needs_step(&self) -> bool {
        !self.setup.is_empty() || self.kind == "tensor" && self.code.is_empty() && !self.is_default
    }

    /// Whether it is more than a scalar, for which the recorded value can stand in.
    pub fn is_large(&self) -> bool {
        self.needs_step()
            && (self.setup.len() != 1
                || self.value().as_tensor().is_none_or(|it| !it.shape.is_empty() || !it.form.is_empty())
                || self.name == "self")
    }

    /// Its source, for a call that has no step for it.
    pub fn inline(&self) -> &str {
        self.setup.first().and_then(|step| step.split_once(" = ")).map_or(&self.code, |(_, value)| value)
    }

    /// The variable that `setup` makes.
    pub fn recorded_variable(&self) -> &str {
        self.code.trim_end_matches(".handle")
    }

    fn needs_handle(&self) -> bool {
        self.setup.iter().chain([&self.code]).any(|code| code.contains(".handle")) || self.is_made()
    }

    /// Whether other operators make it, as they make a queue.
    pub fn is_made(&self) -> bool {
        !self.setup.is_empty() && self.kind != "tensor"
    }

    /// What stands in the call to pass the reporter's variable `name`.
    pub fn passing(&self, name: &str, value: Option<&Value>) -> String {
        match value {
            Some(Value::Tensor(_)) if self.is_list => format!("[{name}]"),
            Some(Value::Tensor(tensor)) if tensor.form == "variable" && self.needs_handle() => {
                format!("{name}.handle")
            }
            _ => name.to_owned(),
        }
    }

    /// The name of its variable in a reporter's script.
    pub fn variable(&self) -> &str {
        match self.name.as_str() {
            "self" => "x",
            name if self.setup.is_empty() => name,
            _ => self.recorded_variable(),
        }
    }
}

impl Call {
    pub fn argument(&self, name: &str) -> Option<&Argument> {
        self.arguments.iter().find(|argument| argument.name == name)
    }

    pub fn value_of(&self, name: &str) -> Value {
        self.argument(name).map_or(Value::Unknown, Argument::value)
    }

    /// The call, where `code` has the source of each argument, and none for one that keeps its default.
    pub fn source(&self, code: &[Option<String>]) -> String {
        let mut by_name = false;
        let written = self.arguments.iter().zip(code).filter_map(|(argument, code)| {
            by_name |= argument.by_name || code.is_none();
            code.as_ref().map(|code| if by_name { format!("{}={code}", argument.name) } else { code.clone() })
        });
        let call = format!("{}({})", self.callee, written.collect::<Vec<_>>().join(", "));
        if self.then.is_empty() { call } else { format!("made = {call}\n{}", self.then) }
    }

    pub fn recorded_code(&self) -> Vec<Option<String>> {
        let code = |it: &Argument| if it.code.is_empty() { it.name.clone() } else { it.code.clone() };
        self.arguments.iter().map(|argument| (!argument.is_default).then(|| code(argument))).collect()
    }

    /// The statements of the call as it was recorded, without its imports.
    pub fn script(&self) -> String {
        let setup = self.arguments.iter().flat_map(|argument| &argument.setup).map(|step| format!("{step}\n"));
        if self.program.is_empty() {
            setup.chain([self.source(&self.recorded_code())]).collect()
        } else {
            self.program.trim_end().to_owned()
        }
    }
}
