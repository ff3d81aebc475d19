//! An in-memory cache for values computed from git objects, which are immutable.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::messages::Result;

/// Bounds the memory of a process that runs for days, such as `admin advance --watch`.
const MAX_ENTRIES: usize = 4096;

pub struct Cache<Key, Value> {
    entries: Mutex<HashMap<Key, Value>>,
}

impl<Key, Value> Default for Cache<Key, Value> {
    fn default() -> Self {
        Self {
            entries: Mutex::default(),
        }
    }
}

impl<Key: Eq + Hash, Value: Clone> Cache<Key, Value> {
    /// Calls `compute_value` on a miss, without holding the mutex. An error is not cached.
    pub fn get_or_try_insert(
        &self,
        key: Key,
        compute_value: impl FnOnce() -> Result<Value>,
    ) -> Result<Value> {
        if let Some(value) = self.lock_entries().get(&key) {
            return Ok(value.clone());
        }
        let value = compute_value()?;
        let mut entries = self.lock_entries();
        if entries.len() >= MAX_ENTRIES {
            entries.clear();
        }
        entries.insert(key, value.clone());
        Ok(value)
    }

    fn lock_entries(&self) -> MutexGuard<'_, HashMap<Key, Value>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
