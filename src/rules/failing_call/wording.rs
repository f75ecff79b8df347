//! Writes a condition over an operator's arguments as a check in its kernel.

use super::condition::{Condition, Measure, Operand, Quantity};
use super::observation::Observation;
use crate::base::source::{Span, identifiers, squeeze};
use crate::program::Callable;
use crate::rules::remedy::{Exemption, NewCheck, Placement};
use crate::syntax::ir::{Param, StmtKind};

const TORCH_DTYPES: [(&str, &str); 8] = [
    ("float32", "at::kFloat"),
    ("float64", "at::kDouble"),
    ("float16", "at::kHalf"),
    ("int64", "at::kLong"),
    ("int32", "at::kInt"),
    ("uint8", "at::kByte"),
    ("bool", "at::kBool"),
    ("complex64", "at::kComplexFloat"),
];
const OPPOSITES: [[&str; 2]; 3] = [["==", "!="], ["<", ">="], [">", "<="]];

pub struct Writer<'a> {
    kernel: Callable<'a>,
    observation: &'a Observation,
    /// A TensorFlow kernel gets its inputs from this parameter. Any other gets them in the operator's order.
    context: Option<&'a Param>,
    exemptions: Vec<Exemption>,
    loop_header: Option<String>,
    /// The check goes after this offset, since it names a variable that is declared before.
    after: usize,
}

/// The check at the start of `kernel`, or `None` if the kernel has no words for the condition.
pub fn placement(kernel: Callable, observation: &Observation, condition: &Condition) -> Option<Placement> {
    let context = kernel.function.params.iter().find(|param| param.ty.contains("OpKernel"));
    let mut writer = Writer { kernel, observation, context, exemptions: vec![], loop_header: None, after: 0 };
    if let Some(argument) = condition.unless_empty.clone() {
        let count =
            writer.measure(&Measure { kind: Quantity::Numel, argument, axis: None, item: None, is_negated: false })?;
        writer.exempt(format!("{count} == 0"), format!("{count} != 0"));
    }
    let check = writer.check(condition)?;
    let (file, first) = (&kernel.unit.file, kernel.function.body.iter().find(|it| it.span.start >= writer.after)?);
    let start = file.whole_lines(first.span).start;
    let begins_line = file.text[start..first.span.start].trim().is_empty();
    begins_line.then(|| Placement {
        exemptions: writer.exemptions,
        loop_header: writer.loop_header,
        ..Placement::new(Span::new(start, start), file.indent_at(first.span.start), check)
    })
}

