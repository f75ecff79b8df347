//! Reads the description of a new tensor, as in "a 3 by 4 matrix of ones".

use super::axes::ITEMS;
use super::phrase::{Token, after, before, has, plural_number};
use super::scope::Scope;
use super::words::is_common;
use crate::intake::script::{Fill, Tensor, Value, dtype_named, make};
use crate::reproduce::Library;

const LINKS: &str = "of is was are were be : = , a an the as to with just only positive";
const ADJECTIVES: &str = "random normal uniform float double long int integer boolean bool empty int8 int16 int32 int64 uint8 float16 float32 float64 complex64";
const RANDOM: &str = "random randomly randn rand randint noise uniform uniformly gaussian";

#[derive(Default)]
struct Facts {
    shape: Option<Vec<i64>>,
    count: Option<i64>,
    fill: Option<Value>,
    range: Option<(i64, i64)>,
    /// What stands with no word that says whether it is a shape or the elements.
    loose: Vec<Value>,
}

pub fn dtype_in(tokens: &[Token], library: Library) -> Option<String> {
    let names = || tokens.iter().map(|token| token.word().rsplit('.').next().unwrap_or_default().to_owned());
    let sized = names()
        .filter(|name| name.ends_with(|c: char| c.is_ascii_digit()))
        .filter_map(|name| dtype_named(&name.replace("fp", "float").replace("bf16", "bfloat16")));
    let usual_integer = if library == Library::Torch { "int64" } else { "int32" };
    let vague = tokens.iter().enumerate().filter_map(|(at, token)| match token.word().rsplit('.').next()? {
        // As in "50 long".
        "long" if at > 0 && tokens[at - 1].int().is_some() && plural_number(after(tokens, at, "")).is_none() => None,
        "int" | "ints" | "integer" | "integers" => Some(usual_integer.to_owned()),
        "boolean" | "booleans" | "bools" => Some("bool".to_owned()),
        "complex" => Some("complex64".to_owned()),
        "short" | "char" => None,
        word => dtype_named(word.strip_suffix('s').unwrap_or(word)),
    });
    // Numpy's default shows only where the reporter says so.
    sized
        .min_by_key(|name| !name.starts_with('q'))
        .or_else(|| vague.min_by_key(|name| name == "float32"))
        .or_else(|| has(tokens, "numpy").then(|| "float64".to_owned()))
}

fn facts(tokens: &[Token]) -> Facts {
    let mut facts = Facts::default();
    let is_filling = |at: usize| {
        before(tokens, at, "the value").is("with") && has(&tokens[..at], "fill filled filling")
            || after(tokens, at, "in").is("every")
    };
    for (at, token) in tokens.iter().enumerate() {
        let (lead, next) = (before(tokens, at, LINKS), after(tokens, at, ADJECTIVES));
        let is_own_line = |words: &str| lead.is(words) && !before(tokens, at, "").is(",");
        if let Some(number) = plural_number(token) {
            facts.fill.get_or_insert(Value::Int(number));
        } else if token.is("true false") {
            facts.fill.get_or_insert(Value::Bool(token.is("true")));
        }
        let (Some(value), ints) = (token.value(), token.ints()) else { continue };
        let is_single = !matches!(value, Value::List(_));
        match ints {
            _ if lead.is("scale zero_point") && has(tokens, "zero_point")
                || lead.is("mean std") && has(tokens, "random") && is_single && !next.is(ITEMS) => {}
            Some(end) if is_single && lead.is("range arange") && !next.is("to") => facts.range = Some((0, end[0])),
            Some(length) if is_single && lead.is("length len") => facts.count = Some(length[0]),
            Some(sizes)
                if is_own_line("shape shaped")
                    && !(is_single && (next.is("element") || has(tokens, "holding containing")))
                    || is_own_line("size sized dimensions")
                        && !has(&tokens[..at], "vector")
                        && !(is_single && has(tokens, "scalar")) =>
            {
                facts.shape = Some(sizes);
            }
            Some(sizes) if matches!(token, Token::Shape(_)) => drop(facts.shape.get_or_insert(sizes)),
            Some(bounds) if bounds.len() == 2 && lead.is("between") => {
                facts.range = Some((bounds[0], bounds[1].saturating_add(1)))
            }
            Some(low)
                if is_single
                    && next.is("to")
                    && let Some(high) = after(tokens, at, "to").int() =>
            {
                facts.range = Some((low[0], high.saturating_add(1)))
            }
            Some(_) if is_single && before(tokens, at, "").is("to") && facts.range.is_some() => {}
            Some(high) if is_single && lead.is("below under") => facts.range = Some((0, high[0])),
            Some(count)
                if is_single
                    && (next.is(ITEMS)
                        || next.is("samples")
                        || plural_number(next).is_some()
                        || after(tokens, at, "").is("long floats ints random")) =>
            {
                facts.count.get_or_insert(count[0]);
            }
            _ if is_single
                && (lead.is("all each one filled full every entry everywhere")
                    && !(lead.is("all each") && next.word().ends_with('s') && !is_common(&next.word()))
                    || next.is("everywhere")
                    || is_filling(at)) =>
            {
                _ = facts.fill.get_or_insert(value)
            }
            _ if value == Value::Unknown => {}
            _ => facts.loose.push(value),
        }
    }
    // In "2 images, 8 by 8, with 3 channels, so [2, 8, 8, 3]", the list has the order.
    let sorted = |mut sizes: Vec<i64>| {
        sizes.sort_unstable();
        sizes
    };
    let is_restated =
        |it: &Value| it.as_ints().map(sorted).is_some_and(|own| Some(own) == facts.shape.clone().map(sorted));
    if let Some(at) = facts.loose.iter().position(is_restated) {
        // With no other contents, the list is what the tensor holds.
        let has_contents = has(tokens, RANDOM) || facts.fill.is_some();
        facts.shape = has_contents.then(|| facts.loose.remove(at).as_ints()).flatten();
    }
    facts
}

