//! Compares what a reporter says with each operator, by their MiniLM embeddings.

use super::words::pieces;
use crate::intake::model::Model;

/// Without the embedding model, nothing is embedded, and words alone decide.
#[derive(Default)]
pub struct Meaning {
    #[cfg(feature = "index")]
    embedder: std::sync::OnceLock<Option<std::sync::Mutex<crate::index::embed::Embedder>>>,
}

impl Meaning {
    #[cfg(feature = "index")]
    fn embed(&self, text: String) -> Option<Vec<f32>> {
        let load = || crate::index::embed::Embedder::load(crate::index::setup::model::default_precision());
        let warn = |error: &crate::base::error::Error| {
            tracing::warn!("descriptions are matched by words alone, since {}", error.one_line())
        };
        let embedder = self.embedder.get_or_init(|| load().inspect_err(warn).ok().map(std::sync::Mutex::new));
        embedder.as_ref()?.lock().ok()?.embed(&[text]).ok()?.pop()
    }

    #[cfg(not(feature = "index"))]
    fn embed(&self, _text: String) -> Option<Vec<f32>> {
        None
    }

    /// This may download the embedding model, so it is work for the background.
    pub fn embed_operators(&self, model: &Model) {
        let texts =
            model.data.operators.iter().map(|it| format!("{}. {}", pieces(it.short_name()).join(" "), it.summary));
        if let Some(vectors) = texts.map(|text| self.embed(text)).collect() {
            model.vectors.get_or_init(|| vectors);
        }
    }

    /// The cosine of `text` with each operator.
    pub fn similarities(&self, model: &Model, text: &str) -> Option<Vec<f32>> {
        let (vectors, query) = (model.vectors.get()?, self.embed(pieces(text).join(" "))?);
        Some(vectors.iter().map(|vector| vector.iter().zip(&query).map(|(a, b)| a * b).sum()).collect())
    }
}
