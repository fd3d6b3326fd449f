//! Eight peers work through 500 dependent tasks while they decline, fail, run out of quota and crash.

use std::collections::BTreeMap;
use std::rc::Rc;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use super::{ClassRoute, Reading, Role, Team, Window};
use crate::model::board::{
    Check, CheckState, Class, Conditions, Draft, Files, Note, Plan, Proposal, Review, Submission, Task, TaskFact,
    TaskState, Verdict,
};
use crate::model::decision::Decision;
use crate::model::event::{Event, Fact};
use crate::model::id::{PeerId, PeerName, TaskId};
use crate::model::mail::{DeliveryState, Moment, Step};
use crate::model::peer::{Presence, Sighting};
use crate::model::refusal::Refusal;
use crate::model::rows::{Changes, NoShards, Rows};
use crate::model::sandbox::place;
use crate::model::state::State;

const TASKS: u32 = 500;
const CLIENTS: [&str; 8] = ["claude", "claude", "claude", "claude", "codex", "codex", "codex", "codex"];

struct World {
    state: State,
    team: Team,
    now: Timestamp,
    random: Rng,
    events: Vec<Event>,
}

fn empty_state() -> State {
    State::new("sim".parse().unwrap(), Rows::new(Rc::new(NoShards), Changes::new()))
}

fn team() -> Team {
    let names = |names: &[&str]| names.iter().map(|name| name.parse().unwrap()).collect::<Vec<PeerName>>();
    let all = names(&["claude", "claude-2", "claude-3", "claude-4", "codex", "codex-2", "codex-3", "codex-4"]);
    let route = ClassRoute { peers: all.clone(), reviewers: Vec::new(), escalate_to: names(&["codex-4", "claude-4"]) };
    Team {
        roles: all.iter().map(|name| (name.clone(), vec![Role::Implementer])).collect(),
        classes: [(Class::Implement, route)].into(),
        wip_limits: [(all[0].clone(), 2)].into(),
        review_pool: all,
        ..Team::default()
    }
}

fn sighting(index: usize) -> Sighting {
    Sighting { client: CLIENTS[index].into(), id: index.to_string(), pid: None }
}

