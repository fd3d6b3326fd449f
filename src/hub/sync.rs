//! Sharing the hub with other clones through a git remote.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Access, Caller, Error, Hub, Result, now};
use crate::model::board::Task;
use crate::model::briefing::distance;
use crate::model::clones::Loss;
use crate::model::decision::Decision;
use crate::model::id::{CloneName, PeerRef, TaskRef};
use crate::model::schema::Time;
use crate::model::state::State;
use crate::store::sync::{Exchange, Remote, Tracking, without_credentials};

/// A busy agent writes many times a second, and one push can carry them all.
const REST: SignedDuration = SignedDuration::from_secs(2);
const LONGEST_BACKOFF: SignedDuration = SignedDuration::from_mins(5);

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sync {
    /// It is remembered.
    pub remote: Option<String>,
    /// Give the remote whatever it lacks, even if it has lost history.
    pub rejoin: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StopSyncing {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Synced {
    pub remote: String,
    pub clone: CloneName,
    /// Counts of events.
    pub pushed: u64,
    pub fetched: u64,
    /// How often another clone pushed first.
    pub retries: u32,
    pub superseded: Vec<LossView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct LossView {
    pub peer: PeerRef,
    pub task: Option<TaskRef>,
    pub text: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SyncView {
    pub remote: String,
    pub clone: CloneName,
    /// How many events the remote is not known to hold.
    pub unsynced: u64,
    #[schemars(with = "Option<Time>")]
    pub synced: Option<Timestamp>,
    /// Why the last try failed.
    pub problem: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "SyncStopped")]
pub struct Stopped {
    pub remote: Option<String>,
}

impl Hub {
    pub(super) fn sync(&self, request: &Sync) -> Result<Synced> {
        if self.caller != Caller::Person && (request.remote.is_some() || request.rejoin) {
            return Err(Error::NotAllowed { command: "sync REMOTE", access: Access::Person });
        }
        let is_off = || Error::invalid("sync is off", "name a remote once, as in `ahub sync origin`");
        request.remote.as_ref().map_or_else(|| self.log.tracking().map(drop).ok_or_else(is_off), |_| self.create())?;
        let _workshop = self.log.workshop()?;
        let known = self.log.tracking();
        let name = match &request.remote {
            // A relative path would mean something else from another directory.
            Some(name) if Remote::is_url(name) => {
                self.dir.join(name).canonicalize().map_or_else(|_| name.clone(), |path| path.display().to_string())
            }
            Some(name) => name.clone(),
            None => known.as_ref().ok_or_else(is_off)?.remote.clone(),
        };
        let patience = Duration::from_secs(self.settings.sync_timeout_s.into());
        let remote = match Remote::find(&self.project, &name, patience, self.caller == Caller::Person) {
            Err(misspelt) if request.remote.is_some() => return Err(misspelt.into()),
            found => found,
        };
        let mut tracking = match known {
            Some(known) if known.remote == name && !request.rejoin => known,
            other => Tracking { remote: name, is_rejoining: other.is_some(), ..Tracking::default() },
        };
        tracking.wakes = self.accepted_settings()?.guarded.sync_wake;
        self.log.track(Some(&tracking))?;

        let mut exchange = Exchange::default();
        let team = crate::model::team::Team { heeds_other_clones: tracking.wakes, ..self.settings.team.clone() };
        let conclude = |state: &mut State, losses: &[Loss]| {
            let person = state.user();
            let mut decision = Decision::new(state, person, now()).with_team(&team);
            decision.tell_of_losses(losses)?;
            decision.weigh_arrivals(self.settings.limits)?;
            decision.settle().map(|()| decision.into_events())
        };
        let outcome = remote.and_then(|remote| self.log.sync(&remote, &mut tracking, &mut exchange, &conclude));
        (tracking.tried, tracking.problem) = (Some(now()), outcome.as_ref().err().map(ToString::to_string));
        (tracking.succeeded, tracking.failures) =
            if outcome.is_ok() { (tracking.tried, 0) } else { (tracking.succeeded, tracking.failures + 1) };
        self.log.track(Some(&tracking))?;
        self.note_news(&exchange)?;
        outcome?;
        self.read(|state| {
            let loss = |loss: &Loss| LossView {
                peer: state.short(&loss.peer),
                task: loss.task.as_ref().map(|id| state.short(id)),
                text: loss.sentence(state),
            };
            let Exchange { pushed, fetched, retries, .. } = exchange;
            let (remote, superseded) =
                (without_credentials(&tracking.remote), exchange.news.losses.iter().map(loss).collect());
            Ok(Synced { remote, clone: state.user().clone, pushed, fetched, retries, superseded })
        })
    }

    /// The notes are never sent: each clone derives its own from the events.
    fn note_news(&self, Exchange { has_joined, news, .. }: &Exchange) -> Result<()> {
        let commits: Vec<_> = self.read(|state| {
            let of_tasks = news.changed.iter().flat_map(|task| state.commits_of_task(task));
            let all = has_joined.then(|| state.commits()).into_iter().flatten();
            Ok(of_tasks.chain(all).map(|commit| commit.id).chain(news.commits.iter().copied()).collect())
        })?;
        if commits.is_empty() { Ok(()) } else { self.write_notes(&commits) }
    }

    pub(super) fn stop_syncing(&self, _: &StopSyncing) -> Result<Stopped> {
        let remote = self.log.tracking().map(|tracking| without_credentials(&tracking.remote));
        if remote.is_some() {
            let _workshop = self.log.workshop()?;
            self.log.track(None)?;
        }
        Ok(Stopped { remote })
    }

    /// When the daemon should next sync, if at all.
    pub fn syncing_time(&self) -> Result<Option<Timestamp>> {
        let Some(tracking) = self.log.tracking() else { return Ok(None) };
        let unsynced = self.read(|state| Ok(distance(&tracking.published, &state.counters().cursor)))?;
        let wait = match tracking.failures {
            0 if unsynced == 0 => SignedDuration::from_secs(self.settings.sync_interval_s.into()),
            failures => LONGEST_BACKOFF.min(REST * (1 << failures.min(10))),
        };
        // A try that lies in the future means that the clock has been set back.
        Ok(Some(tracking.tried.filter(|tried| *tried <= now()).map_or(Timestamp::MIN, |tried| tried + wait)))
    }

    pub(super) fn sync_view(&self, state: &State) -> Option<SyncView> {
        let Tracking { remote, published, succeeded, problem, .. } = self.log.tracking()?;
        let (remote, unsynced) = (without_credentials(&remote), distance(&published, &state.counters().cursor));
        Some(SyncView { remote, clone: state.user().clone, unsynced, synced: succeeded, problem })
    }

    /// Whether the claim could still lose to one that another clone publishes first.
    pub(super) fn is_provisional(&self, state: &State, task: &Task) -> bool {
        let Some(owner) = task.owner.as_ref().filter(|it| task.is_started() && state.is_own(it)) else { return false };
        self.log.tracking().is_some_and(|it| it.published.get(&owner.clone) < task.claim_seq.as_ref())
    }
}
