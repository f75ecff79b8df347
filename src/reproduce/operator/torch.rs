//! Makes callable operators from PyTorch's declarations.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::library::Library;
use super::signature::{Operator, Parameter, ParameterKind, value_of};
use crate::base::source::{Language, SourceFile, identifiers, mentions};
use crate::judge::witness::{self, Value};
use crate::library::operators::native_functions::{self, NativeFunction};
use crate::library::operators::schema::{Argument, Schema};
use crate::library::operators::torch_library::{self, Registration};
use crate::program::{Program, Unit};
use crate::reproduce::sources::Sources;

/// The dispatch keys that can run on a CPU, with the kind of tensor that selects each.
const KEYS: [(&str, &[&str]); 7] = [
    ("CPU", &[]),
    ("QuantizedCPU", &["quint8", "qint8"]),
    ("SparseCPU", &["sparse"]),
    ("SparseCsrCPU", &["sparse_csr"]),
    ("MkldnnCPU", &["mkldnn"]),
    ("NestedTensorCPU", &["nested"]),
    ("Meta", &["meta"]),
];
const MAX_LIST_LENGTH: usize = 16;
const FACTORIES: &str = "ones zeros rand randn randint full empty arange tensor to eye constant cast array Tensor Variable uniform normal float32 float64 int32 int64";

/// A bug report calls these operators to make its inputs, so they are not its subject.
pub fn makes_inputs(name: &str) -> bool {
    FACTORIES.split(' ').any(|factory| factory == name)
}

pub fn operators(sources: &Sources) -> Vec<Operator> {
    let tables = sources.native().iter().filter(|file| file.path.ends_with(".yaml")).flat_map(from_table);
    tables.chain(from_blocks(sources)).collect()
}

fn parameter(argument: Option<Argument>) -> Result<Parameter, String> {
    let Argument { name, ty, base_type, list, is_optional: optional, is_mutated, is_keyword_only: by_name, default } =
        argument.ok_or("its schema cannot be read")?;
    let default = default.as_ref().map(value_of);
    let length = list.map(|length| length.filter(|length| *length <= MAX_LIST_LENGTH));
    let repeated = |value: Value| Value::List(vec![value; length.flatten().unwrap_or(1)]);
    let kind = match (base_type.as_str(), length) {
        ("Tensor", None) if by_name && is_mutated && !optional => {
            ParameterKind::codes(&["torch.empty(0)", "torch.empty(0, dtype=torch.int64)"])
        }
        ("Tensor", None) => ParameterKind::Tensor,
        ("Tensor", _) => ParameterKind::Tensors,
        ("int" | "SymInt", None) => ParameterKind::Int,
        ("int" | "SymInt", Some(length)) => ParameterKind::Ints(length),
        ("bool", None) => ParameterKind::flag(),
        ("bool", _) => ParameterKind::Choice([true, false].map(|value| repeated(Value::Bool(value))).to_vec()),
        ("float" | "Scalar", None) => ParameterKind::real(),
        ("float" | "Scalar", _) => ParameterKind::codes(&["[1.0]", "[1.0, 1.0]"]),
        ("ScalarType", None) => ParameterKind::codes(&["torch.float32", "torch.int64", "torch.quint8"]),
        _ if default.is_some() || optional => ParameterKind::Choice(vec![default.clone().unwrap_or(Value::None)]),
        ("str", None) => ParameterKind::Choice(["none", "sum", "valid"].map(|word| Value::Text(word.into())).to_vec()),
        _ => return Err(format!("no {ty} can be made for `{name}`")),
    };
    // A default such as `int[2] stride=1` stands for a list.
    let default =
        default.map(|value| if length.is_some() && matches!(value, Value::Int(_)) { repeated(value) } else { value });
    Ok(Parameter { optional, default, by_name, ..Parameter::new(&name, kind) })
}

fn from_schema(schema: &Schema) -> Operator {
    let parameters: Vec<Result<Parameter, String>> = schema.arguments().into_iter().map(parameter).collect();
    Operator {
        library: Library::Torch,
        name: schema.name().to_owned(),
        callee: format!("torch.ops.{}", schema.path()),
        import: None,
        obstacle: parameters.iter().find_map(|parameter| parameter.as_ref().err()).cloned(),
        parameters: parameters
            .into_iter()
            .map(|parameter| parameter.unwrap_or_else(|_| Parameter::new("unknown", ParameterKind::flag())))
            .collect(),
        kernels: vec![],
        takes_dense: true,
    }
}

