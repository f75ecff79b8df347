//! Tests whether patches mend their findings. It is the only place where a `Fix` is made.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::patched::Patched;
use super::safety;
use super::synthesise::Attempt;
use super::trial::{Trial, Verifier};
use crate::base::finding::{Evidence, Finding, Fix, Location, Verification};
use crate::base::source::{Edit, Language, Span, identifiers, mentions};
use crate::judge::{Analysis, Proposal, Scope, analyse_for, can_return, follows_pragma};
use crate::program::{Callable, Unit};
use crate::rules::Candidate;
use crate::rules::removed::{self, Version};

/// Patches about one value in one function could stand in for each other, so up to this many are tried apart.
const MAX_APART: usize = 6;

/// A model's patch may call these although its file does not.
const HARMLESS_CALLS: &str =
    "if static_cast InvalidArgument StrCat isinstance type len all any min max abs set callable";

/// How many findings there are of each function, rule and predicate.
type Counts<'f> = FxHashMap<(usize, &'static str, &'f str), usize>;

fn counts<'f>(findings: impl Iterator<Item = (usize, &'f Finding)>) -> Counts<'f> {
    let mut counts = Counts::default();
    findings.for_each(|(function, it)| *counts.entry((function, it.rule, &it.predicate)).or_default() += 1);
    counts
}

