//! Python decorators that check the arguments of a function, and are removed or lose their check.

use rustc_hash::FxHashMap;

use super::report::Report;
use crate::base::finding::Confidence;
use crate::base::source::{Language, Span, identifiers, squeeze};
use crate::library::checks;
use crate::program::{Callable, Unit};
use crate::review::scan::sides::{Functions, NEW, OLD, by_name};
use crate::review::scan::written::Text;
use crate::syntax::ir::{Function, StmtKind, unqualified, walk_exprs, walk_stmts};
use crate::workspace::Snapshot;

/// Words that tell a decorator which checks, where its definition is out of reach.
const CHECKING_WORDS: [&str; 16] = [
    "check",
    "checks",
    "checked",
    "typecheck",
    "typechecked",
    "validate",
    "validated",
    "validates",
    "validator",
    "verify",
    "require",
    "requires",
    "ensure",
    "enforce",
    "beartype",
    "jaxtyped",
];

pub fn review(report: &mut Report) {
    if report.new.dialect.language == Language::Python {
        removed(report);
        unwrapped(report);
        emptied(report);
    }
}

fn path(decorator: &str) -> &str {
    decorator.split('(').next().unwrap_or("").trim()
}

fn removed(report: &mut Report) {
    let (old, new, scan) = (report.old, report.new, report.scan);
    let (before, after) = (by_name(old.callables()), by_name(new.callables()));
    for original in old.callables().filter(|it| !it.function.decorators.is_empty()) {
        let name = original.function.full_name.as_str();
        // Overloads, and a property's getter and setter, have one name. They are paired in order.
        let ordinal = before[name].iter().rev().position(|it| it.is(original)).unwrap_or(0);
        let Some(function) = after.get(name).and_then(|all| all.iter().rev().nth(ordinal)).map(|it| it.function) else {
            continue;
        };
        let has = |function: &Function, decorator: &str| {
            function.decorators.iter().any(|it| squeeze(it).replace(",)", ")") == squeeze(decorator).replace(",)", ")"))
        };
        for decorator in original.function.decorators.iter().filter(|it| !has(function, it)) {
            let Some(confidence) = how_surely_checks(&scan.before, old, path(decorator)) else { continue };
            let mut gained = function.decorators.iter().filter(|it| !has(original.function, it));
            let place = new.file.code_line(function.span.start);
            if let Some(other) = gained.find(|it| how_surely_checks(&scan.after, new, path(it)).is_some()) {
                let words = |text: &str| {
                    text.split_once('(').map_or(vec![], |(_, rest)| rest.split([',', ')']).map(squeeze).collect())
                };
                let loses_argument =
                    words(decorator).iter().any(|word| !word.is_empty() && !words(other).contains(word));
                if confidence == Confidence::High && path(other) == path(decorator) && loses_argument {
                    report.cannot_tell(
                        place.start,
                        &format!(
                            "`@{}`, which checks the arguments of `{name}`, is given other arguments",
                            path(decorator)
                        ),
                    );
                }
            } else if count_checks(new, function) <= count_checks(old, original.function) {
                let head = &old.file.text[..original.function.span.start];
                let start = head.rfind(&format!("@{}", path(decorator))).unwrap_or(head.len());
                let was = old.file.code_line(start);
                let message = format!("`@{}`, which checked the arguments of `{name}`, is removed", path(decorator));
                let confidence = confidence.min(report.unless_feature(Span::default()));
                report.add((name, function.span), [was, place], message, confidence);
            }
        }
    }
}

/// A checking decorator goes from a class, or from an assignment such as `split = checked(_split)`.
fn unwrapped(report: &mut Report) {
    let (old, new, edits) = (report.old, report.new, &report.file.edits);
    let texts = [old, new].map(Text::of);
    let [before, after] = [&texts[OLD], &texts[NEW]].map(wrapped_names);
    let after: FxHashMap<&str, _> = after.iter().map(|(name, span, wrappers)| (*name, (*span, wrappers))).collect();
    for (name, _, wrappers) in &before {
        let Some((place, kept)) = after.get(name) else { continue };
        for (path, was) in wrappers.iter().filter(|(_, was)| edits.touches(OLD, *was)) {
            if how_surely_checks(&report.scan.before, old, path) == Some(Confidence::High)
                && kept.iter().all(|(other, _)| how_surely_checks(&report.scan.after, new, other).is_none())
            {
                let message = format!("`{path}`, which checked the arguments of `{name}`, is removed");
                let confidence = report.unless_feature(Span::default());
                report.add((name, *place), [*was, *place], message, confidence);
            }
        }
    }
}

/// The path and the place of each decorator.
type Wrappers<'t> = Vec<(&'t str, Span)>;

