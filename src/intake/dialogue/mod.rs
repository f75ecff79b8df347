//! Leads a reporter through observed behaviour, expected behaviour and steps.

mod behaviour;
mod card;
mod conversation;
mod finish;
mod steps;
mod suggestions;
mod turn;
mod walk;

pub use conversation::{Conversation, Offer, Stage, Step, Verdict};
pub use finish::script;
use serde::Deserialize;
pub use turn::{CARDS, Turn};
pub use walk::Walk;

use crate::base::error::{Error, Result};
use crate::intake::language::{Answer, answer_in, correction_in};
use crate::report::printable;

pub const MAX_MESSAGE_CHARS: usize = 16_000;
const MAX_MESSAGES: usize = 600;

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub enum Action {
    Say {
        text: String,
    },
    /// Cards of the last message, by position. Picking none turns them all down.
    Pick {
        cards: Vec<usize>,
    },
    More,
    Edit {
        step: usize,
        text: String,
    },
    Delete {
        step: usize,
    },
    Move {
        step: usize,
        to: usize,
    },
    Finish,
}

pub fn begin(library: &str) -> Conversation {
    let mut conversation = Conversation::default();
    conversation.tell(format!(
        "What went wrong in {library}? Say it in your own words, or paste the traceback or the crash line."
    ));
    conversation
}

/// An error leaves the conversation in no state to be stored.
pub fn act(turn: &mut Turn, action: Action) -> Result<()> {
    if turn.conversation.messages.len() >= MAX_MESSAGES && !matches!(action, Action::Finish) {
        return Err(Error::new(
            format!("a conversation has at most {MAX_MESSAGES} messages"),
            "finish it, or start again",
        ));
    }
    let action = match action {
        Action::Say { text } => {
            let text = checked(&text)?;
            meant(turn.conversation, &text).unwrap_or(Action::Say { text })
        }
        other => other,
    };
    match (action, turn.conversation.offer.take()) {
        (Action::Say { text }, _) => {
            turn.conversation.hear(&text);
            match turn.conversation.stage {
                Stage::Observed => behaviour::hear_observed(turn, &text),
                Stage::Expected => behaviour::hear_expected(turn, &text),
                _ => steps::hear(turn, &text)?,
            }
        }
        (Action::Pick { cards }, Some(Offer::Subjects(subjects))) => match cards[..] {
            [] => behaviour::turn_down(turn, &subjects),
            [at] if at < subjects.len().min(CARDS) => behaviour::confirm(turn, subjects[at].clone()),
            _ => return Err(no_such("card")),
        },
        (Action::More, Some(Offer::Subjects(subjects))) if subjects.len() > CARDS => {
            turn.conversation.hear("Show me more.");
            turn.conversation.declined.extend_from_slice(&subjects[..CARDS]);
            behaviour::offer(turn, subjects);
        }
        (Action::Pick { cards }, Some(Offer::Steps(offered))) if cards.iter().all(|at| *at < offered.len()) => {
            steps::pick(
                turn,
                offered.into_iter().enumerate().filter(|(at, _)| cards.contains(at)).map(|(_, step)| step).collect(),
            )?;
        }
        (Action::Pick { cards }, Some(Offer::Doubtful(doubtful))) => {
            steps::insist(turn, if cards.is_empty() { vec![] } else { doubtful })?
        }
        (Action::Pick { .. } | Action::More, _) => return Err(no_such("card")),
        (Action::Edit { step, text }, _) if step < turn.conversation.steps.len() => {
            steps::edit(turn, step, &checked(&text)?)?
        }
        (Action::Delete { step }, _) if step < turn.conversation.steps.len() => steps::rearrange(turn, step, None),
        (Action::Move { step, to }, _) if step.max(to) < turn.conversation.steps.len() => {
            steps::rearrange(turn, step, Some(to))
        }
        (Action::Edit { .. } | Action::Delete { .. } | Action::Move { .. }, _) => return Err(no_such("step")),
        (Action::Finish, _) if turn.conversation.messages.iter().all(|message| !message.is_reporter) => {
            return Err(Error::new("there is nothing to report yet", "say what went wrong first"));
        }
        (Action::Finish, _) => finish::finish(turn),
    }
    Ok(())
}

/// The action that a typed message stands for, if it is one that a button has.
fn meant(conversation: &Conversation, text: &str) -> Option<Action> {
    let (last_step, pick) = (conversation.steps.len().checked_sub(1), |cards| Action::Pick { cards });
    if let Some((step, text)) = last_step.zip(correction_in(text)) {
        return Some(Action::Edit { step, text: text.to_owned() });
    }
    match (answer_in(text)?, &conversation.offer) {
        (Answer::Yes | Answer::Done, Some(Offer::Subjects(all))) if all.len() == 1 => Some(pick(vec![0])),
        (Answer::Yes, Some(Offer::Steps(all) | Offer::Doubtful(all))) => {
            Some(pick((0..all.len()).filter(|at| !all[*at].is_alternative).collect()))
        }
        (Answer::No, Some(_)) => Some(pick(vec![])),
        (Answer::Card(at), Some(_)) => Some(pick(vec![at])),
        (Answer::More, Some(Offer::Subjects(_))) => Some(Action::More),
        (Answer::Undo, _) => last_step.map(|step| Action::Delete { step }),
        (Answer::Done, _) => matches!(conversation.stage, Stage::Steps | Stage::Finished).then_some(Action::Finish),
        _ => None,
    }
}

fn no_such(thing: &str) -> Error {
    Error::new(format!("there is no such {thing}"), "reload the page")
}

fn checked(text: &str) -> Result<String> {
    match printable(text).trim_end().trim_start_matches('\n') {
        "" => Err(Error::new("the message is empty", "type something first")),
        text if text.chars().count() > MAX_MESSAGE_CHARS => Err(Error::new(
            format!("a message has at most {MAX_MESSAGE_CHARS} characters"),
            "paste only the end of a long log",
        )),
        text => Ok(text.to_owned()),
    }
}
