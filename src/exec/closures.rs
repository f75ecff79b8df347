//! Lambdas, and the other bodies that run among the variables of the function that wrote them.

use super::evaluator::Evaluator;
use super::frame::Step;
use super::state::Place;
use crate::logic::{Id, Op};
use crate::syntax::ir::Param;

/// Lambda and macro bodies that may be open at once.
pub(super) const MAX_EXPANSIONS: usize = 24;

impl<'p> Evaluator<'_, 'p> {
    pub(super) fn take_result(&mut self, outer: Option<Id>) -> Id {
        let result = self.state.values.remove(&Place::Result);
        self.state.values.extend(outer.map(|outer| (Place::Result, outer)));
        result.unwrap_or_else(|| self.opaque())
    }

    /// Runs `inner` with `params` bound among the current function's variables.
    pub(super) fn with_params<T>(
        &mut self,
        params: &'p [Param],
        values: &[Id],
        inner: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let mut shadowed = vec![];
        for (index, param) in params.iter().enumerate() {
            let place = self.variable(&param.name);
            shadowed.push((place, self.state.values.get(&place).copied()));
            let value = match values.get(index..) {
                Some(rest) if param.variadic => self.terms.node(Op::List, rest),
                Some([value, ..]) => *value,
                _ => self.fresh(&param.name, self.dialect.type_of(&param.ty).kind),
            };
            self.state.values.insert(place, value);
        }
        self.around.expansions += 1;
        let result = inner(self);
        self.around.expansions -= 1;
        for (place, outer) in shadowed {
            self.state.values.remove(&place);
            self.state.values.extend(outer.map(|outer| (place, outer)));
        }
        result
    }

    pub(super) fn run_closure(&mut self, closure: Id, values: &[Id]) -> Id {
        let Op::Closure(index) = self.terms.op(closure) else { return self.opaque() };
        let (lambda, owner) = self.symbols.closures[index as usize];
        let position = self.frames.iter().position(|frame| frame.number == owner);
        let Some(position) = position.filter(|_| self.around.expansions < MAX_EXPANSIONS) else { return self.opaque() };
        // A lambda runs among the variables of the function that wrote it.
        let deeper = self.frames.split_off(position + 1);
        let is_own_text =
            lambda.body.first().is_some_and(|first| self.frame().callable.function.span.contains(first.span));
        let (in_macro, site) = (self.frame().in_macro, self.frame().site);
        self.frame_mut().in_macro = if is_own_text { 0 } else { in_macro.max(1) };
        let outer_result = self.state.values.remove(&Place::Result);
        self.with_params(&lambda.params, values, |evaluator| {
            evaluator.within(Step::Lambda, |evaluator| evaluator.body(&lambda.body, false))
        });
        let result = self.take_result(outer_result);
        (self.frame_mut().in_macro, self.frame_mut().site) = (in_macro, site);
        self.frames.extend(deeper);
        result
    }
}
