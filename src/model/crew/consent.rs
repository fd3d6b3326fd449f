//! Which of a headless peer's calls need the person's consent.
//!
//! A command is read, not run, so a hazard inside a script goes unseen. Only a closed list is ever taken as harmless.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::model::text::words;
use crate::model::tool::shell::{PRELUDES, SHELLS};
use crate::model::tool::shell_syntax::{self, WorkingDir};

words! {
    ApprovalMode {
        Ask = "ask",
        AskWhenNeeded = "ask-when-needed",
        NeverAsk = "never-ask",
    }
}

words! {
    /// What no undo can take back.
    Hazard {
        Publish = "publish",
        Install = "install",
        Delete = "delete",
    }
}

words! {
    /// From the mildest to the strictest.
    Ruling {
        Allow = "allow",
        Ask = "ask",
        Deny = "deny",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Reads,
    EditsProject,
    Anything,
}

/// Programs, and the words that make one of their commands a hazard. With no words, every command is.
#[rustfmt::skip]
const HAZARDS: [(Hazard, &[&str], &[&str]); 9] = [
    (Hazard::Publish, &["git", "docker", "podman", "helm", "gem", "jj"], &["push", "send-email"]),
    (Hazard::Publish, &["npm", "pnpm", "yarn", "bun", "cargo", "uv", "poetry", "twine", "mvn", "gradle"], &["publish", "unpublish", "upload", "yank", "deploy"]),
    (Hazard::Publish, &["gh", "glab"], &["api", "close", "comment", "create", "delete", "edit", "merge", "upload"]),
    (Hazard::Publish, &["kubectl", "terraform"], &["apply", "delete", "destroy"]),
    (Hazard::Publish, &["scp", "sftp"], &[]),
    (Hazard::Install, &["npm", "pnpm", "yarn", "bun", "uv", "poetry", "apk"], &["install", "i", "add", "ci", "sync", "update", "upgrade"]),
    (Hazard::Install, &["pip", "pipx", "cargo", "go", "gem", "bundle", "brew", "apt", "apt-get", "dnf", "yum", "conda", "mamba", "micromamba", "make", "rustup"], &["install", "upgrade"]),
    (Hazard::Delete, &["git"], &["clean"]),
    (Hazard::Delete, &["find"], &["-delete", "rm"]),
];
const REMOVERS: [&str; 4] = ["rm", "rmdir", "shred", "unlink"];
const READERS: [&str; 9] = ["cat", "echo", "grep", "head", "ls", "nl", "pwd", "tail", "wc"];
const GIT_READERS: [&str; 6] = ["blame", "diff", "log", "ls-files", "show", "status"];
/// Options of the readers that write a file or run a program, by as much as may not be abbreviated.
const LOADED_OPTIONS: [&str; 5] = ["--ou", "--ext", "--textc", "--no-i", "--cont"];
/// What the shell would expand, so that a word is not the path that it seems.
const EXPANDING: [char; 7] = ['$', '`', '~', '*', '?', '[', '{'];
const MAX_DEPTH: usize = 4;
const WRAPPERS: [&str; 8] = ["corepack", "doas", "flock", "ionice", "npx", "stdbuf", "timeout", "uvx"];
const MAX_WRAPPING_WORDS: usize = 64;

pub fn rule(mode: ApprovalMode, policy: &BTreeMap<Hazard, Ruling>, reach: Reach, hazards: &BTreeSet<Hazard>) -> Ruling {
    let by_mode = match (mode, reach) {
        (ApprovalMode::Ask, _) | (ApprovalMode::AskWhenNeeded, Reach::Anything) => Ruling::Ask,
        _ => Ruling::Allow,
    };
    hazards.iter().map(|hazard| policy.get(hazard).copied().unwrap_or(Ruling::Ask)).fold(by_mode, Ruling::max)
}

/// The script that these words give to a shell.
fn inner_script<'a>(words: &[&'a str]) -> Option<&'a str> {
    let (program, args) = words.split_first()?;
    let flag = args.iter().position(|arg| arg.starts_with('-') && !arg.starts_with("--") && arg.contains('c'))?;
    args.get(flag + 1).copied().filter(|_| SHELLS.contains(&base_name(program)))
}

fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// `is_plain` says whether a path is an ordinary part of the project.
pub fn only_reads(line: &str, is_plain: &dyn Fn(&Path) -> bool) -> bool {
    let script = shell_syntax::parse(line);
    let reads = |command: &shell_syntax::Command| {
        let words: Vec<_> = command.words.iter().map(String::as_str).collect();
        let is_system = |program: &str| {
            ["", "/bin/", "/usr/bin/"].iter().any(|dir| program.strip_prefix(dir) == Some(base_name(program)))
        };
        let args = match &words[..] {
            [shell, "-c" | "-lc", inner] if is_system(shell) && inner_script(&words).is_some() => {
                return only_reads(inner, is_plain);
            }
            ["git", subcommand, args @ ..] if GIT_READERS.contains(subcommand) => args,
            [program, args @ ..] if READERS.contains(program) => args,
            _ => return false,
        };
        args.iter().all(|arg| match arg.strip_prefix('-') {
            Some(option) => !option.contains(['/', '.']) && !LOADED_OPTIONS.iter().any(|it| arg.starts_with(it)),
            None => arg.split(':').all(|part| is_plain(Path::new(part))),
        })
    };
    !(script.has_background || line.contains(['<', '>', '(']) || line.contains(EXPANDING))
        && script.commands.iter().all(reads)
}

