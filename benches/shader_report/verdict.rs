//! The budgets that the kernels must keep.

use std::process::ExitCode;

use crate::Row;

/// Four for each of an H100's 132 multiprocessors.
const MIN_SENSE_WORKGROUPS: u64 = 528;
const MAX_SENSE_REGISTERS: u64 = 96;

pub fn print(rows: &[Row]) -> ExitCode {
    let mut failures = spills(rows);
    failures.extend(sense_failures(rows));

    if failures.is_empty() {
        println!(
            "PASS: no kernel spills, and SENSE's convolutions have at least {MIN_SENSE_WORKGROUPS} workgroups \
             and at most {MAX_SENSE_REGISTERS} registers on sm_90."
        );
        return ExitCode::SUCCESS;
    }
    println!("FAIL:");
    for failure in failures {
        println!("- {failure}");
    }
    ExitCode::FAILURE
}

fn spills(rows: &[Row]) -> Vec<String> {
    let mut failures = Vec::new();
    for Row { launch, usage } in rows {
        let name = format!("{}, `{}`", launch.workload, launch.file);
        if usage.sm_90.spilled_bytes > 0 {
            failures.push(format!("{name}: spills {} bytes on sm_90", usage.sm_90.spilled_bytes));
        }
        if usage.amd.spilled_registers > 0 {
            failures.push(format!("{name}: spills {} registers on AMD", usage.amd.spilled_registers));
        }
    }
    failures
}

fn sense_failures(rows: &[Row]) -> Vec<String> {
    let convolutions: Vec<&Row> =
        rows.iter().filter(|row| row.launch.workload == "SENSE" && row.launch.kernel == "convolution").collect();
    if convolutions.is_empty() {
        return vec!["SENSE has no convolution to check".into()];
    }

    let mut failures = Vec::new();
    for Row { launch, usage } in convolutions {
        let name = format!("SENSE, `{}`", launch.file);
        if launch.workgroups < MIN_SENSE_WORKGROUPS {
            failures.push(format!("{name}: {} workgroups, fewer than {MIN_SENSE_WORKGROUPS}", launch.workgroups));
        }
        let registers = usage.sm_90.registers;
        if registers > MAX_SENSE_REGISTERS {
            failures.push(format!("{name}: {registers} registers on sm_90, more than {MAX_SENSE_REGISTERS}"));
        }
    }
    failures
}
