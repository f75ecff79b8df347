//! What a build needs to know about each stored change, without the change's text.

use serde::Serialize;
use uuid::Uuid;

use super::record::Record;

/// How closely a change is related to checks. Changes are embedded in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Fix,
    Related,
    Other,
}

impl Tier {
    pub fn of(record: &Record) -> Self {
        match (record.checker_fix, record.checker_related) {
            (true, _) => Self::Fix,
            (_, true) => Self::Related,
            _ => Self::Other,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Entry {
    pub id: Uuid,
    pub commit: u64,
    pub time: i64,
    pub tier: Tier,
    pub first_of_commit: bool,
    pub partial: bool,
    pub is_embedded: bool,
}

/// The first 64 bits of a commit's id.
pub fn commit_key(id: &str) -> u64 {
    id.get(..16).and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or(0)
}

impl Entry {
    pub const BYTES: usize = 33;

    pub fn of(record: &Record) -> Self {
        Self {
            id: record.id(),
            commit: record.commit.as_deref().map_or(0, commit_key),
            time: record.time.unwrap_or(0),
            tier: Tier::of(record),
            first_of_commit: record.first_of_commit,
            partial: record.partial,
            is_embedded: false,
        }
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let flags = self.tier as u8 | u8::from(self.first_of_commit) << 2 | u8::from(self.partial) << 3;
        [&self.id.as_bytes()[..], &self.commit.to_le_bytes(), &self.time.to_le_bytes(), &[flags]].concat()
    }

    pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let (number, flags) = (|at: usize| std::array::from_fn(|offset| bytes[at + offset]), bytes[32]);
        Self {
            id: Uuid::from_bytes(std::array::from_fn(|offset| bytes[offset])),
            commit: u64::from_le_bytes(number(16)),
            time: i64::from_le_bytes(number(24)),
            tier: [Tier::Fix, Tier::Related].get(usize::from(flags & 3)).copied().unwrap_or(Tier::Other),
            first_of_commit: flags & 4 != 0,
            partial: flags & 8 != 0,
            is_embedded: false,
        }
    }
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    pub changes: usize,
    pub commits: usize,
    pub checker_fixes: usize,
    pub checker_related: usize,
    pub embedded: usize,
    pub checker_related_embedded: usize,
}

impl Counts {
    pub fn of(entries: &[Entry]) -> Self {
        let count = |test: fn(&&Entry) -> bool| entries.iter().filter(test).count();
        let commits = entries.iter().filter(|entry| entry.first_of_commit).map(|entry| entry.commit);
        Self {
            changes: entries.len(),
            commits: commits.collect::<rustc_hash::FxHashSet<_>>().len(),
            checker_fixes: count(|entry| entry.tier == Tier::Fix),
            checker_related: count(|entry| entry.tier != Tier::Other),
            embedded: count(|entry| entry.is_embedded),
            checker_related_embedded: count(|entry| entry.is_embedded && entry.tier != Tier::Other),
        }
    }
}
