//! Running the model's commands under bubblewrap, or the macOS sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fs};

use super::bounds::{Bar, Bounds, CONTROLS, walk};
use crate::sys::group::{self, End};
use crate::sys::if_exists;
use crate::sys::lock::DirLock;
use crate::worktree::is_dependency_dir;

/// What programs need of the system. Neither `/run` nor `/var` is here, as the host's sockets are there.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /etc/alternatives /etc/ld.so.cache /etc/passwd \
    /etc/group /etc/localtime /etc/hosts /etc/resolv.conf /etc/nsswitch.conf /etc/ssl/certs /etc/pki/ca-trust";
const MAC_SYSTEM: &str = "/usr /bin /sbin /System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes \
    /Library/Developer /Applications/Xcode.app /opt/homebrew /private/etc/ssl /private/var/select /private/var/db/timezone";

#[derive(Clone)]
pub struct Shell {
    program: PathBuf,
    /// Held until the work tree is put right after a command.
    busy: Arc<Mutex<()>>,
}

/// What must be covered up, with the paths in order so that a directory comes before what is in it.
#[derive(Default)]
struct Survey {
    masks: BTreeMap<PathBuf, Bar>,
    /// Tools' settings, each with its target if it is a link.
    controls: BTreeSet<(PathBuf, Option<PathBuf>)>,
    /// Closed names that are links, by which alone their targets are known to be closed.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl Shell {
    /// The error says why commands cannot be confined here.
    pub fn find(bounds: &Bounds) -> Result<Self, String> {
        if env::home_dir().and_then(|home| home.canonicalize().ok()).is_some_and(|home| home.starts_with(&bounds.root))
        {
            return Err("the project holds the home directory".into());
        }
        let name = if cfg!(target_os = "macos") { "/usr/bin/sandbox-exec" } else { "bwrap" };
        let found = which::which_all(name).into_iter().flatten().filter_map(|path| path.canonicalize().ok());
        // The model could rewrite a copy in the project.
        let program = found.into_iter().find(|path| !path.starts_with(&bounds.root));
        let shell = Self { program: program.ok_or_else(|| format!("{name} is not installed"))?, busy: Arc::default() };
        shell.confined(bounds, &Survey::default(), "true", &|| false).map(|_| shell)
    }

    pub fn run(&self, bounds: &Bounds, script: &str, is_abandoned: &dyn Fn() -> bool) -> Result<String, String> {
        // Another worker would take the stand-ins away under this command.
        let (_alone, _busy) = (DirLock::acquire(&bounds.root).map_err(|err| err.to_string())?, self.busy.lock());
        if is_abandoned() {
            return Err("stopped".into());
        }
        let mode = bounds.root.metadata().map_err(|err| err.to_string())?.permissions();
        // Only what exists can be covered, and git does not see an empty directory. A killed worker may have left one.
        let is_ours = |path: &PathBuf| fs::create_dir(path).is_ok() || (path.extension().is_some() && path.is_dir());
        let stand_ins: Vec<_> = CONTROLS.map(|name| bounds.root.join(name)).into_iter().filter(is_ours).collect();
        let before = Survey::of(bounds);
        let outcome = self.confined(bounds, &before, script, is_abandoned);
        let _ = fs::set_permissions(&bounds.root, mode);
        let refusals = before.restore(bounds);
        for dir in stand_ins {
            let _ = fs::remove_dir(dir);
        }
        if refusals.is_empty() { outcome } else { Err(refusals + &outcome.unwrap_or_else(|it| it)) }
    }

    pub fn wait_until_tidy(&self) {
        drop(self.busy.lock());
    }

