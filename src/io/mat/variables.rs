//! Walks a MAT variable, and those inside it, to list them.

use super::stream::{MATRIX, Stream};
use crate::DType;
use crate::io::fault::{Parsed, refuse};
use crate::io::{Content, Entry};
use crate::layout::element_count;

const MOST_DEPTH: usize = 64;
const MOST_ENTRIES: usize = 1 << 20;
/// MATLAB's names have up to 2,048 characters, and each level of nesting adds one.
const MOST_NAME_BYTES: usize = 4096;

const CELL: u32 = 1;
const STRUCT: u32 = 2;
const OPAQUE: u32 = 17;
const IS_COMPLEX: u32 = 0x800;

/// An entry, and where in its stream the numbers start.
pub(super) struct Found {
    pub entry: Entry,
    pub position: u64,
}

/// Lists the matrix element that `stream` is at, under `path` or else its own name. Returns where the element ends.
pub(super) fn walk(stream: &mut Stream, path: Option<String>, depth: usize, found: &mut Vec<Found>) -> Parsed<u64> {
    let tag = stream.tag()?;
    if tag.data_type != MATRIX {
        refuse!("it is damaged: a data element of type {} stands where a variable should", tag.data_type);
    }
    if depth > MOST_DEPTH || found.len() >= MOST_ENTRIES {
        refuse!("it is above the limits of {MOST_DEPTH} levels of structs and cells, and {MOST_ENTRIES} variables");
    }
    // A member that was never assigned has no content at all, and is `[]`.
    if tag.bytes == 0 {
        let entry = path.map(|name| Entry { name, shape: vec![0, 0], content: Content::Numeric(DType::F64) });
        found.extend(entry.map(|entry| Found { entry, position: tag.end }));
        return Ok(tag.end);
    }
    let Some(&flags) = stream.metadata_words()?.first() else { refuse!("it is damaged: a variable has no class") };
    let class = flags & 0xff;
    let lengths = if class == OPAQUE { Vec::new() } else { stream.metadata_words()? };
    let shape: Vec<usize> = lengths.into_iter().map(|len| len as usize).collect();
    let own_name = text(&stream.metadata()?);
    let name = path.unwrap_or(own_name);
    if name.len() > MOST_NAME_BYTES {
        refuse!("a variable's name has {} bytes, above the limit of {MOST_NAME_BYTES}", name.len());
    }

    let count = element_count::<usize>(&shape)?;
    let fields = if class == STRUCT { field_names(stream)? } else { Vec::new() };
    let mut member = |path: String| walk(stream, Some(path), depth + 1, found).and_then(|end| stream.skip_to(end));
    match class {
        CELL if count > 0 => (1..=count).try_for_each(|number| member(format!("{name}{{{number}}}")))?,
        STRUCT if count > 0 && !fields.is_empty() => {
            for number in 1..=count {
                let index = if count > 1 { format!("({number})") } else { String::new() };
                fields.iter().try_for_each(|field| member(format!("{name}{index}.{field}")))?;
            }
        }
        _ => found.push(Found { entry: Entry { name, shape, content: content(flags) }, position: stream.position }),
    }
    Ok(tag.end)
}

fn field_names(stream: &mut Stream) -> Parsed<Vec<String>> {
    let width = stream.metadata_words()?.first().map_or(0, |&width| width as usize);
    Ok(stream.metadata()?.chunks(width.max(1)).map(text).collect())
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

fn content(flags: u32) -> Content {
    let class = match flags & 0xff {
        6 => DType::F64,
        7 => DType::F32,
        8 => DType::I8,
        9 => DType::U8,
        10 => DType::I16,
        11 => DType::U16,
        12 => DType::I32,
        13 => DType::U32,
        14 => DType::I64,
        15 => DType::U64,
        CELL => return Content::Other("empty cell"),
        STRUCT => return Content::Other("empty struct"),
        3 | OPAQUE => return Content::Other("object"),
        4 => return Content::Other("char"),
        5 => return Content::Other("sparse"),
        16 => return Content::Other("function"),
        _ => return Content::Other("unknown"),
    };
    // There are no complex integers here, so those load as the narrowest complex type that holds them.
    Content::Numeric(match flags & IS_COMPLEX {
        0 => class,
        _ if class.widens_to(DType::C32) => DType::C32,
        _ => DType::C64,
    })
}
