//! What the everyday functions of PyTorch, TensorFlow, JAX and NumPy give, by their last name.
//!
//! Each result is `None` where it is not known, and an error where the library would refuse the call.

use super::value::{MAX_LISTED, Tensor, Value, dtype_named};

type Outcome = Option<Result<Value, String>>;

#[derive(Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub named: Vec<(String, Value)>,
}

impl Arguments {
    pub fn all(&self) -> impl Iterator<Item = &Value> {
        self.positional.iter().chain(self.named.iter().map(|(_, value)| value))
    }

    /// `names` are the parameter's names in the libraries.
    fn get(&self, position: usize, names: &str) -> Option<&Value> {
        let named = self.named.iter().find(|(name, _)| names.split(' ').any(|own| own == name));
        named.map(|(_, value)| value).or(self.positional.get(position))
    }

    /// A list, or the numbers from `position` on.
    fn sizes(&self, position: usize) -> Option<Vec<i64>> {
        match self.get(position, "shape size dims perm axes multiples")? {
            Value::Int(_) if self.positional.len() > position => self.positional[position..]
                .iter()
                .filter(|it| !matches!(it, Value::Dtype(_) | Value::Text(_)))
                .map(Value::as_int)
                .collect(),
            list => list.as_ints(),
        }
    }

    /// `None` if one is given and cannot be read.
    fn dtype(&self, default: &str) -> Option<String> {
        let given = self.all().enumerate().find_map(|(at, value)| match value {
            Value::Dtype(name) => Some(name.clone()),
            Value::Text(name) if at > 0 => dtype_named(name),
            _ => None,
        });
        given.or(self.get(usize::MAX, "dtype").is_none().then(|| default.to_owned()))
    }

    fn device(&self) -> Option<String> {
        self.all().find_map(|value| match value {
            Value::Text(name) if name.starts_with("cuda") || name == "meta" => Some(name.clone()),
            Value::Text(name) if name == "cpu" => Some(String::new()),
            _ => None,
        })
    }
}

fn gives(tensor: Tensor) -> Outcome {
    match tensor.shape.iter().find(|size| **size < 0) {
        Some(size) => Some(Err(format!("a tensor cannot have a size of {size}"))),
        None => Some(Ok(Value::Tensor(tensor))),
    }
}

pub fn call(callee: &str, arguments: &Arguments) -> Outcome {
    let name = callee.rsplit('.').next()?.trim_end_matches('_');
    match (name, arguments.get(0, "input tensor x value data initial_value")) {
        ("float", Some(Value::Text(text))) => text.parse().ok().map(|number| Ok(Value::Real(number))),
        ("list" | "tuple" | "Size", Some(value)) => Some(Ok(value.clone())),
        (_, Some(Value::Tensor(tensor))) => change(callee, name, tensor, arguments),
        _ => {
            let tensor = create(callee, name, arguments)?;
            gives(Tensor {
                dtype: arguments.dtype(&tensor.dtype)?,
                device: arguments.device().unwrap_or_default(),
                ..tensor
            })
        }
    }
}

