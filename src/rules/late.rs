//! Part of `ineffective-check`: a check that comes after the use which needs it.

use rustc_hash::FxHashMap;

use super::claim::{Claim, Watcher};
use super::ineffective::RULE;
use super::rule::Hazard;
use crate::base::finding::{Confidence, Property, Violation};
use crate::base::source::{Edit, Span};
use crate::exec::{Event, Guard, GuardKind, Point, Position, Step, Use};
use crate::library::checks::as_check;
use crate::logic::solver::Answer;
use crate::logic::{Id, Kind, Op, Role};
use crate::program::{Program, Unit};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, UnaryOp, walk_exprs, walk_stmts};

static DIVISOR: Hazard = Hazard {
    violation: Violation::Improper,
    headline: "{} is checked only after it is used",
    need: "what a later check asks for",
    consequence: "the use fails before the check can refuse the input",
    is_self_evident: true,
    has_proof: false,
    is_checked_late: true,
    ..Hazard::missing(&RULE, Property::Zero, Confidence::Medium)
};
static POINTER: Hazard = Hazard { property: Property::Null, ..DIVISOR };
static INDEX: Hazard = Hazard { property: Property::Index, ..DIVISOR };
static AXIS: Hazard = Hazard { property: Property::Rank, ..DIVISOR };
/// The read gives a stale number, which the check then makes moot.
static INLINE_AXIS: Hazard = Hazard { confidence: Confidence::Low, ..AXIS };
static LENGTH: Hazard = Hazard { property: Property::Size, ..DIVISOR };

/// Moves the last of `statements` before the first, if none of the others sets a variable that it reads.
fn moved_up(unit: &Unit, statements: &[Stmt]) -> Option<Vec<Edit>> {
    let [first, .., check] = statements else { return None };
    let (file, mut read) = (&unit.file, vec![]);
    walk_exprs(std::slice::from_ref(check), &mut |expr| read.extend(expr.as_name()));
    let is_read = |name: &str| read.contains(&name);
    let mut is_in_the_way = matches!(&check.kind, StmtKind::If { otherwise, .. } if !otherwise.is_empty());
    walk_stmts(&statements[..statements.len() - 1], &mut |stmt| {
        let writes = |part: &Expr| part.written().is_some_and(|target| target.variables().into_iter().any(is_read));
        is_in_the_way |= match &stmt.kind {
            StmtKind::Declare { name, .. } => is_read(name),
            // It may have an effect that an early return must not skip, or fill in an argument.
            StmtKind::Expr(expr) if expr.as_call().is_some() && as_check(&unit.dialect, stmt).is_none() => true,
            _ => stmt.exprs().into_iter().any(|expr| expr.any(writes)),
        };
    });
    let (lines, before) = (file.whole_lines(check.span), file.whole_lines(first.span).start);
    let stands_alone = |span: Span| file.whole_lines(span).start + file.indent_at(span.start).len() == span.start;
    (!is_in_the_way && stands_alone(check.span) && stands_alone(first.span))
        .then(|| vec![Edit::insert(before, file.slice(lines).to_owned()), file.deletion(lines)])
}

/// A use that fails unless `needed` holds, with what was known there. Where its value comes from does not matter.
struct EarlyUse<'p> {
    hazard: &'static Hazard,
    subject: Id,
    needed: Id,
    known: Vec<Id>,
    position: Position<'p>,
    nesting: usize,
}

/// The uses so far in each frame, by its number.
#[derive(Default)]
struct LateChecks<'p>(FxHashMap<u32, Vec<EarlyUse<'p>>>);

pub fn watcher<'p>(_: &'p Program) -> Box<dyn Watcher<'p> + 'p> {
    Box::new(LateChecks::default())
}

impl<'p> Watcher<'p> for LateChecks<'p> {
    fn claims(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
        match *event {
            Event::Use(operation) => self.remember(point, operation),
            Event::Check(guard) if point.is_under_review() => {
                return Vec::from_iter(self.first_too_early(point, guard));
            }
            _ => {}
        }
        vec![]
    }
}

impl<'p> LateChecks<'p> {
    fn remember(&mut self, point: &mut Point<'_, 'p>, operation: Use) {
        let Some((hazard, subject, needed)) = requirement(point, operation) else { return };
        let (terms, frame) = (&*point.terms, point.frame());
        if point.is_muted || frame.in_macro > 0 || frame.site.is_none() || !point.program.is_target(frame.callable.unit)
        {
            return;
        }
        let (uses, nesting) = (self.0.entry(frame.number).or_default(), frame.nesting());
        let is_new = terms.as_bool(needed).is_none()
            && !point.state.facts.contains(&needed)
            && uses.iter().all(|other| other.needed != needed || other.nesting > nesting);
        // In Python the use itself raises, so the later check is dead whatever came before.
        if is_new
            && (point.is_python()
                || !terms.subterms(needed).iter().any(|part| point.trace.maybe_checked.contains(part)))
        {
            let (known, position) = (point.state.facts.clone(), point.position());
            uses.push(EarlyUse { hazard, subject, needed, known, position, nesting });
        }
    }

