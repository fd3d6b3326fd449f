//! The repositories that this user has set up, by name. The list only points to hubs, which do not depend on it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::agents::variable;
use crate::hub::roster::{self, StatusView};
use crate::hub::{Caller, Daemon, Error, Hub, Reply, Request, Result, watchdog};
use crate::model::text::{quoted, words};
use crate::sys::lock::DirLock;
use crate::sys::{Context, IoContext, Project, durable, if_exists};

const FILE: &str = "projects.json";
/// For a home directory that is itself a work tree.
const IGNORE_FILE: &str = ".gitignore";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    projects: BTreeMap<String, PathBuf>,
    /// How many directories were made to hold this file. They go with the last project, so `uninstall` leaves no trace.
    made_dirs: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Listed {
    pub name: String,
    pub path: PathBuf,
}

words! {
    Condition {
        Running = "running",
        Stopped = "stopped",
        /// Its repository or its hub has been moved or deleted.
        Missing = "missing",
    }
}

#[derive(Debug, Serialize)]
pub struct Standing {
    #[serde(flatten)]
    pub project: Listed,
    pub state: Condition,
    #[serde(flatten)]
    pub status: Option<StatusView>,
    /// How many things need the person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problems: Option<usize>,
    /// Why its status could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Listed {
    /// Under the name of its directory, which another project may have too.
    pub fn of(project: &Project) -> Self {
        let path = project.main_top().filter(|_| project.common_dir.ends_with(".git") || is_main(project));
        let path = path.unwrap_or(&project.common_dir).to_owned();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.trim_end_matches(".git").replace(|c: char| !c.is_alphanumeric() && !"._".contains(c), "-");
        let name = Some(name.trim_start_matches(['-', '.'])).filter(|name| !name.is_empty()).unwrap_or("project");
        Self { name: name.into(), path }
    }

    /// Refuses if the hub has gone, so that a repository around its old place is not taken for it.
    pub fn open(&self, caller: Caller, daemon: Rc<dyn Daemon>) -> Result<Hub> {
        let hub = Hub::open(&self.path, caller, daemon).ok();
        hub.filter(|hub| hub.log().exists() && Self::of(hub.project()).path == self.path).ok_or_else(|| {
            let hint = format!("run `ahub up` where it is now, and `ahub projects remove {}`", self.name);
            Error::invalid(format!("project {} is no longer in {}", self.name, self.path.display()), hint)
        })
    }

    /// Whether its daemon runs and, `in_full`, what its peers are doing. One broken hub does not hide the others.
    pub fn standing(self, caller: &Caller, daemon: &Rc<dyn Daemon>, in_full: bool) -> Standing {
        let hub = self.open(caller.clone(), Rc::clone(daemon));
        let mut standing =
            Standing { project: self, state: Condition::Missing, status: None, problems: None, error: None };
        let Ok(hub) = hub else { return standing };
        let requests = [Request::Status(roster::Status {}), Request::Problems(watchdog::ListProblems {})];
        for request in requests.into_iter().filter(|_| in_full) {
            match hub.execute(request) {
                Ok(Reply::Status(status)) => standing.status = Some(*status),
                Ok(Reply::Problems(view)) => standing.problems = Some(view.problems.len()),
                other => standing.error = other.err().map(|err| err.report().message),
            }
        }
        standing.state = if daemon.pid(hub.project()).is_some() { Condition::Running } else { Condition::Stopped };
        standing
    }
}

fn is_main(project: &Project) -> bool {
    project.git_dir == project.common_dir
}

/// Where ahub keeps what belongs to the user and to no repository.
pub fn state_dir() -> Result<PathBuf> {
    let absolute = |name| variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = absolute("XDG_STATE_HOME").or_else(|| Some(absolute("HOME")?.join(".local/state")));
    let homeless = || Error::invalid("there is no place for the list of projects", "set HOME or XDG_STATE_HOME");
    Ok(base.ok_or_else(homeless)?.join("ahub"))
}

pub fn create_state_dir() -> Result<PathBuf> {
    let dir = state_dir()?;
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&dir).at("create", &dir)?;
    fs::write(dir.join(IGNORE_FILE), "*\n").at("write", dir.join(IGNORE_FILE))?;
    Ok(dir)
}

/// By name.
pub fn list() -> Result<Vec<Listed>> {
    Ok(load(&state_dir()?)?.projects.into_iter().map(|(name, path)| Listed { name, path }).collect())
}

pub fn find(name: &str) -> Result<Listed> {
    list()?.into_iter().find(|it| it.name == name).ok_or_else(|| unknown(name))
}

/// Lists the project unless it is there. A name stays with its project, even while that is missing.
pub fn add(project: &Project) -> Result<()> {
    let Listed { name, path } = Listed::of(project);
    change(&mut |projects| {
        if !projects.values().any(|listed| *listed == path) {
            let numbered = (2..=projects.len() + 1).map(|number| format!("{name}-{number}"));
            let free = std::iter::once(name.clone()).chain(numbered).find(|name| !projects.contains_key(name));
            projects.extend(free.map(|name| (name, path.clone())));
        }
    })
}

/// Takes a project off the list, by name or by path, and leaves its hub as it is.
pub fn remove(name: &str) -> Result<Listed> {
    let path = Path::new(name).canonicalize().or_else(|_| std::path::absolute(name)).ok();
    let by_path = || Ok::<_, Error>(list()?.into_iter().find(|it| Some(&it.path) == path.as_ref()));
    let found = find(name).or_else(|unknown| by_path()?.ok_or(unknown))?;
    change(&mut |projects| drop(projects.remove(&found.name))).map(|()| found)
}

/// As [`remove`], if the project is listed.
pub fn forget(project: &Project) -> Result<()> {
    let path = Listed::of(project).path;
    list()?.iter().filter(|it| it.path == path).try_for_each(|it| remove(&it.name).map(drop))
}

fn unknown(name: &str) -> Error {
    Error::invalid(format!("there is no project {}", quoted(name)), "`ahub projects` lists them")
}

fn load(dir: &Path) -> Result<Stored> {
    let file = dir.join(FILE);
    let Some(bytes) = if_exists(fs::read(&file)).at("read", &file)? else { return Ok(Stored::default()) };
    serde_json::from_slice(&bytes).map_err(|err| {
        let hint = "correct or delete it; `ahub up` lists a repository again";
        Error::invalid(format!("{} is not a list of projects: {err}", file.display()), hint)
    })
}

fn change(edit: &mut dyn FnMut(&mut BTreeMap<String, PathBuf>)) -> Result<()> {
    let missing_dirs = state_dir()?.ancestors().take_while(|dir| !dir.exists()).count();
    let dir = create_state_dir()?;
    let _lock = DirLock::acquire(&dir)?;
    let (file, before) = (dir.join(FILE), load(&dir)?);
    let mut stored = Stored { made_dirs: before.made_dirs.max(missing_dirs), ..before.clone() };
    edit(&mut stored.projects);
    if stored.projects.is_empty() {
        if_exists(fs::remove_file(&file)).at("remove", &file)?;
        if fs::read_dir(&dir).is_ok_and(|files| files.count() == 1) {
            let emptied = fs::remove_file(dir.join(IGNORE_FILE));
            // One that holds something else by now stays.
            let _ = emptied.and_then(|()| dir.ancestors().take(stored.made_dirs).try_for_each(fs::remove_dir));
        }
    } else if stored != before {
        durable::replace_flushed(&file, &serde_json::to_vec_pretty(&stored).doing("list the project")?)?;
    }
    Ok(())
}
