//! Operations that run a team: explaining a route, quota, and what falls due with time.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::board::OnTask;
use super::{Error, Hub, Result, now};
use crate::model::board::{Class, TaskState};
use crate::model::decision::Decision;
use crate::model::id::{PeerId, PeerRef, TaskRef};
use crate::model::peer::Peer;
use crate::model::schema::Time;
use crate::model::state::State;
use crate::model::team::{Reading, Usage, Window};
use crate::model::text::list;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowBudget {}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetBudget {
    pub peer: PeerRef,
    /// From 0 to 1.
    pub used: f64,
    #[serde(default)]
    pub window: Window,
    /// With none, the last reading's reset stands, or else the whole window is taken to be ahead.
    #[schemars(with = "Option<crate::model::schema::Length>")]
    pub resets_in: Option<SignedDuration>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResumeBudget {
    pub peer: Option<PeerRef>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RouteView {
    pub task: TaskRef,
    pub class: Class,
    /// Whom routing would offer it to now.
    pub choice: Option<PeerRef>,
    /// Why it is not being offered at present, if it is not.
    pub held_back: Option<String>,
    /// Those who could take it, best first, and then those who could not.
    pub candidates: Vec<CandidateView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CandidateView {
    pub peer: PeerRef,
    pub eligible: bool,
    pub reasons: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct BudgetView {
    pub gate: f64,
    pub peers: Vec<PeerBudget>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PeerBudget {
    pub name: PeerRef,
    /// Empty if nothing is known.
    pub windows: Vec<WindowView>,
    /// It has been asked for a checkpoint, and will be paused next.
    pub asked: bool,
    pub paused: bool,
    /// When the hold lifts.
    #[schemars(with = "Option<Time>")]
    pub until: Option<Timestamp>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct WindowView {
    pub window: Window,
    pub used: f64,
    #[schemars(with = "Time")]
    pub resets: Timestamp,
}

impl Hub {
    pub(super) fn explain_route(&self, OnTask { task: name }: &OnTask) -> Result<RouteView> {
        self.settle_if_due()?;
        self.read(|state| {
            let task = state.find_task(name)?;
            let routing = state.route(&self.settings.team, &task, now());
            let blockers = state.shorts(task.waiting_for.iter().chain(&task.open_children));
            let held_back = match (task.state, &task.owner) {
                (TaskState::Proposed, Some(owner)) => Some(format!("it has been offered to {}", state.short(owner))),
                (TaskState::Proposed, None) => {
                    (!blockers.is_empty()).then(|| format!("it waits for task {}", list(blockers)))
                }
                (other, _) => Some(format!("it is {}", other.in_words())),
            };
            let choice = routing.choice().map(|id| state.short(id));
            let candidates = routing.0.into_iter().map(|it| CandidateView {
                peer: state.short(&it.peer),
                eligible: it.is_eligible,
                reasons: it.reasons,
            });
            Ok(RouteView {
                task: state.short(&task.id),
                class: task.draft.class,
                choice,
                held_back,
                candidates: candidates.collect(),
            })
        })
    }

    pub(super) fn budget(&self, _: &ShowBudget) -> Result<BudgetView> {
        self.settle_if_due()?;
        self.read(|state| {
            Ok(BudgetView {
                gate: self.settings.team.budget_gate,
                peers: state.agents().map(|it| peer_budget(state, &it)).collect(),
            })
        })
    }

    pub(super) fn set_budget(&self, request: &SetBudget) -> Result<BudgetView> {
        if !(0.0..=1.0).contains(&request.used) {
            return Err(Error::invalid(format!("{} is not a share of a quota", request.used), "give one from 0 to 1"));
        }
        if request.resets_in.is_some_and(|wait| !wait.is_positive() || wait > super::LONGEST_WAIT) {
            return Err(Error::invalid("the reset is not within the coming year", "give a time such as 30m"));
        }
        self.write(|decision| {
            let peer = decision.find_peer(&request.peer)?;
            if peer.id.local.is_user() {
                return Err(Error::invalid("the person has no quota", "name an agent"));
            }
            let known =
                peer.quota.current(decision.now).find(|(window, _)| *window == request.window).map(|(_, it)| it.resets);
            let resets = request
                .resets_in
                .map(|wait| decision.now + wait)
                .or(known)
                .unwrap_or(decision.now + request.window.length());
            Ok(decision.read_quota(&peer.id, request.window, Reading { used: request.used, resets })?)
        })?;
        self.budget(&ShowBudget {})
    }

    pub(super) fn resume_budget(&self, ResumeBudget { peer: name }: &ResumeBudget) -> Result<BudgetView> {
        self.write(|decision| {
            let peers = name
                .as_ref()
                .map_or_else(|| Ok(decision.agents().collect()), |it| decision.find_peer(it).map(|it| vec![it]))?;
            Ok(peers.iter().try_for_each(|peer| decision.resume_quota(&peer.id))?)
        })?;
        self.budget(&ShowBudget {})
    }

    /// Whether [`Self::note_usage`] would store anything.
    pub fn is_news(&self, peer: &PeerId, usage: &Usage) -> Result<bool> {
        let has_news = |peer: Peer| !usage.news(&peer, &self.settings.team, now()).is_empty();
        Ok(!usage.is_empty() && self.read(|state| Ok(state.peer(peer).is_some_and(has_news)))?)
    }

    /// Takes what a client says of a peer's quota.
    pub fn note_usage(&self, peer: &PeerId, usage: &Usage) -> Result<()> {
        if self.is_news(peer, usage)? {
            self.write_unasked(|decision| Ok(decision.take_usage(peer, usage)?))?;
        }
        Ok(())
    }

    /// Takes the readings of the caller's session, and gives a line on where it stands. Empty for an unknown session.
    pub fn status_line(&self, usage: &Usage) -> Result<String> {
        let Some(me) = self.read(|state| Ok(self.caller.peer_id(state)))? else { return Ok(String::new()) };
        self.note_usage(&me, usage)?;
        self.read(|state| {
            let tasks = state.claims_of(&me).into_iter().filter(|claim| claim.state.is_active());
            let is_paused = state.peer(&me).is_some_and(|peer| peer.is_paused());
            let parts = tasks.map(|claim| state.describe_task(&claim.task)).chain(is_paused.then(|| "paused".into()));
            Ok(format!("ahub: {}\n", list([state.short(&me).to_string()].into_iter().chain(parts))))
        })
    }

    /// Does what has fallen due through time or a change of settings. Where `.git` is read-only, that is left for later.
    pub fn settle_if_due(&self) -> Result<()> {
        if !self.is_unsettled()? {
            return Ok(());
        }
        match self.write_unasked(|decision| Ok(decision.settle()?)) {
            Err(err) if err.is_forbidden() => Ok(()),
            result => result,
        }
    }

    /// With no team, no task moves by itself, and a reader of the board need not look.
    pub(super) fn settle_if_staffed(&self) -> Result<()> {
        if self.settings.team.is_staffed() { self.settle_if_due() } else { Ok(()) }
    }

    /// When [`Self::settle_if_due`] next has something to do, unless something is written first.
    pub fn settling_time(&self) -> Result<Option<Timestamp>> {
        if self.is_unsettled()? {
            return Ok(Some(Timestamp::MIN));
        }
        self.read(|state| Ok(state.next_deadline(&self.settings.team, now())))
    }

    /// Never while the settings cannot be read, since the defaults would move tasks as the person did not ask.
    pub fn is_unsettled(&self) -> Result<bool> {
        let mut state = State::clone(&*self.log.state()?);
        let user = state.user();
        let mut rehearsal = Decision::new(&mut state, user, now()).with_team(&self.settings.team);
        rehearsal.settle()?;
        Ok(self.problems.is_empty() && !rehearsal.into_events().is_empty())
    }
}

fn peer_budget(state: &State, peer: &Peer) -> PeerBudget {
    let hold = peer.quota.hold;
    PeerBudget {
        name: state.short(&peer.id),
        windows: peer
            .quota
            .current(now())
            .map(|(window, it)| WindowView { window, used: it.used, resets: it.resets })
            .collect(),
        asked: hold.is_some_and(|hold| !hold.paused),
        paused: hold.is_some_and(|hold| hold.paused),
        until: hold.map(|hold| hold.until),
    }
}
