//! What `init` and `uninstall` do to the person's own settings.

use crate::setup::{copy_of_ahub, disk, init, person, repository};

#[test]
fn clients_that_have_never_run_are_set_up_and_leave_no_directory_behind() {
    let env = repository();
    let before = disk(&env);
    person(&env).ahub(&["init", "--agent", "kimi,qwen,gemini,opencode,pi"]).success();
    assert_eq!(env.sh("cd ../home; ls .config/opencode/plugins .pi/agent/extensions").matches("ahub-").count(), 2);
    person(&env).ahub(&["uninstall"]).success();
    assert_eq!(disk(&env), before);
}

#[test]
fn both_entries_leave_a_file_that_was_edited_and_then_set_up_again() {
    let (env, file) = (repository(), ".gemini/settings.json");
    person(&env).ahub(&["init", "--agent", "gemini"]).success();
    env.edit(file, "{", "{\n  \"theme\": \"dark\",");
    person(&env).run(&copy_of_ahub(&env, "moved"), &["init"]).success();
    person(&env).ahub(&["uninstall"]).success();
    assert_eq!(env.read(file).trim_end(), "{\n  \"theme\": \"dark\"\n}");
}

#[test]
fn a_status_line_that_the_person_has_set_for_every_repository_stays() {
    let (env, file) = (repository(), "../home/.claude/settings.json");
    let settings = r#"{"statusLine": {"type": "command", "command": "ahub status-line claude"}}"#;
    env.write(file, settings);
    init(&env).success();
    person(&env).ahub(&["uninstall"]).success();
    assert_eq!(env.read(file), settings);
}
