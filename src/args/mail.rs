//! `say`, `inbox`, `queue`, `pause` and `resume`.

use clap::{Args, Subcommand};

use super::{Reader, word};
use crate::hub::mail::{self, MAIL_BUDGET, Outgoing};
use crate::hub::{Error, Request, Result, roster};
use crate::model::id::{DeliveryRef, MessageRef, PeerRef};
use crate::model::mail::Resolution;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Send a message to some peers, or to all who are attached
    ///
    /// Start the text with [IMPORTANT] to reach a busy agent at its next tool call, with [STATUS] to have it gathered
    /// into a digest, or with [FYI] to put it in the log and wake nobody.
    #[command(override_usage = "ahub say [OPTIONS] [@PEER]... [--] <TEXT>...")]
    Say(Say),
    /// Take the messages that wait for you
    Inbox {
        /// If there are none, block until one comes
        #[arg(long)]
        wait: bool,
        /// Give up waiting after this many seconds
        #[arg(long, value_name = "SECONDS", requires = "wait")]
        timeout: Option<u64>,
    },
    /// See what became of messages, and settle those in doubt
    #[command(subcommand)]
    Queue(Queue),
    /// Hold a peer's mail
    Pause { peer: PeerRef },
    /// Release a paused peer's mail
    Resume { peer: PeerRef },
}

#[derive(Debug, Args)]
pub struct Say {
    /// The recipients, each with a leading @, and then the text
    #[arg(value_name = "WORDS")]
    words: Vec<String>,
    /// Text that is kept as typed, even if it starts with - or @
    #[arg(last = true, value_name = "TEXT")]
    verbatim: Vec<String>,
    /// Answer this message. It goes to that message's sender
    #[arg(long, value_name = "ID")]
    reply_to: Option<MessageRef>,
    /// Ask for a reply, and be told if a recipient goes idle without one
    #[arg(long)]
    ask: bool,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Queue {
    /// List the deliveries that are not settled
    List {
        /// Only those to this peer
        #[arg(long)]
        peer: Option<PeerRef>,
        /// Completed and discarded ones too
        #[arg(long)]
        all: bool,
        /// At most this many, the newest
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Show a delivery with its whole text and history
    Show { id: DeliveryRef },
    /// Say what became of a delivery that needs review or has failed, or discard one that waits
    Resolve {
        id: DeliveryRef,
        /// A retry makes one new attempt, linked to this one
        #[arg(long, value_parser = word::<Resolution>())]
        action: Resolution,
        /// Why, for the record
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

impl Command {
    pub fn into_request(self, reader: Reader) -> Result<Request> {
        Ok(match self {
            Self::Say(say) => Request::Say(say.into_request()?),
            Self::Inbox { .. } => {
                Request::Inbox(mail::Take { budget: if reader == Reader::Model { MAIL_BUDGET } else { usize::MAX } })
            }
            Self::Queue(Queue::List { peer, all, limit }) => {
                Request::Queue(mail::List { peer, all, limit: reader.limit(limit, 30) })
            }
            Self::Queue(Queue::Show { id }) => Request::ShowDelivery(mail::Show { delivery: id }),
            Self::Queue(Queue::Resolve { id, action, reason }) => {
                Request::Resolve(mail::Resolve { delivery: id, action, reason })
            }
            Self::Pause { peer } => Request::Pause(roster::Pause { peer }),
            Self::Resume { peer } => Request::Resume(roster::Pause { peer }),
        })
    }
}

impl Say {
    fn into_request(self) -> Result<Outgoing> {
        // Joined first, so that `say "@codex hello"` reads the same as `say @codex hello`.
        let line = self.words.join(" ");
        let (mut rest, mut to) = (line.as_str(), Vec::new());
        while rest.starts_with('@') {
            let (mention, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            let name = mention.trim_end_matches([',', ':']).parse::<PeerRef>();
            to.push(name.map_err(|err| Error::invalid(err.to_string(), "put text that starts with @ after `--`"))?);
            rest = after.trim_start();
        }
        let words: Vec<_> = Some(rest)
            .filter(|it| !it.is_empty())
            .into_iter()
            .chain(self.verbatim.iter().map(String::as_str))
            .collect();
        Ok(Outgoing { text: words.join(" "), to, reply_to: self.reply_to, wants_reply: self.ask })
    }
}
