//! Naming a device, and picking it from the adapters.

use std::fmt;
use std::str::FromStr;

use super::adapter::{AdapterInfo, Backend, Kind, Visibility};
use crate::{Error, Result};

/// In `gpu:N`, a number from this on is part of a name. No machine has so many adapters, but many cards are known by a number such
/// as 4090.
const LEAST_MODEL_NUMBER: usize = 100;

/// Which device to open. Where several adapters match, the fastest [`Kind`] wins, then the lowest index.
///
/// A selector is parsed from `auto`, `cpu`, `gpu` and `gpu:X`, where X is an index, a kind (`discrete`, `integrated`, `virtual`,
/// `software`), a back end (`vulkan`, `metal`, `dx12`) or part of a name.
///
/// NVIDIA cards that `CUDA_VISIBLE_DEVICES` leaves out are passed over, unless one is asked for by its index.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Selector {
    /// A hardware GPU, or else the CPU back end.
    #[default]
    Auto,
    /// The CPU back end. No driver is loaded.
    Cpu,
    /// Any adapter, a software one if there is no other.
    Gpu,
    /// The adapter with this index.
    Index(usize),
    /// An adapter whose name contains this, in any letter case.
    Name(String),
    /// An adapter of this kind.
    Kind(Kind),
    /// An adapter on this back end.
    Backend(Backend),
}

impl Selector {
    /// The adapter that this picks from `adapters`, or `None` for the CPU back end.
    ///
    /// # Errors
    /// If no adapter matches, or the best is an NVIDIA card and `CUDA_VISIBLE_DEVICES` could not be matched to the cards.
    pub fn choose<'a>(&self, adapters: &'a [AdapterInfo]) -> Result<Option<&'a AdapterInfo>> {
        let Some(best) = self.candidates(adapters).into_iter().min_by_key(|adapter| adapter.kind) else {
            if matches!(self, Self::Auto | Self::Cpu) {
                return Ok(None);
            }
            return Err(Error::NoDevice { requested: self.to_string(), available: describe_available(adapters) });
        };

        if let Visibility::Unknown { reason } = &best.visibility
            && !self.overrides_visibility()
        {
            return Err(Error::invalid(format!("{reason}; or choose a device yourself, as gpu:INDEX or cpu")));
        }
        Ok(Some(best))
    }

    /// The selector for process number `rank` of a machine, so that its processes take its best matching adapters in turn.
    ///
    /// # Errors
    /// If this selector cannot [choose](Self::choose) among `adapters`.
    pub fn for_rank(&self, rank: usize, adapters: &[AdapterInfo]) -> Result<Self> {
        let Some(best) = self.choose(adapters)? else { return Ok(Self::Cpu) };
        // One card can be listed on several back ends.
        let mut peers = self.candidates(adapters);
        peers.retain(|adapter| adapter.kind == best.kind && adapter.backend == best.backend);
        Ok(Self::Index(peers[rank % peers.len()].index))
    }

    /// The adapters that match and may be used, in the order of `CUDA_VISIBLE_DEVICES` and then of their indices.
    fn candidates<'a>(&self, adapters: &'a [AdapterInfo]) -> Vec<&'a AdapterInfo> {
        let may_use = |adapter: &AdapterInfo| adapter.visibility != Visibility::Hidden || self.overrides_visibility();
        let mut candidates: Vec<_> =
            adapters.iter().filter(|adapter| self.matches(adapter) && may_use(adapter)).collect();
        candidates.sort_by_key(|adapter| match adapter.visibility {
            Visibility::Visible { place } => place,
            _ => 0,
        });
        candidates
    }

    /// Whether this selector takes an adapter whatever `CUDA_VISIBLE_DEVICES` says.
    fn overrides_visibility(&self) -> bool {
        matches!(self, Self::Index(_))
    }

    fn matches(&self, adapter: &AdapterInfo) -> bool {
        match self {
            Self::Auto => adapter.kind != Kind::Software,
            Self::Cpu => false,
            Self::Gpu => true,
            Self::Index(index) => adapter.index == *index,
            Self::Name(part) => adapter.name.to_lowercase().contains(&part.to_lowercase()),
            Self::Kind(kind) => adapter.kind == *kind,
            Self::Backend(backend) => adapter.backend == *backend,
        }
    }

    /// The selector for what follows `gpu:`, in lower case.
    fn for_gpu(which: &str) -> Self {
        match which {
            "discrete" => Self::Kind(Kind::Discrete),
            "integrated" => Self::Kind(Kind::Integrated),
            "virtual" => Self::Kind(Kind::Virtual),
            "software" => Self::Kind(Kind::Software),
            "vulkan" => Self::Backend(Backend::Vulkan),
            "metal" => Self::Backend(Backend::Metal),
            "dx12" => Self::Backend(Backend::Dx12),
            _ => match which.parse() {
                Ok(index) if index < LEAST_MODEL_NUMBER => Self::Index(index),
                _ => Self::Name(which.to_owned()),
            },
        }
    }
}

