//! Opening and closing tool calls, and recording what they changed.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Desk, OpenCall, Start, blobs_of};
use crate::hub::conflicts::{Survey, announce};
use crate::hub::{Hub, Result, now};
use crate::model::content::{Change, Content, Uncovered};
use crate::model::id::{PeerId, TurnId};
use crate::model::path::RepoPath;
use crate::model::state::State;
use crate::model::turns::attribution::{Call, CallKind, Ending, Evidence, Writer};
use crate::model::turns::{Recorded, Touch};
use crate::sys::mark;

const UNSEEN_CALL: &str = "unseen-call";

/// Stands for a command until its changes are recorded, in whole or in part.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(in crate::hub) struct RunningCommand(Timestamp, u64);

/// A call that begins now.
pub(in crate::hub) fn new_call(writer: Writer, turn: TurnId, state: &State) -> Call {
    Call { writer, turn, opened: now(), since: state.sequence(), overlaps: Vec::new() }
}

impl Hub {
    /// Says that a call is going ahead unrecorded, as on a full disk, so that nobody else is credited with its changes.
    pub(in crate::hub) fn note_unseen_call(&self) {
        mark::set(&self.log.dir().join(UNSEEN_CALL));
    }
}

impl Desk<'_> {
    /// `is_inside` picks out open calls that are only waiting for this one, and so are no rivals of it.
    pub fn open_call(&mut self, mut new: OpenCall, is_inside: impl Fn(&Writer) -> bool) {
        self.notes.calls.retain(|open| open.id != new.id || open.call.writer.peer != new.call.writer.peer);
        for open in &mut self.notes.calls {
            open.call.note(&new.call.writer);
            if !is_inside(&open.call.writer) {
                new.call.note(&open.call.writer);
            }
        }
        self.notes.calls.push(new);
    }

    /// The commands whose changes have yet to be recorded.
    pub fn running_commands(&self) -> Vec<RunningCommand> {
        let commands = self.notes.calls.iter().filter(|open| open.is_command());
        commands.map(|open| RunningCommand(open.call.opened, open.call.since)).collect()
    }

    /// Records what a peer's running commands have changed so far, and lets them go on from here.
    pub fn record_so_far(&mut self, peer: &PeerId) -> Result<()> {
        let mut outcome = Ok(());
        // After a failure the rest are put back as they were, for their post hooks.
        for mut open in self.take_calls(|it| it.call.writer.peer == *peer && it.is_command()) {
            outcome = outcome.and_then(|()| self.record_part(&mut open));
            self.notes.calls.push(open);
        }
        outcome
    }

    fn record_part(&mut self, open: &mut OpenCall) -> Result<()> {
        let touches = self.infer_touches(open, Ending::Returned(now()))?;
        self.store(&open.call, touches, false, false)?;
        open.start = self.try_snapshot(&[]).ok().flatten().map_or(Start::Nothing, Start::Snapshot);
        open.call.since = self.hub.read(|state| Ok(state.sequence()))?;
        Ok(())
    }

    pub fn take_calls(&mut self, chosen: impl Fn(&OpenCall) -> bool) -> Vec<OpenCall> {
        let taken: Vec<_> = self.notes.calls.extract_if(.., |open| chosen(open)).collect();
        self.notes
            .last_commands
            .extend(taken.iter().filter(|it| it.is_command()).map(|it| (it.call.writer.peer.clone(), now())));
        taken
    }

    /// The touches of `path` in this work tree since a call began.
    pub fn recorded_since(&self, state: &State, call: &Call, path: &RepoPath) -> Vec<Recorded> {
        if state.sequence() <= call.since {
            return Vec::new();
        }
        let here = self.tree.project().worktree_name();
        state.touches_of_path(path).into_iter().filter(|it| it.seq > call.since && it.worktree == here).collect()
    }

    /// What a call changed, judged from the files before and after.
    pub fn infer_touches(&mut self, open: &OpenCall, ending: Ending) -> Result<Vec<Touch>> {
        let (changes, brought) = match &open.start {
            Start::Nothing => return Ok(Vec::new()),
            Start::Files(files) => {
                let now = |(path, before): &(RepoPath, Content)| {
                    Ok(Change { path: path.clone(), before: *before, after: self.capture(path)? })
                };
                let changes = files.iter().map(now).collect::<Result<Vec<_>>>()?;
                (changes.into_iter().filter(|change| change.before != change.after).collect(), Vec::new())
            }
            Start::Snapshot(before) => {
                let exact: Vec<_> = open.call.writer.names.paths().cloned().collect();
                let Some(after) = self.snapshot_for(&open.call.turn, &exact)? else { return Ok(Vec::new()) };
                let compared = self.tree.changes(before, &after).and_then(|changes| {
                    let brought = self.tree.head_moves(before, &after, &changes)?;
                    Ok((changes, brought.into_iter().map(|it| (it.path.clone(), it)).collect::<Vec<_>>()))
                });
                self.or_note_failure(&open.call.turn, compared)?.unwrap_or_default()
            }
        };
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let brought: HashMap<_, _> = brought.into_iter().collect();
        let still_open: Vec<_> = self.notes.calls.iter().map(|open| &open.call.writer).collect();
        let unseen_call = mark::time_of(&self.hub.log.dir().join(UNSEEN_CALL));
        self.hub.read(|state| {
            let touches = changes.iter().flat_map(|change| {
                let recorded = self.recorded_since(state, &open.call, &change.path);
                let evidence = Evidence {
                    recorded: &recorded,
                    brought: brought.get(&change.path),
                    still_open: &still_open,
                    unseen_call,
                };
                open.call.attribute(change, ending, &evidence)
            });
            Ok(touches.collect())
        })
    }

    /// What a path holds now, with its bytes kept.
    pub fn capture(&self, path: &RepoPath) -> Result<Content> {
        if self.is_enabled() { Ok(self.tree.capture(path)?) } else { Ok(Content::NotCovered(Uncovered::Disabled)) }
    }

    /// Stores a call's touches, and tells everyone whose work they meet. Returns what the caller should hear.
    pub fn record(&mut self, call: &Call, touches: Vec<Touch>, wiped: bool) -> Result<String> {
        self.store(call, touches, wiped, true)
    }

    /// Unless the answer `is_heard`, memories are kept for an edit whose answer is.
    fn store(&mut self, call: &Call, touches: Vec<Touch>, wiped: bool, is_heard: bool) -> Result<String> {
        let touches = self.withhold(call, touches)?;
        if touches.is_empty() {
            return Ok(String::new());
        }
        self.tree.flush(&blobs_of(&touches))?;
        let collisions =
            self.hub.read(|state| Survey::new(state, &self.tree, Some(&call.writer.peer)).collisions_of(&touches))?;
        self.hub.write_unasked(|decision| {
            decision.actor = call.writer.peer.clone();
            let edited: Vec<_> = touches.iter().filter(|it| it.is_certain()).map(|it| it.change.path.clone()).collect();
            decision.record_touches(&call.turn, touches, call.since)?;
            let memories = if is_heard { decision.recall(&edited)? } else { Vec::new() };
            let memories = memories.iter().flat_map(|sentence| ["[ahub] ", sentence, "\n"]);
            Ok(announce(decision, &call.turn, collisions, wiped)? + &memories.collect::<String>())
        })
    }

    /// Closes calls that will get no post hook. Whatever changed meanwhile is uncertain.
    pub fn abandon_calls(&mut self, chosen: impl Fn(&OpenCall) -> bool) -> Result<()> {
        for mut open in self.take_calls(chosen) {
            let touches = self.infer_touches(&open, Ending::Abandoned)?;
            self.record(&open.call, touches, false)?;
            if open.call.writer.kind == CallKind::Background {
                open.start = Start::Nothing;
                self.notes.calls.push(open);
            }
        }
        Ok(())
    }
}
