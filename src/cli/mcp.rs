//! `mcp`.

use super::args;
use super::target::Place;
use crate::base::error::{Error, Result};
use crate::index::Retriever;
use crate::mcp::{Project, serve};

pub fn run(args::Mcp { repo, store, python, imports }: args::Mcp) -> Result<()> {
    let bare = || Error::new("mcp needs a work tree, and this clone is bare", "give --repo a checkout");
    let root = Place::of(repo.as_deref())?.root.ok_or_else(bare)?;
    serve(Project { root, retriever: Retriever::new(store.index.as_deref()), python, imports })
}
