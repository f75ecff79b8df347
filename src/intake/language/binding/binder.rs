//! What each word of a call can give to a parameter.

use crate::intake::language::phrase::{Token, after, before, plural_number};
use crate::intake::language::scope::Scope;
use crate::intake::language::words::is_common;
use crate::intake::model::data::{Argument, Call};
use crate::intake::script::Value;
use crate::reproduce::Library;

#[derive(Clone)]
pub enum Given {
    Variable(String),
    Literal(Value),
    Code(String),
}

pub struct Binder<'a> {
    pub scope: &'a Scope<'a>,
    pub call: &'a Call,
    pub tokens: &'a [Token],
    pub given: Vec<Option<Given>>,
    pub is_taken: Vec<bool>,
    /// The parameters for which the sentence spells a variable.
    pub is_certain: Vec<bool>,
}

impl Binder<'_> {
    pub fn is_free(&self, name: &str) -> bool {
        self.scope.free.iter().any(|own| own == name) && !self.is_bound(name)
    }

    pub fn is_bound(&self, name: &str) -> bool {
        self.given.iter().any(|given| matches!(given, Some(Given::Variable(own)) if own == name))
    }

    /// What the token at `at` gives, if it suits `argument`.
    pub fn item(&self, at: usize, argument: &Argument) -> Option<Given> {
        let token = self.tokens.get(at).filter(|_| !self.is_taken[at])?;
        let (word, kind, is_tensor) =
            (token.word(), argument.kind.as_str(), argument.needs_step() || argument.kind == "tensor");
        if let Some(name) = self
            .scope
            .variable(token)
            .filter(|_| word != "a" || !matches!(after(self.tokens, at, ""), Token::Word(next) if !is_common(next)))
        {
            let is_plain = self.scope.state.get(name).is_some_and(Value::is_plain);
            let is_labelled =
                after(self.tokens, at, "").is("as") && self.scope.state.get(name) == Some(&Value::Unknown);
            return (is_tensor || is_plain || is_labelled || kind == "any").then(|| Given::Variable(name.to_owned()));
        }
        let value = match token.value() {
            Some(_) if self.is_a_count(at) => return None,
            // As in "a 6 by 3 block of ones", which needs a step of its own.
            Some(_)
                if matches!(token, Token::Shape(_))
                    && argument.is_large()
                    && argument.value().leaves().iter().all(|it| !matches!(it, Value::Int(_))) =>
            {
                return None;
            }
            // As in "four ones".
            Some(Value::Int(count @ 1..=16)) if let Some(item) = plural_number(after(self.tokens, at, "")) => {
                Value::List(vec![Value::Int(item); count as usize])
            }
            Some(value) => value,
            None if token.is("none null") => Value::None,
            None if kind == "bool" && argument.is_list && token.is("trues falses") => Value::Bool(token.is("trues")),
            None if token.is("true false")
                || ["bool", "any"].contains(&kind) && token.is("on off enabled disabled yes") =>
            {
                Value::Bool(token.is("true on enabled yes"))
            }
            None if let Some(dtype) = token.dtype().filter(|_| {
                ["choice", "any"].contains(&kind)
                    && !is_tensor
                    && (matches!(argument.value().leaves()[..], [Value::Dtype(_), ..])
                        || argument.name.contains("type")
                        || argument.name.starts_with('T'))
            }) =>
            {
                Value::Dtype(dtype)
            }
            None if word.starts_with("torch.") && kind == "choice" => return Some(Given::Code(word)),
            None if is_tensor && token.is("it that them those these this") && !self.is_followed_by_reference(at) => {
                return self.scope.last().map(|name| Given::Variable(name.to_owned()));
            }
            None if is_tensor => {
                // A tensor that an earlier step has read can be passed too, where the others are too few.
                let is_short = self.scope.free.len() < self.call.arguments.iter().filter(|it| it.is_large()).count();
                let is_read = |name: &str| {
                    is_short && !self.is_bound(name) && self.scope.state.get(name).is_some_and(Value::has_tensor)
                };
                return self
                    .scope
                    .described_by(token, |name| self.is_free(name))
                    .or_else(|| self.scope.described_by(token, is_read))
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
        let converts =
            value == Value::None || value == Value::List(vec![]) || self.scope.model.library() != Library::Torch;
        (suits && (!is_tensor || converts)).then_some(Given::Literal(value))
    }

    /// As in "those three" and "three Trues".
    pub fn is_a_count(&self, at: usize) -> bool {
        self.tokens[at].int().is_some()
            && (before(self.tokens, at, "").is("those these the all")
                || after(self.tokens, at, "").is("trues falses element item"))
    }

    fn is_followed_by_reference(&self, at: usize) -> bool {
        let next = after(self.tokens, at, "");
        next.is("order")
            || next.int().is_some()
            || self.scope.variable(next).or(self.scope.described_by(next, |_| true)).is_some()
    }

    pub fn give(&mut self, parameter: usize, at: usize) -> bool {
        let item = self.item(at, &self.call.arguments[parameter]).filter(|_| self.given[parameter].is_none());
        let Some(mut item) = item else { return false };
        self.is_certain[parameter] = self.scope.variable(&self.tokens[at]).is_some();
        if let Given::Literal(value) = &item
            && self.call.arguments[parameter].is_list
        {
            item = Given::Literal(self.as_list(at, value.clone()));
        }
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

    /// What the item at `at` means for a list, as in "1 on all three axes", "five strides of 1" and "True, False and True".
    fn as_list(&mut self, at: usize, item: Value) -> Value {
        let tokens = self.tokens;
        if matches!(item, Value::Int(_) | Value::Real(_)) {
            let later = (at + 2..tokens.len().min(at + 4)).find(|own| tokens[own - 1].is("all"));
            let earlier = at.checked_sub(3).filter(|own| {
                tokens[own + 1].word().ends_with('s') && tokens[own + 2].is("of") && !self.is_taken[*own]
            });
            let mut counts = later
                .into_iter()
                .chain(earlier)
                .filter_map(|own| Some((own, tokens[own].int().filter(|it| (2..=8).contains(it))?)));
            let Some((own, count)) = counts.next() else { return item };
            self.is_taken[own] = true;
            return Value::List(vec![item; count as usize]);
        }
        let (mut items, mut last) = (vec![item], at);
        while let Some(next) = (last + 1..tokens.len()).find(|own| !tokens[*own].is(", and")) {
            items.push(match (&items[0], tokens[next].dtype()) {
                (Value::Bool(_), _) if tokens[next].is("true false") => Value::Bool(tokens[next].is("true")),
                (Value::Dtype(_), Some(dtype)) => Value::Dtype(dtype),
                _ => break,
            });
            (self.is_taken[next], last) = (true, next);
        }
        if items.len() == 1 { items.remove(0) } else { Value::List(items) }
    }
}