impl Verifier<'_> {
    /// Accepts a patch that a model wrote, or says why not. It may add checks, but no other behaviour.
    pub fn verify_foreign(&self, candidate: &Candidate, edits: Vec<Edit>) -> Result<Fix, String> {
        let before = self.program.target();
        for edit in &edits {
            let code = String::from_utf8_lossy(&crate::syntax::blank_literals(&edit.text, before.dialect.language))
                .into_owned();
            let called = code
                .split('(')
                .rev()
                .skip(1)
                .filter_map(|head| identifiers(head).last().filter(|name| head.ends_with(name)));
            let names = &before.dialect.names;
            let is_known = |name: &&str| {
                mentions(&before.file.text, name)
                    || before.dialect.has_contract(name)
                    || name.ends_with("Error")
                    || names.failures.has(name)
                    || HARMLESS_CALLS.split(' ').any(|harmless| harmless == *name)
            };
            if let Some(name) = called.into_iter().find(|name| !is_known(name)) {
                return Err(format!("it calls `{name}`, which the file does not use"));
            }
        }
        let function = before.position_of(candidate.finding.function_span).ok_or("it is not in a function")?;
        let mut trial = Trial { candidate, function, attempt: Attempt::new(edits) };
        self.admit(&trial)?;
        safety::examine(self, std::slice::from_mut(&mut trial));
        self.verify(&[&trial]).remove(0)
    }

    /// The tests that need no parse.
    pub(super) fn admit(&self, trial: &Trial) -> Result<(), String> {
        let (unit, edits) = (self.program.target(), &trial.attempt.edits);
        let (file, extent) = (&unit.file, unit.file.whole_lines(trial.candidate.finding.function_span));
        let splits_pragma = |edit: &Edit| {
            let is_new_line = edit.span.is_empty() && edit.text.ends_with('\n');
            is_new_line && unit.dialect.language == Language::Cpp && follows_pragma(file, edit.span.start, "")
        };
        Err(match () {
            () if edits.iter().any(|edit| !extent.contains(edit.span)) => "it changes code outside the function",
            () if edits.iter().all(|edit| file.inserted_text(edit) == file.slice(edit.span)) => "it changes nothing",
            () if edits.iter().any(|edit| !file.can_hold(&edit.text)) => {
                "it has characters that the file's encoding cannot hold"
            }
            () if edits.iter().any(splits_pragma) => "it stands between a pragma and its statement",
            () => return Ok(()),
        }
        .into())
    }

    /// The outcome of each trial. Those that cannot affect each other share one parse and one analysis.
    pub(super) fn verify(&self, trials: &[&Trial]) -> Vec<Result<Fix, String>> {
        let (mut batches, mut outcomes) = (apart(trials), vec![Ok(()); trials.len()]);
        while let Some(batch) = batches.pop() {
            let verdicts = self.verify_together(&batch.iter().map(|index| trials[*index]).collect::<Vec<_>>());
            let mut halves = [vec![], vec![]];
            for (index, verdict) in batch.into_iter().zip(verdicts) {
                match verdict {
                    Some(outcome) => outcomes[index] = outcome,
                    None => halves[usize::from(halves[0].len() > halves[1].len())].push(index),
                }
            }
            batches.extend(halves.into_iter().filter(|half| !half.is_empty()));
        }
        trials.iter().zip(outcomes).map(|(trial, outcome)| outcome.map(|()| self.fix(trial))).collect()
    }

    fn fix(&self, trial: &Trial) -> Fix {
        let edits = trial.attempt.edits.clone();
        let diff = self.program.target().file.diff(&edits);
        let mut fix = Fix { diff, edits, checked: true, verified: vec![], caveat: None, by_model: false };
        match trial.candidate.caveat.or(trial.attempt.caveat) {
            Some(caveat) => fix.demote(caveat),
            None => fix.verified.push(Verification::Proof),
        }
        fix
    }

    /// `None` for a trial that shares a fault with others, so that it is not known whose it is.
    fn verify_together(&self, trials: &[&Trial]) -> Vec<Option<Result<(), String>>> {
        let mut edits: Vec<Edit> = trials.iter().flat_map(|trial| trial.attempt.edits.clone()).collect();
        edits.sort_by(|a, b| (a.span, &a.text).cmp(&(b.span, &b.text)));
        edits.dedup();
        let Some(patched) = Patched::new(self.program, &edits) else {
            return vec![(trials.len() == 1).then(|| Err("it does not parse".into())); trials.len()];
        };
        let mut sharers = BTreeMap::<usize, usize>::new();
        trials.iter().for_each(|trial| *sharers.entry(trial.function).or_default() += 1);
        let (before, after) = (self.program.target(), patched.program.target());
        let place = |site: &Location| match site.file.path == before.file.path {
            true => patched.place_of(site.span),
            false => Span::new(site.span.start, site.span.start),
        };
        let uses = trials.iter().filter_map(|trial| trial.candidate.use_site.as_ref()).map(place);
        let starts: FxHashSet<usize> = uses.flat_map(|place| place.start..=place.end).collect();
        let focus: FxHashSet<usize> = sharers.keys().map(|position| patched.callable(*position).key()).collect();
        let is_patched = |callable: Callable| focus.contains(&callable.key());
        let Analysis { candidates, mut proven, .. } =
            analyse_for(&patched.program, Scope::of(&is_patched), &|_, at| starts.contains(&at.span.start));
        proven.sort_by_key(|(_, at)| at.span.start);
        let (old, new) = (counts(in_functions(before, self.known)), counts(in_functions(after, &candidates)));
        let mut faults: BTreeMap<usize, String> =
            sharers.keys().filter_map(|position| Some((*position, patched.flaw(*position)?))).collect();
        for (function, finding) in in_functions(after, &candidates) {
            let key = (function, finding.rule, &*finding.predicate);
            // A new check is one more that its siblings and peers may lack, through no fault of the patch.
            if new.get(&key) > old.get(&key) && !finding.evidence.contains(&Evidence::Peer) {
                faults.entry(function).or_insert_with(|| format!("it brings a new finding: {}", finding.message));
            }
        }
        let outcome = |trial: &Trial| {
            let finding = &trial.candidate.finding;
            let key = (trial.function, finding.rule, &*finding.predicate);
            if new.get(&key) >= old.get(&key).or(Some(&1)) {
                let needed = finding.condition.as_ref().map(|condition| format!(": `{condition}` must hold"));
                let mut left =
                    in_functions(after, &candidates).filter(|(at, it)| (*at, it.rule, &*it.predicate) == key);
                let example = left.find_map(|(_, it)| it.example.as_ref()).map(|it| format!(", and {it} gets through"));
                return Err(format!(
                    "the finding is still there{}",
                    needed.into_iter().chain(example).collect::<String>()
                ));
            }
            if let Some((condition, offset)) = &trial.candidate.claim {
                return enforces(&patched, trial.function, condition, *offset);
            }
            if finding.rule == removed::RULE.id {
                let version = Version { program: &patched.program, callable: patched.callable(trial.function) };
                return self.restores(finding, version);
            }
            // An assertion that became a check is no longer a use.
            let is_replaced = |site: &Location| trial.attempt.is_harmless && !place(site).is_empty();
            let is_proven = |site: &Location| {
                let now = place(site);
                let later = &proven[proven.partition_point(|(_, at)| at.span.start < now.start)..];
                let mut here = later.iter().take_while(|(_, at)| at.span.start <= now.end);
                here.any(|(rule, at)| *rule == finding.rule && at.file.path == site.file.path)
            };
            match trial.candidate.use_site.iter().all(|site| is_replaced(site) || is_proven(site)) {
                true => Ok(()),
                false => Err("the use is not proven safe with it, or can no longer be reached".into()),
            }
        };
        let verdict = |trial: &&Trial| match faults.get(&trial.function) {
            Some(fault) => (sharers[&trial.function] == 1).then(|| Err(fault.clone())),
            None => Some(outcome(trial)),
        };
        trials.iter().map(verdict).collect()
    }

    fn restores(&self, finding: &Finding, patched: Version) -> Result<(), String> {
        let program = self.previous.ok_or("the old version is not at hand")?;
        let namesakes = program.target().callables().filter(|callable| callable.function.full_name == finding.function);
        let mut olds =
            namesakes.filter(|old| finding.related.iter().any(|related| old.function.span.contains(related.at.span)));
        let old = Version { program, callable: olds.next().ok_or("the old version is not at hand")? };
        if !can_return(patched.program, patched.callable) {
            return Err("the function rejects every input with it".into());
        }
        match removed::compare(old, patched, ["", ""])
            .candidates
            .iter()
            .any(|candidate| candidate.finding.is_same_bug(finding))
        {
            true => Err("the old condition is still not enforced".into()),
            false => Ok(()),
        }
    }
}