/// Whether `tokens` say what a tensor holds, which a change of an existing one does not.
pub fn says_contents(tokens: &[Token]) -> bool {
    has(tokens, RANDOM) || tokens.iter().any(|token| plural_number(token).is_some())
}

/// Whether the word at `at` says that the tensor is like an earlier one.
fn likens(scope: &Scope, tokens: &[Token], at: usize) -> bool {
    let token = &tokens[at];
    let (lead, next) = (before(tokens, at, ""), after(tokens, at, ""));
    token.is("same ditto likewise identical identically another matching")
        || token.is("like") && scope.variable(next).or(scope.described_by(after(tokens, at, "the"), |_| true)).is_some()
        || token.is("shape shaped size")
            && (lead.is("that this its their")
                || next.is("of like as") && lead.is("the") && after(tokens, at, "of like as").value().is_none())
        || at == 0 && token.is("so") && next.is("is are")
}

/// A tensor, and what it holds if its elements are not given.
pub fn tensor_in(scope: &Scope, tokens: &[Token]) -> Option<(Tensor, Fill)> {
    let Facts { mut shape, mut count, mut fill, range, mut loose } = facts(tokens);
    let (dtype, is_random) = (dtype_in(tokens, scope.model.library()), has(tokens, RANDOM));
    if has(tokens, "strings") && has(tokens, "empty") {
        fill = Some(Value::Text(String::new()));
    }
    // Where the contents are settled, loose numbers can only be sizes.
    let is_settled = is_random || fill.is_some() || has(tokens, "empty identity uninitialized");
    // In "the size is an int64 pair, 3 by 4", the numbers are what it holds.
    let is_of_sizes =
        has(tokens, "pair triple") || has(tokens, "constant") && dtype.as_ref().is_some_and(|it| it.contains("int"));
    if is_of_sizes && !is_settled && loose.is_empty() && range.is_none() {
        loose.extend(shape.take().map(|sizes| Value::ints(&sizes)));
    }
    if (has(tokens, "single") || has(tokens, "one only") && has(tokens, "entry element item"))
        && has(tokens, "entry element item value")
        && !has(tokens, "scalar")
    {
        count = count.or(Some(1));
    }
    let sizes = |value: &Value| {
        value.as_ints().or(value.as_int().map(|only| vec![only])).filter(|all| all.iter().all(|size| *size >= 0))
    };
    let counted = range
        .filter(|_| !is_random)
        .map(|(low, high)| Value::List((low..high).take(257).map(|it| Value::Int(it.into())).collect()));
    if shape.is_none() && (is_settled || counted.is_some()) {
        // As in "3 items with 16 features each".
        let singles: Vec<i64> = loose.iter().filter_map(Value::as_int).filter(|size| *size >= 0).collect();
        shape = loose
            .iter()
            .filter(|it| it.as_int().is_none())
            .find_map(sizes)
            .or((!singles.is_empty() && !has(tokens, "scalar 0d"))
                .then(|| count.filter(|it| singles != [*it]).into_iter().chain(singles).collect()));
        loose.clear();
    }
    if let (Some([side]), true) = (shape.as_deref(), has(tokens, "identity eye square")) {
        shape = Some(vec![*side; 2]);
    }
    let lists: Vec<Value> = loose.iter().filter(|value| matches!(value, Value::List(_))).cloned().collect();
    let listed = match &lists[..] {
        [first, _, ..] if lists.iter().all(|list| list.nesting() == first.nesting()) => Some(Value::List(lists)),
        _ => lists.into_iter().max_by_key(|list| list.leaves().len()),
    };
    let single = loose.iter().rfind(|value| !matches!(value, Value::List(_))).filter(|_| !is_settled);
    if shape.is_none()
        && count.is_none()
        && listed.is_none()
        && has(tokens, "vector")
        && !has(tokens, "holding containing single")
    {
        count = single.and_then(Value::as_int);
    }
    let single =
        single.filter(|value| count.is_none() || value.as_int() != count || shape.is_some() || has(tokens, "single"));
    let (is_likened, only_shape) = ((0..tokens.len()).any(|at| likens(scope, tokens, at)), has(tokens, "shape size"));
    // One value in a vector is its only element.
    count = count.or(single
        .filter(|_| {
            has(tokens, "vector") || has(tokens, "just only") && has(tokens, "in with") && !has(tokens, "scalar")
        })
        .map(|_| 1));
    // What it is like is named after the word that says so.
    let model = || scope.meant(&tokens[tokens.iter().position(|it| it.is("as like of matching"))?..]);
    let is_whole_already = (shape.is_some() || count.is_some() && single.is_none()) && is_settled;
    let like =
        (is_likened && !is_whole_already).then(|| scope.state.get(model().or(scope.last())?)?.as_tensor()).flatten();

    let held = listed.filter(|_| !is_settled).or(counted).or(fill.clone()).or(single.cloned());
    let shape = shape
        .or_else(|| held.as_ref().filter(|it| matches!(it, Value::List(_))).map(Value::nesting))
        .or(count.map(|count| vec![count]))
        .or_else(|| has(tokens, "scalar 0d").then(Vec::new))
        .or_else(|| has(tokens, "empty").then(|| vec![0]))
        .or(like.map(|tensor| tensor.shape.clone()))
        .or_else(|| single.filter(|_| has(tokens, "tensor constant")).map(|_| vec![]))?;
    let leaves: Vec<Value> = held.iter().flat_map(Value::leaves).cloned().collect();
    let is_whole = leaves.iter().all(|it| matches!(it, Value::Int(_)))
        && (leaves.len() > 1 || shape.iter().all(|size| *size == 1) && (fill.is_none() || has(tokens, "single")));
    let implied = match leaves.first() {
        Some(Value::Text(_)) => "string",
        Some(Value::Bool(_)) => "bool",
        _ if has(tokens, "randint") => "int64",
        _ if let Some(like) = like.filter(|_| has(tokens, "dtype type")) => &like.dtype,
        Some(_) if is_whole && scope.model.library() == Library::Torch => "int64",
        Some(_) if is_whole => "int32",
        _ => like.filter(|_| !only_shape).map_or("float32", |tensor| &tensor.dtype),
    };
    let mut tensor = Tensor::new(shape, dtype.as_deref().filter(|name| !name.starts_with('q')).unwrap_or(implied));
    tensor.form = like.filter(|_| !only_shape).map_or(String::new(), |like| like.form.clone());
    let elements = match like {
        _ if leaves.len() == 1 || leaves.len() as i64 == tensor.numel() => leaves,
        Some(like) if like.shape == tensor.shape && !is_settled => like.elements.clone(),
        _ => vec![],
    };
    let fill = match range {
        _ if has(tokens, "identity eye") && tensor.shape.len() == 2 => Fill::Identity,
        Some((low, high)) if !tensor.is_floating() => Fill::Between(low, high),
        None if is_random && tensor.dtype.contains("int") => Fill::Between(0, 2),
        _ if has(tokens, "normal gaussian randn") => Fill::Normal,
        _ => Fill::Uniform,
    };
    Some((tensor.holding(elements), fill))
}