fn create(callee: &str, name: &str, arguments: &Arguments) -> Option<Tensor> {
    let (real, integer) = match callee.split('.').next()? {
        "torch" => ("float32", "int64"),
        "np" | "numpy" => ("float64", "int64"),
        "" => return None,
        _ => ("float32", "int32"),
    };
    let holding = |shape: Vec<i64>, value: &Value| {
        let leaves = value.leaves();
        let has = |test: fn(&Value) -> bool| leaves.iter().any(|leaf| test(leaf));
        let dtype = match leaves.first() {
            _ if has(|it| matches!(it, Value::Unknown)) => return None,
            Some(Value::Text(_)) => "string",
            Some(Value::Bool(_)) => "bool",
            Some(Value::Int(_)) if !has(|it| matches!(it, Value::Real(_))) => integer,
            _ => real,
        };
        Some(Tensor::new(shape, dtype).holding(leaves.into_iter().cloned().collect()))
    };
    let first_list =
        || arguments.get(usize::MAX, "shape size").into_iter().chain(arguments.all()).find_map(Value::as_ints);
    match name {
        "zeros" | "ones" => {
            Some(Tensor::new(arguments.sizes(0)?, real).holding(vec![Value::Int((name == "ones").into())]))
        }
        "rand" | "randn" | "empty" => Some(Tensor::new(arguments.sizes(0)?, real)),
        "normal" | "uniform" | "truncated_normal" => Some(Tensor::new(first_list()?, real)),
        "randint" => Some(Tensor::new(first_list()?, integer)),
        "full" | "fill" => {
            holding(arguments.get(0, "shape size dims")?.as_ints()?, arguments.get(1, "value fill_value")?)
        }
        "tensor" | "as_tensor" | "constant" | "convert_to_tensor" | "array" | "asarray" => {
            let value = arguments.get(0, "value data")?;
            holding(arguments.get(2, "shape").map_or(Some(value.nesting()), Value::as_ints)?, value)
        }
        "Variable" => {
            let value = arguments.get(0, "initial_value")?;
            Some(Tensor { form: "variable".to_owned(), ..holding(value.nesting(), value)? })
        }
        "arange" | "range" if callee.contains('.') => {
            let bounds = arguments.positional.iter().filter(|it| !matches!(it, Value::Dtype(_)));
            let whole =
                |bound: &Value| bound.as_int().or(bound.as_number().filter(|it| it.fract() == 0.0).map(|it| it as i64));
            let dtype = if bounds.clone().any(|it| matches!(it, Value::Real(_))) { real } else { integer };
            let (from, to) = match bounds.map(whole).collect::<Option<Vec<_>>>()?[..] {
                [to] => (0, to),
                [from, to] => (from, to.max(from)),
                _ => return None,
            };
            let elements = (from..to).take(MAX_LISTED as usize + 1).map(|number| Value::Int(number.into()));
            Some(Tensor::new(vec![to.checked_sub(from)?], dtype).holding(elements.collect()))
        }
        "eye" => {
            let (sizes, batch) =
                (arguments.sizes(0)?, arguments.get(usize::MAX, "batch_shape").map_or(Some(vec![]), Value::as_ints)?);
            Some(Tensor::new([&batch, &sizes.repeat(2)[..2.min(2 * sizes.len())]].concat(), real))
        }
        "stack" | "cat" | "concat" | "concatenate" => {
            let Value::List(items) = arguments.get(0, "tensors values")? else { return None };
            let tensors: Vec<&Tensor> = items.iter().map(Value::as_tensor).collect::<Option<_>>()?;
            let (mut shape, axis) =
                (tensors.first()?.shape.clone(), arguments.get(1, "dim axis").map_or(Some(0), Value::as_int)?);
            let at = position(axis, shape.len() + usize::from(name == "stack")).ok()?;
            match name {
                "stack" => shape.insert(at, tensors.len() as i64),
                _ => shape[at] = tensors.iter().try_fold(0i64, |sum, it| sum.checked_add(*it.shape.get(at)?))?,
            }
            Some(Tensor::new(shape, &tensors[0].dtype))
        }
        _ => None,
    }
}

fn position(axis: i64, rank: usize) -> Result<usize, String> {
    let at = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok().filter(|at| *at < rank);
    at.ok_or_else(|| format!("there is no axis {axis} in a tensor with {}", crate::report::plural(rank, "dimension")))
}

