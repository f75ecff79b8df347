//! Text to vectors, with all-MiniLM-L6-v2 on ONNX Runtime.

use fastembed::{InitOptionsUserDefined, Pooling, TextEmbedding, TokenizerFiles, UserDefinedEmbeddingModel};

use super::setup::{Fetch, model, runtime};
use crate::error::{Explain, Result};

pub const DIMENSIONS: usize = 384;
const MAX_TOKENS: usize = 256;
/// A batch is padded to its longest text, so small batches of like length waste least.
const BATCH: usize = 8;
const REMEDY: &str = "run `tensorguard doctor`";

pub struct Embedder(TextEmbedding);

impl Embedder {
    /// Sets up the runtime and the model if this is their first use.
    pub fn load() -> Result<Self> {
        let runtime = runtime::load(Fetch::IfMissing)?;
        let [onnx, tokenizer_file, config_file, special_tokens_map_file, tokenizer_config_file] =
            model::read(Fetch::IfMissing)?;
        let files = TokenizerFiles { tokenizer_file, config_file, special_tokens_map_file, tokenizer_config_file };
        let model = UserDefinedEmbeddingModel::new(onnx, files).with_pooling(Pooling::Mean);
        let options = InitOptionsUserDefined::new().with_max_length(MAX_TOKENS).with_environment(runtime.environment);
        TextEmbedding::try_new_from_user_defined(model, options)
            .map(Self)
            .explain("cannot load the embedding model", REMEDY)
    }

    pub fn embed(&mut self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let mut order: Vec<usize> = (0..texts.len()).collect();
        order.sort_by_key(|index| texts[*index].len());
        let mut vectors = vec![vec![]; texts.len()];
        for batch in order.chunks(BATCH) {
            let embedded = self.0.embed(batch.iter().map(|index| texts[*index].as_str()).collect::<Vec<_>>(), None);
            batch
                .iter()
                .zip(embedded.explain("embedding failed", REMEDY)?)
                .for_each(|(index, vector)| vectors[*index] = vector);
        }
        Ok(vectors)
    }
}
