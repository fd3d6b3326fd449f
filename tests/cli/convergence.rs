//! Clones that work offline and sync in any order, with kills and a compaction, over each kind of transport.

use std::collections::BTreeMap;
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::support::{Actor, TestEnv};

/// What the clones were told, which must all still hold at the end. Tasks go by their full ids.
#[derive(Default)]
struct Promises {
    titles: BTreeMap<String, String>,
    confirmed_owners: BTreeMap<String, Value>,
    events: BTreeMap<String, Value>,
}

impl Promises {
    fn note_events(&mut self, clone: &Actor) {
        let lines = clone.does("export");
        let events = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        self.events.extend(events.filter_map(|event| Some((event["id"].as_str()?.into(), event["seq"].clone()))));
    }

    /// The clone has just synced, so each claim that it sees is on the remote.
    fn note_claims(&mut self, clone: &Actor) {
        for task in clone.stored_tasks().iter().filter(|task| task["was_started"] == true) {
            let first =
                self.confirmed_owners.entry(task["id"].as_str().unwrap().into()).or_insert(task["owner"].clone());
            assert_eq!(*first, task["owner"], "{task}");
        }
    }
}

fn story(env: &TestEnv, url: &str, seed: u64, steps: usize) {
    let (mut rng, mut promises) = (fastrand::Rng::with_seed(seed), Promises::default());
    let clones: Vec<_> = (0..rng.usize(3..=5)).map(|number| env.clone_as(&format!("c{number}"))).collect();
    for clone in &clones {
        clone.sh(&format!("git remote set-url origin {url}"));
    }
    clones[0].propose_long_ago(70);
    promises.note_events(&clones[0]);
    // The last clone stays offline throughout.
    let (online, compaction) = (clones.len() - 1, rng.usize(..steps));
    for step in 0..steps {
        let number = rng.usize(..clones.len());
        let (clone, tasks) = (&clones[number], clones[number].stored_tasks());
        let agent = clone.acting_as(&format!("agent{}", rng.u8(..2)));
        let task = rng.choice(&tasks[..tasks.len().min(4)]).map_or("1", |task| task["id"].as_str().unwrap());
        if step == compaction {
            assert!(clones[0].json(&["compact", "--before", "2d", "--yes"])["events"].is_u64());
        }
        // A refusal is as good an outcome as any other.
        match rng.u8(..12) {
            0 | 1 => {
                let title = format!("Step {step}");
                let id = clone.json(&["task", "propose", &title])["id"].take();
                promises.titles.insert(format!("{}@c{number}-x", id.as_str().unwrap()), title);
            }
            2..=4 => drop(agent.ahub(&["task", "accept", task])),
            5 => drop(agent.ahub(&["task", "done", task, "--summary", "Done"])),
            6 => drop(agent.ahub(&["review", task, if rng.bool() { "approved" } else { "changes_requested" }])),
            7 => drop(agent.ahub(&["say", &format!("Step {step}")])),
            8 if number < online => {
                let mut sync = clone.spawn(&["sync", "origin"], b"");
                std::thread::sleep(Duration::from_millis(rng.u64(..60)));
                sync.kill().and_then(|()| sync.wait()).unwrap();
            }
            _ if number < online => {
                promises.note_events(clone);
                clone.sync();
                promises.note_claims(clone);
            }
            _ => {}
        }
    }

    for clone in &clones {
        promises.note_events(clone);
    }
    // What a clone says of mail that has arrived takes one more round to spread.
    for _ in 0..3 {
        let syncs: Vec<_> = clones.iter().map(|clone| clone.spawn(&["sync", "origin"], b"")).collect();
        for sync in syncs {
            env.user().finish(sync).success();
        }
    }
    let (tip, board) = (env.remote_git(&["rev-parse", "refs/ahub/log"]), clones[0].stored_tasks());
    for clone in &clones {
        let again = clone.sync();
        assert_eq!((&again["pushed"], &again["fetched"]), (&0.into(), &0.into()), "seed {seed}");
        assert_eq!(clone.does("git rev-parse refs/ahub/log"), tip, "seed {seed}");
        assert_eq!(clone.stored_tasks(), board, "seed {seed}");
        promises.note_claims(clone);
        clone.log().verify().unwrap();
    }
    for (id, title) in &promises.titles {
        assert_eq!(clones[0].json(&["task", "show", id])["title"], *title, "seed {seed}");
    }
    let published = env.remote_git(&["log", "--format=%b", "refs/ahub/log"]);
    for id in promises.events.keys() {
        assert_eq!(published.matches(&format!(r#"{{"id":"{id}""#)).count(), 1, "seed {seed}");
    }
    assert!(!promises.confirmed_owners.is_empty(), "seed {seed} made no claim");
}

#[test]
fn clones_converge_whatever_the_order() {
    let seeds = std::env::var("AHUB_TEST_SEEDS").map_or(3, |count| count.parse().unwrap());
    for seed in 0..seeds {
        story(&TestEnv::with_remote(), "../remote.git", seed, 120);
    }
}

/// Serves each connection to a loopback port with a process of its own, as inetd does, while `body` runs.
fn serving(mut server: impl FnMut() -> Command + Send, body: impl FnOnce(u16)) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, is_over) = (listener.local_addr().unwrap(), std::sync::atomic::AtomicBool::new(false));
    let order = std::sync::atomic::Ordering::SeqCst;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let connections = listener.incoming().flatten().take_while(|_| !is_over.load(order)).map(OwnedFd::from);
            let start = |socket: OwnedFd| {
                server().stdin(socket.try_clone().unwrap()).stdout(socket).stderr(Stdio::null()).spawn()
            };
            connections.map(start).collect::<Vec<_>>().into_iter().for_each(|child| drop(child.unwrap().wait()));
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| body(address.port())));
        is_over.store(true, order);
        TcpStream::connect(address).unwrap();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    });
}

#[test]
fn they_converge_over_git_daemon() {
    let env = TestEnv::with_remote();
    let (person, base) = (env.user(), format!("--base-path={}", env.root.display()));
    let daemon = || {
        person.command(
            "git",
            &["daemon", "--inetd", "--export-all", "--enable=receive-pack", "--log-destination=none", &base],
        )
    };
    serving(daemon, |port| story(&env, &format!("git://127.0.0.1:{port}/remote.git"), 10, 80));
}

/// `.ci/run` installs OpenSSH and runs this.
#[cfg(feature = "client-tests")]
#[test]
fn they_converge_over_ssh() {
    let (env, bin) = (TestEnv::with_remote(), concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/openssh/bin"));
    let (person, root) = (env.user(), env.root.display());
    env.sh(&format!(
        "for key in host user; do {bin}/ssh-keygen -q -t ed25519 -N '' -f ../$key; done
         git config --global core.sshCommand '{bin}/ssh -F none -i {root}/user -o IdentitiesOnly=yes \
         -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error'"
    ));
    let settings = format!(
        "HostKey {root}/host\nAuthorizedKeysFile {root}/user.pub\nStrictModes no\nPermitUserRC no\n\
         AuthenticationMethods publickey\nSetEnv HOME={root}/home PATH={root}/bin:/usr/bin:/bin\n\
         ForceCommand git shell -c \"$SSH_ORIGINAL_COMMAND\"\n"
    );
    env.write("../sshd_config", settings);
    let sshd = || person.command(format!("{bin}/sshd"), &["-i", "-e", "-f", "../sshd_config"]);
    serving(sshd, |port| story(&env, &format!("ssh://127.0.0.1:{port}{root}/remote.git"), 11, 80));
}