/// Lists the devices that could have been asked for, for an error message.
fn describe_available(adapters: &[AdapterInfo]) -> String {
    if adapters.is_empty() {
        return "only cpu (no GPU driver was found)".into();
    }
    let mut list = String::from("cpu");
    for adapter in adapters {
        let remark = if adapter.is_hidden() { ", not in CUDA_VISIBLE_DEVICES" } else { "" };
        list += &format!(", gpu:{} ({}{remark})", adapter.index, adapter.name);
    }
    list
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        if let Some(which) = lower.strip_prefix("gpu:")
            && !which.is_empty()
        {
            return Ok(Self::for_gpu(which));
        }
        match lower.as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "gpu" => Ok(Self::Gpu),
            _ => {
                let forms = "auto, cpu, gpu, gpu:INDEX or gpu:NAME";
                Err(Error::invalid(format!("'{}' is not a device; use {forms}", text.escape_debug())))
            }
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Gpu => f.write_str("gpu"),
            Self::Index(index) => write!(f, "gpu:{index}"),
            Self::Name(name) => write!(f, "gpu:{name}"),
            Self::Kind(kind) => write!(f, "gpu:{kind}"),
            Self::Backend(backend) => write!(f, "gpu:{backend}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Limits;
    use crate::device::adapter::NVIDIA;
    use crate::device::visibility::{self, CardOrder};

    /// The adapters of an imagined machine.
    fn adapters(machine: &[(&str, Kind, Backend)]) -> Vec<AdapterInfo> {
        let mut adapters = Vec::new();
        for (index, &(name, kind, backend)) in machine.iter().enumerate() {
            adapters.push(AdapterInfo {
                index,
                name: name.into(),
                kind,
                backend,
                driver: String::new(),
                memory_bytes: None,
                limits: Limits::of(&wgpu::Limits::default()),
                uuid: Some(format!("abc{index}-0000")),
                // The reverse of the indices, since Vulkan's order is not that of the bus.
                pci_address: Some(format!("0000:{}0:00.0", 9 - index)),
                vendor: if name.starts_with("NVIDIA") { NVIDIA } else { 0 },
                visibility: Visibility::Visible { place: 0 },
            });
        }
        adapters
    }

    /// The index of the adapter that the selector `text` picks on `machine`.
    fn pick(text: &str, machine: &[(&str, Kind, Backend)]) -> Result<Option<usize>> {
        Ok(text.parse::<Selector>()?.choose(&adapters(machine))?.map(|adapter| adapter.index))
    }

    const LAPTOP: [(&str, Kind, Backend); 4] = [
        ("llvmpipe", Kind::Software, Backend::Vulkan),
        ("Intel Iris Xe", Kind::Integrated, Backend::Vulkan),
        ("NVIDIA RTX 4070", Kind::Discrete, Backend::Vulkan),
        ("NVIDIA RTX 4070", Kind::Discrete, Backend::Dx12),
    ];

    #[test]
    fn each_form_picks_its_adapter() {
        let cases = [
            ("auto", 2),
            ("GPU", 2),
            ("gpu:0", 0),
            ("gpu:IRIS", 1),
            ("gpu:4070", 2),
            ("gpu:integrated", 1),
            ("gpu:software", 0),
            ("gpu:dx12", 3),
        ];
        for (text, index) in cases {
            assert_eq!(pick(text, &LAPTOP).unwrap(), Some(index), "{text}");
        }
        assert_eq!(pick("cpu", &LAPTOP).unwrap(), None);
    }

    #[test]
    fn only_gpu_takes_a_software_adapter() {
        assert_eq!(pick("auto", &LAPTOP[..1]).unwrap(), None);
        assert_eq!(pick("gpu", &LAPTOP[..1]).unwrap(), Some(0));
    }

    #[test]
    fn ranks_take_the_best_cards_in_turn() {
        let node = adapters(&[&LAPTOP[..], &LAPTOP[2..3]].concat());
        let chosen = [0, 1, 2].map(|rank| Selector::Auto.for_rank(rank, &node).unwrap());
        assert_eq!(chosen, [2, 4, 2].map(Selector::Index));
        assert_eq!(Selector::Index(1).for_rank(1, &node).unwrap(), Selector::Index(1));
        assert_eq!(Selector::Auto.for_rank(1, &node[..1]).unwrap(), Selector::Cpu);
    }

    const H100: (&str, Kind, Backend) = ("NVIDIA H100", Kind::Discrete, Backend::Vulkan);

    /// The adapters of `machine` when `CUDA_VISIBLE_DEVICES` is `list`.
    fn under(list: &str, order: CardOrder, machine: &[(&str, Kind, Backend)]) -> Vec<AdapterInfo> {
        let mut adapters = adapters(machine);
        visibility::apply(&mut adapters, list, order);
        adapters
    }

    #[test]
    fn cuda_visible_devices_is_matched_by_address_and_by_uuid() {
        let node = [H100, H100, H100, LAPTOP[0]];
        let cases =
            [("0", Some(2)), ("2,0", Some(0)), ("GPU-ABC1", Some(1)), ("1,7,0", Some(1)), ("", None), ("-1", None)];
        for (list, index) in cases {
            let chosen = Selector::Auto
                .choose(&under(list, CardOrder::FastestFirst, &node))
                .unwrap()
                .map(|adapter| adapter.index);
            assert_eq!(chosen, index, "{list}");
        }
        let two = under("1,2", CardOrder::FastestFirst, &node);
        assert_eq!([0, 1, 2].map(|rank| Selector::Auto.for_rank(rank, &two).unwrap()), [1, 0, 1].map(Selector::Index));
        assert_eq!(Selector::Index(2).choose(&two).unwrap().unwrap().index, 2);
        let error = Selector::Name("h100".into()).choose(&under("", CardOrder::FastestFirst, &node)).unwrap_err();
        assert!(error.to_string().contains("not in CUDA_VISIBLE_DEVICES"), "{error}");
    }

    #[test]
    fn a_list_that_cannot_be_matched_takes_no_card() {
        let mixed = [H100, LAPTOP[2], LAPTOP[1]];
        let cases =
            [("5", "no NVIDIA card 5"), ("0", "cards differ"), ("GPU-abc", "2 NVIDIA cards"), ("all", "neither")];
        for (list, reason) in cases {
            let adapters = under(list, CardOrder::FastestFirst, &mixed);
            let message = Selector::Auto.choose(&adapters).unwrap_err().to_string();
            assert!(message.contains("could not be matched") && message.contains(reason), "{message}");
            assert_eq!(Selector::Kind(Kind::Integrated).choose(&adapters).unwrap().unwrap().index, 2);
        }
        assert_eq!(Selector::Auto.choose(&under("0", CardOrder::ByPciAddress, &mixed)).unwrap().unwrap().index, 1);
    }

    #[test]
    fn a_miss_lists_what_there_is() {
        assert!(pick("gpu:metal", &LAPTOP).unwrap_err().to_string().contains("gpu:1 (Intel Iris Xe)"));
        assert!(pick("gpu", &[]).unwrap_err().to_string().contains("no GPU driver"));
        assert!(pick("cuda", &LAPTOP).unwrap_err().to_string().contains("not a device"));
    }
}