/// Whether the patched function enforces a claim that was made at `offset` of the unpatched one, and can still return.
fn enforces(patched: &Patched, function: usize, condition: &str, offset: usize) -> Result<(), String> {
    let (program, callable, now) =
        (&patched.program, patched.callable(function), patched.place_of(Span::new(offset, offset + 1)));
    let proposal = Proposal::new(condition, now.end.saturating_sub(2).max(now.start), program.dialect().language)?;
    match proposal.verdict_within(program, callable)? {
        _ if !can_return(program, callable) => Err("the function rejects every input with it".into()),
        verdict if verdict.is_enforced() => Ok(()),
        verdict => Err(format!("`{condition}` is still {verdict}")),
    }
}

/// Each finding with the position of its function.
fn in_functions<'f>(unit: &'f Unit, candidates: &'f [Candidate]) -> impl Iterator<Item = (usize, &'f Finding)> {
    candidates.iter().filter_map(|it| Some((unit.position_of(it.finding.function_span)?, &it.finding)))
}

/// Sorts the trials into batches in which no two overlap, and as a rule no two are about one value of one function.
fn apart(trials: &[&Trial]) -> Vec<Vec<usize>> {
    let (mut batches, mut earlier) = (Vec::<Vec<usize>>::new(), FxHashMap::<_, usize>::default());
    for (index, trial) in trials.iter().enumerate() {
        let count = earlier.entry((trial.function, trial.candidate.finding.subjects.first())).or_default();
        let clashes = |other: &usize| {
            let mut pairs =
                trials[*other].attempt.edits.iter().flat_map(|a| trial.attempt.edits.iter().map(move |b| (a, b)));
            pairs.any(|(a, b)| a != b && a.overlaps(b))
        };
        let is_free = |at: &usize| batches.get(*at).is_none_or(|batch| !batch.iter().any(clashes));
        let at = (*count % MAX_APART..=batches.len()).find(is_free).unwrap_or(batches.len());
        batches.resize(batches.len().max(at + 1), vec![]);
        batches[at].push(index);
        *count += 1;
    }
    batches
}
