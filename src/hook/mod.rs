//! `ahub hook CLIENT` and `ahub check-path --hook`.
//!
//! A hook never gets in the way by accident: whatever goes wrong is logged, nothing is printed, and the exit code is 0.

pub mod git;
mod status_line;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::agents::dialect::{self, Payload};
use crate::agents::{self, Client, health, switch, variable};
use crate::hub::crew::approvals::Via;
use crate::hub::session::{Activity, Advice, HookEvent, Tool};
use crate::hub::{Caller, Daemon, Hub};
use crate::sys::{Project, logfile};

/// Payloads carry whole files.
const MAX_PAYLOAD_BYTES: u64 = 64 << 20;

type Failure = Box<dyn std::error::Error>;

pub struct Hook {
    /// From `--project`.
    pub project: Option<PathBuf>,
    pub daemon: Rc<dyn Daemon>,
}

impl Hook {
    /// Records what the client reports, and answers it. With `only`, it acts in no clone but the one at that git
    /// directory.
    pub fn run(&self, client_name: &str, only: Option<&Path>) {
        self.shielded(client_name, |payload| {
            let client = agents::client(client_name).ok_or("there is no such client")?;
            let is_meant = |hub: &Hub| only.is_none_or(|only| hub.project().common_dir == only);
            let Some(hub) = self.hub_for(payload)?.filter(is_meant) else { return Ok(()) };
            health::mark_ran(hub.log().dir(), client_name);
            let id = payload.session_id.clone().filter(|id| !id.is_empty() && id.len() <= 200);
            let driven = agents::driven_session().filter(|seen| seen.client == client_name);
            let seen = match driven.clone().or_else(|| id.map(|id| client.session_of_hook(id))) {
                Some(seen) => Some(seen),
                None => client.session_of_shell().map_or_else(|| hub.session_by_ancestry(), |seen| Ok(Some(seen)))?,
            };
            let caller = Caller::session(seen.ok_or("the payload names no session")?);
            let hub = hub.for_caller(caller).adapted_to(client.profile().hearing);
            let name = payload.hook_event_name.as_deref().ok_or("the payload names no event")?;
            // A headless peer's driver reports its sessions and turns and, for some clients, its calls.
            let is_wanted =
                |it: &HookEvent| driven.is_none() || (client.has_hooks_when_driven() && it.activity.is_about_calls());
            let Some(event) = payload.event(client).filter(is_wanted) else { return Ok(()) };
            if let (Some(_), Activity::ToolStart(call)) = (&driven, &event.activity)
                && let Err(reason) = hub.clear_call(call, Via::Hook)
            {
                return answer(client.reply(name, &Advice::refusal(reason)));
            }
            if driven.is_none() && client.wakes_silently() {
                hub.catch_up_on_waking(&event, || client.prompt_on_record(payload))?;
            }
            let is_unreliable = driven.is_none() && client.may_exit_unheeding();
            if is_unreliable {
                hub.confirm_entrusted(&event)?;
            }
            let advice = hub.on_hook(&event)?;
            answer(client.reply(name, &advice))?;
            let is_in_doubt = is_unreliable && matches!(event.activity, Activity::TurnEnd { .. });
            Ok(if is_in_doubt { hub.entrust(&advice.parcel) } else { hub.confirm(&advice.parcel) }?)
        });
    }

    /// Warns of others' work in the files that an edit is about to change. It records and refuses nothing.
    ///
    /// `named` is the peer to leave out if the session is not a registered one.
    pub fn check_path(&self, named: Option<Caller>) {
        self.shielded("check-path", |payload| {
            let Some(hub) = self.hub_for(payload)? else { return Ok(()) };
            let edits_of = |client: &'static dyn Client| match client.tool(payload) {
                Tool::Edit(edits) => Some((client, edits)),
                _ => None,
            };
            let Some((client, edits)) = agents::CLIENTS.into_iter().find_map(edits_of) else { return Ok(()) };
            let mut hub =
                hub.for_caller(Caller::session(client.session_of_hook(payload.session_id.clone().unwrap_or_default())));
            if let Some(named) = named.filter(|_| !hub.knows_caller().unwrap_or(false)) {
                hub = hub.for_caller(named);
            }
            let advice = hub.warn_about(&edits.into_iter().map(|edit| edit.path).collect::<Vec<_>>())?;
            answer(dialect::reply("PreToolUse", &advice))
        });
    }

    /// For a command line that could not be parsed.
    pub fn reject(&self, name: &str, problem: &str) {
        self.shielded(name, |_| Err(problem.into()));
    }

    /// Returns the payload as it came.
    fn shielded(&self, name: &str, work: impl FnOnce(&Payload<'_>) -> Result<(), Failure>) -> Vec<u8> {
        let (name_for_panic, mut bytes) = (name.to_owned(), Vec::new());
        std::panic::set_hook(Box::new(move |panic| {
            health::record_error(&name_for_panic, panic);
            std::process::exit(0);
        }));
        let result = || -> Result<(), Failure> {
            let len = io::stdin().lock().take(MAX_PAYLOAD_BYTES + 1).read_to_end(&mut bytes)?;
            // The client is still writing, and would take a closed pipe for a fault.
            io::copy(&mut io::stdin().lock(), &mut io::sink())?;
            if switch::is_disabled_here() {
                return Ok(());
            }
            if len as u64 > MAX_PAYLOAD_BYTES {
                return Err("the payload is over the limit of 64 MiB".into());
            }
            work(&Payload::parse(&bytes).map_err(|err| format!("the payload is not valid: {err}"))?)
        }();
        if let Err(err) = result {
            if let Some(project) = self.fallback_dirs().find_map(|dir| Project::discover(&dir)) {
                logfile::capture_tracing(&project.hub_dir());
            }
            health::record_error(name, &err);
        }
        bytes
    }

    fn fallback_dirs(&self) -> impl Iterator<Item = PathBuf> {
        let client_project = variable("CLAUDE_PROJECT_DIR").map(PathBuf::from);
        self.project.clone().into_iter().chain(client_project).chain([".".into()])
    }

    /// The hub of the session's directory or, if the session has left the project, the project's.
    ///
    /// Hooks may be installed for all of a person's repositories, and do nothing in one that has no hub.
    fn hub_for(&self, payload: &Payload<'_>) -> Result<Option<Hub>, Failure> {
        let open = |dir: &Path| Hub::open(dir, Caller::Person, self.daemon.clone()).ok().filter(is_in_use);
        let Some(hub) = payload.cwd.clone().into_iter().chain(self.fallback_dirs()).find_map(|dir| open(&dir)) else {
            return Ok(None);
        };
        logfile::capture_tracing(hub.log().dir());
        self.daemon.revive(hub.project());
        Ok(Some(match &payload.cwd {
            Some(cwd) => hub.reading_paths_from(std::path::absolute(cwd)?),
            None => hub,
        }))
    }
}

fn is_in_use(hub: &Hub) -> bool {
    hub.log().exists() && switch::is_on(hub.project())
}

fn answer(reply: Option<serde_json::Value>) -> Result<(), Failure> {
    if let Some(reply) = reply {
        let mut stdout = io::stdout().lock();
        stdout.write_all(format!("{reply}\n").as_bytes())?;
        stdout.flush()?;
    }
    Ok(())
}
