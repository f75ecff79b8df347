//! TensorFlow's operators, from `REGISTER_OP` and the kernels' registrations.

use rustc_hash::FxHashMap;

use super::{Library, Operator, Parameter, Sort, calls, literal, pieces, quoted};
use crate::base::source::identifiers;
use crate::judge::witness::{Value, dtype_named};
use crate::reproduce::sources::Sources;

const OTHER_DTYPES: [&str; 7] = ["string", "resource", "variant", "qint32", "uint32", "uint64", "bfloat16"];
const ANY_DTYPE: [&str; 5] = ["float32", "int64", "int32", "quint8", "string"];
const ACCELERATORS: [&str; 4] = ["DEVICE_GPU", "DEVICE_TPU", "DEVICE_DEFAULT", ".Label("];

pub fn operators(sources: &Sources) -> Vec<Operator> {
    // For each operator, its classes and whether each runs on a CPU.
    let mut kernels: FxHashMap<String, Vec<(&str, bool)>> = FxHashMap::default();
    for arguments in sources.native().iter().flat_map(|file| calls(&file.text, "REGISTER_KERNEL_BUILDER(")) {
        let [builder, class, ..] = arguments[..] else { continue };
        let name = calls(builder, "Name(").next().map(|name| quoted(&name.concat()));
        if let Some((name, class)) = name.zip(class.split('<').next().and_then(|class| identifiers(class).last())) {
            kernels.entry(name).or_default().push((class, !ACCELERATORS.iter().any(|word| builder.contains(word))));
        }
    }
    let (mut operators, mut shared) = (vec![], FxHashMap::default());
    for declaration in sources.native().iter().flat_map(|file| file.text.split("REGISTER_OP(\"").skip(1)) {
        let name = declaration.split('"').next().unwrap_or("");
        let Some(classes) = kernels.get(name) else { continue };
        let mut specifications = |opening| -> Vec<String> {
            let each = |arguments: Vec<&str>| match arguments.concat() {
                text if text.contains('"') => quoted(&text),
                text => shared.entry(text).or_insert_with_key(|text| shared_text(sources, text)).clone(),
            };
            calls(declaration, opening).map(each).collect()
        };
        let parameters = parameters(&specifications(".Input("), &specifications(".Attr("));
        for is_on_cpu in [true, false] {
            let is_own = |class: &&str| classes.contains(&(class, true)) == is_on_cpu;
            let mut own: Vec<String> = classes.iter().map(|class| class.0).filter(is_own).map(str::to_owned).collect();
            own.dedup();
            let obstacle = match () {
                () if !is_on_cpu => Some("its kernel is not for the CPU, where tests run".to_owned()),
                () if name.starts_with('_') => Some("only a rewritten graph runs it".to_owned()),
                () => parameters.as_ref().err().cloned(),
            };
            operators.extend((!own.is_empty()).then(|| Operator {
                library: Library::TensorFlow,
                name: name.to_owned(),
                callee: format!("tf.raw_ops.{name}"),
                import: None,
                parameters: parameters.clone().unwrap_or_default(),
                kernels: own,
                obstacle,
            }));
        }
    }
    operators
}

/// The specification that a function returns or a constant holds.
fn shared_text(sources: &Sources, expression: &str) -> String {
    let name = identifiers(expression).last().unwrap_or("\0");
    let openings = [format!("{name}() {{"), format!("{name} =")];
    let definition =
        sources.native().iter().find_map(|file| openings.iter().find_map(|opening| file.text.split_once(opening)));
    quoted(definition.and_then(|(_, rest)| rest.split(';').next()).unwrap_or(""))
}

fn dtype(word: &str) -> Option<&'static str> {
    dtype_named(word).or(OTHER_DTYPES.into_iter().find(|dtype| *dtype == word))
}

struct Attribute<'t> {
    name: &'t str,
    ty: &'t str,
    default: Option<&'t str>,
}

impl<'t> Attribute<'t> {
    fn read(text: &'t str) -> Option<Self> {
        let (name, rest) = text.split_once(':')?;
        let equals = rest.match_indices('=').map(|(at, _)| at).find(|at| !rest[..*at].ends_with('>'));
        let ty = rest[..equals.unwrap_or(rest.len())].split(">=").next()?.trim();
        Some(Self { name: name.trim(), ty, default: equals.map(|at| rest[at + 1..].trim()) })
    }

    fn dtypes(&self) -> Vec<&'static str> {
        let mut dtypes: Vec<&str> = match self.ty {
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

    fn parameter(&self) -> Result<Parameter, String> {
        let default = self.default.map(literal);
        let (ty, is_list) =
            self.ty.strip_prefix("list(").map_or((self.ty, false), |ty| (ty.trim_end_matches(')'), true));
        let one = match ty {
            "int" => Sort::Int,
            "bool" => Sort::flag(),
            "float" => Sort::real(),
            "shape" => Sort::codes(&["[2]", "[]", "[2, 2]"]),
            "string" => Sort::Choice(vec![default.clone().filter(|_| !is_list).unwrap_or(Value::Text("a".into()))]),
            _ if ty.contains('\'') => {
                Sort::Choice(pieces(ty.trim_start_matches('{')).into_iter().map(literal).collect())
            }
            _ if ty.contains("type") || ty.starts_with('{') => {
                Sort::Choice(self.dtypes().iter().map(|dtype| Value::Code(format!("tf.{dtype}"))).collect())
            }
            _ => Sort::Choice(default.iter().cloned().collect()),
        };
        let sort = match one {
            Sort::Choice(values) if values.is_empty() => {
                return Err(format!("no {ty} can be made for `{}`", self.name));
            }
            Sort::Choice(values) if is_list => {
                Sort::Choice(values.into_iter().map(|value| Value::List(vec![value])).collect())
            }
            _ if is_list => Sort::Ints(None),
            one => one,
        };
        Ok(Parameter { default, by_name: true, ..Parameter::new(self.name, sort) })
    }
}

fn parameters(inputs: &[String], attributes: &[String]) -> Result<Vec<Parameter>, String> {
    let attributes: Vec<Attribute> = attributes.iter().filter_map(|text| Attribute::read(text)).collect();
    let inputs: Vec<(&str, &str)> = inputs.iter().filter_map(|text| text.split_once(':')).collect();
    let input = |(name, ty): &(&str, &str)| {
        let element = identifiers(ty).last().unwrap_or("");
        let attribute = attributes.iter().find(|attribute| attribute.name == element);
        let dtypes = attribute.map(Attribute::dtypes).or(dtype(element).map(|dtype| vec![dtype]));
        let dtypes =
            dtypes.filter(|_| !ty.contains("Ref(")).ok_or(format!("no{ty} can be made for `{name}` in eager mode"))?;
        let is_list = ty.contains('*') || attribute.is_some_and(|attribute| attribute.ty.starts_with("list"));
        let plain = Parameter::new(name.trim(), if is_list { Sort::Tensors } else { Sort::Tensor });
        Ok(Parameter { by_name: true, dtypes, group: attribute.map(|attribute| attribute.name.to_owned()), ..plain })
    };
    // Those that the inputs name follow from the inputs.
    let is_passed =
        |attribute: &&Attribute| !inputs.iter().any(|(_, ty)| identifiers(ty).any(|word| word == attribute.name));
    inputs.iter().map(input).chain(attributes.iter().filter(is_passed).map(Attribute::parameter)).collect()
}
