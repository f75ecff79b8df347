//! Runs the programs of `scripts` with a build's Python.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::reproduce::message::abbreviate;
use crate::reproduce::run::{Runner, SCRIPTS};

/// Gives `take` each line that the script `name` prints. The error says why the script failed.
pub fn stream(runner: &Runner, name: &str, request: &Value, take: &mut dyn FnMut(&[u8])) -> Result<(), String> {
    let (mut command, scratch) = runner.script(name).map_err(|error| error.one_line())?;
    let mut run = || {
        std::fs::write(scratch.path().join("request.json"), request.to_string())?;
        let mut process = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        for line in process.stdout.take().into_iter().flat_map(|output| BufReader::new(output).split(b'\n')) {
            take(&line?);
        }
        process.wait_with_output()
    };
    let done = run().map_err(|error| format!("the build's Python could not be run: {error}"))?;
    match (done.status.success(), done.stderr.is_empty()) {
        (true, _) => Ok(()),
        (false, true) => Err(format!("the build's Python ended with {}", done.status)),
        (false, false) => Err(abbreviate(&String::from_utf8_lossy(&done.stderr))),
    }
}

/// What the script `name` prints, or why it failed.
pub fn output(runner: &Runner, name: &str, request: &Value) -> Result<Vec<u8>, String> {
    let mut output = vec![];
    stream(runner, name, request, &mut |line| output.extend([line, b"\n"].concat())).map(|()| output)
}

/// Bytes that change whenever one of `modules` is built again, or the scripts change.
pub fn identity(runner: &Runner, modules: &[String]) -> Result<Vec<u8>, String> {
    Ok([output(runner, "identity", &json!({"modules": modules}))?, format!("{SCRIPTS:?}").into()].concat())
}

/// A line that a crash cut short is left out.
pub fn replies<T: DeserializeOwned>(output: &[u8]) -> Vec<T> {
    output.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
}
