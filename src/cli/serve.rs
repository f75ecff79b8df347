//! `serve`.

use super::args;
use super::target::Place;
use crate::base::error::{Error, Result};
use crate::index::Retriever;
use crate::intake::desk::{Build, Checkout, Desk, Exploration};
use crate::report::Format;

pub fn run(args: &args::Serve, format: Format) -> Result<()> {
    let listener = crate::web::listen(args.port)?;
    crate::web::serve(listener, desk(&args.desk)?, format == Format::Json)
}

pub fn desk(args: &args::Desk) -> Result<Desk> {
    let data = args.data.clone().or_else(|| Some(dirs::data_dir()?.join("tensorguard")));
    let data = data.ok_or_else(|| Error::new("there is no data folder", "give one with --data"))?;
    let build = |library: &args::NamedLibrary| {
        let place = library.source.as_deref().map(|source| Place::of(Some(source))).transpose();
        let place =
            place.map_err(|error| Error::new(error.cause, "give --library the library's source, or leave it out"))?;
        let source = place.map(|place| place.tree().map(|tree| Checkout { tree, root: place.root })).transpose()?;
        Build::open(&library.name, &library.python, source)
    };
    let builds: Vec<Build> = args.library.iter().map(build).collect::<Result<_>>()?;
    if let Some(why) = builds.iter().find_map(Build::sandbox_problem) {
        tracing::warn!("no code will be run, and reports will be marked as not run, as {why}");
    }
    let exploration = Exploration { seconds: args.explore_seconds, operators: args.explore.clone() };
    Desk::open(&data, builds, &exploration, Retriever::optional(args.store.index.as_deref()))
}
