//! Makes one finding of those that a maintainer would mend together: those of one rule in one function, and
//! those that only pass the same input on to the same use.

use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::contents::Report;
use super::wording::plural;
use crate::base::finding::{Finding, Fix, Related, Status};
use crate::base::source::{SourceFile, Span};
use crate::repair::by_file;

/// A version of a file, a function with its overloads and its `_out` form, a status, and whether it was fixed.
type PatchKey = (*const SourceFile, String, Status, bool);

fn patch_key(finding: &Finding, is_applied: bool) -> Option<PatchKey> {
    let operator = finding.function.trim_end_matches("_out").to_owned();
    finding.group().map(|_| (Arc::as_ptr(&finding.at.file), operator, finding.status, is_applied))
}

impl Report {
    /// This comes after the baseline, the suppressions and `--fix`, which all know each finding by itself.
    pub fn group_findings(&mut self) {
        let patches = self.joint_patches();
        let function = |finding: &Finding| Some((Arc::as_ptr(&finding.at.file), finding.group()?));
        self.group(function, |lead, others| speak_for_all(lead, others, "in this function"));
        self.group(routes, speak_for_other_routes);
        for (index, lead) in self.review.findings.iter_mut().enumerate() {
            let key = patch_key(lead, self.applied.binary_search(&index).is_ok());
            let joint =
                key.filter(|_| lead.fix.as_ref().is_some_and(|fix| fix.checked)).and_then(|key| patches.get(&key));
            lead.fix = joint.cloned().or(lead.fix.take());
        }
    }

    /// Half a patch is not merged, so the findings of an operator share one, whatever their rule and confidence.
    fn joint_patches(&self) -> FxHashMap<PatchKey, Fix> {
        let (mut sets, applied) = (FxHashMap::<_, Vec<&Finding>>::default(), FxHashSet::from_iter(&self.applied));
        for (index, finding) in self.review.findings.iter().enumerate() {
            if let Some(key) = patch_key(finding, applied.contains(&index)) {
                sets.entry(key).or_default().push(finding);
            }
        }
        let is_split =
            |set: &[&Finding]| set.iter().any(|it| (it.confidence, it.group()) != (set[0].confidence, set[0].group()));
        sets.into_iter()
            .filter(|(_, set)| is_split(set))
            .filter_map(|(key, set)| Some((key, joint_fix(&set)?.0)))
            .collect()
    }

    /// For `probe`: the findings of one file are twins if their calls fail in the same way for the same reason.
    pub fn group_by_cause(&mut self) {
        let mut causes = FxHashMap::default();
        for failure in self.failures() {
            let way = failure.cause.split(" in ").next().filter(|_| !failure.is_silent()).unwrap_or(&failure.cause);
            // A bare signal says too little, so those failures must also share their place or their condition.
            let rest =
                (!way.contains(' ')).then(|| failure.condition.as_ref().map_or(&failure.cause, |it| &it.text).clone());
            causes.entry(failure.finding.clone()).or_insert((way.to_owned(), rest));
        }
        let cause = |finding: &Finding| {
            Some((finding.at.file.path.clone(), finding.property, causes.get(&Some(finding.fingerprint()))?.clone()))
        };
        self.group(cause, |lead, others| speak_for_all(lead, others, "with this cause"));
    }

    /// The first of the findings that have one `key` stays, and `merge` gives it the others.
    fn group<K: Hash + Eq>(&mut self, key: impl Fn(&Finding) -> Option<K>, merge: impl Fn(&mut Finding, Vec<Finding>)) {
        let (mut leads, mut applied) = (Vec::<(Finding, Vec<Finding>)>::new(), vec![]);
        let (mut places, mut is_applied) = (FxHashMap::default(), vec![false; self.review.findings.len()]);
        self.applied.iter().for_each(|index| is_applied[*index] = true);
        for (finding, is_applied) in std::mem::take(&mut self.review.findings).into_iter().zip(is_applied) {
            let state = (finding.status, finding.confidence, finding.confidence_without_model(), is_applied);
            let place = key(&finding).map_or(leads.len(), |key| *places.entry((key, state)).or_insert(leads.len()));
            match leads.get_mut(place) {
                Some((_, others)) => others.push(finding),
                None => {
                    applied.extend(is_applied.then_some(place));
                    leads.push((finding, vec![]));
                }
            }
        }
        for (mut lead, others) in leads {
            if !others.is_empty() {
                merge(&mut lead, others);
            }
            self.review.findings.push(lead);
        }
        self.applied = applied;
    }
}

/// What is unchecked, with where the input enters and where it is used.
type Route = (String, [(String, Span); 2]);

/// The routes of a group's findings, if all begin and end outside its function.
fn routes(lead: &Finding) -> Option<(&'static str, Option<String>, Vec<Route>)> {
    let route = |finding: &Finding| {
        let place = |note: &str| {
            let at = &finding.related.iter().find(|related| related.note == note)?.at;
            let is_own = at.file.path == finding.at.file.path && finding.function_span.contains(at.span);
            (!is_own).then(|| (at.file.path.clone(), at.span))
        };
        Some((finding.predicate.clone(), [place(Related::ENTRY)?, place(Related::USE)?]))
    };
    Some((
        lead.group()?.1,
        lead.commit.clone(),
        std::iter::once(lead).chain(&lead.also).map(route).collect::<Option<_>>()?,
    ))
}

/// A kernel is often compiled in dozens of files, each with a function that only calls it.
fn speak_for_other_routes(lead: &mut Finding, others: Vec<Finding>) {
    let note = format!("the input also gets there through {}", plural(others.len(), "other function"));
    lead.related.push(Related { at: others[0].at.clone(), note });
    lead.notes.extend(lead.fix.is_some().then(|| "the patch mends only the way through this function".to_owned()));
    for mut other in others {
        let members = std::mem::take(&mut other.also);
        lead.also.extend(std::iter::once(other).chain(members));
    }
}

fn speak_for_all(lead: &mut Finding, others: Vec<Finding>, scope: &str) {
    lead.also = others;
    if let Some((fix, covered)) = joint_fix(&std::iter::once(&*lead).chain(&lead.also).collect::<Vec<_>>()) {
        let all = lead.also.len() + 1;
        lead.notes.retain(|note| !note.starts_with("no patch"));
        lead.notes.extend((covered < all).then(|| format!("the patch mends {covered} of the {all} places")));
        lead.fix = Some(fix);
    }
    lead.message += &format!(" (and {} {scope})", plural(lead.also.len(), "more place"));
    for other in &lead.also {
        let new: Vec<String> = other.subjects.iter().filter(|name| !lead.subjects.contains(name)).cloned().collect();
        lead.subjects.extend(new);
        lead.related.push(Related { at: other.at.clone(), note: format!("also: {}", other.message) });
    }
}

/// The checked patches of a group as one, and how many findings it mends.
fn joint_fix(members: &[&Finding]) -> Option<(Fix, usize)> {
    let Some(joint) = by_file(members.iter().copied().enumerate()).pop() else {
        return members.iter().find_map(|member| Some((member.fix.clone()?, 1)));
    };
    let fixes: Vec<&Fix> = joint.findings.iter().filter_map(|index| members[*index].fix.as_ref()).collect();
    let mut verified = fixes[0].verified.clone();
    verified.retain(|test| fixes.iter().all(|fix| fix.verified.contains(test)));
    let (diff, by_model) = (joint.file.diff(&joint.edits), fixes.iter().any(|fix| fix.by_model));
    Some((Fix { edits: joint.edits, diff, checked: true, verified, caveat: None, by_model }, fixes.len()))
}
