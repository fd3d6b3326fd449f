//! Reaching remotes, and remotes that misbehave.

use insta::assert_snapshot;
use serde_json::Value;

use crate::support::live::Live;
use crate::support::{TestEnv, eventually};

fn synced() -> TestEnv {
    let env = TestEnv::with_remote();
    env.propose(&["Parse"]);
    env.user().sync();
    env
}

fn script(env: &TestEnv, path: &str, body: &str) {
    env.write(path, format!("#!/bin/sh\n{body}\n"));
    env.sh(&format!("chmod +x {path}"));
}

#[test]
fn it_reaches_what_only_the_repositorys_own_settings_lead_to() {
    let env = TestEnv::with_remote();
    script(&env, "../ssh", r#"for last; do :; done; exec sh -c "$last""#);
    let root = env.root.display();
    env.sh(&format!(
        "git remote set-url origin /nowhere; git config remote.origin.pushurl short:remote.git
         git config url.ssh://host{root}/.insteadOf short:; git config core.sshCommand ../ssh; git config ssh.variant simple"
    ));
    env.propose(&["Parse"]);
    assert_eq!(env.user().in_dir(".git/hooks").sync()["pushed"], 1);
    assert_snapshot!(env.ahub(&["sync", "orign"]), @"
    exit: 2
    stderr:
    error: this repository has no remote named orign
    hint: nothing here is lost; add it with `git remote add`, or name another: `ahub sync REMOTE`
    ");
    assert_eq!(env.json(&["status"])["sync"]["remote"], "origin");
}

#[test]
fn it_works_with_sha256_reftable_and_a_url_for_a_name() {
    for format in
        ["--object-format=sha256", "--ref-format=reftable"].into_iter().filter(|it| TestEnv::git_can_init(&[it]))
    {
        let env = TestEnv::without_hub(&[format], &[("a.txt", "a\n")]);
        env.sh("git clone -q --bare . ../remote.git; git config --global push.gpgSign true");
        env.propose(&["Parse"]);
        env.user().does("sync ../remote.git");
        assert_eq!(env.user().in_dir(".git").json(&["sync"])["pushed"], 0);
        assert_eq!(env.clone_as("laptop").sync()["fetched"], 1);
    }
}

#[test]
fn a_remote_that_refuses_the_ref_is_named_as_the_cause() {
    let env = TestEnv::with_remote();
    script(&env, "../remote.git/hooks/update", "echo only one branch may be pushed; exit 1");
    env.user().acting_as("ada").does("task propose Parse --owner me");
    let refused = env.ahub(&["sync", "origin"]);
    assert_eq!(refused.code, Some(3));
    assert!(
        refused.stderr.contains("would not take refs/ahub/log: remote: only one branch may be pushed"),
        "{refused}"
    );
    let status = env.json(&["status"])["sync"].take();
    assert_eq!((&status["unsynced"], &status["synced"]), (&3.into(), &Value::Null));
    assert!(env.ahub(&["status"]).success().contains("Unsynced: 3 events; the remote would not take"));
    assert_eq!(env.json(&["task", "show", "1"])["provisional"], true);
    assert_eq!(env.ahub(&["sync"]).code, Some(3));
    assert!(env.ahub(&["problems"]).stdout.contains("Sync with origin keeps failing"));
    env.user().does("sync --off");
    assert_eq!(env.json(&["status"])["sync"], Value::Null);
}

#[test]
fn lost_history_is_reported_and_given_back_on_request() {
    for loss in ["update-ref -d refs/ahub/log", "update-ref refs/ahub/log refs/ahub/log~"] {
        let env = synced();
        let laptop = env.clone_as("laptop");
        laptop.sync();
        env.remote_git(&loss.split(' ').collect::<Vec<_>>());
        let refused = env.ahub(&["sync"]);
        assert!(refused.stderr.contains("has lost history") && refused.stderr.contains("--rejoin"), "{refused}");
        assert_eq!(env.json(&["sync", "--rejoin"])["pushed"], 1);
        laptop.does("task propose Print");
        assert_eq!(laptop.sync()["pushed"], 1);
    }
}

#[test]
fn a_malformed_or_newer_log_is_refused_and_local_state_is_kept() {
    let at = r#""at":"2027-01-01T00:00:00Z""#;
    let cases = [
        ("{broken".into(), "malformed"),
        (format!(r#"{{"id":"1","by":"a@far","seq":2,{at},"peer":{{"kind":"added","peer":"a@far"}}}}"#), "malformed"),
        (
            format!("{{\"id\":\"1\",\"by\":\"a@far\",\"seq\":1,{at},\"novel\":1}}\n\nAhub-Checkpoint: yes"),
            "newer_format",
        ),
        ("format".into(), "newer_format"),
    ];
    for (line, code) in cases {
        let env = synced();
        let tree = if line == "format" {
            env.sh(r"cd ../remote.git; printf '100644 blob %s\tformat\n' $(echo 2 | git hash-object -w --stdin) | git mktree")
        } else {
            "refs/ahub/log^{tree}".into()
        };
        env.forge(tree.trim(), &format!("subject\n\n{line}"));
        env.propose(&["Unsent"]);
        for clone in [env.user(), env.clone_as("laptop")] {
            let before = clone.stored_tasks();
            let refused = clone.ahub(&["--json", "sync", "origin"]);
            assert!(refused.stderr.contains(&format!(r#""code":"{code}""#)), "{line}: {refused}");
            assert_eq!(clone.stored_tasks(), before);
        }
    }
}

#[test]
fn the_daemon_syncs_after_a_write_and_outlasts_a_remote_that_hangs() {
    let env = Live::new();
    env.sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git");
    env.user().sync();
    let sync = || env.json(&["status"])["sync"].take();
    env.propose(&["Parse"]);
    eventually("it is pushed", || sync()["unsynced"] == 0);

    // It ends with the directory, should the test fail.
    script(&env, "../remote.git/hooks/pre-receive", "while [ -e hang ]; do sleep 0.05; done");
    env.write("../remote.git/hang", "");
    env.configure(r#"{"sync.timeout_s": 1}"#);
    (0..50).for_each(|_| env.propose(&["More"]));
    eventually("it has timed out", || sync()["problem"] == "the remote did not answer within 1 s");
    env.crash_daemon();
    assert_eq!((env.user().stored_tasks().len(), &sync()["unsynced"]), (51, &50.into()));
    env.configure("{}");
    env.sh("rm ../remote.git/hang");
    env.user().does("up");
    eventually("it is pushed", || sync()["unsynced"] == 0 && sync()["problem"].is_null());
}

#[test]
fn only_the_person_chooses_the_remote_and_its_password_is_never_shown() {
    let env = synced();
    assert_eq!(env.peer("ada").ahub(&["sync", "../elsewhere.git"]).code, Some(2));
    env.peer("ada").does("sync");
    env.sh("git config protocol.https.allow never");
    let shown =
        env.ahub(&["sync", "https://me:hunter2@example.invalid/hub.git"]).to_string() + &env.user().does("status");
    assert!(shown.contains("https://example.invalid/hub.git") && !shown.contains("hunter2"), "{shown}");
}
