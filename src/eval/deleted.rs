//! Deleted checks: when one of a library's checks is blanked out, does the analysis ask for it again?

use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;
use serde_json::json;

use super::causes::{Cause, Wanted, counts};
use super::draw::draw_order;
use super::halves::{Development, Halves, Outcome, Score, Scores, guarded, report};
use crate::base::error::{Error, Result};
use crate::base::finding::{Confidence, Finding, Property};
use crate::base::source::{Language, Span, one_line, shorten};
use crate::change::paths::is_source;
use crate::change::tree::{self, Tree};
use crate::program::conditions::{self, Check};
use crate::program::{Callable, Unit};
use crate::review::{Examination, Examiner, Focus, Reviewer};

/// A check whose message has one of these states a limit of the implementation, which no analysis can infer.
const LIMITS: [&str; 6] = ["support", "implement", "not yet", "compiled", "built with", "deprecat"];

pub struct Plan {
    pub cases: usize,
    pub seed: u64,
    pub halves: Halves,
    pub whole_files: bool,
}

/// A check to delete.
struct Case {
    unit: Arc<Unit>,
    /// The position of its function among those of the file.
    function: usize,
    span: Span,
    subjects: Vec<String>,
    property: Property,
}

/// Whether the check can be taken out by itself, and is one that the benchmark covers.
fn is_eligible(unit: &Unit, check: &Check) -> bool {
    let text = unit.file.slice(check.span);
    let has_else = check.span != check.stmt.span;
    let has_directive = unit.dialect.language == Language::Cpp && text.lines().any(|line| line.trim().starts_with('#'));
    // The error's type and the guard's name count as message, as in `NotImplementedError`. The conditions do not.
    let message = check
        .conditions
        .iter()
        .fold(text.to_owned(), |message, condition| message.replacen(unit.file.slice(condition.span()), "", 1));
    !has_else && !has_directive && !LIMITS.iter().any(|word| message.to_lowercase().contains(word))
}

fn cases_of(unit: &Arc<Unit>) -> Vec<Case> {
    let mut cases = vec![];
    for (function, callable) in unit.callables().enumerate() {
        for check in conditions::checks(callable).into_iter().filter(|check| is_eligible(unit, check)) {
            let subjects = conditions::subjects_of(callable, &check.conditions);
            let property = conditions::main_property(&unit.dialect, &check.conditions);
            let case = Case { unit: unit.clone(), function, span: check.span, subjects, property };
            cases.extend(Some(case).filter(|case| !case.subjects.is_empty()));
        }
    }
    cases
}

impl Case {
    fn callable(&self) -> Callable<'_> {
        Callable { unit: &self.unit, function: &self.unit.module.functions[self.function] }
    }

    fn path(&self) -> &str {
        &self.unit.file.path
    }

    /// The file with an empty statement in place of the check. Everything else keeps its offset.
    fn blanked(&self, examiner: &Examiner) -> std::result::Result<(Examiner, Arc<Unit>), String> {
        let (file, language, Span { start, mut end }) = (&self.unit.file, self.unit.dialect.language, self.span);
        let (check, rest) = (file.slice(self.span), file.slice(Span::new(end, file.text.len())));
        let empty_statement = match language {
            Language::Python if check.starts_with("elif") => "",
            Language::Python => "pass",
            Language::Cpp => ";",
        };
        // Two semicolons in a row would cut an `if` off from its `else`.
        end += usize::from(language == Language::Cpp && rest.starts_with(';') && !check.ends_with([';', '}']));
        let blanks = file.text.bytes().take(end).skip(start + empty_statement.len());
        let blanks = blanks.map(|byte| if b"\r\n".contains(&byte) { char::from(byte) } else { ' ' });
        let mut text = file.text.clone();
        text.replace_range(start..end, &empty_statement.chars().chain(blanks).collect::<String>());
        let edited = examiner.edited(&file.path, text);
        let unit = edited.unit(&file.path)?;
        let own = self.callable().function;
        let still_parses = unit.module.functions.iter().any(|function| {
            function.span.start == own.span.start && (function.first_error.is_none() || own.first_error.is_some())
        });
        if still_parses { Ok((edited, unit)) } else { Err("the function does not parse without the check".into()) }
    }

    fn score(&self, original: &Examination, blanked: &Examination, is_sealed: bool) -> Score {
        let wanted = Wanted { subjects: &self.subjects, property: self.property };
        let new = new_findings(original, blanked, counts);
        let on_subject = |mut findings: Vec<Finding>| {
            findings.retain(|finding| wanted.shares_subject(&finding.subjects));
            findings
        };
        let function = self.callable().function.span;
        let is_on_check = |it: &&Finding| counts(it) && wanted.matches(it) && it.function_span.start == function.start;
        let explanations = [
            (None, on_subject(new.clone())),
            (Some(Cause::TooLow), on_subject(new_findings(original, blanked, |_| true))),
            (Some(Cause::WrongSubject), new),
            (Some(Cause::BothSides), blanked.findings.iter().filter(is_on_check).cloned().collect()),
        ];
        let found = explanations.into_iter().find(|(_, findings)| !findings.is_empty());
        let (cause, findings) = found.unwrap_or_else(|| {
            if is_sealed {
                return (Some(Cause::Sealed), vec![]);
            }
            let uses = blanked.uses();
            // A function that only validates has no uses of its own. They are then in its callers.
            let cause = match wanted.cause_from_uses(&uses, |other| other.start == function.start) {
                Cause::NoUseSeen => wanted.cause_from_uses(&uses, |_| true),
                cause => cause,
            };
            (Some(cause), vec![])
        });
        Score { cause, findings, is_backwards: None }
    }

    fn outcome(&self, is_sealed: bool, score: std::result::Result<Score, String>) -> Outcome {
        let (path, function) = (self.path(), &self.callable().function.full_name);
        let (line, check) = (self.unit.file.line(self.span.start), one_line(self.unit.file.slice(self.span)));
        let fields = json!({
            "path": path, "line": line, "function": function, "check": shorten(&check, 300),
            "subjects": self.subjects, "property": self.property,
        });
        Outcome { is_sealed, title: format!("{path}:{line} {function}: {}", shorten(&check, 100)), fields, score }
    }
}

