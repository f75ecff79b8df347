//! Whether a patch refuses the inputs that upstream's fix refuses.

use crate::base::finding::Finding;
use crate::base::source::{Span, squeeze};
use crate::history::FixPair;
use crate::judge::Proposal;
use crate::program::{Callable, Unit, conditions};
use crate::workspace::Snapshot;

fn function_on(unit: &Unit, (first, last): (usize, usize)) -> Option<Callable<'_>> {
    let lines = |Span { start, end }: Span| (unit.file.line(start), unit.file.line(end.saturating_sub(1)));
    unit.callables().find(|callable| lines(callable.function.span) == (first, last))
}

/// Whether the judge finds every condition that the fix added enforced with the patch of `finding`. Each is read where
/// upstream put it, which is before the next line that both versions have.
pub fn rejects_what_upstream_does(
    pair: &FixPair,
    finding: &Finding,
    before: &Snapshot,
    after: &Snapshot,
) -> Option<bool> {
    let [old_unit, new_unit] = [before, after].map(|snapshot| snapshot.unit(&pair.path).ok().flatten());
    let (old_unit, new_unit) = (old_unit?, new_unit?);
    let (old, new) = (function_on(&old_unit, pair.before)?, function_on(&new_unit, pair.after)?);
    let program = before.program(old_unit.clone(), &|it| it.is(old)).ok()?;
    let program = program.with_target(old_unit.file.edited(&finding.fix.as_ref()?.edits));
    let patched = program.target().callable(old_unit.position_of(old.function.span)?);
    let old_forms = Vec::from_iter(conditions::checks(old).into_iter().flat_map(|it| it.conditions).map(|it| it.form));
    let (language, mut verdicts) = (program.dialect().language, vec![]);
    for check in conditions::checks(new) {
        let in_patched = |(_, line): (usize, &str)| {
            let mut own = patched.unit.file.lines(patched.function.span);
            let is_telling = squeeze(line).len() > 3 && old.text().contains(line.trim());
            own.find(|(_, own)| is_telling && squeeze(own) == squeeze(line))
                .map(|(start, _)| patched.unit.file.code_line(start).start)
        };
        let mut rest = new_unit.file.lines(Span::new(check.span.end, new.function.span.end));
        let offset = rest.find_map(in_patched).unwrap_or(patched.function.span.end);
        for part in check.conditions.iter().filter(|part| !old_forms.contains(&part.form)) {
            let proposal = Proposal::new(&part.text(&new_unit.file.text, language), offset, language);
            verdicts
                .push(proposal.and_then(|it| it.verdict_within(&program, patched)).is_ok_and(|it| it.is_enforced()));
        }
    }
    Some(!verdicts.is_empty() && verdicts.into_iter().all(|is_enforced| is_enforced))
}
