//! Values that are computed on first use.

use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

/// A failure is kept too, and given to each caller.
#[cfg(feature = "index")]
pub fn loaded<T, E: Clone>(cell: &OnceLock<Result<T, E>>, load: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
    cell.get_or_init(load).as_ref().map_err(Clone::clone)
}

/// A map of them, each computed outside its lock.
pub struct Memo<K, V> {
    cells: Mutex<FxHashMap<K, Arc<OnceLock<V>>>>,
    /// With this many, it starts afresh.
    most: usize,
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self::bounded(usize::MAX)
    }
}

impl<K, V> Memo<K, V> {
    pub fn bounded(most: usize) -> Self {
        Self { cells: Mutex::default(), most }
    }

    fn cells(&self) -> MutexGuard<'_, FxHashMap<K, Arc<OnceLock<V>>>> {
        self.cells.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn clear(&self) {
        self.cells().clear();
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let mut cells = self.cells();
        if cells.len() >= self.most {
            cells.clear();
        }
        let cell = cells.entry(key).or_default().clone();
        drop(cells);
        cell.get_or_init(compute).clone()
    }
}
