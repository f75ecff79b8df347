//! Writes a call of an operator as Python.

use super::Operator;
use crate::judge::witness::{Tensor, Value};

const KEYWORDS: &str = "and as assert async await break class continue def del elif else except finally for from global if import in is lambda nonlocal not or pass raise return try while with yield";
const LINE_WIDTH: usize = 80;

#[derive(Clone, Copy, PartialEq)]
pub enum Library {
    Torch,
    TensorFlow,
    Jax,
}

/// Statements that make the tensors, and the call on them.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Call {
    pub setup: String,
    pub call: String,
}

impl Library {
    pub const ALL: [Self; 3] = [Self::Torch, Self::TensorFlow, Self::Jax];

    pub fn module(self) -> &'static str {
        match self {
            Self::Torch => "torch",
            Self::TensorFlow => "tensorflow",
            Self::Jax => "jax",
        }
    }

    /// What its users call it.
    pub fn alias(self) -> &'static str {
        if self == Self::TensorFlow { "tf" } else { self.module() }
    }

    /// Opens a block that must end in a proper error. PyTorch raises its internal asserts as ordinary ones.
    pub fn expectation(library: Option<Self>) -> &'static str {
        match library {
            Some(Self::Torch) => {
                r#"with self.assertRaisesRegex((RuntimeError, ValueError, IndexError), "^(?!.*INTERNAL ASSERT)"):"#
            }
            Some(Self::TensorFlow) => "with self.assertRaises((tf.errors.OpError, ValueError)):",
            _ => "with self.assertRaises((ValueError, TypeError, RuntimeError)):",
        }
    }

    fn tensor(self, tensor: &Tensor) -> String {
        let of = |dtype| self.tensor(&Tensor { dtype, ..tensor.clone() });
        let item = |value: i64| match tensor.dtype {
            "string" => "'a'".to_owned(),
            "bool" => if value == 0 { "False" } else { "True" }.to_owned(),
            _ => value.to_string(),
        };
        let items: Vec<String> = (0..tensor.count() as usize).map(|at| item(tensor.at(at))).collect();
        let (shape, first, list) = (format!("{:?}", tensor.shape), item(tensor.at(0)), items.join(", "));
        let is_even = items.iter().all(|item| *item == first);
        match (self, tensor.dtype) {
            (Self::Torch, dtype @ ("quint8" | "qint8")) => {
                format!("torch.quantize_per_tensor({}, 1.0, 0, torch.{dtype})", of("float32"))
            }
            (Self::Torch, layout @ ("sparse" | "sparse_csr" | "mkldnn")) => format!("{}.to_{layout}()", of("float32")),
            (Self::Torch, "meta") => format!("{}.to('meta')", of("float32")),
            (Self::Torch, "nested") => format!("torch.nested.nested_tensor(list({}))", of("float32")),
            (Self::Torch, "float32") if is_even && first == "1" => format!("torch.ones({shape})"),
            (Self::Torch, dtype) if is_even => format!("torch.full({shape}, {first}, dtype=torch.{dtype})"),
            (Self::Torch, dtype) => format!("torch.tensor([{list}], dtype=torch.{dtype}).reshape({shape})"),
            (Self::TensorFlow, dtype) if let Some(plain) = dtype.strip_prefix('q') => {
                format!("tf.bitcast({}, tf.{dtype})", of(plain))
            }
            (Self::TensorFlow, "resource") => format!("tf.Variable({}).handle", of("float32")),
            (Self::TensorFlow, "variant") => {
                format!("tf.raw_ops.TensorListFromTensor(tensor={}, element_shape=-1)", of("float32"))
            }
            (Self::TensorFlow, dtype) if is_even => format!("tf.constant({first}, tf.{dtype}, {shape})"),
            (Self::TensorFlow, dtype) => format!("tf.constant([{list}], tf.{dtype}, {shape})"),
            (Self::Jax, dtype) => format!("jax.numpy.array([{list}], '{dtype}').reshape({shape})"),
        }
    }

    fn value(self, value: &Value) -> String {
        match value {
            Value::None => "None".into(),
            Value::Bool(value) => if *value { "True" } else { "False" }.into(),
            Value::Int(value) => value.to_string(),
            Value::Text(text) => serde_json::json!(text).to_string(),
            Value::Code(code) => code.clone(),
            Value::List(items) => {
                format!("[{}]", items.iter().map(|item| self.value(item)).collect::<Vec<_>>().join(", "))
            }
            Value::Tensor(tensor) => self.tensor(tensor),
        }
    }
}

impl Operator {
    pub fn call(&self, values: &[Value]) -> Call {
        let (mut setup, mut arguments, mut by_name) = (String::new(), vec![], false);
        for (parameter, value) in self.parameters.iter().zip(values) {
            by_name |= parameter.by_name || parameter.default.is_some();
            if parameter.default.as_ref() == Some(value) {
                continue;
            }
            let is_keyword = KEYWORDS.split(' ').any(|keyword| keyword == parameter.name);
            let name = format!("{}{}", parameter.name, if is_keyword { "_" } else { "" });
            let mut text = self.library.value(value);
            if value.holds_tensors() {
                let is_taken = ["self", self.library.alias()].contains(&name.as_str());
                let variable = if is_taken { format!("{name}_") } else { name.clone() };
                setup += &format!("{variable} = {}\n", std::mem::replace(&mut text, variable.clone()));
            }
            arguments.push(if by_name { format!("{name}={text}") } else { text });
        }
        let mut lines = vec![format!("{}(", self.callee)];
        for (at, argument) in arguments.iter().enumerate() {
            let last = lines.len() - 1;
            lines[last] += if at > 0 { ", " } else { "" };
            if lines[last].len() + argument.len() > LINE_WIDTH {
                lines.push(format!("    {argument}"));
            } else {
                lines[last] += argument;
            }
        }
        Call { setup, call: lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n") + ")" }
    }

    pub fn imports(&self) -> String {
        let (module, alias) = (self.library.module(), self.library.alias());
        let own = if module == alias { format!("import {module}\n") } else { format!("import {module} as {alias}\n") };
        own + &self.import.as_ref().map_or(String::new(), |import| format!("{import}\n"))
    }
}
