//! Who changed what. A wrong guess makes undo destroy work, so every doubt is recorded as one.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Origin, Recorded, Touch};
use crate::model::board::add_once;
use crate::model::content::{Change, Content};
use crate::model::id::{Id, PeerId, PeerName, TurnId};
use crate::model::path::RepoPath;
use crate::model::pattern::Pattern;

/// A call this short is taken to be the only writer while it ran, unless another peer's overlapped it.
const BRIEF: SignedDuration = SignedDuration::from_secs(2);
/// A call that could not be recorded is taken to be running for this long.
const UNSEEN: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CallKind {
    /// An edit tool, which says what it changes.
    Edit,
    /// A shell or any other tool that may write anywhere.
    Shell,
    /// A command that goes on after its tool call has returned.
    Background,
    /// `ahub run`.
    Run,
}

/// The paths that a call names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Names {
    pub files: Vec<Pattern>,
    /// Named with all that they hold, as by `rm -r`. A directory given to a test runner is not.
    pub trees: Vec<Pattern>,
}

impl Names {
    /// Those that are plain paths.
    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.files.iter().chain(&self.trees).filter_map(Pattern::as_path)
    }

    pub fn include(&self, path: &RepoPath) -> bool {
        self.files.iter().any(|it| it.matches(path)) || self.trees.iter().any(|it| it.covers(path))
    }
}

/// Who might be writing, and where.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Writer {
    pub peer: PeerId,
    pub kind: CallKind,
    pub names: Names,
}

/// A tool call that has begun and may change files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub writer: Writer,
    pub turn: TurnId,
    pub opened: Timestamp,
    /// The log's sequence number when it began.
    pub since: u64,
    /// The other calls that were open at some time while it was.
    pub overlaps: Vec<Writer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Its post hook came.
    Returned(Timestamp),
    /// None did, so nobody knows when it stopped.
    Abandoned,
}

/// What else is known about a path when a call ends.
#[derive(Default)]
pub struct Evidence<'a> {
    /// The path's touches in this work tree since the call began, oldest first.
    pub recorded: &'a [Recorded],
    /// What a checkout, reset or merge brought.
    pub brought: Option<&'a Change>,
    /// The calls that are still open.
    pub still_open: &'a [&'a Writer],
    /// When a call last began that could not be recorded.
    pub unseen_call: Option<Timestamp>,
}

impl Call {
    pub fn note(&mut self, writer: &Writer) {
        if writer.peer != self.writer.peer || writer.kind == CallKind::Background {
            add_once(&mut self.overlaps, writer);
        }
    }

    /// This call's share of a change between the snapshots around it.
    pub fn attribute(&self, change: &Change, ending: Ending, evidence: &Evidence<'_>) -> Vec<Touch> {
        let candidates = if self.is_sure_of(&change.path, ending, evidence) { Vec::new() } else { self.candidates() };
        let touch = |gap| Touch::new(gap, Origin::Snapshot, candidates.clone());
        self.unexplained(change, evidence).into_iter().map(touch).collect()
    }

    /// An edit tool's own change, if it is known, and whatever else has happened to the file as a doubt.
    ///
    /// `seen` runs from what the pre hook read to what is on disk now.
    pub fn attribute_edit(&self, own: Option<Change>, seen: &Change, recorded: &[Recorded]) -> Vec<Touch> {
        let mut rest = seen.clone();
        let mut recorded = recorded;
        if let Some(own) = &own {
            rest.before = own.after;
            // Touches that led up to this edit explain nothing that came after it.
            let led_up = recorded.iter().rposition(|it| it.change().after == own.before).map_or(0, |at| at + 1);
            recorded = &recorded[led_up..];
        }
        let further = if rest.before == rest.after {
            Vec::new()
        } else {
            self.unexplained(&rest, &Evidence { recorded, ..Evidence::default() })
        };
        let own = own.filter(|own| own.before != own.after || own.uncovered().is_some());
        let own = own.map(|own| Touch::new(own, Origin::Edit, Vec::new()));
        own.into_iter()
            .chain(further.into_iter().map(|it| Touch::new(it, Origin::Snapshot, self.candidates())))
            .collect()
    }

    fn is_sure_of(&self, path: &RepoPath, ending: Ending, evidence: &Evidence<'_>) -> bool {
        let Ending::Returned(closed) = ending else { return false };
        let is_rival = |writer: &Writer| writer.peer != self.writer.peer;
        match self.writer.kind {
            CallKind::Shell if self.writer.names.include(path) => {
                !self.overlaps.iter().any(|other| is_rival(other) && other.names.include(path))
            }
            _ if evidence.unseen_call.is_some_and(|began| self.opened.duration_since(began) < UNSEEN) => false,
            CallKind::Shell => closed.duration_since(self.opened) < BRIEF && self.overlaps.is_empty(),
            // A finished edit has said exactly what it did, and that is subtracted. Any other overlap leaves a doubt.
            CallKind::Run => {
                self.overlaps.iter().all(|other| other.kind == CallKind::Edit)
                    && !evidence.still_open.iter().any(|other| is_rival(other) && other.names.include(path))
                    && evidence.recorded.iter().all(|it| it.touch.is_certain())
            }
            CallKind::Edit | CallKind::Background => false,
        }
    }

