//! Binds the values that a sentence ties to the names of parameters.

use super::binder::{Binder, Given};
use super::mention::Mention;
use crate::intake::language::phrase::{Token, after, before, has};
use crate::intake::language::words::is_common;
use crate::intake::script::{Value, dtype_named};
use crate::reproduce::Library;

/// What may stand between a parameter's name and its value.
const LINKS: &str = "of is was are = : to set being as at both all equal the a an just with";

impl Binder<'_> {
    /// "A, B and C as P, Q and R". With no list before it, as in "those three as P, Q and R", the order decides later.
    pub fn bind_in_pairs(&mut self, mentions: &mut Vec<Mention>) {
        let tokens = self.tokens;
        let Some(first) = (0..mentions.len()).find(|at| before(tokens, mentions[*at].start, "the").is("as for")) else {
            return;
        };
        let is_next = |pair: &&[Mention]| {
            tokens[pair[0].end..pair[1].start].iter().all(|it| it.is(", and"))
                && !after(tokens, pair[1].end - 1, "").is("as")
                && after(tokens, pair[1].end - 1, LINKS).value().is_none()
        };
        let (count, start) = (1 + mentions[first..].windows(2).take_while(is_next).count(), mentions[first].start);
        let listed: Vec<usize> = (0..start).filter(|at| self.scope.variable(&tokens[*at]).is_some()).collect();
        // With a tensor at hand for each parameter, none of them is shared.
        let has_enough = self.scope.free.len() >= self.call.arguments.iter().filter(|it| it.is_large()).count();
        let is_counted = tokens[..start].iter().rev().nth(1).and_then(Token::int) == Some(count as i64)
            || has_enough
                && listed.len() != count
                && mentions[first..first + count].iter().all(|it| self.call.arguments[it.parameter].is_large());
        if count > 1 && (listed.len() == count || is_counted) {
            for (number, Mention { start, end, parameter }) in mentions.drain(first..first + count).enumerate() {
                listed.get(number).filter(|_| !is_counted).into_iter().for_each(|at| _ = self.give(parameter, *at));
                self.is_taken[start..end].fill(true);
            }
        }
    }

    pub fn bind_by_mention(&mut self, mentions: &[Mention]) {
        let tokens = self.tokens;
        let skip_back = |from: usize, words: &str| (0..from).rfind(|at| !tokens[*at].is(words));
        let mut done = vec![false; mentions.len()];
        // In "min and max of 0 and 6", each has its own.
        for (number, pair) in mentions.windows(2).enumerate() {
            let is_single = |it: &Mention| {
                !self.call.arguments[it.parameter].is_list && !self.call.arguments[it.parameter].is_large()
            };
            if let Some(at) = (pair[1].end..tokens.len()).find(|at| !tokens[*at].is(LINKS))
                && let (Token::Run(items), [joint]) = (&tokens[at], &tokens[pair[0].end..pair[1].start])
                && items.len() == 2
                && joint.is("and")
                && pair.iter().all(is_single)
            {
                pair.iter()
                    .zip(items)
                    .for_each(|(it, item)| self.given[it.parameter] = Some(Given::Literal(item.clone())));
                self.is_taken[pair[0].start..=at].fill(true);
                done[number..number + 2].fill(true);
            }
        }
        // First "X as the P", then "P of X", and then "X P".
        for round in 0..3 {
            for (number, Mention { start, end, parameter }) in mentions.iter().enumerate() {
                let lead = skip_back(*start, "the a an its my new both");
                let forward = (*end..tokens.len()).find(|at| !tokens[*at].is(LINKS));
                let is_cued = lead.is_some_and(|at| tokens[at].is("as for"));
                let is_labelled = |at: usize| {
                    after(tokens, at, "").is("as") && !tokens[*end - 1..at].iter().any(|it| it.is("= : of"))
                };
                let is_plain = |at: &usize| {
                    self.scope.variable(&tokens[*at]).is_some()
                        || self.scope.described_by(&tokens[*at], |_| true).is_none()
                };
                let places: Vec<usize> = match round {
                    0 if is_cued => lead.map_or(vec![], |cue| {
                        let opening = (cue.saturating_sub(4)..cue)
                            .rfind(|at| tokens[*at].is(", and with as on then") || self.is_taken[*at]);
                        (opening.map_or(cue.saturating_sub(3), |at| at + 1)..cue).collect()
                    }),
                    1 if !is_cued && self.scope.variable(&tokens[*start]).is_none() => forward
                        .filter(|at| !is_labelled(*at) && is_plain(at) && !tokens[*at].is("it that"))
                        .into_iter()
                        .collect(),
                    2 => start
                        .checked_sub(1)
                        .filter(|at| tokens[*at].value().is_some() || dtype_named(&tokens[*at].word()).is_some())
                        .into_iter()
                        .collect(),
                    _ => vec![],
                };
                done[number] |= !done[number] && places.into_iter().any(|at| self.give(*parameter, at));
                if round == 1 && !done[number] {
                    done[number] = self.give_word(*parameter, lead, forward);
                }
                self.is_taken[*start..*end].iter_mut().for_each(|is_taken| *is_taken |= done[number]);
            }
        }
        // In "P and Q both 2" and in "X as P and Q", the two share a value.
        for number in (1..mentions.len()).chain((1..mentions.len()).rev()) {
            let (first, second) = (&mentions[number - 1], &mentions[number]);
            let between = &tokens[first.end..second.start];
            let is_joined = between.iter().all(|token| token.is("and , the"));
            let is_last_but_one = || {
                mentions.get(number + 1).is_some_and(|next| {
                    tokens[second.end..next.start].iter().all(|it| it.is("and , the"))
                        && has(&tokens[second.end..next.start], "and")
                })
            };
            match (self.given[first.parameter].clone(), self.given[second.parameter].clone()) {
                (None, Some(shared @ Given::Literal(_)))
                    if is_joined
                        && (has(between, "and") || is_last_but_one())
                        && !self.call.arguments[first.parameter].is_large()
                        && self.call.arguments[first.parameter].kind == self.call.arguments[second.parameter].kind =>
                {
                    self.given[first.parameter] = Some(shared)
                }
                (Some(shared @ Given::Literal(_)), None)
                    if is_joined && before(tokens, first.start, "the").is("both") =>
                {
                    self.given[second.parameter] = Some(shared)
                }
                (Some(shared @ Given::Variable(_)), None)
                    if is_joined
                        && !between.is_empty()
                        && !has(between, "the")
                        && self.scope.variable(&tokens[second.start]).is_none()
                        && self.scope.described_by(&tokens[second.start], |name| self.is_free(name)).is_none() =>
                {
                    self.given[second.parameter] = Some(shared);
                }
                _ => {}
            }
        }
    }

    /// "No bias", and a word without quotes where the parameter takes a text.
    fn give_word(&mut self, parameter: usize, lead: Option<usize>, forward: Option<usize>) -> bool {
        let (argument, is_tensorflow) =
            (&self.call.arguments[parameter], self.scope.model.library() == Library::TensorFlow);
        let takes_text = argument.kind == "str"
            || is_tensorflow && argument.name == "padding"
            || matches!(argument.value().leaves()[..], [Value::Text(_), ..]) && argument.setup.is_empty();
        let value = match forward.map(|at| (at, &self.tokens[at])) {
            _ if lead.is_some_and(|at| self.tokens[at].is("no without")) => match argument.kind.as_str() {
                "bool" => Value::Bool(false),
                "int" | "float" if argument.name.contains("pad") => Value::Int(0),
                _ => Value::None,
            },
            _ if argument.kind == "int" && lead.is_some_and(|at| self.tokens[at].is("one single")) => Value::Int(1),
            // As in "SAME padding".
            _ if takes_text
                && let Some((at, Token::Word(word))) = lead.map(|at| (at, &self.tokens[at]))
                && (word.len() > 3 && *word == word.to_uppercase() || self.tokens[at].is("same valid"))
                && !self.is_taken[at] =>
            {
                self.is_taken[at] = true;
                Value::Text(word.clone())
            }
            // As in "in replicate mode".
            _ if takes_text
                && argument.name == "mode"
                && let Some(Token::Word(word)) = lead
                    .filter(|at| before(self.tokens, *at, "the").is("in using with"))
                    .map(|at| &self.tokens[at]) =>
            {
                Value::Text(word.clone())
            }
            Some((at, Token::Word(word)))
                if takes_text && (!is_common(&word.to_lowercase()) || word.eq_ignore_ascii_case("same")) =>
            {
                self.is_taken[at] = true;
                Value::Text(word.clone())
            }
            _ => return false,
        };
        let value = match value {
            Value::Text(word) if is_tensorflow && argument.name == "padding" => Value::Text(word.to_uppercase()),
            other => other,
        };
        self.given[parameter].get_or_insert(Given::Literal(value));
        true
    }
}
