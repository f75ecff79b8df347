//! Where records and their vectors are kept: Qdrant in this process, or a Qdrant server.

mod address;
mod copy;
mod folder;
mod interface;
#[cfg(test)]
mod loopback;
mod server;
#[cfg(test)]
mod tests;

pub use address::Address;
pub use copy::{Loaded, add_missing};
pub use interface::{Breadth, FORMAT_VERSION, Filter, Layout, Reader, StoreQuery, Visit, Writer};

pub use super::entry::Counts;