    fn candidates(&self) -> Vec<PeerId> {
        let mut peers = vec![self.writer.peer.clone()];
        for other in &self.overlaps {
            add_once(&mut peers, &other.peer);
        }
        add_once(&mut peers, &Id { local: PeerName::user(), clone: self.writer.peer.clone.clone() });
        peers
    }

    /// The parts of `change` that neither git nor a recorded touch accounts for.
    fn unexplained(&self, change: &Change, evidence: &Evidence<'_>) -> Vec<Change> {
        let recorded = evidence.recorded.iter().filter(|it| it.touch.is_certain() || *it.turn() == self.turn);
        let known: Vec<_> = recorded.map(Recorded::change).chain(evidence.brought).collect();
        if known.is_empty() {
            return vec![change.clone()];
        }
        let mut gaps = Vec::new();
        let mut bridge = |before: Content, after: Content| {
            if before != after {
                gaps.push(Change { path: change.path.clone(), before, after });
            }
        };
        let (mut at, mut known) = (change.before, known);
        while !known.is_empty() {
            // Touches are recorded when their calls end, which is not always the order in which they happened.
            let step = known.remove(known.iter().position(|step| step.before == at).unwrap_or(0));
            // One that was recorded late may have happened before this call began.
            if step.after != at {
                bridge(at, step.before);
                at = step.after;
            }
        }
        bridge(at, change.after);
        gaps
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::content::{Mode, Oid};
    use crate::model::path::WorktreeName;
    use crate::model::turns::TouchId;

    fn content(version: u8) -> Content {
        Content::Present { blob: Oid(gix::ObjectId::from([version; 20])), mode: Mode::File }
    }

    fn change(before: u8, after: u8) -> Change {
        Change { path: RepoPath::new("a.txt").unwrap(), before: content(before), after: content(after) }
    }

    fn call(peer: &str, kind: CallKind, names_it: bool) -> Call {
        let files = names_it.then(|| change(0, 0).path.into()).into_iter().collect();
        let writer = Writer { peer: format!("{peer}@c").parse().unwrap(), kind, names: Names { files, trees: vec![] } };
        Call { writer, turn: "1@c".parse().unwrap(), opened: Timestamp::UNIX_EPOCH, since: 0, overlaps: vec![] }
    }

    fn after(seconds: i64) -> Ending {
        Ending::Returned(Timestamp::from_second(seconds).unwrap())
    }

    fn is_certain(mut call: Call, other: Option<Call>, ending: Ending) -> bool {
        if let Some(other) = other {
            call.note(&other.writer);
        }
        call.attribute(&change(0, 1), ending, &Evidence::default())[0].is_certain()
    }

    #[test]
    fn a_shell_call_is_sure_of_what_it_names_or_does_quickly_and_alone() {
        use CallKind::{Background, Shell};
        assert!(is_certain(call("a", Shell, true), Some(call("b", Shell, false)), after(60)));
        assert!(!is_certain(call("a", Shell, true), Some(call("b", Shell, true)), after(1)));
        assert!(is_certain(call("a", Shell, false), Some(call("a", Shell, false)), after(1)));
        assert!(!is_certain(call("a", Shell, false), None, after(2)));
        assert!(!is_certain(call("a", Shell, false), Some(call("b", Shell, false)), after(1)));
        assert!(!is_certain(call("a", Shell, false), Some(call("a", Background, false)), after(1)));
        assert!(!is_certain(call("a", Shell, true), None, Ending::Abandoned));
    }

    #[test]
    fn a_run_is_sure_unless_another_window_overlapped() {
        assert!(is_certain(call("a", CallKind::Run, false), Some(call("b", CallKind::Edit, true)), after(60)));
        assert!(!is_certain(call("a", CallKind::Run, false), Some(call("b", CallKind::Shell, false)), after(1)));
    }

    #[test]
    fn others_certain_touches_and_what_git_brought_are_subtracted() {
        let recorded = |before, after| Recorded {
            id: TouchId("2@c".parse().unwrap(), 0),
            peer: "b@c".parse().unwrap(),
            worktree: WorktreeName::main(),
            seq: 1,
            touch: Touch::new(change(before, after), Origin::Edit, vec![]),
            undone: false,
        };
        let left = |evidence: Evidence<'_>| call("a", CallKind::Run, false).unexplained(&change(0, 4), &evidence);
        assert_eq!(left(Evidence { recorded: &[recorded(0, 4)], ..Evidence::default() }), []);
        assert_eq!(left(Evidence { recorded: &[recorded(2, 4), recorded(0, 2)], ..Evidence::default() }), []);
        assert_eq!(left(Evidence { recorded: &[recorded(1, 2)], ..Evidence::default() }), [change(0, 1), change(2, 4)]);
        assert_eq!(left(Evidence { recorded: &[recorded(9, 0)], ..Evidence::default() }), [change(0, 4)]);
        assert_eq!(left(Evidence { brought: Some(&change(3, 4)), ..Evidence::default() }), [change(0, 3)]);
    }
}
