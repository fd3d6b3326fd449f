//! `ahub conflicts`, set against a real `git merge`.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::Value;

use crate::support::{Actor, TestEnv, numbered};

/// How one merge came out.
#[derive(Default)]
struct Comparison {
    git_conflicts: bool,
    /// Whether there is a conflict, and in which files.
    disagreement: Option<String>,
    /// Files with conflict markers, and those in which ahub names just the lines that stand between them.
    marked: usize,
    same_lines: usize,
}

/// `ours` and `theirs` are the only two work trees. What they have not committed is committed for git.
fn compare(ours: &Actor, theirs: &Actor) -> Comparison {
    let output = ours.ahub(&["conflicts", "--json"]);
    let view: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output}"));
    let found = view["conflicts"].as_array().unwrap();
    let commit = "git add -A; git diff --cached --quiet || git commit -qm rest; git rev-parse HEAD";
    let (head, other) = (ours.sh(commit), theirs.sh(commit));
    let merge = ours.run("git", &["merge", "--no-commit", "--no-ff", other.trim()]);
    assert!(matches!(merge.code, Some(0 | 1)), "{merge}");

    let mut result = Comparison { git_conflicts: merge.code == Some(1), ..Comparison::default() };
    let unmerged = ours.sh("git ls-files --unmerged -z");
    // Git sets a file that is in the way aside as `PATH~SIDE`.
    let unmerged: BTreeSet<_> =
        unmerged.split_terminator('\0').map(|it| it.split(['\t', '~']).nth(1).unwrap()).collect();
    let names = |it: &Value| {
        [&it["path"], &it["sides"][0]["path"], &it["sides"][1]["path"]]
            .map(|it| it.as_str().unwrap().split('~').next().unwrap().to_owned())
    };
    // Git also lists the old name of a file that was renamed, which neither side has.
    let is_on_disk = |path: &str| ours.dir.join(path).symlink_metadata().is_ok();
    let is_missed = unmerged.iter().any(|path| is_on_disk(path) && !found.iter().flat_map(names).any(|it| it == *path));
    let is_invented =
        |it: &Value| it["kind"] != "directory rename" && !names(it).iter().any(|it| unmerged.contains(it.as_str()));
    if output.code != merge.code || is_missed || found.iter().any(is_invented) {
        result.disagreement = Some(format!("git:\n{merge}ahub:\n{output}"));
    }
    for conflict in found.iter().filter(|it| it["kind"] == "content" || it["kind"] == "add/add") {
        let merged = std::fs::read(ours.dir.join(conflict["path"].as_str().unwrap())).unwrap_or_default();
        let Some(between) = our_lines_between_markers(&String::from_utf8_lossy(&merged)) else { continue };
        let own = ours
            .run("git", &["show", &format!("{}:{}", head.trim(), conflict["sides"][0]["path"].as_str().unwrap())])
            .success();
        let own: Vec<_> = own.lines().collect();
        let ranges: Vec<[usize; 2]> = serde_json::from_value(conflict["lines"].clone()).unwrap();
        let named: Vec<_> = ranges.iter().flat_map(|[from, to]| &own[from - 1..*to]).collect();
        // Where this side has nothing between the markers, ahub names the line that follows.
        let (lines, gaps) = (between.concat(), between.iter().filter(|it| it.is_empty()).count());
        let mut rest = named.iter();
        result.marked += 1;
        result.same_lines +=
            usize::from(named.len() <= lines.len() + gaps && lines.iter().all(|line| rest.any(|it| *it == line)));
    }
    ours.sh("git reset -q --hard");
    result
}

fn our_lines_between_markers(merged: &str) -> Option<Vec<Vec<String>>> {
    let (mut lines, mut conflicts) = (merged.lines(), Vec::new());
    while let Some(opening) = lines.find(|line| line.starts_with("<<<<<<<") && line.contains(" HEAD")) {
        let divider = "=".repeat(opening.find(' ')?);
        conflicts.push(lines.by_ref().take_while(|line| *line != divider).map(String::from).collect());
    }
    (!conflicts.is_empty()).then_some(conflicts)
}

/// A few changes of every kind, some of them committed.
fn random_work(rng: &mut fastrand::Rng, side: &str) -> String {
    let mut script = String::new();
    for step in 0..rng.usize(1..5) {
        let (file, line) = (rng.choice(["a", "b", "c", "dir/d", "dir/e"]).unwrap(), rng.usize(1..=12));
        let (new, word) = (rng.choice(["x", "y", "dir/z"]).unwrap(), format!("{side}{step}"));
        let edit = |how: String| format!("sed '{how}' {file} > .t && cat .t > {file}; rm -f .t");
        let action = match rng.usize(..16) {
            0..=4 => edit(format!("{line}s/.*/{word}/")),
            5 => edit(format!("{line}s/.*/same/")),
            6 => edit(format!("{line}d")),
            7 => format!("echo {word} >> {file}"),
            8 => format!("rm {file}"),
            9 | 10 => format!("test -e {new} || mv {file} {new}"),
            11 => format!("echo {word} > {new}"),
            12 => format!("mkdir {new} && echo {word} > {new}/in"),
            13 => format!("chmod +x {file}"),
            14 => format!("printf '\\0{word}' > bin"),
            _ => "mv dir moved".into(),
        };
        let commit = if rng.bool() { "git add -A; git commit -qm step --allow-empty" } else { "" };
        writeln!(script, "(test -f {file} && {{ {action}; }}) 2>/dev/null || true; {commit}").unwrap();
    }
    script
}

