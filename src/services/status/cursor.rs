//! The `cursor` of a status: a digest of each part of the report. It is stored by its caller alone, so no caller's
//! `status` affects another's `--wait --after`.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use strum::VariantArray;

use super::error::StatusError;
use crate::model::Digest;

const DIGEST_LENGTH: usize = 6;
/// The digests of the subject and of each topic.
const DIGEST_COUNT: usize = 1 + StatusTopic::VARIANTS.len();

/// A part of a status.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    JsonSchema,
    strum::Display,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StatusTopic {
    State,
    Review,
    Threads,
    Ci,
    Sync,
    Delivery,
    BlockedBy,
}

impl StatusTopic {
    /// Returns the topic of the result's `field`. `None` for a field that follows from others, or that depends on the
    /// caller's directory, language or clock.
    fn from_field(field: &str) -> Option<Self> {
        Some(match field {
            "next" | "reasons" | "retry_at" | "waiting_on" | "since" | "approval_lost" => {
                return None;
            }
            "review" | "revision" | "approval" | "risk" => Self::Review,
            "threads" => Self::Threads,
            "ci" | "trunk_ci" => Self::Ci,
            "needs_sync"
            | "behind"
            | "conflicts"
            | "unpublished_changes"
            | "unpublished_commits" => Self::Sync,
            "deployment" | "release" | "tracker" => Self::Delivery,
            "blocked_by" => Self::BlockedBy,
            _ => Self::State,
        })
    }
}

/// The text that each topic's digest covers.
#[derive(Default)]
pub struct TopicContents(BTreeMap<StatusTopic, Vec<String>>);

impl TopicContents {
    pub fn add_text(&mut self, topic: StatusTopic, text: impl ToString) {
        self.0.entry(topic).or_default().push(text.to_string());
    }

    /// Adds the fields of `view`, the JSON of a status, including those of each SubTask in an overview.
    pub fn add_view(&mut self, view: &Value) {
        for (field, value) in view.as_object().into_iter().flatten() {
            match (field.as_str(), StatusTopic::from_field(field)) {
                ("subtasks", _) => {
                    for summary in value.as_array().into_iter().flatten() {
                        self.add_view(summary);
                    }
                }
                ("workspace", Some(topic)) => self.add_text(topic, value.is_null()),
                (_, Some(topic)) => {
                    self.add_text(topic, format!("{} {field} {value}", view["subtask"]))
                }
                (_, None) => {}
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StatusCursor {
    /// `DIGEST_COUNT` digests.
    digests: Vec<String>,
}

impl StatusCursor {
    pub fn new(subject_key: &str, contents: &TopicContents) -> Self {
        let mut digests = vec![compute_short_digest([subject_key])];
        for topic in StatusTopic::VARIANTS {
            digests.push(compute_short_digest(
                contents.0.get(topic).into_iter().flatten(),
            ));
        }
        Self { digests }
    }

    /// Fails unless `text` is the cursor of a status of `subject_key`.
    pub fn parse(text: &str, subject_key: &str) -> Result<Self, StatusError> {
        let text = text
            .trim_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
        let digests = text.as_bytes().chunks(DIGEST_LENGTH).take(DIGEST_COUNT);
        let cursor = Self {
            digests: digests
                .map(|digest| String::from_utf8_lossy(digest).into_owned())
                .collect(),
        };
        // The formatted cursor ends in a checksum.
        if cursor.digests.len() != DIGEST_COUNT || cursor.to_string() != text {
            return Err(StatusError::MalformedCursor);
        }
        if cursor.digests[0] != compute_short_digest([subject_key]) {
            return Err(StatusError::CursorOfOtherSubject);
        }
        Ok(cursor)
    }

    pub fn list_changed_topics(&self, baseline: &Self) -> Vec<StatusTopic> {
        let digest_pairs = self.digests.iter().zip(&baseline.digests).skip(1);
        StatusTopic::VARIANTS
            .iter()
            .zip(digest_pairs)
            .filter(|(_, (digest, baseline_digest))| digest != baseline_digest)
            .map(|(&topic, _)| topic)
            .collect()
    }
}

impl fmt::Display for StatusCursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let checksum = compute_short_digest(&self.digests);
        write!(formatter, "{}{checksum}", self.digests.concat())
    }
}

fn compute_short_digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    Digest::from_parts(parts).as_str()[..DIGEST_LENGTH].to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn build_cursor(view: &Value) -> StatusCursor {
        let mut contents = TopicContents::default();
        contents.add_view(view);
        StatusCursor::new("repository", &contents)
    }

    #[test]
    fn changed_topics_cover_each_subtask_of_an_overview() {
        let build_overview = |first_fields: Value, second_fields: Value| {
            let mut view = json!({ "subtasks": [first_fields, second_fields] });
            view["subtasks"][0]["subtask"] = json!("sk-101");
            view["subtasks"][1]["subtask"] = json!("sk-102");
            build_cursor(&view)
        };
        let baseline = build_overview(json!({ "behind": true, "ci": "pending" }), json!({}));
        let cursor = build_overview(
            json!({ "ci": "passed", "next": [] }),
            json!({ "behind": true }),
        );
        assert_eq!(
            cursor.list_changed_topics(&baseline),
            [StatusTopic::Ci, StatusTopic::Sync]
        );
    }

    #[test]
    fn only_an_intact_cursor_of_the_same_subject_is_parsed() {
        let cursor = build_cursor(&json!({ "state": "DRAFT" }));
        let text = cursor.to_string();
        assert_eq!(
            StatusCursor::parse(&format!("\u{feff}{text}\r\n"), "repository").unwrap(),
            cursor
        );
        assert!(matches!(
            StatusCursor::parse(&text, "task 1"),
            Err(StatusError::CursorOfOtherSubject)
        ));
        for malformed_text in [
            "",
            "한글 cursor",
            &text[1..],
            &format!("{text}0"),
            &format!("z{}", &text[1..]),
        ] {
            assert!(matches!(
                StatusCursor::parse(malformed_text, "repository"),
                Err(StatusError::MalformedCursor)
            ));
        }
    }
}
