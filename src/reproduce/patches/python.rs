//! Runs patched Python in place of a build's own files, and compares the calls that fail with the unpatched files.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde_json::{Value, json};

use super::patched::{Ending, Patch, PatchedFile, patched_files};
use super::valid_calls::{Route, describe};
use crate::reproduce::message::abbreviate;
use crate::reproduce::run::Runner;
use crate::reproduce::script;
use crate::reproduce::sources::module_of;

#[derive(Deserialize)]
struct Called {
    task: String,
    call: String,
    error: Option<String>,
    /// The patches that the call got to, or that are to blame for its error.
    patches: Vec<usize>,
}

pub fn run(runner: &Runner, patches: &[Patch], routes: &[Route]) -> Vec<(usize, Ending)> {
    let code = |route: &Route, arguments: &Vec<_>| {
        let call = route.operator.call(arguments);
        let code = format!("{}{}{}", route.operator.imports(), call.setup, call.call);
        json!({"name": describe(&route.operator, arguments), "code": code})
    };
    let calls: Vec<Value> = routes.iter().flat_map(|route| route.calls.iter().map(|call| code(route, call))).collect();
    let (mut left, mut endings) = (patches.to_vec(), BTreeMap::new());
    while !left.is_empty() {
        let (mut files, mut modules) = (patched_files(&left), FxHashSet::default());
        files.retain(|file| modules.insert(module_of(&file.before.path)));
        let all = files.iter().flat_map(|file| &file.patches).map(|(at, _)| *at);
        let mut round = run_files(runner, &files, &calls)
            .unwrap_or_else(|why| all.map(|at| (at, Ending::Untried(why.clone()))).collect());
        // A patch that fails hides those after it, so the others are run again without it.
        let has_failed = |ending: &Ending| matches!(ending, Ending::Failed(_));
        if round.values().any(has_failed) {
            round.retain(|_, ending| has_failed(ending));
        }
        endings.extend(round);
        left.retain(|(at, _)| !endings.contains_key(at));
    }
    endings.into_iter().collect()
}

fn run_files(runner: &Runner, files: &[PatchedFile], calls: &[Value]) -> Result<BTreeMap<usize, Ending>, String> {
    tracing::info!("running the patches of {} Python files", files.len());
    let exercise = |version: &dyn Fn(&PatchedFile) -> Value, only: Option<Vec<&String>>| {
        let files: BTreeMap<_, _> = files.iter().map(|file| (module_of(&file.before.path), version(file))).collect();
        let mut request = json!({"files": files, "calls": calls, "imports": runner.imports()});
        only.into_iter().for_each(|tasks| request["only"] = json!(tasks));
        script::output(runner, "exercise", &request).map(|output| script::replies::<Called>(&output))
    };
    let patched = |file: &PatchedFile| {
        let lines = file.lines.iter().map(|(at, it)| json!({"finding": at, "first": it.start(), "last": it.end()}));
        json!({"text": file.after.text, "patches": lines.collect::<Vec<_>>()})
    };
    let (failed, passed): (Vec<_>, Vec<_>) = exercise(&patched, None)?.into_iter().partition(|it| it.error.is_some());
    let before = match failed.iter().map(|call| &call.task).collect::<Vec<_>>() {
        tasks if tasks.is_empty() => vec![],
        tasks => exercise(&|file| json!({"text": file.before.text, "patches": []}), Some(tasks))?,
    };
    let worked: FxHashSet<_> = before.iter().filter(|it| it.error.is_none()).map(|it| (&it.task, &it.call)).collect();
    let ending = |at: usize| {
        let mut failures = failed.iter().filter(|it| it.patches.contains(&at));
        let error = |call: &Called| abbreviate(call.error.as_deref().unwrap_or_default());
        if let Some(call) = failures.clone().find(|it| worked.contains(&(&it.task, &it.call))) {
            return Ending::Failed(format!("{} works only without it: {}", abbreviate(&call.call), error(call)));
        }
        match failures.find(|it| it.task.starts_with("`import")) {
            _ if passed.iter().any(|it| it.patches.contains(&at)) => Ending::Passed,
            Some(import) => Ending::Untried(format!("{} fails without it too: {}", import.task, error(import))),
            None => Ending::Untried("no valid call was found that gets to it".into()),
        }
    };
    Ok(files.iter().flat_map(|file| &file.patches).map(|(at, _)| (*at, ending(*at))).collect())
}
