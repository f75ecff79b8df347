//! Part of `ineffective-check`: a check that comes after the use which needs it.

pub use super::ineffective::RULE;
use super::{Hazard, Obligation};
use crate::analysis::candidate::Candidate;
use crate::analysis::term::Id;
use crate::base::finding::{Confidence, Property, Violation};
use crate::base::source::{Edit, SourceFile, Span, mentions};
use crate::syntax::ir::{ExprKind, Stmt, StmtKind, walk_stmts};

pub static DIVISOR: Hazard = Hazard {
    violation: Violation::Improper,
    headline: "{} is checked only after it is used",
    need: "what a later check asks for",
    consequence: "the use fails before the check can refuse the input",
    is_self_evident: true,
    has_proof: false,
    ..Hazard::missing(&RULE, Property::Zero, Confidence::Medium)
};
pub static POINTER: Hazard = Hazard { property: Property::Null, ..DIVISOR };
pub static INDEX: Hazard = Hazard { property: Property::Index, ..DIVISOR };
pub static AXIS: Hazard = Hazard { property: Property::Rank, ..DIVISOR };
/// The read gives a stale number, which the check then makes moot.
pub static INLINE_AXIS: Hazard = Hazard { confidence: Confidence::Low, ..AXIS };
pub static LENGTH: Hazard = Hazard { property: Property::Size, ..DIVISOR };

/// `condition` is `None` for an early return, which a new error cannot stand in for.
pub fn check(hazard: &'static Hazard, subject: Id, condition: Option<Id>, guard: usize) -> Obligation {
    Obligation { witness: Some((guard, "this check comes too late")), ..Obligation::new(hazard, subject, condition) }
}

/// Moves the last of `statements` before the first, if none of the others sets a variable that it reads.
pub fn moved_up(file: &SourceFile, statements: &[Stmt]) -> Option<Vec<Edit>> {
    let [first, .., check] = statements else { return None };
    let is_read = |name: &str| mentions(file.slice(check.span), name);
    let mut is_in_the_way = matches!(&check.kind, StmtKind::If { otherwise, .. } if !otherwise.is_empty());
    walk_stmts(&statements[..statements.len() - 1], &mut |stmt| {
        let writes = |part: &crate::syntax::ir::Expr| matches!(&part.kind, ExprKind::Assign { target, .. } if target.variables().into_iter().any(is_read));
        is_in_the_way |= match &stmt.kind {
            StmtKind::Declare { name, .. } => is_read(name),
            // It may have an effect that an early return must not skip, or fill in an argument.
            StmtKind::Expr(expr) if expr.as_call().is_some() => true,
            _ => stmt.exprs().into_iter().any(|expr| expr.any(writes)),
        };
    });
    let (lines, before) = (file.whole_lines(check.span), file.whole_lines(first.span).start);
    let stands_alone = |span: Span| file.whole_lines(span).start + file.indent_at(span.start).len() == span.start;
    (!is_in_the_way && stands_alone(check.span) && stands_alone(first.span))
        .then(|| vec![Edit::insert(before, file.slice(lines).to_owned()), Edit { span: lines, text: String::new() }])
}

/// A use that is reported in its own right needs no second finding, and gains the late check's patch.
pub fn leave_to_uses(candidates: &mut Vec<Candidate>) {
    for late in candidates.extract_if(.., |candidate| candidate.finding.rule == RULE.id).collect::<Vec<_>>() {
        let is_its_use = |candidate: &&mut Candidate| {
            candidate.finding.at.span == late.finding.at.span && candidate.finding.confidence > Confidence::Low
        };

        match candidates.iter_mut().find(is_its_use) {
            Some(candidate)
                if late.finding.confidence == Confidence::Low && candidate.finding.confidence < Confidence::High =>
            {
                candidate.cap(Confidence::Low, "a later check refuses the input before the number is used");
            }
            Some(candidate) => {
                candidate
                    .finding
                    .related
                    .extend(late.finding.related.into_iter().filter(|related| related.at.span > late.finding.at.span));
                candidate.remedies.splice(0..0, late.remedies);
            }
            None => candidates.push(late),
        }
    }
}
