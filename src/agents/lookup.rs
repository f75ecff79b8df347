//! The symbol lookup: a name's definition, and the places that call it.

use super::briefing::Briefing;
use crate::base::source::{Span, identifiers, one_line, shorten};
use crate::program::Unit;
use crate::syntax::ir::walk_exprs;
use crate::workspace::Snapshot;

const MAX_DEFINITIONS: usize = 2;
const DEFINITION_CHARS: usize = 1_600;
const MAX_CALLS: usize = 4;

fn definitions<'u>(unit: &'u Unit, name: &'u str) -> impl Iterator<Item = String> + 'u {
    let module = &unit.module;
    let macros = module.macros.iter().chain(&module.plain_macros).filter(move |it| it.name == name).map(|it| it.span);
    let classes = module.classes.iter().filter(move |class| class.name == name).map(|class| class.span);
    let show = move |span: Span| {
        format!(
            "{}:{}\n{}",
            unit.file.path,
            unit.file.line(span.start),
            shorten(unit.file.slice(span), DEFINITION_CHARS)
        )
    };
    classes.chain(unit.named(name).map(|callable| callable.function.span)).chain(macros).map(show)
}

fn calls(unit: &Unit, name: &str) -> Vec<String> {
    let mut found = vec![];
    for caller in unit.callables().filter(|caller| caller.mentions(name)) {
        walk_exprs(&caller.function.body, &mut |expr| {
            if expr.as_call().is_some_and(|call| call.name() == name) {
                let (line, call) =
                    (unit.file.line(expr.span.start), shorten(&one_line(unit.file.slice(expr.span)), 160));
                found.push(format!("{}:{line}, in {}: {call}", unit.file.path, caller.function.full_name));
            }
        });
    }
    found
}

pub fn lookup(snapshot: Option<&Snapshot>, briefing: &Briefing, symbol: &str) -> String {
    let Some(name) = identifiers(symbol.split('(').next().unwrap_or("")).last() else { return "Give a name.".into() };
    let (near, language) = (&briefing.program.units, briefing.program.dialect().language);
    let mut found: Vec<String> = near.iter().flat_map(|unit| definitions(unit, name)).take(MAX_DEFINITIONS).collect();
    if found.is_empty() {
        let far = snapshot.and_then(|snapshot| snapshot.defining(name, language, |_| true).ok()).unwrap_or_default();
        found.extend(far.iter().flat_map(|unit| definitions(unit, name)).take(MAX_DEFINITIONS));
    }
    let calls: Vec<String> = near.iter().flat_map(|unit| calls(unit, name)).take(MAX_CALLS).collect();
    found.extend(found.is_empty().then(|| "No definition was found.".to_owned()));
    found.extend((!calls.is_empty()).then(|| format!("Some of its calls:\n{}", calls.join("\n"))));
    found.join("\n\n")
}
