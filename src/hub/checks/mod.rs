//! Running `checks.<class>` on finished tasks.
//!
//! The log says which checks are pending, and a process of its own runs them while it holds a lock. So a check
//! outlives the tool call that asked for it, and one that is pending while the lock is free has been cut short.

mod isolate;

use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use super::{Caller, Error, Hub, Result};
use crate::model::board::{Check, CheckState, Task};
use crate::model::content::Oid;
use crate::model::id::TaskId;
use crate::model::state::State;
use crate::sys::group::{self, End};
use crate::sys::lock::DirLock;
use crate::sys::{Context, durable};
use crate::worktree::{Checkout, Overlay, Worktree};

/// How long `task done` waits for the result. An agent's client may give a tool call no more than ten seconds.
const AGENT_PATIENCE: Duration = Duration::from_secs(8);
const PATIENCE: Duration = Duration::from_secs(45);

impl Hub {
    /// What `task done` records about a task's check. A private one has none, since its changes are not on record.
    pub(super) fn check_due(&self, task: &Task) -> Result<Option<Check>> {
        let class = task.draft.class;
        if task.draft.private || !self.settings.guarded.checks.contains_key(&class) {
            return Ok(None);
        }
        let is_accepted = self.trusted_settings()?.checks.contains_key(&class);
        Ok(Some(Check::bare(if is_accepted { CheckState::Pending } else { CheckState::NotAccepted })))
    }

    pub fn has_pending_checks(&self) -> Result<bool> {
        self.read(|state| Ok(state.next_to_check().is_some()))
    }

    /// Has the pending checks run, unless they are being run. A sandbox that forbids it leaves them to the next caller.
    pub(super) fn resume_checks(&self) -> Result<()> {
        if self.has_pending_checks()? && self.try_lock_checks().is_ok_and(|lock| lock.is_some()) {
            self.daemon.start_checker(&self.project);
        }
        Ok(())
    }

    /// Waits for whoever is running checks to end, and says whether they left none.
    pub fn oversee_checks(&self) -> Result<bool> {
        drop(self.lock_checks()?);
        self.resume_checks()?;
        Ok(!self.has_pending_checks()?)
    }

    /// Returns once the task's check has ended, or the caller cannot be kept any longer.
    pub(super) fn await_check(&self, id: &TaskId) -> Result<()> {
        self.resume_checks()?;
        let patience = if matches!(self.caller, Caller::Session { .. }) { AGENT_PATIENCE } else { PATIENCE };
        let started = Instant::now();
        while started.elapsed() < patience && self.read(|state| Ok(state.known_task(id)?.awaits_check()))? {
            std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)));
        }
        Ok(())
    }

    /// Runs checks until none is pending, unless another process is doing so.
    pub fn run_checks(&self) -> Result<()> {
        // It looks again after letting go, since whoever finished a task meanwhile found the lock taken.
        while self.has_pending_checks()? {
            let Some(_lock) = self.try_lock_checks()? else { break };
            // The settings may have changed during the last check.
            let hub = self.reopened(Caller::Person)?;
            hub.check_settings()?;
            if let Some(task) = hub.read(|state| Ok(state.next_to_check()))? {
                hub.check_task(&task)?;
            }
        }
        Ok(())
    }

    /// Records nothing if the task or its changes have moved on meanwhile.
    fn check_task(&self, task: &Task) -> Result<()> {
        let work = |state: &State| {
            let task = state.task(&task.id).filter(Task::awaits_check)?;
            Some((task.generation, isolate::own_touches(state, &task)))
        };
        let checked = self.read(|state| Ok(work(state)))?;
        let is_over = || !self.read(|state| Ok(state.known_task(&task.id)?.awaits_check())).unwrap_or(false);
        let files = self.files_of(task);
        let check = match self.trusted_settings()?.checks.get(&task.draft.class) {
            Some(command) => self
                .check_alone(task, command, &is_over)
                .unwrap_or_else(|err| Some(Check::new(CheckState::Blocked, &err.to_string(), ""))),
            None => Some(Check::bare(CheckState::NotAccepted)),
        };
        let Some(check) = check.filter(|_| self.log.exists()) else { return Ok(()) };
        self.write_unasked(|decision| {
            if checked.is_some() && work(decision) == checked {
                // It is the owner who finishes the task, in the eyes of those who are told.
                decision.actor = task.owner.clone().unwrap_or_else(|| decision.user());
                decision.conclude_check(&task.id, &check, files)?;
            }
            Ok(())
        })
    }

    fn check_alone(&self, task: &Task, command: &str, is_abandoned: &dyn Fn() -> bool) -> Result<Option<Check>> {
        let tree = self.home_of(task)?;
        let overlay = tree.overlay()?;
        let alone = self.read(|state| isolate::tree_of_task(state, &tree, &overlay, task))?;
        self.check_tree(&tree, &overlay, alone, command, is_abandoned)
    }

    /// Runs a check on `content`, with the ignored files that `tree` has. The caller holds [`Self::lock_checks`].
    pub(super) fn check_tree(
        &self,
        tree: &Worktree,
        overlay: &Overlay<'_>,
        content: Oid,
        command: &str,
        is_abandoned: &dyn Fn() -> bool,
    ) -> Result<Option<Check>> {
        let never = AtomicBool::new(false);
        let mut checkout = Checkout::kept(overlay, content, &never)?;
        checkout.supply(tree.glance(&*self.daemon)?.omitted()?)?;
        checkout.show(content)?;

        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", command]);
        let (top, seconds) = (checkout.top(), self.settings.check_timeout_s);
        let limit = Some(Duration::from_secs(seconds.into()));
        let ran = group::run(shell, top, top, limit, is_abandoned).doing("run the check")?;
        let (state, reason) = match ran.end {
            End::Abandoned => return Ok(None),
            End::TimedOut => (CheckState::Failed, format!("stopped after {seconds} s")),
            End::Exited(status) => match status.code() {
                Some(0) => (CheckState::Passed, String::new()),
                Some(code) => (CheckState::Failed, format!("exit code {code}")),
                None => (CheckState::Failed, "killed by a signal".into()),
            },
        };
        Ok(Some(Check::new(state, &reason, &ran.output)))
    }

    /// The work tree in which a task was claimed or, if that is gone, the main one.
    pub(super) fn home_of(&self, task: &Task) -> Result<Worktree> {
        task.place.as_ref().and_then(|it| self.worktree_named(&it.worktree)).map_or_else(|| self.main_worktree(), Ok)
    }

    pub(super) fn main_worktree(&self) -> Result<Worktree> {
        let main = self.worktree_named(&crate::model::path::WorktreeName::main());
        main.ok_or_else(|| Error::invalid("this repository has no main work tree", "run it in a clone that has one"))
    }

    /// Deletes the kept checkout, with whatever was built there, once no check is using it.
    pub(super) fn forget_checkout(&self) -> Result<()> {
        self.lock_checks().and_then(|_lock| Ok(self.worktree().drop_kept_checkout()?))?;
        self.resume_checks()
    }

    /// Waits its turn for the one kept checkout.
    pub(super) fn lock_checks(&self) -> Result<DirLock> {
        Ok(DirLock::acquire(&self.checks_dir()?)?)
    }

    fn try_lock_checks(&self) -> Result<Option<DirLock>> {
        Ok(DirLock::try_acquire(&self.checks_dir()?)?)
    }

    fn checks_dir(&self) -> Result<std::path::PathBuf> {
        let dir = self.project.hub_dir().join("checks");
        durable::ensure_dir(&dir)?;
        Ok(dir)
    }
}
