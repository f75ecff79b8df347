//! Finds where the words of a call name its parameters.

use crate::intake::language::phrase::{Token, before};
use crate::intake::language::words::{is_common, pieces, term};
use crate::intake::model::data::{Argument, Call};

/// A place where the sentence names a parameter.
pub struct Mention {
    pub start: usize,
    pub end: usize,
    pub parameter: usize,
}

fn name_terms(argument: &Argument) -> Vec<String> {
    pieces(if argument.name == "self" { "input" } else { &argument.name }).iter().map(|word| term(word)).collect()
}

/// Whether `said` is what people call the parameter, though its name is another.
fn is_alias(said: &str, argument: &Argument) -> bool {
    match argument.name.as_str() {
        "ksize" | "ksizes" | "kernel_size" => {
            ["window", "window size", "kernel", "kernel size", "pool size"].contains(&said)
        }
        "lr" => said == "learning_rate",
        _ => false,
    }
}

/// The longest naming at each place. Part of a name will do, where no other parameter has it.
pub fn mentions(call: &Call, tokens: &[Token]) -> Vec<Mention> {
    let names: Vec<Vec<String>> = call.arguments.iter().map(name_terms).collect();
    let (mut found, mut start) = (vec![], 0);
    while start < tokens.len() {
        let naming = (start + 1..=tokens.len().min(start + 5)).rev().find_map(|end| {
            let words: Vec<String> = tokens[start..end].iter().map(Token::word).collect();
            let is_article = words.len() == 1 && is_common(&words[0]) && !before(tokens, start, "").is("as");
            let said: Vec<String> = pieces(&words.join(" ")).iter().map(|word| term(word)).collect();
            let whole = names.iter().position(|name| name.concat() == said.concat() || name.concat() == words.concat());
            // An operator may have both `padding` and `paddings`.
            let whole = call
                .arguments
                .iter()
                .position(|it| it.name == words.join("_"))
                .or(whole)
                .or_else(|| call.arguments.iter().position(|it| is_alias(&words.join(" "), it)));
            let mut partial = (0..names.len()).filter(|at| {
                said.iter().all(|term| names[*at].contains(term)) && !words.iter().any(|it| is_common(it))
            });
            let parameter = whole.or_else(|| partial.next().filter(|_| partial.next().is_none()));
            parameter
                .filter(|_| !is_article && !said.is_empty() && !words.contains(&String::new()))
                .map(|parameter| Mention { start, end, parameter })
        });
        start = naming.as_ref().map_or(start + 1, |mention| mention.end);
        found.extend(naming);
    }
    found
}

/// In "a scale of 2, 4 groups", the last number of the run belongs to the name after it.
pub fn with_runs_parted(call: &Call, tokens: &[Token]) -> Vec<Token> {
    let starts: Vec<usize> = mentions(call, tokens).iter().map(|mention| mention.start).collect();
    let is_labelled =
        |at: usize| starts.contains(&(at + 1)) && tokens.get(at + 2).is_none_or(|next| next.value().is_none());
    let parted = |(at, token): (usize, &Token)| match token {
        Token::Run(items) if is_labelled(at) => Token::parted(items).to_vec(),
        _ => vec![token.clone()],
    };
    tokens.iter().enumerate().flat_map(parted).collect()
}
