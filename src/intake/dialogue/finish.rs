//! Runs the steps, and gives the verdict.

use super::card::Card;
use super::conversation::{About, Conversation, Outcome, Stage, Step, Verdict};
use super::turn::Turn;
use super::walk::call_of;
use crate::intake::language::Symptom;
use crate::intake::model::data::{Failure, Operator};
use crate::intake::model::{Model, Subject};
use crate::intake::script::{imports_for, on_cpu};
use crate::reproduce::for_intake::Replay;
use crate::reproduce::{self, Library, abbreviate};

/// A program that runs by itself.
pub fn script<'a>(model: &Model, conversation: &Conversation, code: impl Iterator<Item = &'a str>) -> String {
    let whole: String = code.filter(|code| !code.is_empty()).map(|code| format!("{code}\n")).collect();
    let imports = imports_for(model.library(), conversation.subject(model).map_or("", |it| &it.call().imports), &whole);
    let body: String =
        whole.split_inclusive('\n').filter(|line| !imports.lines().any(|own| own == line.trim_end())).collect();
    // The sandbox runs the steps with this seed.
    let seed = if model.library() == Library::Torch && body.contains("rand") { "torch.manual_seed(0)\n" } else { "" };
    if body.is_empty() { body } else { format!("{imports}\n{seed}{body}") }
}

pub fn finish(turn: &mut Turn) {
    match turn.conversation.stage {
        Stage::Observed => turn.conversation.observed = turn.conversation.tries.join("\n"),
        Stage::Expected => turn.conversation.expected = turn.conversation.tries.join("\n"),
        _ => {}
    }
    let steps = turn.conversation.steps.clone();
    let run = steps.iter().any(|step| !step.code.is_empty()).then(|| turn.run(&steps, true));
    let replay = run.as_ref().and_then(|run| run.as_ref().ok());
    // The script needs the imports that it ran with, and those depend on the operator.
    let code = replay.map_or_else(|| steps.iter().map(|step| step.code.clone()).collect(), |it| it.script.clone());
    let script = script(turn.model, turn.conversation, code.iter().map(String::as_str));
    replay.into_iter().for_each(|replay| follow_the_failure(turn, &steps, replay));
    let not_run = |why: &str| Outcome {
        verdict: Verdict::NotRun,
        message: why.to_owned(),
        stack: vec![],
        cause: String::new(),
        argument: blamed(turn, &steps, None).map_or(String::new(), |failure| failure.argument.clone()),
        script: script.clone(),
    };

    let (outcome, at) = match run {
        None => (not_run("there is no step to run"), 0),
        Some(Err(error)) => (not_run(&error.cause), 0),
        Some(Ok(replay)) => {
            let argument =
                blamed(turn, &steps, Some(&replay.cause)).map_or(String::new(), |failure| failure.argument.clone());
            let (verdict, script) = (verdict(&replay), script.clone());
            (
                Outcome {
                    verdict,
                    message: replay.message,
                    stack: replay.stack,
                    cause: replay.cause,
                    argument,
                    script,
                },
                replay.step + 1,
            )
        }
    };
    let message = abbreviate(&outcome.message);
    let news = match outcome.verdict {
        Verdict::Reproduced => format!(
            "I ran your steps, and step {at} fails. {}. I have made the script as small as I could, and the report is ready.",
            Symptom::of_run(&outcome.message, &outcome.stack).sentence()
        ),
        Verdict::Refused => format!("I ran your steps, and step {at} ends with an ordinary error, so this may be no bug. {message}"),
        Verdict::Passed => "I ran your steps, and nothing failed. A size, a dtype or an argument may differ from your job. Edit a step and finish again, or take the report as it is.".to_owned(),
        Verdict::Inconclusive => format!("I ran your steps, and step {at} did not get to the library's answer. Edit it and finish again. {message}"),
        Verdict::NotRun => format!("The report is ready. It is marked as not run, since {message}."),
    };
    let cards = turn.subject().into_iter().filter_map(|subject| match outcome.verdict {
        Verdict::Refused => Some(Card::of_valid_call(subject.operator, subject.valid_call()?, "")),
        Verdict::Passed => subject.failure.map(|_| Card::of_subject(subject)),
        _ => None,
    });
    let is_moved = outcome.verdict != Verdict::NotRun && steps.iter().any(|step| on_cpu(&step.code) != step.code);
    turn.conversation
        .show(news + if is_moved { " Your steps use a GPU, and I ran them on the CPU." } else { "" }, cards.collect());
    turn.conversation.enter(Stage::Finished);
    turn.conversation.outcome = Some(outcome);
}

/// The report is about the operator that failed, even if the reporter confirmed another.
fn follow_the_failure(turn: &mut Turn, steps: &[Step], replay: &Replay) {
    let walk = turn.walk(steps);
    let Some(visit) = walk.visits.get(replay.step).filter(|visit| !visit.is_the_call && !replay.cause.is_empty())
    else {
        return;
    };
    let reached = visit
        .effect
        .calls
        .iter()
        .flat_map(|called| turn.model.reached_by(&called.callee))
        .map(|at| &turn.model.data.operators[*at]);
    let fails_so = |operator: &&Operator| operator.failures.iter().any(|failure| failure.cause == replay.cause);
    // A wrapper such as `F.pad` leads to the confirmed operator without naming it.
    let is_confirmed_one = turn.subject().is_some_and(|subject| fails_so(&subject.operator));
    if let Some(operator) = reached.max_by_key(fails_so).filter(|operator| fails_so(operator) || !is_confirmed_one) {
        turn.conversation.about = Some(About::of(Subject { operator, failure: None }));
    }
}

fn verdict(replay: &Replay) -> Verdict {
    match replay.outcome {
        _ if !replay.cause.is_empty() => Verdict::Reproduced,
        reproduce::Outcome::CleanError => Verdict::Refused,
        reproduce::Outcome::Passed => Verdict::Passed,
        _ => Verdict::Inconclusive,
    }
}

/// The known failure that the steps have run into.
fn blamed<'m>(turn: &Turn<'m>, steps: &[Step], cause: Option<&str>) -> Option<&'m Failure> {
    let (subject, walk): (Subject, _) = (turn.subject()?, turn.walk(steps));
    let called = walk.visits.iter().rev().find_map(|visit| call_of(turn.model, subject.operator, &visit.effect))?;
    subject.blame(&subject.operator.bind(called).unwrap_or_default(), cause)
}
