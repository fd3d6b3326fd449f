//! Over many turns the user's repository grows with what changed. `AHUB_TEST_TURNS` sets how many.

use crate::support::{TestEnv, eventually};

const FILES: usize = 300;
/// A turn changes one line. It needs a blob, as a delta, and five small trees.
const KILOBYTES_FOR_A_TURN: usize = 2;
/// What may still be loose, at a block each.
const SLACK_KILOBYTES: usize = 2 * 64 * 6 * 4;

fn kilobytes(env: &TestEnv) -> usize {
    let counts = env.git(&["count-objects", "-v"]);
    counts
        .lines()
        .filter(|line| line.starts_with("size"))
        .map(|it| it.split_once(' ').unwrap().1.parse::<usize>().unwrap())
        .sum()
}

#[test]
#[expect(clippy::print_stderr, reason = "a long run is made for its figures")]
fn objects_are_packed_and_git_warns_of_nothing() {
    let turns = std::env::var("AHUB_TEST_TURNS").map_or(200, |text| text.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let path = |number: usize| format!("dir{}/file{number}.txt", number % 20);
    let env = TestEnv::without_hub(&[], &[]);
    for number in 0..FILES {
        env.write(&path(number), (0..100).map(|_| random.u64(..).to_string() + "\n").collect::<String>());
    }
    env.commit_all();
    env.sh("git gc -q; git config gc.auto 6700; git config maintenance.auto true; git config gc.autoDetach false");
    env.create_hub();
    let before = kilobytes(&env);

    for turn in 0..turns {
        env.turn("ada", &format!("echo {turn} >> {}", path(random.usize(..FILES))));
    }
    eventually("git has packed", || !env.path(".git/objects/maintenance.lock").exists());
    let (growth, packs) = (kilobytes(&env) - before, env.sh("ls .git/objects/pack/*.pack").lines().count());
    eprintln!("{turns} turns added {growth} KB, and there are {packs} packs");
    assert!(packs > 1 && growth < turns * KILOBYTES_FOR_A_TURN + SLACK_KILOBYTES, "{growth} KB, {packs} packs");

    for _ in 0..2 {
        let output = env.user().run("git", &["gc", "--auto", "--quiet"]);
        assert!(output.code == Some(0) && output.stderr.is_empty(), "{output}");
    }
    env.ahub(&["undo", &turns.to_string(), "--yes"]).success();
}
