//! The third question: the steps, each checked against the state so far.

use super::conversation::{About, Offer, Stage, Step};
use super::suggestions::suggestions;
use super::turn::Turn;
use super::walk::{Problem, Walk, listed};
use crate::base::error::{Error, Result};
use crate::intake::language::{Reading, Scope, read_step};
use crate::intake::model::{Proposal, Subject};
use crate::intake::script::Value;
use crate::reproduce::{Outcome, abbreviate};

const MAX_STEPS: usize = 60;
const NEXT: &str = "What did you do next?";

impl From<Proposal> for Step {
    fn from(Proposal { text, code }: Proposal) -> Self {
        Self { text, code, ..Self::default() }
    }
}

fn scope<'a>(turn: &Turn<'a>, walk: &Walk) -> Scope<'a> {
    let described = turn.conversation.steps.iter().zip(&walk.visits).filter(|(step, _)| step.text != step.code);
    let descriptions =
        described.flat_map(|(step, visit)| visit.effect.targets.iter().map(|name| (name.clone(), step.text.clone())));
    let (state, free) = (walk.state.clone(), walk.free.clone());
    let previous = walk.visits.last().map_or(String::new(), |visit| visit.card.code.clone());
    Scope { model: turn.model, subject: turn.subject(), state, free, descriptions: descriptions.collect(), previous }
}

fn read(turn: &Turn, walk: &Walk, text: &str) -> Reading {
    read_step(&scope(turn, walk), text)
}

/// A finished report is taken up again when its steps change.
fn reopen(turn: &mut Turn) {
    (turn.conversation.stage, turn.conversation.outcome) = (Stage::Steps, None);
}

pub fn hear(turn: &mut Turn, text: &str) -> Result<()> {
    let walk = turn.walk(&turn.conversation.steps);
    match read(turn, &walk, text) {
        Reading::Steps { steps, assumed, doubt: reason } => {
            let steps: Vec<Step> = steps.into_iter().map(Step::from).collect();
            match first_problem(turn, walk, &steps) {
                Some((_, problem @ Problem::Missing(_))) => wait(turn, text, &problem.sentence()),
                Some((at, problem)) => doubt(turn, steps, at, &problem.sentence()),
                None if let Some(reason) = reason => {
                    let last = steps.len() - 1;
                    doubt(turn, steps, last, &reason)
                }
                None => {
                    let assumed = if assumed.is_empty() {
                        String::new()
                    } else {
                        format!(" I assumed {}; edit the step if that is wrong.", listed(&assumed))
                    };
                    add_after_running(turn, steps, &assumed)?;
                }
            }
        }
        Reading::Needs(names) => {
            wait(turn, text, &format!("A step is missing before this one: the call also needs {}.", listed(&names)))
        }
        Reading::Unclear(_) if turn.is_out_of_tries(text) => {
            add(turn, vec![Step { text: text.to_owned(), ..Step::default() }])?;
            suggest(
                turn,
                &format!("I have recorded that step as you typed it, though it cannot be in the script. {NEXT}"),
            );
        }
        Reading::Unclear(why) => suggest(turn, &why),
    }
    Ok(())
}

fn first_problem(turn: &Turn, mut walk: Walk, steps: &[Step]) -> Option<(usize, Problem)> {
    let first = walk.visits.len();
    steps.iter().for_each(|step| _ = walk.take(turn.model, turn.subject(), step));
    walk.visits.into_iter().skip(first).enumerate().find_map(|(at, visit)| Some((at, visit.problem?)))
}

fn wait(turn: &mut Turn, text: &str, why: &str) {
    turn.conversation.waiting = Some(text.to_owned());
    suggest(turn, &format!("{why} How did you make it? I will keep this step until then."));
}

fn doubt(turn: &mut Turn, steps: Vec<Step>, at: usize, why: &str) {
    let mut walk = turn.walk(&[&turn.conversation.steps, &steps[..=at]].concat());
    let cards = walk.visits.pop().map(|visit| visit.card).into_iter().collect();
    turn.conversation.show(format!("{why} Say it again, or keep it if that is what you did."), cards);
    turn.conversation.offer = Some(Offer::Doubtful(steps));
}

