//! Embeds text as unit vectors, with all-MiniLM-L6-v2 on ONNX Runtime.

use fastembed::{InitOptionsUserDefined, Pooling, TextEmbedding, TokenizerFiles, UserDefinedEmbeddingModel};
use ort::ep::{CUDA, ExecutionProvider};

use super::setup::{Fetch, cuda, half_precision, model, runtime};
use super::{Device, Precision};
use crate::base::error::{Error, Explain, Result};

pub const DIMENSIONS: usize = 384;
/// A change's most informative lines come first, so reading more tokens than this does not improve retrieval.
pub const MAX_TOKENS: usize = 96;
/// A batch is padded to its longest text, so on a CPU small batches of similar length waste the least work.
const CPU_BATCH: usize = 8;
const CUDA_BATCH: usize = 512;
/// While one session uses the GPU, the others tokenise. Each takes about a gigabyte of its memory.
const MAX_CUDA_SESSIONS: usize = 4;
/// Each session holds a copy of the model. On a machine with more cores than this, each session gets several threads.
const MAX_CPU_SESSIONS: usize = 16;
const REMEDY: &str = "run `tensorguard doctor`";
const CUDA_REMEDY: &str = "install `onnxruntime-gpu[cuda,cudnn]` in place of onnxruntime in the active Python environment, or name its library in ORT_DYLIB_PATH; or pass --device cpu";

pub struct Embedder {
    model: TextEmbedding,
    pub precision: Precision,
    pub on_cuda: bool,
    /// How many texts go through the model at once.
    pub batch: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Engine {
    Cpu(Precision),
    /// The fp32 model, computed in fp16. A CPU does this slowly, and only in tests.
    Half {
        on_cuda: bool,
    },
}

fn cores() -> usize {
    rayon::current_num_threads()
}

impl Embedder {
    /// Loads one embedder, for queries. On first use, this installs the runtime and the model.
    pub fn load(precision: Precision) -> Result<Self> {
        Ok(Self::sessions(Engine::Cpu(precision), 1, 1)?.remove(0))
    }

    /// Loads enough embedders to keep the device busy.
    pub fn pool(device: Device, precision: Option<Precision>) -> Result<Vec<Self>> {
        let has_gpu = device != Device::Cpu && cuda::has_driver();
        match device {
            Device::Cuda => return Self::on_cuda(precision),
            Device::Auto if has_gpu || has_cuda()? => match Self::on_cuda(precision) {
                Ok(pool) => return Ok(pool),
                Err(error) => tracing::warn!("using the CPU, since {}", error.one_line()),
            },
            Device::Auto => tracing::info!("using the CPU, since no NVIDIA GPU was found"),
            Device::Cpu => {}
        }
        // A GPU that does not work yet must be able to extend the index later.
        let precision = precision.unwrap_or_else(|| if has_gpu { Precision::Fp32 } else { model::default_precision() });
        let threads = cores().div_ceil(MAX_CPU_SESSIONS);
        Self::sessions(Engine::Cpu(precision), cores() / threads, threads)
    }

    fn on_cuda(precision: Option<Precision>) -> Result<Vec<Self>> {
        if precision == Some(Precision::Int8) {
            return Err(Error::new(
                "the index is in int8, which CUDA does not run",
                "build a new index in fp32, or pass --device cpu",
            ));
        }
        let library = runtime::load(Fetch::IfMissing)?.library;
        if !has_cuda()? {
            return Err(Error::new(
                format!("cannot use CUDA: {} was built without it", library.display()),
                CUDA_REMEDY,
            ));
        }
        cuda::preload(&library);
        Self::sessions(Engine::Half { on_cuda: true }, cores().clamp(2, MAX_CUDA_SESSIONS), 1)
    }

    fn sessions(engine: Engine, count: usize, threads: usize) -> Result<Vec<Self>> {
        let runtime = runtime::load(Fetch::IfMissing)?;
        let (precision, on_cuda) = match engine {
            Engine::Cpu(precision) => (precision, false),
            Engine::Half { on_cuda } => (Precision::Fp32, on_cuda),
        };
        let [mut onnx, tokenizer_file, config_file, special_tokens_map_file, tokenizer_config_file] =
            model::read(precision, Fetch::IfMissing)?;
        if let Engine::Half { .. } = engine {
            onnx =
                half_precision::halved(&onnx).ok_or_else(|| Error::new("cannot convert the model to fp16", REMEDY))?;
        }
        let files = TokenizerFiles { tokenizer_file, config_file, special_tokens_map_file, tokenizer_config_file };
        let model = UserDefinedEmbeddingModel::new(onnx, files).with_pooling(Pooling::Mean);
        let options = InitOptionsUserDefined::new()
            .with_max_length(MAX_TOKENS)
            .with_environment(runtime.environment)
            .with_intra_threads(threads)
            // By default, the runtime would silently fall back to the CPU.
            .with_execution_providers(Vec::from_iter(on_cuda.then(|| CUDA::default().build().error_on_failure())));
        let (failed, remedy, batch) = match (on_cuda, precision) {
            (true, _) => ("cannot use CUDA", CUDA_REMEDY, CUDA_BATCH),
            (false, Precision::Fp32) => ("cannot load the embedding model", REMEDY, CPU_BATCH),
            // In int8, a text's vector would depend on the others in its batch.
            (false, Precision::Int8) => ("cannot load the embedding model", REMEDY, 1),
        };
        let session = |model| {
            let model = TextEmbedding::try_new_from_user_defined(model, options.clone()).explain(failed, remedy)?;
            Ok(Self { model, precision, on_cuda, batch })
        };
        std::iter::repeat_n(model, count).map(session).collect()
    }