/// A function of `tensor`, which is the first of `arguments`.
fn change(callee: &str, name: &str, tensor: &Tensor, arguments: &Arguments) -> Outcome {
    let same = || Tensor { device: arguments.device().unwrap_or(tensor.device.clone()), ..tensor.clone() };
    let with_form = |form: &str| gives(Tensor { form: form.to_owned(), ..same() });
    let typed = |tensor: Tensor| gives(Tensor { dtype: arguments.dtype(&tensor.dtype)?, ..tensor });
    match name {
        "clone" | "contiguous" | "detach" | "requires_grad" | "identity" | "device_put" | "from_numpy" => gives(same()),
        "to" | "type" | "cast" | "astype" | "bitcast" | "tensor" | "as_tensor" | "constant" | "convert_to_tensor"
        | "asarray" => typed(same()),
        "quantize_per_tensor" | "quantize_per_channel" => typed(same().holding(vec![])),
        "cuda" | "cpu" => gives(Tensor { device: name.replace("cpu", ""), ..same() }),
        "to_sparse" | "to_sparse_coo" => with_form("sparse"),
        "to_sparse_csr" | "to_sparse_csc" | "to_mkldnn" => with_form(&name[3..]),
        "to_dense" => with_form(""),
        "nested_tensor" => with_form("nested"),
        "Variable" => with_form("variable"),
        "zeros_like" | "zero" | "ones_like" => typed(same().holding(vec![Value::Int((name == "ones_like").into())])),
        "full_like" | "fill" => typed(same().holding(vec![arguments.get(1, "value fill_value")?.clone()])),
        "rand_like" | "randn_like" | "empty_like" | "relu" | "abs" | "exp" | "log" | "sqrt" | "sigmoid" | "tanh"
        | "softmax" | "log_softmax" | "clamp" | "flip" | "tril" | "triu" => typed(same().holding(vec![])),
        "matmul" | "mm" => arithmetic("@", &arguments.positional.first()?.clone(), arguments.positional.get(1)?),
        "narrow" => {
            let [axis, _, length] = arguments.sizes(1)?[..] else { return None };
            let shape = position(axis, tensor.shape.len())
                .map(|at| [&tensor.shape[..at], &[length], &tensor.shape[at + 1..]].concat());
            shape.map_or_else(|why| Some(Err(why)), |shape| gives(tensor.rearranged(shape)))
        }
        _ if callee.starts_with('.')
            && let Some(dtype) = dtype_named(name) =>
        {
            gives(Tensor { dtype, ..same() })
        }
        _ => match shape_after(callee, name, tensor, arguments)? {
            Err(why) => Some(Err(why)),
            Ok(shape)
                if matches!(
                    name,
                    "reshape" | "view" | "flatten" | "squeeze" | "unsqueeze" | "expand_dims" | "resize"
                ) =>
            {
                gives(Tensor { shape, ..same() })
            }
            Ok(shape) => gives(tensor.rearranged(shape)),
        },
    }
}

fn shape_after(callee: &str, name: &str, tensor: &Tensor, arguments: &Arguments) -> Option<Result<Vec<i64>, String>> {
    let (mut shape, rank) = (tensor.shape.clone(), tensor.shape.len());
    let axis = arguments.get(1, "dim axis");
    Some(match name {
        "reshape" | "view" => reshaped(tensor, arguments.sizes(1)?),
        "resize" => Ok(arguments.sizes(1)?),
        "flatten" | "ravel" if arguments.all().count() == 1 => Ok(vec![tensor.numel()]),
        "flatten" if arguments.all().count() == 2 => position(arguments.get(1, "start_dim")?.as_int()?, rank.max(1))
            .map(|at| [&shape[..at], &[Tensor::new(shape[at..].to_vec(), "").numel()]].concat()),
        "unsqueeze" | "expand_dims" => {
            position(axis?.as_int()?, rank + 1).map(|at| [&shape[..at], &[1], &shape[at..]].concat())
        }
        "squeeze" => match axis.map(|axis| axis.as_int()) {
            None => Ok(shape.into_iter().filter(|size| *size != 1).collect()),
            Some(axis) => position(axis?, rank.max(1)).map(|at| {
                shape
                    .iter()
                    .enumerate()
                    .filter(|(own, size)| *own != at || **size != 1)
                    .map(|(_, size)| *size)
                    .collect()
            }),
        },
        "t" if rank > 2 => Err(format!("`t()` takes at most 2 dimensions, and this tensor has {rank}")),
        "t" | "transpose" if arguments.all().count() == 1 => Ok(shape.into_iter().rev().collect()),
        "transpose" | "swapaxes" if arguments.positional.len() == 3 && !callee.starts_with("tf.") => {
            let [a, b] = arguments.sizes(1)?[..] else { return None };
            position(a, rank.max(1)).and_then(|a| Ok((a, position(b, rank.max(1))?))).map(|(a, b)| {
                (rank > 0).then(|| shape.swap(a, b));
                shape
            })
        }
        "transpose" | "permute" => match arguments.sizes(1)? {
            order if order.len() != rank => {
                Err(format!("the order has {} axes, and the tensor has {rank}", order.len()))
            }
            order => order.into_iter().map(|axis| position(axis, rank).map(|at| shape[at])).collect(),
        },
        "expand" | "broadcast_to" => {
            let mut wanted = arguments.sizes(1)?;
            wanted
                .iter_mut()
                .rev()
                .zip(shape.iter().rev())
                .filter(|(new, _)| **new == -1)
                .for_each(|(new, old)| *new = *old);
            let refusal = || format!("a tensor of shape {shape:?} cannot be expanded to {wanted:?}");
            broadcast(&shape, &wanted).ok().filter(|result| *result == wanted).ok_or_else(refusal)
        }
        "tile" | "repeat" if name == "tile" || callee.starts_with('.') => {
            let counts = arguments.sizes(1)?;
            let sizes = std::iter::repeat_n(1, counts.len().checked_sub(rank)?).chain(shape);
            Ok(sizes.zip(counts).map(|(size, count)| size.saturating_mul(count)).collect())
        }
        _ => return None,
    })
}

