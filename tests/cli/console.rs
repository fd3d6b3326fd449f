//! Who may open the console, and where. `tests/clients` drives it under tmux.

use crate::support::TestEnv;

#[test]
fn it_needs_the_person_and_a_terminal() {
    let env = TestEnv::new();
    insta::assert_snapshot!(format!("{}{}", env.peer("ada").ahub(&["console"]), env.ahub(&["console"])), @"
    exit: 2
    stderr:
    error: only the person may run `ahub console`
    hint: ask the person to run it in their own terminal
    exit: 2
    stderr:
    error: the console needs a terminal
    hint: from a script, use `ahub tail` or `ahub status --json`
    ");
}
