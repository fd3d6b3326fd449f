//! The clone being set up, and which of its files ahub may write without changing `git status`.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::rc::Rc;

use super::entry::Seeded;
use super::plugin::Plugin;
use super::server::tag;
use super::{Entry, Hooks, Intent, JsonServer, Owner, Placement, Program};
use crate::sys::{Context, Error, Project, Result, git};

pub struct Site {
    pub project: Project,
    pub worktrees: Vec<Project>,
    pub home: PathBuf,
    pub program: Program,
    /// Whether to write the team's files too.
    pub shared: bool,
}

/// The work trees in which a client looks for a file.
#[derive(Clone, Copy)]
pub enum Reach {
    /// The main one's file serves them all.
    Main,
    Each,
}

/// What git makes of a file.
#[derive(Debug, PartialEq, Eq)]
enum Standing {
    /// Tracked, or named by a `!` pattern that would override an exclusion.
    Committable,
    /// Shown as untracked.
    Visible,
    /// Ignored or absent. A symlink counts as its target, which is at this path.
    Hideable(String),
    /// The person's symlink to somewhere else.
    Elsewhere,
}

impl Site {
    pub fn new(project: &Project, shared: bool) -> Result<Self> {
        let home = std::env::home_dir().ok_or_else(|| Error::failed("find the home directory", "HOME is not set"))?;
        Ok(Self {
            project: project.clone(),
            worktrees: project.worktrees(),
            home,
            program: Program::current()?,
            shared,
        })
    }

    /// A bare repository has none.
    pub fn main(&self) -> Option<&Project> {
        self.worktrees.first().filter(|worktree| worktree.git_dir == worktree.common_dir)
    }

    /// The work tree that takes the team's files.
    pub fn base(&self) -> &Project {
        self.main().unwrap_or(&self.project)
    }

    /// Tells this clone's entries from other clones' in the person's own settings.
    pub fn id(&self) -> String {
        self.project.common_dir.to_string_lossy().into_owned()
    }

    /// The directory that a client's `variable` names, or else `usual` in the person's home.
    pub fn client_dir(&self, variable: &str, usual: &str) -> PathBuf {
        let named = crate::agents::variable(variable).and_then(|dir| std::path::absolute(dir).ok());
        named.unwrap_or_else(|| self.home.join(usual))
    }

    /// A path as the person would write it.
    pub fn show(&self, path: &Path) -> String {
        match (path.strip_prefix(top(&self.project)), path.strip_prefix(&self.home)) {
            (Ok(inside), _) if !inside.as_os_str().is_empty() => inside.display().to_string(),
            (_, Ok(at_home)) => Path::new("~").join(at_home).display().to_string(),
            _ => path.display().to_string(),
        }
    }

    /// A file that is only ever the team's.
    pub fn team_file(&self, worktree: &Project, name: &str, entry: Rc<dyn Entry>) -> Placement {
        let path = top(worktree).join(name);
        let intent = match program_in(&path, &*entry) {
            _ if self.shared && worktree == self.base() => Intent::Install,
            Some(_) => Intent::Rely,
            None => Intent::Leave,
        };
        Placement { path, entry, program: Program::portable(), owner: Owner::Team, intent }
    }

    /// A file in the person's own settings, used only if `is_needed`.
    pub fn home_file(&self, path: PathBuf, entry: Rc<dyn Entry>, is_needed: bool) -> Placement {
        self.own_file(path, entry, Owner::Home, is_needed)
    }

    /// Places an entry in the file `name` of every work tree within `reach`, and says whether that serves them all.
    /// If it cannot, the person's copies are withdrawn, as the caller must use the person's own settings instead.
    ///
    /// A file that `is_shareable` may come from the team, and `--shared` writes it for them.
    pub fn repository_files(
        &self,
        reach: Reach,
        name: &str,
        entry: &Rc<dyn Entry>,
        is_shareable: bool,
    ) -> Result<(Vec<Placement>, bool)> {
        let worktrees = match reach {
            Reach::Main => self.main().map(std::slice::from_ref).unwrap_or_default(),
            Reach::Each => &self.worktrees,
        };
        let mut placements = Vec::new();
        let (mut any_shown, mut any_hidden) = (false, false);
        for worktree in worktrees {
            let mut team = self.team_file(worktree, name, entry.clone());
            if !is_shareable && team.intent == Intent::Install {
                team.intent = Intent::Leave;
            }
            let standing = standing(worktree, name)?;
            let is_portable = program_in(&team.path, &**entry).is_some_and(|program| program.is_portable());
            let is_teams = team.intent == Intent::Install
                || standing == Standing::Committable
                || (standing == Standing::Visible && is_shareable && is_portable);
            any_shown |= standing == Standing::Visible || (is_teams && standing != Standing::Committable);
            let hide = match standing {
                Standing::Hideable(path) if !is_teams => Some(path),
                _ => None,
            };
            any_hidden |= hide.is_some();
            let own = |path| self.own_file(path, entry.clone(), Owner::Clone { hide }, true);
            placements.push(if is_teams { team } else { own(team.path) });
        }
        // All work trees share one list of exclusions, so a name cannot be hidden in one and shown in another.
        let serves_all =
            self.main().is_some() && placements.iter().all(Placement::is_in_use) && !(any_shown && any_hidden);
        if !serves_all {
            placements.iter_mut().for_each(Placement::withdraw);
        }
        Ok((placements, serves_all))
    }