#[test]
fn random_work_conflicts_just_where_git_says() {
    let texts =
        ["a", "b", "c", "dir/d", "dir/e"].map(|name| (name, numbered(12).replace("line", &format!("text of {name}"))));
    let files: Vec<_> = texts.iter().map(|(name, text)| (*name, text.as_str())).chain([("bin", "\0")]).collect();
    let env = TestEnv::with_files(&files);
    let (ours, theirs) = (env.user(), env.add_worktree("theirs"));
    env.git(&["tag", "start"]);
    let cases = std::env::var("AHUB_MERGE_CASES").map_or(40, |count| count.parse().unwrap());
    let mut conflicting = 0;
    for seed in 0..cases {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut work = |sides: [&str; 2], around: [&str; 2]| {
            for (actor, side) in [&ours, &theirs].into_iter().zip(sides) {
                actor.sh(&format!("{}\n{}\n{}", around[0], random_work(&mut rng, side), around[1]));
            }
        };
        let restart = "git reset -q --hard start; git clean -qfd";
        if seed % 4 == 0 {
            // Each side merges the other, its own way, which leaves two merge bases.
            work(["early", "first"], [restart, "git add -A; git commit -qm rest --allow-empty"]);
            let tips = [&theirs, &ours].map(|actor| actor.sh("git rev-parse HEAD"));
            for (actor, tip) in [&ours, &theirs].into_iter().zip(tips) {
                actor.sh(&format!(
                    "git merge -q --no-edit -X ours {} || {{ git add -A; git commit -qm crossed; }}",
                    tip.trim()
                ));
            }
            work(["ours", "theirs"], ["", ""]);
        } else {
            work(["ours", "theirs"], [restart, ""]);
        }
        let result = compare(&ours, &theirs);
        assert!(result.disagreement.is_none(), "seed {seed}: {}", result.disagreement.unwrap());
        assert_eq!(result.same_lines, result.marked, "seed {seed}");
        conflicting += u64::from(result.git_conflicts);
    }
    assert!((cases / 5..cases * 4 / 5).contains(&conflicting), "{conflicting} of {cases} conflict");
}

/// Replays a project's newest merges. One side's last commit is taken back, so that it is uncommitted work.
#[test]
#[ignore = "set AHUB_REPLAY_REPO to a repository, and AHUB_MERGE_CASES to a number if not 200"]
#[expect(clippy::print_stdout, reason = "the figures are the point")]
fn a_real_history_conflicts_just_where_git_says() {
    let source = std::path::absolute(std::env::var("AHUB_REPLAY_REPO").unwrap()).unwrap();
    let cases = std::env::var("AHUB_MERGE_CASES").unwrap_or("200".into());
    let env = TestEnv::without_hub(&[], &[]);
    let ask =
        |args: &[&str]| env.user().in_dir(&source).run("git", &[&["-c", "safe.directory=*"], args].concat()).success();
    env.write(".git/objects/info/alternates", ask(&["rev-parse", "--path-format=absolute", "--git-path", "objects"]));
    let merges = ask(&["rev-list", "--parents", "--min-parents=2", "--max-parents=2", "--max-count", &cases, "HEAD"]);
    env.git(&["checkout", "-q", "--detach", merges.split(' ').next().unwrap()]);
    env.git(&["worktree", "add", "-q", "--detach", "../theirs"]);
    let (ours, theirs) = (env.user(), env.user().in_dir("../theirs"));

    let mut results = Vec::new();
    for line in merges.lines() {
        let [merge, first, second] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        if ours.run("git", &["merge-base", first, second]).code != Some(0) {
            continue;
        }
        ours.sh(&format!("git checkout -qf --detach {first}; git clean -qffdx"));
        theirs.sh(&format!("git checkout -qf --detach {second}; git clean -qffdx; git rev-parse -q --verify HEAD^2 || git reset -q --soft HEAD^"));
        let result = compare(&ours, &theirs);
        if result.disagreement.is_some() || result.same_lines != result.marked {
            println!("{merge}: {}", result.disagreement.as_deref().unwrap_or("other lines"));
        }
        results.push(result);
    }
    let sum = |count: fn(&Comparison) -> usize| results.iter().map(count).sum::<usize>();
    let agreed = sum(|it| it.disagreement.is_none().into());
    println!(
        "{} merges, {} with conflicts; verdict and files agree in {agreed}",
        results.len(),
        sum(|it| it.git_conflicts.into())
    );
    println!("{} files with conflict markers; lines agree in {}", sum(|it| it.marked), sum(|it| it.same_lines));
    assert_eq!(agreed, results.len());
}
