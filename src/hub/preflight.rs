//! What a claim would run into, and the requests that an overlap opens.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::board::OverlapView;
use super::commits::CommitView;
use super::{Hub, Result};
use crate::model::board::{Remedy, Request, RequestState};
use crate::model::id::{MessageRef, PeerRef, TaskRef};
use crate::model::pattern::Pattern;
use crate::model::schema::Time;
use crate::model::state::State;
use crate::model::text::{admit_count, words};
use crate::worktree::Worktree;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Preflight {
    pub paths: Vec<PathBuf>,
    pub symbols: Vec<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListRequests {
    /// Closed ones too.
    pub all: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MoveRequest {
    #[serde(rename = "id")]
    pub request: MessageRef,
    pub state: RequestState,
    pub remedy: Option<Remedy>,
    #[serde(default)]
    pub note: String,
}

words! {
    Clearance {
        ReviewRequired = "review_required",
        Unknown = "unknown",
        Clear = "clear",
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PreflightView {
    pub verdict: Clearance,
    pub overlaps: Vec<OverlapView>,
    /// Commits on these paths that the base branch or the upstream has and HEAD lacks, newest first.
    pub merges: Vec<CommitView>,
    /// What could not be looked at.
    pub unknown: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RequestsView {
    pub requests: Vec<RequestView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RequestView {
    pub id: MessageRef,
    pub state: RequestState,
    pub from: PeerRef,
    pub from_task: TaskRef,
    pub to: PeerRef,
    pub to_task: TaskRef,
    #[schemars(with = "Time")]
    pub opened: Timestamp,
    pub proposal: Option<Remedy>,
    pub note: String,
    /// Whether the two tasks still overlap.
    pub stands: bool,
}

impl RequestView {
    pub(super) fn of(state: &State, request: Request) -> Self {
        Self {
            id: state.short(&request.id),
            state: request.state,
            from: state.short(&request.from.peer),
            from_task: state.short(&request.from.task),
            to: state.short(&request.to.peer),
            to_task: state.short(&request.to.task),
            opened: request.opened,
            proposal: request.remedy,
            stands: request.state.is_open() && state.standing_overlap(&request).is_some(),
            note: request.note,
        }
    }
}

impl PreflightView {
    pub(super) fn of(state: &State, tree: &Worktree, paths: &[Pattern], overlaps: Vec<OverlapView>) -> Result<Self> {
        let (mut merges, mut unknown) = (Vec::new(), Vec::new());
        if paths.is_empty() {
            unknown.push("no paths were given".into());
        } else if tree.project().top.is_some() {
            let touched =
                |task| state.deliverable_of(task).files.keys().any(|file| paths.iter().any(|it| it.covers(file)));
            let landings = state.landings();
            let landed: Vec<_> = landings.iter().filter(|(task, _)| touched(task)).map(|(_, commit)| *commit).collect();
            let lacking = tree.lacking(paths, &landed)?;
            merges
                .extend(lacking.commits.into_iter().map(|commit| CommitView { commit, subject: tree.subject(commit) }));
            unknown.extend(
                lacking.unknown.iter().map(|it| format!("this clone lacks the history of commit {}", it.short())),
            );
        }
        let verdict = match (overlaps.is_empty() && merges.is_empty(), unknown.is_empty()) {
            (false, _) => Clearance::ReviewRequired,
            (true, false) => Clearance::Unknown,
            (true, true) => Clearance::Clear,
        };
        Ok(Self { verdict, overlaps, merges, unknown })
    }
}

impl Hub {
    pub(super) fn preflight(&self, Preflight { paths, symbols }: &Preflight) -> Result<PreflightView> {
        admit_count("the list of symbols", symbols.len())?;
        let paths = self.patterns(paths, Self::target)?;
        self.read(|state| {
            let overlaps = state.overlaps_for(self.caller.peer_id(state).as_ref(), &paths, symbols);
            PreflightView::of(state, &self.worktree(), &paths, OverlapView::all(state, overlaps))
        })
    }

    pub(super) fn list_requests(&self, list: &ListRequests) -> Result<RequestsView> {
        self.read(|state| {
            let requests = if list.all { state.requests().collect() } else { state.open_requests() };
            Ok(RequestsView { requests: requests.into_iter().map(|it| RequestView::of(state, it)).collect() })
        })
    }

    pub(super) fn move_request(
        &self,
        MoveRequest { request, state, remedy, note }: &MoveRequest,
    ) -> Result<RequestView> {
        if *state == RequestState::Open || (*state == RequestState::Replied) != remedy.is_some() {
            return Err(super::Error::invalid(
                "a request cannot be moved like that",
                "a reply, and only a reply, has a remedy",
            ));
        }
        self.write(|decision| {
            let request = decision.move_request(request, *state, *remedy, note)?;
            Ok(RequestView::of(decision, request))
        })
    }
}
