//! The parsers of what git, gh and other clones give us. None may panic on damaged input, and each reads back what
//! was written. `SOAK_INPUTS` is how many inputs each test tries, and `SOAK_SEED` picks them.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use workflow::git::diff::parse_raw_diff;
use workflow::git::patch::{PatchEvent, PatchParser};
use workflow::git::{config, merge, push_rejection, refs, status_parser};
use workflow::github::{HttpResponse, RepositoryAddress};
use workflow::messages::Diagnostic;
use workflow::model::audit_event::AuditEvent;
use workflow::model::policy::parse_policy;
use workflow::model::records::Subtask;
use workflow::model::{Branch, Oid, Revision, SubtaskId, TaskId, ThreadId, text};
use workflow::rules::approval::ApprovalMarker;
use workflow::rules::{body, marker, secrets, threads};
use workflow::store::codec;

const OID: &str = "0123456789abcdef0123456789abcdef01234567";
const RECORD: &str = r#"{"version":1,"id":"sk-101","task":"TASK-42","type":"feature","title":"정책","parent":"sk-100",
"owner":"a","risk":"normal","published":{"base":"OID","head":"OID","drift":null},"pull":{"number":2,"id":"P","url":"u"},
"revisions":[{"number":1,"base":"OID","head":"OID","body":"d"}],"landed_parents":[],"released":false}"#;
const PATCH: &str = "diff --git a/a b/a\n--- a/a\n+++ \"b/\\355\\225\\234\\t\"\n@@ -1,2 +3,2 @@ fn\n-old\n+++ new\n same\n\
                     \\ No newline at end of file\n+++ b/b c\t\n@@ -0,0 +4294967295 @@\n+last\n";

