//! The command line, parsed into typed requests. The CLI, the console and the `hub` MCP tool read it through here.

mod board;
mod commits;
pub mod conflicts;
pub mod crew;
pub mod git_tools;
mod handover;
mod help;
mod history;
pub mod hooks;
mod mail;
mod memory;
mod planning;
pub mod setup;
mod team;
mod time;
mod turns;
mod watch;
pub mod web;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ColorChoice, FromArgMatches, Parser, Subcommand};
pub use help::command;

use crate::hub::board::PAGE;
use crate::hub::{Error, Request, Result, deliverables, report, roster};
use crate::model::id::{PeerName, PeerRef, TaskRef};
use crate::model::report::Grouping;
use crate::model::text::Words;

/// One task board, conflict warnings and per-turn undo for coding agents that share a git repository
#[derive(Debug, Parser)]
#[command(name = "ahub", version, arg_required_else_help = true, max_term_width = 110)]
pub struct Cli {
    #[command(flatten)]
    pub globals: Globals,
    #[command(subcommand)]
    pub command: Command,
}

impl Cli {
    /// `None` if the words are wrong, or ask for help.
    pub fn parse_quickly(words: &[OsString]) -> Option<Self> {
        // Describing every command to clap would be a large part of a short one's cost, so it is first shown only the
        // one that seems to be meant, from the smallest group that has it.
        let groups = [
            named::<board::Command>,
            named::<mail::Command>,
            named::<conflicts::Command>,
            named::<hooks::Command>,
            named::<turns::Command>,
            named::<Command>,
        ];
        let mut typed = words.iter().skip(1).filter_map(|word| word.to_str());
        let meant = typed.find_map(|word| groups.iter().find_map(|named| named(word)))?;
        let alone = Globals::augment_args(clap::Command::new("ahub")).subcommand(meant);
        alone
            .try_get_matches_from(words)
            .and_then(|it| Self::from_arg_matches(&it))
            .or_else(|_| Self::try_parse_from(words))
            .ok()
    }
}

