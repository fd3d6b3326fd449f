//! Reaching the remote through the `git` binary, just as the user's own `git push` would.

use std::ffi::OsStr;
use std::io::IsTerminal;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use gix::ObjectId;
use gix::bstr::ByteSlice;

use super::SyncError;
use crate::model::text::shortened;
use crate::store::{LOG_REF, Log, Result};
use crate::sys::group::{self, End};
use crate::sys::{Context, Project, git, refs};

pub const INCOMING_REF: &str = "refs/ahub/incoming";
/// What the remote is called in the private directory.
const ALIAS: &str = "ahub-sync";
/// The settings that say how to reach a remote. The private directory does not see the repository's by itself.
const TRANSPORT: [&str; 7] =
    ["credential.", "http.", "ssh.", "protocol.", "core.sshcommand", "core.askpass", "core.gitproxy"];
const OF_THE_REMOTE: [&str; 5] = ["proxy", "proxyauthmethod", "receivepack", "uploadpack", "vcs"];

#[derive(Clone, Copy)]
pub(super) enum Depth {
    /// Enough to hold a few checkpoints.
    Recent,
    New,
    All,
}

pub struct Remote {
    /// Relative URLs and helpers are read from here.
    dir: PathBuf,
    config: Vec<(Vec<u8>, Vec<u8>)>,
    pub(super) patience: Duration,
    may_prompt: bool,
}

impl Remote {
    /// `name` is one of the repository's remotes, or a URL. Only `is_attended` lets git ask for a password.
    pub fn find(project: &Project, name: &str, patience: Duration, is_attended: bool) -> Result<Self> {
        let dir = project.main_top().unwrap_or(&project.common_dir).to_owned();
        let ask = |git_dir: &Path, args: &[&str]| git::output(git::command(git_dir).current_dir(&dir).args(args));
        let [theirs, ours] = [&project.common_dir, &project.hub_dir()].map(|it| ask(it, &["config", "--list", "-z"]));
        let (theirs, ours) = (theirs?, ours?);
        let ours: Vec<_> = entries(&ours).collect();

        let prefix = format!("remote.{name}.");
        // The push URL serves for fetching too, since a separate fetch URL may be a mirror that lags.
        let url = match () {
            () if entries(&theirs)
                .any(|(key, _)| key.strip_prefix(prefix.as_bytes()).is_some_and(|it| it.ends_with(b"url"))) =>
            {
                ask(&project.common_dir, &["remote", "get-url", "--push", "--", name])?
            }
            () if Self::is_url(name) => ask(&project.common_dir, &["ls-remote", "--get-url", "--", name])?,
            () => return Err(SyncError::NoSuchRemote(name.into()).into()),
        };
        let mut config = vec![(format!("remote.{ALIAS}.url").into_bytes(), url.trim_end_with(|c| c == '\n').to_vec())];
        for (key, value) in entries(&theirs) {
            let of_the_remote = key.strip_prefix(prefix.as_bytes()).and_then(|it| it.to_str().ok());
            if let Some(option) = of_the_remote.filter(|option| OF_THE_REMOTE.contains(option)) {
                config.push((format!("remote.{ALIAS}.{option}").into_bytes(), value.into()));
            } else if TRANSPORT.iter().any(|it| key.starts_with(it.as_bytes())) && !ours.contains(&(key, value)) {
                config.push((key.into(), value.into()));
            }
        }
        Ok(Self { dir, config, patience, may_prompt: is_attended && std::io::stdin().is_terminal() })
    }

    pub fn is_url(name: &str) -> bool {
        name.contains(['/', ':'])
    }

    /// The remote's tip, or `None` if it has no log.
    pub(super) fn fetch(&self, log: &Log, depth: Depth) -> Result<Option<ObjectId>> {
        let mut fetch = self.command(log);
        fetch.args(["fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]);
        fetch.args(match depth {
            Depth::Recent => Some("--depth=256"),
            Depth::New => None,
            Depth::All => Some("--depth=2147483647"),
        });
        fetch.args([ALIAS, &format!("+{LOG_REF}:{INCOMING_REF}")]);
        match self.run(fetch)? {
            None => Ok(refs::read(log.dir(), INCOMING_REF)?),
            Some(complaint) if complaint.contains("couldn't find remote ref") => {
                log.drop_ref(INCOMING_REF).map(|()| None)
            }
            Some(complaint) => Err(SyncError::Unreachable(complaint).into()),
        }
    }

    pub(super) fn push(&self, log: &Log, tip: ObjectId) -> Result<()> {
        let mut push = self.command(log);
        push.args(["push", "-q", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"]);
        push.args([ALIAS, &format!("{tip}:{LOG_REF}")]);
        self.run(push)?.map_or(Ok(()), |complaint| Err(SyncError::Refused(complaint).into()))
    }

    fn command(&self, log: &Log) -> Command {
        let mut command = git::command(log.dir());
        command.current_dir(&self.dir).args(["-c", "core.hooksPath=/dev/null"]).env("LC_ALL", "C");
        // Not as arguments, which any user can read: a header or a URL may hold a token.
        let given = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
        for ((key, value), number) in self.config.iter().zip(given..) {
            command.env(format!("GIT_CONFIG_KEY_{number}"), OsStr::from_bytes(key));
            command.env(format!("GIT_CONFIG_VALUE_{number}"), OsStr::from_bytes(value));
        }
        command.env("GIT_CONFIG_COUNT", (given + self.config.len()).to_string());
        command
    }

    /// Gives what git said, if it failed.
    fn run(&self, mut command: Command) -> Result<Option<String>> {
        let (status, output) = if self.may_prompt {
            let ran = command.stdin(Stdio::inherit()).output().doing("run git")?;
            (ran.status, String::from_utf8_lossy(&ran.stderr).into_owned())
        } else {
            command.envs([
                ("GIT_TERMINAL_PROMPT", "0"),
                ("SSH_ASKPASS_REQUIRE", "never"),
                ("GCM_INTERACTIVE", "never"),
            ]);
            let ran = group::run(command, &self.dir, &self.dir, Some(self.patience), &|| false).doing("run git")?;
            let End::Exited(status) = ran.end else { return Err(SyncError::TimedOut(self.patience.as_secs()).into()) };
            (status, ran.output)
        };
        let lines = output
            .lines()
            .filter(|line| !["hint:", "To ", "error: failed to push"].iter().any(|it| line.starts_with(it)));
        let words: Vec<_> = lines.flat_map(str::split_whitespace).map(without_credentials).collect();
        Ok((!status.success()).then(|| shortened(&words.join(" "), 400).into()))
    }
}

/// A key with no value means true.
fn entries(listing: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    listing.split_str("\0").map(|entry| entry.split_once_str("\n").unwrap_or((entry, b"true")))
}

pub fn without_credentials(url: &str) -> String {
    let parts = url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)));
    parts.map_or_else(|| url.into(), |(scheme, rest)| format!("{scheme}://{rest}"))
}
