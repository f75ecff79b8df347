//! Runs the analysis on past versions of a finding's statement, to see when it stopped being safe.

use super::archive::{Archive, Place};
use super::suspects::Suspect;
use super::trail::{Step, Trail, follow, unchanged};
use crate::base::error::Result;
use crate::base::finding::Finding;
use crate::review::Reviewer;

/// The history of a statement is sampled at this many intervals, to see whether its use was ever proven safe.
const SAMPLED_INTERVALS: usize = 4;

pub struct FindingHistory<'a> {
    pub archive: &'a Archive,
    pub reviewer: &'a Reviewer,
    pub finding: &'a Finding,
}

impl FindingHistory<'_> {
    /// The finding's trail, and the step at which it stopped being proven, if it ever was.
    pub fn of(&self, suspect: &Suspect) -> Result<(Trail, Option<Step>)> {
        let (mut trail, mut unproven) = self.trace(suspect)?;
        // A merge is not to blame if one of its parents already lacked the check.
        while let Some(Step { place, statement }) =
            unproven.as_ref().map(|step| self.unproven_parent(step)).transpose()?.flatten()
        {
            let (earlier, found) = self.trace(&Suspect { place, statement, ..suspect.clone() })?;
            let Some(found) = found else { break };
            (trail, unproven) = (earlier, Some(found));
        }
        Ok((trail, unproven))
    }

    /// If `step` is a merge, the statement in a parent in which it was not proven safe either.
    fn unproven_parent(&self, step: &Step) -> Result<Option<Step>> {
        let parents = self.archive.repo.parents(step.place.commit)?;
        for commit in parents.iter().copied().filter(|_| parents.len() > 1) {
            let place = Place { commit, ..step.place.clone() };
            let earlier = unchanged(&self.archive.edits(&place, &step.place)?, step.statement)
                .map(|statement| Step { place, statement });
            if let Some(earlier) = earlier
                && !self.is_proven(&earlier)?
            {
                return Ok(Some(earlier));
            }
        }
        Ok(None)
    }

    /// Like `of`, but it follows only one parent of each merge.
    fn trace(&self, suspect: &Suspect) -> Result<(Trail, Option<Step>)> {
        let mut trail = follow(self.archive, suspect)?;
        while let Some((place, statement)) = self.same_finding_before(&trail)? {
            trail.append(follow(self.archive, &Suspect { place, statement, ..suspect.clone() })?);
        }
        self.last_proven(&trail).map(|unproven| (trail, unproven))
    }

    /// Where the function had the same finding before the trail's last commit, in a statement too different for the
    /// trail to follow.
    fn same_finding_before(&self, trail: &Trail) -> Result<Option<(Place, usize)>> {
        let Some(Step { place: Place { commit, path }, statement }) =
            trail.steps.last().filter(|_| trail.lost_check.is_none())
        else {
            return Ok(None);
        };
        let (parent, version) =
            (self.archive.repo.parents(*commit)?.first().copied(), self.archive.version(*commit, path)?);
        let before = parent.map(|parent| self.archive.version(parent, path)).transpose()?.flatten();
        let (Some(parent), Some(version), Some(before)) = (parent, version, before) else { return Ok(None) };
        let Some(old) = version.function_at(*statement).and_then(|function| before.namesake(function)) else {
            return Ok(None);
        };
        let (findings, _) = self.reviewer.analyse_at(
            self.archive.repo.tree(parent)?,
            path,
            before.code.span(old.element.statements.end - 1),
        )?;
        let is_same = |other: &Finding| {
            other.rule == self.finding.rule
                && (other.predicate == self.finding.predicate
                    || other.subjects.first() == self.finding.subjects.first())
        };
        let statement = findings.into_iter().find(is_same).and_then(|other| before.code.within(other.at.span).next());
        Ok(statement.map(|statement| (Place { commit: parent, path: path.clone() }, statement)))
    }

    fn is_proven(&self, step: &Step) -> Result<bool> {
        let Some(code) = self.archive.code(step.place.commit, &step.place.path)? else { return Ok(false) };
        let (findings, proven) = self.reviewer.analyse_at(
            self.archive.repo.tree(step.place.commit)?,
            &step.place.path,
            code.span(step.statement),
        )?;
        Ok(proven.contains(&self.finding.rule) && findings.iter().all(|other| other.rule != self.finding.rule))
    }

    /// The commit after which the use was no longer proven, if it once was. The check may have been in another file.
    fn last_proven(&self, trail: &Trail) -> Result<Option<Step>> {
        let (steps, mut open, mut proven) = (&trail.steps, None, None);
        let mut samples: Vec<usize> = (0..=SAMPLED_INTERVALS)
            .map(|part| part * (steps.len() - 1) / SAMPLED_INTERVALS)
            .chain(trail.lost_check.map(|at| at + 1))
            .collect();
        samples.sort_unstable();
        samples.dedup();
        for at in samples {
            if self.is_proven(&steps[at])? {
                proven = Some(at);
                break;
            }
            open = Some(at);
        }
        let Some(proven) = proven else { return Ok(None) };
        let (mut commits, repo) = (vec![], &self.archive.repo);
        // List every commit between the oldest unproven sample and the proven one, with the statement's place in each.
        for at in open.map_or(0, |open| open + 1)..=proven {
            let mut commit = if at == 0 { trail.start } else { steps[at - 1].place.commit };
            commits.extend((at > 0).then(|| steps[at - 1].clone()));
            let (own, blob) = (&steps[at], self.archive.blob(steps[at].place.commit, &steps[at].place.path));
            let step = |commit| Step { place: Place { commit, path: own.place.path.clone() }, ..own.clone() };
            commits.extend((at == 0 && commit != own.place.commit).then(|| step(commit)));
            while let Some(parent) = repo
                .parents(commit)?
                .into_iter()
                .find(|it| self.archive.blob(*it, &own.place.path) == blob && *it != own.place.commit)
                .filter(|_| commit != own.place.commit)
            {
                commits.push(step(parent));
                commit = parent;
            }
        }
        let last_open = commits.partition_point(|step| !self.is_proven(step).unwrap_or(false)).checked_sub(1);
        Ok(last_open
            .map(|at| commits.swap_remove(at))
            .filter(|step| !self.archive.ignored.contains(&step.place.commit)))
    }
}
