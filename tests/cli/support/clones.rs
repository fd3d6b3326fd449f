//! Several clones of one bare remote, and history that is older than the test.

use ahub::model::board::{Draft, Place, Proposal};
use ahub::model::decision::Decision;
use ahub::model::path::WorktreeName;
use ahub::store::Log;
use serde_json::Value;

use super::{Actor, TestEnv, two_files};

impl TestEnv {
    /// Its repository has `../remote.git` as `origin`.
    pub fn with_remote() -> Self {
        let env = two_files();
        env.sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git");
        env.user().name_clone("repo");
        env
    }

    /// The person in a new clone, whose hub is named `NAME-x` and has not synced.
    pub fn clone_as(&self, name: &str) -> Actor {
        self.git(&["clone", "-q", "../remote.git", &format!("../{name}")]);
        let person = self.user().in_dir(format!("../{name}"));
        person.ahub(&["inbox", "--wait", "--timeout", "0"]).success();
        person.name_clone(name);
        person
    }

    pub fn remote_git(&self, args: &[&str]) -> String {
        self.git(&[&["--git-dir", "../remote.git"], args].concat())
    }

    /// Adds a commit to the remote's log, as anyone who can push could. `tree` is a revision.
    pub fn forge(&self, tree: &str, message: &str) {
        let commit = self.remote_git(&["commit-tree", tree, "-p", "refs/ahub/log", "-m", message]);
        self.remote_git(&["update-ref", "refs/ahub/log", commit.trim()]);
    }
}

impl Actor {
    fn name_clone(&self, name: &str) {
        std::fs::write(self.dir.join(".git/ahub/clone"), format!("{name}-x\n")).unwrap();
    }

    pub fn acting_as(&self, peer: &str) -> Self {
        self.clone().with("AHUB_PEER", peer)
    }

    /// Runs a command whose words hold no space.
    #[track_caller]
    pub fn does(&self, words: &str) -> String {
        self.ahub(&words.split(' ').collect::<Vec<_>>()).success()
    }

    #[track_caller]
    pub fn sync(&self) -> Value {
        self.json(&["sync", "origin"])
    }

    /// Every task as it is stored, which is the same in all clones that have synced.
    pub fn stored_tasks(&self) -> Vec<Value> {
        let state = self.log().state().unwrap();
        state.tasks().map(|task| serde_json::to_value(task).unwrap()).collect()
    }

    pub fn log(&self) -> Log {
        Log::new(self.dir.canonicalize().unwrap().join(".git/ahub"))
    }

    /// One write for each, a week ago.
    pub fn propose_long_ago(&self, tasks: usize) {
        let (log, then) = (self.log(), jiff::Timestamp::now() - jiff::SignedDuration::from_hours(7 * 24));
        for number in 0..tasks {
            let written: ahub::hub::Result<()> = log.write(|state| {
                let user = state.user();
                let mut decision = Decision::new(state, user, then);
                let draft = Draft { title: format!("Old {number}"), ..Draft::default() };
                let place = Place { worktree: WorktreeName::main(), branch: None, commit: None };
                decision.propose(Proposal { draft, ..Proposal::default() }, &place)?;
                Ok(((), decision.into_events()))
            });
            written.unwrap();
        }
    }
}
