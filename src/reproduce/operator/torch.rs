//! PyTorch's operators, from `native_functions.yaml` and `TORCH_LIBRARY` blocks.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Library, Operator, Parameter, Sort, calls, literal, pieces, quoted};
use crate::base::source::{Language, SourceFile, identifiers};
use crate::judge::witness::{self, Value};
use crate::program::{Program, Unit};
use crate::reproduce::sources::Sources;

/// The dispatch keys that a CPU serves, with the kind of tensor that selects each.
const KEYS: [(&str, &[&str]); 7] = [
    ("CPU", &[]),
    ("QuantizedCPU", &["quint8", "qint8"]),
    ("SparseCPU", &["sparse"]),
    ("SparseCsrCPU", &["sparse_csr"]),
    ("MkldnnCPU", &["mkldnn"]),
    ("NestedTensorCPU", &["nested"]),
    ("Meta", &["meta"]),
];
const FACTORIES: &str = "ones zeros rand randn randint full empty arange tensor to";

/// A report calls these to make its inputs, and is not about them.
pub fn makes_inputs(name: &str) -> bool {
    FACTORIES.split(' ').any(|factory| factory == name)
}

pub fn operators(sources: &Sources) -> Vec<Operator> {
    let tables =
        sources.native().iter().filter(|file| file.path.ends_with(".yaml")).flat_map(|file| from_table(&file.text));
    tables.chain(from_blocks(sources)).collect()
}

fn parameter(text: &str, by_name: bool) -> Result<Parameter, String> {
    let (declared, default) =
        text.split_once('=').map_or((text, None), |(declared, default)| (declared, Some(literal(default))));
    let (written, name) = declared.trim().rsplit_once(' ').ok_or("its schema cannot be read")?;
    let (ty, optional) = (identifiers(written).next().unwrap_or(""), written.ends_with('?'));
    let length = written
        .split_once('[')
        .map(|(_, rest)| rest.trim_end_matches([']', '?']).parse::<usize>().ok().filter(|length| *length <= 16));
    let repeated = |value: Value| Value::List(vec![value; length.flatten().unwrap_or(1)]);
    let sort = match (ty, length) {
        ("Tensor", None) if by_name && written.contains('!') && !optional => {
            Sort::codes(&["torch.empty(0)", "torch.empty(0, dtype=torch.int64)"])
        }
        ("Tensor", None) => Sort::Tensor,
        ("Tensor", _) => Sort::Tensors,
        ("int" | "SymInt", None) => Sort::Int,
        ("int" | "SymInt", Some(length)) => Sort::Ints(length),
        ("bool", None) => Sort::flag(),
        ("bool", _) => Sort::Choice([true, false].map(|value| repeated(Value::Bool(value))).to_vec()),
        ("float" | "Scalar", None) => Sort::real(),
        ("float" | "Scalar", _) => Sort::codes(&["[1.0]", "[1.0, 1.0]"]),
        ("ScalarType", None) => Sort::codes(&["torch.float32", "torch.int64", "torch.quint8"]),
        _ if default.is_some() || optional => Sort::Choice(vec![default.clone().unwrap_or(Value::None)]),
        ("str", None) => Sort::Choice(["none", "sum", "valid"].map(|word| Value::Text(word.into())).to_vec()),
        _ => return Err(format!("no {written} can be made for `{name}`")),
    };
    // One number stands for a list of them.
    let default =
        default.map(|value| if length.is_some() && matches!(value, Value::Int(_)) { repeated(value) } else { value });
    Ok(Parameter { optional, default, by_name, ..Parameter::new(name, sort) })
}

fn from_schema(namespace: &str, schema: &str) -> Operator {
    let (full, arguments) = schema.split_once('(').unwrap_or((schema, ""));
    let (namespace, full) = full.trim().split_once("::").unwrap_or((namespace, full.trim()));
    let arguments = pieces(arguments);
    let star = arguments.iter().position(|argument| *argument == "*").unwrap_or(arguments.len());
    let named = arguments.iter().enumerate().filter(|(at, _)| *at != star);
    let parameters: Vec<Result<Parameter, String>> = named.map(|(at, text)| parameter(text, at > star)).collect();
    Operator {
        library: Library::Torch,
        name: full.split('.').next().unwrap_or(full).to_owned(),
        callee: format!("torch.ops.{namespace}.{full}"),
        import: None,
        obstacle: parameters.iter().find_map(|parameter| parameter.as_ref().err()).cloned(),
        parameters: parameters
            .into_iter()
            .map(|parameter| parameter.unwrap_or_else(|_| Parameter::new("unknown", Sort::flag())))
            .collect(),
        kernels: vec![],
    }
}

