//! The libraries of a server, and the background work that makes their models.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Instant;

use serde_json::{Value, json};

use super::shelf::{EXAMPLE_ID, Progress, Shelved};
use super::store::{Store, StoredLibrary};
use super::upload::{Upload, id_of};
use super::worker::Worker;
use crate::base::error::{Error, Result};
use crate::intake::build::{Build, Exploration};
use crate::intake::language::Meaning;
use crate::intake::model::Model;
use crate::intake::model::data::ExecutionData;
use crate::reproduce::Library;

const EXAMPLE: &str = include_str!("example.json");

pub struct Libraries {
    pub meaning: Meaning,
    store: Arc<Store>,
    shelf: RwLock<Vec<Arc<Shelved>>>,
    /// Exploring takes minutes, so quicker work does not wait for it.
    quick: Worker,
    slow: Worker,
}

impl Libraries {
    /// The stored libraries can be used when this returns. The others follow in the background.
    pub fn open(store: Arc<Store>, builds: Vec<Build>, exploration: &Exploration) -> Result<Arc<Self>> {
        let mut stored = store.libraries()?;
        let (quick, slow) = (Worker::start()?, Worker::start()?);
        let libraries = Arc::new(Self { meaning: Meaning::default(), store, shelf: RwLock::default(), quick, slow });
        let mut example = Shelved::new(EXAMPLE_ID, "PyTorch (example)", None);
        example.is_listed = builds.is_empty();
        libraries.shelve_stored(example, EXAMPLE)?;
        for build in builds {
            let (id, key) = (id_of(&build.name)?, build.key(exploration)?);
            let earlier = stored.extract_if(.., |it| it.id == id && it.key.is_some()).next();
            if stored.iter().any(|upload| upload.id == id) {
                return Err(taken(&build.name));
            }
            let (mut shelved, build) = (Shelved::new(&id, &build.name, None), Arc::new(build));
            shelved.build = Some(build.clone());
            let is_current = earlier.as_ref().is_some_and(|it| it.key.as_ref() == Some(&key));
            let shelved = match earlier {
                Some(earlier) => libraries.shelve_stored(shelved, &earlier.data)?,
                None => libraries.shelve(shelved)?,
            };
            (!is_current).then(|| libraries.explore(shelved, build, exploration.clone(), key));
        }
        for StoredLibrary { id, name, icon, data, .. } in stored {
            libraries.shelve_stored(Shelved::new(&id, &name, icon), &data)?;
        }
        Ok(libraries)
    }

