//! The tracker's child item that represents a SubTask.

pub struct TrackerItem {
    pub key: String,
    pub url: Option<String>,
}
