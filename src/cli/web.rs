//! `ahub ui`, `serve` and `token`.

use std::process::{Command, Stdio};

use serde_json::json;

use super::ui::Ui;
use super::{daemon, open, projects, require_person};
use crate::agents::variable;
use crate::args::Globals;
use crate::args::web::{self as args, Dashboard, Token};
use crate::hub::{Access, Hub, Result, tokens};
use crate::render::page::{BOLD, CAUTION, Cell, DIM, Page};
use crate::sys::logfile;
use crate::web::dashboard::{self, Scope};
use crate::web::{api, openapi};

pub fn run(ui: &Ui, globals: &Globals, command: args::Command) -> Result<()> {
    match command {
        args::Command::Ui(args) => show_dashboard(ui, globals, &args),
        args::Command::Serve { openapi: true, .. } => ui.print(openapi::DOCUMENT).map(drop),
        args::Command::Serve { port, .. } => serve(ui, &open(globals)?, port.unwrap_or(0)),
        args::Command::Token(command) => token(ui, &open(globals)?, command),
        args::Command::Projects { command } => projects::run(ui, globals, command),
    }
}

fn show_dashboard(ui: &Ui, globals: &Globals, args: &Dashboard) -> Result<()> {
    let scope = if args.all {
        require_person(globals, "ui")?;
        crate::setup::projects::create_state_dir()?;
        Scope::All
    } else {
        let hub = open(globals)?;
        hub.authorize("ui", Access::Person)?;
        if !args.stop {
            hub.create()?;
        }
        Scope::One(hub.project().clone())
    };
    if args.serve {
        dashboard::serve(scope, args.port.unwrap_or(0), daemon, |line| drop(ui.print(line)));
        return Ok(());
    } else if args.stop {
        let stopped = dashboard::stop(&scope)?;
        let text = if stopped.is_some() { "Stopped the dashboard." } else { "The dashboard was not running." };
        return ui
            .report(&json!({"stopped": stopped.map(|pid| json!({"pid": pid}))}), |page| page.line(text))
            .map(drop);
    }
    let link = dashboard::link(&scope, args.port)?;
    let is_opening = !args.no_open && open_in_browser(&link.url);
    let render = |page: &mut Page| {
        page.styled(&link.url, BOLD);
        let what = if is_opening { "Opening this in your browser. It" } else { "Open this in a browser. It" };
        page.styled(format_args!("{what} signs in once, within {} seconds, for an hour.", link.expires_in_s), DIM);
    };
    ui.report(&link, render).map(drop)
}

/// Whether a program that opens links could be started.
fn open_in_browser(url: &str) -> bool {
    let chosen = variable("BROWSER").unwrap_or_default();
    let usual = if cfg!(target_os = "macos") { &["open"][..] } else { &["wslview", "xdg-open"] };
    let mut openers = chosen.split(':').chain(usual.iter().copied()).filter_map(shlex::split);
    openers.any(|words| {
        let Some((program, args)) = words.split_first() else { return false };
        let mut command = Command::new(program);
        command.args(args.iter().filter(|arg| *arg != "%s")).arg(url);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().is_ok()
    })
}

fn serve(ui: &Ui, hub: &Hub, port: u16) -> Result<()> {
    api::serve(hub, port, daemon, |url| {
        logfile::capture_tracing(&hub.project().hub_dir());
        let has_tokens = !hub.tokens()?.is_empty();
        let render = |page: &mut Page| {
            page.line(format_args!("Serving the API at {url} until you press Ctrl-C."));
            if !has_tokens {
                page.styled("Every call needs a token, and there is none yet: `ahub token new`.", CAUTION);
            }
        };
        ui.report(&json!({"url": url, "pid": std::process::id()}), render).map(drop)
    })
}

fn token(ui: &Ui, hub: &Hub, command: Token) -> Result<()> {
    let ability = |token: &tokens::Token| if token.writable { "writable" } else { "read-only" };
    match command {
        Token::New { peer, write, label, .. } => {
            let minted = hub.mint_token(peer, write, &label.unwrap_or_default())?;
            // Standard output is the token alone, for `$(ahub token new)`.
            ui.report(&minted, |page| page.line(&minted.token))?;
            let (about, ability) = (&minted.about, ability(&minted.about));
            if !ui.json {
                let text =
                    format!("Token {} acts as {}, and is {ability}. It is not shown again.", about.id, about.peer);
                ui.report_aside(about, |page| page.styled(text, DIM));
            }
        }
        Token::List => {
            let tokens = hub.tokens()?;
            let row = |it: &tokens::Token| {
                let made = crate::render::ago(it.created);
                vec![Cell::new(&it.id, BOLD), (&it.peer).into(), ability(it).into(), made.into(), (&it.label).into()]
            };
            ui.report(&json!({"tokens": tokens}), |page| match tokens[..] {
                [] => page.line("No tokens. `ahub token new` makes one."),
                _ => page.table(&["ID", "PEER", "ACCESS", "MADE", "LABEL"], tokens.iter().map(row)),
            })?;
        }
        Token::Revoke { id } => {
            let token = hub.revoke_token(&id)?;
            ui.report(&token, |page| page.line(format_args!("Revoked {}'s token {}.", token.peer, token.id)))?;
        }
    }
    Ok(())
}
