//! Running the model's commands under bubblewrap, or the macOS sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use super::bounds::{Bar, Bounds, CONTROLS, walk};
use crate::sys::group::{self, End};
use crate::worktree::is_dependency_dir;

/// What programs need of the system. Neither `/run` nor `/var` is here, as the host's sockets are there.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /etc/alternatives /etc/ld.so.cache /etc/passwd \
    /etc/group /etc/localtime /etc/hosts /etc/resolv.conf /etc/nsswitch.conf /etc/ssl/certs /etc/pki/ca-trust";
const MAC_SYSTEM: &str = "/usr /bin /sbin /System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes \
    /Library/Developer /Applications/Xcode.app /opt/homebrew /private/etc/ssl /private/var/select /private/var/db/timezone";

pub struct Shell {
    program: PathBuf,
}

/// What must be covered up, with the paths in order so that a directory comes before what is in it.
#[derive(Default)]
struct Survey {
    masks: BTreeMap<PathBuf, Bar>,
    /// Tools' settings, each with its target if it is a link.
    controls: BTreeSet<(PathBuf, Option<PathBuf>)>,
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
        let shell = Self { program: program.ok_or_else(|| format!("{name} is not installed"))? };
        shell.confined(bounds, &Survey::default(), "true", &|| false).map(|_| shell)
    }

    pub fn run(&self, bounds: &Bounds, script: &str, is_abandoned: &dyn Fn() -> bool) -> Result<String, String> {
        // Only what exists can be covered, and git does not see an empty directory.
        let stand_ins = CONTROLS.map(|name| bounds.root.join(name)).into_iter().filter(|it| fs::create_dir(it).is_ok());
        let (stand_ins, before): (Vec<_>, _) = (stand_ins.collect(), Survey::of(bounds));
        let outcome = self.confined(bounds, &before, script, is_abandoned);
        let after = Survey::of(bounds);
        for dir in stand_ins {
            let _ = fs::remove_dir(dir);
        }
        // No mount can stop such a name from being made deeper down.
        let made: Vec<_> =
            after.controls.difference(&before.controls).map(|(path, _)| set_aside(bounds, path)).collect();
        if made.is_empty() { outcome } else { Err(format!("{}\n{}", outcome.unwrap_or_else(|it| it), made.join("\n"))) }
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
fn set_aside(bounds: &Bounds, path: &Path) -> String {
    let shown = path.strip_prefix(&bounds.root).unwrap_or(path).display();
    match fs::rename(path, path.with_added_extension(format!("refused-{:08x}", fastrand::u32(..)))) {
        Ok(()) => format!("refused: {shown} {}, and was renamed", Bar::Control),
        Err(err) => format!("refused: {shown} {}, and could not be renamed: {err}", Bar::Control),
    }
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
                    Some(bar) if file.is_symlink() => survey.masks.extend(path.canonicalize().ok().map(|it| (it, bar))),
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

    /// Directories that must keep their names, or what they hold would slip from under a rule about paths.
    fn pinned<'a>(&'a self, root: &Path) -> BTreeSet<&'a Path> {
        let by_path = self.masks.iter().filter(|(_, bar)| matches!(bar, Bar::Denied | Bar::Private | Bar::Control));
        by_path
            .flat_map(|(path, _)| path.ancestors().skip(1))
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
