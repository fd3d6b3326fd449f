//! Installing ahub's git hooks beside the ones that are there.

use insta::assert_snapshot;

use crate::setup::{copy_of_ahub, person};
use crate::support::{TestEnv, numbered};

fn repository() -> TestEnv {
    let env = TestEnv::without_hub(&[], &[("a.txt", &numbered(9))]);
    env.sh("git init -q --bare ../remote.git; git remote add origin ../remote.git");
    env
}

#[track_caller]
pub fn init(env: &TestEnv) {
    person(env).ahub(&["init"]).success();
}

/// What doctor says of git's hooks.
pub fn diagnosis(env: &TestEnv) -> String {
    let output = person(env).ahub(&["doctor", "--json"]);
    let checks = serde_json::from_str::<serde_json::Value>(&output.stdout).unwrap()["checks"].take();
    let lines = checks.as_array().unwrap().iter().filter(|it| it["subject"] == "git" && it["level"] == "problem");
    let text = lines.flat_map(|it| [it["message"].as_str().unwrap(), "\n  ", it["remedy"].as_str().unwrap(), "\n"]);
    text.collect::<String>().replace(env.root.to_str().unwrap(), "[ROOT]")
}

/// Commits a peer's change with plain git, and says whether ahub's pre-commit and post-commit hooks ran.
#[track_caller]
pub fn hooks_run(env: &TestEnv) -> [bool; 2] {
    let turn = env.turn("ada", "echo more $$ >> a.txt");
    let commit = env.user().run("git", &["commit", "-qam", &turn]);
    assert_eq!(commit.code, Some(0), "{commit}");
    let warnings = commit.stderr.matches("ada has uncommitted changes").count();
    assert!(warnings <= 1, "{commit}");
    [warnings == 1, env.user().run("git", &["notes", "--ref=ahub", "show"]).code == Some(0)]
}

fn listing(env: &TestEnv) -> String {
    env.sh("cd .git; find hooks* -type l -exec sh -c 'echo $0 $(readlink $0)' {} \\; -o -type f -exec cksum {} \\; -perm -u+x -print | sort")
}

