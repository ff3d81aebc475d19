//! A record is one line of versioned JSON, stored as the message of a commit.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::error::StoreError;
use super::ref_names;
use crate::messages::Result;
use crate::model::records::FORMAT_VERSION;
use crate::model::{ids, text};

const MAX_QUOTED_BYTES: usize = 200;
/// An upper bound for a record commit's headers, which count toward its size limit.
const MAX_HEADER_BYTES: usize = 2048;

#[derive(Serialize)]
struct VersionedRecord<'a, T> {
    version: u32,
    #[serde(flatten)]
    record: &'a T,
    /// Pushing the commit that a ref already has succeeds, so two competing writes must never be the same commit.
    nonce: String,
}

#[derive(Deserialize)]
struct VersionField {
    version: u32,
}

pub fn encode_record(record: &impl Serialize) -> String {
    let envelope = VersionedRecord {
        version: FORMAT_VERSION,
        record,
        nonce: ids::generate_nonce(),
    };
    serde_json::to_string(&envelope).unwrap_or_default()
}

/// Encodes `record` for `ref_name`, and fails unless a reader would accept the result. Every write of a record uses it.
pub fn encode_readable_record<T: Serialize + DeserializeOwned>(
    ref_name: &str,
    record: &T,
) -> Result<String> {
    let message = encode_record(record);
    let max_bytes = ref_names::get_max_record_bytes(ref_name) - MAX_HEADER_BYTES;
    if message.len() > max_bytes {
        let ref_name = ref_name.to_owned();
        return Err(StoreError::RecordTooLarge {
            ref_name,
            max_bytes,
        }
        .into());
    }
    decode_record::<T>(ref_name, &message)?;
    Ok(message)
}

/// `ref_name` is used only in errors.
pub fn decode_record<T: DeserializeOwned>(ref_name: &str, message: &str) -> Result<T> {
    let VersionField { version } = parse_json(ref_name, message)?;
    if version != FORMAT_VERSION {
        let ref_name = sanitize_text(ref_name);
        return Err(StoreError::RecordVersionUnsupported { ref_name, version }.into());
    }
    Ok(parse_json(ref_name, message)?)
}

fn parse_json<T: DeserializeOwned>(ref_name: &str, message: &str) -> Result<T, StoreError> {
    serde_json::from_str(message).map_err(|error| StoreError::RecordInvalid {
        ref_name: sanitize_text(ref_name),
        reason: sanitize_text(&error.to_string()),
    })
}

/// Anyone who can push controls a record's name and content, and errors quote both.
fn sanitize_text(untrusted_text: &str) -> String {
    text::truncate_end(
        &text::escape_control_characters(untrusted_text),
        MAX_QUOTED_BYTES,
    )
}
