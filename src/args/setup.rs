//! The commands that connect clients to the hub.

use clap::builder::PossibleValuesParser;
use clap::{Args, Subcommand};

use crate::agents::{CLIENTS, Client};

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Connect the agent clients to this repository, leaving `git status` as it is
    Init(Init),
    /// Run `init`, then `doctor`
    Setup(Init),
    /// Check that each client's hooks would really run and that the log is whole, and say what to do if not
    Doctor {
        /// First rebuild the state from the events, and recover a damaged tip
        #[arg(long)]
        repair: bool,
        /// Instead, list the processes that headless peers have left behind
        #[arg(long, conflicts_with = "repair")]
        orphans: bool,
        /// End those processes
        #[arg(long, requires = "orphans")]
        kill: bool,
    },
    /// Stop the daemon and put the clients' settings back
    Uninstall {
        /// Delete the log and the turns' snapshots too
        #[arg(long)]
        purge: bool,
    },
}

#[derive(Debug, Default, Args)]
pub struct Init {
    /// Set up this client, whether or not it is on PATH [default: those on PATH]
    #[arg(long = "agent", value_name = "CLIENT", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(CLIENTS.map(Client::name)))]
    pub agents: Vec<String>,
    /// Also write files for the team to commit: settings, and a block in AGENTS.md
    #[arg(long)]
    pub shared: bool,
}
