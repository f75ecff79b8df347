//! Makes a finding of each place where a number of elements is cut to 32 bits.

use super::count_findings::{candidate, counting, widened_counter};
use super::cuts::{Cut, Cuts, How};
use super::integers::Width;
use super::kernel_indices::KernelIndices;
use super::large_tensors::{first_operand, widened, widened_operand};
use super::numbers::{Assignment, Numbers};
use super::size_limits::is_kept_small;
use crate::base::finding::Location;
use crate::base::source::{Edit, one_line, shorten, squeeze};
use crate::program::{Callable, Program};
use crate::rules::candidate::Candidate;
use crate::syntax::ir::{Expr, ExprKind, StmtKind};

pub fn cut_counts(program: &Program, callable: Callable, kernel: Option<&KernelIndices>) -> Vec<Candidate> {
    let (numbers, file) = (Numbers::of(program, callable), &callable.unit.file);
    let mut cuts = Cuts::of(program, callable, &numbers, kernel);
    // The check that lets a count be rounded up too far is the one that would keep it small.
    cuts.retain(|cut| matches!(cut.how, How::RoundedUp { .. }) || !is_kept_small(program, callable, cut.count.span));
    let identity = |cut: &Cut| squeeze(file.slice(cut.count.span));
    let report = |(at, cut): (usize, &Cut)| {
        let (span, given) = (cut.count.span, Location::new(file, cut.count.span));
        let written = shorten(&one_line(given.text()), 70);
        let (ty, message, can_widen) = match cut.how {
            How::Stored(variable) => return Some(stored(callable, &numbers, variable, cut)),
            How::Counted(counter) => {
                return Some(counting(callable, counter.value.span, counter.name, &written, given, Some(counter.stmt)));
            }
            _ if cuts[..at].iter().any(|it| identity(it) == identity(cut)) => return None,
            How::Converted(ty) => {
                let ty = ty.trim_start_matches("const ");
                (ty, format!("`{written}` may need more than 32 bits, and is converted to `{ty}`"), false)
            }
            How::RoundedUp { is_sum } => {
                ("int", format!("`{written}` may be just under 2^31, and is rounded up in 32 bits"), is_sum)
            }
            How::Multiplied => {
                ("int", format!("`{written}` is computed in 32 bits, and is a number of elements"), true)
            }
        };
        let copies = cuts.iter().filter(|it| can_widen && identity(it) == identity(cut));
        let widen = |it: &Cut| {
            counter_edits(callable, it).into_iter().chain([widened_operand(callable, first_operand(it.count))])
        };
        let edits = copies.flat_map(widen).collect();
        let mut own = candidate(callable, span, &written, ty, given, edits);
        own.finding.message = message;
        own.finding.subjects = cut.count.variables().into_iter().map(str::to_owned).collect();
        if let How::RoundedUp { .. } = cut.how {
            let example = "a tensor of just under 2^31 elements, which takes 4 GiB";
            own.finding.root_cause = format!(
                "The check of `{written}` lets it come close to the greatest 32-bit number. With {example}, adding the size of a block wraps, and the launch gets a wrong number of blocks."
            );
            own.finding.example = Some(example.into());
        }
        Some(own)
    };
    cuts.iter().enumerate().filter_map(report).collect()
}

fn stored(callable: Callable, numbers: &Numbers, variable: &Assignment, cut: &Cut) -> Candidate {
    let (value, mut edits) = (variable.value, Vec::from_iter(widened(callable, variable.stmt)));
    // A wider variable does not help if the product has wrapped already.
    if !edits.is_empty() && matches!(value.kind, ExprKind::Binary(..)) && numbers.number(value).width == Width::Narrow {
        edits.push(widened_operand(callable, first_operand(value)));
    }
    if !edits.is_empty() {
        edits.extend(counter_edits(callable, cut));
    }
    let given = Location::new(&callable.unit.file, value.span);
    let mut own =
        candidate(callable, value.span, variable.name, variable.narrow_type.unwrap_or_default(), given, edits);
    if let StmtKind::Expr(Expr { kind: ExprKind::Assign { op: Some(_), .. }, .. }) = variable.stmt.kind {
        own.finding.message =
            format!("`{}` has 32 bits, and grows to a number of elements, which may need more", variable.name);
    }
    own
}

fn counter_edits(callable: Callable, cut: &Cut) -> Vec<Edit> {
    cut.counters.iter().flat_map(|counter| widened_counter(callable, counter.stmt)).collect()
}
