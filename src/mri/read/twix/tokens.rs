//! Splitting XProtocol, the nested text that most of a protocol is in, into braces and values.
//!
//! A parameter looks like `<ParamDouble."flFactor"> { <Precision> 6  1.5 }`. What stands in angle brackets is a *tag*. One such as
//! `<Precision>` describes the parameter with the value or the braces that follow it, which are no values of the parameter.

/// A piece of XProtocol.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token<'a> {
    Open,
    Close,
    /// A number or a word, or a text without its quotation marks.
    Value(&'a str),
}

/// The braces and the values of a text, without its tags and what belongs to those.
pub(super) struct Tokens<'a> {
    rest: &'a str,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text }
    }

    /// Passes over any tags that come next, and tells whether there were any.
    fn skip_tags(&mut self) -> bool {
        let mut has_tag = false;
        while let Some(tag) = self.rest.trim_start().strip_prefix('<') {
            self.rest = tag.split_once('>').map_or("", |(_, after)| after);
            has_tag = true;
        }
        has_tag
    }

    /// Passes over one value, or one pair of braces with all that is in them.
    fn skip_item(&mut self) {
        let mut depth = 0usize;
        while let Some(token) = self.next_brace_or_value() {
            match token {
                Token::Open => depth += 1,
                Token::Close => depth = depth.saturating_sub(1),
                Token::Value(_) => {}
            }
            if depth == 0 {
                return;
            }
            self.skip_tags();
        }
    }

    fn next_brace_or_value(&mut self) -> Option<Token<'a>> {
        let text = self.rest.trim_start();
        let (token, rest) = match text.chars().next()? {
            '{' => (Token::Open, &text[1..]),
            '}' => (Token::Close, &text[1..]),
            '"' => text[1..].split_once('"').map(|(quoted, rest)| (Token::Value(quoted), rest))?,
            _ => {
                let len = text.find(|c: char| c.is_whitespace() || c == '{' || c == '}').unwrap_or(text.len());
                (Token::Value(&text[..len]), &text[len..])
            }
        };
        self.rest = rest;
        Some(token)
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        while self.skip_tags() {
            self.skip_item();
        }
        self.next_brace_or_value()
    }
}
