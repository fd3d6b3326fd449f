//! What a line of input means, and running it.

use std::sync::mpsc::Sender;

use super::{Event, Opener};
use crate::args::{self, Operation, Reader};
use crate::hub::{Error, Request, Result};
use crate::model::id::TaskRef;
use crate::render::{self, page::Page};

pub enum Command {
    Help,
    Quit,
    /// A command's own help.
    Usage(String),
    ShowTask(TaskRef),
    Run {
        request: Request,
        wants_patch: bool,
    },
}

pub struct Job {
    /// As it was typed, to be put back if it is refused.
    pub line: String,
    pub request: Request,
    pub wants_patch: bool,
    pub width: usize,
}

pub struct Outcome {
    pub title: &'static str,
    pub page: Page,
    pub refused_line: Option<String>,
}

pub fn parse(line: &str) -> Result<Command> {
    let words = if line.starts_with('@') { vec!["say".into(), line.into()] } else { split(line)? };
    let words = words.strip_prefix(&["ahub".to_owned()]).unwrap_or(&words);
    let operation =
        match (words.iter().map(String::as_str).collect::<Vec<_>>().as_slice(), Operation::parse_alone(words)) {
            ([] | ["help" | "?" | "--help" | "-h"], _) => return Ok(Command::Help),
            (["quit" | "exit"], _) => return Ok(Command::Quit),
            (_, Ok(operation)) => operation,
            (_, Err(err)) if args::is_help(&err) => return Ok(Command::Usage(err.render().to_string())),
            ([name, ..], Err(_)) if !names().iter().any(|it| it == name) => return Err(unknown(name)),
            (_, Err(err)) => return Err(args::usage_error(&err)),
        };
    if operation.waits_for_mail().is_some() {
        return Err(Error::invalid("the console does not wait for mail", "it shows in the stream as it comes"));
    }
    let wants_patch = operation.wants_patch();
    Ok(match operation.into_request(Reader::Person)? {
        Request::ShowTask(show) => Command::ShowTask(show.task),
        request => Command::Run { request, wants_patch },
    })
}

/// As a shell would, except that `#12` is a task and not a comment.
fn split(line: &str) -> Result<Vec<String>> {
    let unclosed =
        || Error::invalid("a quote is not closed", "close it, or start with @PEER to send the text as it is");
    let words = shlex::split(&line.replace('#', "\0")).ok_or_else(unclosed)?;
    Ok(words.into_iter().map(|word| word.replace('\0', "#")).collect())
}

fn unknown(name: &str) -> Error {
    if args::command().find_subcommand(name).is_some() {
        return Error::invalid(
            format!("`{name}` does not run in the console"),
            format!("run `ahub {name}` in a shell"),
        );
    }
    let near = names().into_iter().find(|it| strsim::damerau_levenshtein(it, name) == 1);
    let hint = near.map_or("a message starts with @PEER, and `say TEXT` goes to everyone".into(), |it| {
        format!("did you mean `{it}`?")
    });
    Error::invalid(format!("there is no command `{name}`"), hint)
}

/// The commands that run here.
pub fn names() -> Vec<String> {
    let all = <Operation as clap::Subcommand>::augment_subcommands(clap::Command::new("ahub"));
    all.get_subcommands().map(|it| it.get_name().into()).collect()
}

impl Job {
    pub fn spawn(self, opener: Opener, events: Sender<Event>) {
        std::thread::spawn(move || {
            let (title, mut page) = (self.request.access().0, Page::new(Some(self.width)));
            let done = opener.open().and_then(|hub| {
                let reply = hub.execute(self.request)?;
                render::reply(&mut page, &reply, self.wants_patch);
                hub.handed_over(&reply)
            });
            let refused_line = done.map_err(|err| render::error(&mut page, &err.report())).err().map(|()| self.line);
            let _ = events.send(Event::Replied(Outcome { title, page, refused_line }));
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(line: &str) -> Request {
        let Ok(Command::Run { request, .. }) = parse(line) else { panic!("{line} is no request") };
        request
    }

    #[test]
    fn a_message_is_sent_as_it_was_typed() {
        let Request::Say(message) = request("@ada @bob it's  \"#1\" --ask\nor $not") else { panic!() };
        assert_eq!((message.to.len(), &*message.text), (2, "it's  \"#1\" --ask\nor $not"));
    }

    #[test]
    fn a_hash_starts_no_comment() {
        let Request::Propose(task) = request("ahub task propose 'Fix #3' --after #12") else { panic!() };
        assert_eq!((&*task.title, task.after.len()), ("Fix #3", 1));
    }

    #[test]
    fn what_cannot_run_says_why() {
        let complaint =
            |line| parse(line).err().map(|err| err.report()).map(|it| format!("{}; {}\n", it.message, it.hint));
        let lines = ["hello there", "baord", "up", "say it's", "inbox --wait", "status --as ada", "task accept"];
        insta::assert_snapshot!(lines.into_iter().filter_map(complaint).collect::<String>(), @"
        there is no command `hello`; a message starts with @PEER, and `say TEXT` goes to everyone
        there is no command `baord`; did you mean `board`?
        `up` does not run in the console; run `ahub up` in a shell
        a quote is not closed; close it, or start with @PEER to send the text as it is
        the console does not wait for mail; it shows in the stream as it comes
        unexpected argument '--as' found; add `--help` to see how it is used
        the following required arguments were not provided: <ID>; add `--help` to see how it is used
        ");
    }
}
