//! Proves each check of a function's old version from what the new version enforces.

use super::heads::{Head, Heads};
use super::intent::Removal;
use super::restoring;
use super::rule::{REMOVED, was_here};
use super::version::Version;
use crate::base::finding::{Confidence, Location, Property, Status, Violation};
use crate::base::source::{Edit, Language, Span, identifiers, mentions, one_line, shorten, squeeze};
use crate::exec::{Guard, GuardKind, Trace, guards_of};
use crate::library::checks::{property_of, subjects};
use crate::logic::prover::Prover;
use crate::logic::{Id, Op, Terms};
use crate::rules::{Candidate, Remedy};
use crate::syntax::ir::{Expr, ExprKind, Stmt, StmtKind, walk_exprs, walk_stmts};

/// A function that gains more lines than this, or loses as many statements, has been reworked, and may handle the case now.
const REWORK_LINES: usize = 12;

struct Comparison<'p> {
    old: Version<'p>,
    new: Version<'p>,
    terms: Terms<'p>,
    prover: Prover,
    before: Trace<'p>,
    after: Trace<'p>,
    old_heads: Heads<'p>,
    new_heads: Heads<'p>,
}

#[derive(Default)]
pub struct Outcome {
    pub candidates: Vec<Candidate>,
    /// The statements of the old function that were found to be checks.
    pub judged: Vec<Span>,
}

/// `added_elsewhere` is what the change adds before and after this function, without white space.
pub fn compare(old: Version, new: Version, added_elsewhere: [&str; 2]) -> Outcome {
    let (mut terms, mut prover) = (Terms::default(), Prover::default());
    let before = guards_of(old.program, old.callable, &mut terms, &mut prover);
    if before.guards.is_empty() {
        return Outcome::default();
    }
    let statement = |guard: &Guard| {
        if guard.callable.is(old.callable) { Some(guard.stmt.span) } else { guard.root_stmt.map(|it| it.span) }
    };
    let judged =
        before.guards.iter().filter_map(statement).filter(|span| old.callable.function.span.contains(*span)).collect();
    let after = guards_of(new.program, new.callable, &mut terms, &mut prover);
    let (old_heads, new_heads) = (Heads::of(old, &before), Heads::of(new, &after));
    let mut comparison = Comparison { old, new, terms, prover, before, after, old_heads, new_heads };
    let mut candidates: Vec<Candidate> = vec![];
    let mut reported = vec![];
    for index in 0..comparison.before.guards.len() {
        let span = comparison.before.guards[index].root_stmt.map(|stmt| stmt.span);
        if !reported.contains(&span)
            && let Some(candidate) = comparison.judge(index, added_elsewhere)
        {
            reported.push(span);
            // Checks that went together are one finding.
            match candidates.iter_mut().find(|known| {
                known.finding.at.span == candidate.finding.at.span
                    && known.finding.confidence == candidate.finding.confidence
            }) {
                Some(known) => absorb(known, candidate),
                None => candidates.push(candidate),
            }
        }
    }
    Outcome { candidates, judged }
}

fn absorb(first: &mut Candidate, other: Candidate) {
    let subjects = &mut first.finding.subjects;
    subjects.extend(other.finding.subjects.into_iter().filter(|name| !subjects.contains(name)).collect::<Vec<_>>());
    subjects.truncate(4);
    first.finding.related.extend(other.finding.related);
    if let (Some(Remedy::Rewrite(own)), Some(Remedy::Rewrite(more))) =
        (first.remedies.last_mut(), other.remedies.last())
    {
        // Checks that come back with one enclosing `if` have the same edit.
        let is_new = |edit: &&Edit| own.iter().all(|known| known.text != edit.text);
        own.extend(more.iter().filter(is_new).cloned().collect::<Vec<_>>());
    }
}

