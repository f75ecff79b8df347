//! Chooses the steps that a reporter is offered.

use super::conversation::Step;
use super::turn::CARDS;
use crate::intake::language::{Scope, call_with_all};
use crate::intake::model::{Proposal, Subject, alternatives, kind_made, likeliest_paths};

/// A path this short is shown whole. A longer one leaves more of the cards to other steps.
const MAX_ON_PATH: usize = 3;

/// The first steps of the likeliest path, and then other steps that could come next. `scope` has the values at hand.
pub fn suggestions(scope: &Scope, subject: Subject) -> Vec<Step> {
    let Scope { model, state, free, .. } = scope;
    let paths = likeliest_paths(model, subject, state, free);
    let steps = &paths[0].steps;
    let on_path = if steps.len() <= MAX_ON_PATH { steps } else { &steps[..MAX_ON_PATH - 1] };
    let inputs = |step: &Proposal| {
        let effect = state.clone().run(&step.code).unwrap_or_default();
        std::collections::BTreeSet::from_iter([effect.inputs, effect.missing].concat())
    };
    let is_offered = |call: &Proposal| matches!(&steps[..], [only] if inputs(only) == inputs(call));
    let call = call_with_all(scope, subject).filter(|call| !is_offered(call));
    let kinds: Vec<String> = on_path.iter().filter_map(|step| kind_made(state, step)).collect();
    let others = alternatives(model, &paths, state, free).into_iter().filter(|(kind, _)| !kinds.contains(kind));
    let others = call.into_iter().chain(others.map(|(_, step)| step));
    let others = others.map(|step| Step { is_alternative: true, ..step.into() });
    on_path.iter().cloned().map(Step::from).chain(others).take(CARDS).collect()
}
