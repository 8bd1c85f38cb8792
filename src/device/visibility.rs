//! `CUDA_VISIBLE_DEVICES`, by which a scheduler or a user says which NVIDIA cards of a shared machine a process may use.
//!
//! Vulkan and Direct3D ignore it, so its entries are matched to the adapters here.

use super::{AdapterInfo, Backend};

const NVIDIA: u32 = 0x10de;

/// Whether a process may use an adapter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Visibility {
    /// With its place in the list, or 0 where no list applies to it.
    Visible(usize),
    Hidden,
    /// The list could not be matched, for this reason, so the card may be someone else's.
    Unknown(String),
}

impl AdapterInfo {
    /// Whether it is one of NVIDIA's, to which `CUDA_VISIBLE_DEVICES` applies.
    pub fn is_nvidia(&self) -> bool {
        self.vendor == NVIDIA
    }

    /// Whether `CUDA_VISIBLE_DEVICES` leaves it out or could not be matched. It is then opened only by its index.
    pub fn is_hidden(&self) -> bool {
        !matches!(self.visibility, Visibility::Visible(_))
    }
}

/// Sets the visibility of `adapters` from this process's environment.
pub(super) fn apply_environment(adapters: &mut [AdapterInfo]) {
    if let Some(list) = std::env::var_os("CUDA_VISIBLE_DEVICES") {
        let counts_by_address = std::env::var_os("CUDA_DEVICE_ORDER").is_some_and(|order| order == "PCI_BUS_ID");
        apply(adapters, &list.to_string_lossy(), counts_by_address);
    }
}

/// `counts_by_address` says that CUDA has been told to number the cards by their PCI addresses.
pub(super) fn apply(adapters: &mut [AdapterInfo], list: &str, counts_by_address: bool) {
    // One card can be listed on several back ends, of which Vulkan tells the most.
    let mut cards: Vec<AdapterInfo> = adapters.iter().filter(|adapter| adapter.is_nvidia()).cloned().collect();
    if cards.iter().any(|card| card.backend == Backend::Vulkan) {
        cards.retain(|card| card.backend == Backend::Vulkan);
    }
    cards.sort_by(|a, b| a.pci_address.cmp(&b.pci_address));
    // So can one card whose driver is registered twice.
    cards.dedup_by(|a, b| a.uuid.is_some() && a.uuid == b.uuid);

    let listed = listed_cards(&cards, list, counts_by_address);
    for adapter in adapters.iter_mut().filter(|adapter| adapter.is_nvidia()) {
        let is_same_card = |card: &&AdapterInfo| match (&card.uuid, &adapter.uuid) {
            (Some(own), Some(other)) => own == other,
            _ => {
                cards.len() == 1
                    || card.index == adapter.index
                    || card.pci_address.is_some() && card.pci_address == adapter.pci_address
            }
        };
        adapter.visibility = match &listed {
            Ok(listed) => listed.iter().position(is_same_card).map_or(Visibility::Hidden, Visibility::Visible),
            Err(reason) => Visibility::Unknown(format!("CUDA_VISIBLE_DEVICES={list} could not be matched: {reason}")),
        };
    }
}

/// The cards that `list` names, in its order. `cards` are sorted by address.
fn listed_cards<'a>(
    cards: &'a [AdapterInfo],
    list: &str,
    counts_by_address: bool,
) -> Result<Vec<&'a AdapterInfo>, String> {
    let mut listed = Vec::new();
    for entry in list.split(',').map(str::trim) {
        // These are the usual ways to say "none". Slurm writes the last.
        if entry.is_empty() || entry.starts_with('-') || entry == "NoDevFiles" {
            break;
        }
        let card = match entry.parse::<usize>() {
            Ok(number) => card_by_number(cards, number, counts_by_address),
            Err(_) => card_by_uuid(cards, entry),
        };
        match card {
            Ok(card) => listed.push(card),
            // CUDA, too, keeps the entries before the first that it cannot use.
            Err(_) if !listed.is_empty() => break,
            Err(reason) => return Err(reason),
        }
    }
    Ok(listed)
}

fn card_by_number(cards: &[AdapterInfo], number: usize, counts_by_address: bool) -> Result<&AdapterInfo, String> {
    let card =
        cards.get(number).ok_or_else(|| format!("there is no NVIDIA card {number} among the {} found", cards.len()))?;
    if cards.len() > 1 && cards.iter().any(|card| card.pci_address.is_none()) {
        return Err("the driver gives no PCI addresses to number the cards by, so list UUIDs".into());
    }
    // By default CUDA puts the fastest card first, and only among equal cards is that the order of their addresses.
    if !counts_by_address && cards.iter().any(|other| other.name != card.name) {
        return Err("the cards differ, so list UUIDs or set CUDA_DEVICE_ORDER=PCI_BUS_ID".into());
    }
    Ok(card)
}

/// A UUID may be cut short, as long as only one card's starts so.
fn card_by_uuid<'a>(cards: &'a [AdapterInfo], entry: &str) -> Result<&'a AdapterInfo, String> {
    let Some(start) = entry.strip_prefix("GPU-").or_else(|| entry.strip_prefix("MIG-")) else {
        return Err(format!("'{}' is neither a number nor a UUID", entry.escape_debug()));
    };
    let start = start.to_lowercase();
    let matching: Vec<_> =
        cards.iter().filter(|card| card.uuid.as_ref().is_some_and(|uuid| uuid.starts_with(&start))).collect();
    match matching[..] {
        [card] => Ok(card),
        _ => Err(format!("{} NVIDIA cards have a UUID that starts as {entry} does", matching.len())),
    }
}