impl<'p> Comparison<'p> {
    fn judge(&mut self, index: usize, added: [&str; 2]) -> Option<Candidate> {
        let guard = &self.before.guards[index];
        let (kind, formula) = (guard.kind, guard.formula);
        let stmt = guard
            .root_stmt
            .filter(|stmt| matches!(stmt.kind, StmtKind::Expr(_) | StmtKind::If { .. } | StmtKind::Assert { .. }))?;
        let is_own = guard.callable.is(self.old.callable);
        if kind == GuardKind::DebugOnly
            || self.terms.as_bool(formula).is_some()
            || !is_own && (kind == GuardKind::Leaves || !self.is_call_to_check(stmt))
        {
            return None;
        }
        let tests = self.old.tests_of(stmt);
        // The status of an action goes when the action does. It was never a check of an input.
        let is_action = |test: &&Expr| {
            test.as_call()
                .is_some_and(|call| !self.old.program.dialect().names.checkers.has(call.name()) && call.args.len() > 2)
        };
        let is_status = |test: &&Expr| test.any(|part| part.as_call().is_some_and(|call| call.name() == "ok"));
        // An early return that compares nothing is a short cut.
        let compares =
            |test: &&Expr| test.any(|part| matches!(&part.kind, ExprKind::Binary(op, ..) if op.is_comparison()));
        let is_short_cut = kind == GuardKind::Leaves && !tests.iter().any(compares);
        if !self.terms.is_understood(formula)
            && (tests.iter().all(is_action) || tests.iter().all(is_status) || is_short_cut)
        {
            return None;
        }
        if let Some(assertion) = self.downgrade(index).and_then(|index| self.after.guards[index].root_stmt) {
            return Some(self.candidate(
                stmt,
                &tests,
                Some(assertion),
                "is now an assertion, not an error",
                Confidence::Medium,
            ));
        }
        let is_lost_copy = is_own && guard.nesting > 0 && self.is_lost_copy(stmt);
        let own = self.old_heads.at(stmt.span);
        let namesakes = self.new_heads.all().filter(|other| !is_lost_copy && self.reads_the_same(own, other));
        let counterpart = namesakes.map(|other| other.guard).min().map(|at| &self.after.guards[at]);
        let is_unchanged = counterpart.is_some();
        // Under a test of the value's type, it still covers every input that it was written for.
        let is_under_type_test = |other: &Guard| {
            other.nesting > 0
                && other.known.iter().any(|fact| {
                    !guard.known.contains(fact)
                        && self
                            .terms
                            .subterms(*fact)
                            .iter()
                            .any(|part| self.terms.op(*part) == Op::Property("isinstance"))
                })
        };
        // Two walks number their counters apart, so checks over a list cannot be compared.
        let is_over_list = self.terms.subterms(formula).iter().any(|part| self.terms.op(*part) == Op::Forall);
        if counterpart.is_some_and(|other| is_over_list || self.is_retyped() || is_under_type_test(other)) {
            return None;
        }
        let kept = counterpart.and_then(|other| other.root_stmt);
        let is_comparable = counterpart.is_some_and(|other| self.terms.is_understood(other.formula));
        // The same text still guards the same way unless it moved behind an exit, which only the prover can tell.
        if is_unchanged
            && !(is_own && kind == GuardKind::Rejects && self.terms.is_understood(formula) && guard.nesting == 0)
            || self.is_enforced(index, is_lost_copy)
        {
            return None;
        }
        // The two walks may name one unknown value apart, so a check whose code is all unchanged can look weaker.
        let is_on_same_way = kept.is_some_and(|kept| self.has_same_way(stmt, kept));
        if is_on_same_way && kept.is_some_and(|kept| self.old.values_of(stmt) == self.new.values_of(kept)) {
            return None;
        }
        let names = self.surviving(subjects(tests.iter().copied()));
        if names.is_empty() {
            return None;
        }
        let is_added = |test: String| added.iter().any(|text| text.contains(&test));
        let moved = tests.iter().all(|test| is_added(squeeze(self.old.callable.unit.file.slice(test.span))));
        let is_newly_handed_over = self
            .terms
            .subterms(formula)
            .iter()
            .any(|part| self.after.maybe_checked.contains(part) && !self.before.maybe_checked.contains(part));
        if moved || is_newly_handed_over {
            return None;
        }
        let successor = self.successor(stmt, formula, &names);
        let mut confidence = self.confidence(index, successor)?;
        let is_replaced = successor.is_some_and(|other| {
            self.terms.is_understood(formula) && !self.terms.is_understood(self.after.guards[other].formula)
        }) || is_on_same_way && !is_comparable;
        let successor = successor.and_then(|index| self.after.guards[index].root_stmt);
        let (old, new) = (self.old, self.new);
        let removal = Removal { old, new, check: stmt, successor, is_unchanged, names: &names, added };
        if is_replaced || removal.lifts_restriction() {
            confidence = Confidence::Low;
        }
        let what = match successor {
            _ if is_on_same_way => "now tests values that are computed in another way",
            _ if is_unchanged => "no longer runs on every path",
            Some(_) => "is weakened",
            None => "is removed",
        };
        let intent = removal.intent();
        Some(Candidate { intent, ..self.candidate(stmt, &tests, successor, what, confidence) })
    }

