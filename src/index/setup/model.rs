//! The embedding model's files, checked against their hashes on every load.

use std::path::{Path, PathBuf};

use super::Fetch;
use crate::base::cache::{cache_folder, setting};
use crate::base::error::{Error, Result};
use crate::base::source::sha256_hex;
use crate::index::Precision;
use crate::index::blocking::outside_runtime;

pub const NAME: &str = "all-MiniLM-L6-v2";
const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
const FP32: (&str, &str) = ("onnx/model.onnx", "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e");
const INT8: (&str, &str) =
    ("onnx/model_quantized.onnx", "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1");
const FILES: [(&str, &str); 4] = [
    ("tokenizer.json", "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
    ("config.json", "7135149f7cffa1a573466c6e4d8423ed73b62fd2332c575bf738a0d033f70df7"),
    ("special_tokens_map.json", "b6d346be366a7d1d48332dbc9fdf3bf8960b5d879522b7799ddba59e76237ee3"),
    ("tokenizer_config.json", "9261e7d79b44c8195c1cada2b453e55b00aeb81e907a6664974b4d7776172ab3"),
];

pub fn folder() -> Result<PathBuf> {
    setting("TENSORGUARD_MODEL_DIR").map_or_else(|| Ok(cache_folder()?.join(NAME)), |folder| Ok(folder.into()))
}

/// Chooses int8, unless only the fp32 model is installed and downloads are not allowed.
pub fn default_precision() -> Precision {
    let has = |(name, _): (&str, &str)| folder().is_ok_and(|folder| folder.join(name).exists());
    let is_fixed = setting("TENSORGUARD_MODEL_DIR").or(setting("TENSORGUARD_OFFLINE")).is_some();
    if is_fixed && has(FP32) && !has(INT8) { Precision::Fp32 } else { Precision::Int8 }
}

/// Reads the weights, then each of `FILES`. A file that is missing or damaged is downloaded again.
pub fn read(precision: Precision, fetch: Fetch) -> Result<[Vec<u8>; 5]> {
    let weights = if precision == Precision::Int8 { INT8 } else { FP32 };
    let (folder, mut contents) = (folder()?, <[Vec<u8>; 5]>::default());
    for (content, (name, hash)) in contents.iter_mut().zip([weights].into_iter().chain(FILES)) {
        let path = folder.join(name);
        *content = match std::fs::read(&path).ok().filter(|bytes| sha256_hex(bytes) == hash) {
            Some(bytes) => bytes,
            None if setting("TENSORGUARD_MODEL_DIR").is_some() => {
                return Err(Error::new(
                    format!("{} is missing or has another hash", path.display()),
                    format!("copy it from {REPOSITORY}"),
                ));
            }
            None => fetch.permit("the embedding model").and_then(|()| download(&hub(), name, hash, &path))?,
        };
    }
    Ok(contents)
}

fn hub() -> String {
    std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into())
}

fn download(hub: &str, name: &str, hash: &str, path: &Path) -> Result<Vec<u8>> {
    let url = format!("{}/{REPOSITORY}/resolve/main/{name}", hub.trim_end_matches('/'));
    let remedy = "check the network, or set TENSORGUARD_MODEL_DIR to a copy of the model";
    outside_runtime(|| crate::base::cache::download(&url, hash, path, remedy))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_can_be_downloaded_from_inside_a_runtime() {
        let (server, folder) = (tiny_http::Server::http("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
        let (hub, path) = (format!("http://{}", server.server_addr()), folder.path().join("config.json"));
        std::thread::spawn(move || server.recv().unwrap().respond(tiny_http::Response::from_string("{}")));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { download(&hub, "config.json", &sha256_hex(b"{}"), &path) }).unwrap();
        assert_eq!(std::fs::read(path).unwrap(), b"{}");
    }
}
