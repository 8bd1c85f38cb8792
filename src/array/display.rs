//! Printing arrays.

use std::fmt::{self, Debug, Display, Formatter};

use super::{ArrayRef, Element, HostView, NDArray, View, ViewMut};

/// A larger array shows only the ends of its long axes.
const MOST_SHOWN_WHOLE: usize = 1000;
/// How many elements an abridged axis shows at each end.
const SHOWN_AT_EACH_END: usize = 3;

/// Prints nested rows as NumPy does, abridged above 1,000 elements. Width and precision apply to each element. A failed
/// read is printed, not returned.
impl<T: Element> Display for ArrayRef<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("[]");
        }
        match self.host() {
            Ok(host) => write_nested(f, &host, &mut Vec::new(), shown_at_each_end(self.shape())),
            Err(error) => write!(f, "<unreadable {} array of shape {:?}: {error}>", T::DTYPE, self.shape()),
        }
    }
}

/// How many elements each axis of `shape` shows before and after its `...`.
fn shown_at_each_end(shape: &[usize]) -> usize {
    if shape.iter().product::<usize>() <= MOST_SHOWN_WHOLE {
        return MOST_SHOWN_WHOLE;
    }
    // Many short axes can make even the ends too many.
    let shown: usize = shape.iter().map(|&len| len.min(2 * SHOWN_AT_EACH_END)).product();
    if shown <= 2 * MOST_SHOWN_WHOLE { SHOWN_AT_EACH_END } else { 1 }
}

/// Writes the elements whose indices begin with `index`, with at most `ends` from each end of an axis.
fn write_nested<T: Element>(
    f: &mut Formatter<'_>,
    host: &HostView<T>,
    index: &mut Vec<usize>,
    ends: usize,
) -> fmt::Result {
    let depth = index.len();
    let Some(&len) = host.shape().get(depth) else { return Display::fmt(&host[&index], f) };
    let separator = match host.shape().len() - depth - 1 {
        0 => ", ".to_owned(),
        inner_axes => format!(",{}{}", "\n".repeat(inner_axes.min(2)), " ".repeat(depth + 1)),
    };
    let is_abridged = len > 2 * ends;
    let head = if is_abridged { 0..ends } else { 0..len };
    let tail = if is_abridged { len - ends..len } else { 0..0 };

    f.write_str("[")?;
    for i in head.chain(tail.clone()) {
        if i > 0 {
            f.write_str(&separator)?;
        }
        if is_abridged && i == tail.start {
            write!(f, "...{separator}")?;
        }
        index.push(i);
        write_nested(f, host, index, ends)?;
        index.pop();
    }
    f.write_str("]")
}

/// Describes the array without reading it, so it causes no transfer.
impl<T: Element> Debug for ArrayRef<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} array of shape {:?}, strides {:?}", T::DTYPE, self.shape(), self.strides())?;
        if let Some(device) = self.device() {
            write!(f, ", on {device}")?;
        }
        Ok(())
    }
}

/// Prints each of the types as the [`ArrayRef`] that it dereferences to.
macro_rules! format_as_reference {
    ($($type:ty),*) => {$(
        impl<T: Element> Display for $type {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                Display::fmt(&**self, f)
            }
        }

        impl<T: Element> Debug for $type {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                Debug::fmt(&**self, f)
            }
        }
    )*};
}

format_as_reference!(NDArray<T>, View<'_, T>, ViewMut<'_, T>);
