use super::listed;
use crate::cli::ui::{ACCENT, BOLD, CAUTION, Cell, DIM, GOOD, Page};
use crate::hub::roster::{PeerState, PeerView, StatusView};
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

pub fn peers(page: &mut Page, peers: &[PeerView]) {
    if peers.is_empty() {
        return page.line("No peers yet. Start `claude` or `codex` here, or use `ahub run --as NAME -- COMMAND`.");
    }
    let row = |peer: &PeerView| {
        let state = match peer.state {
            PeerState::Idle => Cell::new(peer.state, GOOD),
            PeerState::Busy => Cell::new(peer.state, ACCENT),
            PeerState::Waiting => Cell::new("waiting for you", CAUTION),
            PeerState::Paused if peer.out_of_quota => Cell::new("paused: quota", CAUTION),
            PeerState::Paused => Cell::new(peer.state, CAUTION),
            PeerState::Offline => Cell::new(peer.state, DIM),
        };
        let tasks = |ids| Cell::maybe(listed(ids));
        let wakeable = if peer.wakeable { "yes" } else { "no" };
        vec![
            Cell::new(&peer.name, BOLD),
            state,
            peer.mail.into(),
            wakeable.into(),
            tasks(&peer.offered),
            tasks(&peer.active),
            tasks(&peer.awaiting_review),
        ]
    };
    page.table(&["PEER", "STATE", "MAIL", "CAN BE WOKEN", "OFFERED", "ACTIVE", "IN REVIEW"], peers.iter().map(row));
}
