//! Chasing what has stopped moving, and listing what needs the person.

mod alert;
mod signs;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Hub, Result, now, sweep};
use crate::model::board::{CheckState, Task};
use crate::model::id::{PeerRef, TaskRef};
use crate::model::schema::Time;
use crate::model::state::State;
use crate::model::text::Words;
use crate::model::watch::{Signs, Trouble};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tick {}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListProblems {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TickView {
    pub chased: Vec<ChaseView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ChaseView {
    pub kind: Trouble,
    pub task: Option<TaskRef>,
    pub told: PeerRef,
    pub text: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ProblemsView {
    /// Oldest first.
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Problem {
    pub kind: &'static str,
    pub task: Option<TaskRef>,
    pub peer: Option<PeerRef>,
    #[schemars(with = "Time")]
    pub since: Timestamp,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<super::crew::approvals::Request>,
}

impl Hub {
    /// Does all that has fallen due, for a hub whose daemon is not running.
    pub(super) fn tick(&self, _: &Tick) -> Result<TickView> {
        self.sweep()?;
        self.settle_if_due()?;
        self.resume_checks()?;
        Ok(TickView { chased: self.chase()? })
    }

    /// When [`Self::chase`] next has something to do, unless something changes first.
    pub fn chasing_time(&self) -> Result<Option<Timestamp>> {
        let next = |state: &State| Ok(state.next_chase(&state.concerns(&self.settings.team, &self.signs(state))));
        if self.problems.is_empty() { self.read(next) } else { Ok(None) }
    }

    pub fn chase(&self) -> Result<Vec<ChaseView>> {
        if self.chasing_time()?.is_none_or(|time| time > now()) {
            return Ok(Vec::new());
        }
        let chased: Vec<_> = self.write_unasked(|decision| {
            let chases = decision.chase(&self.signs(decision))?.into_iter().map(|(it, text)| ChaseView {
                kind: it.spell.trouble,
                task: it.spell.task.map(|id| decision.short(&id)),
                told: decision.short(&it.told),
                text,
            });
            Ok(chases.collect())
        })?;
        let alerts: Vec<_> = chased.iter().filter(|it| it.told.local.is_user()).map(|it| it.text.as_str()).collect();
        self.alert(&alerts)?;
        Ok(chased)
    }

    pub(super) fn list_problems(&self, _: &ListProblems) -> Result<ProblemsView> {
        self.read(|state| {
            let (user, now) = (state.user(), now());
            let concerns = state.concerns(&self.settings.team, &self.signs(state)).into_iter();
            let concerns = concerns.filter(|it| it.needs_the_person(now)).map(|concern| Problem {
                kind: concern.spell.trouble.word(),
                task: concern.spell.task.as_ref().map(|id| state.short(id)),
                peer: Some(state.short(&concern.spell.peer)),
                since: concern.spell.since,
                text: state.describe_concern(&concern, &user, now),
                request: None,
            });
            let mut problems: Vec<_> = concerns.chain(doubtful_mail(state)).chain(blocked_checks(state)).collect();
            problems.extend(self.failing_sync(state).into_iter().chain(self.headless_problems(state)));
            problems.sort_by_key(|problem| problem.since);
            Ok(ProblemsView { problems })
        })
    }

    /// One failure is usually a network that is about to come back.
    fn failing_sync(&self, state: &State) -> Option<Problem> {
        let tracking = self.log.tracking().filter(|tracking| tracking.failures > 1)?;
        let text = format!("Sync with {} keeps failing: {}.", self.sync_view(state)?.remote, tracking.problem?);
        Some(Problem {
            kind: "sync",
            task: None,
            peer: None,
            since: tracking.succeeded.or(tracking.tried)?,
            text,
            request: None,
        })
    }

    pub(super) fn is_stale(&self, state: &State, task: &Task) -> bool {
        let is_stale = |signs: &Signs| state.is_stale(task, &self.settings.team.patience, signs, now());
        // The log alone nearly always shows that it is not.
        is_stale(&Signs::default()) && is_stale(&self.signs(state))
    }
}

fn doubtful_mail(state: &State) -> impl Iterator<Item = Problem> {
    sweep::unresolved_mail(state).map(|delivery| {
        let (id, peer) = (state.short(&delivery.id), state.short(&delivery.peer));
        let text = format!("Delivery {id} may not have reached {peer}: `ahub queue show {id}`.");
        Problem { kind: "delivery", task: None, peer: Some(peer), since: delivery.updated(), text, request: None }
    })
}

fn blocked_checks(state: &State) -> impl Iterator<Item = Problem> {
    let tasks = state
        .claims()
        .filter(|it| it.state.is_active() && state.is_own(&it.owner))
        .filter_map(|it| state.task(&it.task));
    tasks.filter_map(|task| {
        let check = task.check.as_ref().filter(|check| check.state == CheckState::Blocked)?;
        let text = format!("The check of {} {}.", state.describe_task(&task.id), check.in_words());
        let peer = task.owner.as_ref().map(|id| state.short(id));
        Some(Problem {
            kind: "check",
            task: Some(state.short(&task.id)),
            peer,
            since: task.updated,
            text,
            request: None,
        })
    })
}
