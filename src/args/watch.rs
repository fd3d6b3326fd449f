//! `brief`, `overview`, `problems`, `tick` and `order`.

use clap::{Args, Subcommand};
use jiff::Timestamp;

use super::Reader;
use crate::hub::board::OnTask;
use crate::hub::briefing::{Acknowledge, Brief, Narrate, Overview};
use crate::hub::{Request, orders, watchdog};
use crate::model::id::{PeerRef, TaskRef};

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show the unfinished work, and what has happened since you last acknowledged
    Brief {
        #[command(flatten)]
        page: Page,
        /// Move your position to the end of that page, or with `all` to the present
        #[arg(long, value_name = "DELIVERY", conflicts_with_all = ["after", "narrate"])]
        ack: Option<String>,
        /// Have a peer tell it in prose [default: one that is idle]
        #[arg(long, value_name = "PEER", conflicts_with = "after")]
        #[expect(clippy::option_option, reason = "this is how clap takes a flag with an optional value")]
        narrate: Option<Option<PeerRef>>,
        /// How long to wait for that
        #[arg(long, value_name = "SECONDS", default_value_t = Narrate::usual_timeout(), requires = "narrate")]
        timeout: u32,
    },
    /// Show the unfinished work, and what has happened lately
    Overview {
        /// A time such as 24h or 7d, or a date
        #[arg(long, value_name = "WHEN", value_parser = super::time::moment, default_value = "24h")]
        since: Timestamp,
        #[command(flatten)]
        page: Page,
    },
    /// List only what needs the person, and exit 1 if there is any
    Problems,
    /// Chase whatever has stopped moving, as the daemon does. For cron
    Tick,
    /// List, open or confirm the tasks that come from your instructions
    #[command(subcommand)]
    Order(Order),
}

#[derive(Debug, Args)]
pub struct Page {
    /// Read on from the page with this delivery
    #[arg(long, value_name = "DELIVERY")]
    after: Option<String>,
    /// At most this many events. A page holds up to 100 items
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Order {
    /// List the open orders
    List,
    /// Open an order, as in `ahub order open merge 412`
    Open {
        /// Its kind, and the numbers of any pull requests
        #[arg(required = true)]
        words: Vec<String>,
        /// Who should do it
        #[arg(long, value_name = "PEER")]
        owner: Option<PeerRef>,
    },
    /// Start an order that was typed with no imperative word
    Confirm { id: TaskRef },
    /// Print a file to start .agenthub/intents.toml from
    Template,
}

impl Command {
    pub fn into_request(self, reader: Reader) -> Request {
        match self {
            Self::Brief { ack: Some(delivery), .. } => Request::Acknowledge(Acknowledge { delivery }),
            Self::Brief { narrate: Some(peer), timeout, .. } => Request::Narrate(Narrate { peer, timeout_s: timeout }),
            Self::Brief { page: Page { after, limit }, .. } => {
                Request::Brief(Brief { after, limit: reader.limit(limit, 40) })
            }
            Self::Overview { since, page: Page { after, limit } } => {
                Request::Overview(Overview { since, after, limit: reader.limit(limit, 40) })
            }
            Self::Problems => Request::Problems(watchdog::ListProblems {}),
            Self::Tick => Request::Tick(watchdog::Tick {}),
            Self::Order(Order::List) => Request::Orders(orders::ListOrders {}),
            Self::Order(Order::Open { words, owner }) => {
                Request::OpenOrder(orders::OpenOrder { words: words.join(" "), owner })
            }
            Self::Order(Order::Confirm { id }) => Request::ConfirmOrder(OnTask { task: id }),
            Self::Order(Order::Template) => Request::OrderTemplate(orders::ShowTemplate {}),
        }
    }
}
