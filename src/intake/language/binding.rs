//! Reads the arguments of a call, as in "on `x`, with a stride of 2 and `w` as the weight".

use super::mention::{Mention, mentions, with_runs_parted};
use super::phrase::{Token, after, before, has, plural_number};
use super::scope::Scope;
use super::words::{is_common, is_name_for, terms};
use crate::intake::model::data::{Argument, Call};
use crate::intake::script::{Value, dtype_named};

/// What may stand between a parameter's name and its value.
const LINKS: &str = "of is was are = : to set being as at both all equal the a an just with";

#[derive(Clone)]
pub enum Given {
    Variable(String),
    Literal(Value),
    Code(String),
}

struct Binder<'a> {
    scope: &'a Scope<'a>,
    call: &'a Call,
    tokens: &'a [Token],
    given: Vec<Option<Given>>,
    is_taken: Vec<bool>,
}

/// What the sentence gives for each parameter, and how many of its values found none.
pub fn bind(scope: &Scope, call: &Call, tokens: &[Token]) -> (Vec<Option<Given>>, usize) {
    let tokens = &with_runs_parted(call, tokens);
    let mut binder =
        Binder { scope, call, tokens, given: vec![None; call.arguments.len()], is_taken: vec![false; tokens.len()] };
    let mut mentions = mentions(call, tokens);
    binder.bind_in_pairs(&mut mentions);
    binder.bind_by_mention(&mentions);
    let unused = binder.bind_variables() + binder.bind_literals();
    (binder.given, unused)
}