    /// The first use that `guard` comes too late for.
    fn first_too_early(&mut self, point: &mut Point<'_, 'p>, guard: usize) -> Option<Claim<'p>> {
        let check = Some(&point.trace.guards[guard])
            .filter(|check| matches!(check.kind, GuardKind::Rejects | GuardKind::Leaves))?;
        let uses = self.0.get_mut(&point.frame().number)?;
        let (index, condition) =
            uses.iter().enumerate().find_map(|(index, early)| Some((index, protecting(point, early, check)?)))?;
        let early = uses.remove(index);
        let innermost = |trail: &[Step<'p>]| {
            trail
                .iter()
                .rev()
                .find_map(|step| if let Step::Statement(block, at) = *step { Some((block, at)) } else { None })
        };
        let rewrite = match innermost(&early.position.trail).zip(innermost(&point.frame().trail)) {
            Some(((block, first), (own, last))) if std::ptr::eq(block, own) && first < last => {
                moved_up(point.frame().callable.unit, &block[first..=last])
            }
            _ => None,
        };
        // A new error cannot stand in for an early return.
        let claim =
            Claim::omission(early.hazard, early.subject, (check.kind == GuardKind::Rejects).then_some(condition));
        Some(Claim { position: Some(early.position), rewrite, ..claim }.with_peer(guard, "this check comes too late"))
    }
}

/// The hazard of a use, the value that it is about, and what must hold.
fn requirement(point: &mut Point, operation: Use) -> Option<(&'static Hazard, Id, Id)> {
    match operation {
        Use::Length { list, fits } => Some((&LENGTH, list, fits)),
        Use::Division { op, dividend, divisor, written: Some([left, right]) } => {
            let is_integer = |expr: &Expr, value| {
                let declared = point.declared_type(expr).map(|ty| point.dialect.type_of(ty).kind);
                [Some(point.terms.kind(value)), declared]
                    .iter()
                    .any(|kind| matches!(kind, Some(Kind::Integer | Kind::Unsigned)))
            };
            let is_integral =
                is_integer(right, divisor) && (is_integer(left, dividend) || op == BinaryOp::Mod && !point.is_python());
            is_integral.then(|| (&DIVISOR, divisor, point.terms.nonzero(divisor)))
        }
        Use::Dereference { value, written: Some(written) } => {
            // A field may change unseen before it is tested, and `*p` and `p` are one value here.
            let name = point.frame().written.get(&value)?.as_name()?;
            let is_pointer =
                matches!(point.terms.op(value), Op::Input(Role::Parameter, _) | Op::Nullable | Op::Call(_))
                    && !matches!(written.kind, ExprKind::Unary(..))
                    && point.frame().declared.contains_key(name);
            is_pointer.then(|| (&POINTER, value, point.terms.present(value)))
        }
        Use::Element { list, index } if !point.is_python() && !point.frame().callable.function.on_device => {
            let (terms, inline_axes) = (&mut *point.terms, point.dialect.inline_axes);
            let len =
                matches!(terms.kind(list), Kind::Integers | Kind::Tensors | Kind::List).then(|| terms.len(list))?;
            let (hazard, subject) = match terms.as_int(index) {
                axis if terms.op(terms.arms(list)[0]) == Op::Shape => {
                    let is_inline = axis.map_or(inline_axes > 1, |axis| axis < inline_axes);
                    (if is_inline { &INLINE_AXIS } else { &AXIS }, terms.owner(list))
                }
                Some(_) => (&LENGTH, terms.owner(list)),
                None => (&INDEX, index),
            };
            Some((hazard, subject, terms.lt(index, len)))
        }
        _ => None,
    }
}

/// The part of `check` that gives `early` what it lacked, if every path from that use leads here.
fn protecting(point: &mut Point, early: &EarlyUse, check: &Guard) -> Option<Id> {
    if early.nesting != point.frame().nesting() || !point.state.facts.starts_with(&early.known) {
        return None;
    }
    let topics = point.prover.topics(point.terms, early.needed).to_vec();
    let parts = point.terms.conjuncts(check.formula);
    let protects = |part: &Id| {
        point.prover.topics(point.terms, *part).iter().any(|topic| topics.contains(topic))
            && point.prover.proves(point.terms, &[*part], early.needed)
    };
    let part = parts.into_iter().find(protects)?;
    // A helper that tests every pointer it gets says nothing of what this function expects.
    if point.terms.op(part) == Op::Present && !tests_by_name(point, early.subject, check) {
        return None;
    }
    matches!(point.prover.refute(point.terms, &early.known, early.needed), Answer::Satisfied(_)).then_some(part)
}

/// Whether `check` tests a variable that holds `pointer` for null.
fn tests_by_name(point: &Point, pointer: Id, check: &Guard) -> bool {
    let names: Vec<&str> = point.renderer(point.frames.len() - 1).names(pointer).collect();
    let is_it = |expr: &Expr| expr.as_name().is_some_and(|name| names.contains(&name));
    let is_null_test = |expr: &Expr| match &expr.kind {
        ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne, left, right) => {
            is_it(left) && matches!(right.kind, ExprKind::Null)
        }
        ExprKind::Unary(UnaryOp::Not, operand) => is_it(operand),
        _ => false,
    };
    check.condition.is_some_and(is_it) || check.stmt.exprs().iter().any(|test| test.any(is_null_test))
}
