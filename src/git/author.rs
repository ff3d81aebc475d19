//! The author of a commit.

#[derive(Clone, Debug, PartialEq)]
pub struct Author {
    pub name: String,
    pub email: String,
}

impl Author {
    /// Parses `Name <email>`. Returns `None` if the name is empty.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (name, email) = text.strip_suffix('>')?.rsplit_once(" <")?;
        if name.is_empty() {
            return None;
        }
        Some(Self {
            name: name.into(),
            email: email.into(),
        })
    }
}