fn build_config() -> ProptestConfig {
    let number =
        |name, usual| std::env::var(name).map_or(usual, |value| value.parse().expect("a number"));
    let (cases, rng_seed) = (
        number("SOAK_INPUTS", 500),
        RngSeed::Fixed(number("SOAK_SEED", 1).into()),
    );
    ProptestConfig {
        cases,
        rng_seed,
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// A real sample with a few pieces cut out, repeated or replaced. Wholly random bytes would never get past its start.
fn mutate_bytes(sample: &str) -> impl Strategy<Value = Vec<u8>> + use<> {
    let sample = sample.replace("OID", OID).into_bytes();
    let tokens = [
        "\0",
        "\n",
        "\r\n",
        " ",
        "\t",
        "\"",
        "\\",
        "-",
        "0",
        "4294967295",
        "18446744073709551615",
        "한",
        "/",
        ":",
    ];
    let token = prop::sample::select(tokens.to_vec()).prop_map(|token| token.as_bytes().to_vec());
    let filling = prop_oneof![token, prop::collection::vec(any::<u8>(), 0..3)];
    prop::collection::vec((any::<Index>(), 0..12_usize, filling, 0..8), 0..5).prop_map(
        move |edits| {
            let mut bytes = sample.clone();
            for (at, length, filling, kind) in edits {
                let start = at.index(bytes.len() + 1);
                let end = (start + length).min(bytes.len());
                match kind {
                    0 => bytes.truncate(start),
                    1 => drop(bytes.splice(start..start, bytes[start..end].to_vec())),
                    2 | 3 => drop(bytes.splice(start..(start + 1).min(end), filling)),
                    _ => drop(bytes.splice(start..end, filling)),
                }
            }
            bytes
        },
    )
}

fn mutate_text(sample: &str) -> impl Strategy<Value = String> + use<> {
    mutate_bytes(sample).prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// Any bytes that a file's name can have.
fn generate_file_name() -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(prop_oneof![1_u8..=46, 48_u8..], 1..20)
}

fn parse_added_lines<'a>(chunks: impl Iterator<Item = &'a [u8]>) -> Vec<(String, u32, Vec<u8>)> {
    let (mut reader, mut added) = (PatchParser::default(), Vec::new());
    for chunk in chunks {
        reader.parse_chunk(chunk, &mut |patch| {
            if let PatchEvent::AddedLine {
                path,
                line_number,
                content,
            } = patch
            {
                added.push((path.to_owned(), line_number, content.to_vec()));
            }
        });
    }
    added
}

proptest! {
    #![proptest_config(build_config())]

    #[test]
    fn damaged_porcelain_is_survived(
        listing in mutate_bytes("# branch.oid OID\0# branch.head a\x001 .M S.MU 100644 100644 100644 OID OID a b\0\
                            u UU N... 1 2 3 4 OID OID OID c\0? d/\0"),
        raw in mutate_bytes(":100644 100755 OID OID M\0a\0:000000 160000 OID OID A\0b\0"),
        merged in mutate_bytes("OID\x00100644 OID 1\ta\x00120000 OID 3\ta\0\x001\0a\0CONFLICT (modify/delete)\0why\0"),
        listed in mutate_bytes("refs/a\0OID\0OID\0\x0012\0{}\0\nrefs/b\0OID\0\0refs/a\x003\0\0\n"),
        pushed in mutate_text("To x\n!\tOID:refs/a\t[rejected] (stale info)\n=\ta:b\t[up to date]\nDone\n"),
        configured in mutate_bytes("remote.origin.url\nhub:a/b\0url.https://x/.insteadof\nhub:\0core.bare\0"),
    ) {
        status_parser::parse_status(&listing);
        merge::parse_merge_output(&merged, 1);
        prop_assert!(parse_raw_diff(&raw).iter().all(|entry| !entry.file.path.is_empty()));
        prop_assert!(refs::parse_refs(&listed).iter().all(|entry| entry.tree.is_some() || entry.message.is_empty()));
        push_rejection::PushRejection::parse(&pushed, &pushed);
        let config = config::Config::parse(&configured);
        prop_assert!(config.list_remotes().iter().all(|remote| !config.list_remote_urls(remote).is_empty()));
    }

    #[test]
    fn any_file_name_is_read_back_exactly(name in generate_file_name()) {
        let with = |before: String| [before.as_bytes(), &name, b"\0"].concat();
        for record in [with("? ".into()), with(format!("1 .M N... 100644 100644 100644 {OID} {OID} "))] {
            let entries = status_parser::parse_status(&record).entries;
            prop_assert_eq!(entries[0].path.as_os_str().as_encoded_bytes(), &name[..]);
        }
        let differences = parse_raw_diff(&with(format!(":100644 100644 {OID} {OID} M\0")));
        prop_assert_eq!(differences[0].path.as_os_str().as_encoded_bytes(), &name[..]);
    }

    #[test]
    fn a_patch_reads_the_same_in_chunks_of_any_size(patch in mutate_bytes(PATCH), size in 1..40_usize) {
        prop_assert_eq!(parse_added_lines(patch.chunks(size)), parse_added_lines([&patch[..]].into_iter()));
    }

    #[test]
    fn a_record_is_refused_or_survives_being_written_again(message in mutate_text(RECORD)) {
        prop_assert!(codec::decode_record::<AuditEvent>("note", &message).is_err());
        match codec::decode_record::<Subtask>("record", &message) {
            Ok(record) => {
                prop_assert!(record.get_branch().as_str().parse::<Branch>().is_ok());
                let written = codec::encode_record(&record);
                prop_assert!(!written.contains('\n'));
                prop_assert_eq!(codec::decode_record::<Subtask>("record", &written).ok(), Some(record));
            }
            Err(error) => prop_assert!(!error.get_message().as_english().contains(text::is_terminal_control)),
        }
    }

    #[test]
    fn no_id_can_pass_for_an_option_or_a_path(
        word in prop_oneof![mutate_text("sk-101"), mutate_text("rv-3.ab"), mutate_text("thread-c31"), mutate_text("OID")],
    ) {
        let strict = [
            word.parse::<SubtaskId>().map(|id| (id.get_number(), id.to_string()).1),
            word.parse::<Revision>().map(|revision| (revision.get_number(), revision.to_string()).1),
            word.parse::<ThreadId>().map(|id| id.to_string()),
            word.parse::<Oid>().map(|oid| oid.as_short_str().to_owned()),
        ];
        prop_assert!(strict.iter().flatten().all(|id| !id.contains('/') && !id.contains("..")));
        let loose = [word.parse::<TaskId>().map(|id| id.to_string()), word.parse::<Branch>().map(|id| id.to_string())];
        prop_assert!(strict.iter().chain(&loose).flatten().all(|id| !id.starts_with('-') && !id.contains([' ', '\n', '\0'])));
    }

    #[test]
    fn no_text_of_a_users_reads_as_a_marker(
        typed in mutate_text("<!-- workflow:approval {\"pull\":2,\"parent\":\"main\",\"base\":\"OID\",\"head\":\"OID\",\
                               \"risk\":\"normal\"} -->\n[R] a\n<!-- workflow:begin -->\\u001b<!-- workflow:end -->"),
    ) {
        if let Some(approval) = marker::parse_leading_marker::<ApprovalMarker>("approval", &typed) {
            prop_assert_eq!(marker::parse_leading_marker("approval", &approval.format_review_body(&Revision::new(1, None))), Some(approval));
        }
        let safe = marker::escape_markers(&text::escape_control_characters(&typed));
        prop_assert!(safe.lines().all(|line| marker::parse_marker::<ApprovalMarker>("approval", line).is_none()));
        threads::parse_comment_level(&typed);
        body::compute_body_digest(&typed);
        let record: Subtask = codec::decode_record("record", &RECORD.replace("OID", OID)).unwrap();
        prop_assert_eq!(body::strip_generated_block(&body::compose_body(safe.trim(), &record)), safe.trim());
    }

    #[test]
    fn an_answer_from_gh_keeps_its_body(
        printed in mutate_bytes("HTTP/2.0 403 Forbidden\nRetry-After: 60\r\nDate: a:b\r\n\r\n{\"message\":\"a: b\"}"),
        body in prop::collection::vec(any::<u8>(), 0..40),
    ) {
        prop_assert!(HttpResponse::parse(&printed).is_none_or(|response| printed.ends_with(&response.body)));
        let response = HttpResponse::parse(&[b"HTTP/1.1 200 OK\nEtag: x\r\n\r\n", &body[..]].concat()).unwrap();
        prop_assert_eq!((response.status, response.headers.len(), response.body), (200, 1, body));
    }

    #[test]
    fn policies_and_addresses_are_survived(
        file in mutate_bytes("prefix = 'sk'\nminimum_version = '0.1'\n[[check]]\nname = '검사'\nrun = 'a'\npaths = ['src/**']\n\
                         timeout = '1h 30m'\n[deploy]\ncommand = 'd'\ncanary = [5, 100]\n"),
        url in mutate_text("ssh://git@github.com:22/acme/shop.git"),
    ) {
        prop_assert!(parse_policy(&file).err().is_none_or(|error| !error.get_message().as_english().is_empty()));
        prop_assert!(RepositoryAddress::from_url(&url).is_none_or(|entry| !entry.host.starts_with('-') && !entry.name.contains('/')));
    }

    #[test]
    fn shown_text_is_bounded_harmless_and_free_of_tokens(
        before in mutate_text("\u{1b}[31m한글\u{202e} https://a:b@c/\n"),
        max_bytes in 0..60_usize,
    ) {
        let token = format!("ghp_{}", "a1".repeat(18));
        prop_assert!(!secrets::redact_secrets(&[&*before, &token, &before].concat()).contains(&token));
        prop_assert!(!text::escape_control_characters(&before).contains(text::is_terminal_control));
        prop_assert!(text::truncate_end(&before, max_bytes).len() <= max_bytes + 12 && text::truncate_start(&before, max_bytes).len() <= max_bytes + 12);
    }
}
