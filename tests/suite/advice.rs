//! What an error tells the user to do must work.

use larmor::mri::AxisNames;
use larmor::ops::Kernel;
use larmor::{ArrayRef, NDArray, Order};

use crate::support::*;

/// A kernel that ignores layouts, so it can take only whole arrays in one memory order.
const COPY: &str = "
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read_write> b: array<f32>;
@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3<u32>) { b[id.x] = a[id.x]; }";

#[test]
fn a_kernel_takes_a_refused_array_after_to_order() {
    let kernel = Kernel::new(&gpu(), COPY).unwrap();
    let mut output = NDArray::<f32>::zeros([2, 3]).unwrap();
    let whole = random_real(([2, 3], Order::ColumnMajor), 1);
    let larger = random_real(([2, 5], Order::ColumnMajor), 2);
    for input in [whole.view(), larger.view().slice(1, ..3).unwrap()] {
        let mut launch = |input: &ArrayRef<f32>| kernel.launch().read("a", input).write("b", &mut output).run(6);
        let message = launch(&input).unwrap_err().to_string();
        assert!(message.contains("`to_order") && !message.contains("`copy`"), "{message}");

        launch(&input.to_order(Order::RowMajor).unwrap()).unwrap();
        assert_close(&output, &wide(&input), 0.0, message);
    }
}

#[test]
fn a_refused_reshape_names_the_order_that_allows_it() {
    for (own, wanted) in [(Order::RowMajor, Order::ColumnMajor), (Order::ColumnMajor, Order::RowMajor)] {
        let array = random_real(([2, 3], own), 1);
        assert_refused(array.view().reshape(([6], wanted)), &[&format!("to_order(Order::{wanted:?})")]);
        assert_eq!(array.to_order(wanted).unwrap().reshape(([6], wanted)).unwrap().shape(), [6]);
    }
}

#[test]
fn a_refused_view_can_be_lent_after_copy() {
    let array = random_real([2, 3], 1).on(&gpu());
    let row = array.view().slice(0, ..1).unwrap();
    for view in [array.view().flip(1).unwrap(), row.clone(), row.broadcast(&[4, 3]).unwrap()] {
        assert_refused(larmor::interop::lend_buffer(&view), &["`copy`"]);
        larmor::interop::lend_buffer(&view.copy().unwrap()).unwrap();
    }
}

#[test]
fn too_few_names_for_non_cartesian_data_get_a_suggestion() {
    assert_refused("shot,sample".parse::<AxisNames>().unwrap().check(&[4, 20, 64]), &["suggests coil,shot,sample"]);
}
