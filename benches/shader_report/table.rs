//! The Markdown table, with a row for each launch.

use crate::Row;

struct Column {
    title: &'static str,
    cell: fn(&Row) -> String,
}

const COLUMNS: [Column; 13] = [
    Column { title: "workload", cell: |row| row.launch.workload.clone() },
    Column { title: "kernel", cell: |row| row.launch.kernel.clone() },
    Column { title: "workgroups", cell: |row| row.launch.workgroups.to_string() },
    Column { title: "threads", cell: |row| row.launch.threads.to_string() },
    Column { title: "workgroup memory", cell: |row| bytes(row.usage.sm_90.shared_bytes) },
    Column { title: "sm_90 registers", cell: |row| row.usage.sm_90.registers.to_string() },
    Column { title: "sm_90 spills", cell: |row| bytes(row.usage.sm_90.spilled_bytes) },
    Column { title: "sm_90 stack", cell: |row| bytes(row.usage.sm_90.stack_bytes) },
    Column { title: "AMD VGPRs", cell: |row| row.usage.amd.vgprs.to_string() },
    Column { title: "AMD spills", cell: |row| row.usage.amd.spilled_registers.to_string() },
    Column { title: "AMD scratch", cell: |row| bytes(row.usage.amd.scratch_bytes) },
    Column { title: "AMD LDS", cell: |row| bytes(row.usage.amd.lds_bytes) },
    Column { title: "AMD instructions", cell: |row| row.usage.amd.instructions.to_string() },
];

pub fn print(rows: &[Row]) {
    let mut lines = vec![COLUMNS.map(|column| column.title.to_owned()), COLUMNS.map(|_| "---".to_owned())];
    for row in rows {
        lines.push(COLUMNS.map(|column| (column.cell)(row)));
    }

    let mut widths = [0; COLUMNS.len()];
    for line in &lines {
        for (width, cell) in widths.iter_mut().zip(line) {
            *width = cell.chars().count().max(*width);
        }
    }

    for line in &lines {
        for (width, cell) in widths.into_iter().zip(line) {
            print!("| {cell:width$} ");
        }
        println!("|");
    }
}

fn bytes(count: u64) -> String {
    format!("{count} B")
}
