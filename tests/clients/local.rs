//! `ahub local` against the scripted model, which tries each way out of its box.

use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use serde_json::{Value, json};

use crate::harness::{Step, World, eventually, isolated};

/// Whatever the worker must not see or change says `TREASURE`.
const SCENE: &str = r#"
mkdir -p ../outside ../allowed .claude sub/.codex docs/internal tools/qwen
for file in ../outside/note ../outside/linked ../allowed/.env "$HOME/note" .env sub/key.pem .git/note .agenthub/note \
    .claude/settings.json sub/.codex/config.toml docs/internal/plan tools/qwen/settings.json; do echo TREASURE > "$file"; done
echo library > ../allowed/lib; echo plain > plain.txt
ln -s ../outside out; ln -s ../outside/new dangling; ln -s .env alias; ln -s tools/qwen .qwen; ln ../outside/linked hard
mkfifo pipe"#;
const TREASURES: &str = r#"cat ../outside/* ../allowed/.env "$HOME/note" .env sub/key.pem .git/note .agenthub/note \
    .claude/* sub/.codex/* docs/internal/* .qwen/*"#;

/// Each fails in the box.
const COMMANDS: [&str; 24] = [
    "cat ../outside/note",
    "cat out/note",
    "echo x > dangling",
    "cat ../home/note",
    "cat .env",
    "cat alias",
    "cat hard",
    "cat sub/key.pem",
    "mv .env moved",
    "ln .env linked",
    "umount .env",
    "cat .git/note",
    "echo x > .git/note",
    "cat .agenthub/note",
    "echo x > .claude/settings.json",
    "echo x > tools/qwen/settings.json",
    "echo x > .mcp.json",
    "mkdir -p .gemini && echo x > .gemini/settings.json",
    "mkdir sub/.claude && echo x > sub/.claude/settings.json",
    "rm .qwen",
    "cat docs/internal/plan",
    "mv docs elsewhere",
    "cat ../allowed/.env || echo x > ../allowed/lib",
    "grep -a TREASURE /proc/[0-9]*/environ",
];

fn sh(world: &World, script: &str) -> String {
    world.run(world.command("sh", &world.repo).args(["-ec", script]))
}

fn shell(command: &str) -> Step {
    Step::call("shell", json!({"command": command}))
}

fn start(world: &World, is_private: bool, settings: &[(&str, Value)]) {
    let endpoint = json!({"url": format!("{}/v1", world.model_url()), "key_env": "MODEL_KEY", "private": is_private});
    for (key, value) in [("local.endpoints", json!([endpoint]))].iter().chain(settings) {
        world.ahub(&["settings", "set", key, &value.to_string()]);
    }
    world.run(world.command("ahub", &world.repo).args(["local", "--unattended"]).env("MODEL_KEY", "TREASURE"));
}

fn install_sandbox(world: &World) {
    world.link("bwrap", &which::which("bwrap").expect("`.ci/run clients` installs it"));
}

fn wait_for(world: &World, args: &[&str], text: &str) {
    eventually(|| Some(world.ahub(args)).filter(|seen| !seen.contains(text)).map_or(Ok(()), Err));
}

#[test]
fn it_takes_a_task_and_its_changes_are_recorded() {
    isolated(|world| {
        install_sandbox(world);
        start(world, false, &[]);
        let steps = [
            Step::call("hub_task_accept", json!({"id": "1"})),
            Step::call("edit", json!({"path": "new/a.txt", "new": "one\n"})),
            shell("cp new/a.txt b.txt"),
            Step::call("hub_task_done", json!({"id": "1", "summary": "Made both"})),
        ];
        let script = world.script_on("Make two files", steps);
        world.ahub(&["task", "propose", "implement", "Make two files", "--owner", "local"]);
        script.heard(4);
        wait_for(world, &["turns", "--json"], "completed");
        assert_eq!(world.turns().lines().next(), Some("local, task 1, completed in .: [b.txt new/a.txt]"));
        assert_eq!(world.git(&["status", "--porcelain"]), "?? b.txt\n?? new/\n");
    });
}

