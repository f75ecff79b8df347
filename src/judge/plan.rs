//! Plans the check that would enforce an unproven condition: where it could go in one function, and what it says there.
//!
//! These are only proposals. `repair` proves which of them are safe and enough.

use super::new_check::new_check;
use super::placement::{hoist, insertion_point};
use super::planner::{Level, Planner, Range};
use crate::base::source::Span;
use crate::exec::{Renderer, Step, Wording};
use crate::library::checks::{self, Check};
use crate::logic::Id;
use crate::rules::{Basis, Exemption, GuardPlan, NewCheck, Placement};
use crate::syntax::ir::StmtKind;

impl<'p> Planner<'_, 'p> {
    /// `None` if the condition cannot be written in this function.
    pub fn plan(&self) -> Option<GuardPlan> {
        let rendered = self.point.renderer(self.depth).formula(self.condition, true);
        let placements = if rendered.is_some() || self.claim.hazard.is_assertion { self.placements() } else { vec![] };
        let as_written = placements.first().and_then(|it| it.own_test.clone()).map(|(test, _)| test);
        let condition =
            if self.claim.basis == Basis::Omission { as_written.or(rendered) } else { rendered.or(as_written) };
        Some(GuardPlan { condition: condition?, placements })
    }

    /// Best first: in place of an assertion, then as early as can be and in the arguments' names, then beside the use.
    fn placements(&self) -> Vec<Placement> {
        let trail = &self.frame().trail;
        let level = |(step, kind): (usize, &Step<'p>)| match *kind {
            Step::Statement(block, index) => Some(Level { step, block, index }),
            _ => None,
        };
        let levels: Vec<Level> = trail.iter().enumerate().filter_map(level).collect();
        let inner_levels = trail.iter().position(|step| self.is_left(step)).unwrap_or(trail.len());
        let (outer, inner) = levels.split_at(levels.partition_point(|level| level.step < inner_levels));
        let early = outer.iter().rev().chain(inner).map(|level| self.at(*level, Wording::Arguments));
        let beside = levels.iter().rev().map(|level| self.at(*level, Wording::Locals));
        let mut placements = Vec::from_iter(levels.last().and_then(|level| self.instead_of_assertion(*level)));
        // A second test before an assertion would leave that one dead.
        if !placements.is_empty() {
            return placements;
        }
        let [early, mut beside] = [early.flatten().next(), beside.flatten().next()].map(Option::unwrap_or_default);
        let habitual: Vec<Placement> =
            beside.extract_if(.., |it| it.caveat.is_none() && self.name_local(&mut it.check)).collect();
        let outermost =
            outer.first().filter(|_| outer.len() > 1 && habitual.is_empty()).and_then(|it| self.for_all_paths(*it));
        placements.extend([Vec::from_iter(outermost), habitual, early, beside].concat());
        placements
    }

    /// The check outside the branches that lead to the use. It is offered only if no other branch works without it.
    fn for_all_paths(&self, top: Level<'p>) -> Option<Placement> {
        let plainest = self.at(top, Wording::Arguments).filter(|_| !self.point.is_python())?.into_iter().next()?;
        (plainest.needs_proof && plainest.caveat.is_none()).then_some(plainest)
    }

    /// Whether `check` tests a size by a variable that the function's own checks test too. Its message then has that name.
    fn name_local(&self, check: &mut NewCheck) -> bool {
        let (Some(simple), [local]) = (&mut check.simple, &check.values[..]) else { return false };
        let tests_it = |it: &Check| it.tests.iter().any(|test| test.any(|part| part.as_name() == Some(local)));
        let Some(size) = simple.subject.strip_prefix("the size of ").filter(|_| !self.point.is_python()) else {
            return false;
        };
        let is_habit = checks::find(self.point.dialect, self.frame().callable.function).iter().any(tests_it);
        if is_habit {
            simple.subject = format!("{local} ({size})");
        }
        is_habit
    }

    /// Whether a variable exists before the statement at `level`.
    fn is_visible(&self, level: Level, name: &str) -> bool {
        let Some((_, declared)) = self.frame().declared.get(name) else { return true };
        let holds_it = |step: &Step| matches!(step, Step::Statement(block, _) if block.iter().any(|stmt| stmt.span.contains(*declared)));
        !level.block[level.index].span.contains(*declared) && !self.frame().trail[level.step + 1..].iter().any(holds_it)
    }

    /// The checks that could stand at `level`, the plainest first.
    fn at(&self, level: Level, wording: Wording) -> Option<Vec<Placement>> {
        let (frame, terms) = (self.frame(), &*self.point.terms);
        let (unit, inside) = (frame.callable.unit, &frame.trail[level.step + 1..]);
        insertion_point(unit, level.block, level.index).filter(|_| self.can_raise(level))?;
        // A block that does not stand alone belongs to a macro, which may be a loop or a branch.
        let is_governed = |step: &Step| matches!(step, Step::Statement(block, index) if matches!(block[*index].kind, StmtKind::Block(_)) && insertion_point(unit, block, *index).is_none());
        // A condition on the elements gets a loop of its own.
        let mut varying =
            inside.iter().filter_map(|step| self.range(step)).filter(|it| terms.contains(self.condition, it.counter));
        let (each, None, false) = (varying.next(), varying.next(), inside.iter().any(is_governed)) else { return None };
        let is_kept =
            |name: &str, value: Id| self.is_visible(level, name) || each.is_some_and(|it| it.counter == value);
        let code = self.point.renderer(self.depth).for_check(wording, is_kept);
        let check = new_check(self.point, &code, &self.words(), self.condition)?;
        let header = each.map(|range| self.loop_header(&code, range)).map_or(Some(None), |header| header.map(Some))?;
        let branches = inside.iter().filter_map(|step| match *step {
            Step::Given(test, holds) if test.variables().iter().all(|name| self.is_visible(level, name)) => {
                Some(Exemption { applies: code.test(test, !holds), negated: code.test(test, holds) })
            }
            _ => None,
        });
        let loops = inside.iter().filter_map(|step| self.range(step)).filter(|_| each.is_none()).filter_map(|range| {
            let [applies, negated] = [false, true].map(|holds| code.formula(range.has_iterations, holds));
            Some(Exemption { applies: applies?, negated: negated? })
        });
        let branches: Vec<Exemption> = branches.collect();
        let mut all = branches.clone();
        all.extend(loops);
        all.dedup();
        // With no exemption, a check is worth offering only where it is proven.
        let mut variants = vec![(vec![], true), (branches, false), (all, false)];
        variants.dedup_by(|later, earlier| {
            later.0 == earlier.0 && {
                earlier.1 = false;
                true
            }
        });
        let place = |(exemptions, needs_proof): (Vec<Exemption>, bool)| {
            let parts =
                exemptions.iter().map(|it| it.applies.as_str()).chain(header.as_deref()).chain([&*check.condition]);
            let text = parts.collect::<Vec<_>>().join(" ");
            let index =
                if wording == Wording::Arguments { hoist(unit, level.block, level.index, &text) } else { level.index };
            let at = insertion_point(unit, level.block, index)?;
            let placement = self.placement(Level { index, ..level }, Span::new(at, at), check.clone());
            Some(Placement { exemptions, needs_proof, loop_header: header.clone(), ..placement })
        };
        Some(variants.into_iter().filter_map(place).collect())
    }

    fn loop_header(&self, code: &Renderer, range: &Range) -> Option<String> {
        let template = self.point.dialect.templates.get("counted_loop")?;
        let [counter, first, end] = [range.counter, range.first, range.end].map(|value| code.signed(value));
        Some(template.replace("{0}", &counter?).replace("{1}", &first?).replace("{2}", &end?))
    }

    fn placement(&self, level: Level, span: Span, check: NewCheck) -> Placement {
        let (frame, stmt) = (self.frame(), &level.block[level.index]);
        let around = &frame.trail[..level.step];
        Placement {
            in_lambda: self.is_in_lambda(level),
            caveat: self.caveat(around, &check),
            ..Placement::new(span, frame.callable.unit.file.indent_at(stmt.span.start), check)
        }
    }
}
