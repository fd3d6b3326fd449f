//! `ahub git-hook NAME`, which the shims in git's hooks directory run.

use std::io::{self, Read, Write};
use std::process::ExitCode;

use gix::ObjectId;

use crate::agents::{health, switch, variable};
use crate::hub::commits::{COMMITTING_VARIABLE, GitHook, Ruling};
use crate::hub::{Hub, Result};
use crate::model::content::Oid;
use crate::sys::{Context, logfile};

/// Exits 1 only to refuse on purpose. Whatever goes wrong is logged, and git carries on.
pub fn run(name: &str, hub: Result<Hub>) -> ExitCode {
    let Some(hub) = hub.ok().filter(|hub| super::is_in_use(hub) && !switch::is_disabled_here()) else {
        return ExitCode::SUCCESS;
    };
    logfile::capture_tracing(hub.log().dir());
    let ruling = read(name).and_then(|hook| hook.map_or_else(|| Ok(Ruling::default()), |hook| hub.on_git_hook(&hook)));
    let ruling = ruling.inspect_err(|err| health::record_error("git", &format!("{name}: {err}"))).unwrap_or_default();
    let _ = io::stderr().write_all(ruling.text.as_bytes());
    ExitCode::from(u8::from(ruling.refuses))
}

fn read(name: &str) -> Result<Option<GitHook>> {
    let input = || {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).doing("read what git said")?;
        let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
        Ok::<Vec<_>, crate::hub::Error>(String::from_utf8_lossy(&bytes).lines().map(words).collect())
    };
    let id = |hex: Option<&String>| ObjectId::from_hex(hex?.as_bytes()).ok().map(Oid);
    Ok(match name {
        "pre-commit" if variable(COMMITTING_VARIABLE).is_some() => None,
        "pre-commit" => Some(GitHook::PreCommit(variable("GIT_INDEX_FILE").map(Into::into))),
        "post-commit" => Some(GitHook::PostCommit),
        "post-rewrite" => {
            Some(GitHook::PostRewrite(input()?.iter().filter_map(|it| id(it.first()).zip(id(it.get(1)))).collect()))
        }
        "pre-push" => Some(GitHook::PrePush(input()?.into_iter().filter_map(|line| line.into_iter().next()).collect())),
        _ => None,
    })
}
