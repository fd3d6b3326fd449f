//! What a shell command says about the files that it will change.
//!
//! This is evidence, not proof: what really changed is found by comparing snapshots.

use std::path::{Path, PathBuf};

use super::shell_syntax::{self, Command, WorkingDir};

/// Each mention costs a look at the disk, so a command with more of them keeps only its first.
const MAX_MENTIONS: usize = 512;
/// How deeply `sh -c` may nest.
const MAX_DEPTH: usize = 4;

/// Programs that write nothing but their output, whatever their arguments.
const READERS: [&str; 26] = [
    "[", "basename", "cat", "cd", "cmp", "cut", "diff", "dirname", "du", "echo", "file", "grep", "head", "jq", "ls",
    "nl", "printf", "pushd", "pwd", "realpath", "rg", "stat", "tail", "test", "tr", "wc",
];
const GIT_READERS: [&str; 8] = ["blame", "diff", "grep", "log", "ls-files", "rev-parse", "show", "status"];
/// These name files without changing them.
const GIT_BYSTANDERS: [&str; 5] = ["add", "branch", "commit", "push", "tag"];
/// Words that come before the program itself.
pub(in crate::model) const PRELUDES: [&str; 18] = [
    "!", "{", "command", "do", "elif", "else", "env", "exec", "if", "nice", "nohup", "setsid", "sudo", "then", "time",
    "until", "while", "xargs",
];
pub(in crate::model) const SHELLS: [&str; 4] = ["bash", "dash", "sh", "zsh"];
const INTERPRETERS: [&str; 4] = ["node", "perl", "python", "ruby"];

#[derive(Debug, Default, PartialEq)]
pub struct Inspection {
    /// False only if every part is known to write nothing.
    pub may_write: bool,
    /// Something goes on after the command returns.
    pub lingers: bool,
    pub mentions: Vec<Mention>,
    pub wipes: Vec<Wipe>,
}

#[derive(Debug, PartialEq)]
pub struct Mention {
    /// Absolute, or relative to where the command starts. It may be a glob, or no path at all.
    pub path: PathBuf,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The file may be changed.
    File,
    /// It may be changed, and so may everything under it.
    Tree,
    /// It, and everything under it, is deleted or replaced.
    Destroyed,
    /// Where a copy or move lands: replaced, unless it is a directory that exists.
    Target,
}

/// A git command that throws away uncommitted work.
#[derive(Debug, PartialEq)]
pub struct Wipe {
    /// As in "git reset --hard".
    pub command: &'static str,
    pub tracked: bool,
    pub untracked: bool,
    /// The directory that git runs in, relative to where the command starts.
    pub dir: PathBuf,
    /// Relative to `dir`. Empty for the whole work tree.
    pub paths: Vec<String>,
}

pub fn inspect(command_line: &str) -> Inspection {
    let mut inspection = Inspection::default();
    inspection.script(command_line, PathBuf::new(), 0);
    inspection
}

impl Inspection {
    fn script(&mut self, text: &str, dir: PathBuf, depth: usize) {
        let (script, mut dir) = (shell_syntax::parse(text), WorkingDir::new(dir));
        self.may_write |= script.has_substitution || depth > MAX_DEPTH;
        let is_awaited = script.commands.iter().any(|command| command.words.first().is_some_and(|it| it == "wait"));
        self.lingers |= script.has_background && !is_awaited;
        for command in script.commands.iter().filter(|_| depth <= MAX_DEPTH) {
            dir.reach(command);
            for (targets, effect) in [(&command.replaced, Effect::Destroyed), (&command.appended, Effect::File)] {
                for target in targets.iter().filter(|target| !target.starts_with("/dev/")) {
                    self.may_write = true;
                    self.mention(dir.path(), [target.as_str()], effect);
                }
            }
            self.command(command, &mut dir, depth);
        }
    }

    fn command(&mut self, command: &Command, dir: &mut WorkingDir, depth: usize) {
        let is_prelude = |word: &&str| PRELUDES.contains(word) || word.contains('=') || word.starts_with('-');
        let words: Vec<_> = command.words.iter().map(String::as_str).skip_while(is_prelude).collect();
        let Some((program, args)) = words.split_first() else { return };
        let args = Args(args);
        let program = program.strip_prefix("/usr").unwrap_or(program).trim_start_matches("/bin/");
        match program {
            "cd" | "pushd" => dir.change(args.operands().next().unwrap_or("~")),
            "git" => self.git(args, dir.path()),
            "}" | "done" | "fi" => {}
            _ if READERS.contains(&program) => {}
            "sed" if args.only_prints_lines() => {}
            "find"
                if !args
                    .0
                    .iter()
                    .any(|it| ["-delete", "-exec", "-ok", "-f"].iter().any(|flag| it.starts_with(flag))) => {}
            _ if SHELLS.contains(&program) && args.has_flag('c', "") => {
                self.script(args.operands().next().unwrap_or(""), dir.path().into(), depth + 1);
            }
            _ => {
                self.may_write = true;
                self.writer(program, args, &command.input, dir.path());
            }
        }
    }

