//! Infers a project's test and set-up commands from the files at its root.

use camino::Utf8Path;
use serde_json::Value;

use super::project::Project;

const ACTIVATE_VENV: &str = ". .venv/bin/activate";
const PYTHON_MANIFESTS: [&str; 4] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
];
/// Common names of the extra, dependency group or requirements file for tests, the most specific first.
const TEST_GROUP_NAMES: [&str; 4] = ["test", "tests", "testing", "dev"];

#[derive(Debug, Default)]
pub struct Toolchain {
    pub name: &'static str,
    pub test_command: Option<String>,
    pub setup_command: Option<String>,
    /// `.gitignore` patterns for the files that the two commands create.
    pub ignore_patterns: Vec<&'static str>,
}

pub fn detect_toolchains(project: &Project<'_>) -> Vec<Toolchain> {
    let detectors = [
        detect_cargo,
        detect_node,
        detect_python,
        detect_go,
        detect_java,
    ];
    let mut toolchains: Vec<_> = detectors
        .iter()
        .filter_map(|detect| detect(project))
        .collect();
    if !has_make_test_target(project) {
        return toolchains;
    }
    // `make test` is the project's declared test command, and probably runs the others, so it replaces them.
    let mut make_command = "make test".to_owned();
    for toolchain in &mut toolchains {
        let replaced_command = toolchain.test_command.take();
        if replaced_command.is_some_and(|command| command.starts_with(ACTIVATE_VENV)) {
            make_command = format!("{ACTIVATE_VENV} && make test");
        }
    }
    toolchains.push(Toolchain {
        name: "make",
        test_command: Some(make_command),
        ..Toolchain::default()
    });
    toolchains
}

fn has_make_test_target(project: &Project<'_>) -> bool {
    let makefile = ["GNUmakefile", "makefile", "Makefile"]
        .into_iter()
        .find(|path| project.has_path(path));
    makefile.is_some_and(|path| project.read_text(path).lines().any(is_make_test_rule))
}

fn is_make_test_rule(line: &str) -> bool {
    let Some((targets, prerequisites)) = line.split_once(':') else {
        return false;
    };
    let is_recipe = line.starts_with('\t');
    let is_assignment =
        targets.contains('=') || prerequisites.trim_start_matches(':').starts_with('=');
    let is_comment = targets.contains('#');
    !is_recipe
        && !is_assignment
        && !is_comment
        && targets.split_whitespace().any(|target| target == "test")
}

fn detect_cargo(project: &Project<'_>) -> Option<Toolchain> {
    if !project.has_path("Cargo.toml") {
        return None;
    }
    let is_workspace = project.read_text("Cargo.toml").contains("[workspace");
    let test_command = if is_workspace {
        "cargo test --workspace"
    } else {
        "cargo test"
    };
    let mut ignore_patterns = vec!["/target/"];
    if !project.has_path("Cargo.lock") {
        ignore_patterns.push("/Cargo.lock");
    }
    Some(Toolchain {
        name: "cargo",
        test_command: Some(test_command.into()),
        setup_command: None,
        ignore_patterns,
    })
}

fn detect_node(project: &Project<'_>) -> Option<Toolchain> {
    let manifest: Value = serde_json::from_str(&project.read_text("package.json")).ok()?;
    let (name, install_command) = detect_node_package_manager(project, &manifest);
    let mut toolchain = Toolchain {
        name,
        ..Toolchain::default()
    };
    if let Some(test_script) = manifest["scripts"]["test"].as_str()
        && !test_script.contains("no test specified")
    {
        // Without `CI`, react-scripts runs in watch mode and never exits.
        let environment = if test_script.contains("react-scripts") {
            "CI=true "
        } else {
            ""
        };
        toolchain.test_command = Some(format!("{environment}{name} test"));
    }
    let has_dependencies = ["dependencies", "devDependencies", "workspaces"]
        .iter()
        .any(|key| !manifest[key].is_null());
    if has_dependencies || project.has_path("pnpm-workspace.yaml") {
        toolchain.setup_command = Some(install_command.into());
        toolchain.ignore_patterns.push("node_modules/");
    }
    Some(toolchain)
}

/// Returns the package manager's name and its install command.
fn detect_node_package_manager(
    project: &Project<'_>,
    manifest: &Value,
) -> (&'static str, &'static str) {
    let declared_manager = manifest["packageManager"].as_str().unwrap_or_default();
    if project.has_path("pnpm-lock.yaml") {
        ("pnpm", "pnpm install --frozen-lockfile")
    } else if project.has_path("yarn.lock") && project.has_path(".yarnrc.yml") {
        ("yarn", "yarn install --immutable")
    } else if project.has_path("yarn.lock") {
        ("yarn", "yarn install --frozen-lockfile")
    } else if project.has_path("package-lock.json") || project.has_path("npm-shrinkwrap.json") {
        ("npm", "npm ci")
    } else if declared_manager.starts_with("pnpm@") {
        ("pnpm", "pnpm install --no-lockfile")
    } else if declared_manager.starts_with("yarn@") {
        ("yarn", "yarn install")
    } else {
        ("npm", "npm install --no-package-lock")
    }
}

