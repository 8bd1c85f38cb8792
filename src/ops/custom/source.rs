//! A user's WGSL, with the prelude after it so that its lines keep their numbers.

use wgpu::naga::Span;

use super::prelude::Prelude;
use super::tokens::{declarations, tokens};
use crate::layout::Layout;
use crate::{Error, Result};

/// The highest that every device has.
pub(super) const LAYOUTS_BINDING: u32 = 999;
const MOST_AXES: u64 = 8;

pub(super) struct Source {
    pub whole: String,
    user_bytes: usize,
    /// The storage buffers and textures, which have a field each in `layouts`, and what the user's code does with it.
    pub arrays: Vec<(String, LayoutUse)>,
    /// Whether it copes with a launch that is folded into rows.
    pub uses_invocation_index: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LayoutUse {
    None,
    /// Only the rank, length or extents.
    Sizes,
    /// Anything else, which is taken to be finding the elements.
    Positions,
}

impl Source {
    pub fn new(user: &str) -> Result<Self> {
        let user = user.trim_start_matches('\u{feff}');
        let tokens = tokens(user);
        let (declared, array_names) = declarations(&tokens);
        let prelude = Prelude::for_code(&tokens, &declared);
        let fields: String = array_names.iter().map(|name| format!("{name}: {}, ", prelude.name("Layout"))).collect();
        let layouts =
            format!("@group(0) @binding({LAYOUTS_BINDING}) var<uniform> {}: LarmorLayouts;", prelude.name("layouts"));
        let source = Self {
            whole: format!("{user}\n{}struct LarmorLayouts {{ {fields}larmor_row: u32 }}\n{layouts}\n", prelude.code()),
            user_bytes: user.len(),
            arrays: array_names.iter().map(|&name| (name.to_owned(), layout_use(&tokens, name))).collect(),
            uses_invocation_index: tokens.contains(&"invocation_index") && !declared.contains("invocation_index"),
        };
        match prelude.hidden_built_in() {
            None => Ok(source),
            Some(name) => {
                let start = (name.as_ptr().addr() - user.as_ptr().addr()) as u32;
                Err(source.error(
                    [Span::new(start, start + 1)],
                    format!("'{name}' hides a built-in function that the prelude needs here"),
                ))
            }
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
pub(super) fn layout_words(layout: &Layout) -> Result<[u32; 20]> {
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

fn layout_use(tokens: &[&str], name: &str) -> LayoutUse {
    let mentions = (0..tokens.len()).filter(|&at| tokens[at..].starts_with(&["layouts", ".", name]));
    let uses = mentions.map(|at| match (&tokens[..at], &tokens[at + 3..]) {
        ([.., "extent", "("], _) | (_, [".", "len" | "rank" | "shape", ..]) => LayoutUse::Sizes,
        _ => LayoutUse::Positions,
    });
    uses.max().unwrap_or(LayoutUse::None)
}
