//! Pins the serialized name of every field and enum variant in format version 1. Without these tests a renamed `Option`
//! field would be decoded as `None` with no error.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use workflow::GeneratedFile;
use workflow::model::audit_event::AuditEvent;
use workflow::model::check::CheckCacheEntry;
use workflow::model::delivery::DeliveryRecord;
use workflow::model::merge_queue::QueueRecord;
use workflow::model::policy::Policy;
use workflow::model::records::{IdCounter, MergeLeaseRecord, Subtask};
use workflow::model::snapshot::FileSnapshotRecord;
use workflow::model::worktree_record::WorktreeRecord;
use workflow::rules::approval::ApprovalMarker;
use workflow::rules::marker::{format_marker, parse_marker};
use workflow::rules::rollout::RolloutMarker;
use workflow::rules::threads::CommentMarker;
use workflow::store::codec::{decode_record, encode_record};

const GOLDEN_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/format-1/records");

fn read_golden_file(file_name: &str) -> String {
    let content = std::fs::read_to_string(format!("{GOLDEN_DIRECTORY}/{file_name}")).unwrap();
    assert!(!content.trim().is_empty(), "{file_name} is empty");
    content.trim_end().to_owned()
}

/// Requires that encoding reproduced `golden_text`, and that no field in it is null.
#[track_caller]
fn assert_round_trip(file_name: &str, golden_text: &str, encoded_text: &str) {
    assert_eq!(encoded_text, golden_text, "{file_name} changed");
    assert!(
        !golden_text.contains(":null"),
        "{file_name} has a null field: {golden_text}"
    );
}

/// A field with `skip_serializing_if` that the golden file lacks is visible only in the decoded value.
#[track_caller]
fn assert_all_fields_set(file_name: &str, record: &impl Debug) {
    let debug_text = format!("{record:?}");
    for empty_value in [": None", ": []", ": {}"] {
        assert!(
            !debug_text.contains(empty_value),
            "{file_name} leaves a field unset: {debug_text}"
        );
    }
}

/// Replaces the value of `nonce`, which is random in each encoding.
fn redact_nonce(record_text: &str) -> String {
    let mut record: Value = record_text.parse().unwrap();
    assert!(record["nonce"].is_string(), "no nonce in {record_text}");
    record["nonce"] = "redacted".into();
    record.to_string()
}

#[track_caller]
fn assert_records_round_trip<T: Serialize + DeserializeOwned + Debug>(file_name: &str) {
    for record in assert_lines_round_trip::<T>(file_name) {
        assert_all_fields_set(file_name, &record);
    }
}

#[track_caller]
fn assert_lines_round_trip<T: Serialize + DeserializeOwned>(file_name: &str) -> Vec<T> {
    let mut records = Vec::new();
    for line in read_golden_file(file_name).lines() {
        let record: T = decode_record(file_name, line).unwrap();
        let encoded_text = encode_record(&record);
        assert_round_trip(file_name, &redact_nonce(line), &redact_nonce(&encoded_text));
        records.push(record);
    }
    records
}

#[track_caller]
fn assert_json_file_round_trips<T: Serialize + DeserializeOwned>(file_name: &str) -> T {
    let golden_text = read_golden_file(file_name);
    let value: T = serde_json::from_str(&golden_text).unwrap();
    let encoded_text = serde_json::to_string(&value).unwrap();
    assert_round_trip(file_name, &golden_text, &encoded_text);
    value
}

#[track_caller]
fn assert_markers_round_trip<T: Serialize + DeserializeOwned>(marker_name: &str) {
    let file_name = format!("{marker_name}-marker.txt");
    for line in read_golden_file(&file_name).lines() {
        let marker: T = parse_marker(marker_name, line)
            .unwrap_or_else(|| panic!("{file_name}: cannot parse {line}"));
        assert_round_trip(&file_name, line, &format_marker(marker_name, &marker));
    }
}

#[test]
fn shared_records_keep_their_format() {
    assert_lines_round_trip::<Subtask>("subtask.jsonl");
    assert_records_round_trip::<Subtask>("subtask-all-fields.jsonl");
    assert_records_round_trip::<IdCounter>("counter.jsonl");
    assert_lines_round_trip::<MergeLeaseRecord>("landing.jsonl");
    assert_records_round_trip::<MergeLeaseRecord>("landing-all-fields.jsonl");
    assert_records_round_trip::<QueueRecord>("queue.jsonl");
    assert_lines_round_trip::<DeliveryRecord>("delivery.jsonl");
    assert_records_round_trip::<DeliveryRecord>("delivery-all-fields.jsonl");
    assert_records_round_trip::<AuditEvent>("event.jsonl");
}

#[test]
fn local_records_keep_their_format() {
    assert_lines_round_trip::<WorktreeRecord>("workspace.jsonl");
    assert_records_round_trip::<WorktreeRecord>("workspace-all-fields.jsonl");
    assert_records_round_trip::<FileSnapshotRecord>("snapshot-added-reasons.jsonl");
    assert_lines_round_trip::<FileSnapshotRecord>("snapshot.jsonl");
}

#[test]
fn files_in_the_git_directory_keep_their_format() {
    assert_json_file_round_trips::<CheckCacheEntry>("receipt.json");
    let cache_entry = assert_json_file_round_trips::<CheckCacheEntry>("receipt-all-fields.json");
    assert_all_fields_set("receipt-all-fields.json", &cache_entry);
    assert_json_file_round_trips::<Vec<GeneratedFile>>("originals.json");
}

#[test]
fn github_markers_keep_their_format() {
    assert_markers_round_trip::<ApprovalMarker>("approval");
    assert_markers_round_trip::<RolloutMarker>("delivery");
    assert_markers_round_trip::<CommentMarker>("agent");
}

/// A check cache entry has digests of this JSON, so any change to it invalidates every stored `check` result.
#[test]
fn checks_and_guards_keep_their_digest_input() {
    let policy: Policy = toml::from_str(&read_golden_file("policy.toml")).unwrap();
    let digest_input = serde_json::to_string(&(&policy.checks, &policy.guards)).unwrap();
    assert_eq!(digest_input, read_golden_file("policy-digest-input.json"));
}
