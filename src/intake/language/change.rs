//! Reads a change to a tensor, as in "transpose it" or "cast that to int64".

use super::description::dtype_in;
use super::phrase::{Token, after, before, has, plural_number};
use super::words::{is_like, term};
use crate::intake::script::{Change, Tensor, Value};
use crate::reproduce::Library;

const AXIS: &str = "dim dims dimension dimensions axis axes";

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Reshape,
    Flatten,
    Transpose,
    Squeeze,
    Unsqueeze,
    Expand,
    Tile,
    Slice,
    Stack,
    NonZero,
    Fill,
    Arithmetic(&'static str),
    Elementwise(&'static str),
    /// To another dtype, layout or device.
    Convert,
}

/// The verb that the token at `at` is, if it is one.
pub fn verb_at(tokens: &[Token], at: usize) -> Option<Verb> {
    let (word, rest) = (tokens[at].word(), &tokens[at + 1..]);
    let stem = term(word.rsplit('.').next()?);
    let is =
        |verbs: &str| verbs.split(' ').any(|verb| term(verb) == stem || is_like(&word, verb) || is_like(&stem, verb));
    let near = &rest[..rest.len().min(6)];
    let is_about_axis = has(near, AXIS);
    Some(match () {
        // As in "the picked rows".
        _ if word.ends_with("ed") && before(tokens, at, "").is("the my our") => return None,
        _ if word == "expand_dims"
            || is("unsqueeze")
            || is("add added insert give gave put prepend append stick stuck tack get got gain") && is_about_axis =>
        {
            Verb::Unsqueeze
        }
        _ if is("squeeze") || is("remove drop strip rid") && is_about_axis => Verb::Squeeze,
        _ if is("reshape view fold") => Verb::Reshape,
        _ if is("flatten ravel") => Verb::Flatten,
        _ if is("transpose swap reorder rearrange")
            || word.starts_with("permute")
            || is("move") && (is_about_axis || has(near, "channel channels")) =>
        {
            Verb::Transpose
        }
        _ if is("expand broadcast") => Verb::Expand,
        _ if is("tile repeat") && rest.iter().any(|token| token.ints().is_some()) && at < 3 => Verb::Tile,
        _ if is("slice cut trim truncate narrow")
            || is("keep kept take took select pick drop crop")
                && has(rest, "first last only row rows column columns")
                && !has(rest, "softmax log_softmax sum mean") =>
        {
            Verb::Slice
        }
        _ if is("stack") && (word.contains('.') || !before(tokens, at, "").is("a the")) => Verb::Stack,
        _ if word == "tf.where" || word == "torch.nonzero" => Verb::NonZero,
        _ if word == "fill" && !after(tokens, at, "").is("a an")
            || word == "filled" && after(tokens, at, "").is("it them that") =>
        {
            Verb::Fill
        }
        _ if word.starts_with("multipl") || word == "scaled" => Verb::Arithmetic("*"),
        _ if word.starts_with("divid") => Verb::Arithmetic("/"),
        _ if word.starts_with("subtract") => Verb::Arithmetic("-"),
        _ if is("negate") => Verb::Arithmetic("neg"),
        _ if is("add added") && has(rest, "to") && rest.first().is_some_and(|token| token.value().is_some()) => {
            Verb::Arithmetic("+")
        }
        _ if let Some(name) =
            ["relu", "sigmoid", "tanh", "sqrt", "abs", "exp"].into_iter().find(|name| *name == word) =>
        {
            Verb::Elementwise(name)
        }
        _ if is("cast convert turn wrap move change clone copy contiguous quantize bitcast reinterpret") => {
            Verb::Convert
        }
        _ => return None,
    })
}

/// The changes of dtype, layout and device that `tokens` speak of.
pub fn conversions(tokens: &[Token], library: Library, own: Option<&Tensor>) -> Vec<Change> {
    let says = |part: &str| tokens.iter().any(|token| token.word().contains(part));
    let number_after =
        |word: &str| tokens.iter().position(|it| it.is(word)).and_then(|at| after(tokens, at, "of = is :").value());
    let target = tokens.iter().rposition(|token| token.is("to into")).and_then(|at| dtype_in(&tokens[at..], library));
    let dtype = target.or_else(|| dtype_in(tokens, library)).filter(|dtype| own.is_none_or(|own| own.dtype != *dtype));
    let cast = match dtype {
        _ if library == Library::Torch
            && (tokens.iter().any(|it| it.word().contains("quanti") && !it.word().ends_with("ation"))
                || says("qint")
                || says("quint"))
            && !says("dequant") =>
        {
            Some(Change::Quantize {
                dtype: dtype_in(tokens, library).filter(|dtype| dtype.starts_with('q')).unwrap_or("quint8".to_owned()),
                scale: number_after("scale").unwrap_or(Value::Real(0.1)),
                zero_point: number_after("zero_point").unwrap_or(Value::Int(0)),
            })
        }
        dtype => dtype.map(Change::Cast),
    };
    let forms = [
        ("csr", "sparse_csr"),
        ("csc", "sparse_csc"),
        ("mkldnn", "mkldnn"),
        ("onednn", "mkldnn"),
        ("nested", "nested"),
        ("coo", "sparse"),
        ("sparse", "sparse"),
    ];
    let is_said = |word: &str| tokens.iter().any(|token| token.word().split('_').any(|part| part == word));
    let form = match library {
        Library::Torch => forms.into_iter().find(|(word, _)| is_said(word)).map(|(_, form)| form),
        Library::TensorFlow => (is_said("variable") || is_said("tf.variable")).then_some("variable"),
        Library::Jax => None,
    };
    let form = form.or((is_said("dense") && own.is_some_and(|own| own.form.contains("sparse"))).then_some(""));
    let changes = [
        cast,
        form.filter(|form| own.is_none_or(|own| own.form != *form)).map(|form| Change::Form(form.to_owned())),
        has(tokens, "gpu cuda").then_some(Change::ToGpu),
        says("contiguous").then_some(Change::Contiguous),
        (has(tokens, "clone cloned copy copied") && !says("stack")).then_some(Change::Copy),
        (says("requires_grad") || has(tokens, "requires require") && has(tokens, "grad gradients"))
            .then_some(Change::TrackGradient),
    ];
    changes.into_iter().flatten().collect()
}

/// `tokens` begin with the verb. The error says what else the reporter must give.
pub fn change(verb: Verb, tokens: &[Token], own: Option<&Tensor>) -> Result<Change, &'static str> {
    let rank = own.map_or(2, |tensor| tensor.shape.len() as i64);
    let lists = || tokens.iter().filter_map(|token| token.value()?.as_ints());
    let shape = || tokens.iter().rev().find_map(|token| token.value()?.as_ints());
    let number = || {
        tokens
            .iter()
            .find_map(|token| token.value().or(plural_number(token).or(token.is("one").then_some(1)).map(Value::Int)))
    };
    Ok(match verb {
        Verb::Reshape => {
            let column = has(tokens, "column").then(|| vec![-1, 1]).or(has(tokens, "row").then(|| vec![1, -1]));
            let flat = || {
                tokens.iter().find_map(Token::ints).or(has(tokens, "scalar").then(Vec::new)).or(has(
                    tokens,
                    "vector flat 1d",
                )
                .then(|| vec![-1]))
            };
            // As in "2 bags of 3".
            let several = Some(Vec::from_iter(tokens.iter().filter_map(Token::int))).filter(|sizes| sizes.len() > 1);
            Change::Reshape(shape().or(several).or(column).or_else(flat).ok_or("the new shape")?)
        }
        Verb::Flatten => {
            let kept = axes(tokens, rank)
                .first()
                .filter(|_| has(tokens, "from starting start_dim"))
                .and_then(|from| own?.shape.get(..usize::try_from(*from).ok()?));
            Change::Reshape(shape().unwrap_or([kept.unwrap_or_default(), &[-1]].concat()))
        }
        Verb::Transpose => {
            let is_order = |order: &Vec<i64>| {
                order.len() as i64 == rank && rank > 2 && (0..rank).all(|axis| order.contains(&axis))
            };
            let axes = axes(tokens, rank);
            let pair = lists().find(|pair| pair.len() == 2 && rank > 2).or((axes.len() == 2).then_some(axes));
            match (
                lists().find(is_order),
                pair,
                shape().zip(own).and_then(|(shape, own)| order_for(&own.shape, &shape)),
            ) {
                (Some(order), ..) | (_, None, Some(order)) => Change::Permute(order),
                (_, Some(pair), _) => Change::Swap(pair[0], pair[1]),
                _ if has(tokens, "channels channel nchw") && rank > 2 => {
                    let lead = i64::from(rank > 3);
                    let to_last = has(tokens, "last") && !has(tokens, "first front");
                    Change::Permute(
                        (0..lead)
                            .chain(if to_last {
                                Vec::from_iter((lead + 1..rank).chain([lead]))
                            } else {
                                Vec::from_iter([rank - 1].into_iter().chain(lead..rank - 1))
                            })
                            .collect(),
                    )
                }
                _ if rank == 2 => Change::Swap(0, 1),
                _ if has(tokens, "last") => Change::Swap(-2, -1),
                _ => Change::Permute((0..rank).rev().collect()),
            }
        }
        Verb::Squeeze | Verb::Unsqueeze => match (shape().zip(own), axes(tokens, rank).first()) {
            (Some((shape, own)), _) if let Some(change) = one_axis_apart(&own.shape, &shape) => change,
            (Some((shape, own)), _) if Tensor::new(shape.clone(), "").numel() == own.numel() => Change::Reshape(shape),
            (_, axis) if verb == Verb::Squeeze => Change::Squeeze(axis.copied()),
            (_, axis) => Change::Unsqueeze(axis.copied().unwrap_or(0)),
        },
        Verb::Expand => Change::Expand(shape().or_else(|| tokens.iter().find_map(Token::ints)).ok_or("the new shape")?),
        Verb::Tile => Change::Tile(tokens.iter().find_map(Token::ints).ok_or("how often")?),
        Verb::Slice => Change::Subscript(subscript(tokens, own).ok_or("which part you kept, as in `x[:2]`")?),
        Verb::Stack => {
            Change::Stack(tokens.iter().find_map(Token::int).filter(|it| (2..=8).contains(it)).unwrap_or(2) as usize)
        }
        Verb::NonZero => Change::NonZero,
        Verb::Fill => Change::Fill(number().ok_or("the value")?),
        Verb::Arithmetic("neg") => Change::Arithmetic("*", "-1".to_owned()),
        Verb::Arithmetic(operator) => Change::Arithmetic(operator, number().ok_or("the number")?.to_string()),
        Verb::Elementwise(name) => Change::Elementwise(name),
        Verb::Convert => return Err("the new dtype or layout"),
    })
}

