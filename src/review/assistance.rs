//! The stages in which the agents work.

use super::case::Case;
use super::outcome::Review;
use super::reviewer::Reviewer;
use crate::agents::{Agents, Briefing, Strategy, Task, Toolbox, Unanswered};
use crate::base::finding::{Finding, Skipped, Status};
use crate::base::runtime::blocking;
use crate::base::source::Span;
use crate::program::Callable;
use crate::rules::Candidate;
use crate::workspace::Snapshot;

const SHOTS: usize = 2;
/// The cost is announced if the first prompts alone have more tokens than this.
const LARGE_TOKENS: usize = 100_000;
pub const UNANSWERED: &str = "gave no usable answer";

fn briefing(case: &Case, function: Span) -> Option<Briefing<'_>> {
    let callable = case.program.target().callables().find(|callable| callable.function.span == function)?;
    let message = case.commit.as_ref().map(|commit| commit.message.as_str());
    Some(Briefing {
        program: &case.program,
        previous: case.previous.as_ref(),
        callable,
        message,
        is_change: case.is_change,
    })
}

fn unanswered(briefing: &Briefing, agent: &str, why: Unanswered, review: &mut Review) {
    let (file, function) = (&briefing.callable.unit.file, briefing.callable.function);
    let reason = format!("the {agent} agent {UNANSWERED} for `{}`: {}", function.full_name, why.0);
    review.skipped.push(Skipped::at(file, function.span.start, reason, true));
}

/// Whether the function reads a parameter. Its object and a kernel's context count only beside another one, or in an
/// entry, since a method that takes nothing else has had its fields checked when they were set.
fn reads_an_input(case: &Case, Callable { unit, function }: Callable) -> bool {
    let is_read = |name: &str| function.mentions.iter().any(|mentioned| mentioned == name);
    let is_receiver =
        |name: &str| function.class.is_some() && ["self", "cls"].contains(&name) && function.params.len() == 1;
    unit.file.fragment_offset.is_some()
        || !case.program.dialect().names.registrars.has(&function.name)
            && function.params.iter().any(|param| is_read(&param.name) && !is_receiver(&param.name))
}

fn is_open_in(function: Span, candidate: &Candidate) -> bool {
    candidate.finding.function_span == function && candidate.finding.status != Status::Fixed
}

