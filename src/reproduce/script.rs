//! Runs the programs of `scripts` with a build's Python.

use std::process::Stdio;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::reproduce::message::abbreviate;
use crate::reproduce::run::{Runner, scratch};

const PACKAGE: &str = "tensorguard_scripts";

macro_rules! scripts {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("scripts/", $name, ".py")))),+] };
}

pub const SCRIPTS: [(&str, &str); 16] = scripts![
    "__init__",
    "compare",
    "compiled",
    "compiler",
    "exercise",
    "identity",
    "large",
    "loader",
    "op_infos",
    "outputs",
    "process",
    "record",
    "trial",
    "valid",
    "values",
    "variation"
];

/// What the script `name` prints, or why it failed.
pub fn output(runner: &Runner, name: &str, request: &Value) -> Result<Vec<u8>, String> {
    let scratch = scratch().map_err(|error| error.one_line())?;
    let run = || {
        let package = scratch.path().join(PACKAGE);
        std::fs::create_dir(&package)?;
        SCRIPTS.iter().try_for_each(|(name, text)| std::fs::write(package.join(format!("{name}.py")), text))?;
        std::fs::write(scratch.path().join("request.json"), request.to_string())?;
        runner.command(scratch.path()).args(["-m", &format!("{PACKAGE}.{name}")]).stdin(Stdio::null()).output()
    };
    let done = run().map_err(|error| format!("the build's Python could not be run: {error}"))?;
    match (done.status.success(), done.stderr.is_empty()) {
        (true, _) => Ok(done.stdout),
        (false, true) => Err(format!("the build's Python ended with {}", done.status)),
        (false, false) => Err(abbreviate(&String::from_utf8_lossy(&done.stderr))),
    }
}

/// A line that a crash cut short is left out.
pub fn replies<T: DeserializeOwned>(output: &[u8]) -> Vec<T> {
    output.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
}
