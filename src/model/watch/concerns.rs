//! What is wrong, or will be if nothing changes, and who is to hear of it when.

use jiff::{SignedDuration, Timestamp};

use super::{Patience, Signs, Spell, Trouble};
use crate::model::board::{Blocker, Task, TaskState};
use crate::model::id::PeerId;
use crate::model::state::State;
use crate::model::team::Team;
use crate::model::text::{quoted, span};

#[derive(Clone, Debug)]
pub struct Concern {
    pub spell: Spell,
    /// Who is told when, with the person last.
    pub ladder: Vec<(Timestamp, PeerId)>,
}

impl Concern {
    /// A review that the person was asked for needs them at once, though they are reminded only later.
    pub fn needs_the_person(&self, now: Timestamp) -> bool {
        (self.spell.trouble == Trouble::Review && self.spell.peer.local.is_user())
            || self.ladder.last().is_some_and(|(time, _)| *time <= now)
    }
}

/// Who hears first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Rung {
    /// Whoever it is up to.
    Responsible,
    Conductor,
    Person,
}

/// A trouble that began at `since` is first told of after `wait`, and goes a rung higher after each `step`.
struct Clock {
    trouble: Trouble,
    since: Timestamp,
    wait: SignedDuration,
    step: SignedDuration,
    first: Rung,
}

impl Clock {
    /// `None` if the setting turns it off.
    fn new(trouble: Trouble, since: Timestamp, wait: SignedDuration, first: Rung) -> Option<Self> {
        wait.is_positive().then_some(Self { trouble, since, wait, step: wait, first })
    }

    fn of_blocker(blocker: &Blocker, patience: &Patience) -> Option<Self> {
        let at_once =
            |trouble, first| Self { trouble, since: blocker.at, wait: SignedDuration::ZERO, step: patience.fix, first };
        match (&blocker.question, &blocker.fix) {
            (Some(_), _) => Some(at_once(Trouble::Question, Rung::Person)),
            (None, Some((since, _))) => Self::new(Trouble::Blocker, *since, patience.fix, Rung::Responsible),
            // Its owner has just said that it knows no way on.
            (None, None) => Some(at_once(Trouble::Blocker, Rung::Conductor)),
        }
    }

    fn due(&self) -> Timestamp {
        self.since.saturating_add(self.wait).unwrap_or(self.since)
    }
}

impl State {
    /// Of this clone's peers. Other clones watch their own.
    pub fn concerns(&self, team: &Team, signs: &Signs) -> Vec<Concern> {
        let mut concerns = Vec::new();
        for claim in self.claims() {
            let peer = if claim.state == TaskState::InReview {
                claim.reviewer.unwrap_or_else(|| self.user())
            } else {
                claim.owner
            };
            let Some(task) = self.is_own(&peer).then(|| self.task(&claim.task)).flatten() else { continue };
            let clocks = self.clocks(&task, &team.patience, signs).into_iter();
            concerns.extend(clocks.map(|clock| self.concern(team, &clock, &peer, Some(&task))));
        }
        for (peer, since) in &signs.asking {
            let clock = Clock::new(Trouble::Prompt, *since, team.patience.prompt, Rung::Person);
            concerns.extend(clock.map(|clock| self.concern(team, &clock, peer, None)));
        }
        concerns
    }

    /// Whether its owner has been silent for too long. The claim stands all the same.
    pub fn is_stale(&self, task: &Task, patience: &Patience, signs: &Signs, now: Timestamp) -> bool {
        self.silence(task, patience, signs).is_some_and(|clock| clock.due() <= now)
    }

    fn clocks(&self, task: &Task, patience: &Patience, signs: &Signs) -> Vec<Clock> {
        let moved = task.clocks.moved.unwrap_or(task.created);
        if let Some(held) = &task.clocks.held {
            return Vec::from_iter(Clock::new(Trouble::Hold, held.since, patience.hold, Rung::Person));
        }
        let earliest = |wanted: Trouble| {
            let clocks = task.progress.blockers.iter().filter_map(|blocker| Clock::of_blocker(blocker, patience));
            clocks.filter(|clock| clock.trouble == wanted).min_by_key(Clock::due)
        };
        let main = match task.state {
            TaskState::InReview => {
                Clock::new(Trouble::Review, moved, patience.review_chase, Rung::Responsible).map(|it| Clock {
                    step: Some(patience.review_overdue - it.wait)
                        .filter(SignedDuration::is_positive)
                        .unwrap_or(it.wait),
                    ..it
                })
            }
            TaskState::Proposed if !task.is_unblocked() || self.awaits_request(task) => None,
            TaskState::Proposed => {
                let wait = task.draft.order.as_ref().and_then(|order| order.first_action).unwrap_or(patience.silence);
                Clock::new(Trouble::Unaccepted, moved, wait, Rung::Responsible)
            }
            _ => self.silence(task, patience, signs),
        };
        let overdue = task.clocks.started.filter(|_| self.is_expected_to_move(task, signs)).and_then(|started| {
            Clock::new(
                Trouble::Overdue,
                started,
                self.expected_time(task).unwrap_or(patience.estimate),
                Rung::Responsible,
            )
        });
        let step = if patience.silence.is_positive() { patience.silence } else { Patience::DEFAULT.silence };
        // A new estimate starts a new spell, so the spell is dated from when the time ran out.
        let overdue = overdue.map(|it| Clock { since: it.due(), wait: SignedDuration::ZERO, step, ..it });
        [main, overdue, earliest(Trouble::Blocker), earliest(Trouble::Question)].into_iter().flatten().collect()
    }

