use insta::assert_snapshot;

use super::*;
use crate::worktree::is_secret_name;

#[test]
fn secret_names_are_told_from_source_files() {
    let secret = ".env .env.local prod.env ID_RSA id_ed25519_sk tls.key a.pem .npmrc credentials secrets.yaml \
        client_secret_12.json .credentials.json";
    let plain = "env.rs id_rsa.pub key keys.rs secrets.rs credentials.py monkey README.md package.json";
    for (names, expected) in [(secret, true), (plain, false)] {
        names.split_whitespace().for_each(|name| assert_eq!(is_secret_name(name.as_bytes()), expected, "{name}"));
    }
}

#[test]
fn what_is_not_covered_is_listed_and_never_stored() {
    let repo = Repo::new(
        "printf '*.o\\nbuild/\\n.env.local\\n' > .gitignore; echo '*.psd filter=lfs' > .gitattributes
        echo tracked > .env.example; echo small > grows; echo MARK > art.psd",
    );
    repo.sh(
        "echo MARK > .env; echo MARK > .env.local; echo MARK > touched.pem; git init -q nested; echo MARK > nested/f",
    );
    assert_snapshot!(repo.effect_of(
        "echo MARK2 | tee .env .env.local art.psd nested/f a.o id_rsa; mkdir build; echo MARK > build/x; touch touched.pem
        echo edited > .env.example; yes MARK | head -500 > grows; mkfifo pipe",
    ), @r"
    .env: (Secret) -> (Secret)
    .env.example: 'tracked\n' -> 'edited\n'
    .env.local: (Ignored) -> (Ignored)
    art.psd: (Lfs) -> (Lfs)
    grows: 'small\n' -> (TooLarge)
    id_rsa: absent -> (Secret)
    nested: (NestedRepository) -> (NestedRepository)
    pipe: absent -> (Unreadable)
    ");
    let peeked = [".env", ".env.local", "art.psd", "nested", "nested/f", "a.o", "build/x", "grows", "pipe", "build"];
    assert_snapshot!(peeked.map(|file| format!("{file}: {}", repo.peek(file))).join("\n"), @"
    .env: (Secret)
    .env.local: (Ignored)
    art.psd: (Lfs)
    nested: (NestedRepository)
    nested/f: (NestedRepository)
    a.o: (Ignored)
    build/x: (Ignored)
    grows: (TooLarge)
    pipe: (Unreadable)
    build: absent
    ");
    repo.turn("1", "");
    assert_eq!(repo.sh("grep -rl MARK .git/ahub || git grep -l MARK refs/ahub/turns/1 || true"), "");
}

#[test]
fn tracking_a_secret_is_no_change_and_covers_it() {
    let repo = Repo::new("");
    repo.sh("echo 1 > .envrc");
    assert_eq!(repo.effect_of("git add .envrc"), "");
    assert_snapshot!(repo.effect_of("echo 2 > .envrc"), @r".envrc: '1\n' -> '2\n'");
}

#[test]
fn changing_the_rules_neither_creates_nor_deletes() {
    let repo = Repo::new("printf 'old\\nout/\\n' > .gitignore; mkdir -p out/deep; echo 1 | tee old out/deep/x");
    repo.sh("mkdir notes; echo 1 | tee note notes/x");
    assert_snapshot!(repo.effect_of("echo 'note*' > .gitignore"), @r".gitignore: 'old\nout/\n' -> 'note*\n'");
    assert_snapshot!(repo.effect_of("echo 2 | tee old out/deep/x out/deep/new note"), @r"out/deep/new: absent -> '2\n'");
    assert_eq!(["old", "out/deep/x", "note"].map(|file| repo.peek(file)), ["(Ignored)"; 3]);
    assert_eq!(repo.effect_of("git add old"), "");
    assert_snapshot!(repo.effect_of("echo 3 > old"), @r"old: '2\n' -> '3\n'");
}

#[test]
fn ignore_rules_rank_as_in_git() {
    let repo = Repo::new(
        r"mkdir -p a/b only; printf '\357\273\277*.x\r\n/top\r\n!keep.g\nonly/*\n!only/this\n' > .gitignore
        printf '!*.x\n/b/y\n' > a/.gitignore; echo '*.g' > ~/global; git config core.excludesFile ../global
        echo '!info.g' > .git/info/exclude",
    );
    repo.sh("echo 1 | tee r.x top a/top a/r.x a/b/r.x a/b/y a/y z.g keep.g info.g only/this only/that");
    repo.assert_matches_git(&repo.snapshot());
}

#[test]
fn tracked_files_in_an_ignored_directory_are_covered() {
    let repo =
        Repo::new("echo dist > .gitignore; mkdir dist; echo 1 | tee dist/tracked dist/other; git add -f dist/tracked");
    assert_snapshot!(repo.effect_of("echo 2 | tee dist/tracked dist/other dist/new"), @r"dist/tracked: '1\n' -> '2\n'");
    assert_eq!(repo.peek("dist/new"), "(Ignored)");
    assert_snapshot!(repo.effect_of("git rm -qf dist/tracked"), @r"dist/tracked: '2\n' -> absent");
}

#[test]
fn nested_repositories_are_one_uncovered_path() {
    let repo = Repo::new(
        "git init -q ../lib; (cd ../lib; echo '*.o' > .gitignore; git add .; git commit -qm lib)
        git submodule -q add ../lib sub; mkdir ours; echo 1 > ours/file",
    );
    repo.assert_matches_git(&repo.snapshot());
    assert_eq!(repo.effect_of("echo 1 > sub/built.o"), "");
    assert_snapshot!(repo.effect_of("echo 1 > sub/file; git clone -q ../lib clone; mkdir plain; echo 1 > plain/file"), @r"
    clone: absent -> (NestedRepository)
    plain/file: absent -> '1\n'
    sub: (NestedRepository) -> (NestedRepository)
    ");
    assert_snapshot!(repo.effect_of("git init -q plain; git init -q ours; echo 2 > ours/file; rm -rf clone"), @r"
    clone: (NestedRepository) -> absent
    ours/file: '1\n' -> '2\n'
    plain: absent -> (NestedRepository)
    plain/file: '1\n' -> (NestedRepository)
    ");

    repo.sh("rm -rf plain ours/.git; git submodule -q deinit -f sub");
    repo.assert_matches_git(&repo.snapshot());
    repo.sh("git worktree add -q inside");
    assert_eq!(repo.effect_of("echo 3 > inside/ours/file"), "");
    assert_eq!(repo.peek("inside/ours/file"), "(NestedRepository)");
}

#[test]
fn nothing_is_read_through_a_symlink() {
    let repo = Repo::new("mkdir ../outside; echo 1 > ../outside/file; ln -s ../outside link");
    assert_eq!([repo.peek("link/file"), repo.peek("link")], ["absent", "'../outside' Symlink"]);
    assert_eq!(repo.effect_of("echo 2 > link/file"), "");
}

#[test]
fn line_endings_are_those_on_disk() {
    let repo = Repo::new(
        r"git config core.autocrlf true
        printf 'a\nb\n' > lf; printf 'a\r\nb\r\n' | tee crlf touched; printf 'a\r\nb\n' | tee mixed named touched-mixed",
    );
    repo.settle();
    let before = repo.tree().lock().unwrap().snapshot(&Unwatched, &[path("named"), path("nothing/here")]).unwrap();
    repo.sh(r"for f in lf crlf mixed named; do printf 'c\r\n' >> $f; done; touch touched touched-mixed");
    assert_snapshot!(repo.show(&repo.changes(&before, &repo.snapshot())), @r"
    crlf: 'a\r\nb\r\n' -> 'a\r\nb\r\nc\r\n'
    lf: 'a\nb\n' -> 'a\nb\nc\r\n'
    mixed: (Filtered) -> 'a\r\nb\nc\r\n'
    named: 'a\r\nb\n' -> 'a\r\nb\nc\r\n'
    ");
}

#[test]
fn filters_are_never_run_and_never_trusted() {
    let repo = Repo::new(
        r"git config filter.upper.clean 'touch ~/ran; tr a-z A-Z'
        printf '[attr]shout filter=upper\n*.up shout\n*.id ident\n' > .gitattributes
        echo text | tee edited.up named.up touched.up; echo SAME > same.up; echo '$Id: 1 $' > a.id",
    );
    repo.settle();
    repo.sh("rm ~/ran");
    let first = repo.snapshot();
    let before = repo.tree().lock().unwrap().snapshot(&Unwatched, &[path("named.up")]).unwrap();
    assert_eq!(repo.changes(&first, &before), []);
    repo.sh("echo new | tee edited.up named.up same.up a.id; touch touched.up");
    assert_snapshot!(repo.show(&repo.changes(&before, &repo.snapshot())), @r"
    a.id: (Filtered) -> 'new\n'
    edited.up: (Filtered) -> 'new\n'
    named.up: 'text\n' -> 'new\n'
    same.up: 'SAME\n' -> 'new\n'
    ");
    repo.turn("1", "");
    assert!(!repo.home.path().join("ran").exists());
}

#[test]
fn a_new_lfs_rule_or_size_limit_is_no_change() {
    let repo = Repo::new("echo 12345 | tee a.bin other");
    assert_eq!(repo.effect_of("echo '*.bin filter=lfs' > .git/info/attributes"), "");
    assert_eq!(repo.peek("a.bin"), "(Lfs)");
    let before = repo.snapshot();
    let after = Worktree { max_file_bytes: 3, ..repo.tree() }.lock().unwrap().snapshot(&Unwatched, &[]).unwrap();
    assert_eq!(repo.changes(&before, &after), []);
}

/// Other systems refuse such names.
#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf8_are_in_the_tree_and_shown_lossily() {
    let repo = Repo::new("");
    assert_snapshot!(repo.effect_of(r#"echo 1 > "$(printf 'caf\351')""#), @"caf�: absent -> (Unreadable)");
    repo.assert_matches_git(&repo.snapshot());
}

#[test]
fn names_and_depths_that_would_hurt_git_are_left_out() {
    let repo = Repo::new("");
    let deep = "d/".repeat(101);
    let changes = repo.turn("1", &format!("mkdir -p {deep} git~1; echo 1 | tee {deep}file git~1/config '.git .'"));
    assert_eq!(repo.show(&changes), format!("{}: absent -> (Unreadable)\n", deep.trim_end_matches('/')));
    assert_eq!(repo.peek(&format!("{deep}file")), "(Unreadable)");
    repo.assert_sound();
}

#[test]
fn what_cannot_be_read_is_not_taken_for_deleted() {
    // Nothing is unreadable to root.
    if rustix::process::geteuid().is_root() {
        return;
    }
    let repo = Repo::new("mkdir dir; echo 1 | tee file dir/file");
    let effect = repo.effect_of("chmod 0 file dir");
    repo.sh("chmod 700 file dir");
    assert_eq!(effect, "dir: absent -> (Unreadable)\ndir/file: '1\\n' -> (Unreadable)\nfile: '1\\n' -> (Unreadable)\n");
}

#[test]
fn a_deletion_is_recoverable_only_if_a_snapshot_would_hold_it_all() {
    let repo = Repo::new(
        "mkdir -p plain/sub art/sub notes large; echo '*.psd filter=lfs' > art/sub/.gitattributes
        echo 1 | tee plain/a plain/sub/b art/a.psd art/sub/b.psd notes/a notes/b; yes | head -600 > large/a",
    );
    repo.tree().lock().unwrap().hide([&path("notes/b")]).unwrap();
    let names = ["plain", "art/a.psd", "notes/a", "missing", "art", "notes", "large"];
    let covered: Vec<_> = names.into_iter().filter(|name| repo.tree().covers(&path(name))).collect();
    assert_eq!(covered, names[..4]);
}
