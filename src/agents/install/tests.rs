//! What holds for every kind of entry, in files as people keep them.

use super::*;

const TEMPLATE: &str = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": ""}]}]}}"#;
const HOOKS: Hooks =
    Hooks { client: "x", template: TEMPLATE, only: None, with_status_line: false, lists: &[(&["allow"], "tools")] };

fn add(entry: &(dyn Entry + 'static), text: &str) -> String {
    entry.add_to_file(text, &Program::new("/new/ahub")).unwrap_or_else(|fault| fault.to_string())
}

fn block() -> Block {
    Block { purpose: "", markers: ["<", ">"], body: "ours\n".into() }
}

#[test]
fn adding_is_repeatable_and_removing_gives_the_file_back() {
    let json = "// ours\n{\n\t\"allow\": [\"a\"], // why\n\t\"hooks\": {\n\t\t\"Stop\": [\n\t\t\t{\"hooks\": []},\n\t\t],\n\t},\n}\n";
    let toml = "# ours\nmodel = 'x' # why\n\n[mcp_servers.other]\ncommand = \"other\"\n\n[tui]\nx = 1\n";
    let cases: [(&dyn Entry, &str); 5] = [
        (&HOOKS, json),
        (&JsonServer { under: vec!["projects".into(), "/a \"b\"".into()], ..JsonServer::default() }, json),
        (&TomlServer { needed_by: None }, toml),
        (&TomlServer { needed_by: Some("/a \"b\"".into()) }, toml),
        (&block(), "# Title\n\nText\n"),
    ];
    for (entry, clean) in cases {
        let saved_on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(add(entry, &saved_on_windows(clean)), saved_on_windows(&add(entry, clean)));
        for text in [clean, &saved_on_windows(clean)] {
            let added = add(entry, text);
            assert_ne!(added, text);
            assert_eq!(add(entry, &added), added);
            assert_eq!(entry.remove_from_file(&added).unwrap(), text);
        }
    }
}

#[test]
fn old_hooks_become_one_for_each_event_and_foreign_ones_keep_their_place() {
    let old = r#"{"allow": ["tools"], "hooks": {
  "Retired": [{"hooks": [{"command": "ahub hook x"}]}],
  "Stop": [
    {"hooks": [{"command": "other hook x"}, {"command": "'/old place/ahub' hook x", "timeout": 5}]},
    {"hooks": [{"command": "ahub check-path --hook"}]},
    {"matcher": "Edit", "hooks": [{"command": "ahub hook x"}]},
    {"hooks": [{"command": "ahub hook x"}]}
  ]
}}"#;
    insta::assert_snapshot!(add(&HOOKS, old), @r#"
    {"allow": ["tools"], "hooks": {
      "Stop": [
        {"hooks": [{"command": "other hook x"}, {"command": "command -v /new/ahub >/dev/null || exit 0; exec /new/ahub hook x", "timeout": 5}]},
        {"hooks": [{"command": "ahub check-path --hook"}]}
      ]
    }}
    "#);
}

#[test]
fn repositories_that_share_the_persons_settings_remove_only_their_own_part() {
    let hooks = |dir: &str| Box::new(Hooks { only: Some(dir.into()), ..HOOKS }) as Box<dyn Entry>;
    let server = |dir: &str| Box::new(TomlServer { needed_by: Some(dir.into()) }) as Box<dyn Entry>;
    for (first, second, text) in [(hooks("/a"), hooks("/b"), "{}"), (server("/a"), server("/b"), "")] {
        let both = add(&*second, &add(&*first, text));
        let one = first.remove_from_file(&both).unwrap();
        assert_ne!(one, both);
        assert_eq!(add(&*second, &one), one);
        assert!(!second.remove_from_file(&one).unwrap().contains("ahub"));
    }
}

#[test]
fn a_server_joins_the_others_however_their_table_is_written() {
    let server = TomlServer { needed_by: None };
    for text in
        ["mcp_servers = { a = { command = 'a' } }", "mcp_servers.a.command = 'a'\n", "[mcp_servers]\na.command = 'a'"]
    {
        let added: toml_edit::DocumentMut = add(&server, text).parse().unwrap();
        let command = |name: &str| added["mcp_servers"][name]["command"].as_str();
        assert_eq!((command("a"), command("ahub")), (Some("a"), Some("/new/ahub")));
    }
}

#[test]
fn a_fault_is_named_with_its_line() {
    let server = TomlServer { needed_by: None };
    let faults = [
        add(&HOOKS, "{\n\"a\": 1\n\"b\": 2}"),
        add(&HOOKS, "{\n\"hooks\": {\n\"Stop\": {}}}"),
        add(&HOOKS, "\n[]"),
        add(&server, "a = 1\nb = \n"),
        add(&server, "a = 1\nmcp_servers = 3\n"),
        add(&block(), "a\n<\nb\n"),
    ];
    insta::assert_snapshot!(faults.join("\n"), @"
    line 2: this is not valid JSON: Expected comma
    line 3: `hooks.Stop` should be a list
    line 2: the file should be an object
    line 2: this is not valid TOML: string values must be quoted, expected literal string
    line 2: `mcp_servers` should be a table
    line 2: ahub's block has no `>` line
    ");
}
