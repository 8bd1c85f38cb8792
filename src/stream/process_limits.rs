//! The limits that Linux puts on one process's memory: those of `ulimit`, and those of its control groups.

use std::fs;
use std::path::{Path, PathBuf};

/// The fewest bytes that this process has left under any limit, or `None` if it has no limit.
pub(super) fn bytes_left() -> Option<u64> {
    left_for(Path::new("/proc/self"))
}

/// The fewest bytes left under any limit of the process whose folder in /proc is `process`.
fn left_for(process: &Path) -> Option<u64> {
    let limits = read(&process.join("limits"));
    let status = read(&process.join("status"));
    let mut left = Vec::new();
    for (limit, used_kib) in [("Max address space", "VmSize:"), ("Max data size", "VmData:")] {
        if let Some(limit) = number_after(&limits, limit) {
            left.push(limit.saturating_sub(1024 * number_after(&status, used_kib).unwrap_or(0)));
        }
    }
    left.extend(groups(process).iter().filter_map(|group| left_in(group)));
    left.into_iter().min()
}

/// The folders of the process's control group and of all groups around it, any of which may have a limit.
fn groups(process: &Path) -> Vec<PathBuf> {
    let memberships = read(&process.join("cgroup"));
    let mut folders = Vec::new();
    for line in read(&process.join("mountinfo")).lines() {
        let Some(mount) = Mount::parse(line) else { continue };
        let Some(group) = memberships.lines().find_map(|line| mount.group_in(line)) else { continue };
        // A container may be told its group's path on the host, and yet have that group at the top.
        let below_top = group.strip_prefix(mount.top).unwrap_or(Path::new(""));
        folders.extend(below_top.ancestors().map(|around| mount.folder.join(around)));
    }
    folders
}

/// Where a hierarchy of control groups that may limit memory can be read.
struct Mount<'a> {
    folder: &'a Path,
    /// The group that the folder shows.
    top: &'a Path,
    /// The controller that names the hierarchy in version 1. Version 2 has one hierarchy, without a name.
    controller: &'static str,
}

impl<'a> Mount<'a> {
    /// Parses a line of `mountinfo`, if it is about such a hierarchy.
    fn parse(line: &'a str) -> Option<Self> {
        let (place, system) = line.split_once(" - ")?;
        let controller = match system.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => "",
            ["cgroup", _, options] if options.split(',').any(|option| option == "memory") => "memory",
            _ => return None,
        };
        let mut paths = place.split(' ').skip(3).map(Path::new);
        Some(Self { top: paths.next()?, folder: paths.next()?, controller })
    }

    /// The group that a line of `cgroup` names, if it is in this hierarchy.
    fn group_in<'b>(&self, line: &'b str) -> Option<&'b Path> {
        let (_, rest) = line.split_once(':')?;
        let (controllers, group) = rest.split_once(':')?;
        controllers.split(',').any(|controller| controller == self.controller).then_some(Path::new(group))
    }
}

/// A group's limit, less what its processes hold. Cached files do not count, as they make way.
fn left_in(group: &Path) -> Option<u64> {
    let statistics = read(&group.join("memory.stat"));
    let files = ["memory.max", "memory.high", "memory.limit_in_bytes"];
    let own = files.into_iter().filter_map(|file| read(&group.join(file)).trim().parse().ok());
    // Version 1 also tells the limit of the groups that a container cannot see.
    let limit: u64 = own.chain(number_after(&statistics, "hierarchical_memory_limit ")).min()?;

    let statistic = |version_1: &str, version_2: &str| {
        number_after(&statistics, version_1).or_else(|| number_after(&statistics, version_2))
    };
    let anonymous = statistic("total_rss ", "anon ").unwrap_or(0);
    let shared = statistic("total_shmem ", "shmem ").unwrap_or(0);
    // A group that looks full can still swap, or pass `memory.high`, so small work is not refused.
    Some(limit.saturating_sub(anonymous + shared).max(limit / 16))
}

/// The text of a file. One that is not there is empty, and so sets no limit.
fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The first number on the line that starts with `name`. `None` if that says `unlimited`.
fn number_after(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bytes left to a process whose folder holds `files`, in which `@` stands for that folder.
    fn left_with(files: &[(&str, &str)]) -> Option<u64> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text.replace('@', folder.path().to_str().unwrap())).unwrap();
        }
        left_for(folder.path())
    }

    #[test]
    fn ulimit_counts_what_is_mapped_already() {
        let status = ("status", "VmPeak:\t 900 kB\nVmSize:\t 300 kB\nVmData:\t 100 kB\n");
        let none =
            "Max data size    unlimited    unlimited    bytes\nMax address space    unlimited    unlimited    bytes\n";
        assert_eq!(left_with(&[status, ("limits", none)]), None);
        let address_space = "Max address space    1024000    unlimited    bytes\n";
        assert_eq!(left_with(&[status, ("limits", address_space)]), Some(700 * 1024));
        let both = format!("Max data size    512000    unlimited    bytes\n{address_space}");
        assert_eq!(left_with(&[status, ("limits", &both)]), Some(400 * 1024));
    }

    #[test]
    fn the_limit_of_a_job_holds_for_a_task_that_has_none() {
        let mut files = vec![
            ("cgroup", "0::/job/step/task\n"),
            ("mountinfo", "25 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 25 0:26 / @/v2 rw shared:4 - cgroup2 cgroup2 rw\n"),
            ("v2/job/step/task/cgroup.procs", "1\n"),
            ("v2/job/step/memory.max", "max\n"),
        ];
        assert_eq!(left_with(&files), None);
        files.push(("v2/job/memory.max", "8000\n"));
        files.push(("v2/job/memory.stat", "anon 1000\nfile 6000\nshmem 500\nanon_thp 0\n"));
        assert_eq!(left_with(&files), Some(6500));
        files.push(("v2/job/step/memory.high", "3000\n"));
        assert_eq!(left_with(&files), Some(3000));
    }

    #[test]
    fn a_container_of_version_1_has_its_group_at_the_top() {
        let mut files = vec![
            ("cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/\n"),
            ("mountinfo", "31 25 0:27 /docker/abc @/v1 ro - cgroup cgroup rw,memory\n"),
            ("v1/memory.limit_in_bytes", "4000\n"),
        ];
        assert_eq!(left_with(&files), Some(4000));
        files
            .push(("v1/memory.stat", "rss 1\nshmem 2\nhierarchical_memory_limit 3000\ntotal_rss 700\ntotal_shmem 0\n"));
        assert_eq!(left_with(&files), Some(2300));
    }
}
