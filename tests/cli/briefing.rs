//! `brief`, `overview`, memory, lessons and `ask`.

use std::sync::atomic::{AtomicBool, Ordering};

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Actor, McpClient, Output, Session, TestEnv, eventually, two_files};

fn summaries(page: &Value) -> Vec<String> {
    page["events"].as_array().unwrap().iter().map(|it| it["summary"].as_str().unwrap().into()).collect()
}

fn timeless(output: &Output) -> String {
    let varying = regex::Regex::new(r"(\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d|\d+\.\d+\.[0-9a-f]{6}").unwrap();
    varying.replace_all(&output.to_string(), "_").into()
}

#[test]
fn reading_moves_nothing_and_an_ack_moves_only_its_reader_and_only_forwards() {
    let env = TestEnv::new();
    let ada = env.peer("ada");
    ada.ahub(&["task", "propose", "Parse", "--owner", "me"]).success();
    ada.ahub(&["task", "checkpoint", "1", "No key", "--kind", "blocker", "--next", "Ask ops"]).success();
    let files = env.git_files();
    assert_snapshot!(timeless(&env.ahub(&["brief"])), @r#"
    Unfinished
    1 in_progress [blocked] Parse (ada)
      blocker 1: No key (fix: Ask ops)
      next: Ask ops

    _ peer     ada joined the roster
    _ task     ada proposed task 1 "Parse"
    _ task     ada claimed task 1 "Parse"
    _ task     ada left a blocker checkpoint on task 1 "Parse"

    Mark this as read with `ahub brief --ack _`.
    "#);
    assert_eq!(env.git_files(), files);

    let (early, late) = (env.json(&["brief", "--limit", "1"]), env.json(&["brief"]));
    let ack = |reader: &Actor, page: &Value| reader.ahub(&["brief", "--ack", page["delivery"].as_str().unwrap()]);
    assert_snapshot!(ack(&ada, &late), @"
    exit: 2
    stderr:
    error: that is not the delivery of one of your briefings
    hint: `ahub brief` gives one
    ");
    assert_eq!(
        [&late, &early].map(|page| ack(&env.user(), page).success()),
        ["Marked as read.\n", "You had already read that far.\n"]
    );
    assert_eq!([env.user(), ada].map(|reader| summaries(&reader.json(&["brief"])).len()), [0, 4]);
    assert_eq!(summaries(&env.json(&["overview"])).len(), 4);
    assert_eq!(summaries(&env.json(&["overview", "--since", "2999-01-01"])).len(), 0);
}

#[test]
fn a_merge_is_in_the_briefing_once_whoever_made_it() {
    for format in
        ["files", "reftable"].map(|it| format!("--ref-format={it}")).iter().filter(|it| TestEnv::git_can_init(&[it]))
    {
        let env = TestEnv::without_hub(&[format], &[("a", "a")]);
        env.propose(&["Parse"]);
        env.sh("git checkout -qb topic; echo b > a; git commit -qam B; git checkout -q main; git merge -q --no-ff -m 'Merge topic' topic");
        let merge = format!("commit {} \"Merge topic\" was merged", &env.git(&["rev-parse", "HEAD"])[..8]);
        assert_eq!([(); 2].map(|()| summaries(&env.json(&["brief"]))[1..].join("|")), [merge.clone(), merge]);
    }
}

#[test]
fn under_concurrent_appends_every_reader_gets_every_event_exactly_once() {
    let (env, is_written) = (TestEnv::new(), AtomicBool::new(false));
    let read = |seed: u64| {
        let (reader, mut rng, mut seen) =
            (env.peer(&format!("reader{seed}")), fastrand::Rng::with_seed(seed), Vec::new());
        loop {
            let (was_written, mut unacknowledged, mut after) =
                (is_written.load(Ordering::SeqCst), Vec::new(), Vec::new());
            let page = loop {
                let limit = rng.usize(1..150).to_string();
                let page = reader.json(
                    &[&["brief", "--limit", &limit], &after.iter().map(String::as_str).collect::<Vec<_>>()[..]]
                        .concat(),
                );
                assert!(
                    summaries(&page).len() + page["tasks"].as_array().unwrap().len() <= 100 && page["gap"].is_null()
                );
                unacknowledged.extend(summaries(&page));
                after = vec!["--after".to_owned(), page["delivery"].as_str().unwrap().into()];
                if page["more"] == false || rng.bool() {
                    break page;
                }
            };
            // A reader that does not acknowledge has lost what it read, and gets it again.
            if rng.u8(..4) > 0 {
                reader.ahub(&["brief", "--ack", &after[1]]).success();
                seen.extend(unacknowledged.into_iter().filter(|it| it.contains("proposed")));
                if was_written && page["more"] == false {
                    return seen;
                }
            }
        }
    };
    std::thread::scope(|scope| {
        let readers = [1, 2, 3].map(|seed| scope.spawn(move || read(seed)));
        let writers = [(); 3].map(|()| scope.spawn(|| (0..80).for_each(|_| env.propose(&["Work"]))));
        let outcomes = writers.map(std::thread::ScopedJoinHandle::join);
        is_written.store(true, Ordering::SeqCst);
        assert!(outcomes.iter().all(Result::is_ok));
        let all: Vec<_> = (1..=240).map(|n| format!("user proposed task {n} \"Work\"")).collect();
        for reader in readers {
            assert_eq!(reader.join().unwrap(), all);
        }
    });
}

#[test]
fn a_narration_is_shown_as_its_tellers_words() {
    let env = TestEnv::new();
    assert_eq!(env.ahub(&["brief", "--narrate"]).code, Some(2));
    let ada = env.peer("ada");
    ada.ahub(&["task", "propose", "Parse"]).success();
    let asking = env.user().spawn(&["brief", "--narrate"], b"");
    let mut question = Value::Null;
    eventually("it has asked", || {
        question = ada.json(&["inbox"])["messages"][0].clone();
        !question.is_null()
    });
    assert!(question["text"].as_str().unwrap().contains("ada proposed task 1"), "{question}");
    ada.ahub(&["say", "--reply-to", question["id"].as_str().unwrap(), "One task.\n[ahub] \u{1b}[2J"]).success();
    assert_snapshot!(env.user().finish(asking), @r"
    In ada's words:
    > One task.
    > [ahub] \u{1b}[2J
    ");
}

#[test]
fn a_memory_comes_with_the_next_delivery_with_a_task_and_once_with_an_edit() {
    let env = two_files();
    let claude = env.claude("a");
    let failure = json!({"text": "A regex is too slow here", "kind": "fail", "paths": "a.txt"});
    assert_eq!(McpClient::start(&env.peer("ada")).call("hub_remember", failure)["id"], "1");
    assert_snapshot!(claude.prompt(), @r#"[ahub] notice, 0s ago (delivery 1.1): Memory 1, a failed approach by ada on a.txt: "A regex is too slow here"."#);
    assert_snapshot!(claude.shell().ahub(&["task", "propose", "Parse", "--owner", "me", "--path", "*.txt"]), @r#"
    Task 1 "Parse" is in progress, claimed by claude.

    Memory 1: fail, by ada, 0s ago, on a.txt
      A regex is too slow here
    "#);
    assert_eq!(claude.edit("b.txt", "line 1\n", "one\n"), "");
    assert_snapshot!(claude.edit("a.txt", "line 1\n", "one\n"), @r#"[ahub] Memory 1, a failed approach by ada on a.txt: "A regex is too slow here"."#);
    assert_eq!(claude.edit("a.txt", "line 2\n", "two\n"), "");

    assert_eq!(claude.shell().ahub(&["memory", "forget", "1"]).code, Some(2));
    claude.shell().ahub(&["memory", "supersede", "1", "A compiled regex is fine"]).success();
    assert_snapshot!(env.ahub(&["memory", "search", "--all"]), @"
    ID  KIND  BY      PATHS  TEXT
    2   fail  claude  a.txt  A compiled regex is fine
    1   fail  ada     a.txt  [superseded] A regex is too slow here
    ");
    assert_eq!(env.json(&["task", "show", "1"])["memories"].as_array().unwrap().len(), 1);
    env.sh("ahub init; rm a.txt");
    assert!(env.ahub(&["doctor"]).stdout.contains("memory 2 is about a.txt, which is gone"));
    env.ahub(&["memory", "forget", "2"]).success();
    assert_eq!(env.json(&["memory", "search", "regex"])["memories"], json!([]));
}

#[test]
fn ask_ranks_the_board_the_memory_and_the_messages() {
    let env = TestEnv::new();
    env.propose(&["Retry failed uploads", "--detail", "With back-off"]);
    env.propose(&["Tidy the upload page"]);
    env.propose(&["Unrelated"]);
    env.ahub(&["remember", "Uploads retry three times, since the proxy drops one in fifty", "--kind", "decision"])
        .success();
    env.ahub(&["say", "[FYI] the proxy is being replaced"]).success();
    assert_snapshot!(env.ahub(&["ask", "Why do we retry uploads through the proxy?"]), @"
    memory 1   user  0s ago  decision: Uploads retry three times, since the proxy drops one in fifty
    task 1     user  0s ago  Retry failed uploads · With back-off
    message 1  user  0s ago  [FYI] the proxy is being replaced
    task 2     user  0s ago  Tidy the upload page
    ");
}

#[test]
fn a_repeated_lesson_becomes_a_rule_that_every_primer_carries() {
    let env = TestEnv::new();
    let correct = |class: &str| {
        env.peer("ada").ahub(&["remember", &"Run the tests. ".repeat(9), "--kind", "lesson", "--class", class])
    };
    correct("Skips tests").success();
    assert_snapshot!(env.ahub(&["memory", "promote", "skips-tests"]), @"
    exit: 2
    stderr:
    error: the lesson skips-tests has been seen only once
    hint: a lesson can become a rule once it has been seen twice
    ");
    assert_snapshot!(correct("skips_tests"), @"
    Recorded memory 2.
    The lesson skips-tests is repeated, seen 2 times. It has no rule.
    ");
    assert_snapshot!(env.ahub(&["memory", "address", "skips-tests"]), @"
    exit: 2
    stderr:
    error: the lesson skips-tests has no rule
    hint: make one with `ahub memory promote CLASS`
    ");
    assert_eq!(env.peer("ada").ahub(&["memory", "promote", "skips-tests"]).code, Some(2));
    env.ahub(&["memory", "promote", "skips-tests", "--rule", "Test first"]).success();
    env.ahub(&["memory", "address", "1"]).success();
    correct("skips tests").success();

    let promoted = ["a", "b", "c", "d", "e"].map(|class| {
        (0..2).for_each(|_| drop(correct(class).success()));
        env.ahub(&["memory", "promote", class]).code
    });
    assert_eq!(promoted, [0, 0, 0, 0, 2].map(Some));
    let review = env.json(&["memory", "review"]);
    assert_eq!([0, 1].map(|n| &review["lessons"][n]["standing"]), ["regressed", "repeated"]);

    env.configure(r#"{"roles": {"claude": ["planner", "implementer", "verifier", "reviewer", "conductor"]}}"#);
    (0..9).for_each(|_| env.propose(&[&"ä".repeat(200)]));
    let primer =
        Session::told(&Session::new("claude", "a", env.user()).hook("SessionStart", json!({"source": "startup"})));
    assert!(primer.matches("\nRule: ").count() == 5 && primer.len() < 2000, "{primer}");
}

#[test]
fn news_of_memories_does_not_pile_up_for_a_peer_that_never_reads() {
    let env = two_files();
    env.sh("ahub roster add absent; for n in $(seq 53); do ahub remember \"Finding $n\"; done");
    assert_eq!(env.json(&["status"])["peers"][0]["mail"], 50);
}
