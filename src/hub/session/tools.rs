//! Before and after a tool call that may change files.

use std::path::PathBuf;

use super::{Activity, Advice, HookEvent, Tool, ToolCall};
use crate::hub::conflicts::Intent;
use crate::hub::desk::{Desk, OpenCall, Start, new_call};
use crate::hub::{Hub, Result, now};
use crate::model::id::{PeerId, TurnId};
use crate::model::path::RepoPath;
use crate::model::pattern::Pattern;
use crate::model::peer::Peer;
use crate::model::tool::shell::{self, Effect, Inspection, Mention, Wipe};
use crate::model::turns::attribution::{CallKind, Ending, Names, Writer};
use crate::model::turns::{NewTurn, TurnState};

/// What a shell or an unknown tool says that it will do. `None` if it cannot change files.
fn inspect(tool: &Tool) -> Option<Inspection> {
    match tool {
        Tool::Shell { command, in_background } => {
            let inspection = shell::inspect(command);
            inspection.may_write.then_some(Inspection { lingers: inspection.lingers || *in_background, ..inspection })
        }
        Tool::Other(paths) => {
            let mentions = paths.iter().map(|path| Mention { path: path.clone(), effect: Effect::File }).collect();
            Some(Inspection { may_write: true, mentions, ..Inspection::default() })
        }
        Tool::Passive | Tool::Hub | Tool::Question | Tool::Edit(_) => None,
    }
}

impl Hub {
    pub(super) fn before_tool(&self, peer: &Peer, event: &HookEvent, call: &ToolCall) -> Result<Advice> {
        if let Tool::Edit(edits) = &call.tool {
            return self.before_edits(&peer.id, event, &call.id, edits);
        }
        let Some(inspection) = inspect(&call.tool).filter(|_| self.project.top.is_some()) else {
            return Ok(Advice::default());
        };
        let (names, files) = self.names_in(&inspection.mentions);
        self.at_desk(&self.worktree(), |desk| {
            let exact: Vec<_> = names.paths().cloned().collect();
            let turn = desk.current_turn(&peer.id, event)?;
            let start = desk.snapshot_for(&turn, &exact)?.map_or(Start::Nothing, Start::Snapshot);
            self.read(|state| {
                for wipe in &inspection.wipes {
                    if let Some(refusal) = desk.guard_wipe(state, &peer.id, wipe, &self.scope_of(wipe))? {
                        return Ok(refusal);
                    }
                }
                let advice = desk.guard_files(state, &peer.id, &files)?;
                if !advice.intervenes {
                    let call_itself =
                        new_call(Writer { peer: peer.id.clone(), kind: CallKind::Shell, names }, turn, state);
                    desk.open_call(
                        OpenCall { id: call.id.clone(), lane: event.lane.clone(), call: call_itself, start },
                        |_| false,
                    );
                }
                Ok(advice)
            })
        })
    }

    /// Returns what the agent should hear.
    pub(super) fn after_tool(
        &self,
        peer: &Peer,
        event: &HookEvent,
        call: &ToolCall,
        succeeded: bool,
    ) -> Result<String> {
        if let Tool::Edit(edits) = &call.tool {
            return self.after_edits(&peer.id, event, &call.id, edits, succeeded);
        }
        let Some(inspection) = inspect(&call.tool) else { return Ok(String::new()) };
        // The command may have moved the session to another work tree since it began.
        self.at_each_desk(peer, |desk| {
            let Some(mut open) = desk.take_calls(|it| it.id == call.id && it.call.writer.peer == peer.id).pop() else {
                return Ok(String::new());
            };
            let touches = desk.infer_touches(&open, Ending::Returned(now()))?;
            let news = desk.record(&open.call, touches, !inspection.wipes.is_empty())?;
            desk.record_commits_or_log();
            if inspection.lingers {
                open.start = desk.snapshot_for(&open.call.turn, &[])?.map_or(Start::Nothing, Start::Snapshot);
                let writer = Writer { kind: CallKind::Background, ..open.call.writer };
                open.call = self.read(|state| Ok(new_call(writer, open.call.turn, state)))?;
                desk.open_call(open, |_| false);
            }
            Ok(news)
        })
    }

