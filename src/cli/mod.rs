//! The command line: arguments in, text or JSON and an exit status out.

mod args;
mod doctor;
mod eval;
mod fix;
mod history;
#[cfg(feature = "index")]
mod index;
mod judge;
mod mcp;
mod model;
mod outputs;
mod probe;
mod reproduce;
mod review;
mod serve;
mod target;

use std::io::Write;
use std::process::ExitCode;

use args::{Cli, Command};
use clap::{CommandFactory, Parser};
use outputs::{CANNOT_RUN, Output};
use serde_json::json;

use crate::base::error::{Error, Explain, Result};
use crate::base::runtime::STACK_BYTES;
use crate::report::{Format, printable_line};
use crate::workspace::Workspace;

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let cli = Cli::parse();
    start_log(cli.verbose);
    let work = move || {
        let _ = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global();
        execute(cli.command, cli.format)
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

fn execute(command: Command, format: Format) -> Result<u8> {
    let output = match command {
        Command::Scan(args) => {
            return outputs::deliver(
                format,
                &args.review.output,
                &[&args.diff, &args.review.config, &args.review.baseline],
                || review::scan(&args),
            );
        }
        Command::Audit(args) => {
            return outputs::deliver(
                format,
                &args.review.output,
                &[&args.review.config, &args.review.baseline],
                || review::audit(&args),
            );
        }
        Command::Check(args) => {
            return outputs::deliver(
                format,
                &args.review.output,
                &[&args.review.config, &args.review.baseline],
                || review::check(&args, format),
            );
        }
        Command::Reproduce(args) => {
            return outputs::deliver(format, &args.output, &[&args.findings, &args.report], || {
                reproduce::run(&args, format)
            });
        }
        Command::Probe(args) => return outputs::deliver(format, &args.output, &[], || probe::run(&args, format)),
        Command::History(args) => return history::history(&args, format),
        _ if ![Format::Text, Format::Json].contains(&format) => {
            return Err(Error::new("this command does not have that format", "use --format text or json"));
        }
        #[cfg(feature = "index")]
        Command::Index(args) => index::run(&args)?,
        #[cfg(not(feature = "index"))]
        Command::Index(_) => return Err(crate::index::not_built()),
        Command::Judge(args) => judge::run(&args)?,
        Command::Origin(args) => history::origin(&args)?,
        Command::Eval(command) => eval::run(&command)?,
        Command::Explain(args) => {
            let repository = || Ok(Workspace::default().snapshot(target::Place::of(args.repo.as_deref())?.tree()?));
            let (text, json) = crate::report::explanation::render(args.name.as_deref(), repository)?;
            Output::new(text, json)
        }
        Command::Mcp(args) => return mcp::run(args).map(|()| 0),
        Command::Lsp { .. } => return crate::lsp::serve().map(|()| 0),
        Command::Serve(args) => return serve::run(&args, format).map(|()| 0),
        Command::Doctor(args) => doctor::run(&args),
        Command::Completions { shell } => {
            let mut script = vec![];
            clap_complete::generate(shell, &mut Cli::command(), "tensorguard", &mut script);
            let script = String::from_utf8_lossy(&script).into_owned();
            Output::new(script.clone(), json!({"script": script}))
        }
    };
    output.print(format)
}
