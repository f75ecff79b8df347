//! Writes a step as the users of each library would.

use std::sync::LazyLock;

use regex::Regex;

use super::value::{MAX_LISTED, Tensor, Value};
use crate::base::source::mentions;
use crate::reproduce::Library;

/// What a tensor holds if its elements are not given.
#[derive(Clone, Copy, PartialEq)]
pub enum Fill {
    Normal,
    Uniform,
    /// Random whole numbers, from the first up to the second, which is left out.
    Between(i64, i64),
    Identity,
}

#[derive(Clone)]
pub enum Change {
    Swap(i64, i64),
    Permute(Vec<i64>),
    Reshape(Vec<i64>),
    Expand(Vec<i64>),
    Tile(Vec<i64>),
    Squeeze(Option<i64>),
    Unsqueeze(i64),
    /// What stands in the brackets.
    Subscript(String),
    /// This many copies of it.
    Stack(usize),
    /// The positions of its elements that are not zero.
    NonZero,
    Cast(String),
    Quantize {
        dtype: String,
        scale: Value,
        zero_point: Value,
    },
    Form(String),
    Fill(Value),
    /// An operator of Python, and the source of its right operand.
    Arithmetic(&'static str, String),
    /// A function that all libraries have under one name.
    Elementwise(&'static str),
    Contiguous,
    Copy,
    ToGpu,
    TrackGradient,
}

fn pick(library: Library, [torch, tensorflow, jax]: [String; 3]) -> String {
    match library {
        Library::Torch => torch,
        Library::TensorFlow => tensorflow,
        Library::Jax => jax,
    }
}

/// The source of a tensor on the CPU.
pub fn make(library: Library, tensor: &Tensor, fill: Fill) -> String {
    if !tensor.form.is_empty() {
        let dense = make(library, &Tensor { form: String::new(), ..tensor.clone() }, fill);
        return Change::Form(tensor.form.clone()).source(library, &dense, None);
    }
    if let Some(plain) = tensor.dtype.strip_prefix('q') {
        let plain = if library == Library::Torch { "float32" } else { plain };
        let source = make(library, &Tensor { dtype: plain.to_owned(), ..tensor.clone() }, fill);
        return Change::Cast(tensor.dtype.clone()).source(library, &source, None);
    }
    let (shape, dtype) = (Value::ints(&tensor.shape), tensor.dtype.as_str());
    let option =
        pick(library, [format!(", dtype=torch.{dtype}"), format!(", dtype=tf.{dtype}"), format!(", dtype='{dtype}'")]);
    let (root, unusual) = (library.alias().replace("jax", "jax.numpy"), if dtype == "float32" { "" } else { &option });
    let element = |value: &Value| match value {
        Value::Real(number) if dtype.contains("int") => Value::Int(*number as i128),
        _ if dtype == "bool" => Value::Bool(value.as_number() != Some(0.0)),
        Value::Int(number) if dtype == "string" => Value::Text(number.to_string()),
        other => other.clone(),
    };
    let elements: Vec<Value> =
        tensor.elements.iter().map(element).take(if tensor.numel() > MAX_LISTED { 1 } else { usize::MAX }).collect();
    match (&elements[..], fill) {
        ([only], _)
            if !tensor.shape.is_empty()
                && let Some(number @ (0.0 | 1.0)) = only.as_number() =>
        {
            format!("{root}.{}({shape}{unusual})", if number == 0.0 { "zeros" } else { "ones" })
        }
        ([only], _) if tensor.numel() != 1 => pick(
            library,
            [
                format!("torch.full({shape}, {only}{option})"),
                format!("tf.constant({only}{option}, shape={shape})"),
                format!("jax.numpy.full({shape}, {only}{option})"),
            ],
        ),
        ([_, ..], _) => {
            let nested = nested(&tensor.shape, &mut elements.iter().cycle());
            format!(
                "{}({nested}{option})",
                pick(library, ["torch.tensor", "tf.constant", "jax.numpy.array"].map(String::from))
            )
        }
        (_, Fill::Identity) => format!("{root}.eye({}{unusual})", tensor.sizes().join(", ")),
        _ if tensor.numel() == 0 => format!("{root}.zeros({shape}{unusual})"),
        (_, Fill::Between(low, high)) => pick(
            library,
            [
                format!("torch.randint({low}, {high}, {shape}{option})"),
                format!("tf.cast(tf.random.uniform({shape}, {low}, {high}, tf.int64), tf.{dtype})"),
                format!("jax.numpy.asarray(numpy.random.randint({low}, {high}, {shape}){option})"),
            ],
        ),
        _ if !tensor.is_floating() || dtype.contains("complex") && library != Library::Torch => {
            make(library, &tensor.clone().holding(vec![Value::Int(1)]), fill)
        }
        _ => {
            let (short, name) = if fill == Fill::Normal { ("randn", "normal") } else { ("rand", "uniform") };
            pick(
                library,
                [
                    format!("torch.{short}({shape}{unusual})"),
                    format!("tf.random.{name}({shape}{unusual})"),
                    format!("jax.numpy.asarray(numpy.random.{name}(size={shape}){option})"),
                ],
            )
        }
    }
}

pub fn stacked(library: Library, names: &[&str]) -> String {
    format!("{}.stack([{}])", library.alias().replace("jax", "jax.numpy"), names.join(", "))
}

fn nested<'a>(shape: &[i64], elements: &mut impl Iterator<Item = &'a Value>) -> Value {
    match shape.split_first() {
        None => elements.next().cloned().unwrap_or(Value::None),
        Some((size, rest)) => Value::List((0..*size).map(|_| nested(rest, elements)).collect()),
    }
}

impl Change {
    /// The source of `x` after the change. `rank` is that of `x`, if it is known.
    pub fn source(&self, library: Library, x: &str, rank: Option<usize>) -> String {
        let call = |[torch, tensorflow, jax]: [&str; 3], rest: &str| {
            let more = if rest.is_empty() { String::new() } else { format!(", {rest}") };
            pick(
                library,
                [
                    format!("{x}.{torch}({rest})"),
                    format!("tf.{tensorflow}({x}{more})"),
                    format!("jax.numpy.{jax}({x}{more})"),
                ],
            )
        };
        let list = |numbers: &[i64]| Value::ints(numbers).to_string();
        match self {
            Self::Swap(a, b) if library == Library::TensorFlow => {
                let mut order = Vec::from_iter(0..rank.unwrap_or(2) as i64);
                let [a, b] = [a, b].map(|axis| if *axis < 0 { axis + order.len() as i64 } else { *axis });
                order.iter_mut().for_each(|axis| {
                    *axis = if *axis == a {
                        b
                    } else if *axis == b {
                        a
                    } else {
                        *axis
                    }
                });
                Self::Permute(order).source(library, x, rank)
            }
            Self::Swap(a, b) => call(["transpose", "", "swapaxes"], &format!("{a}, {b}")),
            Self::Permute(order) => call(["permute", "transpose", "transpose"], &list(order)),
            Self::Reshape(shape) => call(["reshape"; 3], &list(shape)),
            Self::Expand(shape) => call(["expand", "broadcast_to", "broadcast_to"], &list(shape)),
            Self::Tile(counts) => call(["tile"; 3], &list(counts)),
            Self::Squeeze(axis) => call(["squeeze"; 3], &axis.map_or(String::new(), |axis| axis.to_string())),
            Self::Unsqueeze(axis) => call(["unsqueeze", "expand_dims", "expand_dims"], &axis.to_string()),
            Self::Subscript(index) => format!("{x}[{index}]"),
            Self::Stack(count) => stacked(library, &vec![x; *count]),
            Self::NonZero => pick(
                library,
                [
                    format!("{x}.nonzero()"),
                    format!("tf.where(tf.not_equal({x}, 0))"),
                    format!("jax.numpy.argwhere({x})"),
                ],
            ),
            Self::Cast(dtype) if let Some(plain) = dtype.strip_prefix('q') => match library {
                Library::Torch => {
                    Self::Quantize { dtype: dtype.clone(), scale: Value::Real(0.1), zero_point: Value::Int(0) }
                        .source(library, x, rank)
                }
                _ => format!("tf.bitcast(tf.cast({x}, tf.{plain}), tf.{dtype})"),
            },
            Self::Cast(dtype) => call(
                ["to", "cast", "astype"],
                &pick(library, [format!("torch.{dtype}"), format!("tf.{dtype}"), format!("'{dtype}'")]),
            ),
            Self::Quantize { dtype, scale, zero_point } => {
                format!("torch.quantize_per_tensor({x}, {scale}, {zero_point}, torch.{dtype})")
            }
            Self::Form(form) => match (library, form.as_str()) {
                (_, "nested") => format!("torch.nested.nested_tensor(list({x}))"),
                (Library::TensorFlow, "variable") => format!("tf.Variable({x})"),
                (Library::TensorFlow, "") => format!("tf.sparse.to_dense({x})"),
                (Library::TensorFlow, _) => format!("tf.sparse.from_dense({x})"),
                (_, "") => format!("{x}.to_dense()"),
                (_, form) => format!("{x}.to_{form}()"),
            },
            Self::Fill(value) => pick(
                library,
                [
                    format!("torch.full_like({x}, {value})"),
                    format!("tf.zeros_like({x}) + {value}"),
                    format!("jax.numpy.full_like({x}, {value})"),
                ],
            ),
            Self::Arithmetic(operator, operand) => format!("{x} {operator} {operand}"),
            Self::Elementwise(name) => {
                let module = if ["relu", "sigmoid"].contains(name) { "nn" } else { "" };
                let [tensorflow, jax] = ["math", "numpy"].map(|usual| if module.is_empty() { usual } else { module });
                pick(
                    library,
                    [
                        format!("torch.{name}({x})"),
                        format!("tf.{tensorflow}.{name}({x})"),
                        format!("jax.{jax}.{name}({x})"),
                    ],
                )
            }
            Self::Contiguous => call(["contiguous", "identity", "asarray"], ""),
            Self::Copy => call(["clone", "identity", "asarray"], ""),
            Self::ToGpu => call(["cuda", "identity", "asarray"], ""),
            Self::TrackGradient => {
                pick(library, [format!("{x}.requires_grad_()"), format!("tf.Variable({x})"), x.to_owned()])
            }
        }
    }

