//! The detection agent: reviews the analysis's findings in one function, and proposes claims of its own.

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::briefing::{Briefing, finding_data, precedent_data};
use super::claims::{Claim, Hearing, Ruling};
use super::prompts::Question;
use super::schema::{list, object, one_of, text, words};
use super::tools::{JUDGE, Request, Toolbox};
use super::{Agents, Answer, Strategy, Unanswered};
use crate::base::finding::{Confidence, DroppedClaim, Origin, Precedent, Property, Violation};
use crate::base::runtime::blocking;
use crate::base::source::{one_line, shorten};
use crate::rules::Candidate;

const MAX_CLAIMS: usize = 3;
const MAX_REQUESTS: usize = 4;
const ROUNDS: usize = 3;

#[derive(Deserialize)]
struct Fields {
    #[serde(default)]
    requests: Vec<Request>,
    #[serde(default)]
    verdicts: Vec<Verdict>,
    bugs: Option<Vec<Claim>>,
}

/// It has claims, requests for tools, or both.
#[derive(Deserialize)]
#[serde(try_from = "Fields")]
struct Reply(Fields);

impl TryFrom<Fields> for Reply {
    type Error = &'static str;

    fn try_from(fields: Fields) -> Result<Self, Self::Error> {
        if fields.bugs.is_none() && fields.requests.is_empty() { Err("missing field `bugs`") } else { Ok(Self(fields)) }
    }
}

#[derive(Deserialize)]
struct Verdict {
    number: usize,
    real: bool,
    reason: String,
}

/// One function to review, with the analysis's open findings in it.
pub struct Task<'a> {
    pub briefing: Briefing<'a>,
    pub toolbox: Toolbox<'a>,
    pub candidates: Vec<Candidate>,
    pub shots: Vec<Precedent>,
}

pub struct Detected {
    /// The analysis's findings with the model's verdicts applied, and then the claims that stand.
    pub candidates: Vec<Candidate>,
    pub dropped: Vec<DroppedClaim>,
}

/// By line and condition.
type Rulings = FxHashMap<(usize, String), Ruling>;

impl Agents {
    /// The size of a task's first prompt.
    pub fn opening_tokens(&self, task: &Task) -> usize {
        self.prompts
            .fit(self.question(task, &[], 1), self.chat.max_prompt_tokens)
            .map_or(0, |(prompt, _)| prompt.tokens())
    }

    pub async fn detect(&self, task: &Task<'_>) -> Answer<Detected> {
        let (hearing, mut rulings, mut results) =
            (Hearing::new(&task.briefing, task.toolbox), Rulings::default(), vec![]);
        let mut verdicts = vec![];
        for round in 1..=ROUNDS {
            let Reply(Fields { mut requests, verdicts: latest, bugs }) =
                self.ask(self.question(task, &results, round)).await?;
            let mut claims = bugs;
            claims.iter_mut().for_each(|claims| claims.truncate(MAX_CLAIMS));
            requests.truncate(if round < ROUNDS { MAX_REQUESTS } else { 0 });
            verdicts = if latest.is_empty() { verdicts } else { latest };
            let has_news = blocking(|| {
                let answer = |request: &Request| match request.tool == JUDGE.name {
                    true => hearing.judge(&request.argument),
                    false => task.toolbox.answer(&task.briefing, request),
                };
                results.extend(
                    requests
                        .iter()
                        .map(|it| format!("{} {}\n{}", shorten(&it.tool, 20), shorten(&it.argument, 400), answer(it))),
                );
                hear(&hearing, claims.as_deref().unwrap_or_default(), &mut rulings, &mut results)
                    || !requests.is_empty()
            });
            if let Some(claims) = claims.filter(|_| !has_news || round == ROUNDS) {
                return conclude(task, &hearing, &verdicts, &claims, &rulings);
            }
        }
        Err(Unanswered(format!("it only asked for tools in all {ROUNDS} rounds")))
    }

    fn question(&self, task: &Task, results: &[String], round: usize) -> Question {
        let evidence = |(index, candidate): (usize, &Candidate)| json!({"number": index + 1, "finding": finding_data(&candidate.finding)});
        let tools = task.toolbox.tools();
        let data = task.briefing.data(json!({
            "evidence": task.candidates.iter().enumerate().map(evidence).collect::<Vec<_>>(),
            "step_by_step": self.strategy == Strategy::Cot,
            "precedents": precedent_data(&task.shots),
            "properties": words::<Property>().join(", "),
            "violations": words::<Violation>().join(", "),
            "tools": tools,
            "results": results,
            "is_last_round": round == ROUNDS,
        }));
        let schema = self.detection_schema(&tools.iter().map(|tool| tool.name).collect::<Vec<_>>());
        // An overriding template may not show the results, and each round must have its own cached reply.
        Question { tools, run: round as u32, ..Question::new("detect", data, schema) }
    }

