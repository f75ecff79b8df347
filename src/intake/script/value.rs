//! The values that steps make and take.

use std::fmt;

/// A tensor with more elements than this is not listed.
pub const MAX_LISTED: i64 = 256;
const MAX_PARTS: usize = 1024;

#[derive(Clone, PartialEq, Default)]
pub struct Tensor {
    pub shape: Vec<i64>,
    pub dtype: String,
    /// Empty for a dense tensor. Others are `sparse`, `sparse_csr`, `mkldnn`, `nested`, `variable` and its `handle`.
    pub form: String,
    /// Empty for the CPU.
    pub device: String,
    /// All of them, or one that stands for all, or none if they are not known.
    pub elements: Vec<Value>,
}

#[derive(Clone, PartialEq)]
pub enum Value {
    Tensor(Tensor),
    Int(i128),
    Real(f64),
    Bool(bool),
    Text(String),
    Dtype(String),
    List(Vec<Value>),
    None,
    Unknown,
}

/// The usual name of a dtype, from any of its names in code.
pub fn dtype_named(name: &str) -> Option<String> {
    let usual = match name {
        "float" => "float32",
        "double" => "float64",
        "half" => "float16",
        "long" => "int64",
        "int" => "int32",
        "short" => "int16",
        "char" => "int8",
        "byte" => "uint8",
        "cfloat" => "complex64",
        "cdouble" => "complex128",
        "bool_" => "bool",
        other => other,
    };
    let (kind, bits) = usual.split_at(usual.find(|c: char| c.is_ascii_digit()).unwrap_or(usual.len()));
    let is_sized = ["float", "bfloat", "int", "uint", "qint", "quint", "complex"].contains(&kind)
        && ["8", "16", "32", "64", "128"].contains(&bits);
    (is_sized || ["bool", "string"].contains(&usual)).then(|| usual.to_owned())
}

impl Tensor {
    pub fn new(shape: Vec<i64>, dtype: &str) -> Self {
        Self { shape, dtype: dtype.to_owned(), ..Self::default() }
    }

    pub fn numel(&self) -> i64 {
        self.shape.iter().fold(1, |count, size| count.saturating_mul(*size))
    }

    pub fn is_floating(&self) -> bool {
        self.dtype.contains("float") || self.dtype.contains("complex")
    }

    /// The family of its dtype.
    pub fn class(&self) -> &'static str {
        match self.dtype.as_str() {
            "string" => "string",
            "bool" => "bool",
            dtype if dtype.starts_with('q') => "quantised",
            _ if self.is_floating() => "floating",
            _ => "integer",
        }
    }

    /// Its elements are dropped, unless they are all the same.
    pub fn rearranged(&self, shape: Vec<i64>) -> Self {
        let elements = if self.elements.len() == 1 { self.elements.clone() } else { vec![] };
        Self { shape, elements, ..self.clone() }
    }

    pub fn holding(self, mut elements: Vec<Value>) -> Self {
        let is_uniform = elements.iter().all(|each| each.is_same(&elements[0]));
        elements.truncate(if is_uniform { 1 } else { elements.len() });
        let is_listed = self.numel() > 0 && elements.len() as i64 <= MAX_LISTED && !elements.contains(&Value::Unknown);
        Self { elements: if is_listed { elements } else { vec![] }, ..self }
    }

    /// What a state of the graph keeps of it: all but its sizes and elements.
    pub fn kind(&self) -> String {
        let empty = if self.numel() == 0 { "empty" } else { "" };
        let parts = [&format!("{}d", self.shape.len()), &self.dtype, &self.form, &self.device, empty];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    }

    pub fn sizes(&self) -> Vec<String> {
        self.shape.iter().map(|size| Value::Int((*size).into()).to_string()).collect()
    }

    /// As in "3 × 4 float32 tensor of zeros".
    pub fn words(&self) -> String {
        let (form, dtype) = (self.form.replace('_', " "), &self.dtype);
        let body = match &self.sizes()[..] {
            [] => format!("{form} {dtype} scalar"),
            [length] => format!("{form} {dtype} vector of length {length}"),
            sizes => format!("{} {form} {dtype} tensor", sizes.join(" × ")),
        };
        let held = match &self.elements[..] {
            [] => String::new(),
            [only] => format!(" that holds {only}"),
            all if all.len() <= 12 => format!(" that holds {}", Value::List(all.to_vec())),
            _ => String::new(),
        };
        let device = if self.device.is_empty() { String::new() } else { format!(" on {}", self.device) };
        crate::base::source::one_line(&(body + &held + &device))
    }
}

