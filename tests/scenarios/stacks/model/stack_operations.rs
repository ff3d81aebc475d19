//! Starts, edits, syncs, publishes, restacks and lands SubTasks.

use std::collections::BTreeSet;

use super::lines::{
    Edits, Lines, apply_edits, assert_edits_applied, parse_lines, read_worktree_lines, write_line,
};
use super::{ExpectedSubtask, StackModel};
use crate::support::TestUser;

const MAX_PUBLISH_ATTEMPTS: usize = 8;

impl StackModel {
    fn read_remote_lines(&self, branch: &str) -> Lines {
        parse_lines(
            &self
                .environment
                .run_origin_git(&format!("grep -h -E '^(line|anchor) ' {branch}")),
        )
    }

    pub fn choose_subtask(&mut self) -> Option<String> {
        self.random.choice(self.subtasks.keys()).cloned()
    }

    pub fn get_worktree(&self, id: &str) -> TestUser {
        self.subtasks[id].worktree.clone()
    }

    fn get_subtask(&mut self, id: &str) -> &mut ExpectedSubtask {
        self.subtasks.get_mut(id).unwrap()
    }

    /// From the bottom of the stack up to `id`.
    pub fn list_stack(&self, id: &str) -> Vec<String> {
        let below = self.subtasks[id]
            .parent
            .as_ref()
            .map(|parent| self.list_stack(parent))
            .unwrap_or_default();
        [below, vec![id.to_owned()]].concat()
    }

    /// A new line, or a change to or removal of one of `own`.
    fn generate_edit(&mut self, own: Vec<usize>) -> (usize, Option<u32>) {
        let value = self.random.u32(..);
        match self.random.choice(own).filter(|_| self.random.u8(..3) > 0) {
            Some(number) => (number, self.random.bool().then_some(value)),
            None => {
                self.allocated_line_count += 1;
                (self.allocated_line_count, Some(value))
            }
        }
    }

    fn register_subtask(
        &mut self,
        worktree: TestUser,
        parent: Option<String>,
        local: Edits,
    ) -> String {
        let id = worktree.get_subtask_id().to_owned();
        // Whatever else is deleted again, the change is never empty.
        worktree.write_file(&format!("{id}.md"), format!("{id}\n"));
        self.subtasks.insert(
            id.clone(),
            ExpectedSubtask {
                worktree,
                parent,
                local,
                published: None,
                unsynced_numbers: BTreeSet::new(),
            },
        );
        id
    }

    pub fn start_subtask(&mut self) {
        let parent = self.choose_subtask().filter(|_| self.random.u8(..4) > 0);
        let flags = parent
            .as_ref()
            .map(|parent| format!("--requires {parent}"))
            .unwrap_or_default();
        let worktree = self
            .environment
            .get_agent()
            .start_subtask_with_flags(&format!("Change {}", self.random.u32(..)), &flags);
        let id = self.register_subtask(worktree, parent, Edits::new());
        self.edit_subtask(&id);
    }

    pub fn edit_subtask(&mut self, id: &str) {
        let present = read_worktree_lines(&self.subtasks[id].worktree);
        let own = self.subtasks[id]
            .local
            .keys()
            .copied()
            .filter(|number| present.contains_key(number));
        let (number, value) = self.generate_edit(own.collect());
        write_line(&self.subtasks[id].worktree, number, value);
        self.get_subtask(id).local.insert(number, value);
    }

    /// Commits and pushes what `edit_files` does to a checkout of `branch` in a separate clone.
    pub fn push_change(&self, branch: &str, edit_files: impl FnOnce(&TestUser)) {
        let person = self.environment.get_user_in_clone("human", "by-hand");
        person.run_git(&format!("fetch -q origin {branch}"));
        person.run_git("checkout -q -f --detach FETCH_HEAD");
        edit_files(&person);
        person.commit_all_files("By hand");
        person.run_git(&format!("push -q origin HEAD:{branch}"));
    }

    fn push_edit(&self, branch: &str, (number, value): (usize, Option<u32>)) {
        self.push_change(branch, |person| write_line(person, number, value));
    }

    pub fn push_to_trunk(&mut self) {
        let is_free = |number: &usize| {
            self.subtasks
                .values()
                .all(|subtask| !subtask.local.contains_key(number))
        };
        let edit = self.generate_edit(self.trunk.keys().copied().filter(is_free).collect());
        self.push_edit("main", edit);
        apply_edits(&mut self.trunk, &Edits::from([edit]));
    }

    pub fn push_as_reviewer(&mut self, id: &str) {
        let edit = self.generate_edit(Vec::new());
        self.push_edit(&self.subtasks[id].worktree.get_branch(), edit);
        let subtask = self.get_subtask(id);
        subtask.local.extend([edit]);
        subtask.unsynced_numbers.insert(edit.0);
        subtask.published.as_mut().unwrap().extend([edit]);
    }

