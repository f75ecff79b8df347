//! `failing-call`.

mod condition;
mod observation;
mod wording;

pub use condition::Condition;
use condition::Quantity;
pub use observation::{Observation, Parameter, Refusal};

use super::candidate::Candidate;
use super::remedy::{GuardPlan, NewCheck, Placement, Remedy};
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Location, Property, Related, Symptom, Violation};
use crate::base::source::{Language, Span, one_line, replace_words, shorten};
use crate::library::checks::{called, property_of, subjects};
use crate::program::{Callable, Program};
use crate::syntax::ir::{Expr, ExprKind, Stmt, StmtKind, walk_stmts};

pub static RULE: Rule = Rule {
    id: "failing-call",
    summary: "A call crashes the build or gets a wrong result, and no other rule explains why.",
    page: "\
Reported only by `probe`, and by `scan --python`. The call differs from one that passes in one
argument, and was run again in a new process.

The condition is learnt from the runs: the failing calls break it, and the library's own valid calls
keep it. The operator's true requirement may be another one, so a patch that adds the condition is a
suggestion, unless the analysis proves that it refuses only calls that would have failed.

Where an internal assert fails in a kernel, the patch makes it an ordinary check.",
};

static FAILURE: Hazard = Hazard { evidence: &[], ..Hazard::missing(&RULE, Property::Other, Confidence::High) };

fn property(condition: &Condition) -> Property {
    match condition.left.kind {
        Quantity::Rank => Property::Rank,
        Quantity::Size | Quantity::Numel | Quantity::Length if condition.text.ends_with("> 0") => Property::Empty,
        Quantity::Shape | Quantity::Size | Quantity::Numel => Property::Shape,
        Quantity::Length => Property::Size,
        Quantity::Dtype => Property::Dtype,
        Quantity::Form | Quantity::Contiguous => Property::Layout,
        Quantity::Present => Property::Null,
        _ if condition.text.ends_with(&i32::MAX.to_string()) => Property::Overflow,
        _ if condition.text.ends_with("!= 0") => Property::Zero,
        Quantity::Least | Quantity::Greatest if condition.arguments().len() > 1 => Property::Index,
        _ => Property::Range,
    }
}

/// A schema that is inferred from a kernel calls its arguments `_0` and so on. This gives them the kernel's names.
fn named(kernel: Callable, text: &str) -> String {
    replace_words(text, |word| {
        Some(kernel.function.params.get(word.strip_prefix('_')?.parse::<usize>().ok()?)?.name.clone())
    })
}

pub fn candidate(program: &Program, callable: Callable, observation: &Observation) -> Candidate {
    let (file, function) = (&callable.unit.file, callable.function);
    let position = observation.parameters.iter().position(|it| it.name == observation.argument);
    let argument = &named(callable, &observation.argument);
    let text = observation.condition.as_ref().map(|it| named(callable, &it.text));
    let own = position.and_then(|at| function.params.get(at)).filter(|_| function.class.is_none());
    let span = match observation.assertion {
        Some(line) => {
            file.lines(function.span).map(|it| it.0).find(|at| file.line(*at) == line).map(|at| file.code_line(at))
        }
        None => own.map(|param| param.span),
    };
    let name = observation.trial.operator.as_deref().unwrap_or_default();
    let effect = if observation.is_silent { "gives a wrong result" } else { "fails" };
    let (message, root_cause) = match &text {
        _ if let Some(refusal) = &observation.refusal => (
            match &text {
                Some(text) => format!("eager `{name}` requires `{text}`, and compiled code does not"),
                None => format!("eager `{name}` refuses a bad `{argument}`, and compiled code does not"),
            },
            format!(
                "Eager mode says \"{}\", and compiled code accepts the call.",
                shorten(&one_line(&refusal.error), 120)
            ),
        ),
        Some(text) => (
            format!("`{name}` {effect} unless `{text}`"),
            format!(
                "The calls that were run {} where `{text}` does not hold, and no check refuses them.",
                if observation.is_silent { "go wrong" } else { "fail" }
            ),
        ),
        None => (
            format!("`{name}` {effect} with a bad `{argument}`"),
            format!(
                "The call differs from one that passes in `{argument}`. No simple condition tells the two kinds apart."
            ),
        ),
    };
    let span = span.unwrap_or_else(|| file.code_line(function.span.start));
    let mut candidate = Candidate::new(&FAILURE, callable, span, message, root_cause);
    let finding = &mut candidate.finding;
    (finding.subjects, finding.predicate) = (vec![argument.clone()], format!("{argument}: {}", observation.cause));
    finding.symptom = if observation.is_silent { Symptom::UnexpectedBehavior } else { Symptom::Crash };
    let elsewhere =
        observation.fails_in.iter().filter(|at| at.file.path != file.path || !function.span.contains(at.span));
    finding.related.extend(elsewhere.map(|at| {
        let at = if at.file.path == file.path { Location::new(file, at.span) } else { at.clone() };
        Related { at, note: "it fails here".into() }
    }));
    if let Some(condition) = &observation.condition {
        finding.subjects = condition.arguments().into_iter().map(|it| named(callable, it)).collect();
        (finding.property, finding.condition) = (property(condition), text);
        finding.predicate = condition.text.clone();
    }
    let is_cpp = program.dialect().language == Language::Cpp;
    let placement = match observation.assertion {
        Some(line) => from_assertion(program, callable, line, &mut candidate).filter(|_| is_cpp),
        // A check would refuse a strided tensor, which the kernel should handle.
        None if observation.is_silent && candidate.finding.property == Property::Layout => None,
        None => observation
            .condition
            .as_ref()
            .filter(|_| is_cpp)
            .and_then(|it| wording::placement(callable, observation, it)),
    };
    if let Some(placement) = placement {
        let condition = placement.check.condition.clone();
        if placement.loop_header.is_none() {
            candidate.finding.condition = Some(condition.clone());
        }
        candidate.remedies.push(Remedy::Guard(GuardPlan { condition, placements: vec![placement] }));
    }
    candidate.finding.element = candidate.finding.property.element();
    candidate
}