    /// Not while it waits for something that is no fault of its owner's, or that is reported in its own right.
    fn is_expected_to_move(&self, task: &Task, signs: &Signs) -> bool {
        let is_at_liberty = |id: &PeerId| {
            !id.local.is_user() && !signs.asking.contains_key(id) && self.peer(id).is_some_and(|it| !it.is_paused())
        };
        task.state.is_active()
            && task.is_unblocked()
            && !task.awaits_check()
            && task.clocks.held.is_none()
            && task.progress.blockers.is_empty()
            && task.owner.as_ref().is_some_and(is_at_liberty)
    }

    fn silence(&self, task: &Task, patience: &Patience, signs: &Signs) -> Option<Clock> {
        let started = task.clocks.started.filter(|_| self.is_expected_to_move(task, signs))?;
        let commands = task.owner.iter().chain(&task.helpers).filter_map(|peer| signs.commands.get(peer));
        let outside = commands.chain(signs.files.get(&task.id)).copied();
        let moved = outside.chain(self.last_touched(&task.id)).chain(task.clocks.moved).fold(started, Timestamp::max);
        let order = task.draft.order.as_ref();
        let wait = order.and_then(|it| it.first_action.filter(|_| moved == started).or(it.stall));
        Clock::new(Trouble::Silent, moved, wait.unwrap_or(patience.silence), Rung::Responsible)
    }

    fn concern(&self, team: &Team, clock: &Clock, peer: &PeerId, task: Option<&Task>) -> Concern {
        let conductor = team.conductor().map(|name| self.own(name.clone())).filter(|it| it != peer);
        let agents = [(Rung::Responsible, Some(peer.clone())), (Rung::Conductor, conductor)];
        let can_act =
            |id: &PeerId| !id.local.is_user() && self.peer(id).is_some_and(|it| self.unavailability(&it).is_none());
        let was_moved_elsewhere = task.and_then(|it| it.clocks.moved_in.as_ref()).is_some_and(|it| *it != peer.clone);
        let may_wake = !peer.local.is_user() && (team.heeds_other_clones || !was_moved_elsewhere);
        let agents = agents.into_iter().filter(|(rung, _)| *rung >= clock.first && may_wake);
        let peers = agents.filter_map(|(_, id)| id.filter(can_act)).chain([self.user()]);
        let times = std::iter::successors(Some(clock.due()), |time| time.saturating_add(clock.step).ok());
        let spell = Spell {
            trouble: clock.trouble,
            peer: peer.clone(),
            task: task.map(|it| it.id.clone()),
            since: clock.since,
        };
        Concern { spell, ladder: times.zip(peers).collect() }
    }

    /// What is wrong, and what `reader` can do about it.
    pub fn describe_concern(&self, Concern { spell, .. }: &Concern, reader: &PeerId, now: Timestamp) -> String {
        let (peer, age) = (self.short(&spell.peer), span(now.duration_since(spell.since).as_secs()));
        let Some(task) = spell.task.as_ref().and_then(|id| self.task(id)) else {
            return format!("{peer} has waited {age} at a prompt in its terminal.");
        };
        let (what, id, is_theirs) = (self.describe_task(&task.id), self.short(&task.id), *reader == spell.peer);
        let blocker = || {
            let is_it = |it: &&Blocker| it.fix.as_ref().map_or(it.at, |(since, _)| *since) == spell.since;
            task.progress.blockers.iter().find(is_it).or(task.progress.blockers.first())
        };
        let (number, words) = blocker().map_or((0, String::new()), |it| (it.number, quoted(&it.text)));
        let takeover = format!("`ahub task takeover {id} --generation {}` takes it", task.generation);
        match spell.trouble {
            Trouble::Unaccepted if is_theirs => format!("{what} has waited {age} for you. Accept or decline it."),
            Trouble::Unaccepted => {
                format!("{what} has waited {age} for {peer} to accept it. `ahub task assign {id} PEER` moves it.")
            }
            Trouble::Silent if is_theirs => {
                format!("{what} has not moved for {age}. Carry on, or say why not with hub_checkpoint.")
            }
            Trouble::Silent if self.is_paused(&task) => {
                format!("{what} is paused, and {peer} has not moved it for {age}. {takeover}.")
            }
            Trouble::Silent => format!("{peer} has not moved {what} for {age}. {takeover}."),
            Trouble::Overdue if is_theirs => {
                format!(
                    "{what} is {age} over its estimate. Finish it, or `ahub task estimate {id} MINUTES --reason TEXT`."
                )
            }
            Trouble::Overdue => format!("{peer}'s {what} is {age} over its estimate."),
            Trouble::Review if is_theirs => {
                format!("{what} has waited {age} for your review: `ahub review brief {id}`.")
            }
            Trouble::Review => format!("{peer}'s review of {what} is overdue, after {age}: `ahub review brief {id}`."),
            Trouble::Hold => format!("{what} has been on hold for {age}. `ahub task resume {id}` lets it go on."),
            Trouble::Blocker if is_theirs => format!(
                "The fix for blocker {number} of {what} has had no result for {age}. Resolve it or name another, with hub_checkpoint."
            ),
            Trouble::Blocker if blocker().is_some_and(|it| it.fix.is_some()) => {
                format!("{peer}'s {what} is blocked by {words}, and its fix has had no result for {age}.")
            }
            Trouble::Blocker => format!("{peer}'s {what} is blocked by {words}, with no fix under way."),
            Trouble::Question | Trouble::Prompt => {
                format!("{peer} asks, about {what}: {words}. `ahub task answer {id} TEXT` replies.")
            }
        }
    }
}