/// `operator` as the kernel for one of `keys` receives it.
fn dispatched(mut operator: Operator, keys: &str, kernels: Vec<String>) -> Operator {
    let is_generic = keys.is_empty() || ["Composite", "Autograd", "CatchAll"].iter().any(|word| keys.contains(word));
    match KEYS.iter().find(|(key, _)| identifiers(keys).any(|own| own == *key)) {
        Some((_, kinds @ [_, ..])) => {
            let tensors = operator.parameters.iter_mut().filter(|it| matches!(it.sort, Sort::Tensor | Sort::Tensors));
            for (at, parameter) in tensors.enumerate() {
                let others = parameter.dtypes.iter().filter(|_| at > 0);
                parameter.dtypes = kinds.iter().chain(others).copied().collect();
            }
        }
        None if !is_generic => operator.obstacle = Some(format!("its kernel is for {keys}, and tests run on the CPU")),
        _ => {}
    }
    Operator { kernels, ..operator }
}

fn from_table(text: &str) -> Vec<Operator> {
    let entries: Vec<&str> = text.split("\n- func: ").skip(1).collect();
    fn field<'t>(entry: &'t str, name: &str) -> Option<&'t str> {
        entry.split_once(&format!("\n  {name}:")).map(|(_, rest)| rest)
    }
    fn line(text: &str) -> &str {
        text.lines().next().unwrap_or("").trim()
    }
    // A structured kernel is declared with its outputs, and is simpler to call without them.
    let delegates = entries.iter().filter(|entry| !line(entry).contains("(a!) self"));
    let delegates: FxHashMap<&str, &str> =
        delegates.filter_map(|entry| Some((line(field(entry, "structured_delegate")?), line(entry)))).collect();
    let mut operators = vec![];
    for entry in &entries {
        let full = entry.split('(').next().unwrap_or("");

        let table = field(entry, "dispatch").into_iter().flat_map(|table| table.lines().skip(1));
        let rows =
            table.take_while(|row| row.starts_with("    ")).filter_map(|row| row.split('#').next()?.split_once(':'));
        let known = operators.len();
        for (keys, kernel) in rows {
            let kernels = identifiers(kernel).last().map(str::to_owned).into_iter().collect();
            let delegate = delegates.get(full).filter(|_| crate::base::source::mentions(keys, "CPU"));
            operators.push(dispatched(from_schema("aten", delegate.unwrap_or(&line(entry))), keys.trim(), kernels));
        }
        // A meta function, or a kernel that no table lists, has the operator's own name.
        if operators.len() == known || field(entry, "structured_delegate").is_some() {
            let (operator, is_out) = (from_schema("aten", line(entry)), line(entry).contains("*, Tensor(a!)"));
            let name = format!("{}{}", operator.name, if is_out { "_out" } else { "" });
            let kernels = vec![format!("{name}_symint"), full.replace('.', "_"), name];
            operators.push(Operator { kernels, ..operator });
        }
    }
    operators
}

/// With no schema, an operator takes what its function takes.
fn from_function(file: &SourceFile, namespace: &str, name: &str, function: &str) -> Option<Operator> {
    let program = Program::of(Arc::new(Unit::parse(file.clone(), Language::Cpp, &Default::default())));
    let entry = witness::entry(&program, program.target().named(function).next()?);
    let parameters = entry.parameters.iter().map(|it| Parameter { default: None, ..super::python::parameter(it) });
    Some(Operator { parameters: parameters.collect(), ..from_schema(namespace, name) })
}

fn from_blocks(sources: &Sources) -> Vec<Operator> {
    let (mut schemas, mut kernels) = (FxHashMap::default(), vec![]);
    for file in sources.native() {
        for block in file.text.split("TORCH_LIBRARY").skip(1) {
            let Some((_, body)) = block.split_once('(') else { continue };
            let header = pieces(body);
            let (Some(namespace), key) = (header.first(), header.get(1).filter(|_| header.len() > 2)) else { continue };
            for arguments in calls(body, ".def(").chain(calls(body, ".impl(")) {
                let Some(schema) = arguments.first().map(|text| quoted(text)) else { continue };
                let declared = from_schema(namespace, &schema);
                let function =
                    arguments[1..].iter().rfind(|it| !it.starts_with('{')).and_then(|it| identifiers(it).last());
                kernels.extend(function.map(|function| (declared.callee.clone(), key.copied(), function)));
                let operator = match function {
                    _ if schema.contains('(') => Some(declared),
                    Some(function) if key.is_none() => from_function(file, namespace, &schema, function),
                    _ => None,
                };
                operator.map(|operator| schemas.entry(operator.callee.clone()).or_insert(operator));
            }
        }
    }
    let join = |(callee, key, function): (String, Option<&str>, &str)| {
        Some(dispatched(schemas.get(&callee)?.clone(), key.unwrap_or(""), vec![function.to_owned()]))
    };
    kernels.into_iter().filter_map(join).collect()
}
