//! The message that an overlap sends to the other owner, which stays open until the two have settled it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Overlap, Task, TaskState};
use crate::model::decision::Decision;
use crate::model::event::Stamp;
use crate::model::id::{MessageId, MessageRef, PeerId, PeerRef, TaskId};
use crate::model::mail::Topic;
use crate::model::refusal::Refusal;
use crate::model::rows::Slot;
use crate::model::state::{State, key_of, numbered};
use crate::model::text::{self, MAX_TITLE_BYTES, quoted, words};

/// For each peer, whether it asks or is asked.
pub const MAX_OPEN_REQUESTS: usize = 8;

words! {
    RequestState {
        Open = "open",
        Acknowledged = "acknowledged",
        Replied = "replied",
        Resolved = "resolved",
        Withdrawn = "withdrawn",
    }
}

impl RequestState {
    pub fn is_open(self) -> bool {
        !matches!(self, Self::Resolved | Self::Withdrawn)
    }
}

words! {
    /// What the owner who was there first proposes.
    Remedy {
        Split = "split",
        Join = "join",
        Handover = "handover",
        Decline = "decline",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Party {
    pub peer: PeerId,
    pub task: TaskId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// That of the message which carried it.
    pub id: MessageId,
    pub from: Party,
    pub to: Party,
    pub state: RequestState,
    pub opened: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Remedy>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

impl Request {
    pub fn involves(&self, peer: &PeerId) -> bool {
        self.from.peer == *peer || self.to.peer == *peer
    }

    pub fn is_about(&self, task: &TaskId) -> bool {
        self.from.task == *task || self.to.task == *task
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum RequestFact {
    Opened {
        request: MessageId,
        from: Party,
        to: Party,
    },
    Became {
        request: MessageId,
        state: RequestState,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        remedy: Option<Remedy>,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        note: String,
    },
}

impl RequestFact {
    pub fn summary(&self, state: &State) -> String {
        match self {
            Self::Opened { request, from, to } => {
                let [from, to] =
                    [from, to].map(|it| format!("{}'s task {}", state.short(&it.peer), state.short(&it.task)));
                format!("request {} is open: {from} overlaps {to}", state.short(request))
            }
            Self::Became { request, remedy: Some(remedy), .. } => {
                format!("request {} has a reply: {remedy}", state.short(request))
            }
            Self::Became { request, state: next, .. } => format!("request {} is {next}", state.short(request)),
        }
    }
}

fn slot(id: &MessageId) -> Slot<Request> {
    numbered("requests", 256, id.local.0, &id.clone)
}

fn open_slot(id: Option<&MessageId>) -> Slot<Request> {
    Slot::new("now/requests", key_of(id))
}

impl State {
    /// Oldest first.
    pub fn open_requests(&self) -> Vec<Request> {
        self.rows.scan(&open_slot(None))
    }

    pub fn requests(&self) -> impl Iterator<Item = Request> {
        self.rows.scan_all(&Slot::new("requests", ""))
    }

    pub fn find_request(&self, name: &MessageRef) -> Result<Request, Refusal> {
        self.resolve(name, |id| self.rows.get(&slot(id)))?.ok_or_else(|| Refusal::UnknownRequest(name.clone()))
    }

    /// The overlap that the request is about, if it still stands.
    pub fn standing_overlap(&self, request: &Request) -> Option<Overlap> {
        self.overlaps(&self.task(&request.from.task)?).into_iter().find(|it| it.task == request.to.task)
    }

    /// Whether a task's owner has asked for ground that it must have before it starts.
    pub fn awaits_request(&self, task: &Task) -> bool {
        task.state == TaskState::Proposed && self.open_requests().iter().any(|it| it.from.task == task.id)
    }
}

pub(in crate::model) fn apply(state: &mut State, stamp: &Stamp, fact: &RequestFact) -> Result<(), Refusal> {
    let request = match fact.clone() {
        RequestFact::Opened { request: id, from, to } => {
            Request { id, from, to, state: RequestState::Open, opened: stamp.at, remedy: None, note: String::new() }
        }
        RequestFact::Became { request: id, state: next, remedy, note } => {
            let old = state.rows.get(&slot(&id)).ok_or_else(|| Refusal::UnknownRequest(state.short(&id)))?;
            if !old.state.is_open() {
                return Err(Refusal::RequestClosed { request: state.short(&id), state: old.state });
            }
            let note = if note.is_empty() && remedy.is_none() { old.note } else { note };
            Request { state: next, remedy: remedy.or(old.remedy), note, ..old }
        }
    };
    state.rows.set(open_slot(Some(&request.id)), request.state.is_open().then_some(&request));
    state.rows.put(slot(&request.id), &request);
    Ok(())
}

impl Decision<'_> {
    /// Opens a request, unless the two tasks have one. Where either owner has its fill of them, it is only a notice.
    pub(super) fn raise_overlap(&mut self, task: &Task, overlap: &Overlap) -> Result<(), Refusal> {
        let open = self.open_requests();
        if open.iter().any(|it| it.is_about(&task.id) && it.is_about(&overlap.task)) {
            return Ok(());
        }
        let from = Party { peer: self.actor.clone(), task: task.id.clone() };
        let to = Party { peer: overlap.owner.clone(), task: overlap.task.clone() };
        let is_full = |peer: &&PeerId| open.iter().filter(|it| it.involves(peer)).count() >= MAX_OPEN_REQUESTS;
        let (full, is_waiting) =
            ([&from.peer, &to.peer].into_iter().find(is_full).cloned(), task.state == TaskState::Proposed);
        let news = format!(
            "{} {} {}, which overlaps your task {} in {}.",
            self.short(&self.actor),
            if is_waiting { "waits to start" } else { "claimed" },
            self.describe_task(&task.id),
            self.short(&overlap.task),
            overlap.in_words(),
        );
        let topic = Topic::Conflict(vec![task.id.clone(), overlap.task.clone()]);
        match full {
            Some(peer) if is_waiting => Err(Refusal::TooManyRequests(self.short(&peer))),
            Some(_) => self.notify(&to.peer, topic, news),
            None => {
                let request = self.next_message_id();
                let how = format!("`ahub request reply {} split|join|handover|decline`", self.short(&request));
                self.notify(&to.peer, topic, format!("{news} Say how to settle it: {how}."))?;
                self.emit(RequestFact::Opened { request, from, to })
            }
        }
    }

    /// `next` is any state but open. Saying the same twice succeeds.
    pub fn move_request(
        &mut self,
        name: &MessageRef,
        next: RequestState,
        remedy: Option<Remedy>,
        note: &str,
    ) -> Result<Request, Refusal> {
        let (request, note) = (self.find_request(name)?, text::admit("the note", note, MAX_TITLE_BYTES)?);
        self.require_public("the note", &note)?;
        let party = match next {
            RequestState::Withdrawn => &request.from,
            RequestState::Resolved if request.from.peer == self.actor => &request.from,
            _ => &request.to,
        };
        if party.peer != self.actor && !self.is_in_charge() {
            return Err(Refusal::NotYourRequest { request: name.clone(), peer: self.short(&party.peer) });
        }
        let is_said = request.state == next && (remedy.is_none() || (remedy, &note) == (request.remedy, &request.note));
        if is_said || (next == RequestState::Acknowledged && request.state == RequestState::Replied) {
            return Ok(request);
        }
        if let Some(overlap) = self.standing_overlap(&request).filter(|_| next == RequestState::Resolved) {
            return Err(Refusal::OverlapStands { request: name.clone(), ground: overlap.in_words() });
        }
        self.emit(RequestFact::Became { request: request.id.clone(), state: next, remedy, note: note.clone() })?;
        self.tell_of_request(&request, next, remedy, &note)?;
        self.find_request(name)
    }

    /// Resolves the requests whose tasks have closed or changed hands, so that none is left to fill the limit.
    pub(in crate::model) fn close_moot_requests(&mut self) -> Result<(), Refusal> {
        for request in self.open_requests() {
            let holds = |it: &Party| self.claims_of(&it.peer).iter().any(|claim| claim.task == it.task);
            if self.is_own(&request.id) && !(holds(&request.from) && holds(&request.to)) {
                let (state, note) = (RequestState::Resolved, String::new());
                self.emit(RequestFact::Became { request: request.id.clone(), state, remedy: None, note })?;
                self.let_start(&request)?;
            }
        }
        Ok(())
    }

    fn tell_of_request(
        &mut self,
        request: &Request,
        next: RequestState,
        remedy: Option<Remedy>,
        note: &str,
    ) -> Result<(), Refusal> {
        let (actor, id): (PeerRef, _) = (self.short(&self.actor), self.short(&request.id));
        let note = if note.is_empty() { String::new() } else { format!(": {}", quoted(note)) };
        if let Some(remedy) = remedy {
            let (ours, theirs) = (self.short(&request.from.task), self.known_task(&request.to.task)?);
            let (generation, theirs) = (theirs.generation, self.short(&theirs.id));
            let step = match remedy {
                Remedy::Split => format!("Narrow the paths of task {ours}, then `ahub request resolve {id}`"),
                Remedy::Join => format!("Help with theirs: `ahub task join {theirs}`"),
                Remedy::Handover => format!("Take theirs: `ahub task takeover {theirs} --generation {generation}`"),
                Remedy::Decline => format!("Keep task {ours} off that ground, or decline it"),
            };
            let topic = Topic::Conflict(vec![request.from.task.clone(), request.to.task.clone()]);
            return self.tell_other(
                &request.from.peer,
                topic,
                format!("{actor} answered request {id} with {remedy}{note}. {step}."),
            );
        }
        let other = if request.from.peer == self.actor { &request.to.peer } else { &request.from.peer };
        self.tell_other(other, Topic::Aside, format!("{actor} marked request {id} {next}{note}."))?;
        if next == RequestState::Resolved { self.let_start(request) } else { Ok(()) }
    }

    fn let_start(&mut self, Request { from, .. }: &Request) -> Result<(), Refusal> {
        let task = self.known_task(&from.task)?;
        if task.state != TaskState::Proposed || !task.is_owned_by(&from.peer) || self.awaits_request(&task) {
            return Ok(());
        }
        let news = format!("Nothing is in the way of {} now. Accept it.", self.describe_task(&task.id));
        self.tell_other(&from.peer, Topic::Assigned(task.id), news)
    }
}
