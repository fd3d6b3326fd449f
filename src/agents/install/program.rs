//! How a client's settings name the ahub binary.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use crate::sys::{Context, Error, Result};

const NAME: &str = "ahub";

/// An absolute path, or a name to look up on `PATH`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program(String);

impl Program {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// For files that are read on other machines.
    pub fn portable() -> Self {
        Self::new(NAME)
    }

    /// The running binary. A link to it on `PATH` is preferred, since package managers keep that across upgrades.
    pub fn current() -> Result<Self> {
        let on_path = Self::portable().resolve().filter(|path| is_running(path));
        let path = on_path.map_or_else(std::env::current_exe, std::path::absolute).doing("find the ahub binary")?;
        let text = path.to_str().ok_or_else(|| Error::failed("name the ahub binary", "its path is not UTF-8"))?;
        Ok(Self::new(text))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// As one word of a shell command.
    pub fn quoted(&self) -> Cow<'_, str> {
        quote(&self.0)
    }

    pub fn is_portable(&self) -> bool {
        self.0 == NAME
    }

    /// The executable file that a client would start.
    pub fn resolve(&self) -> Option<PathBuf> {
        which::which(&self.0).ok()
    }

    pub fn is_this_ahub(&self) -> bool {
        self.resolve().is_some_and(|path| is_running(&path))
    }

    /// A command for sh, bash, zsh or fish that does nothing once the binary is gone.
    pub(super) fn shell_command(&self, args: &[&str]) -> String {
        let program = self.quoted();
        let args: Vec<_> = args.iter().map(|arg| quote(arg)).collect();
        format!("command -v {program} >/dev/null || exit 0; exec {program} {}", args.join(" "))
    }

    /// Reads back a [`Self::shell_command`], or a plain call of ahub, as its program and arguments.
    pub(super) fn from_shell_command(command: &str) -> Option<(Self, Vec<String>)> {
        let words = shlex::split(command)?;
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let (["command", "-v", _, ">/dev/null", "||", "exit", "0;", "exec", program, args @ ..] | [program, args @ ..]) =
            words.as_slice()
        else {
            return None;
        };
        // Other tools have a `hook` command too.
        let is_ahub = Path::new(program).file_name()?.to_str()?.starts_with(NAME) || is_running(Path::new(program));
        is_ahub.then(|| (Self::new(*program), args.iter().map(|&arg| arg.to_owned()).collect()))
    }
}

fn is_running(path: &Path) -> bool {
    let running = std::env::current_exe().and_then(std::fs::canonicalize);
    path.canonicalize().is_ok_and(|path| running.is_ok_and(|running| running == path))
}

fn quote(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).expect("paths and arguments hold no NUL")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_reads_back_whatever_the_path_holds() {
        let program = Program::new("/it's a \"dir\"/$(x); `y` \\ é/ahub");
        let command = program.shell_command(&["hook", "a b"]);
        assert_eq!(Program::from_shell_command(&command), Some((program, vec!["hook".into(), "a b".into()])));
    }

    #[test]
    fn other_tools_are_not_taken_for_ahub() {
        for command in ["other hook claude", "/opt/ahub/other hook claude", "echo ahub hook claude", "'", ""] {
            assert_eq!(Program::from_shell_command(command), None, "{command}");
        }
    }
}
