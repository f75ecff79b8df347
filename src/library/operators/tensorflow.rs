//! TensorFlow's `REGISTER_OP` declarations, and the registrations of their kernels.

use super::calls::{Fragment, Scanned};
use super::literal::Literal;
use crate::base::source::identifiers;

const OP_MACRO: &str = "REGISTER_OP";
/// A kernel with a label is used only by a graph that asks for it.
const NOT_FOR_THE_CPU: [&str; 4] = ["DEVICE_GPU", "DEVICE_TPU", "DEVICE_DEFAULT", ".Label("];

#[derive(Debug, Default)]
pub struct Op {
    pub name: String,
    pub inputs: Vec<Argument>,
    pub outputs: Vec<Argument>,
    pub attributes: Vec<Attribute>,
    /// TensorFlow refuses to run it in a current graph.
    pub is_deprecated: bool,
    /// The argument of `SetShapeFn`, as written.
    pub shape_function: String,
}

/// An input or an output, such as `values: N * T`.
#[derive(Debug)]
pub struct Argument {
    pub name: String,
    /// As written, such as `N * T`.
    pub ty: String,
}

/// An attribute, such as `strides: list(int) >= 4 = [1, 1, 1, 1]`.
#[derive(Debug)]
pub struct Attribute {
    pub name: String,
    /// The type of the value, or of each element of a list: a name such as `int`, or a set such as `{half, float}`.
    pub ty: String,
    pub is_list: bool,
    /// The least value, or the least length of a list.
    pub minimum: Option<i64>,
    pub default: Option<Literal>,
}

#[derive(Debug)]
pub struct Kernel {
    pub op: String,
    /// Without its namespace and template arguments.
    pub class: String,
    /// The names in the template arguments of the class.
    pub template_arguments: Vec<String>,
    pub runs_on_cpu: bool,
}

impl Op {
    /// An attribute that gives the length of a list of tensors is at least 1, unless it states another minimum.
    pub fn minimum(&self, attribute: &Attribute) -> Option<i64> {
        let is_length = |argument: &Argument| argument.length_attribute() == Some(&attribute.name);
        attribute.minimum.or_else(|| self.inputs.iter().chain(&self.outputs).any(is_length).then_some(1))
    }
}

impl Argument {
    fn parse(text: &str) -> Option<Self> {
        text.split_once(':').map(|(name, ty)| Self { name: name.trim().to_owned(), ty: ty.trim().to_owned() })
    }

    /// A dtype, or the attribute that gives it.
    pub fn element_type(&self) -> &str {
        identifiers(&self.ty).last().unwrap_or("")
    }

    pub fn length_attribute(&self) -> Option<&str> {
        identifiers(self.ty.split_once('*')?.0).last()
    }

    pub fn is_reference(&self) -> bool {
        self.ty.starts_with("Ref(")
    }
}

impl Attribute {
    pub fn parse(text: &str) -> Option<Self> {
        let (name, rest) = text.split_once(':')?;
        let equals = rest.match_indices('=').map(|(at, _)| at).find(|at| !rest[..*at].ends_with('>'));
        let bounded = &rest[..equals.unwrap_or(rest.len())];
        let (ty, minimum) = bounded.split_once(">=").unwrap_or((bounded, ""));
        let element = ty.trim().strip_prefix("list(").map(|element| element.trim_end_matches(')'));
        Some(Self {
            name: name.trim().to_owned(),
            ty: element.unwrap_or(ty).trim().to_owned(),
            is_list: element.is_some(),
            minimum: minimum.trim().parse().ok(),
            default: equals.map(|at| Literal::parse(&rest[at + 1..])),
        })
    }

    /// The allowed strings of a type such as `{'SAME', 'VALID'}`.
    pub fn choices(&self) -> Option<Vec<Literal>> {
        self.ty.strip_prefix('{').filter(|set| set.contains(['\'', '"'])).map(Literal::parse_items)
    }
}

/// The operators that `text` declares. Some attributes are shared by name, as in `.Attr(GetPaddingAttrString())`;
/// `resolve` gives the string that such a name stands for, if it is known.
pub fn ops(text: &str, mut resolve: impl FnMut(&str) -> Option<String>) -> Vec<Op> {
    if !text.contains(OP_MACRO) {
        return vec![];
    }
    let (scanned, mut ops) = (Scanned::new(text), vec![]);
    for call in scanned.all().calls(OP_MACRO, |name| name.ends_with(OP_MACRO)) {
        let argument = call.until_closed();
        let Some(name) = whole_string(argument) else { continue };
        let mut op = Op { name, ..Op::default() };
        for (method, rest) in call.from(argument.code.len() + 1).chain() {
            let mut text = || {
                let argument = rest.until_closed();
                argument.string().or_else(|| resolve(identifiers(argument.code).last()?))
            };
            match method {
                "Input" => op.inputs.extend(text().as_deref().and_then(Argument::parse)),
                "Output" => op.outputs.extend(text().as_deref().and_then(Argument::parse)),
                "Attr" => op.attributes.extend(text().as_deref().and_then(Attribute::parse)),
                "Deprecated" => op.is_deprecated = true,
                "SetShapeFn" => op.shape_function = rest.until_closed().code.to_owned(),
                _ => {}
            }
        }
        ops.push(op);
    }
    ops
}

