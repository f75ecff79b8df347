//! Scratch repositories, and a way to run the program in them.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

pub const GUARD: &str = "  TORCH_CHECK(parts > 0, \"parts must be positive\");\n";

/// An operator that divides by an argument, with `guard` before the division.
pub fn operator(guard: &str) -> String {
    format!(
        "#include <ATen/ATen.h>\n\nint64_t part_size(const at::Tensor& self, int64_t parts) {{\n{guard}  return self.numel() / parts;\n}}\n\n\
         TORCH_LIBRARY(demo, m) {{\n  m.def(\"part_size\", part_size);\n}}\n"
    )
}

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {}{}", self.stdout, self.stderr))
    }

    pub fn findings(&self) -> Vec<Value> {
        self.json()["findings"].as_array().unwrap().clone()
    }

    /// Each finding as `rule confidence`.
    pub fn rules(&self) -> Vec<String> {
        self.findings()
            .iter()
            .map(|finding| format!("{} {}", text(&finding["rule"]), text(&finding["confidence"])))
            .collect()
    }

    #[track_caller]
    pub fn assert(&self, status: i32, says: &str) -> &Self {
        let output = format!("{}{}", self.stdout, self.stderr);
        assert!(
            self.status == status && output.contains(says) && !output.contains("panicked"),
            "exit {}:\n{output}",
            self.status
        );
        self
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}"))
}

/// The program, with none of the user's settings. All tests share one download of the model.
pub fn program(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tensorguard"));
    command.current_dir(folder).env("TENSORGUARD_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    for name in [
        "OPENAI_BASE_URL",
        "OPENAI_API_KEY",
        "AZURE_OPENAI_API_KEY",
        "AZURE_OPENAI_ENDPOINT",
        "GIT_INDEX_FILE",
        "GIT_DIR",
        "CLICOLOR_FORCE",
        "GITHUB_EVENT_PATH",
        "GITHUB_BASE_REF",
        "GITHUB_REF",
        "GITHUB_SHA",
        "CI_COMMIT_SHA",
        "CI_COMMIT_BEFORE_SHA",
        "CI_MERGE_REQUEST_DIFF_BASE_SHA",
        "CI_MERGE_REQUEST_TARGET_BRANCH_SHA",
        "PRE_COMMIT_FROM_REF",
    ] {
        command.env_remove(name);
    }
    command
}

pub fn run(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { status: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// Downloads the model and the runtime once, before tests race for them.
pub fn set_up_retrieval() {
    static DONE: std::sync::Once = std::sync::Once::new();
    if cfg!(feature = "index") {
        DONE.call_once(|| {
            run(program(Path::new(PROJECT)).args(["doctor", "--setup"])).assert(0, "hashes checked");
        });
    }
}

pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn folder() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn repo() -> Self {
        let scratch = Self::folder();
        scratch.git("init -q -b main");
        scratch
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn git(&self, arguments: &str) -> String {
        let mut git = Command::new("git");
        git.current_dir(self.root())
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env_remove("GIT_INDEX_FILE")
            .env_remove("GIT_DIR");
        let done =
            run(git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]).args(arguments.split(' ')));
        assert_eq!(done.status, 0, "git {arguments}: {}", done.stderr);
        done.stdout
    }

    /// Commits everything, and gives the commit's id.
    pub fn commit(&self, message: &str) -> String {
        self.git("add -A");
        self.write(".git/message", message).git("commit -q --allow-empty -F .git/message");
        self.git("rev-parse HEAD").trim().to_owned()
    }

    pub fn run(&self, arguments: &str) -> Run {
        run(program(self.root()).args(arguments.split(' ')))
    }

    /// `scan` or `audit`, as JSON and without precedents.
    pub fn review(&self, arguments: &str) -> Run {
        self.run(&format!("{arguments} --no-precedents --format json"))
    }
}
