//! The `m.def(...)` and `m.impl(...)` calls of PyTorch's `TORCH_LIBRARY` blocks.

use super::calls::Scanned;
use super::schema::Schema;
use crate::base::source::identifiers;

const MACRO: &str = "TORCH_LIBRARY";

/// One call. It may declare an operator, name its kernel, or do both.
#[derive(Debug)]
pub struct Registration {
    /// Its namespace is that of the block, unless the call gives another.
    pub schema: Schema,
    /// The dispatch key of a `TORCH_LIBRARY_IMPL` block.
    pub key: Option<String>,
    pub kernel: Option<String>,
}

pub fn parse(text: &str) -> Vec<Registration> {
    if !text.contains(MACRO) {
        return vec![];
    }
    let (scanned, mut found) = (Scanned::new(text), vec![]);
    for block in scanned.all().calls(MACRO, |_| true) {
        let (namespace, key) = match block.items()[..] {
            [namespace, key, _, ..] => (namespace.text, Some(key.text)),
            [namespace, ..] => (namespace.text, None),
            [] => continue,
        };
        for (key, shorthand) in [("CPU", "DISPATCH_TO_CPU"), ("CUDA", "DISPATCH_TO_CUDA")] {
            for arguments in block.calls(shorthand, |name| name == shorthand).map(|call| call.items()) {
                let [name, kernel] = arguments[..] else { continue };
                let schema = Schema::parse(&format!("{namespace}::{}", name.string().unwrap_or_default()));
                let kernel = identifiers(kernel.code).last().map(str::to_owned);
                found.push(Registration { schema, key: Some(key.to_owned()), kernel });
            }
        }
        // The calls are looked for up to the next block, since a helper that follows the block may hold them.
        for method in ["def", "impl"] {
            for call in block.calls(method, |name| name == method) {
                let arguments = call.items();
                let Some(mut schema) = arguments.first().and_then(|it| it.string()).map(|it| Schema::parse(&it)) else {
                    continue;
                };
                schema.namespace.get_or_insert_with(|| namespace.to_owned());
                // An argument in braces is a list of tags.
                let kernel = arguments[1..].iter().rfind(|argument| !argument.code.starts_with('{'));
                let kernel = kernel.and_then(|kernel| identifiers(kernel.code).last()).map(str::to_owned);
                found.push(Registration { schema, key: key.map(str::to_owned), kernel });
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn definitions_and_implementations_are_found_outside_comments() {
        let found = super::parse(
            r#"TORCH_LIBRARY_FRAGMENT(demo, m) {
                 m.def("pad(Tensor self, " /* ) */ "str mode=\"same\") -> Tensor", {at::Tag::core});
                 // m.def("gone", gone);
                 m.def("other::trim", &ns::trim);
               }
               TORCH_LIBRARY_IMPL(demo, CPU, m) { m.impl(TORCH_SELECTIVE_NAME("pad"), TORCH_FN(pad_impl)); }"#,
        );
        let summary = found.iter().map(|it| {
            let name = format!("{}::{}", it.schema.namespace.as_ref().unwrap(), it.schema.full_name);
            (name, it.schema.arguments().len(), it.key.as_deref(), it.kernel.as_deref())
        });
        assert_eq!(
            Vec::from_iter(summary),
            [
                ("demo::pad".into(), 2, None, None),
                ("other::trim".into(), 0, None, Some("trim")),
                ("demo::pad".into(), 0, Some("CPU"), Some("pad_impl"))
            ]
        );
    }
}
