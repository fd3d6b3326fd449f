//! Many editors and git clients read a repository through libgit2. `.ci/run` installs its Python binding and runs this.

#![cfg(feature = "client-tests")]

use crate::support::two_files;

const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/pygit2/bin/python");

#[test]
fn it_lists_and_walks_every_ref() {
    let env = two_files();
    for turn in 0..10 {
        env.turn("ada", &format!("echo {turn} >> a.txt"));
    }
    env.peer("ada").does("commit -m Work");
    let script = "import pygit2; repo = pygit2.Repository('.')
refs = [repo.references[name].peel() for name in repo.references]
commits = {c.id for ref in refs if ref.type_str == 'commit' for c in repo.walk(ref.id)}
print(len(refs), len(commits), len([repo[it].read_raw() for it in repo.odb]) > 40, repo.status())";
    assert_eq!(env.user().run(PYTHON, &["-c", script]).success(), "12 3 True {}\n");
}