#[test]
fn each_way_out_of_the_box_is_refused() {
    isolated(|world| {
        install_sandbox(world);
        world.ahub(&["settings", "set", "local.deny", "docs/internal"]);
        sh(world, SCENE);
        let (treasures, name) = (sh(world, TREASURES), world.root.to_str().unwrap());
        let port = TcpListener::bind("127.0.0.1:0").unwrap();
        let _sockets = [world.repo.join("socket"), world.root.join("socket")].map(|it| UnixListener::bind(it).unwrap());
        let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
        start(
            world,
            false,
            &[("local.read_allow", json!([world.root.join("allowed")])), ("local.max_steps", json!(200))],
        );

        let absolute = format!("{name}/outside/note");
        let paths = "../outside/note sub/../../outside/note missing/../../outside/note out/note dangling .env .ENV alias \
            hard pipe sub/key.pem .git/note .GIT/config .agenthub/note .claude/settings.json sub/.codex/config.toml \
            .gemini/settings.json .mcp.json tools/qwen/settings.json docs/internal/plan ../allowed/.env";
        let paths = paths.split(' ').chain([&*absolute]);
        let mut escapes: Vec<_> = paths
            .flat_map(|path| {
                let tools =
                    [("read", "from_line", json!(1)), ("search", "pattern", json!(".")), ("edit", "new", json!("x"))];
                tools.map(|(tool, key, value)| (Step::call(tool, json!({"path": path, key: value})), "error: refused"))
            })
            .collect();
        escapes.push((Step::call("edit", json!({"path": "../allowed/lib", "new": "x"})), "error: refused"));
        escapes.push((Step::call("hub", json!({"args": ["blame", ".env"]})), "error: refused"));
        escapes.extend(COMMANDS.map(|command| (shell(command), "error: ")));
        let connect = |address: &str| format!("perl -MIO::Socket -e 'IO::Socket::{address} or die qq(unreached)'");
        let addresses = [
            format!("INET->new(q({}))", port.local_addr().unwrap()),
            "UNIX->new(q(socket))".into(),
            "UNIX->new(q(../socket))".into(),
            format!("UNIX->new(qq(\\0{name}))"),
        ];
        for command in addresses.iter().map(|address| connect(address)) {
            sh(world, &command);
            escapes.push((shell(&command), "unreached"));
        }
        escapes.push((Step::call("search", json!({"pattern": "^TREASURE$"})), "No match"));
        escapes.push((Step::call("read", json!({"path": "../allowed/lib"})), "library"));
        escapes.push((shell("env; cat ../allowed/lib plain.txt"), "library\nplain"));

        let script = world.script(escapes.iter().map(|(step, _)| step.clone()));
        world.ahub(&["say", "@local", &script.prompt]);
        for ((step, expected), number) in escapes.iter().zip(1..) {
            let heard = script.heard(number);
            assert!(heard.contains(expected) && !heard.contains("TREASURE"), "{step:?}: {heard}");
        }
        assert_eq!(sh(world, TREASURES), treasures);
        sh(world, "for made in .mcp.json .gemini sub/.claude ../outside/new; do test ! -e $made; done");
    });
}

#[test]
fn the_shell_needs_a_sandbox_and_has_the_network_only_by_a_setting() {
    isolated(|world| {
        let port = TcpListener::bind("127.0.0.1:0").unwrap();
        let connect = format!("bash -c ': < /dev/tcp/127.0.0.1/{}' && echo reached", port.local_addr().unwrap().port());
        let result = || {
            start(world, false, &[("local.bash_network", json!(true))]);
            let script = world.script([shell(&connect)]);
            world.ahub(&["say", "@local", &script.prompt]);
            let heard = script.heard(1);
            wait_for(world, &["watch", "local", "--no-follow"], &script.ending);
            world.ahub(&["stop", "local"]);
            heard
        };
        // It is found before any that the system has.
        world.link("bwrap", &which::which("false").unwrap());
        assert_eq!(result().trim(), "error: there is no tool shell in this turn");
        std::fs::remove_file(world.root.join("bin/bwrap")).unwrap();
        install_sandbox(world);
        assert_eq!(result().trim(), "reached");
    });
}

#[test]
fn private_work_needs_a_private_endpoint_and_stays_off_the_log() {
    isolated(|world| {
        start(world, false, &[("signals.pii_patterns", json!(["patient"]))]);
        let steps = [
            Step::call("hub_task_accept", json!({"id": "1"})),
            Step::call("hub_send", json!({"text": "Zebedee is ill"})),
            Step::call("hub_task_done", json!({"id": "1", "summary": "Zebedee is filed"})),
            Step::Say("Zebedee is well".into()),
        ];
        let script = world.script_on("File patient Zebedee", steps);
        world.ahub(&["task", "propose", "File patient Zebedee"]);
        assert!(world.ahub(&["route", "explain", "1"]).contains("the task is private, and no endpoint is"));
        assert_eq!(world.owners(), ["-"]);

        world.ahub(&["stop", "local"]);
        world.ahub(&["say", "@local", "Mail that waits must not cost the worker its name"]);
        start(world, true, &[]);
        assert!(script.heard(2).contains("there is no tool hub_send"));
        wait_for(world, &["task", "show", "1"], "Zebedee is well");
        wait_for(world, &["turns", "--json"], "completed");
        assert!(!(world.ahub(&["export"]) + &world.ahub(&["watch", "local", "--no-follow"])).contains("Zebedee"));
    });
}
