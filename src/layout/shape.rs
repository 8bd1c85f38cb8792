//! The shape and memory order of a new array.

/// Which index runs fastest in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Order {
    /// The last index runs fastest, as in C and NumPy.
    #[default]
    RowMajor,
    /// The first index runs fastest, as in Fortran, MATLAB and BART.
    ColumnMajor,
}

impl Order {
    /// The axes of an array of `rank`, from the one that runs fastest in memory to the slowest.
    pub(crate) fn fastest_first(self, rank: usize) -> Vec<usize> {
        match self {
            Self::RowMajor => (0..rank).rev().collect(),
            Self::ColumnMajor => (0..rank).collect(),
        }
    }
}

/// Axis lengths with a memory order.
///
/// Constructors take anything that converts to it: a length or a list of lengths is row-major, and
/// `(lengths, order)` says otherwise. [`shape!`](crate::shape) joins several into one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    lengths: Vec<usize>,
    order: Order,
}

impl Shape {
    /// Appends one axis or a list of axes.
    #[must_use]
    pub fn join(mut self, more: impl Extents) -> Self {
        self.lengths.extend_from_slice(more.extents());
        self
    }

    /// Sets the memory order, and keeps the lengths.
    #[must_use]
    pub fn with_order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// The length of each axis.
    pub fn lengths(&self) -> &[usize] {
        &self.lengths
    }

    /// The memory order.
    pub fn order(&self) -> Order {
        self.order
    }
}

/// Keeps other crates from implementing [`Extents`].
mod sealed {
    pub trait Sealed {}
    impl Sealed for usize {}
    impl Sealed for [usize] {}
    impl<const N: usize> Sealed for [usize; N] {}
    impl Sealed for Vec<usize> {}
    impl<E: Sealed + ?Sized> Sealed for &E {}
}

/// One axis length, or a list of them.
pub trait Extents: sealed::Sealed {
    /// The lengths.
    fn extents(&self) -> &[usize];
}

impl Extents for usize {
    fn extents(&self) -> &[usize] {
        std::slice::from_ref(self)
    }
}

impl Extents for [usize] {
    fn extents(&self) -> &[usize] {
        self
    }
}

impl<const N: usize> Extents for [usize; N] {
    fn extents(&self) -> &[usize] {
        self
    }
}

impl Extents for Vec<usize> {
    fn extents(&self) -> &[usize] {
        self
    }
}

impl<E: Extents + ?Sized> Extents for &E {
    fn extents(&self) -> &[usize] {
        (**self).extents()
    }
}

impl<E: Extents> From<E> for Shape {
    fn from(lengths: E) -> Self {
        Self::default().join(lengths)
    }
}

impl<E: Extents> From<(E, Order)> for Shape {
    fn from((lengths, order): (E, Order)) -> Self {
        Self::from(lengths).with_order(order)
    }
}

/// Joins lengths and lists of lengths into one row-major [`Shape`](crate::Shape).
///
/// ```
/// let image = [230, 180];
/// assert_eq!(larmor::shape![8, image, 2].lengths(), [8, 230, 180, 2]);
/// ```
#[macro_export]
macro_rules! shape {
    ($($part:expr),* $(,)?) => {
        $crate::Shape::default()$(.join(&$part))*
    };
}
