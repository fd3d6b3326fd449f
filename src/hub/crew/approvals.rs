//! A headless peer's calls, which have nobody at a terminal to approve them.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Component, Path, PathBuf};
use std::sync::mpsc;

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hub::private::ConfidenceView;
use crate::hub::session::{Doorstep, Tool, ToolCall};
use crate::hub::watchdog::Problem;
use crate::hub::{Caller, Error, Hub, Result, now};
use crate::model::board::Task;
use crate::model::crew::Ask;
use crate::model::crew::consent::{self, Hazard, Reach, Ruling};
use crate::model::id::{PeerId, PeerRef};
use crate::model::peer::PeerFact;
use crate::model::private::Field;
use crate::model::state::State;
use crate::model::text::list;
use crate::model::tool::edit::{FileEdit, Operation};
use crate::sys::{Context, IoContext, durable, if_exists};
use crate::worktree::is_secret_name;

/// An error is the reason for a denial, for the agent.
pub type Verdict = std::result::Result<(), String>;

/// Many clients put one call to ahub both ways, and the person is asked once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    Hook,
    /// The client itself would have asked.
    Request,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Permit {
    #[serde(rename = "id")]
    pub number: u64,
    pub allow: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Permitted {
    pub id: u64,
    pub peer: PeerRef,
    pub allowed: bool,
}

impl Hub {
    /// Waits for the person if need be. A call about which ahub cannot make up its mind does not go ahead.
    pub fn clear_call(&self, call: &ToolCall, via: Via) -> Verdict {
        if call.tool == Tool::Hub || (call.tool == Tool::Passive && via == Via::Hook) {
            return Ok(());
        }
        let denial =
            self.deny_call(call, via).unwrap_or_else(|err| Some(format!("ahub could not ask the person: {err}")));
        denial.map_or(Ok(()), |reason| Err(format!("[ahub] This call was not made: {reason}.")))
    }

    fn deny_call(&self, call: &ToolCall, via: Via) -> Result<Option<String>> {
        let (me, crew) = (self.read(|state| self.own_peer(state))?, self.crew()?);
        let Some(worker) = self.worker(&me.local) else { return Ok(Some("this session has been stopped".into())) };
        let ((reach, hazards), doorstep) = (self.weigh(&call.tool), Doorstep::of(self, &me));
        let token = |via: Via| format!("{via:?} {}", blake3::hash(self.subject_of(call).as_bytes()));
        let reason = match consent::rule(worker.approvals(crew.approvals), &crew.policy, reach, &hazards) {
            _ if call.tool == Tool::Question => {
                "nobody is at a terminal. Ask with `hub` [\"task\", \"question\", ID, TEXT]"
            }
            _ if worker.life.is_read_only && reach == Reach::Reads => return Ok(None),
            _ if worker.life.is_read_only => "a review session is read-only",
            Ruling::Deny => "`action_policy` forbids it",
            Ruling::Allow => return Ok(None),
            Ruling::Ask
                if doorstep.take_clearance(&token(if via == Via::Hook { Via::Request } else { Via::Hook }))? =>
            {
                return Ok(None);
            }
            // There would be no `task show` to show it in.
            Ruling::Ask
                if self.read(|state| Ok(state.works_in_private(&me) && state.private_task_of(&me).is_none()))? =>
            {
                "the private task that this turn is for is no longer yours"
            }
            Ruling::Ask => match self.ask_the_person(&me, &self.describe_call(call, &hazards))? {
                Some(true) => return doorstep.keep_clearance(&token(via)).map(|()| None),
                Some(false) => "the person denied it",
                None => "the person did not answer in time",
            },
        };
        Ok(Some(reason.into()))
    }

    fn weigh(&self, tool: &Tool) -> (Reach, BTreeSet<Hazard>) {
        let is_covered = |path: &Path| {
            self.settings.snapshots.enabled && self.path(path).is_ok_and(|it| self.worktree().covers(&it))
        };
        match tool {
            Tool::Shell { command, .. } if consent::only_reads(command, &|path| self.is_plain(path)) => {
                (Reach::Reads, BTreeSet::new())
            }
            Tool::Shell { command, .. } => (Reach::Anything, consent::hazards_in(command, &is_covered)),
            Tool::Edit(edits) => {
                let is_lost = |edit: &FileEdit| edit.operation == Operation::Delete && !is_covered(&edit.path);
                let is_inside = !edits.is_empty() && edits.iter().all(|edit| self.is_plain(&edit.path));
                let hazards = edits.iter().any(is_lost).then_some(Hazard::Delete).into_iter().collect();
                (if is_inside { Reach::EditsProject } else { Reach::Anything }, hazards)
            }
            _ => (Reach::Anything, BTreeSet::new()),
        }
    }

    /// In the work tree, and neither a secret nor hidden: hidden files are where settings that run code are kept.
    fn is_plain(&self, typed: &Path) -> bool {
        let path = self.dir.join(typed);
        let is_ordinary = |name: &str| !(name.starts_with('.') || is_secret_name(name.as_bytes()));
        let is_dangling = path.is_symlink() && !path.exists();
        let is_inside = self.project.locate_target(&path).is_some_and(|it| it.as_str().split('/').all(is_ordinary));
        !is_dangling
            && !typed.components().any(|part| part == Component::ParentDir)
            && (is_inside || self.project.is_top(&path))
    }

    /// What is the same in a hook's account of a call and in the client's own.
    fn subject_of(&self, call: &ToolCall) -> String {
        match &call.tool {
            Tool::Shell { command, .. } => command.clone(),
            Tool::Edit(edits) => list(edits.iter().map(|edit| self.dir.join(&edit.path).display().to_string())),
            _ => call.id.clone(),
        }
    }

    fn describe_call(&self, call: &ToolCall, hazards: &BTreeSet<Hazard>) -> String {
        let mut text = match &call.tool {
            Tool::Shell { command, .. } => format!("run in {}:\n{command}\n", self.dir.display()),
            Tool::Edit(edits) => edits.iter().map(describe_edit).collect(),
            _ => format!("call {}\n", call.wording),
        };
        if !hazards.is_empty() {
            let _ = writeln!(text, "No undo can take this back: {}.", list(hazards));
        }
        text
    }

    /// `None` if the time ran out.
    fn ask_the_person(&self, me: &PeerId, detail: &str) -> Result<Option<bool>> {
        let (sender, writes) = mpsc::channel();
        let _subscription = self.log.subscribe(move || sender.send(()).unwrap_or_default())?;
        let ask = self.write(|decision| {
            let ask =
                decision.ask_permission(now() + SignedDuration::from_secs(self.settings.approval_timeout_s.into()))?;
            let mut shown = detail.to_owned();
            if let Some(task) = decision.private_task_of(me) {
                durable::replace(&self.private_detail_file(ask.number)?, detail.as_bytes())?;
                shown = format!("It is for private work: `ahub task show {}` shows it.\n", decision.short(&task));
            }
            durable::replace(&self.detail_file(ask.number), shown.as_bytes())?;
            Ok(ask)
        })?;
        // It is listed whether or not a notification gets through.
        let _ = self.alert(&[&format!("{} asks for permission: `ahub problems`.", me.local)]);
        while self.read(|state| Ok(state.ask(me, ask.number).is_some_and(|it| it.allowed.is_none())))? {
            let Ok(left) = ask.until.duration_since(now()).try_into() else { break };
            if writes.recv_timeout(left) == Err(mpsc::RecvTimeoutError::Disconnected) {
                Err("the log is gone").doing("wait for the person")?;
            }
        }
        for file in [self.detail_file(ask.number), self.private_detail_file(ask.number)?] {
            if_exists(std::fs::remove_file(&file)).at("remove", &file)?;
        }
        self.write(|decision| Ok(decision.close_ask(ask.number)?))
    }

    fn detail_file(&self, number: u64) -> PathBuf {
        self.log.dir().join(format!("workers/{number}.request"))
    }

    fn private_detail_file(&self, number: u64) -> Result<PathBuf> {
        Ok(self.private_dir()?.join(format!("{number}.request")))
    }

    /// The open requests that are for a private task.
    pub(in crate::hub) fn private_requests(&self, state: &State, task: &Task) -> Vec<ConfidenceView> {
        let asks = state.open_asks(now()).into_iter().filter(|(peer, _)| task.draft.private && task.is_owned_by(peer));
        let view = |(peer, ask): (PeerId, Ask)| {
            let detail = std::fs::read_to_string(self.private_detail_file(ask.number).ok()?).ok()?;
            let text = format!("`ahub permit {} allow|deny` answers this request to {detail}", ask.number);
            Some(ConfidenceView { field: Field::Request, by: state.short(&peer), at: ask.since, text })
        };
        asks.filter_map(view).collect()
    }

    /// Exactly what an open request is for, unless that is private work. Only the person sees it.
    pub fn request_detail(&self, number: u64) -> Option<String> {
        std::fs::read_to_string(self.detail_file(number)).ok().filter(|_| self.caller == Caller::Person)
    }

    pub(in crate::hub) fn permit(&self, &Permit { number, allow }: &Permit) -> Result<Permitted> {
        self.write(|decision| {
            let closed = || {
                Error::invalid(
                    format!("no request {number} is waiting for an answer"),
                    "`ahub problems` lists those that are",
                )
            };
            let (peer, _) =
                decision.open_asks(decision.now).into_iter().find(|it| it.1.number == number).ok_or_else(closed)?;
            decision.emit(PeerFact::Permitted { peer: peer.clone(), number, allowed: allow })?;
            Ok(Permitted { id: number, peer: decision.short(&peer), allowed: allow })
        })
    }

    /// Requests, and turns that have gone silent.
    pub(in crate::hub) fn headless_problems(&self, state: &State) -> Vec<Problem> {
        let asks = state.open_asks(now()).into_iter().map(|(peer, ask)| {
            let (peer, id) = (state.short(&peer), ask.number);
            let text = format!("{peer} asks for permission: `ahub permit {id} allow|deny`.");
            let request = Some(Request { id, detail: self.request_detail(id) });
            Problem { kind: "approval", task: None, peer: Some(peer), since: ask.since, text, request }
        });
        let stalled = state.agents().filter(|it| it.is_headless() && state.is_own(&it.id)).filter_map(|peer| {
            let since = state.turn(&peer.turns.first()?.id)?.started;
            let text = format!("{0}'s turn has gone silent: `ahub watch {0}`, or `ahub stop {0}`.", peer.id.local);
            let problem =
                Problem { kind: "stalled", task: None, peer: Some(state.short(&peer.id)), since, text, request: None };
            (self.peer_state(&peer) == crate::hub::roster::PeerState::Stalled).then_some(problem)
        });
        asks.chain(stalled).collect()
    }
}

#[derive(Debug, Serialize, serde::Deserialize, JsonSchema)]
pub struct Request {
    pub id: u64,
    pub detail: Option<String>,
}

fn describe_edit(edit: &FileEdit) -> String {
    let marked = |mark: char, text: &str| {
        text.lines().flat_map(|line| [mark.to_string(), line.into(), "\n".into()]).collect::<String>()
    };
    let path = edit.path.display();
    match &edit.operation {
        Operation::Write(text) => format!("write {path}:\n{}", marked('+', text)),
        Operation::Replace(parts) => {
            let part = |it: &crate::model::tool::edit::Replacement| {
                format!(
                    "edit {path}{}:\n{}{}",
                    if it.all { ", everywhere" } else { "" },
                    marked('-', &it.old),
                    marked('+', &it.new)
                )
            };
            parts.iter().map(part).collect()
        }
        Operation::Patch { chunks, from } => {
            let moved = from.as_ref().map(|from| format!(", moved from {}", from.display())).unwrap_or_default();
            let lines = chunks
                .iter()
                .flat_map(|it| &it.lines)
                .flat_map(|(sign, line)| [sign.to_string(), line.clone(), "\n".into()]);
            format!("edit {path}{moved}:\n{}", lines.collect::<String>())
        }
        Operation::Delete => format!("delete {path}\n"),
        Operation::Unknown => format!("change {path}, in a way that the client does not state\n"),
    }
}
