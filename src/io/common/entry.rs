//! What a file says of its variables, without their data.

use crate::{DType, Order};

/// One variable of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The name to read it by, such as `raw.data`, `coils{2}` or `/group/set`. It is empty in a format that has no names.
    pub name: String,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// What its elements are.
    pub content: Content,
    /// Which index runs fastest in the file, and so in the loaded array.
    pub order: Order,
    /// The shape of the chunks that it is stored in, if it is.
    pub chunk: Option<Vec<usize>>,
    /// What its bytes have been through, such as `shuffle` and `deflate`.
    pub filters: Vec<String>,
    /// Whether its numbers are stored with their most significant byte first.
    pub big_endian: bool,
    /// Whether it is a link to an earlier entry.
    pub(crate) is_alias: bool,
    /// The type of the numbers in the file, if a slope and an intercept turn them into its values.
    pub(crate) unscaled: Option<DType>,
}

/// What the elements of a variable are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Content {
    /// Numbers, which load as this type.
    Numeric(DType),
    /// Something that does not load as an array, by kind: `char`, `sparse`, `object` and so on.
    Other(&'static str),
}

/// The content of an HDF5 object or an archive's member that cannot be opened. It may well be an array, so no other counts as the file's only one.
pub(crate) const UNREADABLE: Content = Content::Other("unreadable");

impl Entry {
    /// Whether it is of the kind `char` or `string`, which [`File::read_text`](crate::io::File::read_text) reads.
    pub fn is_text(&self) -> bool {
        matches!(self.content, Content::Other("char" | "string"))
    }

    /// An entry that is stored plainly: without chunks or filters, and little-endian.
    pub(crate) fn new(name: impl Into<String>, shape: Vec<usize>, content: Content, order: Order) -> Self {
        Self {
            name: name.into(),
            shape,
            content,
            order,
            chunk: None,
            filters: Vec::new(),
            big_endian: false,
            is_alias: false,
            unscaled: None,
        }
    }
}

impl std::fmt::Display for Entry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.content {
            Content::Numeric(dtype) => write!(f, "{} ({dtype} {:?})", self.name.escape_debug(), self.shape),
            Content::Other(kind) => write!(f, "{} ({kind})", self.name.escape_debug()),
        }
    }
}

/// Describes the first few `entries` on one line, for a message.
pub(crate) fn listed<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> String {
    const MOST_LISTED: usize = 12;
    let mut entries = entries.into_iter();
    let first = entries.by_ref().take(MOST_LISTED).map(Entry::to_string).collect::<Vec<_>>().join(", ");
    match entries.count() {
        0 if first.is_empty() => "nothing".to_owned(),
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
