//! What each request to the board records, and who hears of it.

use super::guards::Checks;
use super::{Draft, Place, Plan, Task, TaskFact, TaskState, evidence_name};
use crate::model::decision::Decision;
use crate::model::id::{PeerId, PeerRef, TaskId, TaskNumber, TaskRef};
use crate::model::mail::Topic;
use crate::model::private::{Field, Subject};
use crate::model::refusal::Refusal;
use crate::model::text::{self, MAX_TEXT_BYTES, MAX_TITLE_BYTES, quoted};

#[derive(Clone, Debug, Default)]
pub struct Proposal {
    /// Its `after` is filled in from the one below.
    pub draft: Draft,
    pub after: Vec<TaskRef>,
    pub owner: Option<PeerRef>,
    pub plan: Plan,
    /// Proposing again with the same key gives the same task.
    pub key: Option<String>,
    pub parent: Option<TaskRef>,
    /// Keep it for later.
    pub backlog: bool,
}

fn admit_plan(plan: Plan) -> Result<Plan, Refusal> {
    text::admit_count("the list of paths", plan.paths.len())?;
    let symbols = text::admit_each("the list of symbols", &plan.symbols)?;
    Ok(Plan { paths: plan.paths, symbols, signatures: text::admit_each("the list of signatures", &plan.signatures)? })
}

