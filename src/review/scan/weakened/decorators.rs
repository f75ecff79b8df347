//! Python decorators that check the arguments of a function, and are removed or lose their check.

use rustc_hash::FxHashMap;

use super::report::Report;
use crate::base::finding::Confidence;
use crate::base::source::{Language, Span, identifiers, squeeze};
use crate::library::checks;
use crate::program::{Callable, Unit};
use crate::review::scan::sides::{Functions, NEW, OLD, by_name};
use crate::review::scan::written::Text;
use crate::syntax::ir::{Call, ExprKind, Function, StmtKind, unqualified, walk_exprs, walk_stmts};
use crate::workspace::Snapshot;

/// The starts of the words that tell a decorator which checks, where its definition is out of reach.
const CHECKING_STEMS: [&str; 10] =
    ["check", "typecheck", "validat", "verif", "require", "ensure", "enforce", "assert", "beartype", "jaxtyped"];

fn is_named_as_check(name: &str) -> bool {
    let mut spaced = String::new();
    for letter in name.chars() {
        spaced.extend((letter.is_uppercase() && spaced.ends_with(char::is_lowercase)).then_some('_'));
        spaced.push(letter);
    }
    let has = |test: fn(&str) -> bool| spaced.to_lowercase().split('_').any(test);
    has(|word| CHECKING_STEMS.iter().any(|stem| word.starts_with(stem)))
        && !has(|word| ["no", "skip", "checkify"].contains(&word) || word.starts_with("checkpoint"))
}

pub fn review(report: &mut Report) {
    if report.new.dialect.language == Language::Python {
        removed(report);
        unwrapped(report);
        emptied(report);
        bypassed(report);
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

/// Its checks, its calls that are named like checks, and its calls of the file's functions that only check.
fn count_checks(unit: &Unit, function: &Function) -> usize {
    let mut count = 0;
    let only_checks = |call: &Call| unit.named(call.name()).any(|it| checks::only_checks(&unit.dialect, it.function));
    walk_stmts(&function.body, &mut |stmt| {
        count += usize::from(checks::may_check(&unit.dialect, stmt) || checks::called(stmt).is_some_and(only_checks))
    });
    count
}

/// `High` for a decorator that is there to check, and `Medium` for one that checks among other things.
fn how_surely_checks(snapshot: &Snapshot, user: &Unit, path: &str) -> Option<Confidence> {
    let is_named = is_named_as_check(unqualified(path));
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
    let is_given = |call: &Call| match &call.callee.kind {
        ExprKind::Name(name) => outer().any(|it| it.name == *name),
        // An object keeps the function in a field.
        ExprKind::Member { name, .. } => {
            callable.function.name == "__call__" && callable.unit.file.text.contains(&format!("self.{name} = "))
        }
        _ => false,
    };
    walk_exprs(&callable.function.body, &mut |expr| {
        calls_it |= expr.as_call().is_some_and(is_given);
    });
    calls_it
}

fn only_checks_and_calls(wrapper: Callable) -> bool {
    const LONGEST: usize = 6;
    let body = &wrapper.function.body;
    body.len() <= LONGEST && matches!(body.last().map(|last| &last.kind), Some(StmtKind::Return(Some(_))))
}

/// A decorator keeps the wrapper that checks, and no longer hands it out.
fn bypassed(report: &mut Report) {
    let (old, new) = (report.old, report.new);
    let functions = [old, new].map(Functions::of);
    for [before, after] in report.compared.pairs.clone() {
        let (Some(was), Some(now)) = (functions[OLD].at(before.start), functions[NEW].at(after.start)) else {
            continue;
        };
        let uses = |outer: Callable, name: &str| identifiers(outer.text()).filter(|word| *word == name).count();
        let is_bypassed = |inner: &Callable| {
            let name = &inner.function.name;
            uses(now, name) == 1
                && uses(was, name) > 1
                && is_wrapper(*inner, &functions[NEW])
                && count_checks(new, inner.function) > 0
        };
        if let Some(wrapper) = functions[NEW].within(after).find(is_bypassed) {
            let name = &now.function.full_name;
            let message = format!("the decorator `{name}` no longer uses `{}`, which checks", wrapper.function.name);
            let places = [old.file.code_line(before.start), new.file.code_line(after.start)];
            let confidence = report.unless_feature(Span::default());
            report.add((name, after), places, message, confidence);
        }
    }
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
        if is_named_as_check(name) || only_checks_and_calls(wrapper) {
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
