use std::fs;

use crate::support::TestEnv;

#[test]
fn the_demo_plays_whoever_starts_it_and_leaves_nothing() {
    let env = TestEnv::without_hub(&[], &[("README.md", "hello\n")]);
    let scratch = env.root.join("scratch dir");
    fs::create_dir(&scratch).unwrap();
    fs::write(env.root.join("home/.gitconfig"), "[commit]\ngpgsign = true\n[diff]\nexternal = false\n").unwrap();
    let caller = env.peer("someone").with("TMPDIR", scratch.display()).with("COLUMNS", 100);
    let caller =
        caller.with("CODEX_THREAD_ID", "1").with("AHUB_DISABLE", 1).with("GIT_DIR", env.path(".git").display());

    insta::assert_snapshot!(caller.ahub(&["demo"]), @r#"
    Two scripted agents share one work tree. The hooks, commands and git are real.

    1. Claude claims a task, and changes one file with its edit tool and one with sed
       claude $ ahub task propose 'Charge tax' --owner me
              Task 1 "Charge tax" is in progress, claimed by claude.
       claude edits cart.py
              -    return sum(item.price for item in items)
              +    return sum(item.price for item in items) * (1 + TAX)
       claude $ sed -i.old s/0.0/0.2/ shop.toml && rm shop.toml.old

    2. Codex changes other lines of the same file, and hears whose work is there
       codex  $ ahub task propose 'Format the receipt' --owner me
              Task 2 "Format the receipt" is in progress, claimed by codex.
       codex  edits cart.py
              -    return f"Total: {total(items)}"
              +    return f"Total: ${total(items):.2f}"
       codex  is told:
              [ahub] claude has uncommitted changes in cart.py (line 2) for task 1 "Charge tax".
              [ahub] Leave their lines as they are.
              [ahub] You changed cart.py (line 6), and claude has uncommitted changes in cart.py (line
              2) for task 1 "Charge tax".
              [ahub] They have been told.

    3. Both turns are on record, with nothing committed
       you    $ ahub turns
              TURN  PEER    TASK  STATE      STARTED  FILES
              2     codex   2     completed  0s ago   cart.py
              1     claude  1     completed  0s ago   cart.py, shop.toml

    4. Undoing Claude's turn removes both of its changes, and keeps Codex's
       you    $ ahub undo 1 --yes
              Undid turn 1 by claude:
                reverted  cart.py    later changes stay
                reverted  shop.toml  inferred from snapshots
              This is turn 3; `ahub undo 3 --yes` brings the changes back.
       you    $ git diff
              --- a/cart.py
              +++ b/cart.py
              -    return f"Total: {total(items)}"
              +    return f"Total: ${total(items):.2f}"

    The files were checked, and the scratch repository is gone.
    To do this with your own agents, run `ahub up` in a repository, then start `claude` or `codex`.
    "#);
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0);
    assert!(!env.path(".git/ahub").exists());
}
