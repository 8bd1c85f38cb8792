//! Giving an axis to the free counters, which Siemens calls Ida to Ide, where they tell one image from another.

use std::collections::{BTreeSet, HashMap};

use super::packet::FREE_COUNTERS;
use crate::mri::ReadoutCounters;
use crate::mri::read::readouts::ReadoutHeader;

const NAMES: [&str; FREE_COUNTERS] = ["Ida", "Idb", "Idc", "Idd", "Ide"];

/// The values of the free counters that tell images apart, from Ide to Ida, and then the set. Sorting them puts the set fastest.
type Combination = [u16; FREE_COUNTERS + 1];

/// Makes a set of each combination of the set and the free counters, if image readouts differ in nothing else, and says so.
pub(super) fn give_free_counters_an_axis(headers: &mut [ReadoutHeader]) -> Option<String> {
    let telling = telling_counters(headers);
    if telling.is_empty() {
        return None;
    }
    let images = headers.iter().filter(|header| header.is_image());
    let distinct: BTreeSet<Combination> = images.map(|header| combination(&header.counters, &telling)).collect();
    // With more than a counter can number, the scan is refused for readouts that only their user counters tell apart.
    let count = u16::try_from(distinct.len()).ok()?;
    let sets: HashMap<Combination, u16> = distinct.into_iter().zip(0..count).collect();

    for header in headers {
        if let Some(&set) = sets.get(&combination(&header.counters, &telling)) {
            header.counters.set = set;
        }
    }
    let names: Vec<&str> = telling.iter().map(|&counter| NAMES[counter]).collect();
    Some(format!(
        "its counter {} tells images apart, and is counted with the sets, which are {count}",
        names.join(" and ")
    ))
}

/// The free counters in which any two image readouts differ that have the same place and average.
fn telling_counters(headers: &[ReadoutHeader]) -> BTreeSet<usize> {
    let mut telling = BTreeSet::new();
    let images = headers.iter().filter(|header| header.is_image());
    if images.clone().all(|header| header.counters.user[..FREE_COUNTERS] == [0; FREE_COUNTERS]) {
        return telling;
    }

    let mut firsts = HashMap::new();
    for header in images {
        let place = ReadoutCounters { segment: 0, user: [0; 8], ..header.counters };
        let first = firsts.entry(place).or_insert(header.counters.user);
        telling.extend((0..FREE_COUNTERS).filter(|&counter| first[counter] != header.counters.user[counter]));
    }
    telling
}

fn combination(counters: &ReadoutCounters, telling: &BTreeSet<usize>) -> Combination {
    let mut combination = [0; FREE_COUNTERS + 1];
    for &counter in telling {
        combination[FREE_COUNTERS - 1 - counter] = counters.user[counter];
    }
    combination[FREE_COUNTERS] = counters.set;
    combination
}