/// The source of a number that is no tensor.
pub fn number_in(tokens: &[Token]) -> Option<String> {
    let is_plain = has(tokens, "python plain set starts ends is was equals =")
        && !has(tokens, "tensor constant scalar vector matrix list all variable each every");
    let mut numbers = Vec::from_iter(tokens.iter().filter_map(Token::value));
    numbers.dedup();
    match &numbers[..] {
        [only @ (Value::Int(_) | Value::Real(_))] if is_plain && !says_contents(tokens) => Some(only.to_string()),
        _ => None,
    }
}

/// The source of a Python list, of plain values or of tensors.
pub fn list_in(scope: &Scope, tokens: &[Token]) -> Option<String> {
    if tokens.contains(&Token::Value(Value::List(vec![]))) && !has(tokens, "tensor shape indexing") {
        return Some("[]".to_owned());
    }
    let opens = |at: &usize| {
        let next = after(tokens, *at, "too also again ,");
        next.is("of with holding containing :")
            || matches!(next.value(), Some(Value::List(_))) && before(tokens, *at, "python").is("a the")
    };
    let at = (0..tokens.len()).filter(|at| tokens[*at].is("list tuple")).find(opens)?;
    let rest = &tokens[at..];
    if has(rest, "tensor tensors vector vectors matrix matrices constant constants") {
        let count = rest.get(2).and_then(Token::int).filter(|count| (1..=8).contains(count));
        let (tensor, fill) = tensor_in(scope, &rest[if count.is_some() { 3 } else { 0 }..])?;
        return Some(format!(
            "[{}]",
            vec![make(scope.model.library(), &tensor, fill); count.unwrap_or(1) as usize].join(", ")
        ));
    }
    let Facts { count, fill, loose, .. } = facts(rest);
    let items = match count.zip(fill.or(loose.last().filter(|it| it.as_number().is_some()).cloned())) {
        Some((count, item)) => vec![item; count.clamp(0, 64) as usize],
        None => loose.iter().flat_map(Value::leaves).cloned().collect(),
    };
    (!items.is_empty() && !has(&tokens[..at], "tensor")).then(|| Value::List(items).to_string())
}
