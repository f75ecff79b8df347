//! Values that are computed on first use.

use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

/// The value in `cell`, loaded on first use. A failure is stored too, and every caller gets it.
#[cfg(feature = "index")]
pub fn loaded<T, E: Clone>(cell: &OnceLock<Result<T, E>>, load: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
    cell.get_or_init(load).as_ref().map_err(Clone::clone)
}

/// A map whose values are computed on first use. Computing one does not block the use of other keys.
pub struct Memo<K, V> {
    cells: Mutex<FxHashMap<K, Arc<OnceLock<V>>>>,
    /// The map is emptied when it reaches this size.
    capacity: usize,
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self::bounded(usize::MAX)
    }
}

impl<K, V> Memo<K, V> {
    pub fn bounded(capacity: usize) -> Self {
        Self { cells: Mutex::default(), capacity }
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
        if cells.len() >= self.capacity {
            cells.clear();
        }
        let cell = cells.entry(key).or_default().clone();
        drop(cells);
        cell.get_or_init(compute).clone()
    }
}
