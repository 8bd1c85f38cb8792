//! Which process of a job this is, as its launcher says.

use crate::layout::Shard;
use crate::{Error, Result};

/// The variables for the rank, the number of ranks, the rank on this machine, and the number there. MPI's come first, since
/// `mpirun` under Slurm starts its helpers with `srun`. A batch script has `SLURM_NTASKS` too, though it runs only once, so
/// that of the step is used.
const LAUNCHERS: [[&str; 4]; 3] = [
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"],
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"],
];

/// A process's place in its job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rank {
    /// Its share of the work.
    pub shard: Shard,
    /// Its number among the job's processes on this machine.
    pub on_machine: Shard,
}

impl Rank {
    /// From `mpirun` (Open MPI, MPICH), `srun` or a Slurm job array; without any, the whole job. The ranks of a launcher in
    /// each task of an array share that task's part.
    pub fn from_environment() -> Result<Self> {
        // Slurm writes a list such as `4(x2),3`, whose first number is the greatest.
        let number = |name: &str| {
            let Some(text) = std::env::var_os(name).filter(|text| !text.is_empty()) else { return Ok(None) };
            let parsed = text.to_str().and_then(|text| text.split(['(', ',']).next()?.trim().parse::<usize>().ok());
            parsed.map(Some).ok_or_else(|| Error::invalid(format!("{name} is {text:?}, which is not a whole number")))
        };
        let mut rank = Self::default();
        for [index, count, local_index, local_count] in LAUNCHERS {
            if let (Some(index), Some(count)) = (number(index)?, number(count)?) {
                let [.., slurm_index, slurm_count] = LAUNCHERS[2];
                let local_index = number(local_index)?.or(number(slurm_index)?).unwrap_or(0);
                let local_count = number(local_count)?.or(number(slurm_count)?).unwrap_or(0).max(local_index + 1);
                rank = Self { shard: Shard::new(index, count)?, on_machine: Shard::new(local_index, local_count)? };
                break;
            }
        }
        let [task, first, last, step, tasks] =
            ["ID", "MIN", "MAX", "STEP", "COUNT"].map(|name| number(&format!("SLURM_ARRAY_TASK_{name}")));
        let Some(task) = task? else { return Ok(rank) };
        let (first, last, step) = (first?.unwrap_or(0), last?, step?.unwrap_or(1).max(1));
        let spanned = last.map(|last| last.saturating_sub(first) / step + 1);
        let tasks = tasks?.or(spanned).filter(|&tasks| spanned.is_none_or(|spanned| spanned == tasks));
        let Some(tasks) = tasks.filter(|_| task >= first && (task - first).is_multiple_of(step)) else {
            return Err(Error::invalid(
                "the tasks of this Slurm array are not an even range, so say which shard each has",
            ));
        };
        let (index, ranks) = ((task - first) / step, rank.shard.count());
        Ok(Self {
            shard: Shard::new(
                index.saturating_mul(ranks).saturating_add(rank.shard.index()),
                tasks.saturating_mul(ranks),
            )?,
            ..rank
        })
    }
}
