//! Reads the TOML files that users write.

use serde::de::DeserializeOwned;

/// The one of `known` that `word` may be a slip for, as a question to add to a message.
pub fn suggestion<'k>(word: &str, known: impl IntoIterator<Item = &'k str>) -> String {
    let likeness = |name: &&str| strsim::jaro_winkler(word, name);
    let nearest =
        known.into_iter().filter(|name| likeness(name) > 0.75).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    nearest.map_or(String::new(), |name| format!("; did you mean `{name}`?"))
}

pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let text = crate::base::source::plain_text(bytes)?;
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
