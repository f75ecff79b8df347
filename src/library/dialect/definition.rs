//! One dialect, put together from its file and those that it extends.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::contracts::Contracts;
use super::own::OwnCheck;
use super::patterns::Patterns;
use super::schema::{DialectFile, Failure, FixTemplate, Names, Prelude, RegistrySource};
use crate::base::source::{Language, identifiers};
use crate::logic::{Kind, Type};

/// No file is written in these three. They are for reading an operator's versions, to compare them.
pub const EAGER: &str = "pytorch-eager";
pub const COMPILED: &str = "pytorch-compiled";
pub const XLA_KERNELS: &str = "tensorflow-compiled";

/// The first of each language is the fallback, and an earlier one wins a tie.
pub(super) const FILES: [(&str, Language, &str); 14] = [
    ("cpp", Language::Cpp, include_str!("cpp.toml")),
    ("cuda", Language::Cpp, include_str!("cuda.toml")),
    ("pytorch", Language::Cpp, include_str!("pytorch.toml")),
    ("executorch", Language::Cpp, include_str!("executorch.toml")),
    ("tensorflow", Language::Cpp, include_str!("tensorflow.toml")),
    ("tflite", Language::Cpp, include_str!("tflite.toml")),
    ("xla", Language::Cpp, include_str!("xla.toml")),
    ("python", Language::Python, include_str!("python.toml")),
    ("jax", Language::Python, include_str!("jax.toml")),
    ("pytorch-python", Language::Python, include_str!("pytorch-python.toml")),
    ("tensorflow-python", Language::Python, include_str!("tensorflow-python.toml")),
    (EAGER, Language::Cpp, include_str!("pytorch-eager.toml")),
    (COMPILED, Language::Python, include_str!("pytorch-compiled.toml")),
    (XLA_KERNELS, Language::Cpp, include_str!("tensorflow-compiled.toml")),
];

#[derive(Debug)]
pub struct Dialect {
    pub name: &'static str,
    pub language: Language,
    pub public_is_entry: bool,
    pub inline_axes: i64,
    pub limits_rank: bool,
    pub throws: bool,
    /// A tensor may have any strides, and lie on any device.
    pub strided: bool,
    /// Its operators are called by a program that was traced in advance, which fixed their lists.
    pub traced: bool,
    pub modelled_files: Vec<String>,
    types: FxHashMap<String, Kind>,
    type_suffixes: Vec<(String, Kind)>,
    optional_types: Patterns,
    list_types: Patterns,
    pub dtypes: BTreeMap<String, String>,
    pub constants: BTreeMap<String, i64>,
    pub names: Names,
    /// Guards and free functions.
    pub functions: Contracts,
    pub methods: Contracts,
    pub fields: Contracts,
    pub results: Contracts,
    pub templates: BTreeMap<String, String>,
    pub preludes: Vec<Prelude>,
    pub registries: Vec<RegistrySource>,
    pub fixes: Vec<FixTemplate>,
}

pub(super) fn position(name: &str) -> usize {
    FILES.iter().position(|(known, ..)| *known == name).unwrap_or_else(|| panic!("no dialect is named `{name}`"))
}

pub(super) fn read(index: usize) -> DialectFile {
    let (name, _, text) = FILES[index];
    toml::from_str(text).unwrap_or_else(|error| panic!("the built-in dialect `{name}` is invalid: {error}"))
}

impl Dialect {
    /// The built-in dialect at `index` of `FILES`, with a project's own checks added.
    pub(super) fn load(index: usize, own_checks: &[(Failure, OwnCheck)]) -> Self {
        let mut dialect = Self::empty(index);
        dialect.absorb(read(index));
        for (failure, check) in own_checks {
            dialect.functions.add(&check.signature, &check.condition, Some(*failure));
        }
        dialect
    }

    fn empty(index: usize) -> Self {
        Self {
            name: FILES[index].0,
            language: FILES[index].1,
            public_is_entry: false,
            inline_axes: 0,
            limits_rank: false,
            throws: true,
            strided: false,
            traced: false,
            modelled_files: vec![],
            types: FxHashMap::default(),
            type_suffixes: vec![],
            optional_types: Patterns::default(),
            list_types: Patterns::default(),
            dtypes: BTreeMap::new(),
            constants: BTreeMap::new(),
            names: Names::default(),
            functions: Contracts::default(),
            methods: Contracts::default(),
            fields: Contracts::default(),
            results: Contracts::default(),
            templates: BTreeMap::new(),
            preludes: vec![],
            registries: vec![],
            fixes: vec![],
        }
    }