    /// For a client that reads both hooks and servers from `.CLIENT/settings.json`, or from that file in `home`.
    pub fn one_settings_file(
        &self,
        client: &'static str,
        template: &'static str,
        seed: &'static str,
        home: &Path,
    ) -> Result<Vec<Placement>> {
        let entries = |only: Option<String>| -> [Rc<dyn Entry>; 2] {
            let server = JsonServer { needed_by: only.clone(), is_trusted: true, ..JsonServer::default() };
            let hooks = Hooks { client, template, only, with_status_line: false, lists: &[] };
            [Rc::new(Seeded { seed, entry: hooks }), Rc::new(server)]
        };
        let mut plan = Vec::new();
        for (near, at_home) in entries(None).into_iter().zip(entries(Some(self.id()))) {
            let (files, serve) =
                self.repository_files(Reach::Each, &format!(".{client}/settings.json"), &near, true)?;
            plan.extend(files.into_iter().chain([self.home_file(home.join("settings.json"), at_home, !serve)]));
        }
        Ok(plan)
    }

    /// This clone's plug-in, in the person's own directory of them.
    pub fn plugin(&self, dir: &Path, source: &'static str) -> Placement {
        let plugin = Rc::new(Plugin { source, git_dir: self.id() });
        self.home_file(dir.join(format!("ahub-{}.ts", tag(&self.id()))), plugin, true)
    }

    fn own_file(&self, path: PathBuf, entry: Rc<dyn Entry>, owner: Owner, is_needed: bool) -> Placement {
        // Another spelling of this binary's path stays, or Codex would ask to trust the hooks again.
        let installed = program_in(&path, &*entry).filter(|it| !it.is_portable() && it.is_this_ahub());
        let intent = if is_needed { Intent::Install } else { Intent::Withdraw };
        Placement { path, entry, program: installed.unwrap_or_else(|| self.program.clone()), owner, intent }
    }
}

pub fn top(worktree: &Project) -> &Path {
    worktree.top.as_deref().unwrap_or(&worktree.common_dir)
}

pub fn program_in(path: &Path, entry: &(dyn Entry + 'static)) -> Option<Program> {
    entry.program_in_file(&std::fs::read_to_string(path).ok()?)
}

fn standing(worktree: &Project, name: &str) -> Result<Standing> {
    let path = top(worktree).join(name);
    let target = worktree.locate_target(&path).map(|target| target.as_str().to_owned());
    let git = |args: &[&str]| {
        let mut command = git::command(&worktree.git_dir);
        command.current_dir(top(worktree)).args(["--work-tree", "."]).args(args);
        command
    };
    // The file's directory is itself tracked when it is a submodule, or a symlink that leaves the work tree.
    let file = target.as_deref().unwrap_or(name);
    let names = [file, file.rsplit_once('/').map_or(file, |(dir, _)| dir)];
    let tracked = git::output(git(&["--literal-pathspecs", "ls-files", "-z", "--"]).args(names))?;
    if String::from_utf8_lossy(&tracked).split('\0').any(|tracked| names.contains(&tracked)) {
        return Ok(Standing::Committable);
    }
    let Some(target) = target else { return Ok(Standing::Elsewhere) };
    // This prints `SOURCE:LINE:PATTERN`, and fails with status 1 if no pattern matches.
    let matched = git(&["check-ignore", "--verbose", "--", &target]).stdin(Stdio::null()).output().doing("run git")?;
    let rule = String::from_utf8_lossy(&matched.stdout);
    let is_negated = rule.splitn(3, ':').nth(2).is_some_and(|pattern| pattern.starts_with('!'));
    Ok(match (path.exists(), is_negated) {
        (true, _) if is_negated || rule.is_empty() => Standing::Visible,
        (false, true) => Standing::Committable,
        _ => Standing::Hideable(target),
    })
}
