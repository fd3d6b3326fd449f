//! The operations. Each is defined once here, with its request, its reply and who may call it, for every front end.

pub mod bisect;
pub mod board;
pub mod briefing;
mod caller;
mod checks;
pub mod commits;
pub mod conflicts;
mod contents;
pub mod crew;
pub mod deliverables;
mod desk;
mod entrusting;
mod error;
pub mod feed;
pub mod glance;
pub mod handover;
pub mod history;
pub mod import;
pub mod land;
mod local;
pub mod mail;
pub mod memory;
mod operations;
pub mod orders;
pub mod patch;
pub mod planning;
pub mod preflight;
pub mod private;
pub mod report;
pub mod review_brief;
mod rewind;
pub mod roster;
mod run;
pub mod session;
pub mod settings;
mod sweep;
pub mod sync;
pub mod team;
pub mod timeline;
pub mod tokens;
pub mod turns;
pub mod undo;
pub mod waking;
pub mod watchdog;
pub mod worktrees;

use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use caller::{Access, Caller};
pub use error::{Error, Kind, Report, Result};
use jiff::{SignedDuration, Timestamp};
pub use operations::{OPERATIONS, Operation, Reply, Request, schemas};
pub use run::Run;
pub use settings::{LOCAL_SETTINGS, SHARED_SETTINGS};

use crate::model::decision::Decision;
use crate::model::path::{RepoPath, WorktreeName};
use crate::model::pattern::Pattern;
use crate::model::settings::{Problem, Settings};
use crate::model::state::State;
use crate::store::{self, Log};
use crate::sys::Project;
use crate::worktree::{Watcher, Worktree};

/// What operations ask of the daemon. It makes them faster and live, never different.
pub trait Daemon: Watcher {
    /// `None` if it is not running.
    fn pid(&self, project: &Project) -> Option<u32>;

    /// Starts it, without waiting, if it should be running and is not.
    fn revive(&self, _: &Project) {}

    /// Starts a process that calls [`Hub::run_checks`], whether or not the daemon is running.
    fn start_checker(&self, _: &Project) {}

    /// Reaches a session in a terminal as for waking it, whether or not the daemon is running.
    fn prepare_to_forget(&self, _: &waking::Resident) -> Result<undo::Forgetting, waking::Miss> {
        Err(waking::Miss::Unreachable("its session cannot be reached from here".into()))
    }
}

impl Daemon for crate::worktree::Unwatched {
    fn pid(&self, _: &Project) -> Option<u32> {
        None
    }
}

/// One caller's view of one clone's hub, from one directory.
pub struct Hub {
    project: Project,
    dir: PathBuf,
    caller: Caller,
    log: Log,
    settings: Settings,
    problems: Vec<Problem>,
    daemon: Rc<dyn Daemon>,
    keeps_stubs: bool,
}

impl Hub {
    /// Paths in requests are read relative to `dir`. The log is created by the first write.
    pub fn open(dir: &Path, caller: Caller, daemon: Rc<dyn Daemon>) -> Result<Self> {
        let project = Project::discover(dir).ok_or_else(|| Error::NotARepository(dir.into()))?;
        let (log, (mut settings, problems)) = (Log::new(project.hub_dir()), settings::load(&project));
        // Whether the person has accepted it is too slow to find out in every hook, so each sync notes it.
        settings.team.heeds_other_clones = settings.guarded.sync_wake && log.tracking().is_some_and(|it| it.wakes);
        let dir = std::path::absolute(dir).unwrap_or_else(|_| dir.into());
        Ok(Self { project, dir, caller, log, settings, problems, daemon, keeps_stubs: false })
    }

    /// The same hub, with paths read relative to `dir`, which need not be in the project.
    pub fn reading_paths_from(self, dir: PathBuf) -> Self {
        Self { dir, ..self }
    }

    /// The same hub, giving no private words even to the person, for replies that leave their terminal.
    pub fn keeping_stubs(self) -> Self {
        Self { keeps_stubs: true, ..self }
    }

    /// For `caller`, with the settings as they are now.
    fn reopened(&self, caller: Caller) -> Result<Self> {
        Ok(Self { keeps_stubs: self.keeps_stubs, ..Self::open(&self.dir, caller, self.daemon.clone())? })
    }

    fn has_daemon(&self) -> bool {
        self.daemon.pid(&self.project).is_some()
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    /// The defaults stand in for whatever is wrong in the files.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn settings_problems(&self) -> &[Problem] {
        &self.problems
    }

