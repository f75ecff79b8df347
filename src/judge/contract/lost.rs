//! Reports the clauses that a Python version has the duty to enforce, and does not.

use super::version::{Standing, parameter_positions, standings};
use crate::judge::placement::insertion_point;
use crate::library::checks::may_check;
use crate::library::operators::contract::Clause;
use crate::program::{Callable, Duty, Lapse, Program};
use crate::rules::Candidate;
use crate::rules::lost::LostCheck;
use crate::syntax::ir::{ExprKind, StmtKind, walk_exprs, walk_stmts};

pub fn judge(program: &Program, callable: Callable, found: &mut Vec<Candidate>) {
    let Some(duties) = &program.duties else { return };
    let position = program.target().position_of(callable.function.span);
    let read = Program { reading: Some(duties.reading.clone()), ..program.clone() };
    let own = duties.all.iter().filter(|duty| Some(duty.function) == position);
    let lost: Vec<LostCheck> = own.flat_map(|duty| lost_checks(&read, callable, duty)).collect();
    for (at, check) in lost.iter().enumerate() {
        // Overloads often share a check, which the function then needs once.
        if !lost[..at].iter().any(|earlier| earlier.is_like(check)) {
            let overloads = lost.iter().filter(|other| other.condition() == check.condition()).count();
            let place = place(callable, &check.parameters_read());
            found.push(check.candidate(program, overloads, place));
        }
    }
}

fn lost_checks<'a>(program: &Program, callable: Callable<'a>, duty: &'a Duty) -> Vec<LostCheck<'a>> {
    let (standings, clauses) = (standings(program, callable, &duty.contract), &duty.contract.clauses);
    let is_open = |lapse: &&Lapse| matches!(standings[lapse.clause], Standing::Open { .. });
    let is_one_check = |a: &Clause, b: &Clause| {
        (a.at.span, &a.premises, &a.range, a.topic()) == (b.at.span, &b.premises, &b.range, b.topic())
            && a.requirement.arguments().iter().any(|it| b.requirement.arguments().contains(it))
    };
    let name = |position: Option<usize>| position.map_or(String::new(), |at| callable.function.params[at].name.clone());
    let names: Vec<String> = parameter_positions(&duty.contract, callable).into_iter().map(name).collect();
    let lapses: Vec<Lapse> = duty.lapses.iter().filter(is_open).cloned().collect();
    let checks = lapses.chunk_by(|a, b| {
        is_one_check(&clauses[a.clause], &clauses[b.clause]) && a.unless.is_some() == b.unless.is_some()
    });
    checks.map(|lapses| LostCheck { callable, duty, lapses: lapses.to_vec(), names: names.clone() }).collect()
}

/// Below the checks that the function begins with, so that their errors stay as they are.
fn place(callable: Callable, reads: &[String]) -> Option<usize> {
    let (unit, body) = (callable.unit, &callable.function.body);
    let can_pass = |stmt: &&_| {
        let (one, mut stops) = (std::slice::from_ref(*stmt), false);
        // The message of a check is a lambda, whose body is a return.
        walk_stmts(one, &mut |part| {
            stops |= matches!(part.kind, StmtKind::Return(_)) && unit.file.slice(part.span).starts_with("return")
        });
        walk_exprs(one, &mut |expr| {
            stops |= matches!(&expr.kind, ExprKind::Assign { target, .. } if target.variables().iter().any(|it| reads.iter().any(|name| name == it)));
        });
        !stops
    };
    let passed = body.iter().take(body.len().saturating_sub(1)).take_while(can_pass).count();
    let index = body[..passed].iter().rposition(|stmt| may_check(&unit.dialect, stmt)).map_or(0, |last| last + 1);
    body.get(index).and_then(|_| insertion_point(unit, body, index))
}