/// The axes that are named by number or by place.
fn axes(tokens: &[Token], rank: i64) -> Vec<i64> {
    let axis = |(at, token): (usize, &Token)| match token.word().as_str() {
        "first" | "front" | "leading" | "start" | "beginning" => Some(0),
        "second" => Some(1),
        "third" => Some(2),
        "last" | "end" | "trailing" | "back" => Some(-1),
        _ => token.int().filter(|axis| {
            axis.abs() <= rank && before(tokens, at, "= :").is(&format!("{AXIS} at position index on and with"))
        }),
    };
    tokens.iter().enumerate().filter_map(axis).collect()
}

fn order_for(old: &[i64], new: &[i64]) -> Option<Vec<i64>> {
    let mut left = Vec::from_iter(0..old.len());
    let order = new.iter().map(|size| Some(left.remove(left.iter().position(|axis| old[*axis] == *size)?) as i64));
    order.collect::<Option<Vec<_>>>().filter(|order| order.len() == old.len() && order.len() > 2)
}

fn one_axis_apart(old: &[i64], new: &[i64]) -> Option<Change> {
    let extra = |long: &[i64], short: &[i64]| {
        (0..long.len()).find(|at| long[*at] == 1 && [&long[..*at], &long[at + 1..]].concat() == short)
    };
    extra(new, old)
        .map(|at| Change::Unsqueeze(at as i64))
        .or(extra(old, new).map(|at| Change::Squeeze(Some(at as i64))))
}

