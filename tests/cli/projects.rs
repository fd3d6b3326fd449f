//! Several repositories under one home.

use insta::assert_snapshot;

use crate::support::{McpClient, TestEnv};

/// `repo`, and beside it `other/repo` and `web site`, each set up.
fn three_projects() -> TestEnv {
    let env = TestEnv::new();
    env.sh("ahub init; cd ..; for dir in other/repo 'web site'; do git init -q \"$dir\"; ahub --project \"$dir\" init; done");
    env
}

#[test]
fn set_up_repositories_are_listed_once_under_names_of_their_own() {
    assert_snapshot!(TestEnv::new().ahub(&["projects"]), @"No projects yet. `ahub up` in a repository puts it on the list.");
    let env = three_projects();
    env.add_worktree("ada").ahub(&["up"]).success();
    let listed = env.user().in_dir("..").ahub(&["projects"]);
    env.ahub(&["kill"]).success();
    assert_snapshot!(listed, @"
    PROJECT   DAEMON   PATH
    repo      running  [ROOT]/repo
    repo-2    stopped  [ROOT]/other/repo
    web-site  stopped  [ROOT]/web site
    ");
}

#[test]
fn a_name_stands_for_its_project_unless_a_directory_has_it() {
    let env = three_projects();
    let count = |project: &str| env.json(&["--project", project, "board"])["tasks"].as_array().unwrap().len();
    env.user().in_dir("/").ahub(&["--project", "web-site", "task", "propose", "Explain"]).success();
    assert_eq!([count("web-site"), count("../web site"), count("repo"), count("repo-2")], [1, 1, 0, 0]);
    env.write("web-site/index.html", "");
    assert_eq!(count("web-site"), 0);
    assert_snapshot!(env.ahub(&["--project", "nowhere", "board"]), @r#"
    exit: 2
    stderr:
    error: there is no project "nowhere"
    hint: `ahub projects` lists them
    "#);
}

#[test]
fn status_of_all_shows_each_project_though_one_is_broken_or_gone() {
    let env = three_projects();
    env.propose(&["Parse"]);
    env.peer("ada").complete("1");
    // A repository around the place where a project was must not be taken for it.
    env.sh("cd ..; rm -r other/repo/.git; git init -q other; ahub --project other task propose Outer");
    env.write("../web site/.agenthub/config.json", "{\"nonsense\": 1}");
    assert_snapshot!(env.user().in_dir("..").ahub(&["status", "--all"]), @"
    repo stopped [ROOT]/repo
    PEER  STATE  MAIL  CAN BE WOKEN  OFFERED  ACTIVE  IN REVIEW
    ada   idle   0     no            -        -       1
    1 for you: `ahub --project repo problems`.

    repo-2 missing [ROOT]/other/repo
    `ahub projects remove repo-2` takes it off the list.

    web-site stopped [ROOT]/web site
    .agenthub/config.json:1: there is no setting nonsense; the nearest is roles
    ");
    let all = env.json(&["status", "--all"]);
    assert_eq!(all["projects"][0]["peers"], env.json(&["status"])["peers"]);
    assert_snapshot!(env.ahub(&["--project", "repo-2", "board"]), @"
    exit: 2
    stderr:
    error: project repo-2 is no longer in [ROOT]/other/repo
    hint: run `ahub up` where it is now, and `ahub projects remove repo-2`
    ");
    assert_snapshot!(env.user().ahub_with_input(&["--project", "repo-2", "hook", "claude"], b"{}"), @"");
    let refusal = McpClient::start(&env.peer("ada")).call("hub", serde_json::json!({"args": ["status", "--all"]}));
    assert!(format!("{refusal:?}").contains("only a terminal"), "{refusal:?}");
}

#[test]
fn only_the_person_takes_a_project_off_the_list_and_its_hub_stays() {
    let env = three_projects();
    env.propose(&["Parse"]);
    assert_snapshot!(env.peer("ada").ahub(&["projects", "remove", "repo"]), @"
    exit: 2
    stderr:
    error: only the person may run `ahub projects remove`
    hint: ask the person to run it in their own terminal
    ");
    assert_snapshot!(env.ahub(&["projects", "remove", "repo"]), @"Took repo off the list. Nothing in [ROOT]/repo has changed.");
    assert_snapshot!(env.ahub(&["projects", "remove", "repo"]), @r#"
    exit: 2
    stderr:
    error: there is no project "repo"
    hint: `ahub projects` lists them
    "#);
    assert_eq!(env.standing("1"), "proposed -");
    env.ahub(&["projects", "remove", "../web site"]).success();
    env.ahub(&["--project", "repo-2", "uninstall"]).success();
    assert_eq!(env.json(&["projects"])["projects"], serde_json::json!([]));
}

#[test]
fn a_damaged_list_is_named_and_kept_and_stops_nothing_else() {
    let env = TestEnv::new();
    env.write("../home/.local/state/ahub/projects.json", "{broken");
    assert!(env.ahub(&["init"]).success().contains("is not in `ahub projects`"));
    assert_snapshot!(env.ahub(&["projects"]), @"
    exit: 2
    stderr:
    error: [ROOT]/home/.local/state/ahub/projects.json is not a list of projects: key must be a string at line 1 column 2
    hint: correct or delete it; `ahub up` lists a repository again
    ");
    assert_eq!(env.read("../home/.local/state/ahub/projects.json"), "{broken");
}

#[test]
fn the_list_stays_out_of_git_status_when_home_is_the_work_tree() {
    let env = TestEnv::new();
    let at_home = env.user().with("XDG_STATE_HOME", env.path("state").display());
    at_home.ahub(&["init"]).success();
    assert!(env.path("state/ahub/projects.json").exists());
    assert_eq!(env.git(&["status", "--porcelain"]), "");
}
