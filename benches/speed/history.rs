//! A long history, written through the library, since as many commands would take minutes.

use ahub::hub::Result;
use ahub::model::board::{Draft, Place, Plan, Proposal, Review, Submission, Verdict};
use ahub::model::content::{Change, Content, Mode, Oid};
use ahub::model::decision::Decision;
use ahub::model::path::{RepoPath, WorktreeName};
use ahub::model::turns::{NewTurn, Origin, SnapshotState, Touch, TurnState};
use ahub::store::Log;

use crate::repo::{Repo, output};

const TASKS_IN_A_WRITE: usize = 100;
const TOUCHES_IN_A_TURN: usize = 10;
/// Besides the finished ones.
pub const READY_TASKS: usize = 200;

/// Each task is claimed, worked on for one turn, finished and approved, and its notices are cleared.
pub fn write(repo: &Repo, tasks: usize, ready: usize) {
    let (log, mut rng) = (Log::new(repo.top.join(".git/ahub")), fastrand::Rng::with_seed(1));
    let (mut next, total) = (0, tasks + ready);
    while next < total {
        // The oldest are written in larger batches, for speed. What is read most looks as it would in use.
        let batch = next..total.min(next + ((total - next) / 10).clamp(TASKS_IN_A_WRITE, 20 * TASKS_IN_A_WRITE));
        next = batch.end;
        let written: Result<()> = log.write(|state| {
            let user = state.user();
            let mut decision = Decision::new(state, user, jiff::Timestamp::now());
            for number in batch {
                let paths = std::iter::repeat_with(|| rng.choice(&repo.files).unwrap()).take(TOUCHES_IN_A_TURN);
                let paths: Vec<_> = paths.map(|path| RepoPath::new(path).unwrap()).collect();
                one_task(&mut decision, number, paths, number < tasks)?;
            }
            Ok(((), decision.into_events()))
        });
        written.unwrap();
    }
    output(&mut repo.ahub(&["git", "repack", "-adq"]));
    rustix::fs::sync();
}

fn one_task(decision: &mut Decision, number: usize, paths: Vec<RepoPath>, is_finished: bool) -> Result<()> {
    let place = Place { worktree: WorktreeName::main(), branch: Some("main".into()), commit: None };
    let title = format!("Rework the handling of case {number}");
    let draft = Draft { title, paths: vec![paths[0].clone().into()], ..Draft::default() };
    decision.actor = decision.user();
    let proposal = Proposal { draft, ..Proposal::default() };
    let task = decision.propose(proposal, &place)?;
    let task = decision.short(&task);
    if !is_finished {
        return Ok(());
    }

    let worker = decision.own(format!("worker{}", number % 4).parse().unwrap());
    decision.actor = worker.clone();
    decision.add_peer(&worker)?;
    decision.accept(&task, Plan::default(), &place)?;
    let turn =
        decision.start_turn(NewTurn { worktree: place.worktree, prompt: None, process: None, undoes: Vec::new() })?;
    let touch =
        |path| Touch::new(Change { path, before: any_content(), after: any_content() }, Origin::Edit, Vec::new());
    decision.record_touches(&turn, paths.into_iter().map(touch).collect(), decision.sequence())?;
    decision.end_turn(&turn, TurnState::Completed, SnapshotState::Stored)?;
    if number % 100 == 99 {
        decision.expire_turns(500)?;
    }
    decision.finish(&task, Submission { summary: "Done, with tests.".into(), ..Submission::default() })?;
    decision.actor = decision.user();
    decision.review(&task, &Review { verdict: Verdict::Approved, note: String::new(), unmet: Vec::new() })?;
    for peer in [worker, decision.user()] {
        decision.discard_waiting(&peer, "read")?;
    }
    Ok(())
}

fn any_content() -> Content {
    let id: [u8; 20] = std::array::from_fn(|_| fastrand::u8(..));
    Content::Present { blob: Oid(id.into()), mode: Mode::File }
}
