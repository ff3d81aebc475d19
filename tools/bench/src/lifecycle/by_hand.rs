//! The steps as someone who knows git and gh would type them, one after another.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::Step::{self, *};
use super::{COMMENT, Player, REPLY};
use crate::fixtures::{self, Change};
use crate::measure::Meter;
use crate::shell::{Shell, quoted, text};
use crate::world::World;

const REPO: &str = "repos/acme/shop";
/// What `status` says of a pull request, short of its threads.
const FACTS: &str =
    "number,url,state,isDraft,headRefName,baseRefName,reviewDecision,statusCheckRollup";
/// `gh pr view` has no threads.
const THREADS: &str = "query($pull: Int!, $endCursor: String) { repository(owner: \"acme\", name: \"shop\") { \
    pullRequest(number: $pull) { title body isDraft reviewDecision reviewThreads(first: 100, after: $endCursor) { \
    pageInfo { hasNextPage endCursor } \
    nodes { id isResolved isOutdated path line comments(first: 20) { nodes { body author { login } } } } } } } }";
const RESOLVE: &str =
    "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { isResolved } } }";

pub struct ByHand<'a> {
    world: &'a World,
    clone: Shell,
    parent: Option<Change>,
    /// What earlier steps printed, which costs nothing to know.
    pull: String,
    head: String,
    comment: Value,
    thread: Value,
}

impl<'a> ByHand<'a> {
    pub fn new(world: &'a World) -> Result<Self> {
        let (clone, (parent, pull, head, comment, thread)) =
            (world.clone_as("by-hand")?, Default::default());
        world.warm([&clone])?;
        Ok(Self {
            world,
            clone,
            parent,
            pull,
            head,
            comment,
            thread,
        })
    }

    pub fn list_pulls() -> String {
        format!("gh pr list --limit 200 --json {FACTS}")
    }

    pub fn view_pull(pull: impl std::fmt::Display) -> String {
        format!("gh pr view {pull} --json {FACTS}")
    }

    pub fn retarget(pull: impl std::fmt::Display, base: &str) -> String {
        format!("gh api -X PATCH {REPO}/pulls/{pull} -f base={base}")
    }

