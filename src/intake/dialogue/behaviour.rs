//! The first two questions: what happened, and what should have.

use super::card::Card;
use super::conversation::{About, Expectation, Offer, Stage};
use super::steps;
use super::turn::{CARDS, TRIES, Turn};
use crate::intake::language::{Clause, Wish, clause_for, subjects_for, wish_in};
use crate::intake::model::Subject;

pub fn hear_observed(turn: &mut Turn, text: &str) {
    let is_last = turn.is_out_of_tries(text);
    match subjects_for(turn.model, turn.meaning, &turn.conversation.tries) {
        Ok(subjects) if turn.conversation.tries.len() <= TRIES => {
            offer(turn, subjects.into_iter().map(About::of).collect())
        }
        Err(unclear) if !is_last => turn.conversation.tell(unclear),
        _ => record_as_typed(turn),
    }
}

pub fn offer(turn: &mut Turn, mut subjects: Vec<About>) {
    subjects.retain(|about| about.subject(turn.model).is_some() && !turn.conversation.declined.contains(about));
    let cards: Vec<Card> =
        subjects.iter().take(CARDS).filter_map(|about| about.subject(turn.model)).map(Card::of_subject).collect();
    let question = match cards.len() {
        0 => return ask_again(turn, "I have no other card for that. "),
        1 => "Is this what happened? Your sizes may differ.",
        _ => "Which of these is closest to what happened? Your sizes may differ.",
    };
    turn.conversation.show(question, cards);
    turn.conversation.offer = Some(Offer::Subjects(subjects));
}

pub fn turn_down(turn: &mut Turn, subjects: &[About]) {
    turn.conversation.hear("None of these.");
    turn.conversation.declined.extend(subjects.iter().take(CARDS).cloned());
    ask_again(turn, "");
}

fn ask_again(turn: &mut Turn, news: &str) {
    match turn.conversation.tries.len() >= TRIES {
        true => record_as_typed(turn),
        false => turn
            .conversation
            .tell(format!("{news}Please say it another way. The name of the function or the layer helps most.")),
    }
}

fn record_as_typed(turn: &mut Turn) {
    turn.conversation.tell("I could not match that to an operator, so I have recorded your words as you typed them.");
    ask_expected(turn);
}

pub fn confirm(turn: &mut Turn, about: About) {
    let title = about.subject(turn.model).map_or(about.operator.clone(), |subject| subject.operator.title().to_owned());
    turn.conversation.hear(&format!("It was {title}."));
    turn.conversation.about = Some(about);
    ask_expected(turn);
}

fn ask_expected(turn: &mut Turn) {
    turn.conversation.observed = turn.conversation.tries.join("\n");
    turn.conversation.enter(Stage::Expected);
    turn.conversation.tell("What did you expect to happen?");
}

pub fn hear_expected(turn: &mut Turn, text: &str) {
    let is_last = turn.is_out_of_tries(text);
    match wish_in(text) {
        Some(wish) => {
            let expectation = turn.subject().map(|subject| compare_with_contract(turn, subject, wish, text));
            turn.conversation.expectation = expectation.or(Some(Expectation { wish, argument: None, refusal: None }));
        }
        None if is_last => turn.conversation.tell("I have recorded that as you typed it."),
        None => {
            return turn
                .conversation
                .tell("I could not tell from that whether you expected a result or a clear error. Which was it?");
        }
    }
    turn.conversation.expected = text.to_owned();
    turn.conversation.enter(Stage::Steps);
    steps::suggest(turn, "Now the steps. What did you do first? Describe it, or paste the code.");
}

fn compare_with_contract(turn: &mut Turn, subject: Subject, wish: Wish, text: &str) -> Expectation {
    let (operator, title) = (subject.operator, subject.operator.title());
    let said = turn.conversation.observed.clone();
    match clause_for(subject, text, &said) {
        Some(Clause::Enforced(valid, refusal)) => {
            let (name, flaw) = (&refusal.argument.name, refusal.flaws(valid)[0].phrase(&refusal.argument.value()));
            let cards = vec![Card::of_refusal(operator, valid, refusal), Card::of_valid_call(operator, valid, name)];
            let news = format!(
                "`{title}` already raises a clear error when `{name}` {flaw}. Beside it is a valid call. If you saw something else, go on, and your steps will show it."
            );
            turn.conversation.show(news, cards);
            Expectation { wish, argument: Some(name.clone()), refusal: Some(refusal.message.clone()) }
        }
        Some(Clause::Unchecked(failure)) => {
            let answer = match wish {
                Wish::Result => format!("It should work, or else say why it cannot. `{title}` does neither"),
                _ => format!("That is a fair expectation. `{title}` raises no clear error"),
            };
            turn.conversation.tell(format!("{answer} when {}.", failure.trigger()));
            turn.conversation.about = Some(About::of(Subject { operator, failure: Some(failure) }));
            Expectation { wish, argument: Some(failure.argument.clone()), refusal: None }
        }
        None => {
            turn.conversation.tell(format!("Nothing that I know of `{title}` settles that. Running your steps will."));
            Expectation { wish, argument: None, refusal: None }
        }
    }
}
