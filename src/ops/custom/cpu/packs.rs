//! The arrays of a pack, as the CPU side of a user's kernel sees them. A *table* is the `array<Layout>` that says where they lie.

use super::{CpuLaunch, Given};
use crate::array::RawRef;
use crate::layout::Layout;
use crate::{Element, HostView, HostViewMut, Result};

impl CpuLaunch<'_> {
    /// The arrays of a [`Pack`](crate::ops::Pack), whose elements are the read-only buffer `name` and whose layouts are `table`.
    ///
    /// # Errors
    /// If [`read`](Self::read) would fail, or `table` is not an `array<Layout>` for all of those elements.
    pub fn read_pack<T: Element>(&self, name: &str, table: &str) -> Result<Vec<HostView<'_, T>>> {
        let elements = self.read::<T>(name)?;
        let layouts = self.table_for(elements.raw(), table)?;
        let (mut rest, _) = elements.host()?.parts();

        let mut arrays = Vec::new();
        for layout in layouts {
            let own = rest.split_off(..layout.len()).expect("the lengths add up");
            arrays.push(HostView::new(own, layout));
        }
        Ok(arrays)
    }

    /// Takes the arrays of a [`Pack`](crate::ops::Pack), whose elements are the writable buffer `name` and whose layouts are
    /// `table`. They can be taken once in a launch.
    ///
    /// # Errors
    /// If [`write`](Self::write) would fail, or `table` is not an `array<Layout>` for all of those elements.
    pub fn write_pack<T: Element>(&self, name: &str, table: &str) -> Result<Vec<HostViewMut<'_, T>>> {
        let elements = self.write::<T>(name)?;
        let layouts = self.table_for(elements.raw(), table)?;
        let mut rest = elements.host_mut()?.storage();

        let mut arrays = Vec::new();
        for layout in layouts {
            let own = rest.split_off_mut(..layout.len()).expect("the lengths add up");
            arrays.push(HostViewMut::new(own, layout));
        }
        Ok(arrays)
    }

    /// The layouts in `table`, if their arrays together are all of `elements`.
    fn table_for(&self, elements: &RawRef, table: &str) -> Result<&[Layout]> {
        let (slot, given) = self.find(table)?;
        let Given::Layouts(layouts) = given else { return Err(self.error(slot, "is not an array<Layout>")) };
        let total: usize = layouts.iter().map(Layout::len).sum();
        if !elements.is_whole() || elements.layout().len() != total {
            let reason = format!("is for a whole array of {total} elements, not for shape {:?}", elements.shape());
            return Err(self.error(slot, &reason));
        }
        Ok(layouts)
    }
}

/// The `layouts` of a pack's arrays, which follow each other without gaps, each counted from its own first element.
pub(super) fn without_offsets(layouts: &[Layout]) -> Result<Vec<Layout>> {
    layouts.iter().map(|layout| Layout::new(layout.shape().to_vec(), layout.strides().to_vec(), 0)).collect()
}