/// `operator`, restricted to the tensors that select the kernel for `keys`.
fn dispatched(mut operator: Operator, keys: &str, kernels: Vec<String>) -> Operator {
    let is_generic = keys.is_empty() || ["Composite", "Autograd", "CatchAll"].iter().any(|word| keys.contains(word));
    match KEYS.iter().find(|(key, _)| identifiers(keys).any(|own| own == *key)) {
        Some((_, kinds @ [_, ..])) => {
            let tensors = operator
                .parameters
                .iter_mut()
                .filter(|it| matches!(it.kind, ParameterKind::Tensor | ParameterKind::Tensors));
            for (at, parameter) in tensors.enumerate() {
                let others = parameter.dtypes.iter().filter(|_| at > 0);
                parameter.dtypes = kinds.iter().chain(others).copied().collect();
            }
        }
        None if !is_generic => operator.obstacle = Some(format!("its kernel is for {keys}, and tests run on the CPU")),
        _ => {}
    }
    let takes_dense = is_generic || ["CPU", "CUDA", "MPS"].iter().any(|key| mentions(keys, key));
    Operator { kernels, takes_dense, ..operator }
}

fn from_table(file: &SourceFile) -> Vec<Operator> {
    let table = native_functions::parse(&file.text);
    let mutates = |function: &NativeFunction, is_wanted: fn(&Argument) -> bool| {
        function.schema.arguments().iter().flatten().any(|argument| argument.is_mutated && is_wanted(argument))
    };
    // A structured kernel is declared with its outputs. It is simpler to call through an overload that has none.
    let functional = table.functions.iter().filter(|function| !mutates(function, |argument| argument.name == "self"));
    let delegating: FxHashMap<&String, &Schema> =
        functional.filter_map(|function| Some((function.structured_delegate.as_ref()?, &function.schema))).collect();
    let mut operators = vec![];
    for function in &table.functions {
        let (schema, rows) = (&function.schema, function.dispatch.as_deref().unwrap_or_default());
        for row in rows {
            let simpler = delegating.get(&schema.full_name).filter(|_| mentions(&row.keys, "CPU"));
            operators.push(dispatched(from_schema(simpler.unwrap_or(&schema)), &row.keys, vec![row.kernel.clone()]));
        }
        // A meta function, or a kernel that no table lists, has the operator's own name.
        if rows.is_empty() || function.structured_delegate.is_some() {
            let is_out = mutates(function, |argument| argument.is_keyword_only);
            let name = format!("{}{}", schema.name(), if is_out { "_out" } else { "" });
            let kernels = vec![format!("{name}_symint"), schema.full_name.replace('.', "_"), name];
            operators.push(Operator { kernels, ..from_schema(schema) });
        }
    }
    operators
}

/// An operator that is declared by name alone has the parameters of its kernel.
fn from_function(file: &SourceFile, schema: &Schema, function: &str) -> Option<Operator> {
    let program = Program::of(Arc::new(Unit::parse(file.clone(), Language::Cpp, &Default::default())));
    let entry = witness::entry(&program, program.target().named(function).next()?);
    let parameters = entry.parameters.iter().map(|it| Parameter { default: None, ..super::python::parameter(it) });
    Some(Operator { parameters: parameters.collect(), ..from_schema(schema) })
}

fn from_blocks(sources: &Sources) -> Vec<Operator> {
    let (mut declared, mut kernels) = (FxHashMap::default(), vec![]);
    for file in sources.native() {
        for Registration { schema, key, kernel } in torch_library::parse(&file.text) {
            let own = from_schema(&schema);
            let callee = own.callee.clone();
            let operator = match &kernel {
                _ if schema.has_signature() => Some(own),
                Some(kernel) if key.is_none() => from_function(file, &schema, kernel),
                _ => None,
            };
            if let Some(operator) = operator {
                declared.entry(callee.clone()).or_insert(operator);
            }
            kernels.extend(kernel.map(|kernel| (callee, key.unwrap_or_default(), kernel)));
        }
    }
    let join = |(callee, key, kernel): (String, String, String)| {
        Some(dispatched(declared.get(&callee)?.clone(), &key, vec![kernel]))
    };
    kernels.into_iter().filter_map(join).collect()
}