impl Reviewer {
    /// The functions of `case` that have a finding or read an input.
    fn tasks<'a>(&'a self, case: &'a Case, snapshot: Option<&'a Snapshot>, unasked: &mut usize) -> Vec<Task<'a>> {
        let open = case.candidates.iter().filter(|candidate| candidate.finding.status != Status::Fixed);
        let mut functions =
            Vec::from_iter(case.functions.iter().copied().chain(open.map(|it| it.finding.function_span)));
        functions.sort();
        functions.dedup();
        let toolbox = Toolbox {
            snapshot,
            retriever: self.retriever.as_deref(),
            known_fixes: &self.known_fixes,
            until: self.until.or(case.commit.as_ref().map(|commit| commit.time)),
            build: self.build.as_deref(),
        };
        let task = |function: Span| {
            let candidates =
                case.candidates.iter().filter(|candidate| is_open_in(function, candidate)).cloned().collect();
            Some(Task { briefing: briefing(case, function)?, toolbox, candidates, shots: vec![] })
        };
        let mut tasks: Vec<Task> = functions.into_iter().filter_map(task).collect();
        *unasked +=
            tasks.extract_if(.., |it| it.candidates.is_empty() && !reads_an_input(case, it.briefing.callable)).count();
        tasks
    }

    fn add_shots(&self, cases: &[Case], tasks: &mut [(usize, Task)], review: &mut Review) {
        let query = |(index, task): &(usize, Task)| self.query(&cases[*index], task.briefing.change_or_text(), SHOTS);
        let found = self.retrieve(&Vec::from_iter(tasks.iter().map(query)), review);
        for ((_, task), mut shots) in tasks.iter_mut().zip(found) {
            if shots.is_empty() {
                review.note("few-shot detection used fixed examples where the index gave none".to_owned());
                shots = crate::index::fixed_examples(SHOTS);
            }
            task.shots = shots;
        }
    }

    pub(super) async fn detect(
        &self,
        agents: &Agents,
        snapshot: Option<&Snapshot>,
        cases: &mut [Case],
        review: &mut Review,
    ) {
        let mut tasks: Vec<(usize, Task)> = vec![];
        for (index, case) in cases.iter().enumerate() {
            tasks.extend(self.tasks(case, snapshot, &mut review.unasked).into_iter().map(|task| (index, task)));
        }
        if agents.strategy == Strategy::FewShot {
            blocking(|| self.add_shots(cases, &mut tasks, review));
        }
        let tokens: usize = blocking(|| tasks.iter().map(|(_, task)| agents.opening_tokens(task)).sum());
        if tokens > LARGE_TOKENS && !agents.is_dry_run() {
            tracing::warn!(
                "asking the model about {} functions takes about {tokens} tokens of prompt, and its replies, revisions and patches take more; --token-budget sets a limit",
                tasks.len()
            );
        }
        let answers = agents.join_all(tasks.iter().map(|(_, task)| agents.detect(task)).collect()).await;
        let mut revised = vec![];
        for ((index, task), answer) in tasks.iter().zip(answers) {
            match answer {
                Ok(detected) => revised.push((*index, task.briefing.callable.function.span, detected)),
                Err(why) => unanswered(&task.briefing, "detection", why, review),
            }
        }
        for (index, function, mut detected) in revised {
            let case = &mut cases[index];
            let is_old =
                |it: &Candidate| it.claim.is_some() && it.finding.status == Status::Preexisting && case.is_change;
            detected.candidates.retain(|candidate| self.all_statuses || !is_old(candidate));
            case.candidates.retain(|candidate| !is_open_in(function, candidate));
            case.candidates.extend(detected.candidates);
            case.candidates.sort_by_key(|candidate| candidate.finding.at.span);
            review.dropped_claims.extend(detected.dropped);
        }
    }

    pub(super) async fn explain_and_patch(&self, agents: &Agents, cases: &mut [Case], review: &mut Review) {
        self.revise(agents, Reviser::RootCause, cases, review).await;
        blocking(|| self.cite_precedents(cases, review));
        self.revise(agents, Reviser::Patch, cases, review).await;
    }

    async fn ask(
        &self,
        agents: &Agents,
        agent: Reviser,
        case: &Case,
        briefing: &Briefing<'_>,
        candidate: &Candidate,
    ) -> Result<Finding, Unanswered> {
        match agent {
            Reviser::RootCause => agents.explain(briefing, candidate).await,
            Reviser::Patch if case.is_fragment() => Ok(candidate.finding.clone()),
            Reviser::Patch => agents.patch(briefing, candidate, &case.verifier(), self.build.as_deref()).await,
        }
    }

    /// Replaces each finding that is not fixed by the agent's version of it.
    async fn revise(&self, agents: &Agents, agent: Reviser, cases: &mut [Case], review: &mut Review) {
        let mut tasks = vec![];
        for (index, case) in cases.iter().enumerate() {
            let open =
                case.candidates.iter().enumerate().filter(|(_, candidate)| candidate.finding.status != Status::Fixed);
            tasks.extend(open.filter_map(|(position, candidate)| {
                Some((index, position, briefing(case, candidate.finding.function_span)?))
            }));
        }
        let requests = Vec::from_iter(tasks.iter().map(|(index, position, briefing)| {
            self.ask(agents, agent, &cases[*index], briefing, &cases[*index].candidates[*position])
        }));
        let answers = agents.join_all(requests).await;
        let mut revised = vec![];
        for ((index, position, briefing), answer) in tasks.iter().zip(answers) {
            match answer {
                Ok(finding) => revised.push((*index, *position, finding)),
                Err(why) => unanswered(briefing, agent.name(), why, review),
            }
        }
        for (index, position, finding) in revised {
            cases[index].candidates[position].finding = finding;
        }
    }
}

/// An agent that takes one finding and gives a better one.
#[derive(Clone, Copy)]
enum Reviser {
    RootCause,
    Patch,
}

impl Reviser {
    fn name(self) -> &'static str {
        match self {
            Self::RootCause => "root-cause",
            Self::Patch => "patch",
        }
    }
}
