//! A user's WGSL, with the prelude after it so that its lines keep their numbers.

use std::collections::HashSet;

use wgpu::naga::Span;

use crate::Error;
use crate::layout::Layout;
use crate::ops::wgsl::{COMPLEX, FUNCTIONS};

/// The highest that every device has.
pub(super) const LAYOUTS_BINDING: u32 = 999;
const MOST_AXES: u64 = 8;

pub(super) struct Source {
    pub whole: String,
    user_bytes: usize,
    /// The storage buffers and textures, which have a field each in `layouts`, and whether the user's code reads it.
    pub arrays: Vec<(String, bool)>,
    /// Whether it copes with a launch that is folded into rows.
    pub uses_invocation_index: bool,
}

impl Source {
    pub fn new(user: &str) -> Self {
        let user = user.trim_start_matches('\u{feff}');
        let tokens: Vec<&str> = pieces(user).filter(|piece| !piece.trim().is_empty() && !is_comment(piece)).collect();
        let (declared, array_names) = declarations(&tokens);
        let has = |sought: &[&str]| tokens.windows(sought.len()).any(|window| window == sought);

        // The user's names win, so that a prelude which grows breaks no program.
        let library = [COMPLEX, FUNCTIONS, include_str!("../../../shaders/indexing.wgsl")].concat();
        let own = |name: &str| if declared.contains(name) { format!("larmor_{name}") } else { name.to_owned() };
        let library_names =
            declarations(&pieces(&library).filter(|piece| !piece.trim().is_empty()).collect::<Vec<_>>()).0;
        let is_renamed = |piece: &str| library_names.contains(piece) || piece == "layouts";
        let prelude: String =
            pieces(&library).map(|piece| if is_renamed(piece) { own(piece) } else { piece.to_owned() }).collect();
        let fields: String = array_names.iter().map(|name| format!("{name}: {}, ", own("Layout"))).collect();
        let layouts = format!("@group(0) @binding({LAYOUTS_BINDING}) var<uniform> {}: LarmorLayouts;", own("layouts"));
        Self {
            whole: format!("{user}\n{prelude}struct LarmorLayouts {{ {fields}larmor_row: u32 }}\n{layouts}\n"),
            user_bytes: user.len(),
            arrays: array_names.iter().map(|&name| (name.to_owned(), has(&["layouts", ".", name]))).collect(),
            uses_invocation_index: has(&["invocation_index", "("]) && !declared.contains("invocation_index"),
        }
    }

    /// An error at the first of `spans` that is in the user's code, or else at its end, where an unclosed bracket shows.
    pub fn error(&self, spans: impl IntoIterator<Item = Span>, reason: impl Into<String>) -> Error {
        let user = &self.whole[..self.user_bytes];
        let mut starts = spans.into_iter().filter_map(|span| Some(span.to_range()?.start));
        let start = starts.find(|&start| start < user.len()).unwrap_or(user.trim_end().len());
        let line_start = user[..start].rfind('\n').map_or(0, |newline| newline + 1);
        Error::Shader {
            line: user[..start].matches('\n').count() as u32 + 1,
            column: user[line_start..start].chars().count() as u32 + 1,
            code: user[line_start..].lines().next().unwrap_or_default().trim().to_owned(),
            reason: reason.into(),
        }
    }
}

/// `layout` as the prelude's `Layout` holds it.
pub(super) fn layout_words(layout: &Layout) -> crate::Result<[u32; 20]> {
    crate::error::check_limit(
        "the number of axes of a layout that a kernel reads",
        layout.shape().len() as u64,
        MOST_AXES,
    )?;
    let mut words = [0; 20];
    words[..3].copy_from_slice(&crate::layout::convert_indices(&[
        layout.shape().len(),
        layout.len(),
        layout.offset(),
    ])?);
    for axis in 0..MOST_AXES as usize {
        words[4 + axis] = layout.shape().get(axis).map_or(1, |&len| len as u32);
        words[12 + axis] = layout.strides().get(axis).map_or(0, |&stride| stride as u32);
    }
    Ok(words)
}

fn is_comment(piece: &str) -> bool {
    piece.starts_with("//") || piece.starts_with("/*")
}

/// Cuts WGSL into words, comments and single other characters.
fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let end = match first {
            _ if rest.starts_with("//") => rest.find(['\n', '\r']),
            _ if rest.starts_with("/*") => end_of_block_comment(rest.as_bytes()),
            _ if is_word(first) => rest.find(|c| !is_word(c)),
            _ => Some(first.len_utf8()),
        };
        let piece;
        (piece, rest) = rest.split_at(end.unwrap_or(rest.len()));
        Some(piece)
    })
}

/// These comments nest.
fn end_of_block_comment(text: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (0, 0);
    loop {
        (depth, at) = match text.get(at..at + 2)? {
            b"/*" => (depth + 1, at + 2),
            b"*/" => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
        if depth == 0 {
            return Some(at);
        }
    }
}

/// The names declared outside of functions, and those among them of storage buffers and textures. naga cannot tell us,
/// since the code does not parse until `layouts` has these fields.
fn declarations<'a>(tokens: &[&'a str]) -> (HashSet<&'a str>, Vec<&'a str>) {
    let (mut declared, mut arrays, mut depth) = (HashSet::new(), Vec::new(), 0);
    for start in 0..tokens.len() {
        match tokens[start..] {
            ["{", ..] => depth += 1,
            ["}", ..] => depth -= 1,
            _ if depth != 0 => {}
            ["var", "<", space, ..] => {
                let name = tokens[start..].iter().skip_while(|&&token| token != ">").nth(1).copied();
                let is_new = name.is_some_and(|name| declared.insert(name));
                arrays.extend(name.filter(|_| is_new && space == "storage"));
            }
            ["var", name, ":", class, ..] if class.starts_with("texture_") => {
                arrays.extend(declared.insert(name).then_some(name))
            }
            ["fn" | "const" | "struct" | "alias" | "override" | "var", name, ..] => drop(declared.insert(name)),
            _ => {}
        }
    }
    (declared, arrays)
}
