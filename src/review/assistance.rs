//! The stages that follow the analysis: precedents from the index, and the agents.

use super::case::Case;
use super::outcome::Review;
use crate::agents::{Agents, Briefing, Strategy, Unanswered};
use crate::base::finding::{Finding, Precedent, Skipped, Status};
use crate::base::runtime::blocking;
use crate::base::source::Span;
use crate::index::{Query, Retriever};
use crate::rules::Candidate;

const PRECEDENTS_SHOWN: usize = 2;
const SHOTS: usize = 2;
pub const UNANSWERED: &str = "gave no usable answer";

/// Precedents for each query. A search that fails turns them off, and the review says why.
fn retrieve(retriever: Option<&Retriever>, queries: &[Query], review: &mut Review) -> Vec<Vec<Precedent>> {
    let found = retriever.filter(|_| !queries.is_empty()).map(|retriever| retriever.search(queries));
    if let Some(Err(error)) = &found {
        review.note(format!("precedents are off: {}", error.one_line()));
    }
    found.and_then(Result::ok).unwrap_or_else(|| vec![vec![]; queries.len()])
}

fn query(case: &Case, text: String, top: usize) -> Query {
    Query {
        text,
        top,
        fixes_only: true,
        near_only: true,
        about: None,
        before: None,
        except_commit: case.commit.as_ref().map(|commit| commit.id.clone()),
    }
}

/// The finding in the form of an indexed change: what is wrong, and where. The patch is left out,
/// since its macro would match every check in the index.
fn as_change(finding: &Finding) -> String {
    let headline = if finding.root_cause_by_model { &finding.root_cause } else { &finding.message };
    format!("{headline}\n{}", finding.at.text())
}

pub fn cite_precedents(retriever: Option<&Retriever>, cases: &mut [Case], review: &mut Review) {
    let queries = |case: &Case| {
        case.candidates
            .iter()
            .map(|candidate| Query {
                about: Some(candidate.finding.property)
                    .filter(|_| candidate.use_site.is_some() || candidate.finding.root_cause_by_model),
                ..query(case, as_change(&candidate.finding), PRECEDENTS_SHOWN)
            })
            .collect::<Vec<_>>()
    };
    let found = retrieve(retriever, &cases.iter().flat_map(queries).collect::<Vec<_>>(), review);
    for (candidate, precedents) in cases.iter_mut().flat_map(|case| &mut case.candidates).zip(found) {
        let cited = &mut candidate.finding.precedents;
        cited.extend(
            precedents.into_iter().filter(|new| cited.iter().all(|old| old.commit != new.commit)).collect::<Vec<_>>(),
        );
    }
}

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
    review.skipped.push(Skipped {
        path: file.path.clone(),
        line: Some(file.line(function.span.start)),
        reason,
        incomplete: true,
    });
}

pub async fn detect(agents: &Agents, retriever: Option<&Retriever>, cases: &mut [Case], review: &mut Review) {
    let mut tasks: Vec<(usize, Briefing)> = vec![];
    for (index, case) in cases.iter().enumerate() {
        let open = case
            .candidates
            .iter()
            .filter(|candidate| candidate.finding.status != Status::Fixed)
            .map(|candidate| candidate.finding.function_span);
        let mut functions: Vec<Span> = case.functions.iter().copied().chain(open).collect();
        functions.sort();
        functions.dedup();
        let is_code =
            |briefing: &Briefing| !case.program.dialect().names.registrars.has(&briefing.callable.function.name);
        tasks.extend(
            functions.into_iter().filter_map(|function| Some((index, briefing(case, function).filter(is_code)?))),
        );
    }
    let wants_shots = agents.strategy == Strategy::FewShot;
    let queries: Vec<Query> =
        tasks.iter().map(|(index, briefing)| query(&cases[*index], briefing.change_or_text(), SHOTS)).collect();
    let mut shots = blocking(|| retrieve(retriever.filter(|_| wants_shots), &queries, review));
    for shots in shots.iter_mut().filter(|shots| wants_shots && shots.is_empty()) {
        review.note("few-shot detection used fixed examples where the index gave none".to_owned());
        *shots = crate::index::fixed_examples(SHOTS);
    }
    let is_open_in = |function: Span, candidate: &Candidate| {
        candidate.finding.function_span == function && candidate.finding.status != Status::Fixed
    };
    let requests = Vec::from_iter(tasks.iter().zip(&shots).map(|((index, briefing), shots)| {
        let evidence =
            cases[*index].candidates.iter().filter(|candidate| is_open_in(briefing.callable.function.span, candidate));
        agents.detect(briefing, evidence.cloned().collect(), shots)
    }));
    let answers = agents.join_all(requests).await;
    let mut revised = vec![];
    for ((index, briefing), answer) in tasks.iter().zip(answers) {
        match answer {
            Ok(candidates) => revised.push((*index, briefing.callable.function.span, candidates)),
            Err(why) => unanswered(briefing, "detection", why, review),
        }
    }
    for (index, function, candidates) in revised {
        let case = &mut cases[index];
        case.candidates.retain(|candidate| !is_open_in(function, candidate));
        case.candidates.extend(candidates);
        case.candidates.sort_by_key(|candidate| candidate.finding.at.span);
    }
}

pub async fn explain_and_patch(
    agents: &Agents,
    retriever: Option<&Retriever>,
    cases: &mut [Case],
    review: &mut Review,
) {
    revise(agents, Reviser::RootCause, cases, review).await;
    blocking(|| cite_precedents(retriever, cases, review));
    revise(agents, Reviser::Patch, cases, review).await;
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

    async fn ask(
        self,
        agents: &Agents,
        case: &Case,
        briefing: &Briefing<'_>,
        candidate: &Candidate,
    ) -> Result<Finding, Unanswered> {
        match self {
            Self::RootCause => agents.explain(briefing, candidate).await,
            Self::Patch if case.is_fragment() => Ok(candidate.finding.clone()),
            Self::Patch => agents.patch(briefing, candidate, &case.verifier()).await,
        }
    }
}

/// Replaces each finding that is not fixed by the agent's version of it.
async fn revise(agents: &Agents, agent: Reviser, cases: &mut [Case], review: &mut Review) {
    let mut tasks = vec![];
    for (index, case) in cases.iter().enumerate() {
        let open =
            case.candidates.iter().enumerate().filter(|(_, candidate)| candidate.finding.status != Status::Fixed);
        tasks.extend(open.filter_map(|(position, candidate)| {
            Some((index, position, briefing(case, candidate.finding.function_span)?))
        }));
    }
    let requests = Vec::from_iter(tasks.iter().map(|(index, position, briefing)| {
        agent.ask(agents, &cases[*index], briefing, &cases[*index].candidates[*position])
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