/// The assertion on `line`, with its test and the rest of its arguments.
fn assertion<'p>(program: &Program, callable: Callable<'p>, line: usize) -> Option<(&'p Stmt, &'p Expr, &'p [Expr])> {
    let (file, names, mut found) = (&callable.unit.file, &program.dialect().names, None);
    let asserts = |name: &str| {
        let wraps = |(unit, it): (&crate::program::Unit, &crate::syntax::ir::Macro)| {
            let body = unit.file.slice(it.body_span);
            body.split_once('(').is_some_and(|(head, rest)| {
                let is_passed_on = matches!(&it.params[..], [only] if rest.starts_with(&format!("{},", only.name)));
                is_passed_on && names.plain_assertions.has(head.trim_matches([' ', '\\', '\n']))
            })
        };
        names.plain_assertions.has(name)
            || program.find_macro(callable.unit, name, callable.function.span.start).is_some_and(wraps)
    };
    walk_stmts(&callable.function.body, &mut |stmt| {
        let own = match (&stmt.kind, called(stmt)) {
            (StmtKind::Assert { test, .. }, _) => Some((stmt, test, &[][..])),
            (_, Some(call)) if asserts(call.name()) => call.args.split_first().map(|(test, rest)| (stmt, test, rest)),
            _ => None,
        };
        found = own.filter(|_| (file.line(stmt.span.start)..=file.line(stmt.span.end)).contains(&line)).or(found);
    });
    found.filter(|(_, test, _)| !matches!(test.kind, ExprKind::Bool(_) | ExprKind::Int(_)))
}

/// The assertion's own test is the condition, and a check of it in its place refuses the same calls.
fn from_assertion(program: &Program, callable: Callable, line: usize, candidate: &mut Candidate) -> Option<Placement> {
    let (file, (stmt, test, rest)) = (&callable.unit.file, assertion(program, callable, line)?);
    let (condition, finding) = (one_line(file.slice(test.span)), &mut candidate.finding);
    finding.message = format!("a user's input breaks the assertion of `{condition}`");
    finding.root_cause =
        "The assertion is for what cannot happen, and fails where the user should get an error.".into();
    (finding.at.span, finding.subjects, finding.violation) = (stmt.span, subjects(Some(test)), Violation::Improper);
    (finding.property, finding.predicate) = (property_of(program.dialect(), test), condition.clone());
    finding.condition = Some(condition.clone());
    let lines = file.whole_lines(stmt.span);
    let stands_alone = file.slice(lines).trim().trim_end_matches(';') == file.slice(stmt.span).trim_end_matches(';');
    let message = rest.first().zip(rest.last()).map(|(first, last)| Span::new(first.span.start, last.span.end));
    let check = NewCheck { negated: format!("!({condition})"), condition, values: vec![], simple: None };
    stands_alone.then(|| Placement {
        own_message: message.map(|span| one_line(file.slice(span))),
        ..Placement::new(lines, file.indent_at(stmt.span.start), check)
    })
}
