//! Naming a device, and picking it from the adapters.

use std::fmt;
use std::str::FromStr;

use super::{AdapterInfo, Backend, Kind};
use crate::{Error, Result};

/// Which device to open. Where several adapters match, the fastest [`Kind`] wins, then the lowest index.
///
/// It parses from `auto`, `cpu`, `gpu` and `gpu:X`, where X is an index, a kind (`discrete`, `integrated`, `virtual`,
/// `software`), a back end (`vulkan`, `metal`, `dx12`) or part of a name.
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
    pub fn choose<'a>(&self, adapters: &'a [AdapterInfo]) -> Result<Option<&'a AdapterInfo>> {
        let best = adapters.iter().filter(|adapter| self.admits(adapter)).min_by_key(|adapter| adapter.kind);
        if best.is_some() || matches!(self, Self::Auto | Self::Cpu) {
            return Ok(best);
        }
        let others: String = adapters.iter().map(|each| format!(", gpu:{} ({})", each.index, each.name)).collect();
        let available =
            if others.is_empty() { "only cpu (no GPU driver was found)".into() } else { format!("cpu{others}") };
        Err(Error::NoDevice { requested: self.to_string(), available })
    }

    /// The selector for process number `rank` of a machine, so that its processes take its best matching adapters in turn.
    pub fn for_rank(&self, rank: usize, adapters: &[AdapterInfo]) -> Result<Self> {
        let Some(best) = self.choose(adapters)? else { return Ok(Self::Cpu) };
        // One card can be listed on several back ends.
        let is_peer = |adapter: &&AdapterInfo| {
            self.admits(adapter) && (adapter.kind, adapter.backend) == (best.kind, best.backend)
        };
        let peers: Vec<&AdapterInfo> = adapters.iter().filter(is_peer).collect();
        Ok(Self::Index(peers[rank % peers.len()].index))
    }

    fn admits(&self, adapter: &AdapterInfo) -> bool {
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
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        Ok(match (lower.as_str(), lower.strip_prefix("gpu:")) {
            ("auto", _) => Self::Auto,
            ("cpu", _) => Self::Cpu,
            ("gpu", _) => Self::Gpu,
            (_, Some("discrete")) => Self::Kind(Kind::Discrete),
            (_, Some("integrated")) => Self::Kind(Kind::Integrated),
            (_, Some("virtual")) => Self::Kind(Kind::Virtual),
            (_, Some("software")) => Self::Kind(Kind::Software),
            (_, Some("vulkan")) => Self::Backend(Backend::Vulkan),
            (_, Some("metal")) => Self::Backend(Backend::Metal),
            (_, Some("dx12")) => Self::Backend(Backend::Dx12),
            (_, Some(which)) if !which.is_empty() => match which.parse() {
                // No machine has a hundred adapters, but many cards are known by a number such as 4090.
                Ok(index) if index < 100 => Self::Index(index),
                _ => Self::Name(which.to_owned()),
            },
            _ => {
                let forms = "auto, cpu, gpu, gpu:INDEX or gpu:NAME";
                return Err(Error::invalid(format!("'{}' is not a device; use {forms}", text.escape_debug())));
            }
        })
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

    fn adapters(machine: &[(&str, Kind, Backend)]) -> Vec<AdapterInfo> {
        let limits = Limits::of(&wgpu::Limits::default());
        let describe = |(index, &(name, kind, backend)): (usize, &(&str, Kind, Backend))| AdapterInfo {
            index,
            name: name.into(),
            kind,
            backend,
            driver: String::new(),
            memory_bytes: None,
            limits,
        };
        machine.iter().enumerate().map(describe).collect()
    }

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

    #[test]
    fn a_miss_lists_what_there_is() {
        assert!(pick("gpu:metal", &LAPTOP).unwrap_err().to_string().contains("gpu:1 (Intel Iris Xe)"));
        assert!(pick("gpu", &[]).unwrap_err().to_string().contains("no GPU driver"));
        assert!(pick("cuda", &LAPTOP).unwrap_err().to_string().contains("not a device"));
    }
}