    /// It is the same for every function, so that a provider can cache it with the start of the prompt.
    fn detection_schema(&self, tools: &[&str]) -> Value {
        let number = json!({"type": "integer"});
        let verdict = object(json!({"number": number, "reason": text(300), "real": {"type": "boolean"}}));
        let claim = object(json!({
            "line": number, "condition": text(300), "violation": one_of::<Violation>(), "summary": text(200),
            "harm": text(300), "call": text(400),
        }));
        let request = object(json!({"tool": {"type": "string", "enum": tools}, "argument": text(2000)}));
        let mut fields = if self.strategy == Strategy::Cot { json!({"reasoning": text(1500)}) } else { json!({}) };
        fields["requests"] = list(request, MAX_REQUESTS);
        fields["verdicts"] = json!({"type": "array", "items": verdict});
        fields["bugs"] = list(claim, MAX_CLAIMS);
        object(fields)
    }
}

/// Has the new claims judged. Returns whether a ruling gives the model cause to revise.
fn hear(hearing: &Hearing, claims: &[Claim], rulings: &mut Rulings, results: &mut Vec<String>) -> bool {
    let mut has_news = false;
    for (claim, condition) in claims.iter().filter_map(|claim| Some((claim, claim.condition.as_ref()?))) {
        let ruling = hearing.rule(claim, condition);
        let result = format!("your claim at line {}, `{}`: {}", claim.line, shorten(condition, 300), ruling.words);
        if !results.contains(&result) {
            has_news |= !ruling.is_settled;
            results.push(result);
        }
        rulings.insert((claim.line, condition.clone()), ruling);
    }
    has_news
}

fn conclude(
    task: &Task,
    hearing: &Hearing,
    verdicts: &[Verdict],
    claims: &[Claim],
    rulings: &Rulings,
) -> Answer<Detected> {
    let mut candidates = task.candidates.clone();
    for verdict in verdicts {
        let candidate = verdict.number.checked_sub(1).and_then(|index| candidates.get_mut(index));
        let unshown = || Unanswered(format!("it judged finding {}, which it was not shown", verdict.number));
        apply_verdict(candidate.ok_or_else(unshown)?, verdict.real, &verdict.reason);
    }
    for claim in claims {
        let found = match &claim.condition {
            Some(condition) => rulings[&(claim.line, condition.clone())].candidate.clone(),
            None => Some(hearing.take_on_trust(claim).map_err(Unanswered)?),
        };
        found.into_iter().for_each(|found| add(found, &mut candidates));
    }
    let path = &task.briefing.callable.unit.file.path;
    let refuted = rulings.iter().filter(|(_, ruling)| ruling.candidate.is_none());
    let mut dropped = Vec::from_iter(refuted.map(|((line, condition), ruling)| DroppedClaim {
        path: path.clone(),
        line: *line,
        condition: shorten(condition, 300),
        reason: ruling.words.clone(),
    }));
    dropped.sort();
    Ok(Detected { candidates, dropped })
}

/// A claim that repeats a finding of the analysis counts as agreement with it.
fn add(mut found: Candidate, candidates: &mut Vec<Candidate>) {
    let new = &mut found.finding;
    new.predicate = format!("{} {}", new.subjects.first().map_or("", String::as_str), new.property);
    new.ordinal = candidates.iter().filter(|known| known.finding.is_same_bug(new)).count();
    let is_same = |known: &&mut Candidate| {
        let known = &known.finding;
        let is_about_it =
            new.subjects.iter().all(|name| known.subjects.contains(name)) && known.property.is_akin(new.property);
        if known.origin == Origin::Model {
            known.condition == new.condition && is_about_it
        } else {
            is_about_it && !new.is_confirmed()
        }
    };
    match candidates.iter_mut().find(is_same) {
        Some(known) => apply_verdict(known, true, &new.message),
        None => candidates.push(found),
    }
}

/// Raises or lowers the finding's confidence by one step, at most once, and never to high.
fn apply_verdict(candidate: &mut Candidate, is_real: bool, reason: &str) {
    let finding = &mut candidate.finding;
    if finding.origin != Origin::Analysis || finding.doubted_from.is_some() {
        return;
    }
    let (before, reason) = (finding.confidence, shorten(&one_line(reason), 300));
    if is_real {
        (finding.origin, finding.confidence) = (Origin::Both, before.max(Confidence::Medium));
        finding.raised_from = Some(before).filter(|before| *before < finding.confidence);
    } else {
        (finding.doubted_from, finding.confidence) = (Some(before), before.lower());
    }
    let moved = if finding.confidence == before {
        String::new()
    } else {
        format!(", so confidence went from {before} to {}", finding.confidence)
    };
    finding.notes.push(format!("the model {}{moved}. It says: {reason}", if is_real { "agrees" } else { "disagrees" }));
}
