//! Issues, sub-issues and labels.

use serde::{Deserialize, Serialize};

use super::account::Account;
use super::error::{Error, Result};
use super::model::ids_where;
use super::pulls::Change;
use super::time::Time;
use super::{Hub, check_body, check_length, check_title};

const MAX_SUB_ISSUES: usize = 100;
const MAX_LEVELS: usize = 8;
const CLOSING_KEYWORDS: [&str; 9] = [
    "close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved",
];

#[derive(Serialize, Deserialize)]
pub struct Issue {
    pub id: u64,
    pub title: String,
    /// Oldest first.
    pub previous_titles: Vec<String>,
    pub body: String,
    pub author: Account,
    pub created_at: Time,
    pub closed_at: Option<Time>,
    pub state_reason: Option<String>,
    pub parent: Option<u64>,
    pub labels: Vec<u64>,
}

impl Issue {
    pub fn state(&self) -> &'static str {
        if self.closed_at.is_some() {
            "CLOSED"
        } else {
            "OPEN"
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Label {
    pub name: String,
    pub color: String,
    pub description: Option<String>,
}

impl Hub {
    pub fn create_issue(&mut self, title: &str, body: &str, parent: Option<u64>) -> Result<u64> {
        if self.model.settings.issues_disabled {
            return Err(Error::forbidden("Issues are disabled for this repo"));
        }
        check_title(title)?;
        check_body(body)?;
        parent
            .map(|parent| self.check_room_under(parent))
            .transpose()?;
        let number = self.model.next_number();
        let issue = Issue {
            id: self.model.new_id(),
            title: title.trim().into(),
            previous_titles: Vec::new(),
            body: body.into(),
            author: self.actor,
            created_at: self.model.tick(),
            closed_at: None,
            state_reason: None,
            parent,
            labels: Vec::new(),
        };
        self.model.issues.insert(number, issue);
        Ok(number)
    }

    pub fn edit_issue(
        &mut self,
        number: u64,
        title: Option<&str>,
        body: Option<&str>,
    ) -> Result<()> {
        self.require_write_or_author(self.model.issue(number)?.author)?;
        title.map(check_title).transpose()?;
        body.map(check_body).transpose()?;
        let issue = self.model.issue_mut(number)?;
        if let Some(title) = title.map(str::trim).filter(|title| *title != issue.title) {
            let previous_title = std::mem::replace(&mut issue.title, title.into());
            issue.previous_titles.push(previous_title);
        }
        issue.body = body.unwrap_or(&issue.body).into();
        Ok(())
    }

    pub fn close_issue(&mut self, number: u64, reason: Option<&str>) -> Result<()> {
        self.require_write_or_author(self.model.issue(number)?.author)?;
        let reason = reason.unwrap_or("COMPLETED").to_uppercase();
        if !["COMPLETED", "NOT_PLANNED", "DUPLICATE"].contains(&reason.as_str()) {
            return Err(Error::invalid(
                "state_reason is not a reason for closing an issue",
            ));
        }
        let now = self.model.tick();
        let issue = self.model.issue_mut(number)?;
        issue.closed_at.get_or_insert(now);
        issue.state_reason = Some(reason);
        Ok(())
    }

    pub fn reopen_issue(&mut self, number: u64) -> Result<()> {
        self.require_write_or_author(self.model.issue(number)?.author)?;
        let issue = self.model.issue_mut(number)?;
        if issue.closed_at.take().is_some() {
            issue.state_reason = Some("REOPENED".into());
        }
        Ok(())
    }

    pub fn sub_issues(&self, number: u64) -> Vec<u64> {
        ids_where(&self.model.issues, |issue| issue.parent == Some(number))
    }

    pub fn add_sub_issue(&mut self, parent: u64, child: u64, replace_parent: bool) -> Result<()> {
        self.check_room_under(parent)?;
        let current = self.model.issue(child)?.parent;
        if current == Some(parent) {
            return Err(Error::invalid("Issue may not contain duplicate sub-issues"));
        }
        if current.is_some() && !replace_parent {
            return Err(Error::invalid("Sub issue may only have one parent"));
        }
        if self.lineage(parent).any(|ancestor| ancestor == child) {
            return Err(Error::invalid(
                "Sub issue may not create a circular dependency",
            ));
        }
        self.model.issue_mut(child)?.parent = Some(parent);
        Ok(())
    }

    pub fn label_named(&self, name: &str) -> Option<u64> {
        ids_where(&self.model.labels, |label| {
            label.name.eq_ignore_ascii_case(name)
        })
        .pop()
    }

    pub fn create_label(&mut self, label: Label) -> Result<u64> {
        self.require_write()?;
        check_length("Name", &label.name, 50)?;
        check_length(
            "Description",
            label.description.as_deref().unwrap_or_default(),
            100,
        )?;
        if self.label_named(&label.name).is_some() {
            return Err(Error::invalid("Name has already been taken"));
        }
        if label.color.len() != 6 || !label.color.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::invalid("Color is invalid"));
        }
        let id = self.model.new_id();
        self.model.labels.insert(id, label);
        Ok(id)
    }

    /// The labels of an issue or pull request.
    pub fn labels_of(&self, number: u64) -> Result<&[u64]> {
        match self.model.pulls.get(&number) {
            Some(pull) => Ok(&pull.labels),
            None => Ok(&self.model.issue(number)?.labels),
        }
    }

    pub fn set_labeled(&mut self, number: u64, label: u64, labeled: bool) -> Result<()> {
        self.require_write()?;
        if self.labels_of(number)?.contains(&label) == labeled {
            return Ok(());
        }
        let labels = if self.model.pulls.contains_key(&number) {
            self.record(
                number,
                if labeled {
                    Change::Labeled(label)
                } else {
                    Change::Unlabeled(label)
                },
            )?;
            &mut self.model.pull_mut(number)?.labels
        } else {
            &mut self.model.issue_mut(number)?.labels
        };
        labels.retain(|other| *other != label);
        labels.extend(labeled.then_some(label));
        Ok(())
    }

    /// Acts on closing keywords such as `Fixes #7`.
    pub(super) fn close_issues_named_in(&mut self, text: &str) -> Result<()> {
        let words: Vec<_> = text.split_whitespace().collect();
        for pair in words.windows(2) {
            let closes =
                CLOSING_KEYWORDS.contains(&pair[0].trim_end_matches(':').to_lowercase().as_str());
            let digits = pair[1]
                .strip_prefix('#')
                .map(|rest| rest.trim_end_matches(|c: char| c.is_ascii_punctuation()));
            if let Some(number) = digits.and_then(|digits| digits.parse().ok())
                && closes
                && self
                    .model
                    .issues
                    .get(&number)
                    .is_some_and(|issue| issue.closed_at.is_none())
            {
                self.close_issue(number, None)?;
            }
        }
        Ok(())
    }

    /// An issue and its ancestors.
    fn lineage(&self, number: u64) -> impl Iterator<Item = u64> {
        std::iter::successors(Some(number), |number| self.model.issues.get(number)?.parent)
    }

    fn check_room_under(&self, parent: u64) -> Result<()> {
        self.require_write()?;
        self.model.issue(parent)?;
        if self.sub_issues(parent).len() >= MAX_SUB_ISSUES {
            return Err(Error::invalid(format!(
                "Parent cannot have more than {MAX_SUB_ISSUES} sub-issues"
            )));
        }
        if self.lineage(parent).count() >= MAX_LEVELS {
            return Err(Error::invalid(format!(
                "Sub-issues cannot be nested more than {MAX_LEVELS} levels deep"
            )));
        }
        Ok(())
    }
}