    pub fn words(&self, x: &str) -> String {
        match self {
            Self::Swap(a, b) => format!("Swap the axes {a} and {b} of `{x}`"),
            Self::Reshape(shape) => format!("Reshape `{x}` to {}", Value::ints(shape)),
            Self::Squeeze(_) => format!("Remove an axis of size 1 from `{x}`"),
            Self::Unsqueeze(axis) => format!("Add an axis to `{x}` at position {axis}"),
            Self::Subscript(index) => format!("Take the slice `{x}[{index}]`"),
            Self::Cast(dtype) => format!("Convert `{x}` to {dtype}"),
            Self::Form(form) => format!("Convert `{x}` to a {} tensor", form.replace('_', " ")),
            _ => format!("Change `{x}`"),
        }
    }
}

/// `code` with the CPU in place of a GPU.
pub fn on_cpu(code: &str) -> String {
    static GPU: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(\.)cuda(\()\d*|(['"])cuda(?::\d+)?(['"])"#).expect("it is valid"));
    GPU.replace_all(code, "${1}${3}cpu${2}${4}").into_owned()
}

/// `imports`, and those of the usual short names that `code` uses.
pub fn imports_for(library: Library, imports: &str, code: &str) -> String {
    let usual = [
        (
            library.alias(),
            if library == Library::TensorFlow {
                "import tensorflow as tf".into()
            } else {
                format!("import {}", library.module())
            },
        ),
        ("numpy", "import numpy".into()),
        ("np", "import numpy as np".into()),
        ("math", "import math".into()),
        ("nn", "from torch import nn".into()),
        ("F", "import torch.nn.functional as F".into()),
        ("jnp", "import jax.numpy as jnp".into()),
        ("lax", "from jax import lax".into()),
    ];
    let is_root = |name: &str| {
        code.match_indices(&format!("{name}."))
            .any(|(at, _)| !code[..at].ends_with(|c: char| c == '.' || c == '_' || c.is_alphanumeric()))
    };
    // A recorded call imports all that any call of its library may need.
    let needs_files = mentions(code, "tempfile") || mentions(code, "uuid");
    let needed = imports.lines().filter(|line| *line != "import numpy");
    let mut lines: Vec<&str> =
        needed.map(|line| if needs_files { line } else { line.trim_end_matches(", tempfile, uuid") }).collect();
    for (at, (name, line)) in usual.iter().enumerate() {
        if (at == 0 || is_root(name))
            && !lines.contains(&line.as_str())
            && !code.lines().any(|own| own == line && at > 0)
        {
            lines.push(line);
        }
    }
    lines.join("\n") + "\n"
}
