//! The built-in example fixes, which serve as precedents until an index is built.

use serde::Deserialize;

use super::record::Record;
use crate::base::finding::Precedent;

pub const TEXT: &str = include_str!("../../index/starter.toml");

#[derive(Deserialize)]
struct Starter {
    example: Vec<Example>,
}

#[derive(Deserialize)]
struct Example {
    path: String,
    subject: String,
    diff: String,
}

pub fn records() -> Vec<Record> {
    let starter: Starter =
        toml::from_str(TEXT).unwrap_or_else(|error| panic!("index/starter.toml is invalid: {error}"));
    let record = |Example { path, subject, diff }| Record {
        source: "example".into(),
        commit: None,
        time: None,
        path,
        subject,
        diff,
        checker_fix: true,
        checker_related: true,
        ..Record::default()
    };
    starter.example.into_iter().map(record).collect()
}

/// Examples for few-shot detection, for use when the index returns none.
pub fn fixed_examples(count: usize) -> Vec<Precedent> {
    records().into_iter().take(count).map(|record| record.into_precedent(0.0)).collect()
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use crate::base::finding::{Element, Property, Violation};

    fn assert_covers<T: ValueEnum + ToString>(key: &str) {
        let starter: toml::Table = toml::from_str(super::TEXT).unwrap();
        for variant in T::value_variants().iter().map(T::to_string) {
            let examples = starter["example"].as_array().unwrap();
            assert!(
                examples.iter().any(|example| example[key].as_str() == Some(&variant)),
                "no example has {key} = {variant}"
            );
        }
    }

    #[test]
    fn the_examples_cover_the_taxonomy() {
        assert_covers::<Violation>("violation");
        assert_covers::<Property>("property");
        assert_covers::<Element>("element");
    }
}
