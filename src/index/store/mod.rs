//! Where records and their vectors are kept: Qdrant in this process, or a Qdrant server.

mod embedded;
#[cfg(test)]
mod loopback;
mod server;

use std::fmt;
use std::path::PathBuf;

use uuid::Uuid;

use super::record::Record;
use crate::error::Result;

pub const FORMAT_VERSION: u32 = 1;
const PAGE: usize = 256;
const VECTOR: &str = "dense";

#[derive(Default)]
pub struct Filter {
    pub fixes_only: bool,
    pub one_for_each_commit: bool,
    pub except_commit: Option<String>,
    pub before: Option<i64>,
}

impl Filter {
    /// The payload fields that must be true.
    fn flags(&self) -> impl Iterator<Item = &'static str> {
        [("checker_fix", self.fixes_only), ("first_of_commit", self.one_for_each_commit)]
            .into_iter()
            .filter(|flag| flag.1)
            .map(|flag| flag.0)
    }
}

pub trait Store {
    /// The records are on disk when this returns.
    fn add(&self, records: Vec<(Record, Vec<f32>)>) -> Result<()>;
    /// Those of `ids` that the store has.
    fn known(&self, ids: &[Uuid]) -> Result<Vec<Uuid>>;
    /// The nearest records with their cosine, best first.
    fn search(&self, vector: Vec<f32>, filter: &Filter, top: usize) -> Result<Vec<(Record, f32)>>;
    fn count(&self, filter: &Filter) -> Result<usize>;
    fn for_each(&self, filter: &Filter, visit: &mut dyn FnMut(Record)) -> Result<()>;
}

pub enum Address {
    Folder(PathBuf),
    Server(String),
}

impl Address {
    pub fn of(text: Option<&str>) -> Result<Self> {
        Ok(match text {
            Some(url) if url.starts_with("http://") || url.starts_with("https://") => Self::Server(url.to_owned()),
            Some(folder) => Self::Folder(folder.into()),
            None => Self::Folder(crate::cache::cache_folder()?.join("index")),
        })
    }

    /// The index, if one was built here.
    pub fn open(&self) -> Result<Option<Box<dyn Store>>> {
        Ok(match self {
            Self::Folder(folder) => embedded::Embedded::open(folder)?.map(|store| Box::new(store) as Box<dyn Store>),
            Self::Server(url) => server::Server::open(url)?.map(|store| Box::new(store) as Box<dyn Store>),
        })
    }

    /// The index, made empty first if there is none.
    pub fn create(&self) -> Result<Box<dyn Store>> {
        Ok(match self {
            Self::Folder(folder) => Box::new(embedded::Embedded::create(folder)?),
            Self::Server(url) => Box::new(server::Server::create(url)?),
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Server(url) => url.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::index::embed::DIMENSIONS;

    fn point(commit: &str, path: &str, axis: usize) -> (Record, Vec<f32>) {
        let mut vector = vec![0.01; DIMENSIONS];
        vector[axis] = 1.0;
        let (checker_fix, first_of_commit) = (axis != 1, path == "a.cc");
        let (source, subject, diff) = ("r".into(), "s".into(), "+x".into());
        (
            Record {
                source,
                commit: Some(commit.into()),
                time: Some(7),
                path: path.into(),
                subject,
                diff,
                checker_fix,
                first_of_commit,
            },
            vector,
        )
    }

    fn behaves_as_a_store(address: &Address) {
        assert!(address.open().unwrap().is_none());
        let points = vec![point("c1", "a.cc", 0), point("c1", "b.cc", 1), point("c2", "a.cc", 2)];
        for _ in 0..2 {
            address.create().unwrap().add(points.clone()).unwrap();
        }
        let store = address.open().unwrap().unwrap();
        assert_eq!(store.count(&Filter::default()).unwrap(), 3);
        assert_eq!(store.count(&Filter { one_for_each_commit: true, ..Filter::default() }).unwrap(), 2);
        assert_eq!(store.known(&[points[1].0.id(), point("c3", "a.cc", 0).0.id()]).unwrap(), [points[1].0.id()]);
        let mut fixes = vec![];
        store
            .for_each(&Filter { fixes_only: true, ..Filter::default() }, &mut |record| fixes.push(record.path))
            .unwrap();
        assert_eq!(fixes, ["a.cc", "a.cc"]);
        let nearest = |filter: Filter| {
            let found = store.search(points[1].1.clone(), &filter, 5).unwrap();
            found
                .into_iter()
                .map(|(record, _)| format!("{}:{}", record.commit.unwrap(), record.path))
                .collect::<Vec<_>>()
        };
        assert_eq!(nearest(Filter::default())[0], "c1:b.cc");
        assert_eq!([7, 8].map(|time| nearest(Filter { before: Some(time), ..Filter::default() }).len()), [0, 3]);
        assert_eq!(
            nearest(Filter { fixes_only: true, except_commit: Some("c1".into()), ..Filter::default() }),
            ["c2:a.cc"]
        );
    }

    #[test]
    fn the_embedded_store() {
        behaves_as_a_store(&Address::Folder(tempfile::tempdir().unwrap().path().join("index")));
    }

    #[test]
    fn the_server_store() {
        behaves_as_a_store(&Address::Server(loopback::serve()));
    }
}
