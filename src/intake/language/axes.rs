//! Joins sizes that are told one axis at a time, as in "4 clouds of 32 points, with 3 coordinates each".

use super::phrase::{Token, after, before, plural_number};
use super::words::is_common;

/// What people count when they give the length of a vector.
pub const ITEMS: &str = "elements element values floats ints integers numbers strings entries items long doubles draws";
/// These stand before their size.
const LABELS: &str = "batch height width depth length dim channels features rows columns heads hidden";
/// These follow their size, as any plural may.
const UNITS: &str =
    "row column col channel high wide tall deep step feature sequence sample image frame head token class batch";
const JOINTS: &str = ", and of by with each x × having a size is per spatially in at";
const MAX_GAP: usize = 5;

/// The position of the noun that the number at `at` counts. One word may stand between them.
fn unit(tokens: &[Token], at: usize) -> Option<usize> {
    let is_word = |at: &usize| !tokens[*at].word().is_empty() && !is_common(&tokens[*at].word());
    let is_unit = |at: &usize| {
        let token = &tokens[*at];
        token.is(UNITS)
            || token.word().ends_with('s')
                && plural_number(token).is_none()
                && !token.is("dims dimensions axes axis times")
    };
    (at + 1..tokens.len().min(at + 3)).take_while(is_word).filter(is_unit).last()
}

fn has_label(tokens: &[Token], at: usize) -> bool {
    before(tokens, at, "of size is =").is(LABELS)
}

/// The sizes that the token at `at` gives, if it can be part of a shape.
fn sizes(tokens: &[Token], at: usize) -> Option<Vec<i64>> {
    let has_unit = || unit(tokens, at).is_some_and(|own| tokens[own].is(UNITS) || tokens[own].is(LABELS));
    match &tokens[at] {
        Token::Shape(sizes) => Some(sizes.clone()),
        word if word.is("no") && has_unit() && !after(tokens, at + 1, "").is("dim dimension axis") => Some(vec![0]),
        word if word.is("one single") && has_unit() => Some(vec![1]),
        other => other.int().filter(|size| *size >= 0).map(|size| vec![size]),
    }
}

/// Where the shape that has come to `at` goes on.
fn next_axis(tokens: &[Token], at: usize, is_first: bool) -> Option<usize> {
    let (own, unit) = (sizes(tokens, at)?, unit(tokens, at));
    let is_shape = matches!(tokens[at], Token::Shape(_));
    if !is_shape
        && !has_label(tokens, at)
        && unit.is_none_or(|own| tokens[own].is(ITEMS) && !after(tokens, own, "").is("of with each"))
    {
        return None;
    }
    let from = unit.unwrap_or(at) + 1;
    let next = (from..tokens.len().min(from + MAX_GAP + 1)).find(|own| sizes(tokens, *own).is_some())?;
    // In "2 clips, head dim 16", a word belongs to the label after it.
    let is_joint = |own: usize| {
        tokens[own].is(JOINTS) || tokens[own].is(LABELS) || tokens[own + 1].is(LABELS) && !tokens[own].word().is_empty()
    };
    let (gap, further) = (&tokens[from..next], sizes(tokens, next)?);
    let is_part = gap.iter().any(|it| it.is("of by each ×"));
    let is_axis = match &tokens[next] {
        // In "two rows, 2 × 4", the shape repeats the count.
        Token::Shape(_) => is_part || !is_first || !further.contains(&own[0]),
        _ if is_shape => {
            let counts_items =
                self::unit(tokens, next).is_some_and(|own| tokens[own].is(ITEMS) || after(tokens, own, "").is("per"));
            !counts_items
                && (has_label(tokens, next) || self::unit(tokens, next).is_some())
                && (is_part || gap.iter().any(|it| it.is("with and")) || !own.contains(&further[0]))
        }
        _ => is_part || has_label(tokens, next) || self::unit(tokens, next).is_some(),
    };
    ((from..next).all(is_joint) && is_axis || gap.len() <= 3 && gap.last().is_some_and(|it| it.is("by")))
        .then_some(next)
}

pub fn with_axes_joined(tokens: &[Token]) -> Vec<Token> {
    // In "width 5, 3 channels", the two numbers are no list.
    let parted = |(at, token): (usize, &Token)| match token {
        Token::Run(items) if items.len() == 2 && has_label(tokens, at) && unit(tokens, at).is_some() => {
            Token::parted(items).to_vec()
        }
        _ => vec![token.clone()],
    };
    let (mut tokens, mut at): (Vec<Token>, _) = (tokens.iter().enumerate().flat_map(parted).collect(), 0);
    while at < tokens.len() {
        let chain: Vec<usize> = std::iter::successors(Some(at), |own| next_axis(&tokens, *own, *own == at)).collect();
        if let [_, .., last] = chain[..] {
            let shape = chain.iter().flat_map(|own| sizes(&tokens, *own)).flatten().collect();
            tokens.splice(at..=last, [Token::Shape(shape)]);
        }
        at += 1;
    }
    tokens
}