    /// Each command, and where it is typed.
    fn commands(&mut self, step: Step, change: &Change) -> Result<Vec<(Shell, String)>> {
        let parent = self.parent.clone().context("no parent");
        let Self {
            world,
            clone,
            pull,
            head,
            comment,
            thread,
            ..
        } = &*self;
        let Change {
            number,
            branch,
            worktree,
        } = change;
        let typed = |shell: &Shell, lines: &[&str]| {
            lines
                .iter()
                .map(|line| (shell.clone(), (*line).into()))
                .collect()
        };
        let (agent, person) = (
            |lines: &[&str]| typed(worktree, lines),
            world.human.at(&clone.dir),
        );
        let (fetch, force_push, path) = (
            "git fetch origin",
            "git push --force-with-lease",
            quoted(&worktree.dir),
        );
        let commit = format!("git commit --all --message 'Change {number}'");
        let remove = [
            format!("git worktree remove {path}"),
            format!("git branch -D {branch}"),
        ];
        let delete = format!("git push origin --delete {branch}");
        let sign_off = format!("gh api {REPO}/commits/{head}/comments -f body=Approved");
        Ok(match step {
            Start => bail!("a change starts only once"),
            Check | CheckEdit => agent(&["git status --porcelain", "git diff --check"]),
            CheckAgain => agent(&["git status --porcelain"]),
            Open => {
                let create = fixtures::create_pull_line(world, change, "main");
                agent(&[
                    "git add --all",
                    &commit,
                    "git push --set-upstream origin HEAD",
                    &create,
                ])
            }
            Status => agent(&[fetch, "git status --short --branch", &Self::view_pull(pull)]),
            Overview => {
                let status = "git status --short --branch";
                let parents = self
                    .parent
                    .iter()
                    .map(|parent| (parent.worktree.clone(), status.into()));
                let own: Vec<_> = agent(&[fetch, status, &Self::list_pulls()]);
                own.into_iter().chain(parents).collect()
            }
            Comment => {
                let place = format!(
                    "-f commit_id={head} -f path={} -F line=1",
                    change.new_file()
                );
                agent(&[&format!(
                    "gh api {REPO}/pulls/{pull}/comments {place} -f body='[R] {COMMENT}'"
                )])
            }
            Show => {
                let threads =
                    format!("gh api graphql --paginate -F pull={pull} -f query='{THREADS}'");
                agent(&[
                    &threads,
                    &Self::view_pull(pull),
                    "git diff origin/main...HEAD",
                ])
            }
            Update => agent(&[&commit, "git push"]),
            Reply => agent(&[&format!(
                "gh api {REPO}/pulls/{pull}/comments/{comment}/replies -f body='{REPLY}'"
            )]),
            Resolve => agent(&[&format!(
                "gh api graphql -f id={} -f query='{RESOLVE}'",
                text(thread)?
            )]),
            SyncIdle => agent(&[fetch, &Self::view_pull(pull), "git rebase origin/main"]),
            SyncMoved => agent(&[
                fetch,
                &Self::view_pull(pull),
                "git rebase origin/main",
                force_push,
            ]),
            Stack => {
                let parent = parent?.branch;
                let rebase = format!("git rebase --onto origin/{parent} origin/main");
                agent(&[fetch, &rebase, &Self::retarget(pull, &parent), force_push])
            }
            Unstack => {
                let rebase = format!("git rebase --onto origin/main origin/{}", parent?.branch);
                agent(&[fetch, &rebase, &Self::retarget(pull, "main"), force_push])
            }
            Advance => typed(clone, &[fetch, &Self::list_pulls()]),
            Audit => typed(
                clone,
                &[
                    fetch,
                    &format!("git log --notes origin/main..origin/{branch}"),
                ],
            ),
            Doctor => {
                let [repository, rules] =
                    ["", "/rules/branches/main"].map(|path| format!("gh api {REPO}{path}"));
                typed(
                    &person,
                    &[
                        fetch,
                        "gh api user",
                        &repository,
                        &rules,
                        "git worktree list",
                    ],
                )
            }
            Ready => typed(&person, &[&format!("gh pr ready {pull}")]),
            Approve => {
                let [checks, approve, merge] = ["checks", "review --approve", "merge --squash"]
                    .map(|command| format!("gh pr {command} {pull}"));
                typed(
                    &person,
                    &[&checks, &approve, &merge, &delete, &remove[0], &remove[1]],
                )
            }
            Deploy => {
                let record = format!(
                    "gh api {REPO}/deployments -f ref={head} -F auto_merge=false -F required_contexts[]"
                );
                typed(&person, &[fetch, &sign_off, &record])
            }
            Release => typed(&person, &[fetch, &sign_off]),
            Discard => {
                let close = format!("gh api -X PATCH {REPO}/pulls/{pull} -f state=closed");
                typed(&person, &[&close, &delete, &remove[0], &remove[1]])
            }
            Restore => typed(
                &person,
                &[
                    fetch,
                    &format!("git worktree add -b {branch} {path} {head}"),
                ],
            ),
        })
    }
}

impl Player for ByHand<'_> {
    fn parent(&mut self) -> Result<Change> {
        if let Some(parent) = &self.parent {
            return Ok(parent.clone());
        }
        let parent = fixtures::draft_by_hand(self.world, &self.clone, "main")?;
        self.world.warm([&parent.worktree])?;
        Ok(self.parent.insert(parent).clone())
    }

    fn start(&mut self, meter: &mut Meter<'_>, number: usize) -> Result<Change> {
        let branch = format!("by-hand-{number}");
        let worktree = self.clone.at(self.world.dir.join(&branch));
        meter.run(&self.clone, "git fetch origin")?;
        meter.run(
            &self.clone,
            &format!("git worktree add --no-track -b {branch} ../{branch} origin/main"),
        )?;
        Ok(Change {
            number,
            branch,
            worktree,
        })
    }

    fn prepare(&mut self, step: Step) -> Result<()> {
        if step == Deploy {
            self.head = self.world.trunk()?;
        }
        Ok(())
    }

    fn play(&mut self, meter: &mut Meter<'_>, step: Step, change: &mut Change) -> Result<String> {
        let commands = self.commands(step, change)?;
        let printed = commands
            .iter()
            .map(|(shell, line)| meter.run(shell, line))
            .collect::<Result<Vec<_>>>()?;
        let told = printed.concat();
        match step {
            Open => {
                self.pull = told
                    .trim_end()
                    .rsplit('/')
                    .next()
                    .unwrap_or_default()
                    .into();
                self.head = change.worktree.commit("HEAD")?;
            }
            Comment => self.comment = serde_json::from_str::<Value>(&told)?["id"].take(),
            Show => {
                let page: Value = serde_json::Deserializer::from_str(&told)
                    .into_iter()
                    .next()
                    .context("no page")??;
                self.thread = page["data"]["repository"]["pullRequest"]["reviewThreads"]["nodes"]
                    [0]["id"]
                    .clone();
            }
            _ => {}
        }
        Ok(told)
    }
}
