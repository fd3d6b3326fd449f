use std::time::Duration;

use ahub::daemon::Client;
use ahub::sys::Project;
use ahub::worktree::Watcher;
use insta::assert_snapshot;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{Actor, TestEnv, eventually};

fn pid_in(reply: &Value) -> Option<i32> {
    reply["daemon"]["pid"].as_i64().map(|pid| pid.try_into().unwrap())
}

fn up(env: &TestEnv) -> i32 {
    pid_in(&env.json(&["up"])).unwrap()
}

fn running(env: &TestEnv) -> Option<i32> {
    pid_in(&env.json(&["status"]))
}

/// Every process that is a daemon of a repository in this test's directory, or is about to be one.
fn processes(env: &TestEnv) -> Vec<i32> {
    let listing = env.user().in_dir("/").run("ps", &["-ww", "-A", "-o", "pid=", "-o", "args="]).success();
    let is_ours =
        |line: &&str| line.contains(&format!("--project {}/", env.root.display())) && line.contains(" daemon");
    listing.lines().filter(is_ours).map(|line| line.split_whitespace().next().unwrap().parse().unwrap()).collect()
}

fn signal(pid: i32, signal: Signal) {
    kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
}

fn crash(env: &TestEnv, pid: i32) {
    signal(pid, Signal::KILL);
    eventually("the daemon is dead", || running(env).is_none() && processes(env).is_empty());
}

fn all_at_once(actors: &[Actor], args: &[&str]) -> Vec<Value> {
    let children: Vec<_> = actors.iter().cycle().take(30).map(|actor| (actor, actor.spawn(args, b""))).collect();
    children.into_iter().map(|(actor, child)| actor.finish(child).json()).collect()
}

/// The paths that the daemon says `script` changed.
fn dirtied_by(env: &TestEnv, script: impl FnOnce()) -> Vec<String> {
    let (project, client) = (Project::discover(&env.repo()).unwrap(), Client::patient(Duration::from_mins(1)));
    let ask = |since| {
        let mut answer = None;
        eventually("the daemon answers", || {
            answer = client.dirty(&project, since);
            answer.is_some()
        });
        answer.unwrap()
    };
    let before = ask(None);
    script();
    let mut paths: Vec<_> = ask(Some(before.now)).paths.into_iter().map(|it| String::from_utf8(it).unwrap()).collect();
    paths.sort();
    paths
}

