//! `ui`, `serve`, `token` and `projects`.

use clap::{Args, Subcommand};

use crate::model::id::PeerName;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Open the dashboard in your browser
    Ui(Dashboard),
    /// Offer the operations over HTTP on loopback, for editors and scripts
    Serve {
        /// The port to listen on [default: any that is free]
        #[arg(long)]
        port: Option<u16>,
        /// Print the API's OpenAPI document, and serve nothing
        #[arg(long, conflicts_with = "port")]
        openapi: bool,
    },
    /// Make, list or revoke the tokens that `ahub serve` asks for
    #[command(subcommand)]
    Token(Token),
    /// List the repositories that you have set up, or take one off the list
    Projects {
        #[command(subcommand)]
        command: Option<Projects>,
    },
}

#[derive(Debug, Args)]
#[expect(clippy::struct_excessive_bools, reason = "these are flags")]
pub struct Dashboard {
    /// Only print the link
    #[arg(long)]
    pub no_open: bool,
    /// Show every project, and start and stop their hubs
    #[arg(long)]
    pub all: bool,
    /// The port to listen on [default: any that is free]
    #[arg(long)]
    pub port: Option<u16>,
    /// End the dashboard's server, which signs everyone out
    #[arg(long, conflicts_with_all = ["no_open", "port"])]
    pub stop: bool,
    #[arg(long, hide = true)]
    pub serve: bool,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Token {
    /// Make a token, and print it this once
    New {
        /// Whom it acts as. One for `user` can do whatever you can
        #[arg(default_value = "user")]
        peer: PeerName,
        /// Let it change things too
        #[arg(long, alias = "writable")]
        write: bool,
        /// Let it only read, which is the default
        #[arg(long, conflicts_with = "write")]
        read_only: bool,
        /// What it is for
        #[arg(long, value_name = "TEXT")]
        label: Option<String>,
    },
    /// List the tokens, without their secrets
    List,
    /// End a token at once, and any stream that it has open
    Revoke {
        /// Its id, or the token itself
        id: String,
    },
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Projects {
    /// List them, and say whose daemon is running
    List,
    /// Take one off the list, and leave its hub as it is
    Remove {
        /// Its name or its path
        name: String,
    },
}
