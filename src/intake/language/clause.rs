//! Parts what a step says of its value from what it says of the reporter's job.

use super::change::{Verb, verb_at};
use super::description::says_contents;
use super::phrase::{Token, has};

/// Where each clause but the first begins.
fn starts(tokens: &[Token]) -> impl Iterator<Item = usize> {
    (1..tokens.len()).filter(|at| {
        let (lead, own) = (&tokens[at - 1], &tokens[*at]);
        lead.is(". ;") || lead.is(",") && (own.is("and so but it i we the my starting") || own.value().is_some())
    })
}

/// The tokens after opening clauses such as "I am quantizing an audio model, and".
pub fn without_context(tokens: &[Token]) -> &[Token] {
    let has_value = |part: &[Token]| part.iter().any(|it| it.value().is_some() || matches!(it, Token::Subscript(_)));
    let is_context = |at: &usize| {
        let (head, rest) = tokens.split_at(*at);
        let changes =
            (0..head.len()).filter_map(|own| verb_at(head, own)).any(|it| it != Verb::Convert || has(head, "it them"));
        let names_a_tensor =
            has(head, "tensor matrix vector scalar list constant variable empty identity int integer boolean numpy")
                || head.iter().any(|it| it.dtype().is_some());
        let is_personal = has(head, "i we my our") || head[0].word().ends_with("ing") || head[head.len() - 1].is(".");
        is_personal
            && has_value(rest)
            && says_contents(rest)
            && !has_value(head)
            && !says_contents(head)
            && !changes
            && !names_a_tensor
    };
    &tokens[starts(tokens).take_while(is_context).last().unwrap_or(0)..]
}

/// The tokens before a remark that follows the step, such as "because the loader has 3 workers".
pub fn without_remark(tokens: &[Token]) -> &[Token] {
    let first = tokens.iter().position(|it| it.value().is_some()).unwrap_or(0);
    let is_remark = |at: &usize| {
        tokens[*at].is("because since which so though although") || tokens[*at].is(". ; (") && *at + 1 < tokens.len()
    };
    &tokens[..(first + 1..tokens.len()).find(is_remark).unwrap_or(tokens.len())]
}
