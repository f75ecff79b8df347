//! Runs tests on a build, and says how each ended.

mod package;
mod sandbox;

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

pub use package::SCRIPTS;
use sandbox::{Build, scratch};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::operator::Library;
use crate::base::error::{Error, Explain, Result};

const IMPORT_TIME: Duration = Duration::from_secs(300);
/// How long the harness gets to report on a test that it had to stop.
const GRACE: Duration = Duration::from_secs(10);
/// Each takes up to a gigabyte of the GPU's memory, and the driver starts only a few in a second.
const MAX_GPU_JOBS: usize = 8;
const MAX_REPLY_BYTES: u64 = 4 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Signal,
    #[serde(alias = "device_error")]
    InternalAssert,
    FailedAssertion,
    CleanError,
    Broken,
    /// Broken before the test itself began.
    #[serde(rename(serialize = "broken"))]
    Unprepared,
    Timeout,
    OverLimit,
    Passed,
}

impl Outcome {
    pub fn is_broken(self) -> bool {
        matches!(self, Self::Broken | Self::Unprepared)
    }

    pub fn is_crash(self) -> bool {
        matches!(self, Self::Signal | Self::InternalAssert)
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct RunResult {
    pub outcome: Outcome,
    pub message: String,
}

#[derive(Clone)]
pub struct Limits {
    pub seconds: u32,
    pub memory_mib: u32,
}

pub struct Runner {
    build: Build,
    limits: Limits,
    /// Modules that every test needs loaded.
    imports: Vec<String>,
    /// Workers that are reused for generated tests. Any other test could tamper with its worker, so it gets a new one.
    idle: Mutex<Vec<(Library, Worker)>>,
}

struct Worker {
    process: Child,
    replies: Receiver<Vec<RunResult>>,
    _scratch: tempfile::TempDir,
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Runner {
    pub fn new(python: &Path, limits: Limits, imports: &[String], repository: Option<&Path>) -> Result<Self> {
        let modules = [imports, &Library::ALL.map(|library| library.module().to_owned())].concat();
        Ok(Self {
            build: Build::open(python, &modules, repository)?,
            limits,
            imports: imports.to_vec(),
            idle: Mutex::default(),
        })
    }

    /// Why there is no sandbox, if there is none.
    pub fn sandbox_problem(&self) -> Option<&str> {
        self.build.sandbox_problem.as_deref()
    }

    /// The modules that every test needs loaded.
    pub fn imports(&self) -> &[String] {
        &self.imports
    }

    /// One for `probe`, which sets its own limits.
    pub fn for_probing(python: &Path, imports: &[String], repository: Option<&Path>, on_gpu: bool) -> Result<Self> {
        Self::new(python, Limits { seconds: 0, memory_mib: 0 }, imports, repository)?.with_gpu(on_gpu)
    }

    /// With `on_gpu`, the sandbox has the machine's GPUs.
    pub fn with_gpu(mut self, on_gpu: bool) -> Result<Self> {
        self.build.devices = if on_gpu { sandbox::gpu_devices()? } else { vec![] };
        Ok(self)
    }

    pub fn on_gpu(&self) -> bool {
        !self.build.devices.is_empty()
    }

    /// How many processes should make calls at once.
    pub fn jobs(&self) -> usize {
        rayon::current_num_threads().min(if self.on_gpu() { MAX_GPU_JOBS } else { usize::MAX })
    }

    pub fn python(&self) -> &Path {
        &self.build.python
    }

    /// Whether the build has one of the libraries, or of the imports.
    pub fn has(&self, module: &str) -> bool {
        self.build.modules.iter().any(|own| own == module)
    }

    /// The command that runs the script `name` in the sandbox, and the only folder that it can write to.
    pub fn script(&self, name: &str) -> Result<(Command, tempfile::TempDir)> {
        let scratch = scratch()?;
        package::unpack(scratch.path()).explain("cannot write to a scratch folder", "set TMPDIR")?;
        let mut command = self.build.command(scratch.path());
        command.args(["-m", &format!("{}.{name}", package::PACKAGE)]);
        Ok((command, scratch))
    }

    fn start(&self, library: Option<Library>, is_needed: bool) -> Result<Worker> {
        let ((mut command, scratch), python) = (self.script("harness")?, self.build.python.display());
        let modules: Vec<&str> =
            library.map(Library::module).into_iter().chain(self.imports.iter().map(String::as_str)).collect();
        command.args(&modules).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().explain(format_args!("cannot run {python}"), "check --python")?;
        let ((sender, replies), output) = (sync_channel(1), process.stdout.take());
        std::thread::spawn(move || -> Option<()> {
            let mut output = BufReader::new(output?);
            loop {
                let mut line = vec![];
                output.by_ref().take(MAX_REPLY_BYTES).read_until(b'\n', &mut line).ok()?;
                sender.send(serde_json::from_slice::<Vec<RunResult>>(&line).ok()?).ok()?;
            }
        });
        let worker = Worker { process, replies, _scratch: scratch };
        match worker.replies.recv_timeout(IMPORT_TIME).ok().and_then(|mut reply| reply.pop()) {
            Some(RunResult { outcome: Outcome::Passed, .. }) => Ok(worker),
            Some(_) if !is_needed && library.is_some() => self.start(None, false),
            failure => Err(Error::new(
                format!(
                    "{python} cannot import {}: {}",
                    modules.join(", "),
                    failure.map_or("it died or hung".into(), |it| it.message)
                ),
                "name a Python that has your build of the library; PYTHONPATH and LD_LIBRARY_PATH are passed on",
            )),
        }
    }

    /// Runs `jobs` in one process, until one passes or ends the process. There is at least one result.
    fn run(&self, worker: &mut Worker, jobs: &[Value]) -> std::result::Result<Vec<RunResult>, RunResult> {
        let Limits { seconds, memory_mib } = self.limits;
        let request = json!({"jobs": jobs, "seconds": seconds, "memory": u64::from(memory_mib) << 20});
        let sent =
            worker.process.stdin.as_mut().and_then(|input| input.write_all(format!("{request}\n").as_bytes()).ok());
        let reply = sent.and_then(|()| worker.replies.recv_timeout(Duration::from_secs(seconds.into()) + GRACE).ok());
        let lost = || RunResult { outcome: Outcome::Broken, message: "it stopped the process that watched it".into() };
        reply.filter(|results| (1..=jobs.len()).contains(&results.len())).ok_or_else(lost)
    }

    /// Like `run`, for generated code, which may share a worker.
    pub fn run_trusted(&self, library: Library, jobs: &[Value]) -> Result<Vec<RunResult>> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = idle().extract_if(.., |(own, _)| *own == library).next();
        let mut worker = kept.map_or_else(|| self.start(Some(library), true), |(_, worker)| Ok(worker))?;
        Ok(self.run(&mut worker, jobs).inspect(|_| idle().push((library, worker))).unwrap_or_else(|lost| vec![lost]))
    }

    /// Runs one job in a sandbox of its own.
    pub fn run_untrusted(&self, library: Option<Library>, job: Value) -> Result<RunResult> {
        Ok(self
            .run(&mut self.start(library, false)?, &[job])
            .map_or_else(|lost| lost, |mut results| results.swap_remove(0)))
    }
}
