//! Which process of a job this is, as its launcher says.

use std::io::IsTerminal;

use crate::layout::Shard;
use crate::{Error, Result};

/// The environment variables that a launcher sets.
#[derive(PartialEq)]
struct Launcher {
    rank: &'static str,
    ranks: &'static str,
    rank_on_machine: &'static str,
    ranks_on_machine: &'static str,
}

const OPEN_MPI: Launcher = Launcher {
    rank: "OMPI_COMM_WORLD_RANK",
    ranks: "OMPI_COMM_WORLD_SIZE",
    rank_on_machine: "OMPI_COMM_WORLD_LOCAL_RANK",
    ranks_on_machine: "OMPI_COMM_WORLD_LOCAL_SIZE",
};
const MPICH: Launcher = Launcher {
    rank: "PMI_RANK",
    ranks: "PMI_SIZE",
    rank_on_machine: "MPI_LOCALRANKID",
    ranks_on_machine: "MPI_LOCALNRANKS",
};
/// Slurm's variables. A batch script has `SLURM_NTASKS` too, though it runs only once, so the count of the step is used.
const SRUN: Launcher = Launcher {
    rank: "SLURM_PROCID",
    ranks: "SLURM_STEP_NUM_TASKS",
    rank_on_machine: "SLURM_LOCALID",
    ranks_on_machine: "SLURM_STEP_TASKS_PER_NODE",
};

/// A process's place in its job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rank {
    /// The process's share of the work.
    pub shard: Shard,
    /// The process's number among the job's processes on this machine.
    pub on_machine: Shard,
}

impl Rank {
    /// Reads the process's place from the variables of `mpirun` (Open MPI, MPICH), `srun` or a Slurm job array. Without
    /// any, it has the whole job. The ranks of a launcher in each task of an array share that task's part.
    ///
    /// A command that is typed into the shell of `srun --pty` runs only once, so it has the whole job too.
    ///
    /// # Errors
    /// If one of those variables is not a whole number, a rank is not below the number of ranks, or the tasks of a
    /// Slurm array are not an even range.
    pub fn from_environment() -> Result<Self> {
        let rank = Self::from_launcher()?;
        let Some(task) = ArrayTask::from_environment()? else { return Ok(rank) };
        let ranks = rank.shard.count();
        let index = task.index.saturating_mul(ranks).saturating_add(rank.shard.index());
        Ok(Self { shard: Shard::new(index, task.count.saturating_mul(ranks))?, ..rank })
    }

    /// The process's place among those that one `mpirun` or `srun` has started.
    fn from_launcher() -> Result<Self> {
        // MPI's come first, since `mpirun` under Slurm starts its helpers with `srun`.
        for launcher in [OPEN_MPI, MPICH, SRUN] {
            let [Some(index), Some(count)] = [number(launcher.rank)?, number(launcher.ranks)?] else { continue };
            if launcher.describes_interactive_shell()? {
                continue;
            }
            let local_index = number(launcher.rank_on_machine)?.or(number(SRUN.rank_on_machine)?).unwrap_or(0);
            let local_count = number(launcher.ranks_on_machine)?.or(number(SRUN.ranks_on_machine)?).unwrap_or(0);
            let on_machine = Shard::new(local_index, local_count.max(local_index + 1))?;
            return Ok(Self { shard: Shard::new(index, count)?, on_machine });
        }
        Ok(Self::default())
    }
}

/// One of the tasks of a Slurm job array, counted from 0.
struct ArrayTask {
    index: usize,
    count: usize,
}

impl ArrayTask {
    /// The task that this process belongs to, or `None` outside a job array.
    fn from_environment() -> Result<Option<Self>> {
        let Some(id) = number("SLURM_ARRAY_TASK_ID")? else { return Ok(None) };
        let first = number("SLURM_ARRAY_TASK_MIN")?.unwrap_or(0);
        let last = number("SLURM_ARRAY_TASK_MAX")?;
        let step = number("SLURM_ARRAY_TASK_STEP")?.unwrap_or(1).max(1);
        let spanned = last.map(|last| last.saturating_sub(first) / step + 1);
        let count = number("SLURM_ARRAY_TASK_COUNT")?.or(spanned);

        // A list of tasks with gaps, such as 1,2,7, has fewer than its range spans.
        let has_gaps = spanned.is_some() && count != spanned;
        let is_in_range = id >= first && (id - first).is_multiple_of(step);
        match count {
            Some(count) if is_in_range && !has_gaps => Ok(Some(Self { index: (id - first) / step, count })),
            _ => {
                Err(Error::invalid("the tasks of this Slurm array are not an even range, so say which shard each has"))
            }
        }
    }
}

impl Launcher {
    /// Whether its variables were set for the shell of `srun --pty`, and have only been inherited by this process.
    fn describes_interactive_shell(&self) -> Result<bool> {
        // Slurm's PMI plug-in sets MPICH's variables too, but not those for the machine.
        let is_slurms_pmi = *self == MPICH
            && number(MPICH.rank_on_machine)?.is_none()
            && number(MPICH.ranks)? == number(SRUN.ranks)?
            && number(MPICH.rank)? == number(SRUN.rank)?;
        if *self != SRUN && !is_slurms_pmi {
            return Ok(false);
        }

        // Only task 0 gets the terminal. A further `srun` in that shell passes the port on, but starts this process as a task.
        let has_terminal = std::env::var_os("SLURM_PTY_PORT").is_some() || std::io::stdin().is_terminal();
        let is_task_itself = number("SLURM_TASK_PID")? == Some(std::process::id() as usize);
        Ok(number(self.rank)? == Some(0) && has_terminal && !is_task_itself)
    }
}

/// The value of the variable `name`, if it is set. Slurm writes a list such as `4(x2),3`, whose first number is the
/// greatest.
fn number(name: &str) -> Result<Option<usize>> {
    let Some(text) = std::env::var_os(name).filter(|text| !text.is_empty()) else { return Ok(None) };
    let parsed = text.to_str().and_then(|text| text.split(['(', ',']).next()?.trim().parse::<usize>().ok());
    parsed.map(Some).ok_or_else(|| Error::invalid(format!("{name} is {text:?}, which is not a whole number")))
}
