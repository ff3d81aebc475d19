//! The secret guard's false alarms and misses. `docs/guards.md` reports the measurement.

use std::collections::BTreeMap;
use std::path::Path;

use workflow::rules::secrets::{find_secret, is_secret_file};

const SAMPLES_PER_FORMAT: usize = 20;

/// `{CLASS:LENGTH}` is random text, so that no credential is in this file. The guard must find these formats.
const PROVIDER_FORMATS: [&str; 20] = [
    "ghp_{alnum:36}",
    "github_pat_{alnum:22}_{alnum:59}",
    "glpat-{alnum:20}",
    "AKIA{base32:16}",
    "AIza{alnum:35}",
    "xoxb-{digit:12}-{digit:13}-{alnum:24}",
    "https://hooks.slack.com/services/T{base32:8}/B{base32:10}/{alnum:24}",
    "sk_live_{alnum:24}",
    "sk-ant-api03-{alnum:93}AA",
    "sk-proj-{alnum:74}T3BlbkFJ{alnum:74}",
    "hf_{alnum:34}",
    "npm_{alnum:36}",
    "SG.{alnum:22}.{alnum:43}",
    "dop_v1_{hex:64}",
    "shpat_{hex:32}",
    "dapi{hex:32}",
    "lin_api_{alnum:40}",
    "eyJ{alnum:33}.eyJ{alnum:60}.{alnum:43}",
    "AGE-SECRET-KEY-1{bech32:58}",
    "-----BEGIN RSA PRIVATE KEY-----\n{base64:64}\n{base64:64}\n-----END RSA PRIVATE KEY-----",
];
/// Only the surrounding text shows that these are credentials.
const CONTEXT_FORMATS: [&str; 6] = [
    "aws_secret_access_key = {base64:40}",
    "DB_PASSWORD={alnum:24}",
    "\"api_key\": \"{hex:32}\"",
    "SECRET_KEY = '{hex:64}'",
    "url: postgres://app:{alnum:20}@db.invalid/app",
    "curl -H 'Authorization: Bearer {alnum:40}' https://api.invalid",
];
const UNSTRUCTURED_FORMATS: [&str; 3] = [
    "password = \"Summer{digit:4}!\"",
    "password = \"{symbol:20}\"",
    "client = Client(\"{hex:32}\")",
];

fn generate_credential(format: &str, random: &mut fastrand::Rng) -> String {
    let alphanumeric = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let mut parts = format.split('{');
    let mut credential = parts.next().unwrap().to_owned();
    for part in parts {
        let (field, literal) = part.split_once('}').unwrap();
        let (class, length) = field.split_once(':').unwrap();
        let alphabet = match class {
            "alnum" => alphanumeric.to_owned(),
            "base64" => format!("{alphanumeric}+/"),
            "symbol" => format!("{alphanumeric}!@#$%^&*"),
            "base32" => "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567".to_owned(),
            "bech32" => "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L".to_owned(),
            "hex" => "0123456789abcdef".to_owned(),
            "digit" => "0123456789".to_owned(),
            _ => panic!("unknown class {class}"),
        };
        for _ in 0..length.parse().unwrap() {
            credential.push(char::from(*random.choice(alphabet.as_bytes()).unwrap()));
        }
        credential += literal;
    }
    credential
}

#[test]
fn every_provider_and_context_format_is_found() {
    let mut random = fastrand::Rng::with_seed(1);
    for format in PROVIDER_FORMATS.iter().chain(&CONTEXT_FORMATS) {
        let content = format!("first line\n{}\n", generate_credential(format, &mut random));
        assert!(
            find_secret("settings.txt", content.as_bytes()).is_some(),
            "{format}"
        );
    }
}

#[test]
#[ignore = "needs SECRET_CORPUS, a directory with one subdirectory of files for each repository"]
fn measure_false_alarms_and_misses() {
    let corpus = std::env::var("SECRET_CORPUS").unwrap();
    let mut repositories: Vec<_> = std::fs::read_dir(corpus)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    repositories.sort();
    for repository in repositories {
        println!("{}", repository.display());
        let clean_files = report_refused_files(&repository);
        assert!(!clean_files.is_empty(), "{repository:?} has no text files");
        report_misses("provider", &PROVIDER_FORMATS, &clean_files);
        report_misses("context", &CONTEXT_FORMATS, &clean_files);
        report_misses("unstructured", &UNSTRUCTURED_FORMATS, &clean_files);
    }
}

/// Treats every file as new. Returns the path and content of each text file that is not refused.
fn report_refused_files(repository: &Path) -> Vec<(String, String)> {
    let entries = walkdir::WalkDir::new(repository)
        .sort_by_file_name()
        .into_iter();
    let files: Vec<_> = entries
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
        .collect();
    println!("  files: {}", files.len());
    let mut clean_files = Vec::new();
    for file in files {
        let path = file
            .path()
            .strip_prefix(repository)
            .unwrap()
            .to_string_lossy()
            .into_owned();
        let content = std::fs::read(file.path()).unwrap();
        if is_secret_file(&path) {
            println!("  refused: {path} (name)");
        } else if let Some(secret) = find_secret(&path, &content) {
            println!(
                "  refused: {path} ({} at byte {})",
                secret.rule_id, secret.offset
            );
        } else if let Ok(text) = String::from_utf8(content) {
            clean_files.push((path, text));
        }
    }
    clean_files
}

/// Inserts each credential at a random line of a random file.
fn report_misses(group_name: &str, formats: &[&str], clean_files: &[(String, String)]) {
    let mut random = fastrand::Rng::with_seed(clean_files.len() as u64);
    let mut miss_counts: BTreeMap<&str, usize> = BTreeMap::new();
    for &format in formats {
        for _ in 0..SAMPLES_PER_FORMAT {
            let (path, text) = random.choice(clean_files).unwrap();
            let credential = generate_credential(format, &mut random);
            let mut lines: Vec<_> = text.lines().collect();
            lines.insert(random.usize(..=lines.len()), &credential);
            if find_secret(path, lines.join("\n").as_bytes()).is_none() {
                *miss_counts.entry(format).or_default() += 1;
            }
        }
    }
    let miss_count: usize = miss_counts.values().sum();
    let sample_count = formats.len() * SAMPLES_PER_FORMAT;
    println!("  missed, {group_name}: {miss_count} of {sample_count} {miss_counts:?}");
}