    /// A parameter's type is part of its term, so a new annotation makes the same check look different.
    fn is_retyped(&self) -> bool {
        self.old.program.dialect().language == Language::Python
            && self
                .old
                .callable
                .function
                .params
                .iter()
                .any(|old| self.new.param(&old.name).is_some_and(|new| new.ty != old.ty))
    }

    /// Whether an unchanged check stands behind no new exit, and in no new branch.
    fn has_same_way(&self, old: &Stmt, new: &Stmt) -> bool {
        // A macro may hide its `return`.
        let exits = |trace: &Trace, check: &Stmt| {
            let is_above = |guard: &&Guard| guard.root_stmt.is_some_and(|it| it.span.end <= check.span.start);
            trace.guards.iter().filter(is_above).filter(|guard| guard.kind == GuardKind::Leaves).count()
        };
        let way = self.old.way_to(old);
        exits(&self.after, new) <= exits(&self.before, old) && self.new.way_to(new).iter().all(|it| way.contains(it))
    }

    /// Whether several branches had this check, and this branch alone lost it while the code around it stays.
    fn is_lost_copy(&self, stmt: &Stmt) -> bool {
        let own = &self.old_heads.at(stmt.span).code;
        let [before, after] = [&self.old_heads, &self.new_heads]
            .map(|heads| heads.all().filter(|other| other.code == *own).map(|other| other.nesting).collect::<Vec<_>>());
        if after.is_empty() || after.len() >= before.len() || after.iter().min() < before.iter().min() {
            return false;
        }
        let (file, function) = (&self.old.callable.unit.file, self.old.callable.function.span);
        let lines = file.whole_lines(stmt.span);
        let above = file.slice(Span::new(function.start, lines.start)).trim_end().lines().next_back().unwrap_or("");
        let below = file.slice(Span::new(lines.end, function.end)).trim_start().lines().next().unwrap_or("");
        let joined = squeeze(above) + &squeeze(below);
        let count = |version: Version| squeeze(version.callable.text()).matches(&joined).count();
        count(self.new) > count(self.old)
    }

    /// Whether two checks differ only in layout, and in variables that were renamed throughout the function.
    fn reads_the_same(&self, old: &Head, new: &Head) -> bool {
        let (before, after) = (old.written, new.written);
        let is_renamed = |from: &str, to: &str| {
            let are_fields = from.ends_with('_') && to.ends_with('_');
            (are_fields || self.is_variable(from) && self.after.variables.contains(to))
                && !mentions(self.new.callable.text(), from)
                && !mentions(self.old.callable.text(), to)
        };
        old.signs == new.signs
            && identifiers(before).count() == identifiers(after).count()
            && identifiers(before).zip(identifiers(after)).all(|(from, to)| from == to || is_renamed(from, to))
    }

    /// The variables among `names` that the new function still has. One that went with the check
    /// stands for those that it was computed from.
    fn surviving(&self, mut names: Vec<String>) -> Vec<String> {
        let function = self.old.callable.function;
        let is_field = |name: &str| {
            function
                .class
                .as_ref()
                .and_then(|class| self.old.program.class(class))
                .is_some_and(|class| class.fields.iter().any(|field| field.0 == name))
        };
        // The name of a deleted parameter may live on as that of a field or a keyword.
        let is_kept = |name: &str| {
            mentions(self.new.callable.text(), name)
                && (self.old.param(name).is_none() || self.after.variables.contains(name) || self.new.reads(name))
        };
        let mut next = 0;
        while let Some(name) = names.get(next).cloned() {
            next += 1;
            walk_stmts(if is_kept(&name) { &[] } else { &function.body }, &mut |stmt| {
                let source = match &stmt.kind {
                    StmtKind::Declare { name: declared, value, .. } if *declared == name => value.as_ref(),
                    StmtKind::Expr(Expr { kind: ExprKind::Assign { target, value, .. }, .. })
                        if target.variables().contains(&name.as_str()) =>
                    {
                        Some(&**value)
                    }
                    StmtKind::ForEach { target, source, .. } if target.variables().contains(&name.as_str()) => {
                        Some(source)
                    }
                    _ => None,
                };
                for variable in source.into_iter().flat_map(Expr::variables) {
                    names.extend((!names.iter().any(|known| known == variable)).then(|| variable.to_owned()));
                }
            });
        }
        names.retain(|name| is_kept(name) && (name.ends_with('_') || self.is_variable(name) || is_field(name)));
        names
    }

