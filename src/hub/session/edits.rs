//! Before and after an edit tool's call. Only the edit that the call describes is put down to its peer for certain.

use std::path::Path;

use super::{Advice, HookEvent};
use crate::hub::conflicts::Intent;
use crate::hub::contents::text_of;
use crate::hub::desk::{Desk, OpenCall, Start, new_call};
use crate::hub::{Hub, Result};
use crate::model::content::{Change, Content, Mode};
use crate::model::id::PeerId;
use crate::model::path::RepoPath;
use crate::model::tool::edit::{FileEdit, Operation, Outcome, reads_the_same, restyled};
use crate::model::turns::attribution::{CallKind, Names, Writer};
use crate::model::turns::{Recorded, Touch};
use crate::sys::Project;

/// An edit, with its place in a work tree.
struct Located<'a> {
    edit: &'a FileEdit,
    path: RepoPath,
    /// The file whose text it starts from: itself, unless it is moved here.
    source: Option<RepoPath>,
}

fn writer(peer: &PeerId, edits: &[Located<'_>]) -> Writer {
    let files = edits.iter().map(|it| it.path.clone().into()).collect();
    Writer { peer: peer.clone(), kind: CallKind::Edit, names: Names { files, trees: Vec::new() } }
}

impl Hub {
    pub(super) fn before_edits(
        &self,
        peer: &PeerId,
        event: &HookEvent,
        id: &str,
        edits: &[FileEdit],
    ) -> Result<Advice> {
        let mut advice = Advice::default();
        for (project, edits) in self.locate_edits(edits) {
            advice.add(self.at_desk(&self.worktree_of(project), |desk| {
                let turn = desk.current_turn(peer, event)?;
                let files = edits
                    .iter()
                    .map(|it| Ok((it.path.clone(), desk.capture(&it.path)?)))
                    .collect::<Result<Vec<_>>>()?;
                let intents = edits
                    .iter()
                    .map(|it| Ok((it.path.clone(), desk.intent(it, &files)?)))
                    .collect::<Result<Vec<_>>>()?;
                self.read(|state| {
                    let advice = desk.guard_files(state, peer, &intents)?;
                    if !advice.intervenes {
                        let call = new_call(writer(peer, &edits), turn, state);
                        desk.open_call(
                            OpenCall { id: id.into(), lane: event.lane.clone(), call, start: Start::Files(files) },
                            |_| false,
                        );
                    }
                    Ok(advice)
                })
            })?);
        }
        Ok(advice)
    }

    /// Returns what the agent should hear.
    pub(super) fn after_edits(
        &self,
        peer: &PeerId,
        event: &HookEvent,
        id: &str,
        edits: &[FileEdit],
        succeeded: bool,
    ) -> Result<String> {
        let after = |(project, edits): (Project, Vec<Located<'_>>)| {
            self.at_desk(&self.worktree_of(project), |desk| {
                let open = desk.take_calls(|it| it.id == id && it.call.writer.peer == *peer).pop();
                let (call, read) = if let Some(OpenCall { call, start: Start::Files(files), .. }) = open {
                    (call, files)
                } else {
                    // With no pre hook to go by, the payload may still say what was there.
                    let turn = desk.current_turn(peer, event)?;
                    (self.read(|state| Ok(new_call(writer(peer, &edits), turn, state)))?, Vec::new())
                };
                let mut touches: Vec<Touch> = Vec::new();
                for edit in &edits {
                    let recorded = self.read(|state| Ok(desk.recorded_since(state, &call, &edit.path)))?;
                    if let Some((own, seen)) = desk.compare(edit, &read, &recorded, succeeded)? {
                        touches.extend(call.attribute_edit(own, &seen, &recorded));
                    }
                }
                desk.record(&call, touches, false)
            })
        };
        self.locate_edits(edits).into_iter().map(after).collect()
    }

    /// Groups edits by work tree, and drops those outside this clone.
    fn locate_edits<'a>(&self, edits: &'a [FileEdit]) -> Vec<(Project, Vec<Located<'a>>)> {
        let mut groups: Vec<(Project, Vec<Located<'_>>)> = Vec::new();
        for edit in edits {
            let absolute = self.dir.join(&edit.path);
            let Some(project) = self.project.holder_of(&absolute) else { continue };
            let locate = if edit.operation == Operation::Delete { Project::locate } else { Project::locate_target };
            let Some(path) = locate(&project, &absolute) else { continue };
            let source = match &edit.operation {
                Operation::Patch { from: Some(from), .. } => project.locate_target(&self.dir.join::<&Path>(from)),
                _ => Some(path.clone()),
            };
            let index = groups.iter().position(|(it, _)| *it == project).unwrap_or_else(|| {
                groups.push((project, Vec::new()));
                groups.len() - 1
            });
            // A patch that deletes a file and adds it again is judged by what it leaves.
            groups[index].1.retain(|earlier| earlier.path != path);
            groups[index].1.push(Located { edit, path, source });
        }
        groups
    }
}

fn content_in(files: &[(RepoPath, Content)], path: Option<&RepoPath>) -> Option<Content> {
    files.iter().find(|(it, _)| Some(it) == path).map(|(_, content)| *content)
}

impl Desk<'_> {
    fn text(&self, content: Option<Content>) -> Result<Option<Vec<u8>>> {
        content.map_or(Ok(None), |content| text_of(&self.tree, content))
    }

    fn intent(&self, edit: &Located<'_>, files: &[(RepoPath, Content)]) -> Result<Intent> {
        let source = self.text(content_in(files, edit.source.as_ref()))?;
        Ok(match source.map(|source| edit.edit.operation.apply(&source)) {
            Some(Outcome::Text(text)) => Intent::Becomes(text),
            Some(Outcome::Deleted) => Intent::Becomes(Vec::new()),
            Some(Outcome::Unknown) | None => Intent::Unknown,
        })
    }

    /// The edit's own change, if that can be told, and the change from what the pre hook read to what is there now.
    fn compare(
        &self,
        located: &Located<'_>,
        read: &[(RepoPath, Content)],
        recorded: &[Recorded],
        succeeded: bool,
    ) -> Result<Option<(Option<Change>, Change)>> {
        let Located { edit, path, source } = located;
        let change = |before, after| Change { path: path.clone(), before, after };
        let (first_read, now) = (content_in(read, Some(path)), self.capture(path)?);
        if first_read == Some(now) && (now.uncovered().is_none() || !succeeded) {
            return Ok(None);
        }
        if now.uncovered().is_some() || first_read.is_some_and(|it| it.uncovered().is_some()) {
            let seen = change(first_read.unwrap_or(now), now);
            return Ok(Some((Some(seen.clone()), seen)));
        }
        let on_disk = self.text(now.blob().map(|_| now))?;
        let Some((before, text)) = self.starting_point(edit, first_read, recorded, now, on_disk.as_deref())? else {
            return Ok(None);
        };
        let text =
            if source.as_ref() == Some(path) { Some(text) } else { self.text(content_in(read, source.as_ref()))? };

        let after = match text {
            Some(text) if edit.operation.explains(&text, on_disk.as_deref()) => Some(now),
            Some(text) if succeeded => match edit.operation.apply(&text) {
                Outcome::Text(text) => Some(self.present(&text, before.mode().or(now.mode()))?),
                Outcome::Deleted => Some(Content::Absent),
                Outcome::Unknown => None,
            },
            _ => None,
        };
        Ok(Some((after.map(|after| change(before, after)), change(first_read.unwrap_or(before), now))))
    }

    /// What the file held when the tool read it, and the text that the tool saw.
    ///
    /// Time passes between the pre hook and the edit, a permission prompt above all, and others may write meanwhile.
    fn starting_point(
        &self,
        edit: &FileEdit,
        first_read: Option<Content>,
        recorded: &[Recorded],
        now: Content,
        on_disk: Option<&[u8]>,
    ) -> Result<Option<(Content, Vec<u8>)>> {
        let mut versions = Vec::new();
        for content in recorded.iter().rev().map(|it| it.change().after).filter(|it| *it != now).chain(first_read) {
            versions.extend(self.text(Some(content))?.map(|text| (content, text)));
        }
        let Some(original) = edit.original.as_ref().map(String::as_bytes) else {
            let fitting = versions.iter().position(|(_, text)| edit.operation.explains(text, on_disk));
            let fallback = first_read.and(versions.len().checked_sub(1));
            return Ok(fitting.or(fallback).map(|index| versions.swap_remove(index)));
        };
        // The payload's copy has been decoded, so bytes that read the same are the better record.
        if let Some((content, text)) = versions.iter().find(|(_, text)| reads_the_same(text, original)) {
            return Ok(Some((*content, restyled(original, text))));
        }
        if original.is_empty() && matches!(edit.operation, Operation::Write(_)) && first_read.is_none() {
            return Ok(Some((Content::Absent, Vec::new())));
        }
        let text = restyled(original, versions.last().map(|(_, text)| text.as_slice()).or(on_disk).unwrap_or_default());
        Ok(Some((self.present(&text, first_read.and_then(Content::mode).or(now.mode()))?, text)))
    }

    fn present(&self, text: &[u8], mode: Option<Mode>) -> Result<Content> {
        Ok(Content::Present { blob: self.tree.keep(text)?, mode: mode.unwrap_or(Mode::File) })
    }
}