    pub fn sync_subtask(&mut self, id: &str) {
        self.run_command(&self.get_worktree(id), "sync")
            .assert_success();
        self.get_subtask(id).unsynced_numbers.clear();
        self.assert_local_edits_present(id);
    }

    /// Once a whole stack is synced, every line of its top is known.
    pub fn sync_stack(&mut self, id: &str) {
        let mut below = self.trunk.clone();
        for id in self.list_stack(id) {
            self.sync_subtask(&id);
            let (subtask, mut files) = (&self.subtasks[&id], below.clone());
            self.assert_submodules_match_trunk(&subtask.worktree);
            apply_edits(&mut files, &subtask.local);
            assert_eq!(read_worktree_lines(&subtask.worktree), files, "in {id}");
            apply_edits(
                &mut below,
                subtask.published.as_ref().unwrap_or(&subtask.local),
            );
            if subtask.published.is_some() {
                assert_eq!(
                    self.read_remote_lines(&subtask.worktree.get_branch()),
                    below,
                    "on the branch of {id}"
                );
            }
        }
    }

    pub fn publish_subtask(&mut self, id: &str) {
        if let Some(parent) = self.subtasks[id]
            .parent
            .clone()
            .filter(|parent| self.subtasks[parent].published.is_none())
        {
            self.publish_subtask(&parent);
        }
        let is_published = (0..MAX_PUBLISH_ATTEMPTS).any(|_| self.try_publish(id));
        assert!(
            is_published,
            "{id} is unpublished after {MAX_PUBLISH_ATTEMPTS} attempts"
        );
        let ExpectedSubtask {
            worktree, local, ..
        } = &self.subtasks[id];
        assert_edits_applied(
            &self.read_remote_lines(&worktree.get_branch()),
            local,
            &worktree.get_branch(),
        );
        self.get_subtask(id).published = Some(local.clone());
    }

    /// Returns `false` if a concurrent write or a missing sync made the command fail.
    fn try_publish(&mut self, id: &str) -> bool {
        let worktree = self.get_worktree(id);
        let previous_write_count = self.concurrent_write_count;
        let output = self.run_command(&worktree, "check");
        let may_be_stale = self.concurrent_write_count > previous_write_count;
        output.assert_success();
        let Some(output) = self.try_command(&worktree, &self.get_publish_command(id)) else {
            return false;
        };
        if may_be_stale && output.envelope["data"]["code"] == "CHECK_REQUIRED" {
            return false;
        }
        if output.envelope["data"]["code"] == "SYNC_REQUIRED" {
            self.sync_subtask(id);
            return false;
        }
        output.assert_success();
        true
    }

    pub fn get_publish_command(&self, id: &str) -> String {
        let subtask = &self.subtasks[id];
        match subtask.published {
            Some(_) => format!(
                "review update --revision {}",
                subtask.worktree.get_revision()
            ),
            None => "review open --body-file ../../body.md --risk normal".into(),
        }
    }

    pub fn change_parent(&mut self, id: &str) {
        let parent = self
            .choose_subtask()
            .filter(|parent| !self.list_stack(parent).iter().any(|below| below == id));
        let flags = parent
            .as_ref()
            .map_or("--clear".into(), |parent| format!("--requires {parent}"));
        let output = self.run_command(&self.get_worktree(id), &format!("stack {flags}"));
        if parent.is_some() && output.envelope["data"]["code"] == "STATE_CONFLICT" {
            return;
        }
        output.assert_success();
        self.get_subtask(id).parent = parent;
    }

    pub fn land_stack_root(&mut self, id: &str) {
        let id = self.list_stack(id).remove(0);
        if self.subtasks[&id].published.is_none() {
            self.publish_subtask(&id);
        }
        let is_squashed_on_github = self.random.bool();
        // GitHub's merge ignores `merge=union`.
        if is_squashed_on_github && self.has_changelog_diverged(&id) {
            self.sync_subtask(&id);
        }
        let ExpectedSubtask {
            worktree,
            mut local,
            published,
            ..
        } = self.subtasks.remove(&id).unwrap();
        let published = published.unwrap();
        self.environment.advance_in_other_clone();
        if is_squashed_on_github {
            self.environment.squash_on_github(&worktree)
        } else {
            self.environment.land_from_other_clone(&worktree)
        }
        apply_edits(&mut self.trunk, &published);
        assert_eq!(
            self.read_remote_lines("main"),
            self.trunk,
            "on trunk after {id}"
        );
        self.subtasks
            .values_mut()
            .for_each(|subtask| drop(subtask.parent.take_if(|parent| *parent == id)));

        local.retain(|number, value| published.get(number).copied().flatten() != *value);
        if !local.is_empty() || self.random.bool() {
            self.run_command(&worktree, "admin advance")
                .assert_success();
        }
        if !local.is_empty() {
            let carried = self
                .environment
                .get_agent()
                .start_subtask_with_flags(&format!("After {id}"), &format!("--carry {id}"));
            let id = self.register_subtask(carried, None, local);
            self.sync_stack(&id);
        }
    }
}