    /// A new assertion that stands where a proper error was raised.
    fn downgrade(&self, index: usize) -> Option<usize> {
        let old = &self.before.guards[index];
        let has =
            |guards: &[Guard], kind| guards.iter().position(|guard| guard.kind == kind && guard.formula == old.formula);
        let is_new = old.kind == GuardKind::Rejects
            && has(&self.before.guards, GuardKind::Aborts).is_none()
            && has(&self.after.guards, GuardKind::Rejects).is_none();
        has(&self.after.guards, GuardKind::Aborts).filter(|_| is_new)
    }

    fn is_call_to_check(&self, stmt: &Stmt) -> bool {
        let checkers = &self.old.program.dialect().names.checkers;
        stmt.exprs().iter().any(|expr| expr.any(|part| part.as_call().is_some_and(|call| checkers.has(call.name()))))
            && !matches!(&stmt.kind, StmtKind::Expr(Expr { kind: ExprKind::Assign { .. }, .. }))
    }

    /// Whether `name` is a parameter or variable, not a module, a type or a constant.
    fn is_variable(&self, name: &str) -> bool {
        let mut is_variable = self.before.variables.contains(name);
        walk_exprs(if is_variable { &[] } else { &self.old.callable.function.body }, &mut |expr| {
            is_variable |=
                matches!(&expr.kind, ExprKind::Lambda(it) if it.params.iter().any(|param| param.name == name));
        });
        is_variable
    }

    fn is_enforced(&mut self, index: usize, is_lost_copy: bool) -> bool {
        let guard = &self.before.guards[index];
        if guard.kind == GuardKind::Leaves {
            let operands = self.terms.operands(guard.formula);
            let tested: Vec<Id> = self
                .after
                .tested
                .iter()
                .chain(self.after.guards.iter().map(|guard| &guard.formula))
                .flat_map(|test| self.terms.operands(*test))
                .collect();
            let is_retested = |test: &Id| {
                !self.before.tested.contains(test)
                    && self.terms.operands(*test).iter().any(|operand| operands.contains(operand))
            };
            return self.after.tested.iter().any(is_retested)
                && operands.iter().all(|operand| tested.contains(operand))
                || self.after.tested.contains(&self.terms.not(guard.formula));
        }
        let is_conditional = guard.nesting > 0 || !self.terms.is_understood(guard.formula);
        if is_conditional
            && !is_lost_copy
            && self
                .after
                .guards
                .iter()
                .any(|other| other.formula == guard.formula && other.kind != GuardKind::DebugOnly)
        {
            return true;
        }
        let Some(exit_facts) = &self.after.exit_facts else { return true };
        let facts = [&guard.known[..], exit_facts].concat();
        !matches!(
            self.prover.refute(&mut self.terms, &facts, guard.formula),
            crate::logic::solver::Answer::Satisfied(_)
        )
    }

    /// A guard of the new function that the old one lacks, about the same values or with the same message.
    fn successor(&self, check: &Stmt, formula: Id, names: &[String]) -> Option<usize> {
        let operands = self.terms.operands(formula);
        let old_text = squeeze(self.old.callable.text());
        // With all of its names still there, the same message on a test of other values is more likely a slip than a renaming.
        let is_lost = |name: &str| self.old.callable.mentions(name) && !self.new.callable.mentions(name);
        let has_lost_name = identifiers(self.old.written_head(check)).any(is_lost);
        let message = self.old.message(check);
        let is_related = |guard: &Guard, stmt: &Stmt| {
            let own_names = subjects(self.new.tests_of(stmt));
            self.terms.operands(guard.formula).iter().any(|operand| operands.contains(operand))
                || message.is_some()
                    && message == self.new.message(stmt)
                    && (has_lost_name || names.iter().all(|name| own_names.contains(name)))
                || (!self.terms.is_understood(formula) || self.is_retyped())
                    && own_names.iter().any(|name| names.contains(name) && self.is_variable(name))
        };
        let is_new = |stmt: &Stmt| self.new.is_missing_from(&old_text, stmt);
        self.after
            .guards
            .iter()
            .position(|guard| guard.root_stmt.is_some_and(|stmt| is_new(stmt) && is_related(guard, stmt)))
    }

