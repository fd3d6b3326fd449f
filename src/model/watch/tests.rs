use super::*;
use crate::model::board::{CheckpointKind, Conditions, Note, Review, Submission, Verdict};
use crate::model::id::TaskRef;
use crate::model::sandbox::{Sandbox, place};
use crate::model::team::Role;

fn with_conductor() -> Sandbox {
    let mut hub = Sandbox::new();
    hub.team.roles.insert("boss".parse().unwrap(), vec![Role::Conductor]);
    hub.act("boss", |_| Ok(())).unwrap();
    hub
}

/// Ticks once a minute, and lists who was told of what, and when.
fn watch(hub: &mut Sandbox, minutes: i64, signs: impl Fn(&Sandbox) -> Signs) -> String {
    let mut told = Vec::new();
    for minute in 0..=minutes {
        let signs = signs(hub);
        let is_due = hub.state.next_chase(&hub.state.concerns(&hub.team, &signs)).is_some_and(|time| time <= hub.now);
        let chases = hub.act("user", |it| it.chase(&signs)).unwrap();
        assert_eq!(is_due, !chases.is_empty(), "the daemon would wake at the wrong time");
        told.extend(chases.iter().map(|(it, _)| format!("{minute} {} {}", it.spell.trouble, it.told.local)));
        hub.wait(i64::from(minute < minutes));
    }
    told.join(", ")
}

fn quietly(hub: &mut Sandbox, minutes: i64) -> String {
    watch(hub, minutes, |_| Signs::default())
}

fn busily(hub: &mut Sandbox, minutes: i64) -> String {
    watch(hub, minutes, |hub| Signs { commands: [(hub.peer("ada"), hub.now)].into(), ..Signs::default() })
}

fn note(hub: &mut Sandbox, task: &TaskRef, note: Note) {
    hub.act("ada", |it| it.checkpoint(task, Note { text: "x".into(), ..note }, &Conditions::default())).unwrap();
}

fn finish(hub: &mut Sandbox, task: &TaskRef) {
    hub.act("ada", |it| it.finish(task, Submission { summary: "done".into(), ..Submission::default() })).unwrap();
}

#[test]
fn silence_goes_to_the_owner_then_the_conductor_then_the_person() {
    let mut hub = with_conductor();
    let task = hub.start("ada");
    hub.act("ada", |it| it.estimate(&task, 600, "large")).unwrap();
    assert_eq!(quietly(&mut hub, 100), "15 silent ada, 30 silent boss, 45 silent user");
    note(&mut hub, &task, Note::default());
    assert_eq!(quietly(&mut hub, 20), "15 silent ada");
}

#[test]
fn a_running_command_is_movement_but_does_not_stop_the_estimate() {
    let mut hub = Sandbox::new();
    let task = hub.start("ada");
    assert_eq!(busily(&mut hub, 50), "30 overdue ada, 45 overdue user");
    hub.act("ada", |it| it.estimate(&task, 70, "more to it")).unwrap();
    assert_eq!(busily(&mut hub, 25), "20 overdue ada");
}

#[test]
fn three_finished_tasks_give_a_class_its_usual_time() {
    let mut hub = Sandbox::new();
    for minutes in [50, 8, 5] {
        let task = hub.start("ada");
        assert_eq!(hub.state.expected_time(&hub.state.find_task(&task).unwrap()), None);
        hub.wait(minutes);
        finish(&mut hub, &task);
        let review = Review { verdict: Verdict::Approved, note: String::new(), unmet: Vec::new() };
        hub.act("user", |it| it.review(&task, &review)).unwrap();
    }
    hub.start("ada");
    assert_eq!(busily(&mut hub, 10), "8 overdue ada");
}

#[test]
fn a_hold_stops_the_clocks_and_is_itself_reported() {
    let mut hub = with_conductor();
    let task = hub.start("ada");
    hub.wait(10);
    hub.act("user", |it| it.hold(&task, "")).unwrap();
    assert_eq!(quietly(&mut hub, 200), "120 hold user");
    assert!(matches!(hub.act("ada", |it| it.resume(&task)), Err(Refusal::HeldByThePerson(_))));
    hub.act("user", |it| it.resume(&task)).unwrap();
    assert_eq!(quietly(&mut hub, 20), "15 silent ada, 20 overdue ada");
}

#[test]
fn waiting_for_another_task_does_not_alert() {
    let mut hub = Sandbox::new();
    let task = hub.start("ada");
    hub.act("user", |it| it.split(&task, &["Part".into()])).unwrap();
    assert_eq!(quietly(&mut hub, 200), "");
    hub.act("user", |it| it.assign(&"2".parse().unwrap(), &"ada".parse().unwrap(), &place())).unwrap();
    assert_eq!(quietly(&mut hub, 40), "15 unaccepted ada, 30 unaccepted user");
}

#[test]
fn a_review_is_chased_at_five_and_overdue_at_ten() {
    let mut hub = Sandbox::new();
    hub.team.review_pool.push("bob".parse().unwrap());
    hub.act("bob", |_| Ok(())).unwrap();
    let task = hub.start("ada");
    finish(&mut hub, &task);
    assert_eq!(quietly(&mut hub, 60), "5 review bob, 10 review user");
}

#[test]
fn a_blocker_alerts_at_once_with_no_fix_and_after_three_minutes_with_one() {
    let mut hub = with_conductor();
    let task = hub.start("ada");
    note(&mut hub, &task, Note { kind: CheckpointKind::Blocker, ..Note::default() });
    assert_eq!(quietly(&mut hub, 60), "0 blocker boss, 3 blocker user");
    note(&mut hub, &task, Note { fixes: Some(1), ..Note::default() });
    assert_eq!(quietly(&mut hub, 60), "3 blocker ada, 6 blocker boss, 9 blocker user");
    hub.act("ada", |it| it.ask_the_person(&task, "Which key?")).unwrap();
    assert_eq!(quietly(&mut hub, 60), "0 question user");
}

#[test]
fn a_permission_prompt_is_reported_in_place_of_the_silence_that_it_causes() {
    let mut hub = with_conductor();
    hub.start("ada");
    let signs = Signs { asking: [(hub.peer("ada"), hub.now)].into(), ..Signs::default() };
    assert_eq!(watch(&mut hub, 60, |_| signs.clone()), "3 prompt user");
}

#[test]
fn zero_turns_a_clock_off() {
    let mut hub = Sandbox::new();
    (hub.team.patience.silence, hub.team.patience.estimate) = (SignedDuration::ZERO, SignedDuration::ZERO);
    hub.start("ada");
    assert_eq!(quietly(&mut hub, 200), "");
}