impl Value {
    /// A list that is too large is unknown, since a few lines could otherwise fill the memory.
    pub fn list(items: Vec<Self>) -> Self {
        Some(Self::List(items)).filter(|list| list.parts() <= MAX_PARTS).unwrap_or(Self::Unknown)
    }

    fn parts(&self) -> usize {
        match self {
            Self::List(items) => 1 + items.iter().map(Self::parts).sum::<usize>(),
            Self::Tensor(tensor) => 1 + tensor.elements.len(),
            Self::Text(text) => 1 + text.len() / 64,
            _ => 1,
        }
    }

    pub fn ints(numbers: &[i64]) -> Self {
        Self::List(numbers.iter().map(|number| Self::Int((*number).into())).collect())
    }

    pub fn as_tensor(&self) -> Option<&Tensor> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = self { (*number).try_into().ok() } else { None }
    }

    pub fn as_ints(&self) -> Option<Vec<i64>> {
        if let Self::List(items) = self { items.iter().map(Self::as_int).collect() } else { None }
    }

    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Real(number) => Some(*number),
            Self::Bool(truth) => Some(u8::from(*truth).into()),
            _ => None,
        }
    }

    /// Equality in which 1 is 1.0, and NaN is NaN.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other, self.as_number().zip(other.as_number())) {
            (Self::Int(a), Self::Int(b), _) => a == b,
            (_, _, Some((a, b))) => a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= 1e-4 * a.abs().min(b.abs()),
            (Self::List(a), Self::List(b), _) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_same(b)),
            _ => self == other,
        }
    }

    /// The items of a nested list or the elements of a tensor. Any other value is its own only leaf.
    pub fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::List(items) => items.iter().flat_map(Self::leaves).collect(),
            Self::Tensor(tensor) => tensor.elements.iter().collect(),
            other => vec![other],
        }
    }

    /// The shape of the tensor that a nested list would make.
    pub fn nesting(&self) -> Vec<i64> {
        match self {
            Self::List(items) => [vec![items.len() as i64], items.first().map_or(vec![], Self::nesting)].concat(),
            Self::Tensor(tensor) => tensor.shape.clone(),
            _ => vec![],
        }
    }

    pub fn has_tensor(&self) -> bool {
        matches!(self, Self::Tensor(_)) || matches!(self, Self::List(items) if items.iter().any(Self::has_tensor))
    }

    /// Whether it is known to hold no tensor.
    pub fn is_plain(&self) -> bool {
        !self.has_tensor() && *self != Self::Unknown
    }
}

/// Python source for a plain value, and words for any other.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = |number: u128| (number > 1 << 16 && number.is_power_of_two()).then(|| number.ilog2());
        match self {
            Self::Int(number) => match (power(number.unsigned_abs()), power(number.unsigned_abs() + 1)) {
                (Some(power), _) => write!(f, "{}2**{power}", if *number < 0 { "-" } else { "" }),
                (_, Some(power)) if *number > 0 => write!(f, "2**{power} - 1"),
                _ => write!(f, "{number}"),
            },
            Self::Real(number) if number.is_finite() => write!(f, "{number:?}"),
            Self::Real(number) => write!(f, "float('{}')", number.to_string().to_lowercase()),
            Self::Bool(truth) => f.write_str(if *truth { "True" } else { "False" }),
            Self::Text(text) => write!(f, "{}", serde_json::json!(text)),
            Self::Dtype(name) => f.write_str(name),
            Self::List(items) => write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")),
            Self::Tensor(tensor) => f.write_str(&tensor.words()),
            Self::None => f.write_str("None"),
            Self::Unknown => f.write_str("a value"),
        }
    }
}
