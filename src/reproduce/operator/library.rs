//! The libraries whose operators can be called, and how Python code for each makes its values.

use crate::judge::witness::{Tensor, Value};

#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Library {
    Torch,
    TensorFlow,
    Jax,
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

    /// The name that its users import it under.
    pub fn alias(self) -> &'static str {
        if self == Self::TensorFlow { "tf" } else { self.module() }
    }

    /// The first line of a block that must raise an ordinary error. PyTorch's internal asserts have the same type as
    /// its ordinary errors, so they are excluded by their message.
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
        let is_uniform = items.iter().all(|item| *item == first);
        match (self, tensor.dtype) {
            (Self::Torch, dtype @ ("quint8" | "qint8")) => {
                format!("torch.quantize_per_tensor({}, 1.0, 0, torch.{dtype})", of("float32"))
            }
            (Self::Torch, layout @ ("sparse" | "sparse_csr" | "mkldnn")) => format!("{}.to_{layout}()", of("float32")),
            (Self::Torch, "meta") => format!("{}.to('meta')", of("float32")),
            (Self::Torch, "nested") => format!("torch.nested.nested_tensor(list({}))", of("float32")),
            (Self::Torch, "float32") if is_uniform && first == "1" => format!("torch.ones({shape})"),
            (Self::Torch, dtype) if is_uniform => format!("torch.full({shape}, {first}, dtype=torch.{dtype})"),
            (Self::Torch, dtype) => format!("torch.tensor([{list}], dtype=torch.{dtype}).reshape({shape})"),
            (Self::TensorFlow, dtype) if let Some(plain) = dtype.strip_prefix('q') => {
                format!("tf.bitcast({}, tf.{dtype})", of(plain))
            }
            (Self::TensorFlow, "resource") => format!("tf.Variable({}).handle", of("float32")),
            (Self::TensorFlow, "variant") => {
                format!("tf.raw_ops.TensorListFromTensor(tensor={}, element_shape=-1)", of("float32"))
            }
            (Self::TensorFlow, dtype) if is_uniform => format!("tf.constant({first}, tf.{dtype}, {shape})"),
            (Self::TensorFlow, dtype) => format!("tf.constant([{list}], tf.{dtype}, {shape})"),
            (Self::Jax, dtype) => format!("jax.numpy.array([{list}], '{dtype}').reshape({shape})"),
        }
    }

    pub(super) fn value(self, value: &Value) -> String {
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
