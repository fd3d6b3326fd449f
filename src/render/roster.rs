use super::listed;
use super::page::{ACCENT, BAD, BOLD, CAUTION, Cell, DIM, GOOD, Page};
use crate::agents;
use crate::hub::crew::approvals::Permitted;
use crate::hub::roster::{PeerState, PeerView, StatusView};
use crate::model::crew::consent::ApprovalMode;
use crate::model::text::count;

pub fn status(page: &mut Page, status: &StatusView) {
    match &status.daemon {
        Some(daemon) => page.line(format_args!("The daemon is running (pid {}).", daemon.pid)),
        None => page.line("The daemon is not running. `ahub up` starts it, for faster hooks and live delivery."),
    }
    if let Some(sync) = &status.sync {
        super::history::standing(page, sync, status.daemon.is_some());
    }
    page.line("");
    peers(page, &status.peers);
    for peer in status.peers.iter().filter(|peer| peer.state != PeerState::Offline) {
        let limits =
            peer.client.as_deref().and_then(agents::client).map(|it| it.profile().limits()).unwrap_or_default();
        match peer.approvals {
            Some(ApprovalMode::NeverAsk) => {
                page.styled(format_args!("{} is headless, and acts WITHOUT ASKING.", peer.name), BAD.bold())
            }
            Some(mode) => page.styled(format_args!("{} is headless, in approval mode {mode}.", peer.name), DIM),
            None if limits.is_empty() => {}
            None => page.styled(format_args!("{} {}.", peer.name, limits.join(", and ")), DIM),
        }
    }
    if status.mail > 0 {
        page.styled(format_args!("You have {}: `ahub inbox`.", count(status.mail, "message")), CAUTION);
    }
    if status.unresolved > 0 {
        page.styled(
            format_args!("{} may not have arrived: `ahub queue list`.", count(status.unresolved, "message")),
            CAUTION,
        );
    }
}

pub fn state(peer: &PeerView) -> Cell {
    match peer.state {
        PeerState::Idle => Cell::new(peer.state, GOOD),
        PeerState::Busy => Cell::new(peer.state, ACCENT),
        PeerState::Waiting => Cell::new("waiting for you", CAUTION),
        PeerState::Paused if peer.out_of_quota => Cell::new("paused: quota", CAUTION),
        PeerState::Paused | PeerState::Stalled => Cell::new(peer.state, CAUTION),
        PeerState::Offline => Cell::new(peer.state, DIM),
    }
}

pub fn peers(page: &mut Page, peers: &[PeerView]) {
    if peers.is_empty() {
        return page.line("No peers yet. Start `claude` or `codex` here, or use `ahub run --as NAME -- COMMAND`.");
    }
    let row = |peer: &PeerView| {
        let tasks = |ids| Cell::maybe(listed(ids));
        let wakeable = if peer.wakeable { "yes" } else { "no" };
        vec![
            Cell::new(&peer.name, BOLD),
            state(peer),
            peer.mail.into(),
            wakeable.into(),
            tasks(&peer.offered),
            tasks(&peer.active),
            tasks(&peer.awaiting_review),
        ]
    };
    page.table(&["PEER", "STATE", "MAIL", "CAN BE WOKEN", "OFFERED", "ACTIVE", "IN REVIEW"], peers.iter().map(row));
}

pub fn paused(page: &mut Page, peer: &PeerView) {
    page.line(format_args!("Paused {0}. Its mail is held until `ahub resume {0}`.", peer.name));
}

pub fn permitted(page: &mut Page, Permitted { id, peer, allowed }: &Permitted) {
    page.line(format_args!("{} {peer}'s request {id}.", if *allowed { "Allowed" } else { "Denied" }));
}
