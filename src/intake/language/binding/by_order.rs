//! Binds the values that a sentence gives without the name of a parameter.

use super::binder::{Binder, Given};
use super::matching::{Passed, improve};
use crate::intake::language::clause::without_remark;
use crate::intake::language::phrase::after;
use crate::intake::language::words::{is_name_for, terms};
use crate::intake::model::data::Argument;
use crate::intake::script::{Value, dtype_named};

const MAX_RECONSIDERED: usize = 12;

impl Binder<'_> {
    /// The variables in the order of their mention, and then the others that are at hand. Returns how many of the first are left.
    pub fn bind_variables(&mut self) -> usize {
        let any_tensor = Argument { kind: "tensor".into(), ..Argument::default() };
        let mut named: Vec<String> = vec![];
        for at in 0..self.tokens.len() {
            let is_pronoun = self.tokens[at].is("it that them those these this");
            if let Some(Given::Variable(name)) = self.item(at, &any_tensor) {
                let is_vague = is_pronoun && self.scope.free.len() > 1 && after(self.tokens, at, "").is(", .");
                let is_new = !(named.contains(&name) || self.is_bound(&name) || is_vague);
                let is_tensor = self.scope.state.get(&name).is_some_and(|value| !value.is_plain());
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
    pub fn bind_literals(&mut self) -> usize {
        let arguments = &self.call.arguments;
        let mut unused = 0;
        for at in 0..self.tokens.len() {
            let token = &self.tokens[at];
            let is_value = token.value().is_some()
                || token.is("true false none trues falses")
                || self.scope.variable(token).is_some()
                || dtype_named(&token.word()).is_some();
            if !is_value || self.is_taken[at] {
                continue;
            }
            let mut open: Vec<usize> = (0..arguments.len())
                .filter(|own| {
                    !arguments[*own].is_large()
                        || token.value().is_some_and(|it| matches!(it, Value::List(_) | Value::Text(_)))
                })
                .collect();
            open.sort_by_key(|own| arguments[*own].is_default);
            let is_given = open.into_iter().any(|own| self.give(own, at)) || self.extend_list(at);
            let is_remark = at >= without_remark(self.tokens).len()
                && self
                    .given
                    .iter()
                    .flatten()
                    .any(|it| matches!(it, Given::Literal(own) if Some(own) == token.value().as_ref()));
            unused += usize::from(!is_given && token.value().is_some() && !self.is_a_count(at) && !is_remark);
        }
        unused
    }

    /// A number or a list that an earlier step has named after an open parameter is meant for it.
    pub fn bind_plain_variables(&mut self) {
        let plain = self.scope.state.values().filter(|(_, value)| value.is_plain());
        for name in plain.map(|(name, _)| name).filter(|name| !self.is_bound(name)).collect::<Vec<_>>() {
            let own = self.scope.terms_of(name);
            let is_it = |argument: &Argument| {
                terms(&argument.name).iter().all(|term| own.contains(term)) && !terms(&argument.name).is_empty()
            };
            let mut open = self.given.iter_mut().zip(&self.call.arguments).filter(|(given, _)| given.is_none());
            if let Some((given, _)) = open.find(|(_, argument)| is_it(argument)) {
                *given = Some(Given::Variable(name.to_owned()));
            }
        }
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

    /// Gives the tensors other places, where those fit better than the order in which they were named.
    pub fn reconsider(&mut self, is_cued: &[bool]) -> Option<[String; 2]> {
        let is_tensor = |name: &String| self.scope.free.contains(name);
        let placed = self.given.iter().enumerate().filter_map(|(at, given)| match given {
            Some(Given::Variable(name)) if !self.is_certain[at] && is_tensor(name) => {
                Some(Passed { name: name.clone(), parameter: Some(at), is_cued: is_cued[at] })
            }
            _ => None,
        });
        let spare = self.scope.free.iter().filter(|name| !self.is_bound(name));
        let spare = spare.map(|name| Passed { name: name.clone(), parameter: None, is_cued: false });
        let mut passed: Vec<Passed> = placed.chain(spare).take(MAX_RECONSIDERED).collect();
        let rivals = improve(self.scope, &self.call.arguments, self.tokens, &mut passed);
        for Passed { name, parameter, .. } in passed {
            parameter.into_iter().for_each(|at| self.given[at] = Some(Given::Variable(name.clone())));
        }
        rivals
    }
}