    fn confined(
        &self,
        bounds: &Bounds,
        survey: &Survey,
        script: &str,
        is_abandoned: &dyn Fn() -> bool,
    ) -> Result<String, String> {
        let mut command = Command::new(&self.program);
        let scratch = cfg!(target_os = "macos").then(tempfile::tempdir).transpose().map_err(|err| err.to_string())?;
        let home =
            scratch.as_ref().map_or(Ok("/tmp".into()), |it| it.path().canonicalize()).map_err(|err| err.to_string())?;
        match scratch {
            Some(_) => drop(command.arg("-p").arg(profile(bounds, survey, &home))),
            None => bubblewrap(&mut command, bounds, survey),
        }
        let allowed = env::var_os("PATH").unwrap_or_default();
        let allowed = env::split_paths(&allowed).filter(|dir| bounds.readable.iter().any(|top| dir.starts_with(top)));
        let system = ["/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from);
        command.env_clear().env("PATH", env::join_paths(allowed.chain(system)).unwrap_or_default());
        command.env("HOME", &home).env("TMPDIR", &home).env("LANG", "C.UTF-8").args(["/bin/sh", "-c", script]);
        let limit = Duration::from_secs(bounds.local.timeout_s.into());
        let ran = group::run(command, &bounds.root, &bounds.root, Some(limit), is_abandoned)
            .map_err(|err| err.to_string())?;
        match ran.end {
            End::Exited(status) if status.success() => Ok(ran.output),
            End::Exited(status) => Err(format!("{status}\n{}", ran.output)),
            End::TimedOut | End::Abandoned => {
                Err(format!("stopped, with a limit of {} s\n{}", limit.as_secs(), ran.output))
            }
        }
    }
}

/// It is renamed and not deleted, since someone else may have made it meanwhile.
fn set_aside(path: &Path) -> std::io::Result<()> {
    // The command may have taken away the right to.
    let dir = path.parent().unwrap_or(path);
    fs::set_permissions(dir, fs::Permissions::from_mode(dir.metadata()?.mode() | 0o700))?;
    let aside = path.with_added_extension(format!("refused-{:08x}", fastrand::u32(..)));
    if_exists(fs::rename(path, aside)).map(drop)
}

impl Survey {
    fn of(bounds: &Bounds) -> Self {
        let (mut survey, mut linked) = (Self::default(), BTreeMap::<_, Vec<PathBuf>>::new());
        for top in [&bounds.root].into_iter().chain(&bounds.readable).filter(|top| top.is_dir()) {
            let is_project = *top == bounds.root;
            let unlisted = walk(top, |path, file| {
                let is_special = !(file.is_file() || file.is_dir() || file.is_symlink());
                let bar = bounds.bar(path).or(is_special.then_some(Bar::Special));
                if is_project && bar == Some(Bar::Control) {
                    survey.controls.insert((path.into(), path.read_link().ok()));
                }
                match bar {
                    Some(_) if file.is_symlink() => {
                        survey.masks.extend(path.canonicalize().ok().map(|target| (target, Bar::Denied)));
                        survey.links.extend(path.read_link().ok().filter(|_| is_project).map(|to| (path.into(), to)));
                    }
                    Some(bar) => drop(survey.masks.insert(path.into(), bar)),
                    None if is_project && file.is_file() && file.nlink() > 1 && !is_installed(top, path) => {
                        linked.entry((file.dev(), file.ino(), file.nlink())).or_default().push(path.into());
                    }
                    None => {}
                }
                bar.is_none()
            });
            // Anything could be in these.
            survey
                .controls
                .extend(unlisted.iter().filter(|dir| is_project && *dir != top).map(|dir| (dir.clone(), None)));
            survey.masks.extend(unlisted.into_iter().map(|dir| (dir, Bar::Control)));
        }
        let has_unseen_name = linked.into_iter().filter(|((.., names), seen)| (seen.len() as u64) < *names);
        survey.masks.extend(has_unseen_name.flat_map(|(_, seen)| seen).map(|path| (path, Bar::HardLink)));
        let all = survey.masks.clone();
        let is_covered = |path: &Path| path.ancestors().skip(1).any(|dir| all.contains_key(dir));
        survey.masks.retain(|path, _| bounds.bar(path) != Some(Bar::Outside) && !is_covered(path));
        survey
    }

