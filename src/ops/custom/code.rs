//! A user's WGSL, with the prelude after it so that its lines keep their numbers in error messages.

use wgpu::naga::Span;

use super::layouts::{LAYOUTS_BINDING, LayoutUse};
use super::prelude::Prelude;
use crate::ops::wgsl::tokens::{Declarations, tokens};
use crate::{Error, Result};

/// The complete code of a user's kernel.
pub(super) struct KernelCode {
    /// The user's code, the prelude, and the declaration of `layouts`.
    pub whole: String,
    /// The length of the user's part.
    user_bytes: usize,
    /// The storage buffers and textures, in the order of their fields in `layouts`.
    pub arrays: Vec<DeclaredArray>,
    /// Whether the code calls the prelude's `invocation_index`, and so copes with a launch that is folded into rows.
    pub uses_invocation_index: bool,
}

/// A storage buffer or texture that the user's code declares.
pub(super) struct DeclaredArray {
    pub name: String,
    pub layout_use: LayoutUse,
}

impl KernelCode {
    /// Completes the `user`'s code. It fails if that hides one of WGSL's own functions from the prelude.
    pub fn new(user: &str) -> Result<Self> {
        // Some editors start a file with a byte order mark.
        let user = user.trim_start_matches('\u{feff}');
        let tokens = tokens(user);
        let declared = Declarations::find(&tokens);
        let prelude = Prelude::for_code(&tokens, &declared.names);

        let mut arrays = Vec::new();
        for &name in &declared.arrays {
            arrays.push(DeclaredArray { name: name.to_owned(), layout_use: LayoutUse::find(&tokens, name) });
        }
        let code = Self {
            whole: format!("{user}\n{}{}", prelude.code(), declare_layouts(&prelude, &declared.arrays)),
            user_bytes: user.len(),
            arrays,
            uses_invocation_index: tokens.contains(&"invocation_index") && !declared.names.contains("invocation_index"),
        };

        if let Some(name) = prelude.hidden_built_in() {
            // `name` is a slice of `user`.
            let start = name.as_ptr().addr() - user.as_ptr().addr();
            let reason = format!("'{name}' hides a built-in function that the prelude needs here");
            return Err(code.error([span_at(start)], reason));
        }
        Ok(code)
    }

    /// Where the entry point's `@compute` stands, for errors that concern the whole kernel.
    pub fn entry_span(&self) -> Span {
        match self.whole.find("@compute") {
            Some(start) => span_at(start),
            None => Span::default(),
        }
    }

    /// An error at the first of `spans` that is in the user's code, or else at its end, where an unclosed bracket shows.
    pub fn error(&self, spans: impl IntoIterator<Item = Span>, reason: impl Into<String>) -> Error {
        let user = &self.whole[..self.user_bytes];
        let mut starts = spans.into_iter().filter_map(|span| span.to_range()).map(|range| range.start);
        let start = starts.find(|&start| start < user.len()).unwrap_or(user.trim_end().len());

        let line_start = match user[..start].rfind('\n') {
            Some(newline) => newline + 1,
            None => 0,
        };
        Error::Shader {
            line: user[..start].matches('\n').count() as u32 + 1,
            column: user[line_start..start].chars().count() as u32 + 1,
            code: user[line_start..].lines().next().unwrap_or_default().trim().to_owned(),
            reason: reason.into(),
        }
    }
}

/// The span of the one byte at `start`.
fn span_at(start: usize) -> Span {
    Span::new(start as u32, start as u32 + 1)
}

/// WGSL that declares the uniform `layouts`. It has a field for each of `arrays`, and then the invocations in a row of the launch.
fn declare_layouts(prelude: &Prelude, arrays: &[&str]) -> String {
    let layout_type = prelude.name("Layout");
    let variable = prelude.name("layouts");
    let fields: String = arrays.iter().map(|name| format!("{name}: {layout_type}, ")).collect();
    format!(
        "struct LarmorLayouts {{ {fields}larmor_row: u32 }}\n\
         @group(0) @binding({LAYOUTS_BINDING}) var<uniform> {variable}: LarmorLayouts;\n"
    )
}
