//! Verifies the lines that a root cause cites on the way from an input to its failure.

use serde::Deserialize;

use super::briefing::Briefing;
use crate::base::finding::{Finding, Location, Related};
use crate::base::source::{identifiers, one_line, shorten, squeeze};
use crate::syntax::ir::{ExprKind, StmtKind, walk_exprs, walk_stmts};

pub const MAX_CITATIONS: usize = 5;

#[derive(Deserialize)]
pub struct Citation {
    line: usize,
    quote: String,
    note: String,
}

/// The names that carry values in the function.
fn variables<'p>(briefing: &Briefing<'p>) -> Vec<&'p str> {
    let function = briefing.callable.function;
    let mut names: Vec<&str> = function.params.iter().map(|param| param.name.as_str()).collect();
    walk_stmts(&function.body, &mut |stmt| {
        names.extend(stmt.exprs().into_iter().flat_map(|expr| expr.variables()));
        if let StmtKind::Declare { name, .. } = &stmt.kind {
            names.push(name);
        }
    });
    walk_exprs(&function.body, &mut |expr| {
        if let ExprKind::Member { name, .. } = &expr.kind {
            names.push(name);
        }
    });
    names
}

/// Each citation must quote its line, and be linked to the finding by the variables that the cited statements share.
pub fn verify(briefing: &Briefing, finding: &Finding, citations: &[Citation]) -> Result<Vec<Related>, String> {
    let (file, mut related) = (&briefing.callable.unit.file, vec![]);
    for Citation { line, quote, note } in citations.iter().take(MAX_CITATIONS) {
        let at = Location::new(file, briefing.code_on(*line)?);
        if squeeze(quote).is_empty() || !squeeze(at.text()).contains(&squeeze(quote)) {
            return Err(format!("line {line} does not hold `{}`", shorten(&one_line(quote), 80)));
        }
        related.push(Related { at, note: format!("{} (written by a model)", shorten(&one_line(note), 160)) });
    }
    let variables = variables(briefing);
    let names_at = |at: &Location| {
        let (block, position) = crate::judge::statement_at(briefing.callable, at.span.start);
        let own = block.get(position).filter(|stmt| stmt.span.start <= at.span.start).map(|stmt| stmt.exprs());
        let texts = own.into_iter().flatten().map(|expr| file.slice(expr.span)).chain([file.slice(at.span)]);
        texts.flat_map(identifiers).filter(|name| variables.contains(name)).collect::<Vec<_>>()
    };
    let mut linked: Vec<&str> = finding.subjects.iter().map(String::as_str).chain(names_at(&finding.at)).collect();
    let mut rest: Vec<&Related> = related.iter().collect();
    while let Some(next) = rest
        .iter()
        .position(|it| it.at.line() == finding.at.line() || names_at(&it.at).iter().any(|name| linked.contains(name)))
    {
        linked.extend(names_at(&rest.swap_remove(next).at));
    }
    match rest.first() {
        Some(stray) => Err(format!("no variable links line {} to the bug", stray.at.line())),
        None if related.is_empty() => Err("it cites no line".into()),
        None => Ok(related),
    }
}
