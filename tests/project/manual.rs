use std::fmt::Write;
use std::fs;

use ahub::model::settings::KEYS;
use clap::{Arg, Command};
use regex::Regex;

use crate::files;

const REFERENCE: &str = "docs/commands.md";

#[test]
fn the_command_reference_is_current() {
    let mut root = ahub::args::command();
    root.build();
    let mut page = "# Commands\n\n`AHUB_UPDATE_DOCS=1 cargo test --test project` writes this page from the program's own help.\n\n\
                    Every command takes these:\n\n"
        .to_owned();
    page.extend(root.get_arguments().filter(|arg| arg.is_global_set()).filter_map(|arg| argument("", arg)));
    for command in visible(&root) {
        writeln!(page, "\n## {}\n", command.get_name()).unwrap();
        describe(&mut page, command);
    }
    page.push_str(
        "\n## MCP tools\n\nRequired arguments are in bold.\n\n| Tool | Arguments | What it does |\n|---|---|---|\n",
    );
    for tool in ahub::mcp::definitions() {
        let required = tool.input_schema.get("required").and_then(|it| it.as_array()).cloned().unwrap_or_default();
        let names =
            tool.input_schema.get("properties").and_then(|it| it.as_object()).into_iter().flat_map(|it| it.keys());
        let names: Vec<_> = names
            .map(|it| if required.contains(&it.as_str().into()) { format!("**{it}**") } else { it.clone() })
            .collect();
        let description = tool.description.unwrap().replace('|', "\\|");
        writeln!(page, "| `{}` | {} | {description} |", tool.name, names.join(", ")).unwrap();
    }
    if std::env::var_os("AHUB_UPDATE_DOCS").is_some() {
        fs::write(REFERENCE, &page).unwrap();
    }
    assert!(
        fs::read_to_string(REFERENCE).unwrap() == page,
        "{REFERENCE} is out of date; its first line says what to run"
    );
}

fn visible(parent: &Command) -> impl Iterator<Item = &Command> {
    parent.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help")
}

fn describe(page: &mut String, command: &Command) {
    if !command.is_subcommand_required_set() {
        let usage = command.clone().render_usage().to_string();
        let usage = usage
            .lines()
            .next()
            .unwrap()
            .trim_start_matches("Usage: ")
            .replace(" [OPTIONS]", "")
            .replace(" [COMMAND]", "");
        writeln!(page, "- `{usage}`: {}", command.get_about().unwrap()).unwrap();
        page.extend(command.get_arguments().filter(|arg| !arg.is_global_set()).filter_map(|arg| argument("  ", arg)));
    }
    visible(command).for_each(|part| describe(page, part));
}

/// `None` for one that the usage line already says all about.
fn argument(indent: &str, arg: &Arg) -> Option<String> {
    let takes_values = arg.get_action().takes_values();
    let choices: Vec<_> =
        arg.get_possible_values().iter().filter(|_| takes_values).map(|it| format!("`{}`", it.get_name())).collect();
    let default = arg.get_default_values().first().filter(|_| takes_values);
    let parts = [
        arg.get_help().map(ToString::to_string),
        (!choices.is_empty()).then(|| format!("({})", choices.join(", "))),
        default.map(|it| format!("[default: {}]", it.display())),
    ];
    let text = parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
    (!text.is_empty() && !arg.is_hide_set() && arg.get_id() != "help").then(|| format!("{indent}- `{arg}`: {text}\n"))
}

#[test]
fn every_setting_is_in_the_manual() {
    let page = include_str!("../../docs/settings.md");
    let missing: Vec<_> = KEYS
        .iter()
        .map(|key| key.name)
        .filter(|name| !page.contains(&format!("| `{}", name.trim_end_matches('*'))))
        .collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let readme = fs::read_to_string("README.md").unwrap();
    let pages = files("docs", "md");
    let unlisted = pages.iter().map(|(path, _)| path.display().to_string()).filter(|path| !readme.contains(path));
    let mut faults: Vec<_> = unlisted.map(|path| format!("the README does not list {path}")).collect();

    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    for (path, text) in pages.into_iter().chain([("README.md".into(), readme)]) {
        for found in link.captures_iter(&text) {
            let target = if found[1].is_empty() { path.clone() } else { path.with_file_name("").join(&found[1]) };
            let has_anchor = |anchor: regex::Match<'_>| {
                anchors(&fs::read_to_string(&target).unwrap()).any(|it| it == anchor.as_str())
            };
            if !target.exists() || !found.get(2).is_none_or(has_anchor) {
                faults.push(format!("{}: {}", path.display(), &found[0]));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}

fn anchors(page: &str) -> impl Iterator<Item = String> {
    let headings = page.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    headings.map(|it| it.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', ""))
}
