//! The agents on mined fixes: what do a model's claims add to the analysis, and are its patches right?

use std::fmt::Write;
use std::sync::Arc;

use serde_json::{Value, json};

use super::causes::Wanted;
use super::fixes::trees;
use super::pairs::surplus;
use super::upstream::rejects_what_upstream_does;
use super::{Clones, Library, Scored, Share, brief};
use crate::agents::Agents;
use crate::base::error::{Error, Result};
use crate::base::finding::{Confidence, Finding};
use crate::base::runtime::{block_on, blocking};
use crate::change::tree::Tree;
use crate::history::FixPair;
use crate::report::json::finding;
use crate::review::{Review, Reviewer, Subject};
use crate::workspace::Workspace;

/// The matching findings before a fix and after it, at every confidence.
struct Sides([Vec<Finding>; 2]);

impl Sides {
    fn from(&self, level: Confidence) -> [Vec<Finding>; 2] {
        self.0.clone().map(|side| side.into_iter().filter(|finding| finding.confidence >= level).collect())
    }

    fn is_caught(&self, level: Confidence) -> bool {
        let [before, after] = self.from(level);
        !surplus(&before, &after).is_empty()
    }

    fn is_still_flagged(&self, level: Confidence) -> bool {
        !self.from(level)[1].is_empty()
    }
}

struct Outcome<'a> {
    pair: &'a FixPair,
    alone: Sides,
    assisted: Sides,
    /// For a case that is caught: its matching findings with their patches, and whether each is right.
    patched: Vec<(Finding, bool)>,
    unanswered: Vec<String>,
}

/// Reviews the function of `pair` on the lines of one side. Returns the review, with only the matching findings.
async fn review(
    reviewer: &mut Reviewer,
    agents: Option<&Agents>,
    pair: &FixPair,
    tree: &Arc<dyn Tree>,
    lines: (usize, usize),
) -> Result<Review> {
    reviewer.only_lines = Some(lines.0..=lines.1);
    let subject = Subject::Files { tree: tree.clone(), paths: vec![pair.path.clone()] };
    let mut review = match agents {
        Some(agents) => reviewer.review_with_agents(agents, subject).await?,
        None => blocking(|| reviewer.review(subject))?,
    };
    let wanted = Wanted { subjects: &pair.subjects, property: pair.property };
    review.findings.retain(|finding| wanted.matches(finding) && (lines.0..=lines.1).contains(&finding.at.line()));
    Ok(review)
}

async fn score<'a>(
    pair: &'a FixPair,
    library: &Library,
    agents: &Agents,
    workspace: &Workspace,
    level: Confidence,
) -> Result<Outcome<'a>> {
    let [old, new] = trees(&library.repo, &pair.fix)?;
    let reviewer = || -> Result<Reviewer> {
        Ok(Reviewer {
            only_detects: true,
            workspace: workspace.clone(),
            ..library.reviewer_before(Confidence::Low, &pair.fix)?
        })
    };
    let (mut of_old, mut of_new, mut unanswered, mut sides) = (reviewer()?, reviewer()?, vec![], vec![]);
    for agents in [None, Some(agents)] {
        let before = review(&mut of_old, agents, pair, &old, pair.before);
        let after = review(&mut of_new, agents, pair, &new, pair.after);
        let (before, after) = futures::try_join!(before, after)?;
        unanswered.extend([&before, &after].into_iter().flat_map(super::unanswered));
        sides.push(Sides([before.findings, after.findings]));
    }
    let (assisted, alone, mut patched) = (sides.remove(1), sides.remove(0), vec![]);
    if assisted.is_caught(level) {
        // The replies of detection come from the cache this time.
        (of_old.only_detects, of_old.min_confidence) = (false, level);
        let whole = review(&mut of_old, Some(agents), pair, &old, pair.before).await?;
        unanswered.extend(super::unanswered(&whole));
        let [before, after] = [old, new].map(|tree| of_old.snapshot(tree));
        for finding in whole.findings {
            let is_right = blocking(|| rejects_what_upstream_does(pair, &finding, &before, &after)).unwrap_or(false);
            patched.push((finding, is_right));
        }
    }
    Ok(Outcome { pair, alone, assisted, patched, unanswered })
}

pub fn run(pairs: &[FixPair], clones: &Clones, level: Confidence) -> Result<Scored> {
    let agents = clones.agents.as_deref().ok_or_else(|| Error::new("eval agents needs a model", "pass --model"))?;
    let (libraries, workspace) = (clones.open_all(pairs.iter().map(|pair| pair.repo.as_str()))?, Workspace::default());
    let tasks =
        pairs.iter().map(|pair| score(pair, &libraries[pair.repo.as_str()], agents, &workspace, level)).collect();
    let outcomes = block_on(agents.join_all(tasks))?.into_iter().collect::<Result<Vec<Outcome>>>()?;
    let (mut text, mut json) = (String::new(), json!({}));
    for Outcome { pair, assisted, .. } in &outcomes {
        let verdict = if assisted.is_caught(level) { "caught" } else { "missed" };
        let _ = writeln!(
            text,
            "{verdict}: {} {:.10} {} ({} of {})",
            pair.repo,
            pair.fix,
            pair.function,
            pair.property,
            pair.subjects.join(", ")
        );
        text.extend(assisted.0[0].iter().map(|finding| format!("    {}\n", brief(finding))));
    }
    let caught = || outcomes.iter().filter(|outcome| outcome.assisted.is_caught(level));
    let has_patch = |test: &dyn Fn(&Finding, bool) -> bool| {
        Share::of(caught(), |it| it.patched.iter().any(|(finding, is_right)| test(finding, *is_right)))
    };
    let totals = [
        ("caught_by_analysis", Share::of(&outcomes, |it| it.alone.is_caught(level))),
        ("caught", Share::of(&outcomes, |it| it.assisted.is_caught(level))),
        ("still_flagged", Share::of(&outcomes, |it| it.assisted.is_still_flagged(level))),
        ("caught_at_low", Share::of(&outcomes, |it| it.assisted.is_caught(Confidence::Low))),
        ("still_flagged_at_low", Share::of(&outcomes, |it| it.assisted.is_still_flagged(Confidence::Low))),
        ("verified_patch", has_patch(&|finding, _| finding.fix.is_some())),
        ("right_patch", has_patch(&|_, is_right| is_right)),
        (
            "right_and_checked",
            has_patch(&|finding, is_right| is_right && finding.fix.as_ref().is_some_and(|fix| fix.checked)),
        ),
    ];
    text.push('\n');
    for (name, share) in totals {
        let _ = writeln!(text, "  {:21} {share}", name.replace('_', " "));
        json[name] = share.json();
    }
    let list = |findings: &[Finding]| findings.iter().map(|each| finding(each, false)).collect::<Value>();
    let result = |Outcome { pair, assisted, patched, .. }: &Outcome| {
        let patched: Value = patched
            .iter()
            .map(|(each, is_right)| json!({"finding": finding(each, false), "right": is_right}))
            .collect();
        json!({"case": pair, "caught": assisted.is_caught(level), "before": list(&assisted.0[0]), "after": list(&assisted.0[1]), "patched": patched})
    };
    json["results"] = outcomes.iter().map(result).collect();
    Ok(Scored { text, json, unanswered: outcomes.iter().flat_map(|outcome| outcome.unanswered.clone()).collect() })
}
