use insta::assert_snapshot;

use crate::setup;
use crate::support::{Session, TestEnv};

#[test]
fn a_work_tree_comes_and_goes_unseen_by_git_status() {
    let env = TestEnv::new();
    assert_snapshot!(env.ahub(&["worktree", "add", "api"]), @"Made [ROOT]/repo/.worktrees/api, on branch api. Start an agent there.");
    env.git(&["branch", "old"]);
    let api = env.user().in_dir(".worktrees/api");
    api.ahub(&["worktree", "add", "ui", "--branch", "old"]).success();
    api.turn("ada", "true");
    assert_eq!(env.git(&["status", "--porcelain"]), "");
    assert_snapshot!(env.ahub(&["worktree", "list"]), @"
    NAME  BRANCH  PEERS  PATH
    .     main    -      [ROOT]/repo
    api   api     ada    [ROOT]/repo/.worktrees/api
    ui    old     -      [ROOT]/repo/.worktrees/ui
    ");
    assert_snapshot!(env.ahub(&["worktree", "remove", "api"]), @"Removed [ROOT]/repo/.worktrees/api and branch api.");
    assert_snapshot!(env.ahub(&["worktree", "remove", "ui"]), @"Removed [ROOT]/repo/.worktrees/ui, and kept branch old.");
    assert_eq!(env.git(&["branch", "--format=%(refname:short)"]), "main\nold\n");
    assert!(!env.path(".worktrees").exists());
}

#[test]
fn bad_requests_change_nothing() {
    let env = TestEnv::new();
    let api = env.add_worktree("api");
    let state = || env.sh("git worktree list; git branch; ls -A .worktrees");
    let before = state();
    let refusals: String = [
        env.ahub(&["worktree", "add", "../out"]),
        env.ahub(&["worktree", "add", "api"]),
        env.ahub(&["worktree", "add", "a..b"]),
        env.ahub(&["worktree", "remove", "nope"]),
        api.ahub(&["worktree", "remove", "api"]),
    ]
    .map(|output| output.to_string())
    .concat();
    assert_snapshot!(refusals, @r#"
    exit: 2
    stderr:
    error: "../out" cannot be a work tree's name
    hint: use up to 100 letters, digits, `.`, `_` and `-`; `--branch` can name the branch freely
    exit: 2
    stderr:
    error: .worktrees/api exists already
    hint: choose another name, or see `ahub worktree list`
    exit: 2
    stderr:
    error: "a..b" cannot be a branch's name
    hint: choose another with `--branch`
    exit: 2
    stderr:
    error: there is no work tree .worktrees/nope
    hint: see `ahub worktree list`
    exit: 2
    stderr:
    error: this command is running in .worktrees/api
    hint: run it from the main work tree
    "#);
    // These are in git's words, which differ between its versions.
    for args in [&["main"][..], &["x", "--from", "nowhere"], &["x", "--from=--force"]] {
        assert_eq!(env.ahub(&[&["worktree", "add"], args].concat()).code, Some(2), "{args:?}");
    }
    assert_eq!(state(), before);
}

#[test]
fn unsaved_work_is_never_removed() {
    let env =
        TestEnv::with_files(&[("a.txt", "a\n"), ("b.txt", "b\n"), (".gitignore", ".env\nprivate/\nnode_modules/\n")]);
    env.git(&["config", "status.showUntrackedFiles", "no"]);
    let api = env.add_worktree("api");
    api.sh("git commit -qm own --allow-empty; echo x >> a.txt; echo x > new.txt; git update-index --assume-unchanged b.txt; echo x >> b.txt
        mkdir -p private node_modules/x; echo x | tee .env private/id_rsa node_modules/x/test.pem; git init -q private/clone");
    let claude = Session::new("claude", "c", api.clone()).started();
    claude.prompt();
    assert_snapshot!(env.ahub(&["worktree", "remove", "api"]), @"
    exit: 2
    stderr:
    error: .worktrees/api holds unsaved work: a turn of claude is running; not committed: a.txt, b.txt, new.txt; ignored, and nowhere else: .env, private/clone/, private/id_rsa; 1 commit on no other branch
    hint: wait for the turn to end; commit or delete the files; move or delete the ignored files; merge the commits, or add `--keep-branch`
    ");

    claude.stop();
    api.sh("git update-index --no-assume-unchanged b.txt; git add -A; git commit -qm all; rm -rf private; cp .env ../..; git checkout -q --detach; git commit -qm loose --allow-empty");
    assert_snapshot!(env.ahub(&["worktree", "remove", "api", "--keep-branch"]), @"
    exit: 2
    stderr:
    error: .worktrees/api holds unsaved work: 1 commit on no other branch
    hint: put the commits on a branch
    ");
    api.sh("git checkout -q api");
    assert_snapshot!(env.ahub(&["worktree", "remove", "api", "--keep-branch"]), @"Removed [ROOT]/repo/.worktrees/api, and kept branch api.");
    assert_eq!(env.git(&["show", "api:new.txt"]), "x\n");
}

#[test]
fn a_merged_branch_goes_with_its_work_tree() {
    let env = TestEnv::new();
    env.add_worktree("api").sh("echo x > x; git add x; git commit -qm x");
    env.git(&["merge", "-q", "api"]);
    assert_eq!(env.json(&["worktree", "remove", "api"])["branch_deleted"], true);
}

#[test]
fn a_new_work_tree_is_set_up_like_the_others() {
    let env = setup::repository();
    setup::init(&env).success();
    assert_snapshot!(setup::person(&env).ahub(&["worktree", "add", "api"]), @"
    Made [ROOT]/repo/.worktrees/api, on branch api. Start an agent there.
    Set up claude and codex.
      created  .worktrees/api/.mcp.json           MCP server
      created  .worktrees/api/.codex/config.toml  MCP server
    ");
    setup::person(&env).with("AHUB_PEER", "ada").ahub(&["worktree", "add", "ui"]).success();
    assert_eq!(
        env.sh("cd .worktrees; diff -r -x .git api ui; git status --porcelain; git -C api status --porcelain"),
        ""
    );
    assert_eq!(env.json(&["worktree", "remove", "api"])["branch_deleted"], true);

    setup::person(&env).ahub(&["uninstall"]).success();
    assert_eq!(env.sh("git status --porcelain; ls -A .worktrees/*"), ".git\nREADME.md\n");
}

#[test]
fn git_hooks_run_in_a_new_work_tree() {
    let env = setup::repository();
    setup::init(&env).success();
    setup::person(&env).ahub(&["worktree", "add", "api"]).success();
    let api = env.user().in_dir(".worktrees/api");
    api.turn("ada", "echo more >> README.md");
    assert_snapshot!(api.sh("git commit -qam more; git notes --ref ahub show"), @"
    Peers: ada
    Turns: 1
    ");
}
