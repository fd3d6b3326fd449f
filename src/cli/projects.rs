//! `ahub projects`, `status --all`, and `--project` by name.

use std::path::PathBuf;

use serde_json::json;

use super::ui::Ui;
use super::{caller, connect, require_person};
use crate::args::Globals;
use crate::args::web::Projects;
use crate::hub::{Caller, Result};
use crate::render;
use crate::render::page::{BAD, BOLD, CAUTION, Cell, DIM, GOOD, Page};
use crate::setup::projects::{self, Condition, Standing};

const NONE_YET: &str = "No projects yet. `ahub up` in a repository puts it on the list.";

pub fn run(ui: &Ui, globals: &Globals, command: Option<Projects>) -> Result<()> {
    if let Some(Projects::Remove { name }) = command {
        require_person(globals, "projects remove")?;
        let removed = projects::remove(&name)?;
        let text = format!("Took {} off the list. Nothing in {} has changed.", removed.name, removed.path.display());
        return ui.report(&json!({"removed": removed}), |page| page.line(text)).map(drop);
    }
    let standings = survey(globals, false)?;
    let row = |it: &Standing| vec![Cell::new(&it.project.name, BOLD), state(it), it.project.path.display().into()];
    let render = |page: &mut Page| match standings[..] {
        [] => page.line(NONE_YET),
        _ => page.table(&["PROJECT", "DAEMON", "PATH"], standings.iter().map(row)),
    };
    ui.report(&json!({"projects": standings}), render).map(drop)
}

pub fn status(ui: &Ui, globals: &Globals) -> Result<()> {
    let standings = survey(globals, true)?;
    let render = |page: &mut Page| {
        if standings.is_empty() {
            page.line(NONE_YET);
        }
        for (index, it) in standings.iter().enumerate() {
            if index > 0 {
                page.line("");
            }
            let name = &it.project.name;
            page.row([Cell::new(name, BOLD), state(it), Cell::new(it.project.path.display(), DIM)]);
            match (&it.status, &it.error) {
                (_, Some(error)) => page.styled(error, BAD),
                (Some(status), _) if status.peers.is_empty() => page.line("No peers."),
                (Some(status), _) => render::peers(page, &status.peers),
                (None, None) => page.line(format_args!("`ahub projects remove {name}` takes it off the list.")),
            }
            if let Some(count @ 1..) = it.problems {
                page.styled(format_args!("{count} for you: `ahub --project {name} problems`."), CAUTION);
            }
        }
    };
    ui.report(&json!({"projects": standings}), render).map(drop)
}

/// `--project` as a directory. One that exists always means itself, whatever the list says.
pub fn locate(typed: PathBuf) -> Result<PathBuf> {
    let name = typed.to_str().filter(|name| !name.contains('/') && !typed.exists());
    let Some(listed) = name.map(projects::find).transpose()? else { return Ok(typed) };
    listed.open(Caller::Person, connect()).map(|_| listed.path)
}

fn survey(globals: &Globals, in_full: bool) -> Result<Vec<Standing>> {
    let caller = caller(globals)?;
    Ok(projects::list()?.into_iter().map(|it| it.standing(&caller, &connect(), in_full)).collect())
}

fn state(standing: &Standing) -> Cell {
    let style = match standing.state {
        Condition::Running => GOOD,
        Condition::Stopped => DIM,
        Condition::Missing => BAD,
    };
    Cell::new(standing.state, style)
}
