//! `tools/workflow`, against a stand-in for cargo.

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use assert_fs::TempDir;
use assert_fs::prelude::*;
use snapbox::cmd::{Command, OutputAssert};

const FAKE_CARGO: &str = r#"#!/bin/sh
echo building
[ ! -e "$ROOT/src/broken" ] || exit 101
printf '#!/bin/sh\necho "ran in $PWD with $*"\n' > "$ROOT/target/release/workflow"
chmod +x "$ROOT/target/release/workflow"
"#;

#[test]
fn it_builds_only_when_stale_and_keeps_the_directory_and_standard_output() {
    let root = TempDir::new().unwrap();
    for file in ["Cargo.toml", "Cargo.lock", "src/main.rs", "elsewhere/file"] {
        root.child(file).touch().unwrap();
    }
    for (file, script) in [
        ("tools/workflow", include_str!("../../tools/workflow")),
        ("bin/cargo", FAKE_CARGO),
    ] {
        root.child(file).write_str(script).unwrap();
        std::fs::set_permissions(root.join(file), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let launch = || -> OutputAssert {
        let path = format!("{}/bin:/usr/bin:/bin", root.display());
        let command = Command::new("/bin/sh")
            .env_clear()
            .env("PATH", path)
            .env("ROOT", root.path());
        command
            .current_dir(root.join("elsewhere"))
            .args(["../tools/workflow", "status", "--json"])
            .assert()
    };
    root.child("src/empty").create_dir_all().unwrap();
    let earlier = SystemTime::now() - Duration::from_secs(60);
    let age = |path| {
        std::fs::File::open(root.join(path))
            .unwrap()
            .set_modified(earlier)
            .unwrap()
    };
    [
        "Cargo.toml",
        "Cargo.lock",
        "src/main.rs",
        "src/empty",
        "src",
    ]
    .into_iter()
    .for_each(age);
    // A source that is exactly as old as the build may have been saved after it began.
    let age_build = || age("target/release/.workflow-built");
    let result = "ran in [..]/elsewhere with status --json\n";

    launch().success().stdout_eq(result).stderr_eq("building\n");
    launch().success().stdout_eq(result).stderr_eq("");
    age_build();
    launch().success().stdout_eq(result).stderr_eq("building\n");
    age_build();
    root.child("src/broken").touch().unwrap();
    launch()
        .code(1)
        .stdout_eq("{\"type\":\"failure\",\"data\":{\"code\":\"TOOL_MISSING\",[..]}}\n");
}