#[test]
fn init_adds_the_hooks_and_uninstall_takes_them_away() {
    let env = repository();
    let before = listing(&env);
    init(&env);
    assert_snapshot!(env.read(".git/hooks/pre-commit").replace(env.root.to_str().unwrap(), "[ROOT]"), @"
    #!/bin/sh
    # >>> ahub
    if command -v [ROOT]/bin/ahub >/dev/null; then
      [ROOT]/bin/ahub git-hook pre-commit </dev/null || [ $? != 1 ] || exit 1
    fi
    # <<< ahub
    ");
    assert_eq!((hooks_run(&env), diagnosis(&env)), ([true; 2], String::new()));
    assert_eq!(env.user().run("git", &["push", "-q", "--mirror", "origin"]).code, Some(1));
    person(&env).ahub(&["uninstall"]).success();
    assert_eq!(listing(&env), before);
}

#[test]
fn every_kind_of_existing_hook_runs_once_with_its_arguments_and_input() {
    let record = r#"{ echo "${0##*/} $*"; cat; } >> ../calls; [ ! -e ../fail ]"#;
    let perl = r#"open(my $f, ">>", "../calls"); $0 =~ s{.*/}{}; print $f "$0 @ARGV\n", <STDIN>; close $f; exit(-e "../fail" ? 1 : 0);"#;
    let kinds = [
        ("plain", format!("#!/bin/sh -e\n{record}\n")),
        ("no shebang", format!("{record}\n")),
        ("ends in exec", format!("#!/usr/bin/env bash\nexec sh -c '{record}' pre-push \"$@\"\n")),
        ("finds files through $0", "#!/bin/sh\n. \"$(dirname \"$0\")/library\"\n".into()),
        ("another language", format!("#!/usr/bin/env perl\n{perl}\n")),
        (
            "another language, with a neighbour",
            "#!/usr/bin/env perl\n$0 =~ m{(.*)/}; do \"./$1/library.pl\" or do \"$1/library.pl\";\n".into(),
        ),
        (
            "runs itself again",
            "#!/bin/sh\n[ \"$AGAIN\" ] || AGAIN=1 exec sh \"$0\" \"$@\"\n. \"${0%/*}/library\"\n".into(),
        ),
        ("symlink", format!("#!/bin/sh\n{record}\n")),
    ];
    for (kind, script) in kinds {
        let env = repository();
        env.write(".git/hooks/library", record);
        env.write(".git/hooks/library.pl", perl);
        env.write("../their-hook", &script);
        let place = if kind == "symlink" { "ln -s ../../../their-hook" } else { "cp ../their-hook" };
        env.sh(&format!("chmod +x ../their-hook; {place} .git/hooks/pre-push"));
        let before = listing(&env);
        (0..3).for_each(|_| init(&env));
        assert_eq!((diagnosis(&env), env.read("../their-hook")), (String::new(), script), "{kind}");

        env.turn("ada", "echo x > untracked");
        env.write("../fail", "");
        assert_eq!(env.user().run("git", &["push", "-q", "origin", "main"]).code, Some(1), "{kind}");
        env.sh("rm ../fail ../calls; git push -q origin main; git push -q origin main");
        let (call, head) = ("pre-push origin ../remote.git\n", env.git(&["rev-parse", "HEAD"]));
        let input = format!("refs/heads/main {} refs/heads/main {}\n", head.trim(), "0".repeat(40));
        assert_eq!(env.read("../calls"), [call, &input, call].concat(), "{kind}");
        assert_eq!(env.user().run("git", &["push", "-q", "--mirror", "origin"]).code, Some(1), "{kind}");

        person(&env).ahub(&["uninstall"]).success();
        assert_eq!(listing(&env), before, "{kind}");
    }
}

#[test]
fn commits_work_once_the_binary_is_deleted() {
    let env = repository();
    env.git_hook("pre-commit", "touch ../theirs-ran");
    let copy = copy_of_ahub(&env, "it's elsewhere");
    person(&env).run(&copy, &["init"]).success();
    assert_eq!(hooks_run(&env), [true; 2]);
    std::fs::remove_file(copy).unwrap();
    env.sh("rm ../theirs-ran");
    assert_eq!(hooks_run(&env), [false; 2]);
    assert_eq!(
        env.user()
            .run("sh", &["-ec", "git commit -q --amend -m x; git push -q origin main; rm ../theirs-ran"])
            .to_string(),
        ""
    );
    assert!(diagnosis(&env).starts_with("the pre-commit hook in .git/hooks does not run this ahub\n  run `ahub init`"));
    init(&env);
    assert_eq!(hooks_run(&env), [true; 2]);
}

#[test]
fn hooks_that_are_not_this_clones_alone_are_left_and_doctor_gives_the_line() {
    for (dir, scope) in [("../home/hooks", "--global"), (".githooks", "--local")] {
        let env = repository();
        env.write(&format!("{dir}/pre-commit"), "#!/bin/sh\n");
        env.sh(&format!("chmod +x {dir}/pre-commit; git add -A; git commit -qm x --allow-empty; git config {scope} core.hooksPath $(cd {dir}; pwd)"));
        let state = || env.sh(&format!("cksum {dir}/*; git status --short; git config core.hooksPath"));
        let before = (state(), listing(&env));
        init(&env);
        assert_eq!((state(), listing(&env)), before);

        let advice = diagnosis(&env);
        assert_eq!(advice.lines().count(), 8, "{advice}");
        for remedy in advice.lines().skip(1).step_by(2) {
            let line = remedy.split('`').nth(1).unwrap();
            let hook = format!("{dir}/{}", line.split("git-hook ").nth(1).unwrap().split(' ').next().unwrap());
            env.write(&hook, format!("#!/bin/sh\n{line}\n"));
            env.sh(&format!("chmod +x {hook}"));
        }
        assert_eq!((hooks_run(&env), diagnosis(&env)), ([true; 2], String::new()));
    }
}

#[test]
fn a_hook_that_is_turned_off_stays_off() {
    let env = repository();
    env.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n");
    init(&env);
    assert_eq!(hooks_run(&env), [false, true]);
    assert_snapshot!(diagnosis(&env), @"
    the pre-commit hook in .git/hooks does not run ahub
      have the executable .git/hooks/pre-commit run `! command -v ahub >/dev/null || ahub git-hook pre-commit || exit 1`
    ");
}

#[test]
fn a_linked_work_tree_uses_the_same_hooks() {
    let env = repository();
    init(&env);
    env.git(&["worktree", "add", "-q", "../side"]);
    let side = env.user().in_dir("../side");
    side.turn("bob", "echo bob >> a.txt");
    assert!(side.run("git", &["commit", "-qam", "x"]).stderr.contains("bob has uncommitted changes in a.txt"));
    assert_eq!(env.git(&["notes", "--ref=ahub", "show", "side"]), "Peers: bob\nTurns: 1\n");
}