    fn absorb(&mut self, file: DialectFile) {
        if let Some(base) = &file.extends {
            self.absorb(read(position(base)));
        }
        self.public_is_entry = file.public_is_entry.unwrap_or(self.public_is_entry);
        self.inline_axes = file.inline_axes.unwrap_or(self.inline_axes);
        self.limits_rank = file.limits_rank.unwrap_or(self.limits_rank);
        self.strided = file.strided.unwrap_or(self.strided);
        self.traced = file.traced.unwrap_or(self.traced);
        self.throws = file.throws.unwrap_or(self.throws);
        for (kind, names) in file.types {
            for name in names {
                match name.strip_prefix('*') {
                    Some(suffix) => self.type_suffixes.push((suffix.to_owned(), kind)),
                    None => drop(self.types.insert(name, kind)),
                }
            }
        }
        self.optional_types.extend(file.optional_types);
        self.list_types.extend(file.list_types);
        self.modelled_files.extend(file.modelled_files);
        self.dtypes.extend(file.dtypes);
        self.constants.extend(file.constants);
        self.names.extend(file.names);
        for (failure, guards) in &file.guards {
            guards.iter().for_each(|(signature, body)| self.functions.add(signature, body, Some(*failure)));
        }
        for (contracts, table) in [
            (&mut self.functions, &file.functions),
            (&mut self.methods, &file.methods),
            (&mut self.fields, &file.fields),
            (&mut self.results, &file.results),
        ] {
            table.iter().for_each(|(signature, body)| contracts.add(signature, body, None));
        }
        self.templates.extend(file.templates);
        self.preludes.extend(file.preludes);
        self.registries.extend(file.registries);
        self.fixes.splice(0..0, file.fixes);
    }

    /// Whether the dialect says what a function, method or field of this name does.
    pub fn has_contract(&self, name: &str) -> bool {
        [&self.functions, &self.methods, &self.fields].iter().any(|contracts| contracts.names(name))
            || self.names.inert.has(name)
    }

    /// A name without the words that say which backend it is for.
    pub fn without_backend(&self, name: &str) -> String {
        name.split('_').filter(|word| !self.names.backends.has(word)).collect::<Vec<_>>().join("_")
    }

    /// Whether `ty` is an integer of 32 bits.
    pub fn is_narrow(&self, ty: &str) -> bool {
        !ty.contains(['*', '<', '[']) && identifiers(ty).last().is_some_and(|word| self.names.narrow_types.has(word))
    }

    pub fn is_wide(&self, ty: &str) -> bool {
        !ty.contains(['*', '<', '[']) && identifiers(ty).any(|word| self.names.wide_types.has(word))
    }

    pub fn is_context(&self, ty: &str) -> bool {
        ty.strip_suffix('*').is_some_and(|pointee| self.names.contexts.has(pointee))
    }

    /// The context of a kernel that is running or being constructed.
    pub fn is_any_context(&self, ty: &str) -> bool {
        self.is_context(ty) || ty.strip_suffix('*').is_some_and(|pointee| self.names.setup_contexts.has(pointee))
    }

    /// Classifies a type as it is written in the source.
    pub fn type_of(&self, written: &str) -> Type {
        let python = self.language == Language::Python;
        let (outer, arguments) = written.split_once(['<', '[']).unwrap_or((written, ""));
        let name = identifiers(outer).filter(|word| !["const", "volatile", "None"].contains(word)).last().unwrap_or("");
        let inner = || {
            self.type_of(
                arguments.rsplit_once(['>', ']']).map_or(arguments, |(inner, _)| inner).split(',').next().unwrap_or(""),
            )
        };
        if self.optional_types.has(name) && !arguments.is_empty() {
            return Type { optional: true, ..inner() };
        }
        let list_of = |element: Kind| match element {
            Kind::Integer | Kind::Unsigned => Kind::Integers,
            Kind::Tensor => Kind::Tensors,
            _ => Kind::List,
        };
        let is_union = python && written.split('|').filter(|part| part.trim() != "None").count() > 1;
        let by_suffix = || self.type_suffixes.iter().find(|(suffix, _)| name.ends_with(suffix)).map(|(_, kind)| kind);
        let kind = match self.types.get(name).or_else(by_suffix) {
            _ if is_union => Kind::Untyped,
            // A tuple of fixed length is a record, not a list.
            _ if python && name.eq_ignore_ascii_case("tuple") && !arguments.contains("...") => Kind::Other,
            _ if self.list_types.has(name) => list_of(inner().kind),
            Some(Kind::Integer | Kind::Unsigned | Kind::Real | Kind::Truth) if written.contains(['*', '[']) => {
                Kind::Other
            }
            Some(Kind::Integer) if outer.contains("unsigned") => Kind::Unsigned,
            Some(kind) => *kind,
            None if python && name.is_empty() => Kind::Untyped,
            None => Kind::Other,
        };
        Type {
            kind,
            optional: python && (written.ends_with("| None") || written.starts_with("None |"))
                || self.optional_types.has(name),
        }
    }
}