    /// Creates the log unless it exists.
    pub fn create(&self) -> Result<()> {
        Ok(self.log.create(&self.project.common_dir, now())?)
    }

    /// Runs a query on the state as it is now, without a lock.
    pub fn read<T>(&self, query: impl FnOnce(&State) -> Result<T>) -> Result<T> {
        let state = self.log.state()?;
        let answer = query(&state);
        state.rows.check().map_err(store::Error::from)?;
        answer
    }

    /// Runs a transaction as the caller, who is registered by it if need be.
    pub fn write<T>(&self, decide: impl FnOnce(&mut Decision<'_>) -> Result<T>) -> Result<T> {
        if !self.log.exists() {
            self.create()?;
        }
        self.write_unasked(|decision| {
            self.caller.enter(decision)?;
            decide(decision)
        })
    }

    /// Runs a transaction that is ahub's own doing, such as closing what a dead process left open.
    fn write_unasked<T>(&self, decide: impl FnOnce(&mut Decision<'_>) -> Result<T>) -> Result<T> {
        self.daemon.revive(&self.project);
        self.log.write(|state| {
            let actor =
                self.caller.peer_id(state).filter(|id| state.peer(id).is_some()).unwrap_or_else(|| state.user());
            let mut decision = Decision::new(state, actor, now()).with_team(&self.settings.team);
            let answer = decide(&mut decision)?;
            // With broken settings the team is not known, and its work had better stay where it is.
            if self.problems.is_empty() {
                decision.settle_changes()?;
            }
            self.keep_private(&decision.confidences)?;
            self.keep_excerpts(&decision.excerpts)?;
            Ok((answer, decision.into_events()))
        })
    }

    /// The caller's work tree.
    pub fn worktree(&self) -> Worktree {
        self.worktree_of(self.project.clone())
    }

    fn require_worktree(&self) -> Result<Worktree> {
        let bare =
            || Error::invalid("this repository has no work tree", "run it in one of the repository's work trees");
        self.project.top.as_ref().map(|_| self.worktree()).ok_or_else(bare)
    }

    fn worktree_of(&self, project: Project) -> Worktree {
        Worktree::new(project, self.settings.snapshots.max_file_bytes).hiding(&self.settings.team.pii)
    }

    /// `None` if it has been removed.
    fn worktree_named(&self, name: &WorktreeName) -> Option<Worktree> {
        self.worktree().sibling(name)
    }

    /// Locating a path takes a look for each of its components, so its length is bounded first.
    fn absolute(&self, typed: &Path) -> Result<PathBuf> {
        let is_sound = (1..=MAX_PATH_BYTES).contains(&typed.as_os_str().len());
        is_sound.then(|| self.dir.join(typed)).ok_or_else(|| Error::Outside(typed.into()))
    }

    /// A path as the caller typed it. A symlink counts as its target, where that is in the work tree.
    fn target(&self, typed: &Path) -> Result<RepoPath> {
        let path = self.absolute(typed)?;
        self.project
            .locate_target(&path)
            .or_else(|| self.project.locate(&path))
            .ok_or_else(|| Error::Outside(typed.into()))
    }

    /// A path as the caller typed it, where a symlink means the link itself.
    fn path(&self, typed: &Path) -> Result<RepoPath> {
        self.project.locate(&self.absolute(typed)?).ok_or_else(|| Error::Outside(typed.into()))
    }

    /// Files, directories or globs as the caller typed them, each located by `locate`.
    fn patterns(&self, typed: &[PathBuf], locate: fn(&Self, &Path) -> Result<RepoPath>) -> Result<Vec<Pattern>> {
        crate::model::text::admit_count("the list of paths", typed.len())?;
        let mut patterns = Vec::new();
        for path in typed {
            let pattern = match locate(self, path) {
                Err(_) if self.project.is_top(&self.absolute(path)?) => Pattern::everything(),
                located => located?.into(),
            };
            if !patterns.contains(&pattern) {
                patterns.push(pattern);
            }
        }
        Ok(patterns)
    }
}

const MAX_PATH_BYTES: usize = 4096;
/// For an estimate, and for a quota's reset.
pub const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(366 * 24);

/// To the millisecond, which is all that the log keeps.
fn now() -> Timestamp {
    Timestamp::from_millisecond(Timestamp::now().as_millisecond()).expect("the present is in range")
}

/// The default of a request's `since`.
fn days_ago<const DAYS: i64>() -> Timestamp {
    now() - SignedDuration::from_hours(24 * DAYS)
}

/// The default of a request's flag that is safer when set.
const fn yes() -> bool {
    true
}
