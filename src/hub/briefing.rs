//! Catching up: the work that is unfinished, and what has happened, a page at a time.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::board::{BlockerView, TaskLine};
use super::feed::Entry;
use super::roster::PeerState;
use super::{Error, Hub, Result};
use crate::model::board::{Task, TaskState};
use crate::model::briefing::{Bookmark, advance, distance};
use crate::model::id::{MessageRef, PeerId, PeerRef};
use crate::model::mail::{Message, Outgoing};
use crate::model::refusal::Refusal;
use crate::model::schema::Time;
use crate::model::state::State;
use crate::model::text::shortened;

const MAX_ITEMS: usize = 100;
/// The rest of a page is left for events.
const MAX_TASKS: usize = 40;
const EXCERPT: usize = 300;
/// The reader that an overview's pages are sealed for, which no peer can be.
const NOBODY: &str = "";

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Brief {
    /// The delivery of the page before.
    pub after: Option<String>,
    /// Of events.
    pub limit: Option<usize>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Overview {
    #[serde(default = "super::days_ago::<1>")]
    #[schemars(with = "Time")]
    pub since: Timestamp,
    pub after: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Acknowledge {
    /// Or `all`.
    pub delivery: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Narrate {
    pub peer: Option<PeerRef>,
    #[serde(default = "Narrate::usual_timeout")]
    pub timeout_s: u32,
}

impl Narrate {
    pub const fn usual_timeout() -> u32 {
        120
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct BriefView {
    /// Names this page, to acknowledge it or to read on from it.
    pub delivery: String,
    /// Only the first page has them. Work that has an owner comes first.
    pub tasks: Vec<Unfinished>,
    pub more_tasks: bool,
    pub events: Vec<Entry>,
    /// There are more events below this briefing's upper mark.
    pub more: bool,
    /// How many events before these are no longer in the log.
    pub gap: Option<u64>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Unfinished {
    #[serde(flatten)]
    pub line: TaskLine,
    pub blockers: Vec<BlockerView>,
    pub next: String,
    pub checkpoint: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Acknowledged {
    pub moved: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Narration {
    pub peer: PeerRef,
    pub question: MessageRef,
    /// The peer's own words. `None` if it has not answered in time.
    pub text: Option<String>,
}

impl Hub {
    pub(super) fn brief(&self, Brief { after, limit }: &Brief) -> Result<BriefView> {
        self.catch_up_with_merges()?;
        self.read(|state| {
            let me = self.caller.peer_id(state);
            let reader = me.as_ref().map_or_else(|| "a new session".into(), ToString::to_string);
            let first = || Bookmark {
                end: me.map(|me| state.position(&me)).unwrap_or_default(),
                mark: state.counters().cursor,
            };
            let from = after.as_ref().map_or_else(|| Ok(first()), |token| state.bookmark(&reader, token))?;
            self.page(state, &reader, from, after.is_none(), *limit, Timestamp::MIN)
        })
    }

    pub(super) fn overview(&self, Overview { since, after, limit }: &Overview) -> Result<BriefView> {
        self.catch_up_with_merges()?;
        let end = self.log.cursor_before(*since)?;
        self.read(|state| {
            let first = || Ok(Bookmark { end, mark: state.counters().cursor });
            let from = after.as_ref().map_or_else(first, |token| state.bookmark(NOBODY, token))?;
            self.page(state, NOBODY, from, after.is_none(), *limit, *since)
        })
    }

    pub(super) fn acknowledge(&self, Acknowledge { delivery }: &Acknowledge) -> Result<Acknowledged> {
        self.write(|decision| {
            let read = || {
                decision
                    .bookmark(&decision.actor.to_string(), delivery)
                    .or_else(|_| decision.bookmark("a new session", delivery))
            };
            let cursor = if delivery == "all" { decision.counters().cursor } else { read()?.end };
            Ok(Acknowledged { moved: decision.catch_up_to(cursor)? })
        })
    }

    fn page(
        &self,
        state: &State,
        reader: &str,
        mut at: Bookmark,
        is_first: bool,
        limit: Option<usize>,
        since: Timestamp,
    ) -> Result<BriefView> {
        let (tasks, more_tasks) = if is_first { self.unfinished(state) } else { (Vec::new(), false) };
        let room = limit.unwrap_or(MAX_ITEMS).clamp(1, MAX_ITEMS - tasks.len());
        let (mut events, mut lost, mut more) = (Vec::new(), 0, false);
        while !more && distance(&at.end, &at.mark) > 0 {
            let stretch = self.log.stretch(&at.end, &at.mark, 2 * room as u64)?;
            if distance(&at.end, &stretch.end) == 0 {
                break;
            }
            lost += distance(&at.end, &stretch.start);
            advance(&mut at.end, &stretch.start);
            for event in &stretch.events {
                let entry = (event.stamp.at >= since).then(|| Entry::of(state, event)).flatten();
                more = entry.is_some() && events.len() == room;
                if more {
                    break;
                }
                events.extend(entry.map(|entry| entry.shortened(EXCERPT)));
                at.end.insert(event.stamp.by.clone.clone(), event.stamp.seq);
            }
        }
        Ok(BriefView {
            delivery: state.token(reader, &at),
            tasks,
            more_tasks,
            events,
            more,
            gap: (lost > 0).then_some(lost),
        })
    }

    fn unfinished(&self, state: &State) -> (Vec<Unfinished>, bool) {
        let me = self.caller.peer_id(state);
        let mut claims: Vec<_> = state.claims().collect();
        claims.sort_by_key(|claim| (Some(&claim.owner) != me.as_ref(), !claim.state.is_active(), claim.task.clone()));
        let unowned = state.open_tasks().filter(|task| task.owner.is_none() && task.state != TaskState::Backlog);
        let mut tasks = claims.iter().filter_map(|claim| state.task(&claim.task)).chain(unowned);
        let unfinished = |task: Task| Unfinished {
            line: self.task_line(state, &task),
            blockers: BlockerView::all(state, &task, EXCERPT),
            next: shortened(&task.progress.next, EXCERPT).into(),
            checkpoint: task.progress.latest.map(|it| shortened(&it.note.text, EXCERPT).into()),
        };
        (tasks.by_ref().take(MAX_TASKS).map(unfinished).collect(), tasks.next().is_some())
    }

    pub(super) fn narrate(&self, Narrate { peer, timeout_s }: &Narrate) -> Result<Narration> {
        let brief = self.brief(&Brief::default())?;
        let facts = brief
            .tasks
            .iter()
            .map(|it| format!("- task {} is {}: {}", it.line.id, it.line.state.in_words(), it.line.title));
        let facts = facts.chain(brief.events.iter().map(|entry| format!("- {}", entry.summary)));
        let facts = facts.map(|line| format!("{}\n", shortened(&line, 160))).collect::<Vec<_>>().concat();
        let text = format!(
            "Tell me in a few plain sentences what has happened, what is stuck and what needs me. Change nothing, and \
             answer with hub_send and reply_to.\n{}",
            shortened(&facts, 6000)
        );
        let (sender, writes) = mpsc::channel();
        self.create()?;
        let _subscription = self.log.subscribe(move || sender.send(()).unwrap_or_default())?;
        let (teller, question) = self.write(|decision| {
            let teller =
                peer.as_ref().map_or_else(|| self.idle_peer(decision), |name| Ok(decision.find_peer(name)?.id))?;
            let outgoing = Outgoing { text, to: vec![decision.short(&teller)], reply_to: None, wants_reply: true };
            Ok((teller, decision.send(&outgoing, self.settings.limits)?))
        })?;
        let deadline = Instant::now() + Duration::from_secs((*timeout_s).into());
        loop {
            let narration = self.read(|state| {
                let is_answer = |it: &Message| it.from.as_ref() == Some(&teller) && it.to.contains(&state.user());
                let text = state
                    .messages()
                    .rev()
                    .take_while(|it| it.id != question)
                    .filter(is_answer)
                    .last()
                    .map(|it| it.text);
                Ok(Narration { peer: state.short(&teller), question: state.short(&question), text })
            })?;
            if narration.text.is_some()
                || writes.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_err()
            {
                return Ok(narration);
            }
        }
    }

    /// One that can be woken, if there is any.
    fn idle_peer(&self, state: &State) -> Result<PeerId> {
        let has_daemon = self.has_daemon();
        let peers = state
            .agents()
            .filter(|peer| state.is_own(&peer.id))
            .map(|peer| (self.peer_view(state, &peer, has_daemon), peer.id));
        let idle = peers.filter(|(view, _)| view.state == PeerState::Idle).min_by_key(|(view, _)| !view.wakeable);
        let busy = || Error::invalid("no peer is idle", "name one, as in `--narrate codex`, or read `ahub brief`");
        state.agents().next().ok_or(Refusal::NobodyToTell)?;
        idle.map(|(_, id)| id).ok_or_else(busy)
    }
}
