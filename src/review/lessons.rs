//! Proposes the check of a past fix wherever the call that it protected appears again.

use crate::base::source::{Span, replace_words, squeeze};
use crate::index::lessons::{CallSite, Lesson, Role, Usage, call_sites};
use crate::index::{KnownFix, KnownFixes};
use crate::judge::{Proposal, of_lesson, statement_at};
use crate::program::{Callable, Program};
use crate::rules::{Candidate, history};

/// A lesson in the names of one call.
struct Instance<'a> {
    fix: &'a KnownFix,
    usage: &'a Usage,
    condition: String,
    check: String,
    keeps_names: bool,
}

impl<'a> Instance<'a> {
    fn new(site: &CallSite, fix: &'a KnownFix, lesson: &Lesson, usage: &'a Usage) -> Option<Self> {
        let operand = |(name, role): &(String, Role)| Some((name.clone(), site.operand(*role)?));
        let names = usage.roles.iter().map(operand).collect::<Option<Vec<_>>>()?;
        let renamed =
            |text: &str| replace_words(text, |word| names.iter().find(|it| it.0 == word).map(|it| it.1.clone()));
        let keeps_names = names.iter().all(|(old, new)| old == new);
        Some(Self { fix, usage, condition: renamed(&lesson.condition), check: renamed(&lesson.check), keeps_names })
    }

    /// Whether another fix, and not a copy of this one, asks the same of the call.
    fn agrees_with(&self, other: &Self) -> bool {
        squeeze(&self.condition) == squeeze(&other.condition)
            && self.fix.precedent.subject != other.fix.precedent.subject
    }
}

/// The candidates that the fixes from before `until` give for `callable`.
pub fn propose(known_fixes: &KnownFixes, until: i64, program: &Program, callable: Callable) -> Vec<Candidate> {
    let (mut found, mut tried) = (vec![], vec![]);
    if known_fixes.is_empty() || callable.function.on_device {
        return found;
    }
    for site in call_sites(callable) {
        let mut instances = vec![];
        for fix in known_fixes.with_name(site.call.name(), program.dialect().language, until) {
            for lesson in fix.lessons() {
                let usages = lesson.usages.iter().filter(|usage| usage.callee == site.call.name());
                instances.extend(usages.filter_map(|usage| Instance::new(&site, fix, lesson, usage)));
            }
        }
        for instance in &instances {
            // Most calls that follow a new check merely stand there, so one fix of other variables shows nothing.
            let is_repeated = instances.iter().any(|other| instance.agrees_with(other));
            if (instance.keeps_names || is_repeated) && !tried.contains(&instance.condition) {
                tried.push(instance.condition.clone());
                found.extend(judge(program, callable, &site, instance, is_repeated));
            }
        }
    }
    found
}

fn judge(
    program: &Program,
    callable: Callable,
    site: &CallSite,
    instance: &Instance,
    is_repeated: bool,
) -> Option<Candidate> {
    let Instance { fix, usage, condition, check, .. } = instance;
    let is_result = usage.roles.iter().any(|(_, role)| *role == Role::Result);
    let offset = if is_result { statement_after(callable, site.stmt.span)? } else { site.stmt.span.start };
    let proposal = Proposal::new(condition, offset, program.dialect().language).ok()?;
    let assessment = proposal.assess(program, callable, &|_| true).ok().filter(|it| it.is_unchecked)?;
    let mut candidate = history::from_lesson(callable, offset, &usage.callee, condition, check);
    proposal.describe(program, callable, &assessment, &mut candidate);
    candidate.finding.confidence = of_lesson(&assessment, is_repeated);
    candidate.finding.precedents.push(fix.precedent.clone());
    Some(candidate)
}

fn statement_after(callable: Callable, span: Span) -> Option<usize> {
    let (block, at) = statement_at(callable, span.start);
    block.get(at + 1).map(|next| next.span.start)
}
