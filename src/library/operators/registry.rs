//! What the analysis needs from a library's declarations: which functions users call, and with what.

use rustc_hash::{FxHashMap, FxHashSet};

use super::native_functions::{self, Malformed, NativeFunction};
use super::schema::Schema;
use super::tensorflow;
use crate::library::dialect::RegistryFormat;

#[derive(Default)]
pub struct Registry {
    /// The functions that implement an operator, each with its schema if a dispatch table names it for no other.
    entries: FxHashMap<String, Option<Schema>>,
    /// The operators' names, without the underscores around them, each with its lists that are empty by default.
    operators: FxHashMap<String, Vec<String>>,
    /// Operators that the library refuses to run any more.
    retired: FxHashSet<String>,
    /// For each attribute name: the operators that bound it, and the least value or length.
    minimums: FxHashMap<String, Vec<(String, i64)>>,
    /// The names of each operator's inputs, as far as the first list of tensors.
    inputs: FxHashMap<String, Vec<String>>,
    /// For each operator: its inputs that are lists, each with the attribute that gives its length.
    lists: FxHashMap<String, Vec<(String, String)>>,
    /// What any operator calls an argument, an input or an attribute.
    arguments: FxHashSet<String>,
    /// The overloads of each operator.
    functions: FxHashMap<String, Vec<NativeFunction>>,
    /// The kernels whose tensors no generated code has compared for their devices.
    without_device_check: FxHashSet<String>,
    malformed: Vec<Malformed>,
}

impl Registry {
    pub fn read(&mut self, text: &str, format: RegistryFormat) {
        match format {
            RegistryFormat::Signatures => {
                let table = native_functions::parse(text);
                table.functions.into_iter().for_each(|function| self.add_function(function));
                self.malformed.extend(table.malformed);
            }
            RegistryFormat::Attributes => tensorflow::ops(text, |_| None).into_iter().for_each(|op| self.add_op(op)),
        }
    }

    fn add_function(&mut self, function: NativeFunction) {
        self.functions.entry(function.schema.name().to_owned()).or_default().push(function.clone());
        let schema = function.schema;
        self.arguments.extend(schema.words().map(str::to_owned));
        self.operators.entry(schema.name().trim_matches('_').to_owned()).or_default().extend(schema.empty_by_default());
        let Some(rows) = function.dispatch else {
            return self
                .entries
                .extend(["", "_out", "_symint"].map(|suffix| (schema.name().to_owned() + suffix, None)));
        };
        for row in rows {
            self.without_device_check.extend(function.skips_device_check.then(|| row.kernel.clone()));
            let known = self.entries.entry(row.kernel).or_insert_with(|| Some(schema.clone()));
            known.take_if(|known| known.full_name != schema.full_name);
        }
    }

    fn add_op(&mut self, op: tensorflow::Op) {
        for (attribute, minimum) in op.attributes.iter().filter_map(|it| Some((it, op.minimum(it)?))) {
            self.minimums.entry(attribute.name.clone()).or_default().push((op.name.clone(), minimum));
        }
        let inputs = op.inputs.iter().map(|input| input.name.clone());
        self.arguments.extend(inputs.chain(op.attributes.iter().map(|attribute| attribute.name.clone())));
        let lists = op.inputs.iter().filter_map(|it| Some((it.name.clone(), it.length_attribute()?.to_owned())));
        self.lists.insert(op.name.clone(), lists.collect());
        let single = op.inputs.into_iter().take_while(|input| input.length_attribute().is_none());
        self.inputs.insert(op.name.clone(), single.map(|input| input.name).collect());
        self.retired.extend(op.is_deprecated.then_some(op.name));
    }

    /// The declarations that had to be left out.
    pub fn malformed(&self) -> &[Malformed] {
        &self.malformed
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.minimums.is_empty()
    }

    pub fn lists_entries(&self) -> bool {
        !self.entries.is_empty()
    }

    pub fn overloads(&self, operator: &str) -> &[NativeFunction] {
        self.functions.get(operator).map_or(&[], Vec::as_slice)
    }

    pub fn functions(&self) -> impl Iterator<Item = &NativeFunction> {
        self.functions.values().flatten()
    }

    /// The structured overload whose kernel implements `function`, if there is one.
    pub fn delegate(&self, function: &NativeFunction) -> Option<&NativeFunction> {
        let name = function.structured_delegate.as_ref()?;
        self.overloads(name.split('.').next()?).iter().find(|it| it.schema.full_name == *name)
    }

    pub fn is_entry(&self, function: &str) -> bool {
        self.entries.contains_key(function)
    }

    /// Whether `function` is the kernel that an operator runs where no backend has one of its own.
    pub fn is_composite(&self, function: &str) -> bool {
        self.overloads(function).iter().any(|it| {
            it.dispatch.is_none() && it.structured_delegate.is_none() || it.kernel("Undefined") == Some(function)
        })
    }

