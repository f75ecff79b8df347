//! The registrations by which Python code becomes a version of an operator that `torch.compile` runs.

use super::calls::{Fragment, Scanned};
use super::schema::Schema;
use crate::base::source::{Language, SourceFile, identifiers, is_word_char};

/// A file that has none of these words registers nothing.
pub const REGISTRARS: [&str; 5] =
    ["register_meta", "register_fake", "impl_abstract", "register_decomposition", "register_lowering"];
/// These register a reference under its own name.
const REFERENCE_MAKERS: [&str; 2] = ["_make_elementwise_unary_reference", "_make_elementwise_binary_reference"];
pub const SELECTOR: &str = "get_decompositions";

/// In the order in which the compiler comes to them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum VersionKind {
    Meta,
    /// An extension's meta function.
    Fake,
    Decomposition,
    Reference,
    InductorDecomposition,
    Lowering,
}

impl VersionKind {
    pub fn words(self) -> &'static str {
        match self {
            Self::Meta => "meta function",
            Self::Fake => "fake function",
            Self::Decomposition => "decomposition",
            Self::Reference => "reference",
            Self::InductorDecomposition => "Inductor decomposition",
            Self::Lowering => "lowering",
        }
    }
}

/// An operator, or one of its overloads.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct OperatorName {
    pub namespace: String,
    pub name: String,
    /// It is `default` for the overload that has no name.
    pub overload: Option<String>,
}

impl OperatorName {
    /// Reads `aten.add.Tensor`, `torch.ops.aten.add` or `aten::add`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_matches(['"', '\'']).replace("::", ".");
        let words: Vec<&str> = text
            .trim_start_matches("torch.")
            .trim_start_matches("_ops.")
            .trim_start_matches("ops.")
            .split('.')
            .collect();
        let is_plain = words.iter().all(|word| identifiers(word).eq([*word]));
        let ([namespace, name] | [namespace, name, _], true) = (&words[..], is_plain) else { return None };
        Some(Self {
            namespace: (*namespace).into(),
            name: (*name).into(),
            overload: words.get(2).map(|it| (*it).into()),
        })
    }

    pub fn names(&self, schema: &Schema) -> bool {
        self.namespace == schema.namespace()
            && self.name == schema.name()
            && self.overload.as_ref().is_none_or(|own| own == schema.overload())
    }
}

pub enum Registered {
    /// The first function that begins after this offset.
    Below(usize),
    Named(String),
}

pub struct Registration {
    pub kind: VersionKind,
    pub operators: Vec<OperatorName>,
    pub function: Registered,
}

fn operators(list: Fragment) -> Vec<OperatorName> {
    let items = if list.code.starts_with(['[', '(']) { list.from(1).items() } else { vec![list] };
    items.iter().filter_map(|item| OperatorName::parse(item.text)).collect()
}

fn kind(registrar: &str, file: &SourceFile) -> Option<VersionKind> {
    let is_in = |folder: &str| file.path.split('/').any(|part| part == folder);
    Some(match registrar {
        "register_meta" => VersionKind::Meta,
        "register_fake" | "impl_abstract" => VersionKind::Fake,
        "register_lowering" => VersionKind::Lowering,
        _ if is_in("_inductor") => VersionKind::InductorDecomposition,
        _ if is_in("_refs") => VersionKind::Reference,
        // TorchScript has a table of its own, under the same name.
        _ if is_in("jit") => return None,
        _ => VersionKind::Decomposition,
    })
}

/// Each call of `name`, as the text before the name and that after the opening parenthesis.
fn calls<'t>(all: Fragment<'t>, name: &'t str) -> impl Iterator<Item = (&'t str, Fragment<'t>)> {
    all.code.match_indices(name).filter_map(move |(at, _)| {
        let (before, rest) = (&all.code[..at], all.from(at + name.len()));
        (!before.ends_with(is_word_char) && rest.code.starts_with('(')).then(|| (before, rest.from(1)))
    })
}

pub fn registrations(file: &SourceFile) -> Vec<Registration> {
    if !REGISTRARS.iter().any(|registrar| file.text.contains(registrar)) {
        return vec![];
    }
    let (scanned, mut found) = (Scanned::of(&file.text, Language::Python), vec![]);
    for registrar in REGISTRARS.into_iter().chain(REFERENCE_MAKERS) {
        for (before, rest) in calls(scanned.all(), registrar) {
            let (arguments, after) = (rest.items(), rest.from(rest.until_closed().code.len() + 1));
            let second = arguments.get(1).map(|it| it.code).filter(|it| !it.contains('='));
            let kind = kind(registrar, file);
            let function =
                match second.or_else(|| after.code.starts_with('(').then(|| after.from(1).until_closed().code)) {
                    // A second argument names another table.
                    _ if registrar == "register_decomposition" && second.is_some() => continue,
                    _ if before.trim_end_matches(|c| is_word_char(c) || c == '.').ends_with('@') => {
                        Registered::Below(before.len())
                    }
                    Some(name) => Registered::Named(name.trim().trim_end_matches(',').to_owned()),
                    None => continue,
                };
            let operators = match REFERENCE_MAKERS.contains(&registrar) {
                true => made_reference(&arguments, after),
                false => arguments.first().map(|first| operators(*first)).unwrap_or_default(),
            };
            found.extend(kind.map(|kind| Registration { kind, operators, function }));
        }
    }
    found
}

fn made_reference(arguments: &[Fragment], after: Fragment) -> Vec<OperatorName> {
    let named = arguments.iter().find_map(|it| it.code.strip_prefix("aten_op=")).map(str::to_owned);
    let own = || Some(format!("aten.{}", identifiers(after.code.split_once("def ")?.1).next()?));
    let is_registered = arguments.iter().all(|it| it.code != "should_register_decomposition=False");
    Vec::from_iter(named.or_else(own).filter(|_| is_registered).and_then(|name| OperatorName::parse(&name)))
}

/// Which of the shared decompositions Inductor applies.
#[derive(Default)]
pub struct Selection {
    chosen: Vec<OperatorName>,
    excluded: Vec<OperatorName>,
}

impl Selection {
    pub fn read(&mut self, file: &SourceFile) {
        let scanned = Scanned::of(&file.text, Language::Python);
        let lists = calls(scanned.all(), SELECTOR).filter_map(|(_, rest)| rest.items().first().copied());
        self.chosen.extend(lists.flat_map(operators));
        let exclusions = scanned.all().code.match_indices("\ndecomps_to_exclude").filter_map(|(at, _)| {
            let rest = scanned.all().from(at);
            Some(rest.from(rest.code.find("= [")? + 2))
        });
        self.excluded.extend(exclusions.flat_map(operators));
    }

    pub fn has(&self, schema: &Schema) -> bool {
        self.chosen.iter().any(|it| it.names(schema)) && !self.excluded.iter().any(|it| it.names(schema))
    }
}