fn reshaped(tensor: &Tensor, mut shape: Vec<i64>) -> Result<Vec<i64>, String> {
    let count = |shape: &[i64]| Tensor::new(shape.iter().copied().filter(|size| *size != -1).collect(), "").numel();
    let (known, asked) = (count(&shape), format!("{shape:?}"));
    if let Some(free) = shape.iter_mut().find(|size| **size == -1).filter(|_| known > 0) {
        *free = tensor.numel() / known;
    }
    match count(&shape) == tensor.numel() {
        true => Ok(shape),
        false => Err(format!("the tensor has {} elements, which do not fill the shape {asked}", tensor.numel())),
    }
}

fn broadcast(a: &[i64], b: &[i64]) -> Result<Vec<i64>, String> {
    let size = |shape: &[i64], back: usize| shape.iter().rev().nth(back).copied().unwrap_or(1);
    let joined = (0..a.len().max(b.len())).rev().map(|back| match (size(a, back), size(b, back)) {
        (1, other) | (other, 1) => Ok(other),
        (one, other) if one == other => Ok(one),
        _ => Err(format!("the shapes {a:?} and {b:?} do not broadcast")),
    });
    joined.collect()
}

pub fn attribute(value: &Value, name: &str) -> Value {
    match (value, name) {
        (Value::Tensor(tensor), "T") => Value::Tensor(tensor.rearranged(tensor.shape.iter().rev().copied().collect())),
        (Value::Tensor(_), "data") => value.clone(),
        (Value::Tensor(tensor), "handle") => Value::Tensor(Tensor { form: "handle".to_owned(), ..tensor.clone() }),
        (Value::Tensor(tensor), "shape") => Value::ints(&tensor.shape),
        (Value::Tensor(tensor), "dtype") => Value::Dtype(tensor.dtype.clone()),
        _ => Value::Unknown,
    }
}

