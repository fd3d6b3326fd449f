//! Splits a shell command line into simple commands. It runs and expands nothing, and never fails.

use std::iter::Peekable;
use std::str::Chars;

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
            Role::Replaced => self.command.replaced.push(word),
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
            self.script.commands.push(std::mem::take(&mut self.command));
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