#[test]
fn up_restart_and_kill() {
    let env = TestEnv::without_hub(&[], &[("README.md", "hello\n")]);
    assert_snapshot!(env.ahub(&["kill"]), @"The daemon was not running.");
    assert_snapshot!(env.ahub(&["restart"]), @"
    exit: 2
    stderr:
    error: this repository has no hub yet
    hint: run `ahub up`
    ");

    let first = up(&env);
    assert_eq!((up(&env), running(&env)), (first, Some(first)));
    assert_eq!(env.git(&["status", "--porcelain"]), "");
    assert_eq!(env.sh("ls -ld .git/ahub/daemon | cut -c1-10"), "drwx------\n");
    assert_snapshot!(env.claude("c1").shell().ahub(&["kill"]), @"
    exit: 2
    stderr:
    error: only the person may run `ahub kill`
    hint: ask the person to run it in their own terminal
    ");

    let second = pid_in(&env.json(&["restart"])).unwrap();
    assert_ne!(second, first);
    assert_snapshot!(env.ahub(&["kill"]).to_string().replace(&second.to_string(), "[PID]"), @"Stopped the daemon (pid [PID]). Turns are still recorded.");
    assert_eq!(running(&env), None);
    eventually("no daemon is left", || processes(&env).is_empty());
}

#[test]
fn there_is_one_daemon_however_many_start_and_whatever_is_deleted() {
    let env = TestEnv::new();
    env.sh("git worktree add -q ../two; git worktree add -q ../three");
    let actors = [".", "../two", "../three"].map(|dir| env.user().in_dir(dir));
    let start_many = || {
        let mut pids: Vec<_> = all_at_once(&actors, &["--json", "up"]).iter().filter_map(pid_in).collect();
        pids.dedup();
        eventually("the others have ended", || processes(&env).len() == 1);
        assert_eq!(processes(&env), pids);
        pids[0]
    };
    let first = start_many();
    assert_eq!(start_many(), first);
    env.sh("rm -rf .git/ahub/daemon");
    let second = start_many();

    crash(&env, second);
    all_at_once(&actors, &["--json", "task", "propose", "race"]);
    eventually("one daemon is back", || running(&env).is_some_and(|pid| processes(&env) == [pid]));
    env.ahub(&["kill"]).success();
    eventually("no daemon is left", || processes(&env).is_empty());
}

#[test]
fn it_comes_back_after_a_crash_unless_it_was_told_to_stop() {
    let env = TestEnv::new();
    let claude = env.claude("c1");
    assert_eq!(processes(&env), [0; 0]);
    crash(&env, up(&env));

    // Neither a read nor an agent's shell, which may be a sandbox, starts it.
    env.ahub(&["board"]).success();
    claude.shell().ahub(&["task", "propose", "from a shell"]).success();
    assert_eq!(processes(&env), [0; 0]);

    claude.read();
    eventually("a hook has started it", || running(&env).is_some());
    crash(&env, running(&env).unwrap());
    env.sh("rm .git/ahub/daemon/socket");
    claude.read();
    eventually("a hook has started it again", || running(&env).is_some());

    env.ahub(&["kill"]).success();
    eventually("it has ended", || processes(&env).is_empty());
    claude.read();
    env.ahub(&["task", "propose", "later"]).success();
    assert_eq!(processes(&env), [0; 0]);
}

#[test]
fn it_ends_with_its_repository_and_recreates_nothing() {
    for script in ["rm -rf repo", "mv repo moved", "rm -rf repo/.git", "mv repo/.git moved"] {
        let env = TestEnv::new();
        up(&env);
        env.turn("ada", "echo 1 > file");
        env.user().in_dir("..").run("sh", &["-ec", script]).success();
        eventually(script, || processes(&env).is_empty());
        assert!(!env.path(".git").exists(), "{script}");
    }
}

#[test]
fn a_daemon_that_cannot_start_says_why_and_is_not_tried_by_every_hook() {
    let env = TestEnv::new();
    env.sh("mkdir -p .git/ahub/daemon/socket");
    let failure = env.ahub(&["up"]);
    assert_eq!(failure.code, Some(3));
    assert!(failure.stderr.starts_with("error: could not start the daemon: it could not remove "), "{failure}");

    let claude = env.claude("c1");
    (0..5).for_each(|_| drop(claude.read()));
    eventually("the attempt is over", || processes(&env).is_empty());
    assert_eq!(env.ahub(&["logs"]).success().matches("could not remove").count(), 2);
}

#[test]
fn a_newer_binary_takes_over_and_an_older_one_does_not() {
    let env = TestEnv::new();
    env.sh("cp ../bin/ahub ../old; touch -t 202001010000 ../old");
    let old = env.root.join("old");
    let run_old = |args: &[&str]| env.user().run(old.to_str().unwrap(), &[&["--json"], args].concat()).json();
    let first = pid_in(&run_old(&["up"])).unwrap();
    run_old(&["roster", "add", "ada"]);
    run_old(&["say", "@ada", "queued"]);

    env.ahub(&["task", "propose", "any write"]).success();
    eventually("the new daemon is alone", || running(&env).is_some_and(|pid| pid != first && processes(&env) == [pid]));
    let second = running(&env);
    assert_eq!(pid_in(&run_old(&["up"])), second);
    assert_eq!(env.peer("ada").json(&["inbox"])["messages"][0]["text"], "queued");
}

#[test]
fn a_frozen_daemon_stops_no_turn_and_can_be_killed() {
    let env = TestEnv::new();
    signal(up(&env), Signal::STOP);
    let turn = env.turn("ada", "echo 1 > file");
    env.ahub(&["kill"]).success();
    assert_eq!(env.git(&["show", &format!("refs/ahub/turns/{turn}:after/file")]), "1\n");
    eventually("no daemon is left", || processes(&env).is_empty());
}

#[test]
fn a_path_too_long_for_a_socket_is_no_obstacle() {
    let env = TestEnv::new();
    let long = "d".repeat(150);
    env.sh(&format!("cd ..; mv repo {long}; ln -s {long} repo"));
    up(&env);
    assert_eq!(dirtied_by(&env, || env.write("file", "1")), ["file"]);
}

#[cfg(target_os = "linux")]
#[test]
fn it_keeps_nothing_of_the_session_that_started_it() {
    let env = TestEnv::new();
    let caller = env.user().with("SOME_API_KEY", "dummy").with("GIT_DIR", env.path(".git").display());
    // This returns only once nothing holds the pipe, under any number.
    caller.run("sh", &["-ec", "ahub up 7>&1 | cat"]).success();
    let pid = running(&env).unwrap();
    let variables = env.sh(&format!("tr '\\0' '\\n' < /proc/{pid}/environ | cut -d= -f1 | sort | xargs"));
    assert_eq!(variables, "GIT_CONFIG_NOSYSTEM HOME LC_ALL MALLOC_ARENA_MAX PATH TZ\n");
    assert_eq!(
        env.sh(&format!("readlink /proc/{pid}/cwd; cut -d' ' -f5,6 /proc/{pid}/stat")),
        format!("/\n{pid} {pid}\n")
    );
}

/// Other systems report more than happened, which costs only time.
#[cfg(target_os = "linux")]
#[test]
fn only_writes_in_covered_directories_are_heard() {
    let env = TestEnv::with_files(&[(".gitignore", "build\n"), ("build/old", ""), ("src/a", "1"), ("src/deep/b", "1")]);
    up(&env);
    let dirtied = |script| dirtied_by(&env, || drop(env.sh(script)));
    assert_eq!(dirtied("grep -r 1 .; echo 1 > build/new; git commit -q --allow-empty -m next"), [""; 0]);
    assert_eq!(dirtied("echo 2 > src/deep/b; chmod +x src/a; mkdir -p new/deep"), ["new", "src/a", "src/deep/b"]);

    env.turn("ada", "mv src moved; mkdir -p src/deep; : > .gitignore");
    let everywhere = "echo 3 | tee src/deep/c moved/deep/b new/deep/d build/e";
    assert_eq!(dirtied(everywhere), ["build/e", "moved/deep/b", "new/deep/d", "src/deep/c"]);
}

#[cfg(target_os = "linux")]
#[test]
fn an_overflow_hides_nothing() {
    let env = TestEnv::with_files(&[("dir/file", "1")]);
    let pid = up(&env);
    let limit: usize = env.sh("cat /proc/sys/fs/inotify/max_queued_events").trim().parse().unwrap();
    let flood = || {
        signal(pid, Signal::STOP);
        eventually("it is frozen", || {
            env.sh(&format!("cat /proc/{pid}/task/*/stat")).lines().all(|it| it.contains(") T"))
        });
        let files = ["a", "b"].map(|name| std::fs::File::create(env.path(name)).unwrap());
        files.iter().cycle().take(limit).for_each(|file| file.set_len(0).unwrap());
        env.sh("rm -r dir; mkdir dir");
        signal(pid, Signal::CONT);
    };
    assert_eq!(dirtied_by(&env, flood), [""]);
    assert_eq!(dirtied_by(&env, || env.write("dir/file", "2")), ["dir/file"]);
}

#[test]
fn each_work_tree_is_watched_even_when_it_is_replaced() {
    let env = TestEnv::new();
    up(&env);
    let linked = env.user().in_dir("../linked");
    for round in ["1", "2"] {
        env.sh("git worktree add -q --detach ../linked");
        linked.turn("ada", "true");
        let turn = linked.turn("ada", &format!("echo {round} > README.md"));
        assert_eq!(env.git(&["show", &format!("refs/ahub/turns/{turn}:after/README.md")]).trim(), round);
        env.sh("git worktree remove --force ../linked");
    }
}

#[test]
fn snapshots_are_the_same_with_and_without_it() {
    let seeds = std::env::var("AHUB_TEST_SEEDS").map_or(2, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let mut rng = fastrand::Rng::with_seed(seed);
        let envs = [(); 2].map(|()| TestEnv::with_files(&[("a/a/a", "1\n"), ("a/b", "2\n"), ("b/b/b", "3\n")]));
        up(&envs[0]);
        for _ in 0..15 {
            let [unseen, script] = [3, 6].map(|most| random_script(&mut rng, most));
            let [watched, unwatched] = envs.each_ref().map(|env| {
                env.sh(&unseen);
                let turn = env.turn("ada", &format!("{script}; echo >> ../turns; cp ../turns ."));
                env.git(&["ls-tree", "-r", &format!("refs/ahub/turns/{turn}")])
            });
            assert_eq!(watched, unwatched, "seed {seed}:\n{unseen}\n{script}");
        }
    }
}

/// The few names make files and directories replace each other.
fn random_script(rng: &mut fastrand::Rng, most: usize) -> String {
    let commands = (0..rng.usize(..most)).map(|_| {
        let mut path =
            || (0..rng.usize(1..4)).map(|_| rng.choice(["a", "b", "c"]).unwrap()).collect::<Vec<_>>().join("/");
        let (path, other, text) = (path(), path(), rng.u8(..));
        match rng.u8(..14) {
            0..3 => format!("mkdir -p $(dirname {path}) && echo {text} > {path}"),
            3 | 4 => format!("for f in $(find a b c -type f | sort); do echo {text} >> $f; done"),
            5 => format!("rm -rf {path}; mkdir -p {path}/a && echo {text} > {path}/a/b"),
            6 => format!("rm -rf {path}"),
            7 | 8 => format!("mv {path} {other}"),
            9 => format!("mv {path} ../away && mv {other} {path}; mv ../away {other}; rm -rf ../away"),
            10 => format!("[ -f {path} ] && chmod +x {path} && ln {path} {other}"),
            11 => format!("echo {other} > $(dirname {path})/.gitignore"),
            12 => "git add -A && git commit -qm next".into(),
            _ => "git reset -q --hard HEAD~".into(),
        }
    });
    format!("set +e\n{}\ntrue", commands.collect::<Vec<_>>().join("\n"))
}

#[test]
fn up_drops_refs_that_would_fail_the_users_fetch() {
    let env = TestEnv::new();
    for text in ["1", "2", "3"] {
        env.turn("ada", &format!("echo {text} > file"));
    }
    env.sh(
        "git clone -q . ../other; cd .git/refs/ahub/turns; : > 1; echo 1234567890123456789012345678901234567890 > 2",
    );
    assert_eq!(env.json(&["up"])["dropped_snapshots"], serde_json::json!(["1", "2"]));
    env.sh("git fetch -q ../other; git gc -q");
    assert_eq!(env.git(&["for-each-ref", "--format=%(refname)", "refs/ahub"]), "refs/ahub/turns/3\n");
}

#[test]
fn logs_are_followed_past_rotation_until_the_repository_goes() {
    use std::io::{BufRead, BufReader};

    let env = TestEnv::new();
    assert_eq!(env.ahub(&["logs"]).success(), "");
    env.write(".git/ahub/ahub.log", "first \x1b[2J\n");
    let mut follower = env.user().in_dir("..").spawn(&["--project", "repo", "logs", "-f"], b"");
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_snapshot!(lines.next().unwrap(), @r"first \u{1b}[2J");
    env.sh("cd .git/ahub; echo second >> ahub.log; mv ahub.log ahub.log.old; echo third > ahub.log");
    assert_eq!([lines.next().unwrap(), lines.next().unwrap()], ["second", "third"]);
    assert_eq!(env.json(&["logs"]), serde_json::json!({"lines": ["third"]}));
    env.sh("rm -rf .git");
    assert!(follower.wait().unwrap().success());
}
