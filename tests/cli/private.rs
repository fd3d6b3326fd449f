use insta::assert_snapshot;
use serde_json::json;

use crate::support::chat::{Server, calls, says};
use crate::support::{McpClient, TestEnv, eventually, numbered};

/// It does not match the patterns, so only being said of a private task protects it.
const NAME: &str = "Zebulon";
/// It matches them.
const NUMBER: &str = "987-65-4321";

fn guarded() -> TestEnv {
    let env = TestEnv::with_files(&[("a.txt", &numbered(9)), ("b.txt", &numbered(9))]).with_git_hooks();
    env.configure(r#"{"signals": {"pii_patterns": ["\\d{3}-\\d{2}-\\d{4}"]}}"#);
    env.ahub(&["roster", "add", "local"]).success();
    env
}

fn with_private_task() -> TestEnv {
    let env = guarded();
    env.propose(&[&format!("Correct the record of {NAME}"), "--detail", NUMBER, "--path", &format!("{NAME}.csv")]);
    env
}

#[track_caller]
fn assert_public(what: &str, text: &str) {
    assert!(!text.contains(NAME) && !text.contains(NUMBER), "{what} holds private text:\n{text}");
}

/// Searches every object of both repositories, every file of ahub's but the private ones, and every listing.
#[track_caller]
fn assert_nothing_leaked(env: &TestEnv) {
    for git_dir in [".git", ".git/ahub"] {
        assert_public(git_dir, &env.git(&["--git-dir", git_dir, "cat-file", "--batch-all-objects", "--batch"]));
    }
    // The snapshot cache has to know which files to leave out, so it holds their names.
    let kept = "( -path */private/* -o -path */trees/*/private -o -path */trees/*/snapshots ) -perm 600";
    let search = format!(".git/ahub -type f ! ( {kept} ) -exec grep -la -e {NAME} -e {NUMBER} {{}} +");
    let exposed = env.user().run("find", &search.split(' ').collect::<Vec<_>>()).stdout;
    assert_eq!(exposed, "");
    assert_public("the journal", &env.sh("cat .git/ahub/journal"));
    let listings = "status; board --all; turns; turns show 1; queue list --all; logs; deliverables; conflicts; problems; \
                    export; brief; report; watch local --no-follow; \
                    review brief 1; task diff 1; route explain 1; --as local task show 1; --as ada task show 1";
    for args in listings.split("; ").map(|line| line.split(' ').collect::<Vec<_>>()) {
        for format in [&[][..], &["--json"]] {
            assert_public(args[0], &env.ahub(&[format, &args].concat()).to_string());
        }
    }
}

#[test]
fn from_proposal_to_approval_only_the_persons_task_show_prints_what_it_says() {
    let (env, about) = (with_private_task(), |what: &str| format!("{what} for {NAME}"));
    let (claude, local) = (env.claude("c"), env.peer("local"));
    let mut heard = claude.prompt();
    let mut step = |actor: &crate::support::Actor, args: &[&str]| heard += &actor.ahub(args).success();
    step(&local, &["task", "accept", "1", "--symbol", &about("plan")]);
    step(&local, &["task", "checkpoint", "1", &about("started"), "--next", &about("more")]);
    env.turn("local", &format!("echo {NAME} >> a.txt; echo {NAME} > notes.txt"));
    step(&local, &["task", "done", "1", "--summary", &about("done"), "--path", &format!("{NAME}.txt")]);
    step(&env.user(), &["review", "1", "changes_requested", &about("redo"), "--unmet", &about("the date")]);
    step(&local, &["task", "done", "1", "--summary", &about("done again")]);
    step(&env.user(), &["review", "1", "approved"]);
    step(&local, &["inbox"]);
    step(&env.user(), &["inbox"]);
    heard += &claude.edit("a.txt", "line 1\n", "one\n");
    heard += &claude.edit("b.txt", "line 1\n", "one\n");
    heard += &claude.stop().to_string();
    heard += &McpClient::start(&claude.shell()).call("hub_task_show", json!({"id": 1})).to_string();
    env.turn("ada", "echo more >> b.txt");

    assert_public("a reply", &heard);
    assert_nothing_leaked(&env);
    assert_snapshot!(format!("{}{}", env.ahub(&["board", "--all"]), env.ahub(&["turns"])), @"
    ID  STATE     OWNER  CLASS      TITLE
    1   approved  local  implement  [pii]
    TURN  PEER    TASK  STATE      STARTED  FILES
    3     ada     -     completed  0s ago   b.txt
    2     local   1     completed  0s ago   [private] 2 private files
    1     claude  -     completed  0s ago   b.txt, 1 private file
    ");
    assert_snapshot!(env.ahub(&["task", "show", "1"]), @"
    Task 1: Correct the record of Zebulon
    state        approved
    class        implement
    private      for the peer named local; only the person can read it
    owner        local (generation 1, revision 8)
    reviewer     user
    proposed     by user, 0s ago
    branch       main
    worktree     [ROOT]/repo

    Detail
      987-65-4321

    Checkpoints
      1. progress by local, 0s ago
         [pii]

    Next
      [pii]

    Summary
      [pii]

    Review
      approved

    Private paths, by user, 0s ago
      Zebulon.csv

    Private plan, by local, 0s ago
      plan for Zebulon

    Private checkpoint, by local, 0s ago
      started for Zebulon

    Private next, by local, 0s ago
      more for Zebulon

    Private summary, by local, 0s ago
      done for Zebulon

    Private paths, by local, 0s ago
      Zebulon.txt

    Private review, by user, 0s ago
      redo for Zebulon

    Private review, by user, 0s ago
      the date for Zebulon

    Private summary, by local, 0s ago
      done again for Zebulon
    ");
    assert_eq!(env.sh("stat -c %a .git/ahub/private/* 2>/dev/null || stat -f %Lp .git/ahub/private/*"), "600\n");
}

#[test]
fn only_local_is_given_it_and_only_the_person_reviews_it() {
    let env = guarded();
    env.configure(
        r#"{"signals.pii_patterns": "\\d{3}-\\d{2}-\\d{4}", "roles": {"claude": ["implementer", "reviewer"]}}"#,
    );
    let claude = env.claude("c").shell();
    env.propose(&[NUMBER]);
    assert_eq!(env.standing("1"), "proposed -");
    assert_eq!(claude.json(&["board", "--ready"])["tasks"], json!([]));
    let code = |output: crate::support::Output| output.stderr.lines().next().unwrap_or_default().to_owned();
    let mut refusals = vec![
        code(claude.ahub(&["task", "next"])),
        code(claude.ahub(&["task", "accept", "1"])),
        code(env.ahub(&["task", "assign", "1", "claude"])),
        code(env.ahub(&["task", "propose", NUMBER, "--owner", "claude"])),
    ];

    env.peer("local").ahub(&["say", "@user", "here"]).success();
    assert_eq!(env.standing("1"), "proposed local");
    env.peer("local").complete("1");
    assert_eq!(env.json(&["task", "show", "1"])["reviewer"], "user");
    refusals.push(code(claude.ahub(&["review", "1", "approved"])));
    refusals.push(code(env.ahub(&["task", "assign", "1", "claude", "--role", "reviewer"])));
    assert_snapshot!(refusals.join("\n"), @"
    error: no task is ready to be claimed
    error: task 1 is private, so only the peer named local may work on it and only the person may review it
    error: task 1 is private, so only the peer named local may work on it and only the person may review it
    error: task 2 is private, so only the peer named local may work on it and only the person may review it
    error: task 1 is private, so only the peer named local may work on it and only the person may review it
    error: task 1 is private, so only the peer named local may work on it and only the person may review it
    ");
}

#[test]
fn what_could_tell_of_it_is_refused_or_made_private_too() {
    let (env, title) = (with_private_task(), format!("Write to {NAME}"));
    assert_snapshot!(env.ahub(&["say", "@local", NUMBER]), @"
    exit: 2
    stderr:
    error: the message matches signals.pii_patterns
    hint: leave that part out, or put it in a task, which keeps it private
    ");
    env.ahub(&["backlog", "split", "1", &title]).success();
    env.peer("local").ahub(&["task", "accept", "2"]).success();
    assert_snapshot!(env.peer("local").ahub(&["say", "@user", NAME]), @"
    exit: 2
    stderr:
    error: the message could tell of the private task that you hold
    hint: put it in a checkpoint, which only the person can read
    ");
    assert_eq!(env.peer("local").json(&["task", "propose", &title])["private"], true);
    env.ahub(&["task", "cancel", "3", "--reason", NAME]).success();
    env.peer("local").ahub(&["task", "decline", "2", "--reason", NAME]).success();
    assert_eq!(env.json(&["task", "show", "2"])["title"], title);
    assert_nothing_leaked(&env);
}

#[test]
fn a_public_task_keeps_only_its_matching_words_and_output_lines_out_of_the_log() {
    let env = guarded();
    let check = format!("echo 1 failed; echo {NAME} $(echo 987)-65-4321; false");
    env.ahub(&["settings", "set", "checks.implement", &check]).success();
    env.propose(&["Fix"]);
    env.peer("ada").ahub(&["task", "accept", "1"]).success();
    assert_snapshot!(env.peer("ada").ahub(&["task", "done", "1", "--summary", &format!("{NAME} is {NUMBER}")]), @r#"
    exit: 1
    Task 1 "Fix" is in progress, claimed by ada.
    The check failed (exit code 1).
      1 failed
      [pii]
    "#);
    assert_nothing_leaked(&env);
    assert!(env.ahub(&["task", "show", "1"]).success().contains(&format!("{NAME} is {NUMBER}")));
}

#[test]
fn files_whose_names_match_are_counted_and_never_named_even_with_broken_settings() {
    let (env, file) = (guarded(), format!("records/{NUMBER}/notes.txt"));
    env.propose(&["Tidy", "--owner", "local", "--path", "records"]);
    env.write(&file, "one\n");
    let claude = env.claude("c");
    let mut heard = claude.prompt();
    heard += &claude.edit(&file, "one\n", "two\n");
    heard += &claude.edit(&file, "two\n", "three\n");
    let settings = env.read(".agenthub/config.local.json");
    env.configure("{ broken");
    heard += &claude.sh(&format!("echo new > {NUMBER}.txt; echo more >> b.txt"));
    heard += &claude.stop().to_string();
    env.configure(&settings);

    assert_public("a hook's reply", &heard);
    assert_nothing_leaked(&env);
    assert_snapshot!(env.ahub(&["turns"]), @"
    TURN  PEER    TASK  STATE      STARTED  FILES
    1     claude  -     completed  0s ago   b.txt, 2 private files
    ");
    env.ahub(&["undo", "1", "--yes"]).success();
    assert_eq!((env.read("b.txt"), env.read(&file)), (numbered(9), "three\n".into()));
}

#[test]
fn a_turn_that_overlaps_private_work_stores_none_of_it_and_can_still_be_undone() {
    let env = with_private_task();
    env.peer("local").ahub(&["task", "accept", "1"]).success();
    let script = format!("echo {NAME} >> a.txt; touch ~/written; until test -e ~/go; do sleep 0.02; done");
    let private_turn = env.user().spawn(&["run", "--as", "local", "--", "sh", "-c", &script], b"");
    eventually("it has written", || env.root.join("home/written").exists());

    let claude = env.claude("c");
    claude.prompt();
    claude.edit("a.txt", "line 1\n", "one\n");
    claude.edit("b.txt", "line 1\n", "one\n");
    claude.stop();
    env.sh("touch ~/go");
    assert_public("the run's report", &env.user().finish(private_turn).to_string());
    assert_nothing_leaked(&env);
    env.ahub(&["undo", "2", "--yes"]).success();
    assert_eq!(env.read("b.txt"), numbered(9));
    assert_snapshot!(env.ahub(&["undo", "1"]), @"
    exit: 2
    stderr:
    error: turn 1 cannot be undone, because its snapshot is private
    hint: `ahub turns show 1` shows what is still known of it
    ");
}

#[test]
fn a_file_is_covered_again_once_it_is_committed() {
    let env = with_private_task();
    env.peer("local").ahub(&["task", "accept", "1"]).success();
    env.turn("local", "echo private >> a.txt");
    let files = |turn: String| env.json(&["turns", "show", &turn])["files"].as_array().unwrap().len();
    assert_eq!(files(env.turn("ada", "echo public >> a.txt")), 0);
    env.commit_all();
    assert_eq!(files(env.turn("ada", "echo public >> a.txt")), 1);
}

/// ahub's own worker, which is ended with this.
struct Worker<'a>(&'a TestEnv);

impl<'a> Worker<'a> {
    fn start(env: &'a TestEnv, endpoints: &serde_json::Value) -> Self {
        env.ahub(&["settings", "set", "task_sweep.desktop", "false"]).success();
        env.ahub(&["settings", "set", "local.endpoints", &endpoints.to_string()]).success();
        env.ahub(&["settings", "trust"]).success();
        env.ahub(&["local"]).success();
        Self(env)
    }

    #[track_caller]
    fn await_turn(&self, number: &str, state: &str) {
        eventually(&format!("turn {number} is {state}"), || {
            self.0.json(&["turns"])["turns"]
                .as_array()
                .unwrap()
                .iter()
                .any(|it| it["id"] == number && it["state"] == state)
        });
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        let _ = self.0.ahub(&["kill"]);
    }
}

#[test]
fn only_the_persons_task_show_prints_what_the_local_worker_asks_says_or_fails_with() {
    let (env, edit) = (with_private_task(), json!({"path": format!("{NAME}.csv"), "new": NUMBER}));
    let server = Server::new([
        calls("hub_task_accept", r#"{"id": "1"}"#),
        calls("edit", &edit.to_string()),
        says(&format!("{NAME} is filed")),
        ("400 No".into(), json!({"error": {"message": format!("cannot parse {NAME}")}})),
    ]);
    let worker = Worker::start(&env, &json!([{"url": server.url, "private": true}]));
    let (request, shown) = (env.request(), || env.ahub(&["task", "show", "1"]).success());
    assert!(env.ahub(&["problems"]).stdout.contains("It is for private work: `ahub task show 1` shows it."));
    assert!(shown().contains(&format!("  +{NUMBER}")), "{}", shown());
    assert_nothing_leaked(&env);
    env.ahub(&["permit", &request, "allow"]).success();
    worker.await_turn("1", "completed");
    env.ahub(&["say", "@local", "And now?"]).success();
    worker.await_turn("2", "failed");

    assert_eq!(env.read(&format!("{NAME}.csv")), NUMBER);
    assert!(shown().contains(&format!("{NAME} is filed")) && shown().contains(&format!("cannot parse {NAME}")));
    assert_snapshot!(env.json(&["inbox"])["messages"][0]["text"], @r#""local read your message 2, and its turn failed: `ahub task show 1`.""#);
    assert_nothing_leaked(&env);
    drop(worker);
    assert_nothing_leaked(&env);
    assert_eq!(env.sh("ls .git/ahub/private | sed 's/@.*[.]/./'"), "1.json\n");
}

#[test]
fn a_restart_keeps_the_local_workers_conversation_and_private_turns_stay_out_of_public_ones() {
    let (env, open) = (guarded(), Server::new(["Noted", "An apple", "Nothing"].map(says)));
    let closed = Server::new([says(&format!("{NAME} is seen to")), says("As I said")]);
    let worker = Worker::start(&env, &json!([open.url, {"url": closed.url, "private": true}]));
    let restart_and_ask = |text: &str, turn: &str| {
        env.ahub(&["restart"]).success();
        env.ahub(&["say", "@local", text]).success();
        worker.await_turn(turn, "completed");
    };
    restart_and_ask("Remember the apple", "1");
    restart_and_ask("What was it?", "2");
    assert!(open.bodies()[1].to_string().contains("Remember the apple"));

    env.ahub(&["task", "propose", "implement", &format!("See to {NAME}"), "--detail", NUMBER]).success();
    worker.await_turn("3", "completed");
    restart_and_ask("Is it done?", "4");
    assert!(closed.bodies()[1].to_string().contains("is seen to"));
    assert_nothing_leaked(&env);

    env.ahub(&["pause", "local"]).success();
    env.ahub(&["task", "cancel", "1", "--reason", "not needed"]).success();
    env.ahub(&["restart"]).success();
    env.ahub(&["resume", "local"]).success();
    env.ahub(&["say", "@local", "What do you recall?"]).success();
    eventually("it is asked", || open.bodies().len() >= 3);
    assert_public("the open endpoint", &json!(open.bodies()).to_string());
}

#[test]
fn a_worker_with_no_private_endpoint_hands_back_a_private_task_that_names_it() {
    let (env, open) = (guarded(), Server::new([says("Still here")]));
    let worker = Worker::start(&env, &json!([open.url]));
    env.ahub(&["task", "propose", "implement", NAME, "--detail", NUMBER, "--owner", "local"]).success();
    eventually("it is handed back", || env.standing("1") == "proposed -");
    assert_snapshot!(env.json(&["inbox"])["messages"][0]["text"], @r#""Task 1 is private, and none of local.endpoints is, so local has handed it back. Mark one private, then run `ahub restart`.""#);
    env.ahub(&["say", "@local", "Are you there?"]).success();
    worker.await_turn("1", "completed");
    assert_public("the open endpoint", &json!(open.bodies()).to_string());
    assert_nothing_leaked(&env);
}
