//! Reads the description of a new tensor, as in "a 3 by 4 matrix of ones".

use super::phrase::{Token, after, before, has, plural_number};
use super::scope::{Scope, is_generic};
use crate::intake::script::{Fill, Tensor, Value, dtype_named, make};
use crate::reproduce::Library;

const LINKS: &str = "of is was are were be : = , a an the as to with just only positive";
const ADJECTIVES: &str = "random normal uniform float double long int integer boolean bool empty int8 int16 int32 int64 uint8 float16 float32 float64 complex64";
const ITEMS: &str = "elements element values floats ints integers numbers strings entries items long doubles";
const KEYWORDS: &str = "and as assert break class continue def del elif else except finally for from global if import in is lambda \
                        nonlocal not or pass raise return try while with yield list range float int input_";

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
                        || plural_number(next).is_some()
                        || after(tokens, at, "").is("long floats ints random")) =>
            {
                facts.count.get_or_insert(count[0]);
            }
            _ if is_single && (lead.is("all each one filled full every entry everywhere") || next.is("everywhere")) => {
                _ = facts.fill.get_or_insert(value)
            }
            _ if value == Value::Unknown => {}
            _ => facts.loose.push(value),
        }
    }
    facts
}

/// Whether `tokens` say what a tensor holds, which a change of an existing one does not.
pub fn says_contents(tokens: &[Token]) -> bool {
    has(tokens, "random randn rand") || tokens.iter().any(|token| plural_number(token).is_some())
}

/// A tensor, and what it holds if its elements are not given.
pub fn tensor_in(scope: &Scope, tokens: &[Token]) -> Option<(Tensor, Fill)> {
    let Facts { mut shape, mut count, mut fill, range, mut loose } = facts(tokens);
    let (dtype, is_random) =
        (dtype_in(tokens, scope.model.library()), has(tokens, "random randomly randn rand noise uniform gaussian"));
    if has(tokens, "strings") && has(tokens, "empty") {
        fill = Some(Value::Text(String::new()));
    }
    // Where the contents are settled, loose numbers can only be sizes.
    let is_settled = is_random || fill.is_some() || has(tokens, "empty identity uninitialized");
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
            .or((!singles.is_empty()).then(|| count.into_iter().chain(singles).collect()));
        loose.clear();
    }
    if let (Some([side]), true) = (shape.as_deref(), has(tokens, "identity eye square")) {
        shape = Some(vec![*side; 2]);
    }
    // As in "a batch of 32 images of 8 by 8".
    let is_batch_size =
        |at: usize| before(tokens, at, "of size").is("batch") && tokens[at].int().is_some() && !has(tokens, "shape");
    if let (Some(sizes), Some(at)) = (shape.as_mut(), (0..tokens.len()).find(|at| is_batch_size(*at)))
        && let Some(own) = loose.iter().position(|it| Some(it) == tokens[at].value().as_ref())
    {
        sizes.splice(..0, loose.remove(own).as_int());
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
    let single = single.filter(|value| count.is_none() || value.as_int() != count || shape.is_some());
    let likens = |(at, token): (usize, &Token)| {
        let next = after(tokens, at, "");
        token.is("same") && next.is("again shape size thing as for but")
            || token.is("like") && scope.variable(next).is_some()
    };
    let (is_likened, only_shape) = (tokens.iter().enumerate().any(likens), has(tokens, "shape size"));
    // One value in a vector is its only element.
    count = count.or(single
        .filter(|_| {
            has(tokens, "vector") || has(tokens, "just only") && has(tokens, "in with") && !has(tokens, "scalar")
        })
        .map(|_| 1));
    let like = is_likened.then(|| scope.state.get(scope.meant(tokens)?)?.as_tensor()).flatten();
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
        && (leaves.len() > 1 || shape.iter().all(|size| *size == 1) && fill.is_none());
    let implied = match leaves.first() {
        Some(Value::Text(_)) => "string",
        Some(Value::Bool(_)) => "bool",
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

/// The source of a Python list, of plain values or of tensors.
pub fn list_in(scope: &Scope, tokens: &[Token]) -> Option<String> {
    if tokens.contains(&Token::Value(Value::List(vec![]))) && !has(tokens, "tensor shape indexing") {
        return Some("[]".to_owned());
    }
    let at = tokens
        .iter()
        .position(|token| token.is("list"))
        .filter(|at| after(tokens, *at, "").is("of with holding containing :"))?;
    let rest = &tokens[at..];
    if has(rest, "tensor tensors vector vectors matrix matrices") {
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

fn as_name(token: &Token) -> Option<String> {
    let Token::Word(word) = token else { return None };
    let is_identifier =
        word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !word.starts_with(|c: char| c.is_ascii_digit());
    let is_known = is_generic(&token.word()) && word.len() > 1
        || token.is("a i")
        || token.is(KEYWORDS)
        || plural_number(token).is_some();
    (is_identifier && !is_known && !token.is("mkldnn sparse nested variable layout zero_point quantized"))
        .then(|| word.clone())
}

/// The name that the reporter gives the result in so many words.
pub fn stated_name(tokens: &[Token]) -> Option<String> {
    tokens.iter().enumerate().find_map(|(at, token)| {
        let is_last = |next: &Token| {
            std::ptr::eq(next, &tokens[tokens.len() - 1]) || tokens.get(at + 2).is_some_and(|it| it.is("."))
        };
        let next = after(tokens, at, "it that this them the result as");
        let is_naming = token.is("called named giving yielding") && at > 1
            || token.is("call name store stored save saved") && after(tokens, at, "").is("it that this them");
        (is_naming || token.is("that") && before(tokens, at, "").is(".") && is_last(next))
            .then(|| as_name(next))
            .flatten()
    })
}

/// The name of a new value: the one that the reporter uses for it, or else one made of its noun.
pub fn name_in(scope: &Scope, tokens: &[Token]) -> String {
    let used = tokens.iter().enumerate().find_map(|(at, token)| {
        let (lead, next) = (before(tokens, at, ""), after(tokens, at, ""));
        let opens = at == 0 || lead.is("oh and then also next so");
        let is_apart = lead.is(", made make built created drew prepare prepared tensor vector matrix")
            && next.is(", . : with of from by");
        as_name(token).filter(|name| name.contains('_') || opens && next.is("is : = holds has was are") || is_apart)
    });
    let noun = || {
        let is_verb = |at: usize| tokens[at].word().ends_with("ed") || before(tokens, at, "").is("i we");
        let names = tokens.iter().enumerate().map(|(at, token)| as_name(token).filter(|_| !is_verb(at)));
        // As in "axes comes from the config".
        let has_verb = tokens.first().and_then(as_name).is_some()
            && tokens.get(1).is_some_and(|it| it.word().ends_with('s'))
            && tokens.get(2).is_some_and(|it| it.is("from in out its the as back"));
        let words = names.skip_while(Option::is_none).map_while(|name| name).take(if has_verb { 1 } else { 2 });
        Some(words.collect::<Vec<_>>().join("_").to_lowercase()).filter(|name| !name.is_empty())
    };
    let spare = || ["x", "y", "z"].into_iter().find(|name| scope.state.get(name).is_none()).unwrap_or("x").to_owned();
    stated_name(tokens).unwrap_or_else(|| scope.state.free_name(&used.or_else(noun).unwrap_or_else(spare)))
}