    fn writer(&mut self, program: &str, args: Args<'_>, input: &str, dir: &Path) {
        let operands: Vec<_> = args.operands().collect();
        match (program, operands.split_last()) {
            ("rm" | "unlink", _) => self.mention(dir, operands, Effect::Destroyed),
            ("tee", _) if !args.has_flag('a', "--append") => self.mention(dir, operands, Effect::Destroyed),
            ("chmod", _) => self.mention(dir, operands, Effect::Tree),
            ("mv" | "cp" | "ln" | "install", Some((target, sources))) => {
                // The target is either the new name, or the directory that the sources go into.
                self.mention(dir, [*target], Effect::Target);
                let names = sources.iter().filter_map(|source| Path::new(source).file_name()?.to_str());
                self.mention(&dir.join(target), names, Effect::Target);
                if program == "mv" {
                    self.mention(dir, sources.iter().copied(), Effect::Tree);
                }
            }
            _ if INTERPRETERS.iter().any(|name| program.starts_with(name)) => {
                // Inline code names its files in string literals.
                let literals =
                    args.0.iter().chain([&input]).flat_map(|code| code.split(['\'', '"']).skip(1).step_by(2));
                self.mention(dir, literals.filter(|it| !it.contains(['*', '\n'])), Effect::File);
                // A script is read, not written.
                let is_in_place = program == "perl" || program == "ruby";
                self.mention(dir, operands.into_iter().skip(usize::from(!is_in_place)), Effect::File);
            }
            _ => {
                let values = args.0.iter().filter_map(|arg| Some(arg.split_once('=')?.1));
                self.mention(dir, operands.into_iter().chain(values), Effect::File);
            }
        }
    }

    fn git(&mut self, mut args: Args<'_>, dir: &Path) {
        let mut dir = dir.to_owned();
        let subcommand = loop {
            match args.0 {
                ["-C", path, rest @ ..] => (dir, args) = (dir.join(path), Args(rest)),
                ["-c", _, rest @ ..] => args = Args(rest),
                [flag, rest @ ..] if flag.starts_with('-') => args = Args(rest),
                [subcommand, rest @ ..] => {
                    args = Args(rest);
                    break *subcommand;
                }
                [] => return,
            }
        };
        if GIT_READERS.contains(&subcommand) && !args.0.iter().any(|arg| arg.starts_with("--output")) {
            return;
        }
        self.may_write = true;
        match subcommand {
            "rm" | "mv" if !args.has_flag(' ', "--cached") => self.writer(subcommand, args, "", &dir),
            "checkout" | "restore" => self.mention(&dir, args.operands().filter(|it| *it != "."), Effect::File),
            _ if GIT_BYSTANDERS.contains(&subcommand) => {}
            _ => self.mention(&dir, args.after_separator().iter().copied(), Effect::File),
        }
        self.wipes.extend(wipe(subcommand, args, dir));
    }

    fn mention<'a>(&mut self, dir: &Path, words: impl IntoIterator<Item = &'a str>, effect: Effect) {
        let plausible = words.into_iter().filter(|word| !word.is_empty() && word.len() < 1024 && !word.contains('$'));
        let room = MAX_MENTIONS - self.mentions.len();
        self.mentions.extend(plausible.take(room).map(|word| Mention { path: dir.join(word), effect }));
    }
}

fn wipe(subcommand: &str, args: Args<'_>, dir: PathBuf) -> Option<Wipe> {
    let operands: Vec<_> = args.operands().collect();
    let (command, tracked, untracked, paths) = match subcommand {
        "reset" if args.has_flag(' ', "--hard") => ("git reset --hard", true, false, Vec::new()),
        "checkout" | "switch" if !args.after_separator().is_empty() => {
            ("git checkout", true, false, args.after_separator().into())
        }
        "checkout" | "switch" if args.has_flag('f', "--force") || args.has_flag(' ', "--discard-changes") => {
            ("git checkout --force", true, false, Vec::new())
        }
        // A branch's name matches no changed file, so it need not be told from a path.
        "checkout" if !operands.is_empty() && !args.has_flag('b', "") && !args.has_flag('B', "") => {
            ("git checkout", true, false, operands)
        }
        "restore" if !operands.is_empty() && (!args.has_flag('S', "--staged") || args.has_flag('W', "--worktree")) => {
            ("git restore", true, false, operands)
        }
        "clean" if !args.has_flag('n', "--dry-run") && !args.has_flag('X', "") => {
            ("git clean", false, true, if operands.is_empty() { vec!["."] } else { operands })
        }
        "stash" if args.0.first().is_none_or(|first| first.starts_with('-') || ["push", "save"].contains(first)) => {
            let untracked = args.has_flag('u', "--include-untracked") || args.has_flag('a', "--all");
            let paths = if args.0.first() == Some(&"save") { Vec::new() } else { args.stash_paths() };
            ("git stash", true, untracked, paths)
        }
        _ => return None,
    };
    // `:/` is the top, and what a variable holds is unknown.
    let is_everything = paths.iter().any(|path| path.starts_with(':') || path.contains('$'));
    let paths = if is_everything { Vec::new() } else { paths.into_iter().map(Into::into).collect() };
    Some(Wipe { command, tracked, untracked, dir, paths })
}

