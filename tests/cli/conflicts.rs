use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Actor, TestEnv, eventually, numbered, replace};

fn two_worktrees(files: &[(&str, &str)]) -> (TestEnv, Actor, Actor) {
    let env = TestEnv::with_files(files);
    let (api, ui) = (env.add_worktree("api"), env.add_worktree("ui"));
    (env, api, ui)
}

#[test]
fn real_conflicts_are_told_apart_from_overlaps_and_nothing_is_written() {
    let (env, api, ui) = two_worktrees(&[("a.txt", &numbered(9)), ("b.txt", &numbered(9))]);
    assert_snapshot!(env.ahub(&["conflicts"]), @"No conflicts among 3 work trees.");
    api.turn("ada", &format!("{}echo end >> b.txt; git commit -qam api", replace("a.txt", "line 5", "five")));
    ui.turn("bob", &format!("(echo top; cat a.txt) > t; mv t a.txt; {}", replace("a.txt", "line 5", "5")));
    ui.turn("eve", &format!("{}{}", replace("a.txt", "line 9", "nine"), replace("b.txt", "line 1", "one")));
    let untouched = env.git_files();
    assert_snapshot!(env.ahub(&["conflicts"]), @"
    exit: 1
    conflict a.txt (content)
      ada  in work tree api (branch api)  line 5
      bob  in work tree ui (branch ui)    line 6
    overlap b.txt: changed in work tree api and work tree ui, and would merge
    1 conflict among 3 work trees.
    ");
    assert_snapshot!(ui.ahub(&["conflicts", "--json"]), @r#"
    exit: 1
    {"worktrees":["ui",".","api"],"idle":[],"conflicts":[{"path":"a.txt","kind":"content","peers":["bob","ada"],"lines":[[6,6]],"sides":[{"worktree":"ui","branch":"ui","peers":["bob"],"path":"a.txt","lines":[[6,6]]},{"worktree":"api","branch":"api","peers":["ada"],"path":"a.txt","lines":[[5,5]]}]}],"overlaps":[{"path":"b.txt","worktrees":["ui","api"]}],"skipped":[]}
    "#);
    assert_eq!(env.git_files(), untouched);
}

#[test]
fn every_kind_of_conflict_is_named() {
    let text = |name: &str| numbered(9).replace("line", name);
    let names = ["moved", "gone", "twice", "lost", "old/one", "script", "link"];
    let texts = names.map(text);
    let files: Vec<_> = names.into_iter().zip(texts.iter().map(String::as_str)).chain([("bin", "\0a")]).collect();
    let (env, api, ui) = two_worktrees(&files);
    api.sh(r"mv moved there; echo a >> there; rm gone; mv twice t1; mv lost found; mv old new; echo a > added; echo a > place
        printf '\0b' > bin; chmod +x script; rm link; ln -s script link");
    ui.sh(r"echo b >> moved; echo b >> gone; mv twice t2; rm lost; echo b > old/two; echo b > added; mkdir place; echo b > place/in
        printf '\0c' > bin; echo b >> script; echo b >> link");
    assert_snapshot!(env.ahub(&["conflicts"]), @"
    exit: 1
    conflict added (add/add)
      user  in work tree api (branch api)  line 1
      user  in work tree ui (branch ui)    line 1
    conflict bin (binary)
      user  in work tree api (branch api)
      user  in work tree ui (branch ui)
    conflict found (rename/delete)
      user  in work tree api (branch api)
      user  in work tree ui (branch ui)    as lost
    conflict gone (modify/delete)
      user  in work tree api (branch api)
      user  in work tree ui (branch ui)
    conflict link (mode)
      user  in work tree api (branch api)
      user  in work tree ui (branch ui)
    conflict new/two (directory rename)
      user  in work tree api (branch api)  as old
      user  in work tree ui (branch ui)    as old/two
    conflict place (file/directory)
      user  in work tree api (branch api)
      user  in work tree ui (branch ui)
    conflict t1 (rename/rename)
      user  in work tree api (branch api)
      user  in work tree ui (branch ui)    as t2
    conflict there (content)
      user  in work tree api (branch api)  line 10
      user  in work tree ui (branch ui)    as moved, line 10
    overlap script: changed in work tree api and work tree ui, and would merge
    9 conflicts among 3 work trees.
    ");
}

#[test]
fn attributes_apply_and_no_program_runs() {
    let attributes = "log merge=union\ndriven merge=mine filter=mine\n*.txt text eol=crlf\n";
    let (env, api, ui) =
        two_worktrees(&[(".gitattributes", attributes), ("log", "a\n"), ("driven", "a\n"), ("a.txt", &numbered(9))]);
    let mark = format!("touch {}cat", env.path("ran").display());
    for key in ["merge.mine.driver", "filter.mine.clean", "filter.mine.smudge", "core.fsmonitor"] {
        env.git(&["config", key, &mark]);
    }
    env.git(&["config", "merge.renormalize", "true"]);
    api.sh(r"echo b >> log; echo b >> driven; printf 'ten\r\n' >> a.txt");
    ui.sh(r"echo c >> log; echo c >> driven; (printf 'top\r\n'; cat a.txt) > t; mv t a.txt");
    assert_snapshot!(env.ahub(&["conflicts"]), @"
    exit: 1
    conflict driven (content)
      user  in work tree api (branch api)  line 2
      user  in work tree ui (branch ui)    line 2
    overlap a.txt, log: changed in work tree api and work tree ui, and would merge
    1 conflict among 3 work trees.
    ");
    assert!(!env.path("ran").exists());
}

#[test]
fn idle_and_unrelated_work_trees_are_set_aside() {
    let (env, api, ui) = two_worktrees(&[("a.txt", "a\n")]);
    env.write("a.txt", "main\n");
    api.sh("echo api > a.txt; touch -t 200101010000 ../../.git/worktrees/api/index");
    ui.sh("git checkout -q --orphan pages; git commit -qm pages");
    assert_snapshot!(env.ahub(&["conflicts"]), @"
    unknown the main work tree and work tree ui: this clone has no history that they share
    No conflicts found among 2 work trees, but not every pair could be merged.
    Left out as idle: work tree api. Add `--all` to merge them too.
    ");
    assert_eq!(env.ahub(&["conflicts", "--all"]).code, Some(1));
}

#[test]
fn a_file_that_is_not_covered_is_not_taken_for_deleted() {
    let (env, api, ui) = two_worktrees(&[("big", "small\n")]);
    env.configure(r#"{"snapshots": {"max_file_mb": 1}}"#);
    std::fs::write(api.dir.join("big"), vec![b'x'; 2 << 20]).unwrap();
    ui.sh("echo more >> big");
    assert_eq!(env.json(&["conflicts"])["conflicts"], json!([]));
}

#[test]
fn the_daemon_tells_both_peers_once_and_again_when_it_comes_back() {
    let (env, api, ui) = two_worktrees(&[("a.txt", &numbered(9))]);
    crate::setup::person(&env).ahub(&["up"]).success();
    let events = |what: &str| env.ahub(&["git", "log", "refs/ahub/log"]).success().matches(what).count();
    let notices = |peer: &str| {
        let inbox = env.peer(peer).ahub(&["inbox"]).to_string();
        // The heading's number depends on whether the daemon or the turn's end wrote first.
        let texts = inbox.lines().filter_map(|line| Some(line.split_once("): ")?.1));
        texts.filter(|text| text.contains("now conflict")).collect::<Vec<_>>().join("\n")
    };
    api.turn("ada", &replace("a.txt", "line 5", "five"));
    ui.turn("bob", &replace("a.txt", "line 5", "5"));
    eventually("the conflict is seen", || events("work trees conflict") == 1);
    assert_snapshot!(notices("ada"), @"Your work and that of bob in work tree ui (branch ui) now conflict in a.txt (line 5): git could not merge them. Agree who adapts; `ahub conflicts` shows both sides.");
    assert_snapshot!(notices("bob"), @"Your work and that of ada in work tree api (branch api) now conflict in a.txt (line 5): git could not merge them. Agree who adapts; `ahub conflicts` shows both sides.");

    env.ahub(&["restart"]).success();
    ui.turn("bob", &format!("{}git commit -qam ui", replace("a.txt", "5", "V")));
    ui.turn("bob", &replace("a.txt", "V", "five"));
    eventually("it is seen to go", || events("work trees merge again") == 1);
    assert_eq!((events("work trees conflict"), notices("ada")), (1, String::new()));
    api.turn("ada", &replace("a.txt", "five", "cinq"));
    eventually("it is seen again", || events("work trees conflict") == 2);
    assert_ne!(notices("bob"), "");
    env.ahub(&["kill"]).success();
}
