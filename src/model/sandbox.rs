//! A hub in memory with a clock that is moved by hand, for testing rules.

use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};

use super::board::{Draft, Place, Proposal};
use super::decision::Decision;
use super::id::{PeerId, TaskRef};
use super::path::WorktreeName;
use super::refusal::Refusal;
use super::rows::{Changes, NoShards, Rows};
use super::state::State;
use super::team::Team;

pub struct Sandbox {
    pub state: State,
    pub team: Team,
    pub now: Timestamp,
}

pub fn place() -> Place {
    Place { worktree: WorktreeName::main(), branch: None, commit: None }
}

impl Sandbox {
    pub fn new() -> Self {
        let state = State::new("here".parse().unwrap(), Rows::new(Rc::new(NoShards), Changes::new()));
        Self { state, team: Team::DEFAULT, now: Timestamp::UNIX_EPOCH }
    }

    pub fn peer(&self, name: &str) -> PeerId {
        self.state.own(name.parse().unwrap())
    }

    pub fn wait(&mut self, minutes: i64) {
        self.now += SignedDuration::from_mins(minutes);
    }

    /// One transaction, which a refusal leaves no trace of.
    pub fn act<T>(
        &mut self,
        name: &str,
        rule: impl FnOnce(&mut Decision<'_>) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let (mut state, actor) = (self.state.clone(), self.peer(name));
        let mut decision = Decision::new(&mut state, actor.clone(), self.now).with_team(&self.team);
        if !actor.local.is_user() {
            decision.add_peer(&actor)?;
        }
        let answer = rule(&mut decision)?;
        decision.settle_changes()?;
        self.state = state;
        Ok(answer)
    }

    /// The person proposes a task, and `name` claims it.
    pub fn start(&mut self, name: &str) -> TaskRef {
        let proposal = Proposal { draft: Draft { title: "Work".into(), ..Draft::default() }, ..Proposal::default() };
        let task = self.act("user", |it| it.propose(proposal, &place()).map(|id| it.short(&id))).unwrap();
        self.act(name, |it| it.accept(&task, super::board::Plan::default(), &place())).unwrap();
        task
    }
}
