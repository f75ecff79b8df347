//! Writes the statement for words that make a value, or change one.

use super::call::CALLING;
use super::change::{Verb, change, conversions, verb_at};
use super::clause::without_context;
use super::description::{list_in, number_in, says_contents, tensor_in};
use super::naming::{name_in, names_it, stated_name};
use super::phrase::{Token, after, has};
use super::scope::Scope;
use crate::intake::script::{Change, Fill, Tensor, Value, make, renamed, stacked};

/// As in "the same for the weight", after a change of another tensor.
pub fn repeated_change(scope: &Scope, tokens: &[Token]) -> Option<String> {
    let is_plain = has(tokens, "same ditto likewise")
        && tokens.iter().all(|it| it.value().is_none())
        && !has(tokens, "shape size");
    let (changed, _) = scope.previous.split_once(" = ").filter(|_| is_plain)?;
    let is_change = scope.state.clone().run(&scope.previous)?.inputs == [changed];
    let is_other = |name: &str| name != changed && scope.free.iter().any(|own| own == name);
    let other = tokens
        .iter()
        .find_map(|it| scope.variable(it).or(scope.described_by(it, is_other)).filter(|it| is_other(it)))?;
    is_change.then(|| renamed(&scope.previous, changed, other))
}

/// As in "stack the train and the eval handles".
fn several_stacked(scope: &Scope, tokens: &[Token]) -> Option<String> {
    let rest = &tokens[(0..tokens.len()).find(|at| verb_at(tokens, *at) == Some(Verb::Stack))?..];
    let is_free = |name: &str| scope.free.iter().any(|own| own == name);
    let mut names: Vec<&str> =
        rest.iter().filter_map(|it| scope.variable(it).or(scope.described_by(it, is_free))).collect();
    names.dedup();
    if let ([.., first, second], true) =
        (&scope.free[..], names.len() < 2 && has(rest, "both them two") && !has(rest, "copies"))
    {
        names = vec![first, second];
    }
    (names.len() > 1 && !has(rest, "itself twice copies")).then(|| stacked(scope.model.library(), &names))
}

/// The tensor that `tokens` make, unless they change one at hand, and where the changes to it begin.
fn new_tensor(scope: &Scope, tokens: &[Token], verbs: &[(usize, Verb)]) -> Option<((Tensor, Fill), usize)> {
    let first = verbs.iter().find(|(_, verb)| *verb != Verb::Convert).map_or(tokens.len(), |(at, _)| *at);
    let (head, is_changing) = (&tokens[..first], !verbs.is_empty() && scope.last().is_some());
    let described = tensor_in(scope, head).filter(|_| {
        !is_changing
            || says_contents(head)
            || verbs[0].0 > 4
                && !has(head, "it them")
                && !tokens[0].is("that")
                && scope.variable(after(tokens, first, "the")).is_none()
                && scope.state.values().all(|(name, _)| !has(head, name))
    });
    // In "a transposed 3 by 4 matrix of ones", the verb is no change of a value at hand.
    let whole = || {
        tensor_in(scope, tokens).filter(|_| {
            !is_changing
                || says_contents(tokens)
                    && verbs.iter().all(|(at, verb)| {
                        *verb != Verb::Fill && (*verb == Verb::Convert || !after(tokens, *at, "").is("it them"))
                    })
        })
    };
    described.map(|made| (made, first)).or_else(|| Some((whole()?, tokens.len())))
}

/// The statement that makes a value, or changes one.
pub fn value(scope: &Scope, whole_text: &[Token]) -> Result<String, String> {
    let (tokens, library) = (without_context(whole_text), scope.model.library());
    let new_name = || {
        stated_name(whole_text).unwrap_or_else(|| name_in(scope, if names_it(tokens) { tokens } else { whole_text }))
    };
    if let Some(source) = several_stacked(scope, tokens).or_else(|| list_in(scope, tokens)) {
        return Ok(format!("{} = {source}", new_name()));
    }
    let verbs: Vec<(usize, Verb)> = (0..tokens.len()).filter_map(|at| Some((at, verb_at(tokens, at)?))).collect();
    let (made, first) = new_tensor(scope, tokens, &verbs).map_or((None, 0), |(made, first)| (Some(made), first));
    let is_about_others = has(&tokens[..tokens.len().min(3)], CALLING)
        || tokens.iter().any(|it| !it.is("a") && scope.variable(it).is_some());
    if let Some(number) =
        number_in(tokens).filter(|_| (made.is_none() || has(tokens, "set")) && verbs.is_empty() && !is_about_others)
    {
        return Ok(format!("{} = {number}", new_name()));
    }
    let (name, mut code) = match &made {
        Some((tensor, fill)) => (new_name(), make(library, tensor, *fill)),
        None => {
            let unclear = "I could not tell what that step makes. For a new tensor give its shape, as in “a 3 by 4 float tensor”, or paste the code.";
            let source = scope.meant(tokens).ok_or(if verbs.is_empty() {
                unclear
            } else {
                "There is no tensor yet to change. How did you make it?"
            })?;
            if verbs.is_empty()
                && conversions(tokens, library, None).iter().all(|it| matches!(it, Change::Cast(_)))
                && !has(tokens, "it that them")
            {
                return Err(unclear.to_owned());
            }
            let is_new = verbs.iter().any(|(_, verb)| *verb == Verb::NonZero);
            (if is_new { new_name() } else { stated_name(tokens).unwrap_or(source.to_owned()) }, source.to_owned())
        }
    };
    let start = code.clone();
    let mut apply = |read: &dyn Fn(Value) -> Result<Vec<Change>, &'static str>| {
        for change in read(scope.state.evaluate(&code)).map_err(|what| format!("Please say that again with {what}."))? {
            let operand = if code.contains(" * ") || code.contains(" / ") { format!("({code})") } else { code.clone() };
            code = change.source(library, &operand, scope.rank(&code));
        }
        Ok::<(), String>(())
    };
    let mut own: Vec<(usize, Verb)> =
        verbs.iter().copied().filter(|(at, verb)| *at >= first && *verb != Verb::Convert).collect();
    // In "added an axis with unsqueeze" and in "padded it, so it is reshaped", the second verb repeats the first.
    own.dedup_by(|second, first| second.1 == first.1);
    for (number, (at, verb)) in own.iter().enumerate() {
        let clause = &tokens[*at..own.get(number + 1).map_or(tokens.len(), |(next, _)| *next)];
        // In "it becomes 6 by 6 with a reshape", the verb comes last.
        let read = |own: Option<&Tensor>| {
            change(*verb, clause, own).or_else(|why| change(*verb, &tokens[first..], own).map_err(|_| why))
        };
        apply(&|value| read(value.as_tensor()).map(|change| vec![change]))?;
    }
    let converts =
        made.is_some() || own.is_empty() || own.len() < verbs.len() || has(tokens, "variable") && !has(tokens, "same");
    apply(&|value| Ok(if converts { conversions(tokens, library, value.as_tensor()) } else { vec![] }))?;
    match made.is_none() && code == start {
        true => {
            Err(format!("I could not tell what that step does to `{name}`. Say it another way, or paste the code."))
        }
        false => Ok(format!("{name} = {code}")),
    }
}
