//! The command line: arguments in, text or JSON and an exit status out.

mod args;
mod doctor;
mod eval;
#[cfg(feature = "index")]
mod index;
mod model;
mod review;
mod target;

use std::io::Write;
use std::process::ExitCode;

use args::{Cli, Command, Format};
use clap::Parser;
use serde_json::{Value, json};

use crate::analysis::rules;
use crate::error::{Error, Explain, Result};
use crate::report::printable_line;

const CANNOT_RUN: u8 = 2;
/// The analysis recurses as deep as the code nests, through every call that it follows.
const STACK_BYTES: usize = 256 << 20;

/// A command's result in both formats.
struct Output {
    text: String,
    json: Value,
    status: u8,
}

impl Output {
    fn new(text: String, json: Value) -> Self {
        Self { text, json, status: 0 }
    }
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let cli = Cli::parse();
    start_log(cli.verbose);
    let work = move || {
        let _ = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global();
        execute(cli.command).and_then(|output| print(&output, cli.format))
    };
    let crashed = || {
        Error::new(
            "tensorguard failed on a fault of its own, and reviewed nothing",
            "report the message above; --exclude can leave out the file at fault",
        )
    };
    let worker = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work)
        .explain("cannot start a thread", "raise the memory limit");
    match worker.and_then(|worker| worker.join().unwrap_or_else(|_| Err(crashed()))) {
        Ok(status) => status.into(),
        Err(error) => {
            let _ = writeln!(
                std::io::stderr(),
                "error: {}\n  help: {}",
                printable_line(&error.cause),
                printable_line(&error.remedy)
            );
            CANNOT_RUN.into()
        }
    }
}

fn start_log(verbose: bool) {
    use tracing_subscriber::prelude::*;
    let level = if verbose { tracing::Level::DEBUG } else { tracing::Level::INFO };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .without_time()
        .with_target(false)
        .with_level(false);
    tracing_subscriber::registry()
        .with(lines)
        .with(tracing_subscriber::filter::Targets::new().with_target("tensorguard", level))
        .init();
}

fn execute(command: Command) -> Result<Output> {
    match command {
        Command::Scan(args) => review::scan(&args),
        Command::Audit(args) => review::audit(&args),
        #[cfg(feature = "index")]
        Command::Index(args) => index::run(&args),
        #[cfg(not(feature = "index"))]
        Command::Index(_) => Err(crate::index::not_built()),
        Command::Eval(command) => eval::run(&command),
        Command::Explain { rule } => explain(rule.as_deref()),
        Command::Doctor(args) => Ok(doctor::run(&args)),
    }
}

fn print(output: &Output, format: Format) -> Result<u8> {
    let mut out = anstream::stdout().lock();
    let written = match format {
        Format::Text => out.write_all(output.text.as_bytes()),
        Format::Json => std::io::stdout().write_all(format!("{:#}\n", output.json).as_bytes()),
    };
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(error).explain("cannot write the results", "check where the output goes")
        }
        _ => Ok(output.status),
    }
}

fn explain(id: Option<&str>) -> Result<Output> {
    let describe = |rule: &rules::Rule| json!({"rule": rule.id, "summary": rule.summary, "page": rule.page});
    let Some(id) = id else {
        let list = rules::ALL.iter().map(|rule| format!("{:20} {}\n", rule.id, rule.summary)).collect();
        return Ok(Output::new(list, json!({"rules": rules::ALL.map(describe).to_vec()})));
    };
    let unknown = || {
        Error::new(
            format!("there is no rule `{id}`"),
            format!("the rules are {}", rules::ALL.map(|rule| rule.id).join(", ")),
        )
    };
    let rule = rules::ALL.iter().find(|rule| rule.id == id).ok_or_else(unknown)?;
    Ok(Output::new(format!("{}: {}\n\n{}\n", rule.id, rule.summary, rule.page), describe(rule)))
}