fn subscript(tokens: &[Token], own: Option<&Tensor>) -> Option<String> {
    if has(tokens, "greater less larger smaller above below positive negative") {
        return None;
    }
    let sizes = own.map_or(vec![], |tensor| tensor.shape.clone());
    let is_everywhere = (0..tokens.len())
        .any(|at| tokens[at].is("both all every each") && has(&tokens[at..tokens.len().min(at + 6)], AXIS));
    let written =
        tokens.iter().find_map(|token| if let Token::Subscript(text) = token { Some(text.clone()) } else { None });
    if let Some(text) = written.as_ref().filter(|text| text.contains(',') || !is_everywhere && !has(tokens, AXIS)) {
        return Some(text.clone());
    }
    if let Some(shape) =
        tokens.iter().rev().find_map(|token| token.value()?.as_ints().filter(|shape| shape.len() == sizes.len()))
    {
        let bounds =
            shape.iter().zip(&sizes).map(|(new, old)| if new == old { ":".to_owned() } else { format!(":{new}") });
        return Some(bounds.collect::<Vec<_>>().join(", "));
    }
    let named = tokens
        .iter()
        .position(|token| token.is(AXIS))
        .and_then(|at| axes(&tokens[at.saturating_sub(1)..], sizes.len() as i64).first().copied());
    let axis = named
        .map(|axis| if axis < 0 { axis + sizes.len() as i64 } else { axis })
        .unwrap_or(has(tokens, "column columns cols").into());
    let numbers: Vec<i64> = tokens
        .iter()
        .enumerate()
        .filter(|(at, _)| !before(tokens, *at, "").is(AXIS))
        .filter_map(|(_, token)| token.int())
        .collect();
    let (is_last, drops) = (
        (0..tokens.len())
            .take_while(|at| tokens[*at].int().is_none())
            .any(|at| tokens[at].is("last") && !after(tokens, at, "").is(AXIS)),
        tokens[0].word().starts_with("drop"),
    );
    let index = match (&numbers[..], is_last, drops) {
        _ if let Some(text) = written => text,
        ([from], ..)
            if has(tokens, "onward onwards")
                || has(tokens, "from") && has(tokens, "on end") && !has(tokens, "up first") =>
        {
            format!("{from}:")
        }
        ([to], ..) if has(tokens, "up") => format!(":{to}"),
        ([from, to, ..], ..) if has(tokens, "to") => format!("{from}:{to}"),
        (count, true, true) => format!(":-{}", count.first().unwrap_or(&1)),
        (count, false, true) => format!("{}:", count.first().unwrap_or(&1)),
        ([count, ..], true, _) => format!("-{count}:"),
        ([index, ..], ..) if !has(tokens, "first") && has(tokens, "row column element entry index") => {
            index.to_string()
        }
        ([count, ..], ..) => format!(":{count}"),
        ([], ..) if has(tokens, "empty nothing no") => ":0".to_owned(),
        ([], true, _) => "-1".to_owned(),
        ([], ..) => has(tokens, "first").then(|| "0".to_owned())?,
    };
    if is_everywhere {
        return Some(vec![index; if has(tokens, "both") { 2 } else { sizes.len().max(1) }].join(", "));
    }
    Some(":, ".repeat(axis.clamp(0, 16) as usize) + &index)
}