impl Binder<'_> {
    fn is_free(&self, name: &str) -> bool {
        self.scope.free.iter().any(|own| own == name) && !self.is_bound(name)
    }

    fn is_bound(&self, name: &str) -> bool {
        self.given.iter().any(|given| matches!(given, Some(Given::Variable(own)) if own == name))
    }

    /// What the token at `at` gives, if it suits `argument`.
    fn item(&self, at: usize, argument: &Argument) -> Option<Given> {
        let token = self.tokens.get(at).filter(|_| !self.is_taken[at])?;
        let (word, kind, is_tensor) =
            (token.word(), argument.kind.as_str(), argument.needs_step() || argument.kind == "tensor");
        if let Some(name) = self
            .scope
            .variable(token)
            .filter(|_| word != "a" || !matches!(after(self.tokens, at, ""), Token::Word(next) if !is_common(next)))
        {
            let is_plain =
                self.scope.state.get(name).is_some_and(|value| !value.has_tensor() && *value != Value::Unknown);
            let is_labelled =
                after(self.tokens, at, "").is("as") && self.scope.state.get(name) == Some(&Value::Unknown);
            return (is_tensor || is_plain || is_labelled || kind == "any").then(|| Given::Variable(name.to_owned()));
        }
        let value = match token.value() {
            Some(_) if self.is_a_count(at) => return None,
            // As in "four ones".
            Some(Value::Int(count @ 1..=16)) if let Some(item) = plural_number(after(self.tokens, at, "")) => {
                Value::List(vec![Value::Int(item); count as usize])
            }
            Some(value) => value,
            None if token.is("none null") => Value::None,
            None if token.is("true false")
                || ["bool", "any"].contains(&kind) && token.is("on off enabled disabled yes") =>
            {
                Value::Bool(token.is("true on enabled yes"))
            }
            None if let Some(dtype) = dtype_named(word.rsplit('.').next()?).filter(|_| {
                ["choice", "any"].contains(&kind)
                    && !is_tensor
                    && !matches!(argument.value().leaves()[..], [Value::Int(_), ..])
            }) =>
            {
                Value::Dtype(dtype)
            }
            None if word.starts_with("torch.") && kind == "choice" => return Some(Given::Code(word)),
            None if is_tensor && token.is("it that them those these this") && !self.is_followed_by_reference(at) => {
                return self.scope.last().map(|name| Given::Variable(name.to_owned()));
            }
            None if is_tensor => {
                return self
                    .scope
                    .described_by(token, |name| self.is_free(name))
                    .map(|name| Given::Variable(name.to_owned()));
            }
            None => return None,
        };
        let suits = match (value.leaves().first(), kind) {
            (Some(Value::Unknown), _) => false,
            (Some(Value::None), _) | (None, _) | (_, "any") => true,
            (Some(Value::Bool(_)), _) => kind == "bool",
            (Some(Value::Dtype(_)), _) => true,
            (Some(Value::Text(_)), _) => {
                ["str", "choice", "tensor"].contains(&kind)
                    && !matches!(argument.value().leaves()[..], [Value::Dtype(_), ..])
            }
            (Some(Value::Real(_)), _) => ["float", "tensor"].contains(&kind),
            _ => ["int", "float", "tensor"].contains(&kind) || kind == "choice" && matches!(value, Value::List(_)),
        };
        // Only TensorFlow and JAX turn a number into a tensor by themselves.
        let converts = value == Value::None
            || value == Value::List(vec![])
            || self.scope.model.library() != crate::reproduce::Library::Torch;
        (suits && (!is_tensor || converts)).then_some(Given::Literal(value))
    }

    /// As in "those three" and "three Trues".
    fn is_a_count(&self, at: usize) -> bool {
        self.tokens[at].int().is_some()
            && (before(self.tokens, at, "").is("those these the all") || after(self.tokens, at, "").is("trues falses"))
    }

    fn is_followed_by_reference(&self, at: usize) -> bool {
        let next = after(self.tokens, at, "");
        next.is("order")
            || next.int().is_some()
            || self.scope.variable(next).or(self.scope.described_by(next, |_| true)).is_some()
    }

    fn give(&mut self, parameter: usize, at: usize) -> bool {
        let item = self.item(at, &self.call.arguments[parameter]).filter(|_| self.given[parameter].is_none());
        let Some(mut item) = item else { return false };
        // In "the axes 0 and 1", the further numbers are for the parameters that follow.
        if let (Given::Literal(Value::List(items)), "int" | "float", false) =
            (&item, self.call.arguments[parameter].kind.as_str(), self.call.arguments[parameter].is_list)
        {
            let next = self
                .given
                .iter_mut()
                .zip(&self.call.arguments)
                .skip(parameter + 1)
                .take_while(|(_, it)| it.kind == self.call.arguments[parameter].kind && !it.is_list);
            next.zip(items.iter().skip(1))
                .for_each(|((given, _), item)| _ = given.get_or_insert(Given::Literal(item.clone())));
            item = Given::Literal(items.first().cloned().unwrap_or(Value::None));
        }
        (self.given[parameter], self.is_taken[at]) = (Some(item), true);
        true
    }

    /// "A, B and C as P, Q and R". With no list before it, as in "those three as P, Q and R", the order decides later.
    fn bind_in_pairs(&mut self, mentions: &mut Vec<Mention>) {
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
        let is_counted = tokens[..start].iter().rev().nth(1).and_then(Token::int) == Some(count as i64);
        if count > 1 && (listed.len() == count || is_counted) {
            for (number, Mention { start, end, parameter }) in mentions.drain(first..first + count).enumerate() {
                listed.get(number).filter(|_| !is_counted).into_iter().for_each(|at| _ = self.give(parameter, *at));
                self.is_taken[start..end].fill(true);
            }
        }
    }

    fn bind_by_mention(&mut self, mentions: &[Mention]) {
        let tokens = self.tokens;
        let skip_back = |from: usize, words: &str| (0..from).rfind(|at| !tokens[*at].is(words));
        let mut done = vec![false; mentions.len()];
        // First "X as the P", then "P of X", and then "X P".
        for round in 0..3 {
            for (number, Mention { start, end, parameter }) in mentions.iter().enumerate() {
                let lead = skip_back(*start, "the a an its my new");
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
                    2 => start.checked_sub(1).filter(|at| tokens[*at].value().is_some()).into_iter().collect(),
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
            let is_joined = !between.is_empty() && between.iter().all(|token| token.is("and ,"));
            match (self.given[first.parameter].clone(), self.given[second.parameter].clone()) {
                (None, Some(shared @ Given::Literal(_)))
                    if is_joined && has(between, "and") && !self.call.arguments[first.parameter].is_large() =>
                {
                    self.given[first.parameter] = Some(shared)
                }
                (Some(shared @ Given::Variable(_)), None)
                    if is_joined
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
        let argument = &self.call.arguments[parameter];
        let takes_text = argument.kind == "str"
            || matches!(argument.value().leaves()[..], [Value::Text(_), ..]) && argument.setup.is_empty();
        let value = match forward.map(|at| (at, &self.tokens[at])) {
            _ if lead.is_some_and(|at| self.tokens[at].is("no without")) => {
                if argument.kind == "bool" {
                    Value::Bool(false)
                } else {
                    Value::None
                }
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
        self.given[parameter].get_or_insert(Given::Literal(value));
        true
    }

    /// The variables in the order of their mention, and then the others that are at hand. Returns how many of the first are left.
    fn bind_variables(&mut self) -> usize {
        let any_tensor = Argument { kind: "tensor".into(), ..Argument::default() };
        let mut named: Vec<String> = vec![];
        for at in 0..self.tokens.len() {
            let is_pronoun = self.tokens[at].is("it that them those these this");
            if let Some(Given::Variable(name)) = self.item(at, &any_tensor) {
                let is_vague = is_pronoun && self.scope.free.len() > 1 && after(self.tokens, at, "").is(", .");
                let is_new = !(named.contains(&name) || self.is_bound(&name) || is_vague);
                let is_tensor =
                    self.scope.state.get(&name).is_some_and(|value| value.has_tensor() || *value == Value::Unknown);
                self.is_taken[at] |= is_tensor;
                named.extend((is_new && is_tensor).then_some(name));
            }
        }
        // A variable that the sentence passes over keeps its place among the others.
        let mut all = named.clone();
        for (at, name) in
            self.scope.free.iter().enumerate().filter(|(_, name)| !named.contains(name) && !self.is_bound(name))
        {
            let place = all.iter().position(|own| self.scope.free[at..].contains(own)).unwrap_or(all.len());
            all.insert(place, name.clone());
        }
        let arguments = &self.call.arguments;
        let is_open = |binder: &Self, at: usize| {
            binder.given[at].is_none() && (arguments[at].needs_step() || arguments[at].kind == "tensor")
        };
        for at in (0..arguments.len()).filter(|at| arguments[*at].is_made()) {
            let handles = (0..all.len())
                .filter(|own| is_open(self, at) && self.scope.state.get(&all[*own]) == Some(&Value::Unknown));
            let handle = handles.min_by_key(|own| !named.contains(&all[*own]));
            handle.into_iter().for_each(|own| self.given[at] = Some(Given::Variable(all.remove(own))));
        }
        let needed = (0..arguments.len()).filter(|at| is_open(self, *at) && arguments[*at].is_large()).count();
        let is_short = all.len() < needed;
        for is_exact in [true, false] {
            all.retain(|name| {
                let own = self.scope.terms_of(name);
                let is_it = |at: &usize| match is_exact {
                    true => {
                        is_name_for(name, &arguments[*at])
                            && (is_short || !named.contains(name) || named.len() < needed)
                    }
                    false => is_short && terms(&arguments[*at].name).iter().any(|term| own.contains(term)),
                };
                let found = (0..arguments.len()).filter(|at| is_open(self, *at)).find(is_it);
                found.map(|at| self.given[at] = Some(Given::Variable(name.clone()))).is_none()
            });
        }
        // Where there are too few for all, those that the call cannot do without come first.
        let open: Vec<usize> = (0..arguments.len()).filter(|at| is_open(self, *at)).collect();
        let mut spare = all.len().saturating_sub(open.iter().filter(|at| arguments[**at].is_large()).count());
        let mut names = all.into_iter().peekable();
        for at in open {
            let is_optional = !arguments[at].is_large();
            if !is_optional
                || spare > 0 && names.peek().is_some_and(|name| named.contains(name) || arguments[at].needs_step())
            {
                spare -= usize::from(is_optional);
                self.given[at] = names.next().map(Given::Variable);
            }
        }
        names.filter(|name| named.contains(name)).count()
    }

    /// The values with no name go to the open parameters in order. Returns how many are left.
    fn bind_literals(&mut self) -> usize {
        let arguments = &self.call.arguments;
        let mut unused = 0;
        for at in 0..self.tokens.len() {
            let token = &self.tokens[at];
            let is_value = token.value().is_some()
                || token.is("true false none")
                || self.scope.variable(token).is_some()
                || dtype_named(&token.word()).is_some();
            if !is_value || self.is_taken[at] {
                continue;
            }
            let mut open: Vec<usize> = (0..arguments.len())
                .filter(|own| {
                    !arguments[*own].is_large() || token.value().is_some_and(|it| matches!(it, Value::List(_)))
                })
                .collect();
            open.sort_by_key(|own| arguments[*own].is_default);
            let is_given = open.into_iter().any(|own| self.give(own, at)) || self.extend_list(at);
            unused += usize::from(!is_given && token.value().is_some() && !self.is_a_count(at));
        }
        unused
    }

    /// As in "padding 2 on the left and 3 on the right".
    fn extend_list(&mut self, at: usize) -> bool {
        let Some(number) = self.tokens[at].int().filter(|_| after(self.tokens, at, "").is("on at for")) else {
            return false;
        };
        let list = self
            .given
            .iter_mut()
            .zip(&self.call.arguments)
            .rfind(|(given, argument)| argument.is_list && matches!(given, Some(Given::Literal(_))));
        let Some((Some(Given::Literal(value)), _)) = list else { return false };
        *value = Value::List(value.leaves().into_iter().cloned().chain([Value::Int(number.into())]).collect());
        true
    }
}
