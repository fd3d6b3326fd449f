//! The commands for peers that ahub starts.

use clap::{Args, Subcommand, ValueEnum};

use super::word;
use crate::hub::Request;
use crate::hub::crew::{approvals, workers};
use crate::model::crew::Mode;
use crate::model::id::{PeerName, PeerRef};

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List the clients that are installed, and whether each version is tested
    Agents,
    /// Start Claude Code as a peer that takes work
    Claude(Launcher),
    /// Start Codex as a peer that takes work
    Codex(Launcher),
    /// Start Kimi Code as a peer that takes work
    Kimi(Launcher),
    /// Start Qwen Code as a peer that takes work
    Qwen(Launcher),
    /// Start Gemini CLI as a peer that takes work
    Gemini(Launcher),
    /// Start opencode as a peer that takes work
    Opencode(Launcher),
    /// Start Pi as a peer that takes work
    Pi(Launcher),
    /// Start ahub's own headless worker, on an OpenAI-compatible endpoint
    Local(Launcher),
    /// Start an ACP agent that your settings name, headless
    Acp {
        /// As in the setting `agents.NAME`
        name: PeerName,
        #[command(flatten)]
        launcher: Launcher,
    },
    /// Follow what a headless peer is told, says and does
    Watch {
        peer: PeerName,
        /// Print what there is, and end
        #[arg(long)]
        no_follow: bool,
    },
    #[command(hide = true)]
    Worker { name: PeerName },
}

#[derive(Debug, Default, Args)]
pub struct Launcher {
    /// The model, as the client names it
    #[arg(long)]
    pub model: Option<String>,
    /// Work in a work tree and on a branch of the peer's name
    #[arg(long)]
    pub worktree: bool,
    /// [default: terminal, for a client that has one]
    #[arg(long, value_parser = word::<Mode>())]
    pub mode: Option<Mode>,
    /// Let a headless peer edit and run commands without asking
    #[arg(long)]
    pub unattended: bool,
    /// Print the command that opens the terminal UI, and do not run it
    #[arg(long)]
    pub print_command: bool,
    /// For the client, after `--`
    #[arg(last = true)]
    pub args: Vec<String>,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Operation {
    /// Answer a headless peer's request for permission
    Permit { id: u64, answer: Answer },
    /// End a headless peer, and all that it has started
    Stop { peer: PeerRef },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Answer {
    Allow,
    Deny,
}

impl Operation {
    pub fn into_request(self) -> Request {
        match self {
            Self::Permit { id, answer } => {
                Request::Permit(approvals::Permit { number: id, allow: answer == Answer::Allow })
            }
            Self::Stop { peer } => Request::Stop(workers::Stop { peer }),
        }
    }
}
