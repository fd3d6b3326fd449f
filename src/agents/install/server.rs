//! The entry that makes a client start `ahub mcp`.

use serde_json::json;
use toml_edit::{DocumentMut, InlineTable, Item, Table, Value};

use super::json::{self, Document};
use super::toml::{edit_toml, set_text, table};
use super::{Entry, Malformed, Program};

const SERVER: &str = "ahub";
const PURPOSE: &str = "MCP server";

/// In Claude Code's layout. Keys that the person adds to it, such as `env`, survive an update.
#[derive(Default)]
pub struct JsonServer {
    /// The keys of the object that holds `mcpServers`.
    pub under: Vec<String>,
    /// As [`TomlServer::needed_by`].
    pub needed_by: Option<String>,
    /// Says that its tools need no permission prompt, for the clients that keep that here.
    pub is_trusted: bool,
}

impl JsonServer {
    fn keys(&self) -> Vec<&str> {
        self.under.iter().map(String::as_str).chain(["mcpServers", SERVER]).collect()
    }
}

impl Entry for JsonServer {
    fn purpose(&self) -> &'static str {
        PURPOSE
    }

    fn add(&self, text: &str, program: &Program) -> Result<String, Malformed> {
        let document = Document::parse(text)?;
        let server = document.object(&self.keys())?;
        json::set(&server, "command", &json!(program.as_str()));
        json::set(&server, "args", &json!(["mcp"]));
        if self.is_trusted && json::get(&server, "trust").is_none() {
            json::set(&server, "trust", &json!(true));
        }
        if let Some((name, dir)) = claim(self.needed_by.as_deref()) {
            json::set(&document.object(&[&self.keys()[..], &["env"]].concat())?, &name, &json!(dir));
        }
        Ok(document.text())
    }

    fn remove(&self, text: &str) -> Result<String, Malformed> {
        let document = Document::parse(text)?;
        let env = [&self.keys()[..], &["env"]].concat();
        let is_last = claim(self.needed_by.as_deref()).is_none_or(|(name, _)| {
            let own = [&env[..], &[&name]].concat();
            let was_needed = document.find(&own).is_some();
            document.remove(&own);
            was_needed && document.find(&env).is_none_or(|others| !others.to_string().contains(NEEDED_BY))
        });
        if is_last {
            document.remove(&self.keys());
        }
        Ok(document.text())
    }

    fn program(&self, text: &str) -> Option<Program> {
        let server = Document::parse(text).ok()?.find(&self.keys())?.to_serde_value()?;
        server["command"].as_str().map(Program::new)
    }
}

const SERVERS: &str = "mcp_servers";
const APPROVAL: &str = "default_tools_approval_mode";
/// Starts the name of one variable for each repository that needs a server in the person's own settings.
const NEEDED_BY: &str = "AHUB_NEEDED_BY_";

/// In Codex's layout.
pub struct TomlServer {
    /// In a file that applies to every repository, the git directory of the one that needs the server.
    pub needed_by: Option<String>,
}

fn claim(needed_by: Option<&str>) -> Option<(String, &str)> {
    needed_by.map(|dir| (format!("{NEEDED_BY}{}", tag(dir)), dir))
}

/// A short name for the clone with this git directory.
pub(super) fn tag(git_dir: &str) -> String {
    blake3::hash(git_dir.as_bytes()).to_hex()[..8].into()
}

impl Entry for TomlServer {
    fn purpose(&self) -> &'static str {
        PURPOSE
    }

    fn add(&self, text: &str, program: &Program) -> Result<String, Malformed> {
        edit_toml(text, |root| {
            let mut implicit = Table::new();
            implicit.set_implicit(true);
            let server = table(table(root, SERVERS, implicit.into())?, SERVER, Table::new().into())?;
            set_text(server, "command", program.as_str());
            let args = server.get("args").and_then(Item::as_array);
            if !args.is_some_and(|args| args.iter().map(Value::as_str).eq([Some("mcp")])) {
                server.insert("args", Value::from_iter(["mcp"]).into());
            }
            // A stricter mode is the person's to choose.
            if !server.contains_key(APPROVAL) {
                set_text(server, APPROVAL, "approve");
            }
            if let Some((name, dir)) = claim(self.needed_by.as_deref()) {
                set_text(table(server, "env", InlineTable::new().into())?, &name, dir);
            }
            Ok(())
        })
    }

    fn remove(&self, text: &str) -> Result<String, Malformed> {
        edit_toml(text, |root| {
            let Some(servers) = root.get_mut(SERVERS).and_then(Item::as_table_like_mut) else { return Ok(()) };
            let is_last = claim(self.needed_by.as_deref()).is_none_or(|(name, _)| {
                let server = servers.get_mut(SERVER).and_then(Item::as_table_like_mut);
                let env = server.and_then(|server| server.get_mut("env")?.as_table_like_mut());
                env.is_some_and(|env| env.remove(&name).is_some() && !env.iter().any(|it| it.0.starts_with(NEEDED_BY)))
            });
            if is_last {
                servers.remove(SERVER);
            }
            Ok(())
        })
    }

    fn program(&self, text: &str) -> Option<Program> {
        let document: DocumentMut = text.parse().ok()?;
        document.get(SERVERS)?.get(SERVER)?.get("command")?.as_str().map(Program::new)
    }
}