    /// Closes the calls that a lane left open: they were denied or interrupted.
    pub(super) fn abandon_lane(&self, peer: &Peer, event: &HookEvent) -> Result<()> {
        let is_left_open = |it: &OpenCall| {
            it.call.writer.peer == peer.id
                && it.lane == event.lane
                && matches!(it.call.writer.kind, CallKind::Edit | CallKind::Shell)
        };
        for turn in peer.client_turns() {
            let Some(tree) = self.worktree_named(&turn.worktree) else { continue };
            // A subagent that outlives its parent's turn has one of its own, which no stop hook will end.
            if event.activity == Activity::LaneEnd && event.lane.is_some() && turn.prompt == event.lane {
                self.end_turn(turn, TurnState::Completed)?;
            } else if Self::has_open_call(&tree, is_left_open) {
                self.at_desk(&tree, |desk| desk.abandon_calls(is_left_open))?;
            }
        }
        Ok(())
    }

    fn at_each_desk(&self, peer: &Peer, work: impl Fn(&mut Desk<'_>) -> Result<String>) -> Result<String> {
        let trees = peer.client_turns().filter_map(|turn| self.worktree_named(&turn.worktree));
        trees.map(|tree| self.at_desk(&tree, &work)).collect()
    }

    /// The paths that a command names, and what it will do to those that are files.
    pub(in crate::hub) fn names_in(&self, mentions: &[Mention]) -> (Names, Vec<(RepoPath, Intent)>) {
        let (mut names, mut files) = (Names::default(), Vec::new());
        for Mention { path, effect } in mentions {
            let absolute = self.dir.join(path);
            let Some(link) = self.project.locate(&absolute) else { continue };
            let intent = match effect {
                Effect::Target if absolute.is_dir() => continue,
                Effect::Destroyed | Effect::Target => Intent::Becomes(Vec::new()),
                Effect::File | Effect::Tree => Intent::Unknown,
            };
            let list = if *effect == Effect::File { &mut names.files } else { &mut names.trees };
            list.push(link.clone().into());
            // Writing through a symlink changes its target, while removing it does not.
            let target = absolute.is_symlink().then(|| self.project.locate_target(&absolute)).flatten();
            names.files.extend(target.clone().map(Pattern::from));
            if absolute.is_file() {
                files.push(target.map_or((link, intent), |target| (target, Intent::Unknown)));
            }
        }
        files.sort_by(|a, b| (&a.0, matches!(a.1, Intent::Unknown)).cmp(&(&b.0, matches!(b.1, Intent::Unknown))));
        files.dedup_by(|a, b| a.0 == b.0);
        (names, files)
    }

    /// The part of this work tree that a git command acts on.
    fn scope_of(&self, wipe: &Wipe) -> Vec<Pattern> {
        let dir = self.dir.join(&wipe.dir);
        if crate::sys::Project::discover(&dir).is_none_or(|project| project != self.project) {
            return Vec::new();
        }
        if wipe.paths.is_empty() {
            return vec![Pattern::everything()];
        }
        // In a pathspec, `*` crosses directories.
        let at_any_depth = |path: &String| if path.starts_with('*') { format!("**/{path}") } else { path.clone() };
        let paths: Vec<PathBuf> = wipe.paths.iter().map(|path| dir.join(at_any_depth(path))).collect();
        paths.chunks(1).filter_map(|path| self.patterns(path, Self::path).ok()).flatten().collect()
    }
}

impl Desk<'_> {
    pub(super) fn start_client_turn(&mut self, event: &HookEvent) -> Result<TurnId> {
        let prompt = event.lane.clone().or_else(|| event.prompt.clone());
        let new = NewTurn { worktree: self.tree.project().worktree_name(), prompt, process: None, undoes: Vec::new() };
        self.start_turn(new, |_, _| Ok(()))
    }

    /// The peer's turn in this work tree, which is started if no prompt hook has done so.
    pub(super) fn current_turn(&mut self, peer: &PeerId, event: &HookEvent) -> Result<TurnId> {
        self.catch_up_with_private_work()?;
        let here = self.tree.project().worktree_name();
        let open = self.hub.read(|state| {
            Ok(state.peer(peer).and_then(|it| it.client_turns().find(|it| it.worktree == here).cloned()))
        })?;
        open.map_or_else(|| self.start_client_turn(event), |turn| Ok(turn.id))
    }
}
