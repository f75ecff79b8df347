//! PyTorch's operator schemas, such as `aten::add.out(Tensor self, *, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!)`.

use super::calls::Scanned;
use super::literal::Literal;
use crate::base::source::identifiers;

#[derive(Debug, Clone, Default)]
pub struct Schema {
    pub namespace: Option<String>,
    /// The name with its overload, such as `add.out`.
    pub full_name: String,
    /// What follows the opening parenthesis. The analysis needs only names, so this is parsed on request.
    signature: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Argument {
    pub name: String,
    /// The type as written, such as `int[2]?`.
    pub ty: String,
    /// The type without its suffixes, such as `int`.
    pub base_type: String,
    /// `Some` for a list, with its length if the schema gives one.
    pub list: Option<Option<usize>>,
    pub is_optional: bool,
    pub is_mutated: bool,
    pub is_keyword_only: bool,
    pub default: Option<Literal>,
}

impl Schema {
    pub(super) fn parse(text: &str) -> Self {
        let (name, signature) = text.split_once('(').map_or((text, None), |(name, rest)| (name, Some(rest.to_owned())));
        let (namespace, name) = name.split_once("::").map_or((None, name), |(namespace, name)| (Some(namespace), name));
        Self { namespace: namespace.map(|it| it.trim().to_owned()), full_name: name.trim().to_owned(), signature }
    }

    /// The name without its overload.
    pub fn name(&self) -> &str {
        self.full_name.split('.').next().unwrap_or("")
    }

    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("aten")
    }

    pub fn overload(&self) -> &str {
        self.full_name.split_once('.').map_or("default", |(_, overload)| overload)
    }

    /// As Python calls it below `torch.ops`, such as `aten.add.out`.
    pub fn path(&self) -> String {
        format!("{}.{}", self.namespace(), self.full_name)
    }

    pub fn signature(&self) -> String {
        format!("{}::{}({}", self.namespace(), self.full_name, self.signature.as_deref().unwrap_or(")"))
    }

    /// False for a bare name, whose arguments PyTorch infers from the kernel.
    pub fn has_signature(&self) -> bool {
        self.signature.is_some()
    }

    /// The names and types of its arguments, which is quicker than parsing them.
    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        identifiers(self.signature.as_deref().unwrap_or(""))
    }

    /// The lists that are empty unless the call gives them.
    pub fn empty_by_default(&self) -> Vec<String> {
        let arguments = self.signature.iter().filter(|it| it.contains("=[]")).flat_map(|_| self.arguments()).flatten();
        let is_empty =
            |argument: &Argument| matches!(&argument.default, Some(Literal::List(items)) if items.is_empty());
        arguments.filter(is_empty).map(|argument| argument.name).collect()
    }

    /// Each argument, or `None` for one that is malformed.
    pub fn arguments(&self) -> Vec<Option<Argument>> {
        let scanned = Scanned::new(self.signature.as_deref().unwrap_or(""));
        let items = scanned.all().items();
        let star = items.iter().position(|item| item.text == "*").unwrap_or(items.len());
        let named = items.iter().enumerate().filter(|(at, _)| *at != star);
        named.map(|(at, item)| Argument::parse(item.text, at > star)).collect()
    }
}

impl Argument {
    fn parse(text: &str, is_keyword_only: bool) -> Option<Self> {
        let (declared, default) = text.split_once('=').map_or((text, None), |(left, right)| (left, Some(right)));
        let (ty, name) = declared.trim().rsplit_once(' ')?;
        Some(Self {
            name: name.to_owned(),
            ty: ty.to_owned(),
            base_type: identifiers(ty).next().unwrap_or("").to_owned(),
            list: ty.split_once('[').map(|(_, length)| length.trim_end_matches([']', '?']).parse().ok()),
            is_optional: ty.ends_with('?'),
            is_mutated: ty.contains('!'),
            is_keyword_only,
            default: default.map(Literal::parse),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_gives_its_names_and_arguments() {
        let schema =
            Schema::parse(r#"demo::pad.out(int[2]? by=[0, -1], str mode="a,b)", *, Tensor(a!) out) -> Tensor"#);
        assert_eq!((schema.namespace.as_deref(), schema.name(), &*schema.full_name), (Some("demo"), "pad", "pad.out"));
        let [Some(by), Some(mode), Some(out)] = &schema.arguments()[..] else { panic!("{schema:?}") };
        assert_eq!((&*by.base_type, by.list, by.is_optional), ("int", Some(Some(2)), true));
        assert_eq!(by.default, Some(Literal::List(vec![Literal::Int(0), Literal::Int(-1)])));
        assert_eq!((&mode.default, mode.is_keyword_only), (&Some(Literal::Text("a,b)".into())), false));
        assert!(out.is_keyword_only && out.is_mutated && out.list.is_none());
        assert_eq!(Schema::parse("f(Tensor").arguments(), [None]);
    }
}
