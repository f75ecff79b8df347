//! Words a condition as a new check, with what its error message needs.

use crate::exec::{Point, Renderer};
use crate::logic::{Id, Kind, Op, Role, Terms};
use crate::rules::{Demand, NewCheck, Quantity, Simple, TENSOR_KINDS};

/// The numbers in `formula` that a user can tell from the call.
pub fn numbers(terms: &Terms, formula: Id) -> impl Iterator<Item = Id> {
    terms.operands(formula).into_iter().filter(|key| {
        terms.is_understood(*key)
            && !terms.is_counter(*key)
            && matches!(terms.kind(*key), Kind::Integer | Kind::Unsigned | Kind::Untyped)
    })
}

/// `code` writes the condition, and `words` names the inputs in the message.
pub fn new_check(point: &Point, code: &Renderer, words: &Renderer, formula: Id) -> Option<NewCheck> {
    let terms = &*point.terms;
    let (mut condition, mut negated) = (code.formula(formula, true)?, code.formula(formula, false)?);
    let mut values: Vec<String> = numbers(terms, formula).filter_map(|key| code.value(key)).take(3).collect();
    values.sort_by_key(|value| condition.find(value).unwrap_or(usize::MAX));
    if let (Some((count, Demand::AtLeast(1))), [value]) = (demand(terms, formula), &values[..]) {
        match terms.op(count) {
            Op::Len if let Some(is_empty) = code.template("is_empty", count) => {
                (condition, negated) = (format!("!{is_empty}"), is_empty)
            }
            Op::Len | Op::Rank | Op::Numel | Op::Dim => negated = format!("{value} == 0"),
            _ => {}
        }
    }
    let simple = demand(terms, formula).and_then(|(value, demand)| {
        let name = |id| input_name(point, words, id);
        let (quantity, subject) = match terms.op(value) {
            Op::Rank => (Quantity::Rank, name(terms.arg(value, 0))?),
            Op::Numel | Op::Len => (Quantity::Length, name(terms.arg(value, 0))?),
            Op::Dim => (Quantity::Value, dimension(point, words, value)?),
            _ => (Quantity::Value, name(value)?),
        };
        (demand == Demand::Present || values.len() == 1).then_some(Simple { subject, quantity, demand })
    });
    Some(NewCheck { condition, negated, values, simple })
}

/// The one value that `formula` is about, if it asks something simple of it.
fn demand(terms: &Terms, formula: Id) -> Option<(Id, Demand)> {
    let only = |comparison: Id| {
        let linear = terms.linear(terms.arg(comparison, 0));
        let [(value, coefficient @ (1 | -1))] = linear.parts[..] else { return None };
        Some((value, coefficient, linear.constant))
    };
    match terms.op(formula) {
        Op::AtMostZero => match only(formula)? {
            (value, -1, least) => Some((value, Demand::AtLeast(least))),
            _ => None,
        },
        Op::IsZero => {
            let (value, coefficient, constant) = only(formula)?;
            Some((value, Demand::Exactly(constant.checked_mul(-coefficient)?)))
        }
        Op::Not => match demand(terms, terms.arg(formula, 0))? {
            (value, Demand::Exactly(0)) => Some((value, Demand::NonZero)),
            _ => None,
        },
        Op::Present if !matches!(terms.op(terms.arg(formula, 0)), Op::Property(_)) => {
            Some((terms.arg(formula, 0), Demand::Present))
        }
        _ => None,
    }
}

/// What `formula` asks a tensor to be, such as contiguous, as a check that has no code yet.
pub fn kind_of_tensor(point: &Point, words: &Renderer, formula: Id) -> Option<Simple> {
    let terms = &*point.terms;
    let property = (terms.op(formula) == Op::Present).then(|| terms.arg(formula, 0))?;
    let (_, kind) = TENSOR_KINDS.iter().find(|(name, _)| terms.op(property) == Op::Property(name))?;
    let subject = input_name(point, words, terms.arg(property, 0))?;
    Some(Simple { subject, quantity: Quantity::Value, demand: Demand::Is(kind) })
}

fn dimension(point: &Point, words: &Renderer, size: Id) -> Option<String> {
    let terms = &*point.terms;
    let tensor = || input_name(point, words, terms.arg(size, 0));
    match words.axis(terms.arg(size, 0), terms.arg(size, 1)).filter(|axis| axis.parse::<i64>().is_ok()) {
        Some(axis) if axis == "-1" => Some(format!("the size of the last dimension of {}", tensor()?)),
        Some(axis) => Some(format!("the size of dimension {axis} of {}", tensor()?)),
        None => words.value(size),
    }
}

/// What a user calls `value`. A kernel often keeps a named input or attribute in a variable such as `tmp`.
fn input_name(point: &Point, words: &Renderer, value: Id) -> Option<String> {
    let terms = &*point.terms;
    let declared = |key: Id| point.program.input_name(point.frames[0].callable, terms.as_int(key)?);
    let is_first_element = terms.op(value) == Op::Element
        && matches!(terms.op(terms.arg(value, 0)), Op::Data(_))
        && terms.as_int(terms.arg(value, 1)) == Some(0);
    let input = if is_first_element { terms.owner(terms.arg(value, 0)) } else { value };
    match terms.op(input) {
        Op::Input(Role::Operand | Role::Attribute, _) if let Op::Text(name) = terms.op(terms.arg(input, 0)) => {
            Some(name.to_owned())
        }
        Op::Input(Role::Operand, _) if let Some(name) = declared(terms.arg(input, 0)) => Some(name.to_owned()),
        Op::Input(Role::Parameter, _) if let Some(name) = name_in_schema(point, value) => Some(name),
        // PyTorch's kernels add this suffix to the name of an optional argument.
        _ => words.value(value).map(|name| name.trim_end_matches("_opt").to_owned()),
    }
}

/// What the operator's schema calls the parameter `value` of the walked function.
fn name_in_schema(point: &Point, value: Id) -> Option<String> {
    let (function, parameters) = (point.frames[0].callable.function, &point.trace.parameters);
    let schema = point.program.registry.as_ref()?.schema_of(&function.name).filter(|_| function.class.is_none())?;
    let arguments = Some(schema.arguments()).filter(|arguments| arguments.len() == parameters.len())?;
    Some(arguments.into_iter().zip(parameters).find(|(_, parameter)| **parameter == value)?.0?.name)
}
