//! Runs the programs of `scripts` with a build's Python.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::reproduce::message::abbreviate;
use crate::reproduce::run::{Runner, SCRIPTS};

const MAX_UNTRUSTED_BYTES: u64 = 8 << 20;

fn start(runner: &Runner, name: &str, request: &Value) -> Result<(Child, tempfile::TempDir), String> {
    let (mut command, scratch) = runner.script(name).map_err(|error| error.one_line())?;
    std::fs::write(scratch.path().join("request.json"), request.to_string()).map_err(cannot_run)?;
    let process = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    Ok((process.map_err(cannot_run)?, scratch))
}

fn cannot_run(error: std::io::Error) -> String {
    format!("the build's Python could not be run: {error}")
}

/// Gives `take` each line that the script `name` prints. The error says why the script failed.
pub fn stream(runner: &Runner, name: &str, request: &Value, take: &mut dyn FnMut(&[u8])) -> Result<(), String> {
    let (mut process, _scratch) = start(runner, name, request)?;
    for line in process.stdout.take().into_iter().flat_map(|output| BufReader::new(output).split(b'\n')) {
        take(&line.map_err(cannot_run)?);
    }
    finish(process)
}

fn finish(process: Child) -> Result<(), String> {
    let done = process.wait_with_output().map_err(cannot_run)?;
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

/// Like `output`, for a script that runs untrusted code. It is ended once it has taken `time`, or printed too much.
pub fn output_within(runner: &Runner, name: &str, request: &Value, time: Duration) -> Result<Vec<u8>, String> {
    let (mut process, _scratch) = start(runner, name, request)?;
    let ((sender, receiver), stream) = (std::sync::mpsc::channel(), process.stdout.take());
    std::thread::spawn(move || {
        let mut output = vec![];
        stream?.take(MAX_UNTRUSTED_BYTES).read_to_end(&mut output).ok()?;
        sender.send(output).ok()
    });
    let output = receiver.recv_timeout(time);
    let _ = process.kill();
    match (output, finish(process)) {
        (Err(_), _) => Err(format!("it took more than {} s", time.as_secs())),
        (Ok(output), Err(why)) if output.is_empty() => Err(why),
        (Ok(output), _) => Ok(output),
    }
}

/// Bytes that change whenever one of `modules` is built again, or the scripts change.
pub fn identity(runner: &Runner, modules: &[String]) -> Result<Vec<u8>, String> {
    Ok([output(runner, "identity", &json!({"modules": modules}))?, format!("{SCRIPTS:?}").into()].concat())
}

/// A line that a crash cut short is left out.
pub fn replies<T: DeserializeOwned>(output: &[u8]) -> Vec<T> {
    output.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
}
