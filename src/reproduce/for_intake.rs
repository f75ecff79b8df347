//! What the guided bug report asks of a build: its operators, and a run of a reporter's steps.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::operator::Library;
use super::run::{Outcome, Runner};
use super::script;
use crate::base::error::{Error, Result};
use crate::base::source::sha256_hex;

/// The processor time of one run of the steps, and the time for shrinking them.
const STEP_SECONDS: u64 = 15;
/// Steps can switch off the limits that Python sets, so the sandbox is ended from outside after this.
const TOTAL_TIME: Duration = Duration::from_secs(150);

/// A tensor as a run left it.
#[derive(Clone, Serialize, Deserialize)]
pub struct SeenTensor {
    pub shape: Vec<i64>,
    pub dtype: String,
    pub form: String,
    pub device: String,
    /// As Python source. A large tensor has none.
    pub elements: Vec<String>,
}

#[derive(Deserialize)]
pub struct Replay {
    pub outcome: Outcome,
    pub message: String,
    /// As `probe` names it. It is empty unless the steps fail.
    pub cause: String,
    pub stack: Vec<String>,
    /// The position of the step at which the run ended.
    pub step: usize,
    pub script: Vec<String>,
    /// The tensors after each step that returned. A run that shrinks has none.
    #[serde(default)]
    pub values: Vec<BTreeMap<String, SeenTensor>>,
}

pub struct Steps<'a> {
    pub library: Library,
    pub imports: &'a str,
    pub code: Vec<&'a str>,
    /// A crash that leaves no stack is put down to this operator.
    pub operator: &'a str,
    pub shrinks: bool,
}

fn failed(what: &str, why: String) -> Error {
    Error::new(format!("{what}: {why}"), "check the Python and the operators on the command line")
}

/// Changes whenever the library is built again.
pub fn build_key(runner: &Runner, library: Library) -> Result<String> {
    let files = script::output(runner, "identity", &json!({"modules": [library.module()]}));
    files.map(|files| sha256_hex(&files)).map_err(|why| failed("cannot read the build", why))
}

/// The build's versions, its operators, and the examples of its docstrings. It calls no operator.
pub fn catalogue(runner: &Runner, library: Library, names: &[String]) -> Result<Value> {
    let output = script::output(runner, "intake.catalogue", &json!({"library": library.module(), "names": names}));
    let reply = output.and_then(|output| script::replies(&output).pop().ok_or_else(|| "it gave no reply".to_owned()));
    reply.map_err(|why| failed("cannot list the operators", why))
}

/// Runs `steps` in a sandbox of their own, and refuses where there is none.
pub fn replay(runner: &Runner, steps: &Steps) -> Result<Replay> {
    #[derive(Deserialize)]
    struct After {
        values: BTreeMap<String, SeenTensor>,
    }
    if let Some(why) = runner.sandbox_problem() {
        return Err(Error::new(format!("there is no sandbox, as {why}"), "install bubblewrap"));
    }
    let has_onednn = steps.library == Library::TensorFlow && steps.imports.contains("ONEDNN_OPTS'] = '1'");
    let request = json!({"library": if has_onednn { "tensorflow-onednn" } else { steps.library.module() },
        "imports": steps.imports, "steps": steps.code, "operator": steps.operator, "shrinks": steps.shrinks,
        "seconds": STEP_SECONDS});
    let unfinished = |why: String| Error::new(format!("the steps could not be run: {why}"), "make them smaller");
    let output = script::output_within(runner, "intake.replay", &request, TOTAL_TIME).map_err(unfinished)?;
    let replay = script::replies::<Replay>(&output).pop().ok_or_else(|| unfinished("the run gave no result".into()))?;
    Ok(Replay { values: script::replies(&output).into_iter().map(|After { values }| values).collect(), ..replay })
}
