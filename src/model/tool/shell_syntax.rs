//! Splits a shell command line into simple commands. It runs and expands nothing, and never fails.

use std::iter::Peekable;
use std::path::{Path, PathBuf};
use std::str::Chars;

/// Subshells that lie deeper are taken for one.
const MAX_SUBSHELLS: usize = 8;

#[derive(Debug, Default, PartialEq)]
pub struct Command {
    /// With quotes removed.
    pub words: Vec<String>,
    /// The targets of `>`.
    pub replaced: Vec<String>,
    /// The targets of `>>`.
    pub appended: Vec<String>,
    /// Here-documents and here-strings.
    pub input: String,
    /// How many subshells it runs in, and how many of those the command before it ran in too.
    subshells: usize,
    shared_subshells: usize,
}

/// Where each command of a script runs. A `cd` lasts only until its subshell ends.
pub struct WorkingDir {
    path: PathBuf,
    subshells: usize,
    /// For each open subshell that has changed directory, its depth and where it started.
    starts: Vec<(usize, PathBuf)>,
}

impl WorkingDir {
    pub fn new(path: PathBuf) -> Self {
        Self { path, subshells: 0, starts: Vec::new() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Call it for every command, in order.
    pub fn reach(&mut self, command: &Command) {
        while let Some((_, start)) = self.starts.pop_if(|(depth, _)| *depth > command.shared_subshells) {
            self.path = start;
        }
        self.subshells = command.subshells.min(MAX_SUBSHELLS);
    }

    pub fn change(&mut self, to: &str) {
        if self.subshells > self.starts.last().map_or(0, |(depth, _)| *depth) {
            self.starts.push((self.subshells, self.path.clone()));
        }
        self.path.push(to);
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Script {
    pub commands: Vec<Command>,
    /// Something is started with `&`.
    pub has_background: bool,
    /// Something runs inside a word, as in `"$(date)"`.
    pub has_substitution: bool,
}

#[derive(Clone, Copy, Default)]
enum Role {
    #[default]
    Argument,
    Replaced,
    Appended,
    /// After `>&`: a descriptor, or else a file that is replaced.
    Duplicated,
    HereDocument,
    HereString,
    Ignored,
}

#[derive(Default)]
struct Parser {
    script: Script,
    command: Command,
    word: Option<String>,
    role: Role,
    subshells: usize,
    shared_subshells: usize,
    /// The command and the closing word of each here-document that starts on the next line.
    awaited: Vec<(usize, String)>,
}

pub fn parse(line: &str) -> Script {
    let mut parser = Parser::default();
    let chars = &mut line.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => chars.next().filter(|&c| c != '\n').into_iter().for_each(|c| parser.word().push(c)),
            '\'' => parser.word().extend(chars.take_while(|&c| c != '\'')),
            '"' => parser.double_quoted(chars),
            '#' if parser.word.is_none() => while chars.next_if(|&c| c != '\n').is_some() {},
            ' ' | '\t' | '\r' => parser.end_word(),
            '>' | '<' => parser.redirect(c, chars),
            '&' if chars.peek() == Some(&'>') => parser.end_word(),
            '&' | '|' => {
                let is_pair = chars.next_if(|&next| next == c || next == '&').is_some();
                parser.script.has_background |= c == '&' && !is_pair;
                parser.end_command();
            }
            '(' | ')' | '`' | ';' => {
                parser.script.has_substitution |= c == '`' || parser.word.as_ref().is_some_and(|it| it.ends_with('$'));
                parser.end_command();
                parser.subshells = (parser.subshells + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
                parser.shared_subshells = parser.shared_subshells.min(parser.subshells);
            }
            '\n' => {
                parser.end_command();
                parser.here_documents(chars);
            }
            _ => parser.word().push(c),
        }
    }
    parser.end_command();
    parser.script
}

impl Parser {
    fn word(&mut self) -> &mut String {
        self.word.get_or_insert_default()
    }

    fn double_quoted(&mut self, chars: &mut Peekable<Chars<'_>>) {
        self.word();
        while let Some(c) = chars.next().filter(|&c| c != '"') {
            self.script.has_substitution |= c == '`' || (c == '$' && chars.peek() == Some(&'('));
            let escaped = chars.next_if(|&next| c == '\\' && matches!(next, '"' | '\\' | '$' | '`'));
            self.word().push(escaped.unwrap_or(c));
        }
    }

    fn redirect(&mut self, arrow: char, chars: &mut Peekable<Chars<'_>>) {
        // The 2 of `2>` is no argument.
        self.word.take_if(|word| word.bytes().all(|byte| byte.is_ascii_digit()));
        self.end_word();
        let mut eat = |wanted: char| chars.next_if_eq(&wanted).is_some();
        self.role = match (arrow, eat(arrow)) {
            ('>', false) if eat('&') => Role::Duplicated,
            (_, false) if eat('&') => Role::Ignored,
            ('>', true) => Role::Appended,
            ('>', false) => {
                eat('|');
                Role::Replaced
            }
            (_, true) if eat('<') => Role::HereString,
            (_, true) => {
                eat('-');
                Role::HereDocument
            }
            (_, false) => Role::Ignored,
        };
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        match std::mem::take(&mut self.role) {
            Role::Argument => self.command.words.push(word),
            Role::Duplicated if word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => {}
            Role::Replaced | Role::Duplicated => self.command.replaced.push(word),
            Role::Appended => self.command.appended.push(word),
            Role::HereDocument => self.awaited.push((self.script.commands.len(), word)),
            Role::HereString => self.command.input.push_str(&word),
            Role::Ignored => {}
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.role = Role::Argument;
        if self.command != Command::default() {
            let shared_subshells = std::mem::replace(&mut self.shared_subshells, self.subshells);
            let command = std::mem::take(&mut self.command);
            self.script.commands.push(Command { subshells: self.subshells, shared_subshells, ..command });
        }
    }

    fn here_documents(&mut self, chars: &mut Peekable<Chars<'_>>) {
        for (index, closer) in std::mem::take(&mut self.awaited) {
            while chars.peek().is_some() {
                let line: String = chars.take_while(|&c| c != '\n').collect();
                if line.trim() == closer {
                    break;
                }
                self.script.has_substitution |= line.contains("$(") || line.contains('`');
                if let Some(command) = self.script.commands.get_mut(index) {
                    command.input.extend([&line, "\n"]);
                }
            }
        }
    }
}
