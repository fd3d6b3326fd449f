//! `blame` and `commit`.

use std::path::PathBuf;

use clap::Subcommand;

use super::Reader;
use crate::hub::Request;
use crate::hub::commits::blame::Blame;
use crate::hub::commits::commit::Commit;
use crate::model::id::TaskRef;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show the peer, task and turn behind each line of a file
    Blame {
        file: PathBuf,
        /// Only these lines: FIRST,LAST or FIRST,+COUNT or FIRST
        #[arg(short = 'L', value_name = "LINES", value_parser = line_range)]
        lines: Option<(usize, usize)>,
    },
    /// Commit only your own changes, or one task's, and leave everyone else's as they are
    Commit {
        /// The commit message. Several are joined as paragraphs
        #[arg(short, long, value_name = "TEXT", required = true, allow_hyphen_values = true)]
        message: Vec<String>,
        /// Only this task's changes
        #[arg(long, value_name = "ID")]
        task: Option<TaskRef>,
        /// Also take changes whose author is uncertain
        #[arg(long)]
        uncertain: bool,
    },
}

fn line_range(text: &str) -> Result<(usize, usize), &'static str> {
    let (first, last) = text.split_once(',').unwrap_or((text, ""));
    let number =
        |text: &str| text.trim().parse::<usize>().ok().filter(|&it| it > 0).ok_or("lines count from 1, as in 10,20");
    let first = if first.is_empty() { 1 } else { number(first)? };
    let last = match last.strip_prefix('+') {
        Some(count) => first.saturating_add(number(count)? - 1),
        None if last.is_empty() => usize::MAX,
        None => number(last)?,
    };
    Ok((first.min(last), first.max(last)))
}

impl Command {
    pub fn into_request(self, reader: Reader) -> Request {
        match self {
            Self::Blame { file, lines } => Request::Blame(Blame { path: file, range: lines }),
            Self::Commit { message, task, uncertain } => Request::Commit(Commit {
                task,
                message: message.join("\n\n"),
                uncertain,
                via_tool: reader == Reader::Model,
            }),
        }
    }
}