#[derive(Clone, Copy)]
struct Args<'a>(&'a [&'a str]);

impl<'a> Args<'a> {
    fn before_separator(self) -> impl Iterator<Item = &'a str> {
        self.0.iter().copied().take_while(|arg| *arg != "--")
    }

    fn after_separator(self) -> &'a [&'a str] {
        self.0.iter().position(|arg| *arg == "--").map_or(&[], |at| &self.0[at + 1..])
    }

    fn operands(self) -> impl Iterator<Item = &'a str> {
        self.before_separator().filter(|arg| !arg.starts_with('-')).chain(self.after_separator().iter().copied())
    }

    fn has_flag(self, short: char, long: &str) -> bool {
        self.before_separator().any(|arg| match arg.strip_prefix('-') {
            Some(name) if name.starts_with('-') => arg == long,
            letters => letters.is_some_and(|letters| letters.contains(short)),
        })
    }

    /// `sed -n 10,20p FILE`, which is how agents page through files.
    fn only_prints_lines(self) -> bool {
        let is_range = |script: &str| script.chars().all(|c| c.is_ascii_digit() || ",;$p ".contains(c));
        matches!(self.0, ["-n", script, files @ ..] if is_range(script) && !files.iter().any(|it| it.starts_with('-')))
    }

    fn stash_paths(self) -> Vec<&'a str> {
        let is_message_flag = |arg: &str| arg == "--message" || (arg.starts_with('-') && arg.ends_with('m'));
        let message = self.0.windows(2).find(|pair| is_message_flag(pair[0])).map(|pair| pair[1]);
        self.operands().filter(|word| *word != "push" && Some(*word) != message).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mentions(command: &str) -> Vec<String> {
        inspect(command).mentions.iter().map(|it| format!("{:?} {}", it.effect, it.path.display())).collect()
    }

    fn wipes(command: &str) -> Vec<String> {
        let show =
            |it: &Wipe| format!("{} {:?} {}{}", it.command, it.paths, u8::from(it.tracked), u8::from(it.untracked));
        inspect(command).wipes.iter().map(show).collect()
    }

    #[test]
    fn only_known_readers_are_taken_to_write_nothing() {
        for command in
            ["cat a | grep 'x > y' 2>/dev/null", "cd src && git --no-pager diff; sed -n 1,9p a", "bash -lc 'ls' 2>&1"]
        {
            assert!(!inspect(command).may_write, "{command}");
        }
        for command in [
            "make",
            "cat a > b",
            "cat a >& b",
            "echo \"$(make)\"",
            "sed -n 1p -i a",
            "find . -delete",
            "./cat",
            "git diff --output=x",
        ] {
            assert!(inspect(command).may_write, "{command}");
        }
    }

    #[test]
    fn files_that_are_only_read_are_not_named() {
        assert_eq!(mentions("cat a.txt >> 'b c.txt' && git add d.txt"), ["File b c.txt"]);
        assert_eq!(mentions("cd src; rm -rf old"), ["Destroyed src/old"]);
        assert_eq!(mentions("cat > a.txt <<'EOF'\nrm b.txt\nEOF\nsh -c 'touch c'"), ["Destroyed a.txt", "File c"]);
        assert_eq!(mentions("python3 - <<EOF\nopen('a.txt', mode).write(x)\nEOF"), ["File a.txt"]);
    }

    #[test]
    fn a_change_of_directory_ends_with_its_subshell() {
        assert_eq!(mentions("(cd a && rm x) > log; rm y"), ["Destroyed a/x", "Destroyed log", "Destroyed y"]);
        assert_eq!(mentions("cd a; (cd b; (cd c); rm x); (rm y)"), ["Destroyed a/b/x", "Destroyed a/y"]);
        assert_eq!(mentions("echo $(cd a; pwd); case b in b) cd b;; esac; rm x").last().unwrap(), "Destroyed b/x");
    }

    #[test]
    fn a_command_left_running_lingers() {
        assert!(inspect("nohup make watch &").lingers);
        assert!(!inspect("a & b & wait").lingers);
        assert!(!inspect("a && b &> log |& c").lingers);
    }

    #[test]
    fn git_commands_that_wipe_are_recognised() {
        assert_eq!(wipes("git fetch && git -C . reset --hard origin/main"), ["git reset --hard [] 10"]);
        assert_eq!(wipes("git checkout ."), [r#"git checkout ["."] 10"#]);
        assert_eq!(wipes("git checkout main -- a"), [r#"git checkout ["a"] 10"#]);
        assert_eq!(wipes("git clean -fd"), [r#"git clean ["."] 01"#]);
        assert_eq!(wipes("git stash push -u -m 'for later'"), ["git stash [] 11"]);
        for harmless in
            ["git stash list", "git restore --staged a", "git clean -nd", "git checkout -b x", "echo git stash"]
        {
            assert_eq!(wipes(harmless), [""; 0], "{harmless}");
        }
    }
}