fn detect_python(project: &Project<'_>) -> Option<Toolchain> {
    if !PYTHON_MANIFESTS.iter().any(|path| project.has_path(path)) {
        return None;
    }
    let pytest_command = detect_pytest_command(project)?;
    let (setup_command, test_command) = if project.has_path("uv.lock") {
        (
            "uv sync --frozen --all-extras".into(),
            format!("uv run --frozen --with pytest {pytest_command}"),
        )
    } else if project.has_path("poetry.lock") {
        (
            "poetry install".into(),
            format!("poetry run {pytest_command}"),
        )
    } else {
        // Each worktree has its own virtual environment, because a shared one would import the main checkout's code.
        let pip_arguments = format_pip_arguments(project);
        (
            format!("python3 -m venv .venv && .venv/bin/pip install -q {pip_arguments}"),
            format!("{ACTIVATE_VENV} && python -m {pytest_command}"),
        )
    };
    Some(Toolchain {
        name: "python",
        test_command: Some(test_command),
        setup_command: Some(setup_command),
        ignore_patterns: vec![".venv/", "__pycache__/", "*.egg-info/"],
    })
}

/// `None` if no tests are detected, because pytest fails when it collects none.
fn detect_pytest_command(project: &Project<'_>) -> Option<String> {
    if has_discoverable_python_tests(project) {
        return Some("pytest".into());
    }
    // pytest's default discovery does not match these file names.
    if let Some(test_file) = ["tests.py", "test.py"]
        .into_iter()
        .find(|path| project.has_path(path))
    {
        return Some(format!("pytest {test_file}"));
    }
    let is_pytest_declared = PYTHON_MANIFESTS
        .iter()
        .any(|path| project.read_text(path).contains("pytest"));
    is_pytest_declared.then(|| "pytest".into())
}

/// Searches the root, and the packages that are directly in the root or in `src`.
fn has_discoverable_python_tests(project: &Project<'_>) -> bool {
    let has_tests = |directory: &Utf8Path| {
        project
            .list_file_names(directory)
            .iter()
            .any(|name| is_python_test_name(name))
    };
    if has_tests(Utf8Path::new(".")) {
        return true;
    }
    for parent_directory in [".", "src"] {
        for file_name in project.list_file_names(parent_directory) {
            let package_directory = Utf8Path::new(parent_directory).join(file_name);
            if project.has_path(package_directory.join("__init__.py"))
                && has_tests(&package_directory)
            {
                return true;
            }
        }
    }
    false
}

fn is_python_test_name(file_name: &str) -> bool {
    match file_name.strip_suffix(".py") {
        Some(module_name) => module_name.starts_with("test_") || module_name.ends_with("_test"),
        None => ["test", "tests", "testing"].contains(&file_name),
    }
}

/// Installs the project, its test dependencies, and pytest, which also runs unittest's tests.
fn format_pip_arguments(project: &Project<'_>) -> String {
    let pyproject: Value = toml::from_str(&project.read_text("pyproject.toml")).unwrap_or_default();
    let mut arguments: Vec<String> = Vec::new();
    if project.has_path("setup.py")
        || pyproject["project"].is_object()
        || pyproject["build-system"].is_object()
    {
        let requirement = match find_test_group_name(&pyproject["project"]["optional-dependencies"])
        {
            Some(extra_name) => format!(".[{extra_name}]"),
            None => ".".into(),
        };
        arguments.extend(["-e".into(), requirement]);
    }
    if project.has_path("requirements.txt") {
        arguments.extend(["-r".into(), "requirements.txt".into()]);
    }
    if let Some(requirements_file) = find_test_requirements_file(project) {
        arguments.extend(["-r".into(), requirements_file]);
    }
    // The group's requirements are listed individually, because only recent versions of pip have `--group`.
    let dependency_groups = &pyproject["dependency-groups"];
    if let Some(group_name) = find_test_group_name(dependency_groups)
        && let Some(requirements) = dependency_groups[group_name].as_array()
    {
        for requirement in requirements.iter().filter_map(Value::as_str) {
            if !requirement.starts_with('-') && requirement != "pytest" {
                arguments.push(requirement.into());
            }
        }
    }
    arguments.push("pytest".into());
    let quoted_arguments: Vec<_> = arguments
        .iter()
        .filter_map(|argument| shlex::try_quote(argument).ok())
        .collect();
    quoted_arguments.join(" ")
}

fn find_test_group_name(groups: &Value) -> Option<&'static str> {
    TEST_GROUP_NAMES
        .into_iter()
        .find(|group_name| groups[group_name].is_array())
}

fn find_test_requirements_file(project: &Project<'_>) -> Option<String> {
    TEST_GROUP_NAMES
        .into_iter()
        .flat_map(|group_name| {
            [
                format!("requirements-{group_name}.txt"),
                format!("{group_name}-requirements.txt"),
                format!("requirements/{group_name}.txt"),
            ]
        })
        .find(|path| project.has_path(path))
}

fn detect_go(project: &Project<'_>) -> Option<Toolchain> {
    if !project.has_path("go.mod") {
        return None;
    }
    Some(Toolchain {
        name: "go",
        test_command: Some("go test ./...".into()),
        ..Toolchain::default()
    })
}

fn detect_java(project: &Project<'_>) -> Option<Toolchain> {
    const GRADLE_FILES: [&str; 4] = [
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    ];
    if GRADLE_FILES.iter().any(|path| project.has_path(path)) {
        let program = if project.has_path("gradlew") {
            "./gradlew"
        } else {
            "gradle"
        };
        return Some(Toolchain {
            name: "gradle",
            test_command: Some(format!("{program} test")),
            setup_command: None,
            ignore_patterns: vec![".gradle/", "build/"],
        });
    }
    if project.has_path("pom.xml") {
        let program = if project.has_path("mvnw") {
            "./mvnw"
        } else {
            "mvn"
        };
        return Some(Toolchain {
            name: "maven",
            test_command: Some(format!("{program} -B test")),
            setup_command: None,
            ignore_patterns: vec!["target/"],
        });
    }
    None
}
