//! How `gh api` prints a response, and when it calls one a failure.

use std::io::Write;

use anyhow::{bail, ensure};
use clap::Args;
use serde_json::Value;

use super::jq;
use crate::api::http::Response;

const ESCAPE: u8 = 0x1b;

#[derive(Args)]
pub struct Format {
    #[arg(short, long)]
    include: bool,
    #[arg(
        short = 'q',
        long,
        conflicts_with = "silent",
        allow_hyphen_values = true
    )]
    jq: Option<String>,
    #[arg(long)]
    silent: bool,
    #[arg(long)]
    allow_escape_sequences: bool,
}

impl Format {
    /// Prints one page. The error is what gh writes to stderr before it exits with 1.
    pub fn print(
        &self,
        response: &Response,
        is_graphql: bool,
        is_first: bool,
        is_last: bool,
    ) -> anyhow::Result<()> {
        let mut stdout = std::io::stdout().lock();
        if self.include {
            write!(
                stdout,
                "{}{}",
                if is_first { "" } else { "\n" },
                head(response)
            )?;
        }
        let is_json = response
            .header("Content-Type")
            .is_some_and(|kind| kind.contains("json"));
        let body = if is_json {
            defuse(&String::from_utf8_lossy(&response.body)).into_bytes()
        } else {
            response.body.clone()
        };
        let complaint = complaint(response.status, is_json, is_graphql, &body);
        match &self.jq {
            _ if self.silent || body.is_empty() => {}
            Some(code) if complaint.is_none() => {
                stdout.write_all(jq::filter(code, &body)?.as_bytes())?
            }
            _ if is_json && !self.include => {
                stdout.write_all(&join_page(body, is_first, is_last))?
            }
            _ => {
                ensure!(
                    self.allow_escape_sequences || !body.contains(&ESCAPE),
                    "the response contains terminal escape sequences; pass --allow-escape-sequences to output it anyway"
                );
                stdout.write_all(&body)?;
            }
        }
        stdout.flush()?;
        match complaint {
            Some(complaint) => bail!("gh: {complaint}"),
            None => Ok(()),
        }
    }
}

/// The status line ends in LF, the sorted headers and the empty line in CRLF.
fn head(response: &Response) -> String {
    let mut headers = response.headers.clone();
    if response.status != 204 {
        headers.push(("Content-Length", response.body.len().to_string()));
    }
    headers.sort();
    let lines: Vec<_> = headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    format!("{}\n{}\r\n", response.status_line(), lines.concat())
}

/// Pages that are arrays are printed as one array.
fn join_page(mut body: Vec<u8>, is_first: bool, is_last: bool) -> Vec<u8> {
    if body.starts_with(b"[") {
        if !is_first {
            body[0] = b',';
        }
        if !is_last {
            body.pop();
        }
    }
    body
}

fn complaint(status: u16, is_json: bool, is_graphql: bool, body: &[u8]) -> Option<String> {
    #[derive(Default, serde::Deserialize)]
    struct Failure {
        message: Option<String>,
        #[serde(default)]
        errors: Vec<Value>,
    }
    let may_fail = is_json && (is_graphql || status >= 400);
    let failure: Failure = may_fail
        .then(|| serde_json::from_slice(body).ok())
        .flatten()
        .unwrap_or_default();
    let messages: Vec<_> = failure
        .errors
        .iter()
        .filter_map(|error| error["message"].as_str())
        .collect();
    match failure.message {
        Some(message) => Some(format!("{message} (HTTP {status})")),
        None if !messages.is_empty() => Some(messages.join("\n")),
        None => (status > 299).then(|| format!("HTTP {status}")),
    }
}

/// Rewrites control characters in JSON to caret notation. Like gh, it also mangles text that only looks like one.
fn defuse(json: &str) -> String {
    let mut output = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(at) = rest.find(|c| c == '\\' || ('\u{80}'..='\u{9f}').contains(&c)) {
        output += &rest[..at];
        rest = &rest[at..];
        let Some(first) = rest.chars().next() else {
            break;
        };
        let escaped = rest
            .strip_prefix("\\u00")
            .and_then(|digits| u8::from_str_radix(digits.get(..2)?, 16).ok());
        let (code, length) = escaped.map_or((first as u8, first.len_utf8()), |code| (code, 6));
        match caret(code) {
            Some(caret) => {
                let backslashes = output
                    .bytes()
                    .rev()
                    .take_while(|byte| *byte == b'\\')
                    .count();
                output += if backslashes % 2 == 1 { "\\" } else { "" };
                output += &caret;
            }
            None => output += &rest[..length],
        }
        rest = &rest[length..];
    }
    output + rest
}

fn caret(code: u8) -> Option<String> {
    let is_control =
        matches!(code, 0..=0x1f | 0x80..=0x9f) && !matches!(code, b'\t' | b'\n' | 0x0b | b'\r');
    is_control.then(|| format!("^{}", char::from((code & 0x1f) + b'@')).replace('\\', "\\\\"))
}
