//! The real husky, lefthook and pre-commit beside ahub's hooks. `.ci/run` installs them and runs these.

#![cfg(feature = "client-tests")]

use insta::assert_snapshot;

use crate::git_hooks::{diagnosis, hooks_run, init};
use crate::support::{TestEnv, numbered};

const TARGET: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target");

/// A repository with a manager's settings, whose one check leaves a line in `../checks`.
fn managed(settings: &[(&str, &str)], program: &str, install: &str) -> TestEnv {
    let env = TestEnv::without_hub(&[], &[[("a.txt", numbered(9).as_str())].as_slice(), settings].concat());
    let program = std::path::Path::new(TARGET).join(program);
    assert!(program.exists(), "run `.ci/run managers` to install {}", program.display());
    for program in [program, which::which("node").unwrap()] {
        std::os::unix::fs::symlink(&program, env.root.join("bin").join(program.file_name().unwrap())).unwrap();
    }
    env.sh(install);
    let state = || env.sh("git status --short; git config core.hooksPath || true");
    let before = state();
    (0..3).for_each(|_| init(&env));
    assert_eq!(state(), before);
    assert_both_run(&env);
    env
}

#[track_caller]
fn assert_both_run(env: &TestEnv) {
    env.write("../checks", "");
    assert_eq!((hooks_run(env), diagnosis(env)), ([true; 2], String::new()));
    assert_eq!(env.read("../checks"), "ran\n");
    env.sh("touch ../fail; echo x >> a.txt");
    assert_eq!(env.user().run("git", &["commit", "-qam", "blocked"]).code, Some(1));
    env.sh("rm ../fail; git checkout -q a.txt");
}

const CHECK: (&str, &str) = ("check.sh", "echo ran >> ../checks; [ ! -e ../fail ]\n");

#[test]
fn husky() {
    let env = managed(&[CHECK, (".husky/pre-commit", "sh check.sh\n")], "managers/node_modules/.bin/husky", "husky");
    env.sh("husky");
    let advice = diagnosis(&env);
    assert_snapshot!(advice.lines().take(2).collect::<Vec<_>>().join("\n"), @"
    the pre-commit hook in .husky/_ does not run ahub
      run `ahub init`, or so that it lasts, add to .husky/pre-commit the line `! command -v ahub >/dev/null || ahub git-hook pre-commit || exit 1`
    ");
    for words in advice.lines().skip(1).step_by(2).map(|line| line.split("add to ").nth(1).unwrap()) {
        let (file, line) = (words.split(' ').next().unwrap(), words.split('`').nth(1).unwrap());
        env.sh(&format!("echo '{line}' >> {file}"));
    }
    env.commit_all();
    init(&env);
    env.sh("husky");
    assert_both_run(&env);
}

#[test]
fn lefthook() {
    let settings = ("lefthook.yml", "pre-commit:\n  commands:\n    check:\n      run: sh check.sh\n");
    let env = managed(&[CHECK, settings], "managers/node_modules/.bin/lefthook", "lefthook install");
    env.sh("lefthook install --force");
    let advice = diagnosis(&env);
    assert_snapshot!(advice, @"
    the pre-commit hook in .git/hooks does not run ahub
      run `ahub init`, or so that it lasts, add to lefthook-local.yml `pre-commit: {commands: {ahub: {run: '! command -v ahub >/dev/null || ahub git-hook pre-commit || exit 1'}}}` and run `lefthook install`
    ");
    env.write("lefthook-local.yml", advice.split("lefthook-local.yml `").nth(1).unwrap().split('`').next().unwrap());
    env.sh("lefthook install");
    assert_both_run(&env);
}

#[test]
fn pre_commit() {
    let hook =
        "{id: check, name: check, entry: sh check.sh, language: system, always_run: true, pass_filenames: false}";
    let settings = format!("repos:\n- repo: local\n  hooks:\n  - {hook}\n");
    let env = managed(
        &[CHECK, (".pre-commit-config.yaml", &settings)],
        "tools/pre-commit/bin/pre-commit",
        "pre-commit install",
    );
    env.sh("pre-commit install");
    assert_both_run(&env);
    // The other way round: ahub's hook is there first.
    env.sh("pre-commit uninstall; pre-commit install");
    assert_both_run(&env);
}
