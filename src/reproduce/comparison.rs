//! Tries the findings that end in no crash, by comparing two ways of making one PyTorch call.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::attempt::Attempt;
use super::candidate::{Candidate, Origin, Test};
use super::message::abbreviate;
use super::operator::Library;
use super::reproducer::Reproducer;
use super::run::{Outcome, RunResult};
use super::script;
use super::sources::is_for_accelerator;
use crate::base::error::Result;
use crate::base::finding::{Finding, Trial, Verdict};
use crate::judge::witness::Witness;
use crate::syntax::outline::imports_of;

/// The rules whose findings may give a wrong result and no error.
const SILENT_RULES: [&str; 3] = ["unsafe-output", "assumed-layout", "mismatched-sizes"];
const OVERFLOW: &str = "index-overflow";
const MAX_OPERATORS: usize = 4;
/// Each process loads the compiler, which is worth it only for this many findings.
const MIN_BATCH: usize = 8;

#[derive(Deserialize)]
struct Reply {
    finding: usize,
    verdict: Verdict,
    detail: String,
    operator: Option<String>,
    test: Option<Written>,
}

#[derive(Deserialize)]
struct Written {
    name: String,
    body: String,
    control: String,
    subject: String,
}

pub type Compared = (Trial, Option<Attempt>);

fn log(findings: &[(usize, &Finding, &[Witness])], reply: &Reply) {
    if let Some((_, finding, _)) = findings.iter().find(|(at, ..)| *at == reply.finding && reply.operator.is_some()) {
        tracing::info!("{}:{}: {}", finding.at.file.path.escape_debug(), finding.at.line(), reply.verdict);
    }
}

impl Reproducer<'_> {
    /// The outcome for each of `findings` that can be tried in this way, by its position.
    pub(super) fn compare(&self, findings: &[(usize, &Finding, &[Witness])]) -> Result<FxHashMap<usize, Compared>> {
        let tasks: Vec<Value> =
            findings.iter().filter_map(|(at, finding, witnesses)| self.task(*at, finding, witnesses)).collect();
        let (large, small): (Vec<&Value>, Vec<&Value>) = tasks.iter().partition(|task| task["rule"] == OVERFLOW);
        let count = rayon::current_num_threads().min(small.len().div_ceil(MIN_BATCH));
        let share = |batch: usize| small.chunks(MIN_BATCH).skip(batch).step_by(count).flatten().copied().collect();
        let mut batches: Vec<(&str, Vec<&Value>)> = (0..count).map(|batch| ("compare", share(batch))).collect();
        // One such test may take all of the GPU's memory, so one script has them take turns.
        batches.extend((!large.is_empty()).then_some(("large", large)));
        let runner = &self.settings.buggy;
        let run = |(script, own): (&str, Vec<&Value>)| {
            let request =
                json!({"tasks": own, "imports": runner.imports(), "on_gpu": runner.on_gpu(), "jobs": runner.jobs()});
            let mut replies: Vec<Reply> = vec![];
            let ended = script::stream(runner, script, &request, &mut |line| {
                replies.extend(script::replies(line).into_iter().inspect(|reply| log(findings, reply)));
            });
            let why = ended.as_ref().err().map_or("each search for a call crashed or took too long", String::as_str);
            let silent = |task: &&Value| Reply {
                finding: task["finding"].as_u64().unwrap_or_default() as usize,
                verdict: Verdict::OutOfReach,
                detail: why.to_owned(),
                operator: None,
                test: None,
            };
            own.iter().map(silent).chain(replies).collect::<Vec<_>>()
        };
        // A later reply about a finding replaces the earlier ones.
        let replies: Vec<Reply> = batches.into_par_iter().flat_map_iter(run).collect();
        let mut last: FxHashMap<usize, Reply> = replies.into_iter().map(|reply| (reply.finding, reply)).collect();
        let replied = findings.iter().filter_map(|(at, finding, _)| Some((*at, *finding, last.remove(at)?)));
        replied.map(|(at, finding, reply)| Ok((at, self.outcome(finding, reply)?))).collect()
    }

    fn task(&self, at: usize, finding: &Finding, witnesses: &[Witness]) -> Option<Value> {
        let is_silent = SILENT_RULES.contains(&finding.rule)
            && !is_for_accelerator(&finding.at.file.path)
            && !finding.subjects.is_empty();
        let is_tried = is_silent || finding.rule == OVERFLOW;
        let all =
            witnesses.iter().filter(|_| is_tried).flat_map(|witness| self.catalogue.implemented_by(&witness.entry));
        let dense = all.filter(|operator| operator.library == Library::Torch && operator.takes_dense);
        let mut operators: Vec<String> =
            dense.filter_map(|it| it.callee.strip_prefix("torch.ops.").map(str::to_owned)).collect();
        operators.dedup();
        operators.truncate(MAX_OPERATORS);
        let kernel = finding.at.file.slice(finding.function_span).contains("__global__").then_some(&finding.function);
        let task = json!({"finding": at, "check": finding.eager_check, "operators": operators, "rule": finding.rule,
            "subjects": finding.subjects, "kernel": kernel, "example": finding.example});
        let can_run = finding.eager_check.is_some()
            && !finding.related.first().is_some_and(|it| is_for_accelerator(&it.at.file.path));
        (can_run || !operators.is_empty()).then_some(task)
    }

    fn outcome(&self, finding: &Finding, reply: Reply) -> Result<Compared> {
        let Reply { verdict, detail, operator, test, .. } = reply;
        let modules = ["torch"].into_iter().chain(self.settings.buggy.imports().iter().map(String::as_str));
        let imports: String = modules.map(|module| format!("import {module}\n")).collect();
        let test_of = |written: &Written| Test {
            name: written.name.clone(),
            decorators: String::new(),
            body: written.body.clone(),
            imports: imports_of(&imports),
            is_verbatim: false,
        };
        let attempt = |written: Written| {
            let (test, Written { control, subject, .. }) = (test_of(&written), written);
            let on_fixed =
                self.settings.fixed.as_ref().map(|fixed| self.run(fixed, Origin::Analysis, &test)).transpose()?;
            let (label, control, subject) = (operator.clone(), Some(imports.clone() + &control), Some(subject));
            let candidate = Candidate { origin: Origin::Analysis, label, test, as_written: None, control, subject };
            let result = RunResult { outcome: Outcome::FailedAssertion, message: detail.clone() };
            Ok(Attempt {
                candidate,
                finding: Some(finding.fingerprint()),
                result,
                on_fixed,
                shown: None,
                is_comparison: true,
            })
        };
        let unrun = test.as_ref().filter(|_| verdict != Verdict::Confirmed).map(|written| test_of(written).method());
        let attempt = test.filter(|_| unrun.is_none()).map(attempt).transpose()?;
        Ok((Trial { verdict, operator, detail: abbreviate(&detail), test: unrun, test_by_model: false }, attempt))
    }
}