    fn all(&self) -> Vec<Arc<Shelved>> {
        self.shelf.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn get(&self, id: &str) -> Option<Arc<Shelved>> {
        self.all().into_iter().find(|shelved| shelved.id == id)
    }

    /// An uploaded library runs on a build of the command line that has its module and its release.
    pub fn build_for(&self, shelved: &Shelved) -> Option<Arc<Build>> {
        let own = &shelved.model()?.data.build;
        let is_same = |other: &Arc<Shelved>| {
            other.model().is_some_and(|it| {
                it.library() == own.module && [&it.data.build.release, ""].contains(&own.release.as_str())
            })
        };
        shelved.build.clone().or_else(|| self.all().into_iter().filter(is_same).find_map(|other| other.build.clone()))
    }

    /// The model of a library other than the example, and its build.
    pub fn of_module(&self, module: Library) -> Option<(Arc<Model>, Option<Arc<Build>>)> {
        let own = self
            .all()
            .into_iter()
            .filter(|it| it.id != EXAMPLE_ID)
            .filter_map(|shelved| Some((shelved.model()?, self.build_for(&shelved))));
        own.into_iter().find(|(model, _)| model.library() == module)
    }

    pub fn summaries(&self) -> Value {
        let why_not_run = |shelved: &Shelved| match self.build_for(shelved).or(shelved.build.clone()) {
            Some(build) => build.sandbox_problem().map(str::to_owned),
            None => Some("no Python on the command line has this library".to_owned()),
        };
        self.all().iter().filter(|it| it.is_listed).map(|it| it.summary(why_not_run(it))).collect()
    }

    /// Waits for all the work that has been asked for.
    pub fn wait(&self) {
        [&self.quick, &self.slow, &self.quick].into_iter().for_each(Worker::wait);
    }

    /// An upload that failed gives its name up to the next.
    fn shelve(&self, shelved: Shelved) -> Result<Arc<Shelved>> {
        let mut shelf = self.shelf.write().unwrap_or_else(PoisonError::into_inner);
        shelf.retain(|own| {
            own.id != shelved.id || own.build.is_some() || own.model().is_some() || own.status().error.is_none()
        });
        if shelf.iter().any(|own| own.id == shelved.id) {
            return Err(taken(&shelved.name));
        }
        shelf.push(Arc::new(shelved));
        Ok(shelf[shelf.len() - 1].clone())
    }

    fn shelve_stored(self: &Arc<Self>, shelved: Shelved, data: &str) -> Result<Arc<Shelved>> {
        let shelved = self.shelve(shelved)?;
        let outcome = ExecutionData::read(data).map(|data| self.install(&shelved, data));
        conclude(&shelved, outcome);
        Ok(shelved)
    }

    fn install(self: &Arc<Self>, shelved: &Shelved, data: ExecutionData) {
        let (model, libraries) = (Arc::new(Model::new(data)), self.clone());
        shelved.status().model = Some(model.clone());
        self.quick.run(move || libraries.meaning.embed_operators(&model));
    }

    fn keep(self: &Arc<Self>, shelved: &Shelved, key: Option<String>, data: ExecutionData) -> Result<()> {
        let (id, name, icon) = (shelved.id.clone(), shelved.name.clone(), shelved.icon.clone());
        self.store.save_library(&StoredLibrary { id, name, icon, key, data: json!(data).to_string() })?;
        self.install(shelved, data);
        Ok(())
    }

    /// The operators are offered as soon as they are listed, and their failures once probing ends.
    fn explore(self: &Arc<Self>, shelved: Arc<Shelved>, build: Arc<Build>, exploration: Exploration, key: String) {
        let libraries = self.clone();
        shelved.work("Listing its operators", Progress::Unknown);
        self.quick.run(move || {
            let surveyed =
                build.survey(&exploration).and_then(|data| match (build.sandbox_problem(), shelved.model()) {
                    (Some(_), _) => libraries.keep(&shelved, Some(key.clone()), data).map(|()| None),
                    (None, Some(_)) => Ok(Some(data)),
                    (None, None) => libraries.keep(&shelved, Some(String::new()), data.clone()).map(|()| Some(data)),
                });
            let Ok(Some(mut data)) = surveyed else { return conclude(&shelved, surveyed.map(drop)) };
            shelved.work("Waiting to be explored", Progress::Unknown);
            libraries.clone().slow.run(move || {
                shelved.work("Exploring its operators", Progress::Since(Instant::now(), exploration.seconds));
                conclude(
                    &shelved,
                    build.explore(&mut data, &exploration).and_then(|()| libraries.keep(&shelved, Some(key), data)),
                );
            });
        });
    }

    pub fn remove(&self, id: &str) -> Result<()> {
        let refusal = || {
            Error::new(
                "that library cannot be removed",
                "only one that is not on the command line, and not being read, can",
            )
        };
        self.get(id).filter(|shelved| shelved.is_removable()).ok_or_else(refusal)?;
        self.store.remove_library(id)?;
        self.shelf.write().unwrap_or_else(PoisonError::into_inner).retain(|own| own.id != id);
        Ok(())
    }

    /// Returns the new library's id. What only unpacking shows to be wrong appears in its summary.
    pub fn add(self: &Arc<Self>, upload: Upload) -> Result<String> {
        let id = id_of(&upload.name)?;
        upload.check()?;
        let (shelved, libraries) =
            (self.shelve(Shelved::new(&id, upload.name.trim(), upload.icon.clone()))?, self.clone());
        self.quick.run(move || {
            let read = upload.read(|share| shelved.work("Reading the archive", Progress::Share(share)));
            let outcome = read.and_then(|(data, warnings)| {
                shelved.status().warnings = warnings;
                libraries.keep(&shelved, None, data)
            });
            conclude(&shelved, outcome);
        });
        Ok(id)
    }
}

fn conclude(shelved: &Shelved, outcome: Result<()>) {
    let mut status = shelved.status();
    (status.work, status.error) = (None, outcome.err().map(|error| error.one_line()));
    status
        .error
        .iter()
        .for_each(|error| tracing::warn!("{}", crate::report::printable_line(&format!("{}: {error}", shelved.name))));
}

fn taken(name: &str) -> Error {
    Error::new(format!("there is already a library with a name like `{name}`"), "choose another name")
}