    pub fn embed(&mut self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let run = |batch: &[&str]| self.model.embed(batch, Some(batch.len())).map_err(|error| error.to_string());
        in_batches(texts, &mut self.batch, run).explain("embedding failed", REMEDY)
    }
}

fn has_cuda() -> Result<bool> {
    runtime::load(Fetch::IfMissing).map(|_| CUDA::is_available().unwrap_or(false))
}

/// Runs each distinct text once, in batches of similar length. The batch size is halved when memory runs out.
fn in_batches<T: Clone>(
    texts: &[String],
    batch: &mut usize,
    mut run: impl FnMut(&[&str]) -> std::result::Result<Vec<T>, String>,
) -> std::result::Result<Vec<T>, String> {
    let mut distinct: Vec<&str> = texts.iter().map(String::as_str).collect();
    distinct.sort_unstable_by_key(|text| (text.len(), *text));
    distinct.dedup();
    let mut results = Vec::with_capacity(distinct.len());
    while let Some(next) = distinct[results.len()..].chunks(*batch).next() {
        let is_out_of_memory =
            |error: &str| ["alloc", "out of memory"].iter().any(|sign| error.to_lowercase().contains(sign));
        match run(next) {
            Ok(done) => results.extend(done),
            Err(error) if next.len() > 1 && is_out_of_memory(&error) => {
                *batch = next.len() / 2;
                tracing::info!("memory ran out; going on in batches of {batch}");
            }
            Err(error) => return Err(error),
        }
    }
    let position = |text: &String| distinct.partition_point(|other| (other.len(), *other) < (text.len(), text));
    Ok(texts.iter().map(|text| results[position(text)].clone()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "it downloads the fp32 model"]
    fn fp16_finds_the_neighbours_that_fp32_finds() {
        let texts: Vec<String> = crate::index::starter::records().iter().map(crate::index::words::text).collect();
        let [whole, half] = [Engine::Cpu(Precision::Fp32), Engine::Half { on_cuda: false }]
            .map(|engine| Embedder::sessions(engine, 1, 1).unwrap()[0].embed(&texts).unwrap());
        let cosine = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        let nearest = |query: &[f32], stored: &[Vec<f32>]| {
            let mut order = Vec::from_iter(0..stored.len());
            order.sort_by(|a, b| cosine(query, &stored[*b]).total_cmp(&cosine(query, &stored[*a])));
            order[..10].to_vec()
        };
        assert!(whole != half && whole.iter().zip(&half).all(|(a, b)| cosine(a, b) > 0.9995));
        let shared =
            |query: &Vec<f32>| nearest(query, &half).iter().filter(|it| nearest(query, &whole).contains(it)).count();
        assert!(whole.iter().map(shared).sum::<usize>() * 100 >= 95 * 10 * texts.len());
    }

    #[test]
    fn batches_shrink_to_the_memory_and_hold_each_text_once() {
        let texts = ["ccc", "a", "bb", "a", "dddd", "eeeee"].map(str::to_owned);
        let (mut batch, mut seen) = (512, vec![]);
        let lengths = super::in_batches(&texts, &mut batch, |batch| {
            if batch.len() > 2 {
                return Err("Failed to allocate memory for requested buffer".into());
            }
            seen.push(batch.join(" "));
            Ok(batch.iter().map(|text| text.len()).collect())
        });
        assert_eq!((lengths.unwrap(), batch), (vec![3, 1, 2, 1, 4, 5], 2));
        assert_eq!(seen, ["a bb", "ccc dddd", "eeeee"]);
        for error in ["CUDA failure 2: out of memory", "bad graph"] {
            assert_eq!(super::in_batches::<()>(&texts, &mut 4, |_| Err(error.into())), Err(error.into()));
        }
    }
}
