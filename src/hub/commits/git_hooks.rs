//! What ahub does in git's own hooks.

use std::path::PathBuf;
use std::time::Duration;

use crate::hub::conflicts::{Survey, paragraph};
use crate::hub::contents::text_of;
use crate::hub::{Caller, Hub, Result};
use crate::model::content::Oid;
use crate::model::text::{count, some_of};
use crate::sys::lock::DirLock;

const PATIENCE: Duration = Duration::from_millis(250);

/// Set by `ahub commit`, which has already chosen only its caller's lines.
pub const COMMITTING_VARIABLE: &str = "AHUB_COMMITTING";

#[derive(Debug)]
pub enum GitHook {
    /// With the index that is about to be committed, if it is not the usual one.
    PreCommit(Option<PathBuf>),
    PostCommit,
    /// Each old commit, and the one that replaces it.
    PostRewrite(Vec<(Oid, Oid)>),
    /// The local refs that are about to be sent.
    PrePush(Vec<String>),
}

#[derive(Debug, Default)]
pub struct Ruling {
    pub text: String,
    pub refuses: bool,
}

impl Hub {
    pub fn on_git_hook(&self, hook: &GitHook) -> Result<Ruling> {
        let rewrites = match hook {
            GitHook::PreCommit(index) => return self.before_commit(index.as_deref()),
            GitHook::PrePush(refs) => return Ok(before_push(refs)),
            GitHook::PostCommit => &[][..],
            GitHook::PostRewrite(rewrites) => rewrites,
        };
        let tree = self.worktree();
        // Git does not wait for a slow snapshot or a frozen writer: the commit is picked up later.
        if [&tree.scratch_dir(), self.log.dir()].iter().all(|dir| DirLock::is_free_within(dir, PATIENCE)) {
            self.at_desk(&tree, |desk| desk.record_commits(rewrites))?;
        }
        Ok(Ruling::default())
    }

    /// Stops an agent, once, from committing a colleague's half-done change. The person is only warned.
    fn before_commit(&self, index: Option<&std::path::Path>) -> Result<Ruling> {
        let tree = self.worktree();
        let (me, findings) = self.read(|state| {
            let me = self.caller.peer_id(state);
            let mut findings = Vec::new();
            // A merge or a cherry-pick stages what is already committed elsewhere.
            if state.agents().all(|peer| Some(&peer.id) == me.as_ref()) || tree.operation_under_way().is_some() {
                return Ok((me, findings));
            }
            let survey = Survey::new(state, &tree, me.as_ref());
            let privacy = tree.privacy()?;
            for change in tree.staged(index)?.into_iter().filter(|it| !privacy.hides(it.path.as_str())) {
                let (stakes, text) =
                    survey.stakes(&change.path, || Ok(text_of(&tree, change.after)?.unwrap_or_default()))?;
                let sentences = stakes
                    .iter()
                    .map(|stake| (stake.work.as_ref().map(|it| it.turn.clone()), stake.warning(state, &text)));
                findings.extend(sentences.map(|(turn, warning)| (turn, warning.sentence(&change.path))));
            }
            Ok((me, findings))
        })?;
        if findings.is_empty() {
            return Ok(Ruling::default());
        }
        let key = format!("commit {me:?} {findings:?}");
        let refuses = self.caller != Caller::Person && self.at_desk(&tree, |desk| Ok(desk.refuse_once(&key, false)))?;
        let advice = match (refuses, &self.caller) {
            (true, _) => {
                "That is staged, so this commit was refused, once. `ahub commit -m TEXT` commits only your own changes. \
                 If you do mean to commit all of it, run the same command again."
            }
            (false, Caller::Person) => {
                "That is in this commit. `ahub commit --task ID -m TEXT` commits one task's changes alone."
            }
            (false, _) => "That is in this commit.",
        };
        let sentences: Vec<_> = findings.into_iter().map(|(_, sentence)| sentence).collect();
        Ok(Ruling { text: paragraph(&sentences, advice), refuses })
    }
}

/// Snapshots hold untracked and half-written files, and `git push --mirror` would send them all.
fn before_push(refs: &[String]) -> Ruling {
    let snapshots: Vec<_> = refs.iter().filter(|name| name.starts_with("refs/ahub/turns/")).collect();
    if snapshots.is_empty() {
        return Ruling::default();
    }
    let problem = format!(
        "This push would send {} of uncommitted files: {}",
        count(snapshots.len(), "snapshot"),
        some_of(&snapshots)
    );
    let advice =
        "Push branches and tags instead: `git push --all`, then `git push --tags`. `--no-verify` sends them anyway.";
    Ruling { text: paragraph(&[problem], advice), refuses: true }
}