    pub fn skips_device_check(&self, function: &str) -> bool {
        self.without_device_check.contains(function)
    }

    pub fn schema_of(&self, function: &str) -> Option<&Schema> {
        self.entries.get(function)?.as_ref()
    }

    pub fn has_operator(&self, name: &str) -> bool {
        self.operators.contains_key(name.trim_matches('_'))
    }

    /// The operator of this name, or else those whose names contain it. A kernel's class is often named for a part of
    /// its operators' names, as `Dequeue` is for `QueueDequeueV2`.
    pub fn operators_named_for(&self, words: &str) -> Vec<&str> {
        match self.inputs.get_key_value(words) {
            Some((operator, _)) => vec![operator],
            None => self.inputs.keys().filter(|operator| operator.contains(words)).map(String::as_str).collect(),
        }
    }

    pub fn has_argument(&self, name: &str) -> bool {
        self.arguments.contains(name.trim_matches('_'))
    }

    pub fn is_argument_of(&self, operator: &str, name: &str) -> bool {
        self.overloads(operator).iter().any(|it| it.schema.words().any(|word| word == name))
    }

    pub fn is_empty_by_default(&self, operator: &str, argument: &str) -> bool {
        self.operators.get(operator.trim_matches('_')).is_some_and(|lists| lists.iter().any(|list| list == argument))
    }

    /// The length that an operator declares for a list, as in `int[2] stride`.
    pub fn declared_length(&self, operator: &str, argument: &str) -> Option<i64> {
        let spellings = [operator.to_owned(), format!("_{operator}")];
        let arguments =
            spellings.iter().flat_map(|it| self.overloads(it)).flat_map(|it| it.schema.arguments()).flatten();
        arguments.filter(|it| it.name == argument).find_map(|it| it.list??.try_into().ok())
    }

    /// Whether `kernel_source` registers `class` for retired operators, and for no others.
    pub fn is_retired(&self, class: &str, kernel_source: &str) -> bool {
        !self.retired.is_empty() && implements_only(class, kernel_source, |operator| self.retired.contains(operator))
    }

    /// What all of `operators` call their input at `position`.
    pub fn input_name(&self, operators: &[&str], position: usize) -> Option<&str> {
        let mut names = operators.iter().map(|operator| self.inputs.get(*operator)?.get(position));
        let first = names.next()??;
        names.all(|name| name == Some(first)).then_some(first)
    }

    /// The inputs of `operator` that have as many tensors as `attribute` says.
    pub fn lists_sized_by(&self, operator: &str, attribute: &str) -> impl Iterator<Item = &str> {
        let lists = self.lists.get(operator).into_iter().flatten();
        lists.filter(move |(_, length)| length == attribute).map(|(list, _)| list.as_str())
    }

    /// The least values that an attribute has in the operators that `kernel_source` may implement.
    pub fn minimums(&self, attribute: &str, kernel_source: &str) -> Vec<i64> {
        let names_operators = kernel_source.contains("Name(\"");
        let applies = |operator: &str| !names_operators || kernel_source.contains(&format!("\"{operator}\""));
        self.minimums
            .get(attribute)
            .into_iter()
            .flatten()
            .filter(|(operator, _)| applies(operator))
            .map(|(_, minimum)| *minimum)
            .collect()
    }
}

/// Whether `class` implements only operators that the framework puts into a graph itself.
pub fn is_private(class: &str, kernel_source: &str) -> bool {
    implements_only(class, kernel_source, |operator| operator.starts_with('_'))
}

fn implements_only(class: &str, kernel_source: &str, accepts: impl Fn(&str) -> bool) -> bool {
    // This is asked for each function, and few files name such an operator, so a quick look comes before the parse.
    let mut named = kernel_source.split("Name(\"").skip(1).filter_map(|rest| rest.split('"').next());
    if !named.any(&accepts) {
        return false;
    }
    let mut kernels = tensorflow::kernels(kernel_source);
    kernels.extend(tensorflow::xla_kernels(kernel_source));
    kernels.retain(|kernel| kernel.class == class || kernel.template_arguments.iter().any(|name| name == class));
    !kernels.is_empty() && kernels.iter().all(|kernel| accepts(&kernel.op))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_class_is_private_only_if_all_its_operators_are() {
        let source = r#"REGISTER_KERNEL_BUILDER(Name("_Arg").Device(DEVICE_CPU), ArgOp<float, Pool>);
                        REGISTER_XLA_OP(Name("_Send"), SendOp);
                        REGISTER_XLA_OP(Name("_Copy"), CopyOp);
                        REGISTER_KERNEL_BUILDER(Name("Copy"), CopyOp);"#;
        let private = ["ArgOp", "Pool", "SendOp", "CopyOp", "OtherOp"].map(|class| super::is_private(class, source));
        assert_eq!(private, [true, true, true, false, false]);
    }
}
