use jiff::Timestamp;

use super::{LimitError, Reading, Usage, Window};
use crate::model::peer::{Presence, Sighting};
use crate::model::sandbox::Sandbox;

#[test]
fn waits_that_reach_past_the_calendar_do_not_overflow() {
    let mut hub = Sandbox::new();
    (hub.team.release_after_min, hub.team.wait_max_min) = (u32::MAX, u32::MAX);
    hub.now = "2030-01-01T00:00:00Z".parse().unwrap();
    let seen = Sighting { client: "ada".into(), id: "1".into(), pid: None };
    let ada = hub.act("user", |it| it.attach(&seen, None, false)).unwrap().id;

    let usage = Usage { limit: Some(LimitError::default()), ..Usage::default() };
    hub.act("ada", |it| it.take_usage(&ada, &usage)).unwrap();
    hub.act("ada", |it| it.detach(&ada, Presence::Ended)).unwrap();
    assert_eq!(hub.state.next_deadline(&hub.team, hub.now), Some(hub.now + Window::Week.length()));

    let read = |hub: &mut Sandbox| {
        hub.act("user", |it| it.read_quota(&ada, Window::Week, Reading { used: 0.95, resets: Timestamp::MAX })).unwrap()
    };
    read(&mut hub);
    read(&mut hub);
    hub.act("user", |it| it.resume_quota(&ada)).unwrap();
    read(&mut hub);
    assert_eq!(hub.state.next_deadline(&hub.team, hub.now), None);
}
