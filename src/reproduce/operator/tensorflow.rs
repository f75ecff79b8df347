//! Makes callable operators from TensorFlow's declarations.

use rustc_hash::FxHashMap;

use super::library::Library;
use super::signature::{Operator, Parameter, ParameterKind, value_of};
use crate::base::source::{identifiers, mentions};
use crate::judge::witness::{Value, dtype_named};
use crate::library::operators::tensorflow::{self, Argument, Attribute, Kernel, Op};
use crate::reproduce::sources::Sources;

const OTHER_DTYPES: [&str; 7] = ["string", "resource", "variant", "qint32", "uint32", "uint64", "bfloat16"];
const ANY_DTYPE: [&str; 5] = ["float32", "int64", "int32", "quint8", "string"];

pub fn operators(sources: &Sources) -> Vec<Operator> {
    let texts = || sources.native().iter().map(|file| file.text.as_str());
    let mut kernels: FxHashMap<String, Vec<Kernel>> = FxHashMap::default();
    for kernel in texts().flat_map(tensorflow::kernels) {
        kernels.entry(kernel.op.clone()).or_default().push(kernel);
    }
    let mut strings: FxHashMap<String, Option<String>> = FxHashMap::default();
    let mut resolve = |name: &str| {
        let find = || texts().find_map(|text| tensorflow::string_named(text, name));
        strings.entry(name.to_owned()).or_insert_with(find).clone()
    };
    let ops = texts().flat_map(|text| tensorflow::ops(text, &mut resolve));
    ops.filter_map(|op| Some(by_device(&op, kernels.get(&op.name)?))).flatten().collect()
}

/// One operator for the classes of `op` that run on a CPU, and one that cannot be called for its other classes.
fn by_device(op: &Op, kernels: &[Kernel]) -> Vec<Operator> {
    let parameters = parameters(op);
    let runs_on_cpu = |class: &String| kernels.iter().any(|kernel| kernel.class == *class && kernel.runs_on_cpu);
    let operator = |is_on_cpu: bool| {
        let mut classes: Vec<String> = kernels.iter().map(|kernel| kernel.class.clone()).collect();
        classes.retain(|class| runs_on_cpu(class) == is_on_cpu);
        classes.dedup();
        let obstacle = match () {
            () if !is_on_cpu => Some("its kernel is not for the CPU, where tests run".to_owned()),
            () if op.name.starts_with('_') => Some("only a rewritten graph runs it".to_owned()),
            () => parameters.as_ref().err().cloned(),
        };
        (!classes.is_empty()).then(|| Operator {
            library: Library::TensorFlow,
            name: op.name.clone(),
            callee: format!("tf.raw_ops.{}", op.name),
            import: None,
            parameters: parameters.clone().unwrap_or_default(),
            kernels: classes,
            takes_dense: true,
            obstacle,
        })
    };
    [true, false].into_iter().filter_map(operator).collect()
}

fn dtype(word: &str) -> Option<&'static str> {
    dtype_named(word).or(OTHER_DTYPES.into_iter().find(|dtype| *dtype == word))
}

fn allowed_dtypes(attribute: &Attribute) -> Vec<&'static str> {
    let mut dtypes: Vec<&str> = match attribute.ty.as_str() {
        "quantizedtype" => vec!["quint8", "qint8", "qint32"],
        ty if ty.contains("type") => vec![],
        ty => identifiers(ty).filter_map(dtype).collect(),
    };
    if dtypes.is_empty() {
        dtypes = ANY_DTYPE.to_vec();
    }
    dtypes.sort_by_key(|dtype| ANY_DTYPE.iter().position(|likely| likely == dtype).unwrap_or(usize::MAX));
    dtypes
}

fn attribute_parameter(attribute: &Attribute) -> Result<Parameter, String> {
    let (ty, is_list, default) = (attribute.ty.as_str(), attribute.is_list, attribute.default.as_ref().map(value_of));
    let one = match ty {
        "int" => ParameterKind::Int,
        "bool" => ParameterKind::flag(),
        "float" => ParameterKind::real(),
        "shape" => ParameterKind::codes(&["[2]", "[]", "[2, 2]"]),
        "string" => {
            ParameterKind::Choice(vec![default.clone().filter(|_| !is_list).unwrap_or(Value::Text("a".into()))])
        }
        _ if let Some(choices) = attribute.choices() => ParameterKind::Choice(choices.iter().map(value_of).collect()),
        _ if ty.contains("type") || ty.starts_with('{') => ParameterKind::Choice(
            allowed_dtypes(attribute).iter().map(|dtype| Value::Code(format!("tf.{dtype}"))).collect(),
        ),
        _ => ParameterKind::Choice(default.iter().cloned().collect()),
    };
    let kind = match one {
        ParameterKind::Choice(values) if values.is_empty() => {
            return Err(format!("no {ty} can be made for `{}`", attribute.name));
        }
        ParameterKind::Choice(values) if is_list => {
            ParameterKind::Choice(values.into_iter().map(|value| Value::List(vec![value])).collect())
        }
        _ if is_list => ParameterKind::Ints(None),
        one => one,
    };
    Ok(Parameter { default, by_name: true, ..Parameter::new(&attribute.name, kind) })
}

fn input_parameter(op: &Op, input: &Argument) -> Result<Parameter, String> {
    let attribute = op.attributes.iter().find(|attribute| attribute.name == input.element_type());
    let dtypes = attribute.map(allowed_dtypes).or(dtype(input.element_type()).map(|dtype| vec![dtype]));
    let dtypes = dtypes
        .filter(|_| !input.is_reference())
        .ok_or_else(|| format!("no {} can be made for `{}` in eager mode", input.ty, input.name))?;
    let is_list = input.length_attribute().is_some() || attribute.is_some_and(|attribute| attribute.is_list);
    let plain = Parameter::new(&input.name, if is_list { ParameterKind::Tensors } else { ParameterKind::Tensor });
    Ok(Parameter { by_name: true, dtypes, group: attribute.map(|attribute| attribute.name.clone()), ..plain })
}

fn parameters(op: &Op) -> Result<Vec<Parameter>, String> {
    // TensorFlow infers the attributes that the types of the inputs name.
    let passed = op.attributes.iter().filter(|attribute| !op.inputs.iter().any(|it| mentions(&it.ty, &attribute.name)));
    op.inputs.iter().map(|input| input_parameter(op, input)).chain(passed.map(attribute_parameter)).collect()
}
