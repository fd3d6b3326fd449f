//! Each stated limit refuses with its figure, stores nothing, and needs little memory to do so.

use serde_json::json;

use crate::support::{Actor, Output, TestEnv};

/// Several times the largest payload that is accepted, and far less than the input that is refused.
const DATA_KILOBYTES: usize = 300_000;
const GIGABYTE_OF_SPACES: &str = "head -c 1000000000 /dev/zero | tr '\\0' ' '";

/// `before` is a command whose output ahub reads.
fn capped(actor: &Actor, before: &str, args: &[&str]) -> Output {
    let script = format!(r#"{before} | (ulimit -d {DATA_KILOBYTES}; exec ahub "$@")"#);
    actor.run("sh", &[&["-c", &script, "sh"], args].concat())
}

#[test]
fn a_command_past_a_limit_is_refused() {
    let env = TestEnv::new();
    let ada = env.peer("ada");
    ada.ahub(&["task", "propose", "Mine", "--owner", "me"]).success();
    env.sh("truncate -s 50G ../export.jsonl");
    let (title, text) = ("x".repeat(501), "x".repeat(65_537));
    let numbers: Vec<_> = (1..=1001).map(|number| number.to_string()).collect();
    let many =
        |flag| ["task", "propose", "Wide"].into_iter().chain(numbers.iter().flat_map(move |it| [flag, it.as_str()]));
    let cases: [(&Actor, Vec<&str>, &str); 13] = [
        (&ada, vec!["task", "propose", &title], "500"),
        (&ada, vec!["task", "propose", "Long", "--detail", &text], "65536"),
        (&ada, many("--path").collect(), "1000"),
        (&ada, many("--symbol").collect(), "1000"),
        (&ada, many("--after").collect(), "1000"),
        (&ada, vec!["task", "done", "1", "--summary", &text], "65536"),
        (&ada, vec!["task", "checkpoint", "1", &text], "65536"),
        (&ada, vec!["task", "question", "1", &text], "65536"),
        (&ada, vec!["task", "decline", "1", "--reason", &text], "65536"),
        (&ada, vec!["say", "@user", &text], "65536"),
        (&ada, vec!["remember", &text], "65536"),
        (&ada, vec!["ask", &text], "65536"),
        (&env.user(), vec!["import", "beads", "../export.jsonl"], "256 MB"),
    ];
    let log = env.log_subjects();
    for (actor, args, figure) in cases {
        let output = capped(actor, "true", &args);
        assert!(output.code == Some(2) && output.stderr.contains(figure), "{:?}: {output}", &args[..2]);
    }
    assert_eq!(env.log_subjects(), log);
}

#[cfg(target_os = "linux")]
#[test]
fn a_stream_past_a_limit_is_not_held_in_memory() {
    let env = TestEnv::new();
    assert_eq!(capped(&env.user(), GIGABYTE_OF_SPACES, &["hook", "claude"]).success(), "");
    assert!(env.ahub(&["logs"]).success().contains("over the limit of 64 MiB"));

    let ping = json!({"jsonrpc": "2.0", "id": 7, "method": "ping"});
    let requests = format!(
        r#"(printf '{{"jsonrpc":"2.0","id":6,"method":"ping",'; {GIGABYTE_OF_SPACES}; echo }}; echo '{ping}')"#
    );
    let replies = capped(&env.peer("ada"), &requests, &["mcp"]).stdout;
    assert!(replies.contains("Invalid request") && replies.contains(r#""id":7"#), "{replies}");
}

#[test]
fn a_file_past_the_limit_is_not_read() {
    let env = TestEnv::new();
    let output = capped(&env.user(), "true", &["run", "--as", "ada", "--", "truncate", "-s", "50G", "huge"]);
    assert_eq!(output.code, Some(0), "{output}");
    assert_eq!(env.json(&["turns"])["turns"][0]["files"][0]["not_covered"], "too_large");
}