    fn confidence(&mut self, index: usize, successor: Option<usize>) -> Option<Confidence> {
        let guard = &self.before.guards[index];
        let diff = similar::TextDiff::from_lines(self.old.callable.text(), self.new.callable.text());
        let old_text = squeeze(self.old.callable.text());
        let is_fresh = |change: &similar::Change<&str>| {
            change.tag() == similar::ChangeTag::Insert && !old_text.contains(&squeeze(change.value()))
        };
        let added = diff.iter_all_changes().filter(is_fresh).count();
        let new_text = squeeze(self.new.callable.text());
        let lines = self.old.callable.unit.file.lines(self.old.callable.function.span);
        let is_guard = |start: usize| {
            self.before
                .guards
                .iter()
                .filter_map(|guard| guard.root_stmt)
                .any(|stmt| (stmt.span.start..stmt.span.end).contains(&start))
        };
        let is_lost_work = |(start, line): &(usize, &str)| {
            line.contains(';')
                && !new_text.contains(&squeeze(line))
                && !is_guard(start + line.len() - line.trim_start().len())
        };
        let added = added + lines.filter(is_lost_work).count().saturating_sub(REWORK_LINES / 2) * 2;
        let is_weaker = successor.is_none_or(|successor| {
            let successor = &self.after.guards[successor];
            let premises = [&guard.known[..], &[guard.formula]].concat();
            successor.kind == GuardKind::DebugOnly || self.prover.proves(&mut self.terms, &premises, successor.formula)
        });
        match guard.kind {
            // Neither implies the other: the check was changed, not weakened.
            _ if !is_weaker && !self.terms.is_understood(guard.formula) => None,
            _ if !is_weaker => Some(Confidence::Low),
            GuardKind::Rejects if added <= REWORK_LINES => Some(Confidence::Medium),
            _ if added <= 1 => Some(Confidence::Medium),
            GuardKind::Leaves => None,
            _ => Some(Confidence::Low),
        }
    }

    fn candidate(
        &self,
        stmt: &Stmt,
        tests: &[&Expr],
        successor: Option<&Stmt>,
        what: &str,
        confidence: Confidence,
    ) -> Candidate {
        let (old_file, new_file) = (&self.old.callable.unit.file, &self.new.callable.unit.file);
        let shown = Span::new(
            tests.first().map_or(stmt.span.start, |test| test.span.start),
            tests.last().map_or(stmt.span.end, |test| test.span.end),
        );
        let test = shorten(&one_line(old_file.slice(shown)), 80);

        let place = restoring::new_position(self.old.callable, self.new.callable, stmt.span.start);
        let next_code = place + new_file.text[place..].len() - new_file.text[place..].trim_start().len();
        let line =
            Span::new(next_code, next_code + new_file.text[next_code..].lines().next().unwrap_or("").trim_end().len());
        let root_cause = format!(
            "Before the change, the check on `{test}` stopped some inputs here. It {what}, nothing else in the function or its helpers refuses them properly, and the values are still used."
        );
        let mut candidate = Candidate::new(
            &REMOVED,
            self.new.callable,
            successor.map_or(line, |stmt| stmt.span),
            format!("the check on `{test}` {what}"),
            root_cause,
        );
        let finding = &mut candidate.finding;
        finding.subjects = subjects(tests.iter().copied());
        finding.subjects.sort_by_key(|name| !self.is_variable(name));
        finding.property = stmt.exprs().first().map_or(Property::Other, |whole| {
            property_of(
                self.old.program.dialect(),
                if tests.len() == 1 && self.is_plain(stmt) { tests[0] } else { whole },
            )
        });
        finding.element = finding.property.element();
        finding.violation = if successor.is_some() { Violation::Insufficient } else { Violation::Missing };
        (finding.confidence, finding.status, finding.predicate) = (confidence, Status::Introduced, self.old.head(stmt));
        finding.related.push(was_here(Location::new(old_file, stmt.span)));
        let edits = restoring::edits(self.old.callable, self.new.callable, stmt, successor);
        candidate.remedies.extend(edits.into_iter().map(|edit| Remedy::Rewrite(vec![edit])));
        candidate
    }

    /// Whether the check's one test is its whole condition.
    fn is_plain(&self, stmt: &Stmt) -> bool {
        let contract = crate::library::checks::called(stmt)
            .and_then(|call| self.old.program.dialect().functions.find(call.name(), call.args.len()));
        contract.is_none_or(|contract| contract.steps.iter().all(|step| step.as_name().is_some()))
    }
}
