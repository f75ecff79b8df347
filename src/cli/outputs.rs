//! Writes results to standard output and to files, each in its format.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::base::error::{Error, Explain, Result};
use crate::report::{Format, Report, printable_line};

pub const CANNOT_RUN: u8 = 2;

/// A command's result in both formats.
pub struct Output {
    pub text: String,
    pub json: Value,
    pub status: u8,
}

impl Output {
    pub fn new(text: String, json: Value) -> Self {
        Self { text, json, status: 0 }
    }

    pub fn print(self, format: Format) -> Result<u8> {
        let (format, content) =
            if format == Format::Json { (format, format!("{:#}\n", self.json)) } else { (Format::Text, self.text) };
        print(format, &content).map(|()| self.status)
    }
}

/// The result of a command that reviews code.
pub enum Outcome {
    Reviewed {
        report: Box<Report>,
        has_refused_fix: bool,
    },
    /// The prompts of a dry run.
    Prompts(Output),
}

/// A closed pipe, as after `| head`, is not an error.
pub fn print(format: Format, content: &str) -> Result<()> {
    let mut out: Box<dyn Write> =
        if format == Format::Text { Box::new(anstream::stdout().lock()) } else { Box::new(std::io::stdout()) };
    match out.write_all(content.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(error).explain("cannot write the results", "check where the output goes")
        }
        _ => Ok(()),
    }
}

pub fn write(format: Format, path: &Path, content: String) -> Result<()> {
    let content = if format == Format::Text { anstream::adapter::strip_str(&content).to_string() } else { content };
    std::fs::write(path, content)
        .explain(format_args!("cannot write {}", path.display()), "give --output a file in a folder that exists")
}

/// Fails if a format is asked for that the command does not have.
pub fn refuse(format: Format, files: &[(Format, PathBuf)], has: impl Fn(Format) -> bool, why: &str) -> Result<()> {
    let is_served = files.iter().map(|(format, _)| *format).chain([format]).all(has);
    if is_served { Ok(()) } else { Err(Error::new(why, "choose another format; every command has text and json")) }
}

pub fn deliver(
    format: Format,
    files: &[(Format, PathBuf)],
    inputs: &[&Option<PathBuf>],
    review: impl FnOnce() -> Result<Outcome>,
) -> Result<u8> {
    let inputs: Vec<PathBuf> = inputs.iter().filter_map(|input| input.as_ref()?.canonicalize().ok()).collect();
    if let Some((_, path)) = files.iter().find(|(_, path)| path.canonicalize().is_ok_and(|real| inputs.contains(&real)))
    {
        return Err(Error::new(
            format!("{} is both an input and an output", path.display()),
            "give --output another file",
        ));
    }
    let write_all = |render: &dyn Fn(Format) -> String| {
        files.iter().try_for_each(|(format, path)| write(*format, path, render(*format)))
    };
    // The files are emptied first, so that a bad path fails at once, and a failed run leaves no earlier result behind.
    let outcome = refuse(format, files, |format| format != Format::Csv, "csv is for history")
        .and_then(|()| write_all(&|_| String::new()))
        .and_then(|()| review())
        .and_then(|outcome| match outcome {
            Outcome::Prompts(output) => output.print(format),
            Outcome::Reviewed { report, has_refused_fix } => {
                write_all(&|format| report.render(format))?;
                print(format, &report.render(format))?;
                if ![Format::Text, Format::Json, Format::Github].contains(&format) {
                    report.review.notes.iter().for_each(|note| tracing::info!("note: {}", printable_line(note)));
                    let tally = if format == Format::Concise { report.tally() } else { String::new() };
                    tracing::info!("{tally}{}", report.verdict().trim_end());
                }
                Ok(if report.exit_status() == 0 && has_refused_fix { CANNOT_RUN } else { report.exit_status() })
            }
        });
    if let Err(error) = &outcome {
        let _ = write_all(&|format| format.failure(error));
        print(format, &format.failure(error))?;
    }
    // lintrunner reads the messages only of a command that succeeded.
    if format == Format::Lintrunner { Ok(0) } else { outcome }
}
