//! Reads a step that calls an operator or a public function.

use std::ops::Range;

use super::binding::{Binding, Given, bind};
use super::change::verb_at;
use super::description::says_contents;
use super::naming::{name_in, stated_name};
use super::phrase::{Token, has};
use super::scope::{Reading, Scope};
use super::words::{pieces, terms};
use crate::intake::model::data::{Argument, Call, Operator};
use crate::intake::model::{Proposal, Subject};
use crate::intake::script::Value;
use crate::reproduce::Library;
use crate::syntax::ir::unqualified;

pub const CALLING: &str = "call called run ran apply applied pass passed feed fed use used invoke invoked execute executed \
                           launch launched hand handed give gave compute computed";
const MAX_NAME_WORDS: usize = 8;

#[derive(Clone, Copy)]
pub enum Callee<'m> {
    Operator(&'m Operator),
    Function(&'m Call),
    /// A name in code that the model lacks.
    Unknown,
}

/// The report's operator in any spelling, or another callee by its name in code.
pub fn named_callee<'m>(scope: &Scope<'m>, tokens: &[Token]) -> Option<(Callee<'m>, Range<usize>)> {
    let in_code = (0..tokens.len()).find_map(|at| Some((callee_at(scope, tokens, at)?, at..at + 1)));
    in_code.or_else(|| {
        let operator = scope
            .subject
            .filter(|_| scope.last().is_some() && !says_contents(tokens) || has(tokens, CALLING))?
            .operator;
        let key = |name: &str| terms(unqualified(name)).concat();
        let names: Vec<(String, &String)> =
            [&operator.name].into_iter().chain(&operator.public_names).map(|it| (key(it), it)).collect();
        let lengths = (1..=MAX_NAME_WORDS).rev();
        lengths
            .flat_map(|length| (0..(tokens.len() + 1).saturating_sub(length)).map(move |at| at..at + length))
            .find_map(|place| {
                let words: Vec<String> =
                    tokens[place.clone()].iter().map(|token| terms(&token.word()).concat()).collect();
                let (_, name) =
                    names.iter().find(|(key, _)| !words.contains(&String::new()) && *key == words.concat())?;
                Some((scope.model.function(name).map_or(Callee::Operator(operator), Callee::Function), place))
            })
    })
}

fn callee_at<'m>(scope: &Scope<'m>, tokens: &[Token], at: usize) -> Option<Callee<'m>> {
    let (model, Token::Word(word)) = (scope.model, &tokens[at]) else { return None };
    let is_code = word.contains(['.', '_']) || pieces(word).len() > 1 || at > 0 && tokens[at - 1].is(CALLING);
    if !is_code || scope.variable(&tokens[at]).is_some() || at == 0 && tokens.get(1).is_some_and(|it| it.is("is : =")) {
        return None;
    }
    let own = scope
        .subject
        .map(|subject| subject.operator)
        .filter(|it| model.is_call_of(word, it) || it.name.ends_with(&format!(".{word}")));
    // The other readers know these, with or without their names in code.
    let makers =
        ["to_", "quantize_per", "nested_tensor", "zeros", "ones", "rand", "constant", "Variable", "range", "eye"];
    let is_maker = makers.iter().any(|part| word.contains(part)) || tokens[at].is("empty full fill tensor");
    if own.is_none() && (verb_at(tokens, at).is_some() || is_maker) {
        return None;
    }
    let takes_something = |it: &&Operator| it.signature.arguments.iter().any(|it| it.kind == "tensor" || it.by_name);
    let other = model
        .reached_by(word)
        .iter()
        .map(|at| &model.data.operators[*at])
        .min_by_key(|it| !it.name.ends_with(&format!(".{word}")))
        .filter(takes_something);
    let is_camel_case =
        pieces(word).len() > 2 && word.starts_with(char::is_uppercase) && word.chars().all(char::is_alphabetic);
    model
        .function(word)
        .map(Callee::Function)
        .or(own.or(other).map(Callee::Operator))
        .or(is_camel_case.then_some(Callee::Unknown))
}

