//! One process's share of a job.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use crate::{Error, Result};

/// Part R of N, counted from 0. It parses from `R/N`, and is the whole by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// Part `index` of `count`.
    ///
    /// # Errors
    /// Unless `index` is below `count`.
    pub fn new(index: usize, count: usize) -> Result<Self> {
        if index >= count {
            return Err(Error::invalid(format!("there is no shard {index} of {count}: shards count from 0")));
        }
        Ok(Self { index, count })
    }

    /// Which part this is, counted from 0: the R of `R/N`.
    pub fn index(self) -> usize {
        self.index
    }

    /// How many parts there are: the N of `R/N`.
    pub fn count(self) -> usize {
        self.count
    }

    /// The numbers of this shard's share of `total` things.
    pub(crate) fn range(self, total: u64) -> Range<u64> {
        let edge = |index: usize| (u128::from(total) * index as u128 / self.count as u128) as u64;
        edge(self.index)..edge(self.index + 1)
    }
}

impl Default for Shard {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some((index, count)) = text.split_once('/')
            && let Ok(index) = index.trim().parse()
            && let Ok(count) = count.trim().parse()
        {
            return Self::new(index, count);
        }
        Err(Error::invalid("a shard is R/N with R from 0, such as 0/4"))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
