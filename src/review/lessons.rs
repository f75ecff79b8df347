//! Proposes the check of a past fix wherever the call that it protected appears again.

use crate::base::finding::{Confidence, Evidence};
use crate::base::source::{Span, replace_words};
use crate::index::KnownFixes;
use crate::index::lessons::{CallSite, Lesson, Role, Usage, call_sites};
use crate::judge::{Proposal, of_lesson};
use crate::program::{Callable, Program};
use crate::rules::{Candidate, history};

/// The candidates that the fixes from before `until` give for `callable`.
pub fn propose(known_fixes: &KnownFixes, until: i64, program: &Program, callable: Callable) -> Vec<Candidate> {
    let (mut found, mut tried) = (Vec::<Candidate>::new(), vec![]);
    for site in call_sites(callable).iter().filter(|_| !callable.function.on_device) {
        for fix in known_fixes.with_name(site.call.name(), program.dialect().language, until) {
            for lesson in fix.lessons() {
                for usage in lesson.usages.iter().filter(|usage| usage.callee == site.call.name()) {
                    let Some(mut candidate) = apply(program, callable, site, lesson, usage, &mut tried) else {
                        continue;
                    };
                    candidate.finding.precedents.push(fix.precedent.clone());
                    found.push(candidate);
                }
            }
        }
    }
    found
}

/// `tried` holds the conditions that have been judged in this function.
fn apply(
    program: &Program,
    callable: Callable,
    site: &CallSite,
    lesson: &Lesson,
    usage: &Usage,
    tried: &mut Vec<String>,
) -> Option<Candidate> {
    let operand = |(name, role): &(String, Role)| Some((name.clone(), site.operand(*role)?));
    let names = usage.roles.iter().map(operand).collect::<Option<Vec<_>>>()?;
    let renamed = |text: &str| replace_words(text, |word| names.iter().find(|it| it.0 == word).map(|it| it.1.clone()));
    let condition = Some(renamed(&lesson.condition)).filter(|condition| !tried.contains(condition))?;
    tried.push(condition.clone());
    let is_result = usage.roles.iter().any(|(_, role)| *role == Role::Result);
    let offset = if is_result { statement_after(callable, site.stmt.span)? } else { site.stmt.span.start };
    let proposal = Proposal::new(&condition, offset, program.dialect().language).ok()?;
    let assessment = proposal.assess(program, callable, &|_| true).ok().filter(|it| !it.verdict.is_enforced())?;
    let mut candidate = history::from_lesson(callable, offset, &usage.callee, &condition, &renamed(&lesson.check));
    proposal.describe(program, callable, &assessment, &mut candidate);
    candidate.finding.add_evidence(Evidence::History);
    let keeps_names = names.iter().all(|(old, new)| old == new);
    candidate.finding.confidence = of_lesson(&assessment, keeps_names);
    tracing::debug!(
        "LESSON {} {} {keeps_names} {is_result} {} {:?} {}",
        callable.function.full_name,
        usage.callee,
        assessment.verdict,
        assessment.evidence,
        condition
    );
    Some(candidate).filter(|it| it.finding.confidence >= Confidence::Low)
}

fn statement_after(callable: Callable, span: Span) -> Option<usize> {
    let (block, at) = crate::judge::statement_at(callable, span.start);
    block.get(at + 1).map(|next| next.span.start)
}
