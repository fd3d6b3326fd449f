//! A whole file that is ahub's: its plug-in for one client and one clone.

use serde_json::json;

use super::{Entry, Malformed, Program};

const BRIDGE: &str = include_str!("../../../hooks/bridge.ts");
const HEADER: &str = "// Written by `ahub init`, which overwrites it. `ahub uninstall` removes it.\n";
const PROGRAM: &str = "const program: string = ";
const GIT_DIR: &str = "const gitDir: string = ";

pub struct Plugin {
    pub source: &'static str,
    pub git_dir: String,
}

impl Entry for Plugin {
    fn purpose(&self) -> &'static str {
        "plug-in"
    }

    /// One file, since a client would take a second for another plug-in. For the same reason the bridge exports nothing.
    fn add(&self, _: &str, program: &Program) -> Result<String, Malformed> {
        let fill = |line: &str| match line.trim_start_matches("export ") {
            line if line.starts_with(PROGRAM) => format!("{PROGRAM}{};\n", json!(program.as_str())),
            line if line.starts_with(GIT_DIR) => format!("{GIT_DIR}{};\n", json!(self.git_dir)),
            line => format!("{line}\n"),
        };
        let bridge: String = BRIDGE.lines().skip(1).map(fill).collect();
        let lines = self.source.split_inclusive('\n').map(|it| if it.contains("./bridge.ts") { &bridge } else { it });
        Ok([HEADER].into_iter().chain(lines).collect())
    }

    fn remove(&self, text: &str) -> Result<String, Malformed> {
        Ok(if text.starts_with(HEADER) { String::new() } else { text.into() })
    }

    fn program(&self, text: &str) -> Option<Program> {
        let quoted = text.lines().find_map(|line| line.strip_prefix(PROGRAM)?.strip_suffix(';'))?;
        serde_json::from_str::<String>(quoted).ok().map(Program::new)
    }
}
