//! Submodules that trunk adds, updates, moves and removes, and commits in them that were never pushed.

use std::path::PathBuf;

use super::StackModel;
use crate::support::TestUser;

/// The repository of every submodule, relative to the main checkout.
const LIBRARY: &str = "../library";
const PATH_PREFIX: &str = "library-";

pub struct Submodule {
    path: String,
    commit: String,
}

pub struct UnpushedCommit {
    id: String,
    /// The branch of the submodule that points to it.
    branch: String,
}

pub fn create_library(agent: &TestUser) {
    agent.run_shell(&format!(
        "git config --global protocol.file.allow always
        git init -q -b main {LIBRARY}"
    ));
}

/// Commits `text` as the content of `repository`'s only file. Returns the commit id.
fn commit_text(repository: &TestUser, text: &str) -> String {
    repository.write_file("library.md", format!("{text}\n"));
    repository.commit_all_files("Change the library");
    repository.run_git("rev-parse HEAD")
}

impl StackModel {
    pub fn change_trunk_submodule(&mut self) {
        let library = self.environment.get_agent().with_directory(LIBRARY);
        let new_path = format!("{PATH_PREFIX}{}", self.random.u32(..));
        let name = self.random.choice(self.submodules.keys()).cloned();
        match (name, self.random.u8(..4)) {
            (Some(name), 0) => _ = self.submodules.remove(&name),
            (Some(name), 1) => self.submodules.get_mut(&name).unwrap().path = new_path,
            (Some(name), 2) => {
                self.submodules.get_mut(&name).unwrap().commit = commit_text(&library, &new_path)
            }
            _ => {
                let commit = commit_text(&library, &new_path);
                self.submodules.insert(
                    new_path.clone(),
                    Submodule {
                        path: new_path,
                        commit,
                    },
                );
            }
        }
        let url = library.directory.canonicalize().unwrap();
        self.push_change("main", |person| {
            person.run_shell(&format!("rm -rf .gitmodules {PATH_PREFIX}*"));
            for (name, Submodule { path, commit }) in &self.submodules {
                println!("  trunk has {name} at {path}, {commit}");
                person.run_shell(&format!(
                    "mkdir {path}
                    git update-index --add --cacheinfo 160000,{commit},{path}
                    git config -f .gitmodules submodule.{name}.path {path}
                    git config -f .gitmodules submodule.{name}.url '{}'",
                    url.display()
                ));
            }
        });
    }

    /// Commits in a submodule and tries to publish. Then leaves the commit on a local branch, and changes trunk's
    /// submodules.
    pub fn commit_in_submodule(&mut self, id: &str) {
        if self.submodules.is_empty() {
            self.change_trunk_submodule();
        }
        let root_id = self.list_stack(id).remove(0);
        self.sync_stack(&root_id);
        let worktree = self.get_worktree(&root_id);
        let Submodule { path, commit } = self.random.choice(self.submodules.values()).unwrap();
        let (path, trunk_commit) = (path.clone(), commit.clone());
        let checkout = worktree.with_directory(&path);
        let branch = self.generate_unique_line("unpushed");
        let commit_id = commit_text(&checkout, &branch);

        self.push_to_trunk();
        worktree.run_sync();
        assert_eq!(checkout.run_git("rev-parse HEAD"), commit_id);
        worktree
            .run_workflow("check")
            .assert_failure("CHECK_FAILED");
        let output = worktree.run_workflow(&self.get_publish_command(&root_id));
        assert_eq!(output.envelope["type"], "failure", "{:#}", output.envelope);

        checkout.run_git(&format!("branch {branch}"));
        checkout.run_git(&format!("checkout -q --detach {trunk_commit}"));
        worktree.run_git(&format!("add {path}"));
        self.unpushed_commits.push(UnpushedCommit {
            id: commit_id,
            branch,
        });
        self.change_trunk_submodule();
    }

    /// `worktree` and the stack below it must be synced.
    pub fn assert_submodules_match_trunk(&self, worktree: &TestUser) {
        let entries = worktree.directory.read_dir().unwrap();
        let mut paths: Vec<String> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .filter(|name| name.starts_with(PATH_PREFIX))
            .collect();
        let mut expected_paths: Vec<_> = self
            .submodules
            .values()
            .map(|submodule| submodule.path.clone())
            .collect();
        paths.sort();
        expected_paths.sort();
        assert_eq!(paths, expected_paths);
        for Submodule { path, commit } in self.submodules.values() {
            let head = worktree.with_directory(path).run_git("rev-parse HEAD");
            assert_eq!(&head, commit, "HEAD of {path}");
        }
    }

    pub fn assert_unpushed_commits_kept_private(&self, remote_history: &str) {
        let agent = self.environment.get_agent();
        for UnpushedCommit { id, branch } in &self.unpushed_commits {
            assert!(
                !remote_history.contains(id),
                "the submodule commit {id} was published"
            );
            let ref_paths = agent.run_shell(&format!(
                "find \"$PWD\"* -path '*/refs/heads/{branch}' ! -path '*/logs/*'"
            ));
            let has_copy = ref_paths.lines().map(PathBuf::from).any(|ref_path| {
                let git_directory = ref_path.ancestors().nth(3).unwrap().display();
                // `--work-tree` overrides `core.worktree`, whose directory may be gone.
                agent.run_git(&format!(
                    "--git-dir='{git_directory}' --work-tree=. show {id}:library.md"
                )) == *branch
            });
            assert!(has_copy, "the submodule commit {id} on {branch} is lost");
        }
    }
}