/// The findings of `blanked` that pass `test`, and that have no counterpart in `original` which passes it too.
fn new_findings(original: &Examination, blanked: &Examination, test: fn(&Finding) -> bool) -> Vec<Finding> {
    let [mut old, mut new] =
        [original, blanked].map(|side| side.findings.iter().filter(|it| test(it)).collect::<Vec<_>>());
    // A finding that only moved to an earlier use is not new, but those that stayed in place are paired first.
    for may_have_moved in [false, true] {
        new.retain(|finding| {
            let is_counterpart = |other: &&Finding| {
                (other.rule, &other.function, &other.predicate) == (finding.rule, &finding.function, &finding.predicate)
                    && (may_have_moved || other.at.span == finding.at.span)
            };
            old.iter().position(is_counterpart).map(|at| old.swap_remove(at)).is_none()
        });
    }
    new.into_iter().cloned().collect()
}

/// The source files in `named` that an audit would review.
fn source_files(reviewer: &Reviewer, tree: &dyn Tree, named: &[PathBuf]) -> Result<Vec<String>> {
    let (whole, mut paths) = ([PathBuf::new()], vec![]);
    for path in if named.is_empty() { &whole[..] } else { named } {
        let missing =
            || Error::new(format!("there is no file or folder `{}`", path.display()), "paths are relative to --repo");
        let name = tree::confined(path).ok_or_else(missing)?;
        let is_within = |inner: &str, outer: &str| inner == outer || inner.starts_with(&tree::join(outer, ""));
        let mut files = tree::files(tree, |folder| is_within(folder, &name) || is_within(&name, folder));
        files.retain(|file| is_within(file, &name));
        if files.is_empty() && !named.is_empty() {
            return Err(missing());
        }
        paths.extend(files.into_iter().filter(|file| is_source(file) && !reviewer.filter.leaves_out(file, &name)));
    }
    paths.sort();
    paths.dedup();
    Ok(paths)
}

/// Scores the cases of one function, which share the analysis of the original file.
fn run_function(
    examiner: &Examiner,
    cases: &[Case],
    plan: &Plan,
    is_sealed: bool,
) -> Vec<std::result::Result<Score, String>> {
    let unit = &cases[0].unit;
    let focus = if plan.whole_files { Focus::whole_file(unit) } else { Focus::protected_by(unit, cases[0].callable()) };
    let original = guarded(|| examiner.examine(unit.clone(), &focus));
    let score = |case: &Case| {
        let original = original.as_ref().map_err(String::clone)?;
        let (edited, unit) = case.blanked(examiner)?;
        Ok(case.score(original, &edited.examine(unit, &focus)?, is_sealed))
    };
    cases.iter().map(|case| guarded(|| score(case))).collect()
}

pub fn run(tree: Arc<dyn Tree>, named: &[PathBuf], plan: &Plan) -> Result<Scores> {
    let (reviewer, development) = (Reviewer::new(Confidence::Low), Development::load()?);
    let paths = source_files(&reviewer, &*tree, named)?;
    let examiner = reviewer.examiner(tree);
    let read = |path: &String| match examiner.unit(path) {
        Ok(unit) if reviewer.filter.is_generated_text(&unit.file.text) => vec![],
        Ok(unit) => cases_of(&unit),
        Err(why) => {
            tracing::info!("no checks are drawn from one file: {}", crate::report::printable_line(&why));
            vec![]
        }
    };
    let mut cases: Vec<Case> = paths.par_iter().flat_map_iter(read).collect();
    let available = cases.len();
    if available == 0 {
        return Err(Error::new("there are no checks to delete", "name C++, CUDA or Python files that have some"));
    }
    cases.sort_by_cached_key(|case| draw_order(plan.seed, &format!("{}:{}", case.path(), case.span.start)));
    cases.truncate(plan.cases);
    let drawn = cases.len();
    let is_sealed = |case: &Case| development.is_sealed(case.path(), &case.callable().function.full_name);
    cases.retain(|case| plan.halves.include(is_sealed(case)));
    cases.sort_by_cached_key(|case| (case.path().to_owned(), case.function, case.span));
    let functions: Vec<&[Case]> = cases.chunk_by(|a, b| a.callable().is(b.callable())).collect();
    let scores = functions
        .par_iter()
        .with_max_len(1)
        .flat_map_iter(|cases| run_function(&examiner, cases, plan, is_sealed(&cases[0])));
    let scored = cases.iter().zip(scores.collect::<Vec<_>>());
    let outcomes: Vec<Outcome> = scored.map(|(case, score)| case.outcome(is_sealed(case), score)).collect();
    let mut scores = report(&outcomes, plan.halves);
    scores.text += &format!("\nSeed {} drew {drawn} of the {available} checks.\n", plan.seed);
    (scores.json["checks"], scores.json["cases"]) = (json!(available), json!(drawn));
    Ok(scores)
}