impl World {
    /// Every action here is one that the rules allow, so none may be refused.
    #[track_caller]
    fn act<T>(&mut self, actor: &PeerId, decide: impl FnOnce(&mut Decision<'_>) -> Result<T, Refusal>) -> T {
        let mut decision = Decision::new(&mut self.state, actor.clone(), self.now).with_team(&self.team);
        let answer = decide(&mut decision).unwrap();
        decision.settle_changes().unwrap();
        self.events.extend(decision.into_events());
        answer
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    fn propose_all(&mut self) {
        for number in 1..=TASKS {
            let earlier =
                |random: &mut Rng| random.u32(number.saturating_sub(40).max(1)..number).to_string().parse().unwrap();
            let after = (0..self.random.u32(..3).min(number - 1)).map(|_| earlier(&mut self.random)).collect();
            let class = if self.chance(20) { Class::Test } else { Class::Implement };
            let draft = Draft { title: number.to_string(), class, urgent: self.chance(5), ..Draft::default() };
            self.act(&self.state.user(), |it| it.propose(Proposal { draft, after, ..Proposal::default() }, &place()));
        }
    }

    /// One thing that a session does, or that happens to it.
    fn step(&mut self, index: usize) {
        let peer = self.state.peer_in_session(&sighting(index)).unwrap();
        let me = peer.id.clone();
        if !peer.is_attached() {
            if self.chance(3) {
                self.act(&me, |it| it.attach(&sighting(index), None, true));
            }
        } else if peer.is_paused() {
        } else if self.random.u32(..200) == 0 {
            self.act(&me, |it| it.detach(&me, Presence::Ended));
        } else if self.random.u32(..150) == 0 {
            let resets = self.now + SignedDuration::from_mins(self.random.i64(5..120));
            let used = if self.chance(30) { 1.0 } else { self.random.f64().max(0.5) };
            self.act(&me, |it| it.read_quota(&me, Window::FiveHours, Reading { used, resets }));
        } else {
            self.read_mail(&me);
            self.work(&me, peer.quota.hold.is_some());
        }
    }

    fn read_mail(&mut self, me: &PeerId) {
        self.act(me, |it| {
            let ids = it.dispatch(me, Moment::Inbox, None, usize::MAX)?.delivery_ids();
            it.conclude_dispatch(&ids, &Step::to(DeliveryState::Completed))
        });
    }

    fn work(&mut self, me: &PeerId, is_near_quota: bool) {
        let to_review = self.state.claims().find(|claim| claim.reviewer.as_ref() == Some(me));
        let mine = self.state.claims_of(me);
        let in_state =
            |state| mine.iter().find(|claim| claim.state == state).map(|claim| self.state.short(&claim.task));
        let active = in_state(TaskState::InProgress).or(in_state(TaskState::ChangesRequested));
        match (to_review, active, in_state(TaskState::Proposed)) {
            (_, Some(task), _) if is_near_quota => drop(self.act(me, |it| {
                it.checkpoint(&task, Note { text: "so far".into(), ..Note::default() }, &Conditions::default())
            })),
            (Some(claim), ..) => self.judge(me, &claim.task),
            (_, Some(task), _) if self.chance(60) => self.finish(me, &task),
            (_, None, Some(task)) if self.chance(15) => drop(self.act(me, |it| it.decline(&task, ""))),
            (_, None, Some(task)) => drop(self.act(me, |it| it.accept(&task, Plan::default(), &place()))),
            _ => {}
        }
    }

    fn finish(&mut self, me: &PeerId, task: &crate::model::id::TaskRef) {
        let check = Some(Check::bare(CheckState::Pending));
        self.act(me, |it| it.finish(task, Submission { summary: "done".into(), check, ..Submission::default() }));
    }

    /// Some checks take a while, during which anything may happen to their owners.
    fn run_checks(&mut self) {
        while let Some(task) = self.state.next_to_check().filter(|_| self.chance(85)) {
            let check = Check::bare(if self.chance(15) { CheckState::Failed } else { CheckState::Passed });
            self.act(&task.owner.unwrap(), |it| it.conclude_check(&task.id, &check, Files::new()));
        }
    }

    fn judge(&mut self, me: &PeerId, task: &TaskId) {
        let verdict = if self.chance(25) { Verdict::ChangesRequested } else { Verdict::Approved };
        self.act(me, |it| it.review(&it.short(task), &Review { verdict, note: String::new(), unmet: Vec::new() }));
    }

    /// Whether nothing but the person can move a task on.
    fn waits_on_the_person(&self, task: &Task) -> bool {
        let is_theirs_to_review = task.state == TaskState::InReview && task.reviewer == Some(self.state.user());
        is_theirs_to_review || (task.is_ready() && task.owner.is_none() && task.declined_by.len() >= CLIENTS.len())
    }
}

/// Follows the events alone, with none of the rules' own bookkeeping.
fn audit(events: &[Event]) -> BTreeMap<&'static str, usize> {
    let (mut after, mut owners, mut workers) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    let (mut approved, mut seen) = (Vec::new(), BTreeMap::new());
    let mut passed = BTreeMap::new();
    for Event { stamp, fact, .. } in events {
        let Fact::Task(fact) = fact else { continue };
        let (id, by) = (fact.task(), &stamp.by);
        let kind = match fact {
            TaskFact::Proposed { draft, .. } => {
                after.insert(id, &draft.after);
                "proposed"
            }
            TaskFact::Assigned { owner, .. } => {
                assert_eq!(owners.insert(id, owner), None, "task {id} was offered to two peers");
                assert!(after[id].iter().all(|it| approved.contains(&it)), "task {id} was offered early");
                "offered"
            }
            TaskFact::HandedOver { owner, cause, .. } => {
                assert!(owners.insert(id, owner).is_some_and(|former| former != owner));
                crate::model::text::Words::word(*cause)
            }
            TaskFact::Declined { .. } => {
                assert_eq!(owners.remove(id), Some(by));
                "declined"
            }
            TaskFact::Claimed { .. } | TaskFact::Done { .. } | TaskFact::Checkpointed { .. } => {
                assert_eq!(owners[id], by, "task {id} had two owners");
                workers.entry(id).or_default().extend(matches!(fact, TaskFact::Done { .. }).then_some(by));
                "worked"
            }
            TaskFact::Checked { check, .. } => {
                passed.insert(id, check.state == CheckState::Passed);
                crate::model::text::Words::word(check.state)
            }
            TaskFact::Reviewed { review, .. } => {
                assert_eq!(passed.remove(id), Some(true), "task {id} was reviewed before its check had passed");
                assert!(!workers[id].is_empty() && !workers[id].contains(&by), "task {id} was not reviewed by another");
                approved.extend((review.verdict == Verdict::Approved).then_some(id));
                "reviewed"
            }
            _ => "other",
        };
        *seen.entry(kind).or_default() += 1;
    }
    seen
}

#[test]
fn every_task_ends_approved_or_waiting_on_the_person() {
    for seed in 0..2 {
        let mut world = World {
            state: empty_state(),
            team: team(),
            now: Timestamp::UNIX_EPOCH,
            random: Rng::with_seed(seed),
            events: Vec::new(),
        };
        let user = world.state.user();
        for index in 0..CLIENTS.len() {
            world.act(&user, |it| it.attach(&sighting(index), None, false));
        }
        world.propose_all();
        for minute in 1.. {
            assert!(minute < 5000, "seed {seed}: the work has stopped moving");
            world.now += SignedDuration::from_mins(1);
            if world
                .state
                .next_deadline(&world.team, world.now - SignedDuration::from_mins(1))
                .is_some_and(|it| it <= world.now)
            {
                #[expect(clippy::redundant_closure_for_method_calls, reason = "the method is tied to one lifetime")]
                world.act(&user, |it| it.settle());
            }
            (0..CLIENTS.len()).for_each(|index| world.step(index));
            world.run_checks();
            if minute % 30 > 0 {
                continue;
            }
            let unblocked: Vec<_> = world.state.open_tasks().filter(Task::is_unblocked).collect();
            if unblocked.iter().all(|task| world.waits_on_the_person(task) && task.state != TaskState::InReview) {
                break;
            }
            for task in
                unblocked.iter().filter(|task| task.state == TaskState::InReview && task.reviewer == Some(user.clone()))
            {
                world.judge(&user, &task.id);
            }
        }

        let approved = world.state.tasks().filter(|task| task.state == TaskState::Approved).count();
        assert!(approved > TASKS as usize * 9 / 10, "seed {seed}: only {approved} were approved");
        let seen = audit(&world.events);
        assert!(["declined", "failed", "unavailable", "rejected"].iter().all(|kind| seen[kind] > 5), "{seen:?}");
        let mut replayed = empty_state();
        for event in &world.events {
            replayed.replay(&Event::from_line(&event.to_line()).unwrap());
        }
        assert!(replayed.rows.changed_shards() == world.state.rows.changed_shards(), "seed {seed}: replay differs");
    }
}