impl Writer<'_> {
    fn check(&mut self, condition: &Condition) -> Option<NewCheck> {
        let Condition { left, test, right, .. } = condition;
        // A short tensor and a large index break one condition, which must have one wording to get one patch.
        if let Operand::Measure(indices @ Measure { kind: Quantity::Greatest, .. }) = right
            && test.starts_with('>')
            && left.kind != Quantity::Greatest
        {
            let (left, right) = (indices.clone(), Operand::Measure(left.clone()));
            return self.check(&Condition { left, test: test.replace('>', "<"), right, ..condition.clone() });
        }
        let plain = |holds: String, is_wanted: bool| {
            let fails = format!("!{holds}");
            let (condition, negated) = if is_wanted { (holds, fails) } else { (fails, holds) };
            Some(NewCheck { condition, negated, values: vec![], simple: None })
        };
        match (left.kind, right) {
            (Quantity::Present | Quantity::Form | Quantity::Finite | Quantity::Contiguous, _)
                if self.context.is_some() =>
            {
                None
            }
            (Quantity::Present, Operand::Bool(is_wanted)) => {
                let name = &self.parameter(&left.argument).filter(|it| is_optional(it))?.name;
                plain(format!("{name}.has_value()"), *is_wanted)
            }
            (Quantity::Contiguous, _) => plain(member(&self.subject(left)?, "is_contiguous()"), true),
            (Quantity::Finite, _) if self.is_tensor(left) => {
                plain(format!("{}.all().item<bool>()", member(&self.subject(left)?, "isfinite()")), true)
            }
            (Quantity::Form, Operand::Word(form)) => {
                let named = if form.is_empty() { condition.broken_by.as_ref()? } else { form };
                let kind = if named.contains("int8") || named == "per_channel" { "quantized" } else { named };
                let is_known = ["sparse", "sparse_csr", "mkldnn", "nested", "quantized"].contains(&kind);
                let test_of = member(&self.subject(left).filter(|_| is_known)?, &format!("is_{kind}()"));
                plain(test_of, test == "==" && !form.is_empty())
            }
            _ => {
                let pair = OPPOSITES.iter().find(|pair| pair.contains(&test.as_str()))?;
                let (own, other) = (self.measure(left)?, self.operand(right, left.kind)?);
                let [condition, negated] =
                    [test, pair[usize::from(pair[0] == test)]].map(|test| format!("{own} {test} {other}"));
                let is_printable = self.context.is_none() || left.kind != Quantity::Shape;
                let shown = [own].into_iter().chain(matches!(right, Operand::Measure(_)).then_some(other));
                Some(NewCheck { condition, negated, values: shown.filter(|_| is_printable).collect(), simple: None })
            }
        }
    }

    fn operand(&mut self, operand: &Operand, kind: Quantity) -> Option<String> {
        match operand {
            Operand::Measure(measure) => self.measure(measure),
            Operand::Int(value) if *value == i64::from(i32::MAX) => Some("std::numeric_limits<int32_t>::max()".into()),
            Operand::Int(value) => Some(value.to_string()),
            Operand::Word(word) if kind == Quantity::Dtype && self.context.is_none() => {
                TORCH_DTYPES.iter().find(|(own, _)| own == word).map(|(_, name)| (*name).to_owned())
            }
            _ => None,
        }
    }

    fn measure(&mut self, measure: &Measure) -> Option<String> {
        let (subject, is_tensorflow) = (self.subject(measure)?, self.context.is_some());
        let of = |torch: &str, tensorflow: &str| member(&subject, if is_tensorflow { tensorflow } else { torch });
        Some(match measure.kind {
            Quantity::Rank => format!("{}{}", if measure.is_negated { "-" } else { "" }, of("dim()", "dims()")),
            Quantity::Shape => of("sizes()", "shape()"),
            Quantity::Numel => of("numel()", "NumElements()"),
            Quantity::Dtype => of("scalar_type()", "dtype()"),
            Quantity::Length => format!("static_cast<int64_t>({})", member(&subject, "size()")),
            Quantity::Value => subject,
            Quantity::Size => {
                let axis = match measure.axis.as_deref()? {
                    Operand::Measure(rank) if rank.kind == Quantity::Rank => format!("{} - 1", self.measure(rank)?),
                    axis => self.operand(axis, Quantity::Value)?,
                };
                // TensorFlow aborts for an axis that a tensor lacks. PyTorch's error is right only if the user chose it.
                if is_tensorflow || matches!(measure.axis.as_deref()?, Operand::Int(_)) {
                    let rank = of("dim()", "dims()");
                    self.exempt(format!("{rank} <= {axis}"), format!("{rank} > {axis}"));
                }
                of(&format!("size({axis})"), &format!("dim_size({axis})"))
            }
            Quantity::Least | Quantity::Greatest => self.extreme(measure, &subject)?,
            _ => return None,
        })
    }

    /// Each element in turn stands for the least or the greatest, except in a PyTorch tensor.
    fn extreme(&mut self, measure: &Measure, subject: &str) -> Option<String> {
        let is_tensor = self.is_tensor(measure);
        if is_tensor && self.context.is_none() {
            let count = member(subject, "numel()");
            self.exempt(format!("{count} == 0"), format!("{count} != 0"));
            let extreme = if measure.kind == Quantity::Least { "min()" } else { "max()" };
            return Some(format!("{}.item<int64_t>()", member(subject, extreme)));
        }
        if self.loop_header.is_some() || subject.starts_with('(') {
            return None;
        }
        if !is_tensor {
            self.loop_header = Some(format!("for (size_t i = 0; i < {subject}.size(); ++i)"));
            return Some(format!("{subject}[i]"));
        }
        let own = self.observation.parameters.iter().find(|it| it.name == measure.argument)?;
        let dtype = own.dtype.as_deref().filter(|it| ["int32", "int64"].contains(it))?;
        let constant = format!("DT_{}", dtype.to_uppercase());
        self.exempt(format!("{subject}.dtype() != {constant}"), format!("{subject}.dtype() == {constant}"));
        self.loop_header = Some(format!("for (int64_t i = 0; i < {subject}.NumElements(); ++i)"));
        Some(format!("{subject}.flat<{dtype}_t>()(i)"))
    }

    fn is_tensor(&self, measure: &Measure) -> bool {
        self.observation.parameters.iter().any(|it| it.name == measure.argument && it.dtype.is_some())
            || self.context.is_none() && self.parameter(&measure.argument).is_some_and(|it| it.ty.contains("Tensor"))
    }

    fn exempt(&mut self, applies: String, negated: String) {
        let exemption = Exemption { applies, negated };
        self.exemptions.extend(Some(exemption).filter(|it| !self.exemptions.contains(it)));
    }

    fn parameter(&self, argument: &str) -> Option<&Param> {
        let (own, given) = (&self.kernel.function.params, &self.observation.parameters);
        let at = given.iter().position(|it| it.name == argument)?;
        own.get(at).filter(|param| !param.name.is_empty() && own.len() >= given.len() && !param.ty.contains("Scalar"))
    }

    /// The kernel's name for the argument, or the item of it, that `measure` is about.
    fn subject(&mut self, measure: &Measure) -> Option<String> {
        let mut name = match self.context {
            Some(context) => self.input(&context.name, &measure.argument)?,
            None => self.unwrapped(&measure.argument)?,
        };
        if let Some(item) = measure.item {
            let length = member(&name, "size()");
            self.exempt(format!("{length} <= {item}"), format!("{length} > {item}"));
            name += &format!("[{item}]");
        }
        Some(name)
    }

    fn unwrapped(&mut self, argument: &str) -> Option<String> {
        let param = self.parameter(argument)?.clone();
        let name = &param.name;
        if !is_optional(&param) {
            return Some(param.name);
        }
        self.exempt(format!("!{name}.has_value()"), format!("{name}.has_value()"));
        if param.ty.contains("Tensor") {
            self.exempt(format!("!{name}->defined()"), format!("{name}->defined()"));
        }
        Some(format!("(*{name})"))
    }

    /// An input by the kernel's variable for it, or an attribute by the field that the constructor reads it into.
    fn input(&mut self, context: &str, argument: &str) -> Option<String> {
        let (file, function, given) = (&self.kernel.unit.file, self.kernel.function, &self.observation.parameters);
        let at = given.iter().position(|it| it.name == argument)?;
        if given[at].dtype.is_none() {
            let class = self.kernel.unit.module.classes.iter().find(|it| Some(&it.name) == function.class.as_ref())?;
            let text = squeeze(file.slice(class.span));
            let field = identifiers(text.split_once(&format!("GetAttr(\"{argument}\",&"))?.1).next()?;
            let is_field = class.fields.iter().any(|(name, _)| name == field) && !self.kernel.is_constructor();
            return is_field.then(|| field.to_owned());
        }
        if given[..at].iter().any(|it| it.is_list) || self.kernel.is_constructor() {
            return None;
        }
        let read = format!("{context}->input({at})");
        let declared = function.body.iter().find_map(|stmt| match &stmt.kind {
            StmtKind::Declare { name, value: Some(value), .. } if squeeze(file.slice(value.span)) == read => {
                Some((name, stmt))
            }
            _ => None,
        });
        self.after = self.after.max(declared.map_or(0, |(_, stmt)| stmt.span.end));
        Some(declared.map_or(read, |(name, _)| name.clone()))
    }
}

fn is_optional(param: &Param) -> bool {
    param.ty.to_lowercase().contains("optional") && !param.ty.contains("List")
}

fn member(subject: &str, name: &str) -> String {
    match subject.strip_prefix("(*").and_then(|it| it.strip_suffix(')')) {
        Some(optional) => format!("{optional}->{name}"),
        None => format!("{subject}.{name}"),
    }
}
