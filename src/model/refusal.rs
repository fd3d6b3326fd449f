//! Why a rule says no. A refusal changes nothing.

use super::board::{Class, MAX_OPEN_REQUESTS, ReleaseState, RequestState, TaskState};
use super::id::{CloneName, DeliveryRef, MemoryRef, MessageRef, PeerName, PeerRef, TaskRef, TurnRef};
use super::mail::{DeliveryState, Limit};
use super::memory::MAX_RULES;
use super::text::{list, some_of};

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{what} is too long: the limit is {limit} {unit}")]
    TooLong { what: &'static str, limit: usize, unit: &'static str },
    #[error("{0} is empty")]
    Empty(&'static str),
    #[error("{name} could mean {}", ids.join(" or "))]
    Ambiguous { name: String, ids: Vec<String> },
    #[error("{0} already exists")]
    Duplicate(String),
    #[error("{what} is in the clone {clone}, and only that clone can do this")]
    Elsewhere { what: &'static str, clone: CloneName },
    #[error("{0} is not one that its clone could have made")]
    Forged(String),

    #[error("no peer is named {name}; the known peers are {}", list(known))]
    UnknownPeer { name: PeerRef, known: Vec<PeerRef> },
    #[error("{0} is a reserved name")]
    ReservedName(PeerName),
    #[error("{peer} cannot be removed while it {because}")]
    PeerInUse { peer: PeerRef, because: &'static str },

    #[error("there is no task {0}")]
    UnknownTask(TaskRef),
    #[error("task {task} is {} {holder}", if *started { "claimed by" } else { "assigned to" })]
    Held { task: TaskRef, holder: PeerRef, started: bool },
    #[error("task {0} has not been claimed")]
    Unclaimed(TaskRef),
    #[error("task {task} is waiting for task {}", list(on))]
    Waiting { task: TaskRef, on: Vec<TaskRef> },
    #[error("a task that waits for task {} cannot have an owner yet", list(.0))]
    OwnerTooEarly(Vec<TaskRef>),
    #[error("task {task} is {}, so it cannot be {action}", state.in_words())]
    WrongState { task: TaskRef, state: TaskState, action: &'static str },
    #[error("task {0} is your own work, so someone else must review it")]
    OwnWork(TaskRef),
    #[error("no task is ready to be claimed")]
    NothingReady,
    #[error("{peer} may have {limit} in progress at a time{}", if working_on.is_empty() { String::new() } else { format!(", and is working on task {}", list(working_on)) })]
    TooMuchInProgress { peer: PeerRef, limit: String, working_on: Vec<TaskRef> },
    #[error("task {task} has parts that are not finished: task {}", list(parts))]
    OpenParts { task: TaskRef, parts: Vec<TaskRef> },
    #[error("task {0} would end up waiting for itself")]
    Cycle(TaskRef),
    #[error("nothing was imported, since these wait for each other: {}", some_of(.0))]
    ImportCycle(Vec<String>),
    #[error("task {task} is for {reviewer} to review")]
    NotReviewer { task: TaskRef, reviewer: PeerRef },
    #[error("task {0} must be reviewed by an agent from another vendor, or by the person")]
    SameFamily(TaskRef),
    #[error("nobody is in line to take over task {task}")]
    NobodyInLine { task: TaskRef, class: Class },
    #[error("a planner may cancel only its own tasks that nobody has started, and task {0} is not one")]
    NotPlannersToCancel(TaskRef),

    #[error("task {task} has passed to {holder} (generation {generation}), so you can no longer change it")]
    Fenced { task: TaskRef, holder: PeerRef, generation: u32 },
    #[error("task {task} is in generation {now}, not {seen}")]
    StaleGeneration { task: TaskRef, seen: u32, now: u32 },
    #[error("task {task} has changed since revision {seen}, and is now at {now}")]
    StaleRevision { task: TaskRef, seen: u32, now: u32 },
    #[error("that key was used for checkpoint {0}, which says something else")]
    KeyReused(u32),
    #[error("task {task} has {}", if open.is_empty() { "no open blocker".into() } else { format!("these open blockers: {}", list(open)) })]
    WhichBlocker { task: TaskRef, open: Vec<u32> },
    #[error("task {task} cannot be finished while blocker {} is open", list(open))]
    Blocked { task: TaskRef, open: Vec<u32> },
    #[error("the person put task {0} on hold")]
    HeldByThePerson(TaskRef),
    #[error("task {task} cannot be finished without this evidence: {}", list(names))]
    MissingEvidence { task: TaskRef, names: Vec<String> },
    #[error("the evidence for task {task} says nothing of {}, which the order named", list(numbers))]
    UncoveredNumbers { task: TaskRef, numbers: Vec<u32> },
    #[error("task {0} is not an order that waits to be confirmed")]
    NotUnconfirmed(TaskRef),

    #[error("claims are exclusive, and task {task} holds {ground}")]
    Exclusive { task: TaskRef, ground: String },
    #[error("there is no request {0}")]
    UnknownRequest(MessageRef),
    #[error("request {request} is {state}")]
    RequestClosed { request: MessageRef, state: RequestState },
    #[error("that is for {peer} to say of request {request}")]
    NotYourRequest { request: MessageRef, peer: PeerRef },
    #[error("request {request} cannot be resolved while the two tasks overlap in {ground}")]
    OverlapStands { request: MessageRef, ground: String },
    #[error("{0} already has {MAX_OPEN_REQUESTS} open requests")]
    TooManyRequests(PeerRef),

    #[error("there is no memory {0}")]
    UnknownMemory(MemoryRef),
    #[error("memory {0} has been forgotten or superseded")]
    MemoryRetired(MemoryRef),
    #[error("memory {memory} is {author}'s")]
    NotYourMemory { memory: MemoryRef, author: PeerRef },
    #[error("no lesson has the class {0}")]
    UnknownLesson(String),
    #[error("the lesson {0} has been seen only once")]
    NotACandidate(String),
    #[error("the lesson {0} has no rule")]
    NoRule(String),
    #[error("there are already {MAX_RULES} rules, which is all that a primer carries")]
    TooManyRules,
    #[error("that is not the delivery of one of your briefings")]
    NotYourBriefing,

    #[error("task {0} is private, so only the peer named local may work on it and only the person may review it")]
    PrivateTask(TaskRef),
    #[error("{0} matches signals.pii_patterns")]
    PrivateText(&'static str),
    #[error("{0} could tell of the private task that you hold")]
    PrivateWork(&'static str),

    #[error("there is no release {0}")]
    UnknownRelease(String),
    #[error("release {name} is {state}")]
    ReleaseClosed { name: String, state: ReleaseState },
    #[error("task {task} is already in release {name}")]
    InAnotherRelease { task: TaskRef, name: String },
    #[error("task {task} is not in release {name}")]
    NotInRelease { task: TaskRef, name: String },
    #[error("release {name} cannot ship while task {} is unfinished", some_of(unfinished))]
    Unshippable { name: String, unfinished: Vec<TaskRef> },

    #[error("there is no turn {0}")]
    UnknownTurn(TurnRef),
    #[error("turn {0} has ended")]
    TurnEnded(TurnRef),

    #[error("there is no message {0}")]
    UnknownMessage(MessageRef),
    #[error("there is no delivery {0}")]
    UnknownDelivery(DeliveryRef),
    #[error("not sent: no other peer is attached")]
    NobodyToTell,
    #[error("not sent: message {0} is a notice from ahub, which takes no reply")]
    ReplyToNotice(MessageRef),
    #[error("not sent: {0}")]
    Limited(Limit),
    #[error("delivery {delivery} is now {state}, so it cannot be {action}")]
    StaleDelivery { delivery: DeliveryRef, state: DeliveryState, action: &'static str },
}