pub fn arithmetic(operator: &str, left: &Value, right: &Value) -> Outcome {
    let value = match (operator, left, right) {
        ("*", Value::List(items), Value::Int(count)) if (0..=MAX_LISTED.into()).contains(count) => {
            Value::list(items.iter().cycle().take(items.len() * *count as usize).cloned().collect())
        }
        ("@", Value::Tensor(a), Value::Tensor(b)) => {
            let ([batch @ .., rows, inner], [other, columns]) = (&a.shape[..], &b.shape[..]) else { return None };
            return match inner == other {
                true => gives(Tensor::new([batch, &[*rows, *columns]].concat(), &a.dtype)),
                false => {
                    Some(Err(format!("matrices of the shapes {:?} and {:?} cannot be multiplied", a.shape, b.shape)))
                }
            };
        }
        ("+" | "-" | "*" | "/", Value::Tensor(a), Value::Tensor(b)) if a.dtype == b.dtype && a.is_floating() => {
            return Some(
                broadcast(&a.shape, &b.shape)
                    .map(|shape| Value::Tensor(Tensor { shape, elements: vec![], ..a.clone() })),
            );
        }
        ("+" | "-" | "*" | "/", Value::Tensor(tensor), number) | ("+" | "*", number, Value::Tensor(tensor)) => {
            let keeps_dtype = tensor.is_floating() || matches!(number, Value::Int(_)) && operator != "/";
            number.as_number().filter(|_| keeps_dtype)?;
            let elements = tensor.elements.iter().map(|each| arithmetic(operator, each, number)?.ok());
            Value::Tensor(tensor.clone().holding(elements.collect::<Option<_>>().unwrap_or_default()))
        }
        ("+", Value::Int(a), Value::Int(b)) => Value::Int(a.checked_add(*b)?),
        ("-", Value::Int(a), Value::Int(b)) => Value::Int(a.checked_sub(*b)?),
        ("*", Value::Int(a), Value::Int(b)) => Value::Int(a.checked_mul(*b)?),
        ("**", Value::Int(a), Value::Int(b)) => Value::Int(a.checked_pow((*b).try_into().ok()?)?),
        ("<<", Value::Int(a), Value::Int(b)) => Value::Int(a.checked_mul(2i128.checked_pow((*b).try_into().ok()?)?)?),
        _ => match (operator, left.as_number()?, right.as_number()?) {
            ("+", a, b) => Value::Real(a + b),
            ("-", a, b) => Value::Real(a - b),
            ("*", a, b) => Value::Real(a * b),
            ("/", a, b) => Value::Real(a / b),
            _ => return None,
        },
    };
    Some(Ok(value))
}

/// A slice among `indices` is a list of its two bounds.
pub fn subscript(base: &Value, indices: &[Value]) -> Outcome {
    let tensor = base.as_tensor()?;
    let (mut rest, mut shape) = (tensor.shape.iter().copied(), vec![]);
    for index in indices {
        if *index == Value::None {
            shape.push(1);
            continue;
        }
        let Some(size) = rest.next() else {
            return index.as_int().map(|_| Err("it has more indices than the tensor has axes".into()));
        };
        let bound = |bound: &Value, default: i64| match bound {
            Value::None => Some(default),
            _ => bound.as_int().map(|at| if at < 0 { at.saturating_add(size) } else { at }.clamp(0, size)),
        };
        match index {
            Value::List(bounds) => shape.push((bound(&bounds[1], size)? - bound(&bounds[0], 0)?).max(0)),
            _ if (-size..size).contains(&index.as_int()?) => {}
            _ => return Some(Err(format!("there is no index {index} on an axis of size {size}"))),
        }
    }
    gives(tensor.rearranged(shape.into_iter().chain(rest).collect()))
}

/// `tensor` after `tensor[indices] = value`.
pub fn with_element(tensor: Tensor, indices: Option<Vec<i64>>, value: Value) -> Tensor {
    let elements = || {
        let indices = indices.filter(|all| all.len() == tensor.shape.len() && tensor.numel() <= MAX_LISTED)?;
        let at = indices
            .iter()
            .zip(&tensor.shape)
            .try_fold(0, |at, (index, size)| Some(at * *size as usize + position(*index, *size as usize).ok()?))?;
        let mut elements: Vec<Value> = tensor.elements.iter().cycle().take(tensor.numel() as usize).cloned().collect();
        *elements.get_mut(at)? = value.as_number().and(Some(value))?;
        Some(elements)
    };
    let elements = elements().unwrap_or_default();
    tensor.holding(elements)
}
