//! Leads a reporter through observed behaviour, expected behaviour and steps.

mod behaviour;
mod card;
mod conversation;
mod finish;
mod steps;
mod turn;
mod walk;

pub use conversation::{Conversation, Offer, Stage, Verdict};
pub use finish::script;
use serde::Deserialize;
pub use turn::{CARDS, Turn};
pub use walk::Walk;

use crate::base::error::{Error, Result};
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
    match (action, turn.conversation.offer.take()) {
        (Action::Say { text }, _) => {
            let text = checked(&text)?;
            turn.conversation.hear(&text);
            match turn.conversation.stage {
                Stage::Observed => behaviour::hear_observed(turn, &text),
                Stage::Expected => behaviour::hear_expected(turn, &text),
                _ if crate::intake::language::says_done(&text) => finish::finish(turn),
                _ => steps::hear(turn, &text)?,
            }
        }
        (Action::Pick { cards }, Some(Offer::Subjects(subjects))) => match cards[..] {
            [] => behaviour::turn_down(turn),
            [at] if at < subjects.len().min(CARDS) => behaviour::confirm(turn, subjects[at].clone()),
            _ => return Err(no_such("card")),
        },
        (Action::More, Some(Offer::Subjects(subjects))) if subjects.len() > CARDS => {
            turn.conversation.hear("Show me more.");
            behaviour::offer(turn, subjects[CARDS..].to_vec());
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
