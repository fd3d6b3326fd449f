//! `route`, `budget` and `settings`.

use clap::Subcommand;
use jiff::SignedDuration;

use super::word;
use crate::hub::board::OnTask;
use crate::hub::team::{ResumeBudget, SetBudget, ShowBudget};
use crate::hub::{Request, settings};
use crate::model::id::{PeerRef, TaskRef};
use crate::model::team::Window;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// See who would be offered a task, and why
    #[command(subcommand)]
    Route(Route),
    /// Show how much of its quota each agent has used
    Budget {
        #[command(subcommand)]
        command: Option<Budget>,
    },
    /// Show, change or accept settings
    #[command(subcommand)]
    Settings(Settings),
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Route {
    /// Print the decision that routing makes for a task, with each reason
    Explain { id: TaskRef },
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Budget {
    /// Give a reading by hand
    Set {
        peer: PeerRef,
        /// The share that is used, from 0 to 1
        #[arg(value_parser = share)]
        used: f64,
        /// How long until it resets, such as 30m or 2d 4h
        #[arg(long, value_name = "TIME", value_parser = super::time::wait)]
        resets_in: Option<SignedDuration>,
        #[arg(long, value_parser = word::<Window>(), default_value = "5h")]
        window: Window,
    },
    /// Let a peer, or all of them, go on before the quota resets
    Resume { peer: Option<PeerRef> },
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Settings {
    /// List every setting, with where its value comes from
    List,
    /// Print one setting's value
    Get { key: String },
    /// Change a setting in .agenthub/config.local.json, keeping the rest of the file as it is
    Set {
        key: String,
        /// JSON, a word, or words between commas
        #[arg(allow_hyphen_values = true)]
        value: String,
        /// In .agenthub/config.json, which the team shares
        #[arg(long)]
        shared: bool,
    },
    /// Remove a setting, so that its default applies
    Unset {
        key: String,
        /// From .agenthub/config.json, which the team shares
        #[arg(long)]
        shared: bool,
    },
    /// Accept the settings in .agenthub/config.local.json that let ahub run something
    Trust,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("it must be a number from 0 to 1")
}

impl Command {
    pub fn into_request(self) -> Request {
        match self {
            Self::Route(Route::Explain { id }) => Request::Explain(OnTask { task: id }),
            Self::Budget { command: None } => Request::Budget(ShowBudget {}),
            Self::Budget { command: Some(Budget::Set { peer, used, resets_in, window }) } => {
                Request::SetBudget(SetBudget { peer, used, window, resets_in })
            }
            Self::Budget { command: Some(Budget::Resume { peer }) } => Request::ResumeBudget(ResumeBudget { peer }),
            Self::Settings(Settings::List) => Request::Settings(settings::List {}),
            Self::Settings(Settings::Get { key }) => Request::GetSetting(settings::Get { key }),
            Self::Settings(Settings::Set { key, value, shared }) => {
                Request::SetSetting(settings::Set { key, value: Some(value), shared })
            }
            Self::Settings(Settings::Unset { key, shared }) => {
                Request::SetSetting(settings::Set { key, value: None, shared })
            }
            Self::Settings(Settings::Trust) => Request::Trust(settings::Trust {}),
        }
    }
}