fn add(turn: &mut Turn, steps: Vec<Step>) -> Result<()> {
    turn.conversation.steps.extend(steps);
    turn.conversation.tries.clear();
    reopen(turn);
    match turn.conversation.steps.len() > MAX_STEPS {
        true => Err(Error::new(
            format!("a report has at most {MAX_STEPS} steps"),
            "leave out those that the failure does not need",
        )),
        false => Ok(()),
    }
}

/// Where reading cannot tell what the steps make, they are run.
fn add_after_running(turn: &mut Turn, mut steps: Vec<Step>, remark: &str) -> Result<()> {
    let (first, all) = (turn.conversation.steps.len(), [&turn.conversation.steps[..], &steps].concat());
    let walk = turn.walk(&all);
    let is_unknown = |name: &String| walk.state.get(name) == Some(&Value::Unknown);
    let is_worth_it = all.len() <= MAX_STEPS
        && !walk.has_the_call()
        && walk.visits[first..].iter().any(|it| it.effect.targets.iter().any(is_unknown));
    if let Some(replay) = is_worth_it.then(|| turn.run(&all, false).ok()).flatten() {
        for ((step, visit), values) in
            steps.iter_mut().zip(&walk.visits[first..]).zip(replay.values.into_iter().skip(first))
        {
            step.seen = values.into_iter().filter(|(name, _)| visit.effect.targets.contains(name)).collect();
        }
        let message = abbreviate(&replay.message);
        if replay.outcome.is_crash() {
            add(turn, steps)?;
            turn.conversation.tell(format!(
                "I ran your steps, and step {} already fails: {message}. You can finish now.",
                replay.step + 1
            ));
            return Ok(());
        }
        if matches!(replay.outcome, Outcome::CleanError | Outcome::Broken) && (first..all.len()).contains(&replay.step)
        {
            doubt(turn, steps, replay.step - first, &format!("I ran this step, and it ends in an error. {message}."));
            return Ok(());
        }
    }
    let understood = match &steps[..] {
        [only] if only.code != only.text && !only.code.contains(['\n', '`']) => {
            format!("I read that as `{}`.", only.code)
        }
        [_] => "I have added that step.".to_owned(),
        _ => format!("I have added {} steps.", steps.len()),
    };
    add(turn, steps)?;
    go_on(turn, &(understood + remark))
}

/// Adds the step that was waiting, if it now has what it needs, and asks for the next.
fn go_on(turn: &mut Turn, news: &str) -> Result<()> {
    let walk = turn.walk(&turn.conversation.steps);
    if let Some(waiting) = turn.conversation.waiting.take().filter(|_| !walk.has_the_call()) {
        if let Reading::Steps { steps, .. } = read(turn, &walk, &waiting) {
            let steps: Vec<Step> = steps.into_iter().map(Step::from).collect();
            if first_problem(turn, walk, &steps).is_none() {
                add(turn, steps)?;
                suggest(turn, &format!("{news} The step that was waiting now follows it. {NEXT}"));
                return Ok(());
            }
        }
        turn.conversation.waiting = Some(waiting);
    }
    suggest(turn, &format!("{news} {NEXT}"));
    Ok(())
}

/// Says `news`, with the next steps along the likeliest path to the failure.
pub fn suggest(turn: &mut Turn, news: &str) {
    let mut walk = turn.walk(&turn.conversation.steps);
    if turn.conversation.about.is_none() {
        turn.conversation.about = last_operator(turn, &walk);
        walk = turn.walk(&turn.conversation.steps);
    }
    match turn.subject() {
        Some(subject) if walk.has_the_call() => {
            let news = news.trim_end_matches(NEXT).trim_end();
            turn.conversation.tell(format!(
                "{news} Your steps now reach `{}`. Choose Finish, or add more steps.",
                subject.operator.title()
            ));
        }
        Some(subject) => {
            let (steps, now) = (suggestions(&scope(turn, &walk), subject), walk.state.clone());
            let card = |step: &Step| {
                if step.is_alternative {
                    walk.state = now.clone();
                }
                walk.take(turn.model, Some(subject), step).card.clone()
            };
            let cards = steps.iter().map(card).collect();
            turn.conversation.show(format!("{news} You can also pick any of these that you did."), cards);
            turn.conversation.offer = Some(Offer::Steps(steps));
        }
        None => turn.conversation.tell(news),
    }
}

