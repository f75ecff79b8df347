//! Judges a claim that comes from a model or a past fix: before this statement, this condition must hold.

use std::fmt;

use super::condition::{statement_at, watch_at};
use super::condition_observer::ConditionVerdict;
use super::fallible::fallible_use;
use super::stated::{Observed, observe, observe_from};
use crate::base::finding::{Evidence, Location, Related};
use crate::base::outcome::Reason;
use crate::base::source::{Language, one_line, squeeze};
use crate::logic::Terms;
use crate::program::conditions::{self, Condition, Pattern};
use crate::program::{Callable, Program};
use crate::rules::Candidate;
use crate::syntax::ir::Expr;
use crate::syntax::{condition_source, parse_condition};

pub struct Proposal {
    pub text: String,
    /// An offset in the statement that needs the condition.
    pub offset: usize,
    /// All of these must hold.
    pub parts: Vec<Condition>,
    expr: Expr,
    source: String,
}

pub struct Assessment {
    pub verdict: ConditionVerdict,
    /// It is open, or no check in sight tests it although the prover cannot give values that break it.
    pub is_unchecked: bool,
    /// An operation that can fail while the condition does not hold.
    pub open_use: Option<Location>,
    /// The same check in another function.
    pub peer: Option<Location>,
    pub evidence: Vec<Evidence>,
}

impl fmt::Display for Assessment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.verdict {
            ConditionVerdict::Unknown(reason) if self.is_unchecked => {
                write!(f, "that no check in sight tests it, although {reason}")
            }
            _ => self.verdict.fmt(f),
        }
    }
}

impl Proposal {
    pub fn new(text: &str, offset: usize, language: Language) -> Result<Self, String> {
        let (expr, mut parts) = (parse_condition(text, language)?, vec![]);
        let source = condition_source(text, language);
        conditions::split(&source, &expr, false, &mut parts);
        Ok(Self { text: one_line(text), offset, parts, expr, source })
    }

    pub fn patterns(&self, callable: Callable) -> Vec<Pattern> {
        self.parts.iter().flat_map(|part| part.patterns(&self.source, callable)).collect()
    }

    pub fn subjects(&self, callable: Callable) -> Vec<String> {
        conditions::subjects_of(callable, &self.parts)
    }

    /// The verdict of the function by itself, whatever its callers do. The error says why the condition does not fit.
    pub fn verdict_within(&self, program: &Program, callable: Callable) -> Result<ConditionVerdict, String> {
        let watch = watch_at(program, callable, &self.expr, self.offset)?;
        Ok(self.by_its_words(callable, observe_from(program, callable, watch, &mut Terms::default()).0.verdict()))
    }

    /// `has_all_callers` says of a function whether `program` holds every caller of it.
    pub fn assess(
        &self,
        program: &Program,
        callable: Callable,
        has_all_callers: &dyn Fn(Callable) -> bool,
    ) -> Result<Assessment, String> {
        let watch = watch_at(program, callable, &self.expr, self.offset)?;
        let Observed { judgement, open_use } = observe(program, watch, has_all_callers);
        let open_use = open_use.or_else(|| fallible_use(callable, &self.parts, self.offset));
        let (own, others) =
            (self.patterns(callable), program.units.iter().chain(&program.peers).flat_map(|unit| unit.callables()));
        let is_like = |theirs: &Pattern| own.iter().any(|pattern| pattern.is_like(theirs));
        let peer = others.filter(|other| !other.is(callable)).find_map(|other| check_with(other, &is_like));
        let is_same =
            |theirs: &Pattern| own.iter().any(|it| it.text == theirs.text && it.variables == theirs.variables);
        let verdict = self.by_its_words(callable, judgement.verdict);
        let is_unchecked = match verdict {
            ConditionVerdict::Open { .. } => true,
            ConditionVerdict::Unknown(Reason::UnknownValue | Reason::UnfollowedCaller) => {
                check_with(callable, &is_same).is_none()
            }
            _ => false,
        };
        let has_peer = peer.is_some() || judgement.needed.contains(&Evidence::Peer);
        let evidence = [(open_use.is_some(), Evidence::Use), (has_peer, Evidence::Peer)];
        let evidence = evidence.into_iter().filter_map(|(is_there, kind)| is_there.then_some(kind)).collect();
        Ok(Assessment { verdict, is_unchecked, open_use, peer, evidence })
    }

    /// Fills in what `candidate` is about, and what the judge found.
    pub fn describe(&self, program: &Program, callable: Callable, assessment: &Assessment, candidate: &mut Candidate) {
        let finding = &mut candidate.finding;
        (finding.subjects, finding.property) =
            (self.subjects(callable), conditions::main_property(program.dialect(), &self.parts));
        (finding.element, finding.condition) = (finding.property.element(), Some(self.text.clone()));
        assessment.evidence.iter().for_each(|evidence| finding.add_evidence(*evidence));
        let mut relate = |at: &Option<Location>, note: &str| {
            finding.related.extend(at.iter().map(|at| Related { at: at.clone(), note: note.to_owned() }));
        };
        relate(&assessment.open_use, "this can fail without the check");
        relate(&assessment.peer, "another function has this check");
        match &assessment.verdict {
            ConditionVerdict::Open { example, caller } => {
                relate(caller, "this call lets the bad input through");
                finding.example = example.clone();
            }
            _ => finding.notes.push(format!("the judge's verdict is {assessment}")),
        }
        candidate.claim = Some((self.text.clone(), self.offset));
    }

    /// Whether `old`, an earlier version of `callable`, already had the statement and left the condition unenforced.
    pub fn was_unenforced(&self, callable: Callable, previous: &Program, old: Callable) -> bool {
        let (block, at) = statement_at(callable, self.offset);
        let line = |function: Callable, offset| squeeze(function.unit.file.slice(function.unit.file.code_line(offset)));
        let own = line(callable, block.get(at).map_or(self.offset, |stmt| self.offset.max(stmt.span.start)));
        let starts = old.unit.file.lines(old.function.span).map(|(start, _)| old.unit.file.code_line(start).start);
        starts.filter(|start| line(old, *start) == own).any(|start| {
            let then = Self::new(&self.text, start, previous.dialect().language);
            then.and_then(|then| then.verdict_within(previous, old)).is_ok_and(|verdict| !verdict.is_enforced())
        })
    }

    /// Where the prover cannot tell, a check in the same words settles it.
    fn by_its_words(&self, callable: Callable, verdict: ConditionVerdict) -> ConditionVerdict {
        let check_of = |part: &Condition| find_check(callable, |own| own.form.is_like(&part.form));
        let checks = || self.parts.iter().map(check_of).collect::<Option<Vec<_>>>();
        match verdict {
            ConditionVerdict::Unknown(_) if let Some(mut checks) = checks() => {
                ConditionVerdict::Enforced { by: checks.pop() }
            }
            other => other,
        }
    }
}

/// The first check of `callable` that has a part for which `is_wanted`.
fn find_check(callable: Callable, is_wanted: impl Fn(&Condition) -> bool) -> Option<Location> {
    let found = conditions::checks(callable).into_iter().find(|check| check.conditions.iter().any(&is_wanted))?;
    Some(Location::new(&callable.unit.file, found.span))
}

/// A check of `callable` that has a test for which `is_wanted`.
fn check_with(callable: Callable, is_wanted: &dyn Fn(&Pattern) -> bool) -> Option<Location> {
    find_check(callable, |part| part.patterns(&callable.unit.file.text, callable).iter().any(is_wanted))
}
