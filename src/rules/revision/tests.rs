use std::collections::BTreeSet;

use super::*;
use crate::rules::fixtures::{build_oid, build_published_change, build_record};

fn get_revision(external_head: Option<char>, body: Option<&str>) -> Revision {
    let published = PublishedChange {
        external_head: external_head.map(build_oid),
        ..build_published_change()
    };
    get_current_revision(&build_record(), &published, body).unwrap()
}

#[test]
fn each_external_change_gives_a_distinct_revision() {
    assert_eq!(get_revision(None, Some("Why.\r\n")).as_str(), "rv-3");
    assert_eq!(get_revision(None, None).as_str(), "rv-3");
    let revisions = BTreeSet::from([
        get_revision(Some('b'), None),
        get_revision(Some('c'), None),
        get_revision(None, Some("How.")),
        get_revision(Some('b'), Some("How.")),
    ]);
    assert_eq!(revisions.len(), 4);
    assert!(
        revisions
            .iter()
            .all(|revision| revision.as_str().starts_with("rv-3."))
    );
}