/// Where the observed behaviour matched nothing, a last step that uses a tensor and keeps no result shows the operator.
fn last_operator(turn: &Turn, walk: &Walk) -> Option<About> {
    let called = walk.visits.last()?.effect.calls.last().filter(|called| called.result == Value::Unknown)?;
    let operator = &turn.model.data.operators[*turn.model.reached_by(&called.callee).first()?];
    let is_last = walk.visits.last()?.effect.targets.is_empty() || !operator.failures.is_empty();
    is_last.then(|| About::of(Subject { operator, failure: None }))
}

pub fn pick(turn: &mut Turn, steps: Vec<Step>) -> Result<()> {
    if steps.is_empty() {
        turn.conversation.hear("None of these.");
        turn.conversation.tell("Then describe your next step, or paste its code.");
        return Ok(());
    }
    turn.conversation.hear(&steps.iter().map(|step| step.text.replace('`', "")).collect::<Vec<_>>().join("\n"));
    if let Some((_, problem)) = first_problem(turn, turn.walk(&turn.conversation.steps), &steps) {
        suggest(turn, &format!("{} Pick that step too, or describe it first.", problem.sentence()));
        return Ok(());
    }
    let news = format!("I have added {}.", crate::report::plural(steps.len(), "step"));
    add(turn, steps)?;
    go_on(turn, &news)
}

pub fn insist(turn: &mut Turn, steps: Vec<Step>) -> Result<()> {
    let (said, news) =
        if steps.is_empty() { ("Leave it out.", "I have left it out.") } else { ("Keep it.", "I have kept it.") };
    turn.conversation.hear(said);
    add(turn, steps)?;
    go_on(turn, news)
}

pub fn edit(turn: &mut Turn, at: usize, text: &str) -> Result<()> {
    let (before, old) = (turn.walk(&turn.conversation.steps[..at]), turn.walk(&turn.conversation.steps[..=at]));
    let steps = match read(turn, &before, text) {
        Reading::Steps { steps, .. } => steps,
        Reading::Needs(names) => {
            return Err(Error::new(format!("the call also needs {}", listed(&names)), "add a step before it"));
        }
        Reading::Unclear(why) => return Err(Error::new("that step was not understood", why)),
    };
    let mut steps: Vec<Step> = steps.into_iter().map(Step::from).collect();
    // Later steps use the old variable, so new words that name none keep it.
    if let ([step], [name]) = (&mut steps[..], &old.visits[at].effect.targets[..])
        && let Some((own, value)) = step.code.split_once(" = ").filter(|(own, _)| before.state.get(own).is_none())
        && step.code != step.text
        && !crate::base::source::mentions(text, own)
    {
        step.code = format!("{name} = {value}");
    }
    let later = turn.conversation.steps.split_off(at).split_off(1);
    add(turn, [steps, later].concat())?;
    after_change(turn, at, &format!("I have changed step {}.", at + 1));
    Ok(())
}

/// Moves a step, or deletes it.
pub fn rearrange(turn: &mut Turn, from: usize, to: Option<usize>) {
    let step = turn.conversation.steps.remove(from);
    to.into_iter().for_each(|to| turn.conversation.steps.insert(to, step.clone()));
    reopen(turn);
    let news = to.map_or(format!("I have deleted step {}.", from + 1), |to| {
        format!("Step {} is now step {}.", from + 1, to + 1)
    });
    after_change(turn, from.min(to.unwrap_or(from)), &news);
}

fn after_change(turn: &mut Turn, first: usize, news: &str) {
    turn.conversation.steps[first..].iter_mut().for_each(|step| step.seen.clear());
    let walk = turn.walk(&turn.conversation.steps);
    let broken = walk
        .visits
        .iter()
        .position(|visit| matches!(visit.problem, Some(Problem::Missing(_) | Problem::Impossible(_))));
    match broken {
        Some(at) => turn
            .conversation
            .show(format!("{news} Step {} now has a problem.", at + 1), vec![walk.visits[at].card.clone()]),
        None => suggest(turn, &format!("{news} {NEXT}")),
    }
}
