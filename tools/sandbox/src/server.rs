//! HTTP on a Unix socket, for the real gh. It works on the bare stream because some faults drop the connection.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, ensure};

use crate::api::http::{Reply, Request, Response};
use crate::api::{handle, keep_silent};
use crate::layout::Sandbox;

/// The server holds this file's lock while it lives, and exits when the file is gone.
const LIFELINE: &str = "server.lock";
const LIFELINE_POLL: Duration = Duration::from_millis(25);
/// Below the limit on a socket's path: 108 bytes on Linux, 104 on macOS.
const LONGEST_SOCKET_PATH: usize = 100;
const READY: &str = "ready\n";

pub fn socket_for(root: &Path) -> PathBuf {
    let inside = root.join("api.sock");
    if inside.as_os_str().len() <= LONGEST_SOCKET_PATH {
        return inside;
    }
    format!(
        "/tmp/sandbox-{}-{}.sock",
        std::process::id(),
        jiff::Timestamp::now().as_nanosecond()
    )
    .into()
}

/// Returns once the server is listening.
pub fn start(sandbox: &Sandbox) -> anyhow::Result<()> {
    let errors = sandbox.private("server.log");
    let mut command = Command::new(std::env::current_exe()?);
    command
        .arg("serve")
        .arg(&sandbox.root)
        .current_dir("/")
        .process_group(0);
    let mut server = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(File::create(&errors)?)
        .spawn()?;
    let mut greeting = String::new();
    BufReader::new(server.stdout.take().context("the server has no stdout")?)
        .read_line(&mut greeting)?;
    ensure!(
        greeting == READY,
        "the server did not start: {}",
        fs::read_to_string(errors)?
    );
    Ok(())
}

/// Returns once the server, if there is one, has exited.
pub fn stop(sandbox: &Sandbox) -> anyhow::Result<()> {
    let Ok(lifeline) = File::open(sandbox.private(LIFELINE)) else {
        return Ok(());
    };
    fs::remove_file(sandbox.private(LIFELINE))?;
    Ok(lifeline.lock()?)
}

pub fn serve(sandbox: &Sandbox) -> anyhow::Result<()> {
    let lifeline = File::create(sandbox.private(LIFELINE))?;
    lifeline.lock()?;
    let socket = &sandbox.manifest.socket;
    let listener = UnixListener::bind(socket)
        .with_context(|| format!("cannot listen on {}", socket.display()))?;
    let shared = sandbox.clone();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let sandbox = shared.clone();
            thread::spawn(move || {
                converse(&sandbox, &stream).inspect_err(|error| eprintln!("{error:#}"))
            });
        }
    });
    print!("{READY}");
    while lifeline.metadata().is_ok_and(|file| file.nlink() > 0) && sandbox.exists() {
        thread::sleep(LIFELINE_POLL);
    }
    // A socket inside the directory goes with it, and by now its path may be a new sandbox's.
    if !socket.starts_with(&sandbox.root) {
        fs::remove_file(socket)?;
    }
    Ok(())
}

/// One request a connection.
fn converse(sandbox: &Sandbox, mut stream: &UnixStream) -> anyhow::Result<()> {
    let request = read_request(&mut BufReader::new(stream))?;
    let reply = handle(sandbox, &request);
    match reply
        .unwrap_or_else(|error| Reply::Answered(Response::failure(500, &format!("{error:#}"))))
    {
        Reply::Answered(response) => {
            let mut head = vec![response.status_line(), "Connection: close".into()];
            head.extend(
                (response.status != 204)
                    .then(|| format!("Content-Length: {}", response.body.len())),
            );
            head.extend(
                response
                    .headers
                    .iter()
                    .map(|(name, value)| format!("{name}: {value}")),
            );
            stream
                .write_all(&[head.join("\r\n").as_bytes(), b"\r\n\r\n", &response.body].concat())?;
        }
        Reply::Silent => keep_silent(sandbox),
        Reply::Dropped | Reply::Unreachable => {}
    }
    Ok(())
}

fn read_request(reader: &mut impl BufRead) -> anyhow::Result<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        ensure!(
            reader.read_until(b'\n', &mut head)? > 0,
            "the connection closed before the request was complete"
        );
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head)?;
    let header = |name: &str| {
        let found = parsed
            .headers
            .iter()
            .find(|header| header.name.eq_ignore_ascii_case(name))?;
        std::str::from_utf8(found.value).ok()
    };
    let mut body = Vec::new();
    if header("Transfer-Encoding") == Some("chunked") {
        chunked_transfer::Decoder::new(reader).read_to_end(&mut body)?;
    } else {
        body.resize(header("Content-Length").unwrap_or("0").parse()?, 0);
        reader.read_exact(&mut body)?;
    }
    Ok(Request {
        method: parsed.method.unwrap_or_default().into(),
        host: header("Host").unwrap_or_default().into(),
        target: parsed.path.unwrap_or_default().into(),
        token: header("Authorization")
            .and_then(|value| value.split_whitespace().nth(1))
            .map(String::from),
        is_bearer: header("Authorization").is_some_and(|value| value.starts_with("Bearer ")),
        body,
    })
}