/// `tokens` are without the callee's name, which is `name` if it was given.
pub fn read_call(scope: &Scope, callee: Callee, name: &str, tokens: &[Token], text: &str) -> Reading {
    let is_subject = scope.subject.is_some_and(|subject| match callee {
        Callee::Operator(operator) => subject.operator.name == operator.name,
        Callee::Function(function) => scope.model.is_call_of(&function.callee, subject.operator),
        Callee::Unknown => false,
    });
    let (calls, signature): (Vec<&Call>, _) = match callee {
        Callee::Operator(it) => (
            scope.subject.filter(|_| is_subject).map(|it| it.call()).into_iter().chain(it.calls()).collect(),
            &it.signature,
        ),
        Callee::Function(function) => (vec![function], function),
        Callee::Unknown => {
            return Reading::Unclear(format!("I do not know what `{name}` takes. Please paste the code of that step."));
        }
    };
    let is_other_overload = |call: &Call| {
        (
            call.argument("out").is_some() != has(tokens, "out"),
            call.callee.split('.').any(|part| part.ends_with('_')) != name.ends_with('_'),
        )
    };
    let written = calls.into_iter().map(|call| Written::of(scope, call, signature, tokens));
    let Some(best) = written
        .min_by_key(|it| (it.missing.len() + it.unused, !it.call.callee.ends_with(name), is_other_overload(it.call)))
    else {
        return Reading::Needs(vec![]);
    };
    if best.missing.iter().any(|argument| argument.needs_step()) {
        return Reading::Needs(best.missing.iter().map(|argument| argument.name.clone()).collect());
    }
    if let Some(Argument { name, .. }) = best.missing.first() {
        return Reading::Unclear(format!(
            "`{}` also takes `{name}`. Please say the step again with its value.",
            best.call.callee
        ));
    }
    if best.unused > 0 {
        return Reading::Unclear(format!(
            "I could not tell which argument of `{}` each of those values is. Name them, or paste the code.",
            best.call.callee
        ));
    }
    // The report's operator ends the steps, and a call on a handle only changes that. Any other gives a value for later.
    let takes_handle = best.call.arguments.first().is_some_and(Argument::is_made)
        && stated_name(tokens).is_none()
        && !best.call.callee.contains("Dataset");
    let target = if is_subject || takes_handle { String::new() } else { format!("{} = ", name_in(scope, tokens)) };
    let call = Call { then: if is_subject { best.call.then.clone() } else { String::new() }, ..best.call.clone() };
    let code = target + &call.source(&best.code);
    let inputs = scope.state.clone().run(&code).unwrap_or_default().inputs;
    let left_out = scope
        .free
        .iter()
        .find(|name| is_subject && !inputs.contains(name) && scope.state.get(name) != Some(&Value::Unknown));
    let doubt = match (left_out, &best.assumed[..]) {
        _ if let Some(name) = best.unanswered => {
            Some(format!("You name `{name}`, and I found no value for it. A step that makes it may be missing."))
        }
        (Some(name), _) => Some(format!("This call does not use `{name}`.")),
        (_, [first, ..]) if tokens.iter().any(|it| it.value().is_some()) => Some(format!(
            "You gave no value that I could tie to `{}`, so I took one from a recorded call.",
            first.split('=').next().unwrap_or(first)
        )),
        _ => best.rivals.map(|[a, b]| format!("I am not sure that `{a}` and `{b}` are the right way round.")),
    };
    Reading::step(text, code, best.assumed, doubt)
}

/// The call of `subject` that takes each value at hand which nothing has used, if those are enough.
pub fn call_with_all(scope: &Scope, subject: Subject) -> Option<Proposal> {
    let is_unused = |(name, value): &(&str, &Value)| scope.free.iter().any(|own| own == name) || value.is_plain();
    let names =
        scope.state.values().filter(is_unused).flat_map(|(name, _)| [Token::Word(name.to_owned()), Token::Mark(',')]);
    let tokens: Vec<Token> = names.collect();
    let Reading::Steps { steps, .. } = read_call(scope, Callee::Operator(subject.operator), "", &tokens, "") else {
        return None;
    };
    let code = steps.into_iter().next()?.code;
    Some(Proposal {
        text: format!("Call `{}`", if code.contains('\n') { subject.operator.title() } else { &code }),
        code,
    })
}

/// One overload, with the arguments of the sentence.
struct Written<'m> {
    call: &'m Call,
    /// The source of each argument, and none for one that keeps its default.
    code: Vec<Option<String>>,
    /// The arguments that the reporter did not give, as they were taken from the recorded call.
    assumed: Vec<String>,
    missing: Vec<&'m Argument>,
    /// How many values in the sentence found no parameter.
    unused: usize,
    /// A parameter that the sentence names, and gives nothing for.
    unanswered: Option<&'m str>,
    rivals: Option<[String; 2]>,
}

impl<'m> Written<'m> {
    fn of(scope: &Scope, call: &'m Call, signature: &Call, tokens: &[Token]) -> Self {
        let (Binding { given, unused, unanswered, rivals }, mut assumed, mut missing) =
            (bind(scope, call, tokens), vec![], vec![]);
        // A reporter who gives no number at all is taken to have made the call that they confirmed.
        let failure = scope
            .subject
            .and_then(|it| it.failure)
            .filter(|it| std::ptr::eq(&it.call, call) && !given.iter().any(|it| matches!(it, Some(Given::Literal(_)))));
        let has_default = |argument: &Argument| {
            let is_at_fault = failure.is_some_and(|it| it.argument == argument.name) && argument.setup.is_empty();
            argument.is_default || signature.argument(&argument.name).is_some_and(|it| it.is_default) && !is_at_fault
        };
        let code = |(given, argument): (Option<Given>, &'m Argument)| match given {
            Some(Given::Code(code)) => Some(code),
            Some(Given::Variable(name)) => Some(argument.passing(&name, scope.state.get(&name))),
            Some(Given::Literal(value)) => Some(literal(scope, argument, value)),
            None if has_default(argument) => None,
            None if argument.is_large() || argument.code.is_empty() => {
                missing.push(argument);
                None
            }
            None => {
                assumed.push(format!("{}={}", argument.name, argument.inline()));
                Some(argument.inline().to_owned())
            }
        };
        let code = given.into_iter().zip(&call.arguments).map(code).collect();
        Self {
            call,
            code,
            assumed,
            missing,
            unused,
            rivals,
            unanswered: unanswered.map(|at| call.arguments[at].name.as_str()),
        }
    }
}

fn literal(scope: &Scope, argument: &Argument, value: Value) -> String {
    let text = match &value {
        Value::Dtype(name) if scope.model.library() == Library::Jax => format!("'{name}'"),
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
        Value::List(items) if items.iter().all(|it| matches!(it, Value::Dtype(_))) => {
            let one = Argument { is_list: false, ..argument.clone() };
            format!("[{}]", items.into_iter().map(|it| literal(scope, &one, it)).collect::<Vec<_>>().join(", "))
        }
        Value::List(_) => text,
        Value::Int(_) | Value::Bool(_) if argument.is_list => {
            format!("[{}]", vec![text; recorded.first().map_or(1, |length| (*length).clamp(1, 8) as usize)].join(", "))
        }
        _ if argument.is_list => format!("[{text}]"),
        _ => text,
    }
}
