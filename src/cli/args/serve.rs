//! The flags of `serve`, and of `eval intake`.

use std::path::PathBuf;

use clap::Args;

use super::Store;
use crate::eval::halves::Halves;

#[derive(Clone)]
pub struct NamedLibrary {
    pub name: String,
    pub source: Option<PathBuf>,
    pub python: PathBuf,
}

fn named_library(text: &str) -> Result<NamedLibrary, &'static str> {
    let parts = text.split_once('=').map(|(name, paths)| (name, paths.rsplit_once(',').unwrap_or(("", paths))));
    let (name, (source, python)) = parts
        .filter(|(_, (_, python))| !python.is_empty())
        .ok_or("write it as in PyTorch=src/pytorch,venv/bin/python")?;
    Ok(NamedLibrary {
        name: name.to_owned(),
        source: (!source.is_empty()).then(|| source.into()),
        python: python.into(),
    })
}

#[derive(Args)]
pub struct Desk {
    /// The folder for the database of libraries, conversations and reports [default: tensorguard in your data folder]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// A library to take reports on: its name, its source if you have it, and the Python that has it; may be repeated
    #[arg(long, value_name = "NAME=SOURCE,PYTHON", value_parser = named_library)]
    pub library: Vec<NamedLibrary>,
    /// Explore only this operator; may be repeated [default: all]
    #[arg(long, value_name = "OPERATOR", requires = "library")]
    pub explore: Vec<String>,
    /// The longest that each library is explored, once for each build
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
    pub explore_seconds: u32,
    #[command(flatten)]
    pub store: Store,
}

#[derive(Args)]
pub struct Serve {
    /// The port on 127.0.0.1; 0 takes a free one
    #[arg(long, value_name = "N", default_value_t = 8750)]
    pub port: u16,
    #[command(flatten)]
    pub desk: Desk,
}

#[derive(Args)]
pub struct Intake {
    /// The conversations, as JSON lines [default: the built-in manifest]
    pub manifest: Option<PathBuf>,
    /// Which half to replay; the sealed one shows totals only
    #[arg(long, value_enum, default_value_t = Halves::Both)]
    pub half: Halves,
    #[command(flatten)]
    pub desk: Desk,
}
