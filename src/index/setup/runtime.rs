//! ONNX Runtime, which is loaded when first needed so that nothing is downloaded at build time.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use super::Fetch;
use crate::base::cache::{cache_folder, create, setting};
use crate::base::error::{Error, Explain, Result};

const WHEEL: &str = "onnxruntime>=1.24,<2";
const FIND_PACKAGE: &str =
    "import importlib.util as u; print(u.find_spec('onnxruntime').submodule_search_locations[0])";
const REMEDY: &str = "install ONNX Runtime 1.24 or newer and set ORT_DYLIB_PATH to its library";

#[derive(Clone)]
pub struct Runtime {
    pub library: PathBuf,
    pub found_in: &'static str,
    pub environment: ort::environment::Environment,
}

static LOADED: OnceLock<Runtime> = OnceLock::new();

pub fn load(fetch: Fetch) -> Result<Runtime> {
    if let Some(runtime) = LOADED.get() {
        return Ok(runtime.clone());
    }
    let installed = cache_folder()?.join("runtime");
    let in_cache = || library_in(&installed.join("onnxruntime"));
    let found = attempt("ORT_DYLIB_PATH", setting("ORT_DYLIB_PATH").map(PathBuf::from))
        .or_else(|| attempt("the system", Some(format!("{DLL_PREFIX}onnxruntime{DLL_SUFFIX}").into())))
        .or_else(|| attempt("the Python environment", in_python()))
        .or_else(|| attempt("the cache", in_cache()));
    let runtime = match found {
        Some(runtime) => runtime,
        None => {
            fetch.permit("ONNX Runtime")?;
            install(&installed)?;
            attempt("the cache", in_cache())
                .ok_or_else(|| Error::new("the ONNX Runtime that pip installed does not load", REMEDY))?
        }
    };
    Ok(LOADED.get_or_init(|| runtime).clone())
}

fn attempt(found_in: &'static str, library: Option<PathBuf>) -> Option<Runtime> {
    let library = library?;
    let builder = ort::init_from(&library).map_err(|error| error.to_string());
    match builder.and_then(|builder| builder.with_telemetry(false).build().map_err(|error| error.to_string())) {
        Ok(environment) => Some(Runtime { library, found_in, environment }),
        Err(_) if found_in == "the system" => None,
        Err(error) => {
            tracing::warn!("the ONNX Runtime from {found_in} does not load: {error}");
            None
        }
    }
}

/// The library within an installed `onnxruntime` package.
fn library_in(package: &Path) -> Option<PathBuf> {
    let is_library = |path: &PathBuf| {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or("");
        name.starts_with(&format!("{DLL_PREFIX}onnxruntime.")) && name.contains(DLL_SUFFIX)
    };
    std::fs::read_dir(package.join("capi")).ok()?.flatten().map(|entry| entry.path()).find(is_library)
}

/// The Python of the environment that a wheel put this program in, whether or not that is active, and then the usual ones.
fn pythons() -> impl Iterator<Item = PathBuf> {
    let beside = std::env::current_exe().ok().map(|own| own.with_file_name(format!("python{EXE_SUFFIX}")));
    beside.filter(|path| path.is_file()).into_iter().chain(["python3", "python"].map(PathBuf::from))
}

/// The output of the first Python with which `arguments` succeed, or else of the first that runs.
fn python(arguments: &[&str]) -> std::io::Result<std::process::Output> {
    // Python imports from its working folder, so it must not run in the repository under review.
    let (empty, mut first) = (tempfile::tempdir()?, Err(std::io::ErrorKind::NotFound.into()));
    for program in pythons() {
        match Command::new(program).args(arguments).current_dir(empty.path()).stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => return Ok(output),
            failure => first = first.or(failure),
        }
    }
    first
}

fn in_python() -> Option<PathBuf> {
    let output = python(&["-c", FIND_PACKAGE]).ok().filter(|output| output.status.success())?;
    library_in(Path::new(String::from_utf8(output.stdout).ok()?.trim()))
}

fn install(destination: &Path) -> Result<()> {
    let (cache, failed) = (cache_folder()?, "cannot install ONNX Runtime with pip");
    create(&cache)?;
    let staging = tempfile::tempdir_in(&cache).explain(failed, REMEDY)?;
    tracing::info!("installing {WHEEL} into {}", destination.display());
    let target = staging.path().to_string_lossy();
    let arguments = [
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--only-binary=:all:",
        "--retries=1",
        "--target",
        &target,
        WHEEL,
    ];
    let output = python(&arguments).explain(format_args!("{failed}: Python does not run"), REMEDY)?;
    if !output.status.success() {
        let log = String::from_utf8_lossy(&output.stderr);
        return Err(Error::new(
            format!("{failed}: {}", log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it failed")),
            REMEDY,
        ));
    }
    // An existing folder either holds a library that does not load, or was just installed by another run.
    let _ = std::fs::remove_dir_all(destination);
    std::fs::rename(staging.path(), destination)
        .or_else(|error| if destination.exists() { Ok(()) } else { Err(error) })
        .explain(failed, REMEDY)
}
