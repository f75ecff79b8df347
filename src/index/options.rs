//! Where the embedding model runs, and in which precision.

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Device {
    /// CUDA if it works and the index is not in int8, else the CPU
    Auto,
    Cpu,
    /// An NVIDIA GPU; it is an error if none can be used
    Cuda,
}

/// The numeric precision of the model. All the vectors of one index have the same.
#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// Faster on a CPU
    Int8,
    /// Required for CUDA, which computes its vectors in fp16
    Fp32,
}

impl std::fmt::Display for Precision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::Int8 { "int8" } else { "fp32" })
    }
}
