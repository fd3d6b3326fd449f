//! Mail at the end of a Kimi Code turn, which `kimi -p` may exit without reading.

use serde_json::json;

use crate::support::{Session, TestEnv};

fn state(env: &TestEnv) -> String {
    env.json(&["queue", "show", "1.1"])["state"].as_str().unwrap().into()
}

#[test]
fn it_is_accepted_only_once_the_model_has_gone_on() {
    let env = TestEnv::new();
    let kimi = Session::new("kimi", "k", env.user()).started();
    kimi.prompt();
    env.ahub(&["say", "@kimi", "One more thing"]).success();
    assert!(Session::told(&kimi.stop()).contains("One more thing"));
    assert_eq!(state(&env), "dispatching");
    kimi.hook("Stop", json!({"stop_hook_active": true}));
    assert_eq!(state(&env), "completed");
}

#[test]
fn it_is_unknown_if_the_client_exits_first() {
    let env = TestEnv::new();
    let hook =
        |event: &str| format!("echo '{}' | ahub hook kimi", json!({"hook_event_name": event, "session_id": "k"}));
    let script = format!("{}; ahub say @kimi 'One more thing'; {}", hook("UserPromptSubmit"), hook("Stop"));
    // The client is the first process above the hook that is not a shell.
    let printed = env.user().run("perl", &["-e", "system @ARGV; exit 0", "sh", "-c", &script]).success();
    assert!(printed.contains("> One more thing"), "{printed}");
    assert_eq!(state(&env), "needs_review");
}
