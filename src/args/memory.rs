//! `remember`, `memory` and `ask`.

use std::path::PathBuf;

use clap::Subcommand;

use super::{Reader, word};
use crate::hub::Request;
use crate::hub::memory::{Ask, OnLesson, OnMemory, Promote, Remember, ReviewLessons, Search, Supersede};
use crate::model::id::{MemoryRef, TaskRef};
use crate::model::memory::MemoryKind;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Record something that later work should know
    Remember {
        text: String,
        #[arg(long, value_parser = word::<MemoryKind>(), default_value = "finding")]
        kind: MemoryKind,
        /// The task that it came from
        #[arg(long, value_name = "ID")]
        task: Option<TaskRef>,
        /// A file, directory or glob that it is about
        #[arg(long = "path", value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// For a lesson, the kind of mistake. Repeats are counted under it [default: its text]
        #[arg(long)]
        class: Option<String>,
    },
    /// Search and tend the shared memory, and make rules of lessons
    #[command(subcommand)]
    Memory(Memory),
    /// Find what the board, the memory and the messages say about something
    Ask {
        #[arg(required = true)]
        question: Vec<String>,
        /// At most this many matches
        #[arg(long, value_name = "N", default_value_t = Ask::usual_limit())]
        limit: usize,
    },
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Memory {
    /// List the memories that match best or, with no words, the newest
    #[command(alias = "list")]
    Search {
        words: Vec<String>,
        #[arg(long, value_parser = word::<MemoryKind>())]
        kind: Option<MemoryKind>,
        /// Only those about this file, directory or glob
        #[arg(long = "path", value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Forgotten, superseded and lapsed ones too
        #[arg(long)]
        all: bool,
        /// At most this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Show a memory in full
    Show { id: MemoryRef },
    /// Stop showing a memory to anyone
    Forget { id: MemoryRef },
    /// Replace a memory with new words, for the same task and paths
    Supersede { id: MemoryRef, text: String },
    /// List the lessons that are new, repeated, regressed or being watched
    Review {
        /// Settled and lapsed ones too
        #[arg(long)]
        all: bool,
    },
    /// Make a rule of a repeated lesson, which every primer then carries
    Promote {
        /// The lesson's class, or the id of a memory in it
        class: String,
        /// Its wording [default: the lesson's latest text]
        #[arg(long, value_name = "TEXT")]
        rule: Option<String>,
    },
    /// Drop a lesson's rule
    Demote { class: String },
    /// Mark a lesson that has a rule as addressed, and watch whether it comes back
    Address { class: String },
}

impl Command {
    pub fn into_request(self, reader: Reader) -> Request {
        let memory = match self {
            Self::Remember { text, kind, task, paths, class } => {
                return Request::Remember(Remember { text, kind, task, paths, class });
            }
            Self::Ask { question, limit } => return Request::Ask(Ask { question: question.join(" "), limit }),
            Self::Memory(memory) => memory,
        };
        match memory {
            Memory::Search { words, kind, paths, all, limit } => Request::SearchMemory(Search {
                words: words.join(" "),
                kind,
                paths,
                all,
                limit: reader.limit(limit, 20),
            }),
            Memory::Show { id } => Request::ShowMemory(OnMemory { memory: id }),
            Memory::Forget { id } => Request::Forget(OnMemory { memory: id }),
            Memory::Supersede { id, text } => Request::Supersede(Supersede { memory: id, text }),
            Memory::Review { all } => Request::Lessons(ReviewLessons { all }),
            Memory::Promote { class, rule } => Request::Promote(Promote { lesson: class, rule }),
            Memory::Demote { class } => Request::Demote(OnLesson { lesson: class }),
            Memory::Address { class } => Request::Address(OnLesson { lesson: class }),
        }
    }
}
