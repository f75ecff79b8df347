//! What a probe finds.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::base::source::mentions;
use crate::reproduce::candidate::{Candidate, INDENT, Origin, Test, indented};
use crate::reproduce::inject::Placement;
use crate::reproduce::operator::{Library, short_name};
use crate::rules::failing_call::Condition;
use crate::syntax::outline::imports_of;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Signal,
    DeviceError,
    InternalAssert,
    LostCheck,
    WrongResult,
}

#[derive(Deserialize)]
pub struct Line {
    /// As it was when the library was built.
    pub path: String,
    pub line: usize,
}

#[derive(Deserialize)]
pub struct Failure {
    /// The operator, whatever the overload.
    pub family: String,
    pub operator: String,
    pub outcome: FailureKind,
    pub message: String,
    /// Failures that have the same one fail in the same way at the same place.
    pub cause: String,
    /// The library's functions, innermost first.
    pub stack: Vec<String>,
    /// The assertion that failed.
    pub place: Option<Line>,
    pub argument: String,
    pub condition: Option<Condition>,
    pub parameters: Vec<String>,
    pub arguments: Vec<Json>,
    pub valid_arguments: Vec<Json>,
    /// Two programs that run by themselves.
    pub code: String,
    pub control: String,
    /// The parts of `code`.
    pub imports: String,
    pub setup: String,
    pub call: String,
    /// The public function that takes the same arguments.
    pub public_name: Option<String>,
    /// For a lost check: the error that eager mode gives.
    pub eager_error: Option<String>,
    /// The fingerprint of the finding that explains it.
    #[serde(skip)]
    pub finding: Option<String>,
    #[serde(skip)]
    pub placement: Option<Placement>,
}

#[derive(Default)]
pub struct Probing {
    pub operators: BTreeSet<String>,
    /// Those with a valid call.
    pub reached: BTreeSet<String>,
    /// The others that were tried, each with the last error that it gave.
    pub unreached: BTreeMap<String, String>,
    /// Each with the reason.
    pub left_out: BTreeMap<String, String>,
    /// The operators that each of the user's names stands for.
    pub resolved: BTreeMap<String, BTreeSet<String>>,
    /// The operators with which the prober itself failed, each with its error.
    pub faults: BTreeMap<String, String>,
    pub failures: Vec<Failure>,
    /// What each round adds to the execution data of its operator, if that was asked for.
    pub records: Vec<(String, Json)>,
}

impl Probing {
    /// The operators that the time did not reach.
    pub fn untried(&self) -> impl Iterator<Item = &String> {
        self.operators.iter().filter(|name| !self.reached.contains(*name) && !self.unreached.contains_key(*name))
    }
}

impl Failure {
    /// As its schema names it, such as `aten.add.Tensor`.
    pub fn overload(&self) -> &str {
        self.operator.trim_start_matches("torch.ops.").trim_end_matches(".default")
    }

    pub fn is_silent(&self) -> bool {
        self.outcome >= FailureKind::LostCheck
    }

    /// A test that fails now, and passes once the operator refuses the call or computes it rightly.
    pub fn test(&self) -> Test {
        let name = short_name(&self.operator).trim_matches('_');
        let mut test = Test {
            name: format!(
                "test_{name}_{}_{}",
                if self.is_silent() { "with_unusual" } else { "rejects_bad" },
                self.argument.trim_matches('_')
            ),
            decorators: String::new(),
            body: self.setup.clone() + &self.call,
            imports: imports_of(&self.imports),
            is_verbatim: false,
        };
        let is_incidental = |name: &str| ["os", "tempfile", "uuid", "numpy"].contains(&name);
        test.imports.retain(|import| !is_incidental(&import.name) || mentions(&test.body, &import.name));
        if !self.is_silent() {
            let expectation = Library::expectation(test.library());
            test.body = format!("{}{expectation}\n{}", self.setup, indented(&self.call, INDENT));
        }
        test
    }

    pub fn candidate(&self) -> Candidate {
        Candidate {
            origin: Origin::Analysis,
            label: Some(self.operator.clone()),
            test: self.test(),
            as_written: None,
            control: Some(self.control.clone()),
            subject: Some(self.argument.clone()),
        }
    }
}
