//! Reads a message that answers the cards or steers the conversation, and describes nothing.

use std::sync::LazyLock;

use regex::Regex;

use super::words::pattern;

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Yes,
    No,
    More,
    /// The card at this position.
    Card(usize),
    Undo,
    Done,
}

pub fn answer_in(text: &str) -> Option<Answer> {
    static ANSWERS: LazyLock<Vec<(Answer, Regex)>> = LazyLock::new(|| {
        let cards =
            ["first|1|1st", "second|2|2nd", "third|3|3rd", "fourth|4|4th", "fifth|5|5th"].into_iter().enumerate();
        let cards =
            cards.map(|(at, words)| (Answer::Card(at), format!("(?:the |number |card )?(?:{words})(?: one| card)?")));
        let others = [
            (
                Answer::Yes,
                r"(?:y|yes|yeah|yep|ok|okay|right|correct|exactly)(?:,? that(?:'s| is) (?:it|right))?|that one|all(?: of (?:them|these))?|both|keep it",
            ),
            (Answer::No, r"no|nope|neither|none(?: of (?:them|these|those))?|leave it out"),
            (Answer::More, r"(?:show (?:me )?)?more"),
            (Answer::Undo, r"undo(?: that)?|scratch that|(?:delete|remove) (?:that|the last)(?: step| one)?"),
            (
                Answer::Done,
                r"(?:i'?m |i am |all )?done|finish(?:ed)?|that'?s (?:all|it)|that (?:is|was) (?:all|it)|nothing else|no more steps",
            ),
        ];
        let all = cards.chain(others.map(|(answer, words)| (answer, words.to_owned())));
        all.map(|(answer, words)| (answer, pattern(&format!(r"(?i)^(?:{words})(?:,? please)?[.! ]*$")))).collect()
    });
    ANSWERS.iter().find(|(_, words)| words.is_match(text)).map(|(answer, _)| *answer)
}

/// What follows words such as "sorry, I meant", with which a reporter takes back the last message.
pub fn correction_in(text: &str) -> Option<&str> {
    static OPENING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^(?:(?:no|sorry|oops|wait|wrong one)\W+)*(?:actually|i meant?|correction)\W+"));
    OPENING.find(text).map(|opening| &text[opening.end()..]).filter(|rest| !rest.starts_with("to "))
}