/// The value of `fragment`, unless part of it is a macro's parameter.
fn whole_string(fragment: Fragment) -> Option<String> {
    fragment.string().filter(|_| identifiers(fragment.code).next().is_none())
}

/// The string that `text` defines `name` to be, as a constant or as the result of a function.
pub fn string_named(text: &str, name: &str) -> Option<String> {
    let (_, rest) = text.split_once(&format!("{name}() {{")).or_else(|| text.split_once(&format!("{name} =")))?;
    Scanned::new(rest).all().statement().string()
}

/// The kernels that `text` registers, as in `REGISTER_KERNEL_BUILDER(Name("Add").Device(DEVICE_CPU), AddOp<float>)`.
pub fn kernels(text: &str) -> Vec<Kernel> {
    kernels_of_macro(text, "KERNEL_BUILDER")
}

/// The kernels that `text` registers for the XLA compiler, as in `REGISTER_XLA_OP(Name("Add"), AddOp)`.
pub fn xla_kernels(text: &str) -> Vec<Kernel> {
    kernels_of_macro(text, "REGISTER_XLA_OP")
}

fn kernels_of_macro(text: &str, name: &str) -> Vec<Kernel> {
    if !text.contains(name) {
        return vec![];
    }
    let kernel = |call: Fragment| {
        // The commas between template arguments split the class into several items.
        let items = call.items();
        let (builder, class) = items.split_first()?;
        let class = Vec::from_iter(class.iter().map(|item| item.code)).join(",");
        let (class, template_arguments) = class.split_once('<').unwrap_or((&class, ""));
        Some(Kernel {
            op: whole_string(builder.chain().find(|(method, _)| *method == "Name")?.1.until_closed())?,
            class: identifiers(class.split(',').next()?).last()?.to_owned(),
            template_arguments: identifiers(template_arguments).map(str::to_owned).collect(),
            runs_on_cpu: !NOT_FOR_THE_CPU.iter().any(|word| builder.code.contains(word)),
        })
    };
    Scanned::new(text).all().calls(name, |_| true).filter_map(kernel).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declaration_ends_with_its_statement() {
        let text = r#"
            REGISTER_OP("Join").Input("values: N*T")  // .Attr("gone: int >= 1"), and it's over;
                .Attr("N: int").Attr("strides: list(int) " ">= 2 = [1, 1]").Attr(Padding())
                .SetShapeFn([](Context* c) { c->Attr("other: int"); return Ok(); }).Deprecated(3, "Use Pack");
            #define SHARED .Attr("later: int >= 5")
            string Padding() { return "padding: {'SAME', 'VALID'}"; }"#;
        let [op] = &ops(text, |name| string_named(text, name))[..] else { panic!() };
        let minimums = Vec::from_iter(op.attributes.iter().map(|it| (it.name.as_str(), op.minimum(it))));
        assert_eq!(minimums, [("N", Some(1)), ("strides", Some(2)), ("padding", None)]);
        assert_eq!((op.name.as_str(), op.inputs[0].element_type(), op.is_deprecated), ("Join", "T", true));
        assert_eq!(op.attributes[1].default, Some(Literal::List(vec![Literal::Int(1); 2])));
        assert_eq!(op.attributes[2].choices().unwrap(), ["SAME", "VALID"].map(|it| Literal::Text(it.into())));
    }

    #[test]
    fn kernels_are_found_inside_macro_definitions() {
        let text = "#define REGISTER(T) \\\n  REGISTER_KERNEL_BUILDER( \\\n  Name(\"Join\").Device(DEVICE_CPU), \\\n  ns::JoinOp<CPU, T>)\n\
                    REGISTER_KERNEL_BUILDER(Name(\"Pack\").Device(DEVICE_GPU).HostMemory(\"a,b\"), PackOp);";
        let found = kernels(text);
        let found = Vec::from_iter(found.iter().map(|it| (it.op.as_str(), it.class.as_str(), it.runs_on_cpu)));
        assert_eq!(found, [("Join", "JoinOp", true), ("Pack", "PackOp", false)]);
    }

    #[test]
    fn a_truncated_file_gives_no_more_than_the_whole() {
        let text = r#"REGISTER_OP("É").Attr("é: list({'é'}) >= 1 = ['é']") /* é */ .Doc(R"x(é")x");
                      REGISTER_KERNEL_BUILDER(Name("É"), É<'\é'>);"#;
        for (end, _) in text.char_indices() {
            assert!(ops(&text[..end], |_| None).len() <= 1 && kernels(&text[..end]).len() <= 1);
        }
    }
}
