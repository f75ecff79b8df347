//! Reads the TOML files that users write.

use serde::de::DeserializeOwned;

/// A "did you mean" to append to a message, if `word` looks like a misspelling of one of `known`.
pub fn suggestion<'k>(word: &str, known: impl IntoIterator<Item = &'k str>) -> String {
    let similarity = |name: &&str| strsim::jaro_winkler(word, name);
    let nearest =
        known.into_iter().filter(|name| similarity(name) > 0.75).max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
    nearest.map_or(String::new(), |name| format!("; did you mean `{name}`?"))
}

pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let text = super::text::plain_text(bytes)?;
    toml::from_str(&text).map_err(|error| {
        let line =
            error.span().map_or(1, |span| text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1);
        // serde quotes the unknown name, and then the known ones.
        let mut names =
            error.message().split('`').skip(1).step_by(2).filter(|_| error.message().starts_with("unknown"));
        let hint = names.next().map(|word| suggestion(word, names)).unwrap_or_default();
        format!("line {line}: {}{hint}", error.message())
    })
}