fn named<Group: Subcommand>(word: &str) -> Option<clap::Command> {
    let group = Group::has_subcommand(word).then(|| Group::augment_subcommands(clap::Command::new("ahub")))?;
    group.find_subcommand(word).cloned()
}

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Run as if started in this directory, or in the project with this name
    #[arg(long, global = true, value_name = "PATH")]
    pub project: Option<PathBuf>,
    /// Act as this peer [default: the agent session, else $AHUB_PEER, else user]
    #[arg(long = "as", global = true, value_name = "PEER")]
    #[expect(clippy::doc_markdown, reason = "this is help text")]
    pub acting_as: Option<PeerName>,
    /// Print one JSON document
    #[arg(long, global = true)]
    pub json: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value_t)]
    pub color: ColorChoice,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    #[command(flatten)]
    Operation(Operation),
    #[command(flatten)]
    Setup(setup::Command),
    #[command(flatten)]
    Crew(crew::Command),
    #[command(flatten)]
    Web(web::Command),
    /// Watch two scripted agents collide, and one be undone, in a scratch repository
    Demo,
    /// Run any program as a peer, recording its changes as one turn
    Run {
        /// The program and its arguments, after `--`
        #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
        command: Vec<OsString>,
    },
    /// Set up this repository if need be, and start the daemon and the team
    Up,
    /// Wait for work under way, then start the daemon and the headless peers again
    Restart {
        /// Only say what it would wait for
        #[arg(long)]
        dry_run: bool,
    },
    /// Stop the headless peers, the dashboard, and the daemon until the next `ahub up`
    Kill,
    /// Show what the daemon and the hooks have logged
    Logs {
        /// Go on printing lines as they come
        #[arg(short, long)]
        follow: bool,
    },
    /// See and steer everything from one terminal: the stream, peers, board and approvals
    Console,
    /// Follow messages, task changes, turns and conflicts as they happen
    Tail {
        /// Start with this many past entries
        #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
        lines: usize,
    },
    /// Print the events as JSON lines, without anything that anyone wrote
    Export {
        /// A time such as 24h or 7d, or a date
        #[arg(long, value_name = "WHEN", value_parser = time::moment)]
        since: Option<jiff::Timestamp>,
    },
    #[command(hide = true)]
    Daemon {
        #[arg(long)]
        serve: bool,
    },
    #[command(hide = true)]
    RunChecks,
    /// Merge an approved task's branch, if the check passes on the result
    Land {
        id: TaskRef,
        /// The base branch [default: that of the main work tree]
        #[arg(long, value_name = "BRANCH")]
        into: Option<String>,
        /// Merge and check, but change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Find the turn that broke a command
    Bisect(git_tools::Bisect),
    /// List the work trees, or add or remove one for an agent
    Worktree {
        #[command(subcommand)]
        command: Option<git_tools::Worktree>,
    },
    /// Run git on the hub's private directory, as in `ahub git log refs/ahub/log`
    #[command(disable_help_flag = true)]
    Git {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    #[command(flatten)]
    Hooks(hooks::Command),
    /// Serve the hub's tools over MCP on standard input and output
    Mcp,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// The commands that are one operation on the hub.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Operation {
    /// Show who is here, what they are doing, and whether the daemon runs
    Status {
        /// For every project that you have set up
        #[arg(long)]
        all: bool,
    },
    /// List the peers, or add or remove one
    Roster {
        #[command(subcommand)]
        command: Option<Roster>,
    },
    #[command(flatten)]
    Board(board::Command),
    #[command(flatten)]
    Turns(turns::Command),
    #[command(flatten)]
    Mail(mail::Command),
    #[command(flatten)]
    Planning(planning::Command),
    #[command(flatten)]
    Team(team::Command),
    #[command(flatten)]
    Commits(commits::Command),
    #[command(flatten)]
    Handover(handover::Command),
    #[command(flatten)]
    Memory(memory::Command),
    #[command(flatten)]
    Watch(watch::Command),
    #[command(flatten)]
    History(history::Command),
    #[command(flatten)]
    Crew(crew::Operation),
    /// Add up a period's turns, tokens, conflicts, checks and reviews
    Report {
        /// A time such as 24h or 7d, or a date
        #[arg(long, value_name = "WHEN", value_parser = time::moment, default_value = "7d")]
        since: jiff::Timestamp,
        /// Review one day: today, yesterday or a date
        #[arg(long, value_parser = time::day, conflicts_with = "since")]
        day: Option<std::ops::Range<jiff::Timestamp>>,
        #[arg(long, value_parser = word::<Grouping>(), default_value = "peer")]
        by: Grouping,
        /// Show only the N rows with the most turns
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// List approved work, and flag what has changed since its review
    Deliverables {
        /// Show only the newest N
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    #[command(flatten)]
    Conflicts(conflicts::Command),
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Roster {
    /// List the peers
    List,
    /// Add a name, so that tasks and mail can wait for it
    Add { name: PeerName },
    /// Remove a peer that has no unfinished task
    Remove { name: PeerRef },
}

/// Who will read the reply, which decides how long a list is by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    /// Lists are whole.
    Script,
    Person,
    Model,
}

impl Reader {
    fn limit(self, given: Option<usize>, usual: usize) -> Option<usize> {
        given.or((self != Self::Script).then_some(usual))
    }
}

impl Operation {
    pub fn into_request(self, reader: Reader) -> Result<Request> {
        Ok(match self {
            Self::Status { all: true } => {
                return Err(Error::invalid("only a terminal can look at other projects", "leave out `--all`"));
            }
            Self::Status { all: false } => Request::Status(roster::Status {}),
            Self::Roster { command: None | Some(Roster::List) } => Request::Roster(roster::Status {}),
            Self::Roster { command: Some(Roster::Add { name }) } => Request::AddPeer(roster::Add { name }),
            Self::Roster { command: Some(Roster::Remove { name }) } => Request::RemovePeer(roster::Remove { name }),
            Self::Board(command) => command.into_request(reader)?,
            Self::Turns(command) => command.into_request(reader),
            Self::Commits(command) => command.into_request(reader),
            Self::Planning(command) => command.into_request(reader)?,
            Self::Handover(command) => command.into_request(),
            Self::Memory(command) => command.into_request(reader),
            Self::Watch(command) => command.into_request(reader),
            Self::Crew(command) => command.into_request(),
            Self::History(command) => command.into_request(),
            Self::Team(command) => command.into_request(),
            Self::Mail(command) => command.into_request(reader)?,
            Self::Deliverables { limit } => {
                Request::Deliverables(deliverables::List { limit: reader.limit(limit, PAGE) })
            }
            Self::Report { since, day, by, limit } => {
                let (since, until) = day.map_or((since, None), |day| (day.start, Some(day.end)));
                Request::Report(report::Report { since, until, by, limit: reader.limit(limit, PAGE) })
            }
            Self::Conflicts(command) => command.into_request()?,
        })
    }

    /// For `inbox --wait`, how long to wait first, if not for ever.
    pub fn waits_for_mail(&self) -> Option<Option<Duration>> {
        match self {
            Self::Mail(mail::Command::Inbox { wait: true, timeout }) => Some(timeout.map(Duration::from_secs)),
            _ => None,
        }
    }

    pub fn wants_patch(&self) -> bool {
        matches!(self, Self::Board(board::Command::Task(board::Task::Diff { patch: true, .. })))
            || matches!(
                self,
                Self::Turns(turns::Command::Turns { command: Some(turns::Turns::Show { patch: true, .. }), .. })
            )
    }

    /// Parses arguments that may name an operation and nothing else: no global flag and no other command.
    pub fn parse_alone(args: &[String]) -> Result<Self, clap::Error> {
        #[derive(Parser)]
        #[command(name = "ahub", no_binary_name = true, color = ColorChoice::Never)]
        struct Alone {
            /// Replies are always JSON
            #[arg(long, global = true, hide = true)]
            json: bool,
            #[command(subcommand)]
            operation: Operation,
        }
        Alone::try_parse_from(args).map(|alone| alone.operation)
    }
}

/// Whether clap has stopped to show help, rather than to complain.
pub fn is_help(err: &clap::Error) -> bool {
    !err.use_stderr() || err.kind() == clap::error::ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
}

/// clap's complaint, as one of ahub's errors.
pub fn usage_error(err: &clap::Error) -> Error {
    let text = err.render().to_string();
    let complaint = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    let tip = text.lines().find_map(|line| line.trim().strip_prefix("tip: "));
    Error::invalid(
        complaint.split_whitespace().collect::<Vec<_>>().join(" "),
        tip.unwrap_or("add `--help` to see how it is used"),
    )
}

/// Parses one of an enum's words, and lists them in help and completions.
fn word<W: Words + Send + Sync>() -> impl TypedValueParser<Value = W> {
    #[derive(Clone)]
    struct Lenient<W>(std::marker::PhantomData<W>);

    impl<W: Words + Send + Sync> TypedValueParser for Lenient<W> {
        type Value = W;

        fn parse_ref(
            &self,
            command: &clap::Command,
            arg: Option<&clap::Arg>,
            value: &std::ffi::OsStr,
        ) -> Result<W, clap::Error> {
            W::from_word(&value.to_string_lossy()).ok_or_else(|| {
                PossibleValuesParser::new(W::words())
                    .parse_ref(command, arg, value)
                    .expect_err("it is none of the words")
            })
        }

        fn possible_values(&self) -> Option<Box<dyn Iterator<Item = clap::builder::PossibleValue> + '_>> {
            Some(Box::new(W::words().map(Into::into)))
        }
    }
    Lenient(std::marker::PhantomData)
}
