//! Loads the CUDA and cuDNN libraries that pip installed, which are on no search path.

use std::path::{Path, PathBuf};

/// Each comes after those that it needs. `ort`'s own list fits only CUDA 13, with all of it in one folder.
const LIBRARIES: [&str; 8] = ["nvJitLink", "cudart", "cublasLt", "cublas", "nvrtc", "curand", "cufft", "cudnn"];

/// Whether the machine has an NVIDIA GPU with its driver, as Linux and WSL show it.
pub fn has_driver() -> bool {
    ["/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"].iter().any(|path| Path::new(path).exists())
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The libraries of the `nvidia` packages beside the `onnxruntime` package that holds `runtime`, in the order of loading.
fn beside(runtime: &Path) -> Vec<PathBuf> {
    let packages = runtime.ancestors().nth(3).into_iter().flat_map(|site| children(&site.join("nvidia")));
    let rank = |path: PathBuf| {
        let (name, _) = path.file_name()?.to_str()?.strip_prefix("lib")?.split_once(".so.")?;
        Some((LIBRARIES.iter().position(|known| *known == name)?, path))
    };
    let mut found: Vec<_> = packages.flat_map(|package| children(&package.join("lib"))).filter_map(rank).collect();
    found.sort();
    found.into_iter().map(|(_, path)| path).collect()
}

/// One that does not load is passed over, since the system may have its own.
pub fn preload(runtime: &Path) {
    for library in beside(runtime) {
        if let Err(error) = ort::util::preload_dylib(&library) {
            tracing::warn!("cannot load {}: {error}", library.display());
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_libraries_of_either_cuda_release_are_found_in_order() {
        let site = tempfile::tempdir().unwrap();
        let wanted = [
            "cu13/lib/libcudart.so.13",
            "cublas/lib/libcublasLt.so.12",
            "cublas/lib/libcublas.so.12",
            "cudnn/lib/libcudnn.so.9",
        ];
        let paths = wanted.map(|name| site.path().join("nvidia").join(name));
        for path in paths.iter().chain([&site.path().join("nvidia/nccl/lib/libnccl.so.2")]) {
            std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, "")).unwrap();
        }
        assert_eq!(super::beside(&site.path().join("onnxruntime/capi/libonnxruntime.so.1.24")), paths);
    }
}
