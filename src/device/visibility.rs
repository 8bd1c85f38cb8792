//! `CUDA_VISIBLE_DEVICES`, by which a scheduler or a user says which NVIDIA cards of a shared machine a process may use.
//!
//! Vulkan and Direct3D ignore it, so its entries are matched to the adapters here.

use super::adapter::{AdapterInfo, Backend, Visibility};

/// How CUDA numbers the cards, as `CUDA_DEVICE_ORDER` says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CardOrder {
    FastestFirst,
    ByPciAddress,
}

/// Sets the visibility of `adapters` from this process's environment.
pub(super) fn apply_environment(adapters: &mut [AdapterInfo]) {
    let Some(list) = std::env::var_os("CUDA_VISIBLE_DEVICES") else { return };
    let order = match std::env::var_os("CUDA_DEVICE_ORDER") {
        Some(order) if order == "PCI_BUS_ID" => CardOrder::ByPciAddress,
        _ => CardOrder::FastestFirst,
    };
    apply(adapters, &list.to_string_lossy(), order);
}

/// Sets the visibility of the NVIDIA adapters from `list`, which is a value of `CUDA_VISIBLE_DEVICES`.
pub(super) fn apply(adapters: &mut [AdapterInfo], list: &str, order: CardOrder) {
    let cards = distinct_cards(adapters);
    let listed = listed_cards(&cards, list, order);
    for adapter in adapters.iter_mut().filter(|adapter| adapter.is_nvidia()) {
        adapter.visibility = match &listed {
            Ok(listed) => match listed.iter().position(|card| is_same_card(card, adapter, cards.len())) {
                Some(place) => Visibility::Visible { place },
                None => Visibility::Hidden,
            },
            Err(reason) => {
                Visibility::Unknown { reason: format!("CUDA_VISIBLE_DEVICES={list} could not be matched: {reason}") }
            }
        };
    }
}

/// One adapter for each NVIDIA card, in the order of their PCI addresses.
fn distinct_cards(adapters: &[AdapterInfo]) -> Vec<AdapterInfo> {
    // One card can be listed on several back ends, of which Vulkan tells the most.
    let mut cards: Vec<AdapterInfo> = adapters.iter().filter(|adapter| adapter.is_nvidia()).cloned().collect();
    if cards.iter().any(|card| card.backend == Backend::Vulkan) {
        cards.retain(|card| card.backend == Backend::Vulkan);
    }
    cards.sort_by(|a, b| a.pci_address.cmp(&b.pci_address));

    // A card whose driver is registered twice is listed twice on one back end.
    cards.dedup_by(|a, b| a.uuid.is_some() && a.uuid == b.uuid);
    cards
}

/// Whether `adapter` is a way to reach `card`, on a machine with `card_count` NVIDIA cards.
fn is_same_card(card: &AdapterInfo, adapter: &AdapterInfo, card_count: usize) -> bool {
    if card.uuid.is_some() && adapter.uuid.is_some() {
        return card.uuid == adapter.uuid;
    }
    let has_same_address = card.pci_address.is_some() && card.pci_address == adapter.pci_address;
    card_count == 1 || card.index == adapter.index || has_same_address
}

/// The cards that `list` names, in its order. `cards` are sorted by address.
fn listed_cards<'a>(cards: &'a [AdapterInfo], list: &str, order: CardOrder) -> Result<Vec<&'a AdapterInfo>, String> {
    let mut listed = Vec::new();
    for entry in list.split(',').map(str::trim) {
        // These are the usual ways to say "none". Slurm writes the last.
        if entry.is_empty() || entry.starts_with('-') || entry == "NoDevFiles" {
            break;
        }
        let card = match entry.parse::<usize>() {
            Ok(number) => card_by_number(cards, number, order),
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

/// The card that CUDA gives this `number`, or the reason why that cannot be told.
fn card_by_number(cards: &[AdapterInfo], number: usize, order: CardOrder) -> Result<&AdapterInfo, String> {
    let Some(card) = cards.get(number) else {
        return Err(format!("there is no NVIDIA card {number} among the {} found", cards.len()));
    };
    if cards.len() > 1 && cards.iter().any(|card| card.pci_address.is_none()) {
        return Err("the driver gives no PCI addresses to number the cards by, so list UUIDs".into());
    }
    // By default CUDA puts the fastest card first, and only among equal cards is that the order of their addresses.
    if order == CardOrder::FastestFirst && cards.iter().any(|other| other.name != card.name) {
        return Err("the cards differ, so list UUIDs or set CUDA_DEVICE_ORDER=PCI_BUS_ID".into());
    }
    Ok(card)
}

/// The card whose UUID `entry` gives. The UUID may be cut short, as long as only one card's starts so.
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