/// The classes of a file and the names that its top level assigns, each with its place and what is applied to it.
fn wrapped_names<'t>(text: &'t Text) -> Vec<(&'t str, Span, Wrappers<'t>)> {
    let (code, mut found, mut above) = (&text.code, vec![], vec![]);
    for at in 0..code.len() {
        let (span, written) = (code.span(at), code.text(at));
        match text.words(at)[..] {
            ["@", ..] => {
                above.push((path(&written[1..]), span));
                continue;
            }
            ["class", name, ..] => found.push((name, span, above.clone())),
            [name, "=", .., last] if code.indent(at) == 0 => {
                let words = text.words(at);
                let is_function = |word: &str| text.unit.named(word).next().is_some();
                let wraps = last == ")" && words.windows(2).any(|pair| pair[0] == "(" && is_function(pair[1]));
                let value = written.split_once('=').filter(|_| wraps);
                found.push((name, span, value.map(|(_, value)| (path(value), span)).into_iter().collect()));
            }
            _ => {}
        }
        above.clear();
    }
    found
}

/// Its checks, and its calls that are named like checks.
fn count_checks(unit: &Unit, function: &Function) -> usize {
    let mut count = 0;
    walk_stmts(&function.body, &mut |stmt| count += usize::from(checks::may_check(&unit.dialect, stmt)));
    count
}

/// `High` for a decorator that is there to check, and `Medium` for one that checks among other things.
fn how_surely_checks(snapshot: &Snapshot, user: &Unit, path: &str) -> Option<Confidence> {
    let name = unqualified(path).to_lowercase();
    let is_named = name.split('_').any(|word| CHECKING_WORDS.contains(&word))
        && !name.split('_').any(|it| ["no", "skip"].contains(&it));
    let imported = snapshot.imported_definition(user, path);
    let (unit, name) = imported.as_ref().map_or((user, path), |(unit, name)| (&**unit, name.as_str()));
    let prefix = format!("{name}.");
    let parts: Vec<Callable> = unit.callables().filter(|it| it.function.full_name.starts_with(&prefix)).collect();
    let functions = Functions::of(unit);
    let wrappers = parts.iter().filter(|it| is_wrapper(**it, &functions) && count_checks(unit, it.function) > 0);
    match wrappers.map(|it| only_checks_and_calls(*it)).max() {
        Some(is_plain) => Some(if is_plain || is_named { Confidence::High } else { Confidence::Medium }),
        // Its checks may be in code that is out of sight.
        None => (is_named && parts.iter().all(|it| !is_wrapper(*it, &functions) || it.function.body.len() > 1))
            .then_some(Confidence::High),
    }
}

/// Whether the function runs in place of one that an enclosing function was given.
fn is_wrapper(callable: Callable, functions: &Functions) -> bool {
    let outer = || functions.around(callable.function.span.start).skip(1).flat_map(|it| &it.function.params);
    let mut calls_it = callable.function.name == "__call__" && callable.function.params.iter().any(|it| it.variadic);
    walk_exprs(&callable.function.body, &mut |expr| {
        calls_it |=
            expr.as_call().and_then(|call| call.callee.as_name()).is_some_and(|name| outer().any(|it| it.name == name));
    });
    calls_it
}

fn only_checks_and_calls(wrapper: Callable) -> bool {
    const LONGEST: usize = 6;
    let returns_call = |kind: &StmtKind| matches!(kind, StmtKind::Return(Some(value)) if value.as_call().is_some());
    wrapper.function.body.len() <= LONGEST && wrapper.function.body.last().is_some_and(|last| returns_call(&last.kind))
}

fn emptied(report: &mut Report) {
    let (old, new, functions) = (report.old, report.new, Functions::of(report.old));
    for lost in report.scan.lost_in(report.file) {
        let around: Vec<Callable> = functions.around(lost.check.span.start).collect();
        let [wrapper, .., outermost] = around[..] else { continue };
        let name = &outermost.function.full_name;
        let takes_function = around[1..].iter().any(|it| it.function.params.len() == 1);
        let successor = new.named(&outermost.function.name).find(|it| it.function.full_name == *name);
        let is_weaker = !lost.is_replaced || report.reported_within(lost.check.span) >= Some(Confidence::Medium);
        let Some(decorator) = successor.filter(|_| is_weaker && takes_function && is_wrapper(wrapper, &functions))
        else {
            continue;
        };
        let is_named = identifiers(&name.replace('_', " ")).any(|word| CHECKING_WORDS.contains(&word));
        if is_named || only_checks_and_calls(wrapper) {
            let verb = if lost.is_replaced { "weakens" } else { "loses" };
            let message = format!("the decorator `{name}` {verb} the check `{}`", lost.check.shown(old));
            let span = decorator.function.span;
            let place =
                new.file.code_line(if (span.start..span.end).contains(&lost.place) { lost.place } else { span.start });
            let confidence = report.unless_feature(Span::default());
            report.add((name, span), [lost.check.span, place], message, confidence);
        }
    }
}
