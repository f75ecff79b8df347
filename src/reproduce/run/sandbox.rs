//! Starts a build's Python where it can read only the system and itself, and write only to a scratch folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::base::error::{Error, Explain, Result};

const SYSTEM: [&str; 12] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/sys",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/passwd",
    "/etc/group",
    "/nix/store",
];
/// The only variables that a test inherits. Each is a list of folders.
const SEARCH_PATHS: [&str; 2] = ["PYTHONPATH", "LD_LIBRARY_PATH"];
const GPU_CHOICE: &str = "CUDA_VISIBLE_DEVICES";
const SETTINGS: [(&str, &str); 8] = [
    ("PATH", "/usr/bin:/bin"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("PYTHONUTF8", "1"),
    // A seed must give the same calls again.
    ("PYTHONHASHSEED", "0"),
    // Threads do not survive a fork.
    ("OMP_NUM_THREADS", "1"),
    ("OPENBLAS_NUM_THREADS", "1"),
    // Each arena would count against the limit on memory.
    ("MALLOC_ARENA_MAX", "2"),
    ("TF_CPP_MIN_LOG_LEVEL", "2"),
];
/// What bubblewrap says where AppArmor denies it a user namespace.
const APPARMOR_SIGNS: [&str; 2] = ["setting up uid map: Permission denied", "Failed RTM_NEWADDR"];
const APPARMOR_REMEDY: &str = "Ubuntu 24.04 allows it only with an AppArmor profile: run `sudo apt install apparmor-profiles && \
    sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && sudo systemctl reload apparmor`";
/// Prints the folders that Python needs. It also locates the modules in its arguments, without importing them,
/// because an editable install lies outside the search path.
const PRINT_FOLDERS: &str = "import sys
sys.path[:] = filter(None, sys.path)
import importlib.util, json, os, site
specs = [*filter(None, (importlib.util.find_spec(name.split('.')[0]) for name in sys.argv[1:]))]
homes = [home for spec in specs for home in spec.submodule_search_locations or []]
real = os.path.dirname(os.path.realpath(sys.executable))
folders = [sys.prefix, sys.base_prefix, real, *sys.path, *homes]
print(json.dumps([sys.executable, site.getuserbase(), folders, [spec.name for spec in specs if spec.origin]]))";

pub struct Build {
    pub python: PathBuf,
    /// Those of the wanted modules that it has.
    pub modules: Vec<String>,
    /// The files of the GPUs that it may use.
    pub devices: Vec<PathBuf>,
    user_base: PathBuf,
    repository: PathBuf,
    readable: Vec<PathBuf>,
    /// Why there is no sandbox.
    pub sandbox_problem: Option<String>,
    bubblewrap: PathBuf,
}

fn search_path(name: &str) -> Vec<PathBuf> {
    let value = std::env::var_os(name).unwrap_or_default();
    std::env::split_paths(&value).filter_map(|folder| std::path::absolute(folder).ok()).collect()
}

fn explain_failure(error: &str) -> String {
    let is_restricted = std::fs::read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
        .is_ok_and(|value| value.starts_with(b"1"));
    let is_apparmor =
        APPARMOR_SIGNS.iter().any(|sign| error.contains(sign)) || is_restricted && error.contains("namespace");
    let remedy =
        if is_apparmor { APPARMOR_REMEDY } else { "it needs a kernel and a container that allow user namespaces" };
    format!("bubblewrap does not work here ({error}); {remedy}")
}

impl Build {
    pub fn open(python: &Path, modules: &[String], repository: Option<&Path>) -> Result<Self> {
        let (failed, remedy) = (
            format!("cannot run {}", python.display()),
            "name the Python 3.9 or newer that has your build of the library",
        );
        let asked = Command::new(python).args(["-c", PRINT_FOLDERS]).args(modules).stdin(Stdio::null()).output();
        let (python, user_base, mut readable, modules): (PathBuf, PathBuf, Vec<PathBuf>, _) =
            serde_json::from_slice(&asked.explain(&failed, remedy)?.stdout)
                .map_err(|_| Error::new(format!("{failed}: it does not answer as Python does"), remedy))?;
        readable.extend(
            SYSTEM
                .map(PathBuf::from)
                .into_iter()
                .chain(search_path(SEARCH_PATHS[1]))
                .chain(repository.map(Path::to_owned)),
        );
        // Nothing can be mounted on a link, so one that lies in a readable folder needs only its target.
        readable.extend(readable.iter().filter_map(|path| path.canonicalize().ok()).collect::<Vec<_>>());
        readable.sort();
        readable.dedup_by(|inner, outer| inner.starts_with(&*outer));
        let bubblewrap = search_path("PATH").into_iter().map(|folder| folder.join("bwrap")).find(|path| path.is_file());
        let sandbox_problem = bubblewrap.is_none().then(|| "bubblewrap is not installed".to_owned());
        let mut build = Self {
            python,
            modules,
            devices: vec![],
            user_base,
            repository: repository.map(Path::to_owned).unwrap_or_default(),
            readable,
            sandbox_problem,
            bubblewrap: bubblewrap.unwrap_or_default(),
        };
        if build.sandbox_problem.is_none() {
            let scratch = scratch()?;
            let tried = build
                .command(scratch.path())
                .args(["-c", ""])
                .output()
                .explain("cannot run bubblewrap", "reinstall it")?;
            let error = crate::base::source::one_line(&String::from_utf8_lossy(&tried.stderr));
            build.sandbox_problem = (!tried.status.success()).then(|| explain_failure(&error));
        }
        Ok(build)
    }

    /// The command that starts Python, in the sandbox if there is one. The caller adds its arguments.
    pub fn command(&self, scratch: &Path) -> Command {
        let mut command = Command::new(if self.sandbox_problem.is_none() { &self.bubblewrap } else { &self.python });
        if self.sandbox_problem.is_none() {
            command.args(["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
            for path in &self.readable {
                command.arg("--ro-bind-try").args([path, path]);
            }
            // Python's locks and PyTorch's data loaders need shared memory. A tmpfs would escape the limit on memory.
            command.args(["--proc", "/proc", "--dev", "/dev", "--bind"]).arg(scratch).arg("/dev/shm");
            for device in &self.devices {
                command.arg("--dev-bind").args([device, device]);
            }
            command.arg("--bind").args([scratch, scratch]).arg("--chdir").arg(scratch);
            command.args(["/proc", "/dev", "/"].iter().flat_map(|mount| ["--remount-ro", mount])).arg(&self.python);
        }
        let inherited = SEARCH_PATHS.map(|name| (name, std::env::join_paths(search_path(name)).unwrap_or_default()));
        let homes = [
            ("HOME", scratch),
            ("TMPDIR", scratch),
            ("PYTHONUSERBASE", &self.user_base),
            ("TENSORGUARD_SOURCE", &self.repository),
        ]
        .map(|(name, path)| (name, OsString::from(path)));
        // Where there is no sandbox, only this keeps a build from the GPU.
        let chosen_gpus = if self.devices.is_empty() { Some(OsString::new()) } else { std::env::var_os(GPU_CHOICE) };
        command
            .env_clear()
            .envs(SETTINGS)
            .envs(inherited.into_iter().filter(|(_, value)| !value.is_empty()))
            .envs(homes)
            .envs(chosen_gpus.map(|value| (GPU_CHOICE, value)))
            .current_dir(scratch);
        command
    }
}

/// NVIDIA's device files, and AMD's.
pub fn gpu_devices() -> Result<Vec<PathBuf>> {
    let all: Vec<PathBuf> = Path::new("/dev").read_dir().into_iter().flatten().flatten().map(|it| it.path()).collect();
    let is_named = |path: &PathBuf, names: &[&str]| {
        names.iter().any(|it| path.to_string_lossy().starts_with(&format!("/dev/{it}")))
    };
    match all.iter().any(|path| is_named(path, &["nvidia", "kfd"])) {
        true => Ok(all.into_iter().filter(|path| is_named(path, &["nvidia", "kfd", "dri"])).collect()),
        false => Err(Error::new("--gpu was given, and this machine has no GPU", "leave it out, to run on the CPU")),
    }
}

pub fn scratch() -> Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("tensorguard-").tempdir().explain("cannot make a scratch folder", "set TMPDIR")
}