    /// Undoes what no mount can prevent: a settings name made deeper down, or a link changed. Returns a line for each.
    fn restore(&self, bounds: &Bounds) -> String {
        let mut text = String::new();
        let mut note = |path: &Path, outcome: std::io::Result<()>| {
            let shown = path.strip_prefix(&bounds.root).unwrap_or(path).display();
            let end = outcome.map_or_else(|err| format!("could not be undone: {err}"), |()| "was undone".into());
            let _ = writeln!(text, "refused: {shown} is closed, and the change to it {end}");
        };
        for (link, target) in self.links.iter().filter(|(link, target)| link.read_link().ok().as_ref() != Some(target))
        {
            note(link, set_aside(link).and_then(|()| symlink(target, link)));
        }
        for (path, _) in Self::of(bounds).controls.difference(&self.controls) {
            note(path, set_aside(path));
        }
        text
    }

    /// Directories that must keep their names, or what they hold would slip from under a rule about paths.
    fn pinned<'a>(&'a self, root: &Path) -> BTreeSet<&'a Path> {
        let by_path = self.masks.iter().filter(|(_, bar)| matches!(bar, Bar::Denied | Bar::Private | Bar::Control));
        by_path
            .map(|(path, _)| path)
            .chain(self.links.keys())
            .flat_map(|path| path.ancestors().skip(1))
            .filter(|dir| dir.starts_with(root) && *dir != root)
            .collect()
    }
}

/// Package managers link thousands of files from their stores.
fn is_installed(top: &Path, path: &Path) -> bool {
    path.strip_prefix(top).is_ok_and(|inner| inner.iter().filter_map(|name| name.to_str()).any(is_dependency_dir))
}

fn bubblewrap(command: &mut Command, bounds: &Bounds, survey: &Survey) {
    command.args(["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
    command.args(bounds.local.bash_network.then_some("--share-net"));
    // Root could otherwise set the kernel's parameters there, even with no capability.
    command.args(["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]);
    for path in SYSTEM.split(' ').map(Path::new).chain(bounds.readable.iter().map(PathBuf::as_path)) {
        command.arg("--ro-bind-try").args([path, path]);
    }
    for dir in [&*bounds.root].into_iter().chain(survey.pinned(&bounds.root)) {
        command.arg("--bind").args([dir, dir]);
    }
    for path in survey.masks.keys() {
        if path.is_dir() {
            command.arg("--tmpfs").arg(path).arg("--remount-ro").arg(path);
        } else {
            command.args(["--ro-bind", "/dev/null"]).arg(path);
        }
    }
    command.arg("--chdir").arg(&bounds.root).arg("--");
}

/// The last rule that matches wins.
fn profile(bounds: &Bounds, survey: &Survey, scratch: &Path) -> String {
    let mut text = String::from(
        r#"(version 1)(deny default)(allow process-exec process-fork file-read-metadata)(allow signal (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os") (sysctl-name "kern.version" "kern.hostname"))
(allow file-read* (literal "/" "/dev/urandom" "/dev/random" "/dev/zero"))(allow file-read* file-write-data (literal "/dev/null"))
"#,
    );
    let mut rule = |rule: &str, filter: &str, path: &Path| {
        let _ = writeln!(
            text,
            "({rule} ({filter} \"{}\"))",
            path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"")
        );
    };
    for path in MAC_SYSTEM.split(' ').map(Path::new).chain(bounds.readable.iter().map(PathBuf::as_path)) {
        rule("allow file-read*", "subpath", path);
    }
    for dir in [&bounds.root, scratch] {
        rule("allow file-read* file-write*", "subpath", dir);
    }
    survey.pinned(&bounds.root).into_iter().for_each(|dir| rule("deny file-write-unlink", "literal", dir));
    survey.masks.keys().for_each(|path| rule("deny file-read* file-write* file-link", "subpath", path));
    if bounds.local.bash_network {
        text += r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))"#;
    }
    text
}