impl Decision<'_> {
    pub fn propose(&mut self, proposal: Proposal, place: &Place) -> Result<TaskId, Refusal> {
        let Proposal { mut draft, after, owner, plan, key, parent, backlog } = proposal;
        draft.title = text::require("the title", draft.title.trim(), MAX_TITLE_BYTES)?;
        draft.detail = text::admit("the detail", &draft.detail, MAX_TEXT_BYTES)?;
        text::admit_count("the list of paths", draft.paths.len())?;
        text::admit_count("the list of evidence", draft.done_when.len())?;
        draft.done_when = draft.done_when.iter().map(|name| evidence_name(name)).collect::<Result<_, _>>()?;
        draft.done_when.iter().try_for_each(|name| self.require_public("the name of the evidence", name))?;
        let key = key.as_deref().map(text::key).transpose()?;
        let by_issue = draft.issue.as_ref().and_then(|issue| self.task_with_key(&issue.key()));
        let by_key = key.as_ref().and_then(|key| self.task_with_key(key));
        if let Some(task) = by_key.or(by_issue.filter(|task| task.state != TaskState::Cancelled)) {
            return Ok(task.id);
        }
        draft.after = self.task_ids(&after)?;
        if let Some(parent) = parent.map(|name| self.find_task(&name)).transpose()? {
            Checks { state: self, task: &parent }.open_to_a_part(&draft.after)?;
            draft.parent = Some(parent.id);
        }
        let owner = owner.map(|name| self.find_peer_or_me(&name)).transpose()?;
        let plan = admit_plan(plan)?;
        if owner.as_ref() != Some(&self.actor) {
            // A plan is its owner's, so from anyone else only its paths are kept.
            plan.paths.iter().for_each(|path| super::add_once(&mut draft.paths, path));
        }

        let id = self.add_task(draft, &plan, key, backlog)?;
        let Some(owner) = owner else { return Ok(id) };
        let task = self.known_task(&id)?;
        if !task.waiting_for.is_empty() {
            return Err(Refusal::OwnerTooEarly(self.shorts(&task.waiting_for)));
        }
        if owner == self.actor {
            self.claim(&task, plan, place)?;
        } else {
            self.offer(&task, &owner)?;
        }
        Ok(id)
    }

    /// A task is private if anything said of it is, if it is a part of one that is, or if private work gave rise to it.
    pub(super) fn add_task(
        &mut self,
        mut draft: Draft,
        plan: &Plan,
        key: Option<String>,
        backlog: bool,
    ) -> Result<TaskId, Refusal> {
        let (id, signals) = (self.own(TaskNumber(self.counters().tasks + 1)), &self.team.pii);
        draft.private = [&draft.title, &draft.detail].iter().any(|text| signals.found_in(text))
            || plan.symbols.iter().chain(&plan.signatures).any(|text| signals.found_in(text))
            || draft.paths.iter().chain(&plan.paths).any(|path| signals.found_in_path(&path.to_string()))
            || draft.parent.as_ref().and_then(|id| self.task(id)).is_some_and(|parent| parent.draft.private)
            || self.works_in_private(&self.actor);
        if draft.private {
            let task = Subject { id: &id, is_private: true };
            draft.title = self.confide(task, Field::Title, draft.title);
            draft.detail = self.confide(task, Field::Detail, draft.detail);
            draft.paths = self.confide_each(task, Field::Paths, draft.paths);
        }
        self.emit(TaskFact::Proposed { task: id.clone(), draft, key, backlog }).map(|()| id)
    }

    pub fn accept(&mut self, name: &TaskRef, plan: Plan, place: &Place) -> Result<TaskId, Refusal> {
        let task = self.find_task(name)?;
        self.claim(&task, admit_plan(plan)?, place)?;
        Ok(task.id)
    }

    /// Claims what was sent back or assigned to the caller, else the most pressing task that nobody has.
    pub fn claim_next(&mut self, place: &Place) -> Result<TaskId, Refusal> {
        let mine = self.claims_of(&self.actor);
        let in_state = |state| mine.iter().filter(move |it| it.state == state).filter_map(|it| self.task(&it.task));
        let can_start = |it: &Task| it.clocks.held.is_none() && self.obstacles(it, &Plan::default()).is_empty();
        let is_free = |it: &Task| {
            it.owner.is_none() && it.may_go_to(&self.actor) && !it.declined_by.contains(&self.actor) && can_start(it)
        };
        let task = (in_state(TaskState::ChangesRequested).next())
            .or_else(|| in_state(TaskState::Proposed).filter(can_start).min_by_key(Task::precedence))
            .or_else(|| self.ready_tasks().find(is_free))
            .ok_or(Refusal::NothingReady)?;
        self.claim(&task, Plan::default(), place)?;
        Ok(task.id)
    }

    pub fn assign(&mut self, name: &TaskRef, owner: &PeerRef, place: &Place) -> Result<TaskId, Refusal> {
        let (task, owner) = (self.find_task(name)?, self.find_peer_or_me(owner)?);
        self.offer(&task, &owner)?;
        if owner == self.actor {
            self.claim(&self.known_task(&task.id)?, Plan::default(), place)?;
        }
        Ok(task.id)
    }

    pub fn unassign(&mut self, name: &TaskRef) -> Result<TaskId, Refusal> {
        let task = self.find_task(name)?;
        self.emit(TaskFact::Unassigned { task: task.id.clone() })?;
        self.tell_former_owner(&task)?;
        Ok(task.id)
    }

    pub fn decline(&mut self, name: &TaskRef, reason: &str) -> Result<TaskId, Refusal> {
        let task = self.find_task(name)?;
        let reason = self.confide(&task, Field::Reason, text::admit("the reason", reason, MAX_TEXT_BYTES)?);
        let news = self.news("declined", &task.id, &reason);
        self.emit(TaskFact::Declined { task: task.id.clone(), reason })?;
        if task.owner.is_some() {
            self.tell_other(&task.proposer, Topic::Ready(task.id.clone()), news)?;
        }
        Ok(task.id)
    }

    /// Returns the task, and the open tasks that are left waiting for it.
    pub fn cancel(
        &mut self,
        name: &TaskRef,
        reason: &str,
        successor: Option<&TaskRef>,
    ) -> Result<(TaskId, Vec<TaskId>), Refusal> {
        let task = self.find_task(name)?;
        if !self.is_in_charge() && (task.proposer != self.actor || task.was_started) {
            return Err(Refusal::NotPlannersToCancel(self.short(&task.id)));
        }
        let superseded_by = successor.map(|name| self.find_task(name)).transpose()?.map(|it| it.id);
        let stand_in = superseded_by
            .as_ref()
            .filter(|_| reason.is_empty())
            .map(|id| format!("superseded by task {}", self.short(id)));
        let reason = text::require("the reason", stand_in.as_deref().unwrap_or(reason), MAX_TEXT_BYTES)?;
        let reason = self.confide(&task, Field::Reason, reason);
        let news = self.news("cancelled", &task.id, &reason);
        self.emit(TaskFact::Cancelled { task: task.id.clone(), reason, superseded_by })?;
        if let Some(owner) = &task.owner {
            self.tell_other(
                owner,
                if task.was_started { Topic::Stop } else { Topic::Aside },
                format!("{news} Stop work on it."),
            )?;
        }
        self.release_after(&task, "cancelled")?;
        let is_stranded = |it: &Task| it.state.is_open() && it.waiting_for.contains(&task.id);
        let stranded: Vec<_> = self.dependents(&task.id).into_iter().filter(is_stranded).collect();
        for dependent in &stranded {
            let news = format!("{news} So {}, which waits for it, cannot start.", self.describe_task(&dependent.id));
            self.tell_other(&dependent.proposer, Topic::Stranded(dependent.id.clone()), news)?;
        }
        Ok((task.id, stranded.into_iter().map(|task| task.id).collect()))
    }

    pub(super) fn check_room(&self, task: &TaskId) -> Result<(), Refusal> {
        let limit = self.team.wip_limit(&self.actor.local);
        let others =
            self.claims_of(&self.actor).into_iter().filter(|it| it.state == TaskState::InProgress && it.task != *task);
        let working_on: Vec<_> = others.map(|claim| self.short(&claim.task)).collect();
        if working_on.len() < limit || self.actor.local.is_user() {
            return Ok(());
        }
        Err(Refusal::TooMuchInProgress { peer: self.short(&self.actor), limit: text::count(limit, "task"), working_on })
    }

    fn claim(&mut self, task: &Task, plan: Plan, place: &Place) -> Result<(), Refusal> {
        let plan = self.confide_plan(task, plan);
        let is_repeat = task.state == TaskState::InProgress
            && task.is_owned_by(&self.actor)
            && task.place.as_ref().is_some_and(|it| (&it.worktree, &it.branch) == (&place.worktree, &place.branch))
            && (plan.is_empty() || plan == task.plan)
            && !task.progress.paused;
        if is_repeat {
            return Ok(());
        }
        let obstacles = self.obstacles(task, &plan);
        if task.state == TaskState::Proposed && !obstacles.is_empty() {
            self.emit(TaskFact::Reserved { task: task.id.clone(), plan })?;
            let task = self.known_task(&task.id)?;
            return obstacles.iter().try_for_each(|overlap| self.raise_overlap(&task, overlap));
        }
        self.keep_clear(task, &plan)?;
        let known = if task.state.is_active() { self.overlaps(task) } else { Vec::new() };
        self.emit(TaskFact::Claimed { task: task.id.clone(), place: place.clone(), plan })?;
        if task.state != TaskState::InProgress {
            self.check_room(&task.id)?;
        }
        self.adopt_touches(&task.id)?;
        self.announce_overlaps(&self.known_task(&task.id)?, &known)
    }

    fn offer(&mut self, task: &Task, owner: &PeerId) -> Result<(), Refusal> {
        self.emit(TaskFact::Assigned { task: task.id.clone(), owner: owner.clone(), routed: false })?;
        if task.is_owned_by(owner) {
            return Ok(());
        }
        self.tell_former_owner(task)?;
        let news = format!("{}{} Accept or decline it.", self.news("assigned you", &task.id, ""), self.progress(task));
        self.tell_other(owner, Topic::Assigned(task.id.clone()), news)
    }

    fn tell_former_owner(&mut self, task: &Task) -> Result<(), Refusal> {
        match &task.owner {
            // An offer that was never taken up goes stale by itself.
            Some(owner) if task.state.is_active() => {
                let news = format!("{} Stop work on it.", self.news("took you off", &task.id, ""));
                self.tell_other(owner, Topic::Stop, news)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn find_peer_or_me(&self, name: &PeerRef) -> Result<PeerId, Refusal> {
        if name.local.as_str() == "me" { Ok(self.actor.clone()) } else { Ok(self.find_peer(name)?.id) }
    }

    /// `codex declined task 3 "Fix login": "no time".`
    pub(super) fn news(&self, verb: &str, task: &TaskId, words: &str) -> String {
        let words = if words.is_empty() { String::new() } else { format!(": {}", quoted(words)) };
        format!("{} {verb} {}{words}.", self.short(&self.actor), self.describe_task(task))
    }

    /// Refuses anyone but the task's owner, its proposer while it has none, the conductor and the person.
    pub(super) fn require_say_in(&self, task: &Task) -> Result<(), Refusal> {
        match &task.owner {
            _ if self.is_in_charge() || *task.owner.as_ref().unwrap_or(&task.proposer) == self.actor => Ok(()),
            Some(_) => Checks { state: self, task }.not_anothers(&self.actor).map(drop),
            None => Err(Refusal::Unclaimed(self.short(&task.id))),
        }
    }

    pub(super) fn tell_owner(&mut self, task: &Task, topic: Topic, news: String) -> Result<(), Refusal> {
        task.owner.as_ref().map_or(Ok(()), |owner| self.tell_other(owner, topic, news))
    }

    /// Nobody needs a notice of what they have just done.
    pub(in crate::model) fn tell_other(&mut self, peer: &PeerId, topic: Topic, news: String) -> Result<(), Refusal> {
        if *peer == self.actor { Ok(()) } else { self.notify(peer, topic, news) }
    }
}
