//! Flags that several commands have.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::report::Format;

/// Parses a value of `--output`.
pub fn output(text: &str) -> Result<(Format, PathBuf), String> {
    let (format, file) =
        text.split_once('=').filter(|(_, file)| !file.is_empty()).ok_or("write it as in sarif=results.sarif")?;
    Ok((
        Format::from_str(format, false).map_err(|_| format!("`{format}` is not one of --format's values"))?,
        file.into(),
    ))
}

#[derive(Args)]
pub struct Store {
    /// The index: a folder, or a Qdrant server's URL [default: in the user's cache]
    #[arg(long, global = true, value_name = "DIR|URL")]
    pub index: Option<String>,
}
