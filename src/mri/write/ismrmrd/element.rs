//! An XML document as a tree of elements, each with a text or with other elements in it.

use std::fmt::Display;

use hdf5::types::VarLenAscii;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

/// An element with all that it holds.
#[must_use]
pub(super) struct Element {
    name: &'static str,
    namespace: Option<&'static str>,
    text: String,
    children: Vec<Element>,
}

impl Element {
    /// An element that holds nothing yet.
    pub fn new(name: &'static str) -> Self {
        Self { name, namespace: None, text: String::new(), children: Vec::new() }
    }

    /// Puts it and all that it holds in a `namespace`.
    pub fn in_namespace(self, namespace: &'static str) -> Self {
        Self { namespace: Some(namespace), ..self }
    }

    /// Adds `child` after those that it has.
    pub fn child(self, child: Self) -> Self {
        self.children([child])
    }

    /// Adds all of `children`, which may be an `Option`.
    pub fn children(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    /// Adds an element `name` whose text is `value`.
    pub fn value(self, name: &'static str, value: impl Display) -> Self {
        let text = value.to_string().replace(is_forbidden, "\u{fffd}");
        self.child(Self { text, ..Self::new(name) })
    }

    /// Adds an element `name` for each of `values`, which may be an `Option`.
    pub fn values(mut self, name: &'static str, values: impl IntoIterator<Item = impl Display>) -> Self {
        for value in values {
            self = self.value(name, value);
        }
        self
    }

    /// This element, if it holds any other.
    pub fn unless_empty(self) -> Option<Self> {
        (!self.children.is_empty()).then_some(self)
    }

    /// The document of which this is the root. ISMRMRD's own library reads only strings that HDF5 marks as ASCII, so any other
    /// character is written as its number.
    pub fn document(&self) -> VarLenAscii {
        let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
        let declaration = Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None));
        writer.write_event(declaration).and_then(|()| self.write(&mut writer)).expect("a vector takes any bytes");

        let mut ascii = String::new();
        for character in String::from_utf8_lossy(writer.get_ref()).chars() {
            if character.is_ascii() {
                ascii.push(character);
            } else {
                ascii += &format!("&#{};", u32::from(character));
            }
        }
        VarLenAscii::from_ascii(&ascii).expect("it is ASCII without a zero")
    }

    fn write(&self, writer: &mut Writer<Vec<u8>>) -> std::io::Result<()> {
        let start = writer.create_element(self.name).with_attributes(self.namespace.map(|name| ("xmlns", name)));
        if self.children.is_empty() {
            start.write_text_content(BytesText::new(&self.text))?;
        } else {
            start.write_inner_content(|writer| self.children.iter().try_for_each(|child| child.write(writer)))?;
        }
        Ok(())
    }
}

/// Whether XML has no way to write `character`.
fn is_forbidden(character: char) -> bool {
    matches!(character, '\0'..='\u{1f}' | '\u{fffe}' | '\u{ffff}') && !matches!(character, '\t' | '\n' | '\r')
}