/// The commands that these words may run. A wrapper's options cannot be told from its program, so any word may be that.
fn commands_among<'a>(words: &'a [&'a str]) -> impl Iterator<Item = &'a [&'a str]> {
    let is_wrapper = |first: &&str| {
        let name = base_name(first);
        PRELUDES.contains(&name) || WRAPPERS.contains(&name) || first.contains('=') || words.get(1) == Some(&"-m")
    };
    let starts = if words.first().is_some_and(is_wrapper) { words.len().min(MAX_WRAPPING_WORDS) } else { 1 };
    (0..starts).map(|start| &words[start..])
}

/// `is_covered` says whether a snapshot would bring back all that is at a path.
pub fn hazards_in(line: &str, is_covered: &dyn Fn(&Path) -> bool) -> BTreeSet<Hazard> {
    let mut found = BTreeSet::new();
    let mut scripts = vec![(line.to_owned(), PathBuf::new(), 0)];
    while let Some((script, dir, depth)) = scripts.pop() {
        let mut dir = WorkingDir::new(dir);
        for command in shell_syntax::parse(&script).commands {
            dir.reach(&command);
            let words: Vec<_> = command.words.iter().map(String::as_str).collect();
            for words in commands_among(&words) {
                let Some((program, args)) = words.split_first() else { continue };
                let program = base_name(program).trim_end_matches(|c: char| c == '.' || c.is_ascii_digit());
                let operands: Vec<_> = args.iter().filter(|arg| !arg.starts_with('-')).collect();
                let is_safe = |path: PathBuf| !path.to_string_lossy().contains(EXPANDING) && is_covered(&path);
                if let Some(inner) = inner_script(words).filter(|_| depth < MAX_DEPTH) {
                    scripts.push((inner.into(), dir.path().into(), depth + 1));
                    break;
                } else if program == "git" && args.first().is_some_and(|it| GIT_READERS.contains(it)) {
                    break;
                } else if matches!(program, "cd" | "pushd" | "popd") {
                    // With no operand, where it leads is unknown.
                    dir.change(operands.first().map_or("~", |it| it));
                } else if REMOVERS.contains(&program)
                    && (operands.is_empty() || !operands.iter().all(|it| is_safe(dir.path().join(it))))
                {
                    found.insert(Hazard::Delete);
                }
                let applies = |programs: &[&str], verbs: &[&str]| {
                    programs.contains(&program) && (verbs.is_empty() || args.iter().any(|arg| verbs.contains(arg)))
                };
                found.extend(HAZARDS.iter().filter(|(_, programs, verbs)| applies(programs, verbs)).map(|it| it.0));
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_inside(path: &Path) -> bool {
        path.is_relative() && !path.to_string_lossy().contains("..") && !path.ends_with(".env")
    }

    #[test]
    fn only_the_closed_list_counts_as_reading() {
        for line in ["cat a.rs | head -n 3", "git diff HEAD && ls src", "/bin/bash -lc 'grep -rn word src'"] {
            assert!(only_reads(line, &is_inside), "{line}");
        }
        #[rustfmt::skip]
        let others = [
            "cat a > b", "cat $(rm a)", "cat /etc/passwd", "cat ../a", "cat .env", "git show HEAD:.env", "cat < /etc/passwd", "cat *",
            "git diff --output=a", "git -c core.pager=x log", "PATH=. ls", "./ls", "./bash -c ls", "ls; rm a", "sh -c 'rm a'",
            "grep -f/etc/passwd a", "sh -c ls > a", "ls &",
        ];
        assert_eq!(others.into_iter().filter(|line| only_reads(line, &is_inside)).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn hazards_are_found_behind_wrappers() {
        for (line, expected) in [
            ("git -C a push origin", Some(Hazard::Publish)),
            ("bash -lc 'make && sudo /usr/bin/npm publish'", Some(Hazard::Publish)),
            ("timeout 9 python3 -m pip install x", Some(Hazard::Install)),
            ("/usr/bin/env -u A git push", Some(Hazard::Publish)),
            ("sudo -u root apt-get install x", Some(Hazard::Install)),
            ("cd .. && rm a", Some(Hazard::Delete)),
            ("rm -rf $HOME/a", Some(Hazard::Delete)),
            ("ls | xargs rm", Some(Hazard::Delete)),
            ("rm src/a.rs && cargo test", None),
            ("echo git push", None),
            ("git log --grep push -- clean", None),
        ] {
            assert_eq!(hazards_in(line, &is_inside), expected.into_iter().collect(), "{line}");
        }
    }

    #[test]
    fn a_deletion_is_judged_where_it_runs() {
        let hazards = |line| Vec::from_iter(hazards_in(line, &|path| path != Path::new("data")));
        assert_eq!(hazards("(cd src && rm -r data)"), []);
        assert_eq!(hazards("(cd src && make); rm -r data"), [Hazard::Delete]);
        assert_eq!(hazards("pushd src; popd; rm -r data"), [Hazard::Delete]);
    }

    #[test]
    fn a_policy_can_lift_a_hazard_but_not_the_mode() {
        let (publish, lifted) = ([Hazard::Publish].into(), [(Hazard::Publish, Ruling::Allow)].into());
        assert_eq!(rule(ApprovalMode::NeverAsk, &BTreeMap::new(), Reach::Anything, &publish), Ruling::Ask);
        assert_eq!(rule(ApprovalMode::NeverAsk, &lifted, Reach::Anything, &publish), Ruling::Allow);
        assert_eq!(rule(ApprovalMode::Ask, &lifted, Reach::Anything, &publish), Ruling::Ask);
    }
}
