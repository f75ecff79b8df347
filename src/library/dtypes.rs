//! PyTorch's dtypes as numbers, in the order of promotion, so that the prover can reason about them.

use std::ops::{BitOr, RangeInclusive};

use crate::logic::{Id, Terms};
use crate::syntax::ir::unqualified;

/// The name of each in C++, and then its names in Python.
const NAMES: [&[&str]; 13] = [
    &["Bool", "bool"],
    &["Byte", "uint8"],
    &["Char", "int8"],
    &["Short", "int16", "short"],
    &["Int", "int32", "int"],
    &["Long", "int64", "long"],
    &["Half", "float16", "half"],
    &["BFloat16", "bfloat16"],
    &["Float", "float32", "float"],
    &["Double", "float64", "double"],
    &["ComplexHalf", "complex32", "chalf"],
    &["ComplexFloat", "complex64", "cfloat"],
    &["ComplexDouble", "complex128", "cdouble"],
];
/// The dtype that an integer is promoted to by an operator such as `sin`.
pub const DEFAULT: i64 = 8;
/// It stands for every dtype that has no number of its own.
pub const OTHER: i64 = NAMES.len() as i64;

/// The number of a constant such as `at::kFloat`, `ScalarType::Float` or `torch.float32`.
pub fn number(constant: &str) -> Option<i64> {
    let name = unqualified(constant);
    let found = match constant.strip_suffix(name) {
        Some("torch.") => NAMES.iter().position(|names| names[1..].contains(&name)),
        Some(scope) if scope.ends_with("ScalarType::") => NAMES.iter().position(|names| names[0] == name),
        _ => NAMES.iter().position(|names| name.strip_prefix('k') == Some(names[0])),
    };
    found.map(|position| position as i64)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Dtypes(u16);

impl Dtypes {
    pub const BOOL: Self = Self::between(0, 0);
    pub const INTEGER: Self = Self::between(1, 5);
    pub const FLOATING: Self = Self::between(6, 9);
    pub const COMPLEX: Self = Self::between(10, 12);
    pub const INDEX: Self = Self::between(4, 5);
    pub const CLASSES: [Self; 4] = [Self::BOOL, Self::INTEGER, Self::FLOATING, Self::COMPLEX];
    const REDUCED: Self = Self::between(6, 7);
    const FULL: Self = Self::between(8, 9);

    const fn between(first: i64, last: i64) -> Self {
        Self((2 << last) - (1 << first))
    }

    /// Those of all the numbers, `OTHER` included, that pass `test`.
    pub fn with(mut test: impl FnMut(i64) -> bool) -> Self {
        Self((0..=OTHER).filter(|number| test(*number)).map(|number| 1 << number).sum())
    }

    pub fn class(name: &str) -> Option<Self> {
        Some(match name {
            "bool" => Self::BOOL,
            "integer" => Self::INTEGER,
            "floating" => Self::FLOATING,
            "reduced" => Self::REDUCED,
            "complex" => Self::COMPLEX,
            _ => return None,
        })
    }

    /// Those that an `AT_DISPATCH_*` macro accepts beside its first arguments, if its name tells.
    pub fn dispatched_by(name: &str) -> Option<Self> {
        let words = name.strip_prefix("AT_DISPATCH_")?.trim_end_matches(|c: char| c.is_ascii_digit());
        let group = |words: &str| match words.trim_end_matches("_TYPES") {
            "ALL" => Some(Self::INTEGER | Self::FULL),
            "FLOATING" => Some(Self::FULL),
            "REDUCED_FLOATING" | "HALF" => Some(Self::REDUCED),
            "COMPLEX" => Some(Self::COMPLEX),
            "INTEGRAL" => Some(Self::INTEGER),
            "INDEX" => Some(Self::INDEX),
            _ => None,
        };
        words.trim_end_matches("_AND").split("_AND_").try_fold(Self::default(), |all, words| Some(all | group(words)?))
    }

    pub fn has(self, number: i64) -> bool {
        (0..=OTHER).contains(&number) && self.0 >> number & 1 == 1
    }

    pub fn includes(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn complement(self) -> Self {
        Self::with(|number| !self.has(number))
    }

    pub fn python_names(self) -> Vec<String> {
        (0..).zip(NAMES).filter(|(number, _)| self.has(*number)).map(|(_, it)| format!("torch.{}", it[1])).collect()
    }

    fn runs(self) -> impl Iterator<Item = RangeInclusive<i64>> {
        let firsts = (0..=OTHER).filter(move |number| self.has(*number) && !self.has(number - 1));
        firsts.map(move |first| first..=(first..).take_while(|number| self.has(*number)).last().unwrap_or(first))
    }

    /// The formula that `dtype` is one of them.
    pub fn holding(self, terms: &mut Terms, dtype: Id) -> Id {
        let within = |run: RangeInclusive<i64>| {
            let last = terms.int(*run.end());
            let bounds = [terms.at_least(dtype, *run.start()), terms.le(dtype, last)];
            terms.and(&bounds)
        };
        let runs: Vec<Id> = self.runs().map(within).collect();
        terms.or(&runs)
    }
}

impl BitOr for Dtypes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The greatest of `dtypes`. It has the class, though not always the width, that promotion gives.
pub fn promoted(terms: &mut Terms, dtypes: &[Id]) -> Option<Id> {
    dtypes.iter().copied().reduce(|a, b| {
        let is_greater = terms.le(b, a);
        terms.ite(is_greater, a, b)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dispatch_macro_is_read_by_its_name() {
        let names = |name| Dtypes::dispatched_by(name).map(|dtypes| dtypes.python_names().join(" "));
        assert_eq!(names("AT_DISPATCH_FLOATING_TYPES_AND2").unwrap(), "torch.float32 torch.float64");
        assert_eq!(names("AT_DISPATCH_INDEX_TYPES").unwrap(), "torch.int32 torch.int64");
        let all = Dtypes::dispatched_by("AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND3").unwrap();
        assert!(all.includes(Dtypes::INTEGER | Dtypes::COMPLEX) && !all.includes(Dtypes::BOOL));
        assert_eq!(names("AT_DISPATCH_QINT_TYPES"), None);
    }

    #[test]
    fn both_languages_name_one_dtype() {
        assert_eq!(["at::kLong", "ScalarType::Long", "torch.long"].map(number), [Some(5); 3]);
        assert_eq!(["Reduction::Long", "np.int64", "kCPU"].map(number), [None; 3]);
    }
}
