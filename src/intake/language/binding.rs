//! Reads the arguments of a call, as in "on `x`, with a stride of 2 and `w` as the weight".

use super::phrase::{Token, after, before, has};
use super::scope::Scope;
use super::words::{is_common, is_name_for, pieces, term, terms};
use crate::intake::model::data::{Argument, Call};
use crate::intake::script::{Value, dtype_named};

/// What may stand between a parameter's name and its value.
const LINKS: &str = "of is was are = : to set being as at both all equal the a an just with";

pub struct Bound {
    /// The source of each argument, and none for one that keeps its default.
    pub code: Vec<Option<String>>,
    /// The arguments that the reporter did not give, as they were taken from the recorded call.
    pub assumed: Vec<String>,
    /// The tensors that no step has made.
    pub missing: Vec<String>,
    /// How many values in the sentence found no parameter.
    pub unused: usize,
}

#[derive(Clone)]
enum Given {
    Variable(String),
    Literal(Value),
    Code(String),
}

/// A place where the sentence names a parameter.
struct Mention {
    start: usize,
    end: usize,
    parameter: usize,
}

struct Binder<'a> {
    scope: &'a Scope<'a>,
    call: &'a Call,
    tokens: &'a [Token],
    given: Vec<Option<Given>>,
    is_taken: Vec<bool>,
}

pub fn bind(scope: &Scope, call: &Call, tokens: &[Token]) -> Bound {
    let mut binder =
        Binder { scope, call, tokens, given: vec![None; call.arguments.len()], is_taken: vec![false; tokens.len()] };
    binder.bind_by_mention();
    let unused = binder.bind_variables() + binder.bind_literals();
    binder.result(unused)
}

fn name_terms(argument: &Argument) -> Vec<String> {
    pieces(if argument.name == "self" { "input" } else { &argument.name }).iter().map(|word| term(word)).collect()
}

impl Binder<'_> {
    /// The longest naming at each place. Part of a name will do, where no other parameter has it.
    fn mentions(&self) -> Vec<Mention> {
        let names: Vec<Vec<String>> = self.call.arguments.iter().map(name_terms).collect();
        let (mut found, mut start) = (vec![], 0);
        while start < self.tokens.len() {
            let naming = (start + 1..=self.tokens.len().min(start + 5)).rev().find_map(|end| {
                let words: Vec<String> = self.tokens[start..end].iter().map(Token::word).collect();
                let is_article = words.len() == 1 && is_common(&words[0]) && !before(self.tokens, start, "").is("as");
                let said: Vec<String> = pieces(&words.join(" ")).iter().map(|word| term(word)).collect();
                let whole =
                    names.iter().position(|name| name.concat() == said.concat() || name.concat() == words.concat());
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
            return (is_tensor || is_plain).then(|| Given::Variable(name.to_owned()));
        }
        let value = match token.value() {
            // As in "those three".
            Some(Value::Int(_)) if before(self.tokens, at, "").is("those these the all") => return None,
            Some(value) => value,
            None if token.is("none null") => Value::None,
            None if token.is("true false") || kind == "bool" && token.is("on off enabled disabled yes") => {
                Value::Bool(token.is("true on enabled yes"))
            }
            None if let Some(dtype) =
                dtype_named(word.rsplit('.').next()?).filter(|_| kind == "choice" && !is_tensor) =>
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
            (Some(Value::None), _) | (None, _) => true,
            (Some(Value::Bool(_)), _) => kind == "bool",
            (Some(Value::Dtype(_)), _) => true,
            (Some(Value::Text(_)), _) => ["str", "choice", "tensor"].contains(&kind),
            (Some(Value::Real(_)), _) => ["float", "tensor"].contains(&kind),
            _ => ["int", "float", "tensor"].contains(&kind) || kind == "choice" && matches!(value, Value::List(_)),
        };
        // Only TensorFlow and JAX turn a number into a tensor by themselves.
        let converts = value == Value::None
            || value == Value::List(vec![])
            || self.scope.model.library() != crate::reproduce::Library::Torch;
        (suits && (!is_tensor || converts)).then_some(Given::Literal(value))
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
        // In "scale 2, 4 groups", only the first number of the run is this one's.
        if let (Given::Literal(Value::List(items)), "int" | "float", false) =
            (&item, self.call.arguments[parameter].kind.as_str(), self.call.arguments[parameter].is_list)
        {
            item = Given::Literal(items.first().cloned().unwrap_or(Value::None));
        }
        (self.given[parameter], self.is_taken[at]) = (Some(item), true);
        true
    }

    fn bind_by_mention(&mut self) {
        let (tokens, mentions) = (self.tokens, self.mentions());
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
            unused += usize::from(!is_given && token.value().is_some());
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

    fn result(self, unused: usize) -> Bound {
        let (mut assumed, mut missing) = (vec![], vec![]);
        let signature = self.scope.subject.map(|subject| &subject.operator.signature);
        let mut code = |(given, argument): (Option<Given>, &Argument)| match given {
            Some(Given::Code(code)) => Some(code),
            Some(Given::Variable(name)) => Some(argument.passing(&name, self.scope.state.get(&name))),
            Some(Given::Literal(value)) => Some(literal(self.scope, argument, value)),
            None if argument.is_default
                || signature.and_then(|it| it.argument(&argument.name)).is_some_and(|it| it.is_default)
                    && !self.is_at_fault(argument) =>
            {
                None
            }
            None if argument.is_large() || argument.code.is_empty() => {
                missing.push(argument.name.clone());
                None
            }
            None => {
                assumed.push(format!("{}={}", argument.name, argument.inline()));
                Some(argument.inline().to_owned())
            }
        };
        let code = self.given.clone().into_iter().zip(&self.call.arguments).map(&mut code).collect();
        Bound { code, assumed, missing, unused }
    }

    fn is_at_fault(&self, argument: &Argument) -> bool {
        let failure = self.scope.subject.and_then(|subject| subject.failure);
        failure.is_some_and(|failure| {
            std::ptr::eq(&failure.call, self.call) && failure.argument == argument.name && argument.setup.is_empty()
        })
    }
}

fn literal(scope: &Scope, argument: &Argument, value: Value) -> String {
    let text = match &value {
        Value::Dtype(name) if scope.model.library() == crate::reproduce::Library::Jax => format!("'{name}'"),
        Value::Dtype(name) => format!("{}.{name}", scope.model.library().alias()),
        other => other.to_string(),
    };
    let recorded = argument.value().nesting();
    match value {
        Value::None => text,
        // The shapes of TensorFlow's outputs are a list of lists.
        Value::List(items)
            if argument.is_list
                && argument.kind == "choice"
                && !matches!(items.first(), Some(Value::List(_) | Value::Dtype(_) | Value::Text(_))) =>
        {
            format!("[{text}]")
        }
        Value::List(_) => text,
        Value::Int(_) if argument.is_list => {
            format!("[{}]", vec![text; recorded.first().map_or(1, |length| (*length).clamp(1, 8) as usize)].join(", "))
        }
        _ if argument.is_list => format!("[{text}]"),
        _ => text,
    }
}
