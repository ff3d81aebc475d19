//! A text in both languages, and the macro that defines the catalogs.

use std::fmt;

use crate::model::Language;

/// It does not implement `Display`, so that whoever prints it must choose a language.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    english: String,
    korean: String,
}

impl Message {
    pub(super) fn new(english: String, korean: String) -> Self {
        Self { english, korean }
    }

    /// Text that has no translation, such as a path or another program's output.
    pub fn from_text(text: impl ToString) -> Self {
        Self::new(text.to_string(), text.to_string())
    }

    pub fn join(messages: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        let (english, korean): (Vec<_>, Vec<_>) = messages
            .into_iter()
            .map(|message| (message.english, message.korean))
            .unzip();
        Self::new(english.join(separator), korean.join(separator))
    }

    pub fn get_text(&self, language: Language) -> &str {
        match language {
            Language::English => &self.english,
            Language::Korean => &self.korean,
        }
    }

    /// The text for shared refs and GitHub, whose readers may have another language than the writer.
    pub fn as_english(&self) -> &str {
        &self.english
    }
}

/// A value that can be a parameter of a message.
pub trait Localize {
    fn localize(&self, language: Language) -> String;
}

impl<T: fmt::Display + ?Sized> Localize for T {
    fn localize(&self, _: Language) -> String {
        self.to_string()
    }
}

impl Localize for Message {
    fn localize(&self, language: Language) -> String {
        self.get_text(language).to_owned()
    }
}

impl Localize for &Message {
    fn localize(&self, language: Language) -> String {
        self.get_text(language).to_owned()
    }
}

/// Defines one function for each entry. An entry whose texts do not both use every parameter does not compile.
macro_rules! define_messages {
    ($($(#[$doc:meta])* $name:ident($($parameter:ident),* $(,)?) { en: $english:literal, ko: $korean:literal $(,)? })*) => {$(
        $(#[$doc])*
        pub fn $name($($parameter: impl $crate::messages::Localize),*) -> $crate::messages::Message {
            $crate::messages::Message::new(
                format!($english $(, $parameter = $crate::messages::Localize::localize(&$parameter, $crate::model::Language::English))*),
                format!($korean $(, $parameter = $crate::messages::Localize::localize(&$parameter, $crate::model::Language::Korean))*),
            )
        }
    )*};
}
pub(super) use define_messages;
