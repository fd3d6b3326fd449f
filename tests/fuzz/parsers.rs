//! What must hold for any input to the parsers that ahub wrote. The fuzzer and `cargo test` both call these.

use std::rc::Rc;

use ahub::hub::import::beads;
use ahub::model::board::{Draft, Place, Proposal};
use ahub::model::crew::consent;
use ahub::model::decision::Decision;
use ahub::model::event::{Event, Fact};
use ahub::model::path::{RepoPath, WorktreeName};
use ahub::model::pattern::Pattern;
use ahub::model::rows::{Changes, NoShards, Rows};
use ahub::model::secrets::mask;
use ahub::model::state::State;
use ahub::model::tool::edit::Outcome;
use ahub::model::tool::{patch, shell};
use jiff::Timestamp;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

pub fn check(parser: &str, input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    match parser {
        "patch" => patch_text(&text),
        "shell" => command_line(&text),
        "events" => remote_events(&text),
        "import" => beads_export(&text),
        _ => panic!("there is no parser called {parser}"),
    }
}

fn empty_state(home: &str) -> State {
    State::new(home.parse().expect("a valid name"), Rows::new(Rc::new(NoShards), Changes::new()))
}

/// A patch, then `====` and the file that it is applied to.
fn patch_text(text: &str) {
    let (patch, source) = text.split_once("====\n").unwrap_or((text, ""));
    for edit in patch::parse(patch) {
        if let Outcome::Text(result) = edit.operation.apply(source.as_bytes()) {
            assert!(edit.operation.explains(source.as_bytes(), Some(&result)), "an edit does not explain itself");
        }
    }
}

fn command_line(line: &str) {
    let inspection = shell::inspect(line);
    assert!(inspection.may_write || inspection.wipes.is_empty(), "a wipe would go without a snapshot");
    if consent::only_reads(line, &|_| true) {
        assert!(!inspection.may_write, "a command that may write would pass unasked");
        assert!(consent::hazards_in(line, &|_| false).is_empty(), "a hazard would pass unasked");
    }
    let paths: Vec<_> = inspection.mentions.iter().filter_map(|it| RepoPath::new(it.path.to_str()?).ok()).collect();
    for pair in paths.windows(2).take(4) {
        let [one, other] = [&pair[0], &pair[1]].map(|path| Pattern::from(path.clone()));
        assert!(one.covers(&pair[0]) && (one.overlaps(&other) || !one.covers(&pair[1])), "{one} and {other}");
    }
    mask(line);
}

/// Whatever another clone has published, every clone comes to the same rows, and can go on working.
fn remote_events(text: &str) {
    let events: Vec<_> = text.lines().filter_map(|line| Event::from_line(line).ok()).collect();
    let [mut here, mut there] = ["here", "there"].map(empty_state);
    for event in events.iter().filter(|event| event.stamp.has_a_real_time()) {
        assert_eq!(here.replay(event), there.replay(event));
        assert!(!event.summary(&here).contains(char::is_control), "{:?}", event.summary(&here));
        if event.fact != Fact::Unknown {
            assert_eq!(&Event::from_line(&event.to_line()).expect("it was just written"), event);
        }
    }
    let shards = here.rows.changed_shards();
    assert_eq!(shards, there.rows.changed_shards());
    for name in shards.keys() {
        let is_plain = |part: &str| !["", ".", "..", ".git"].contains(&part) && !part.contains(['\0', '\\']);
        assert!(name.split('/').all(is_plain), "git would refuse the shard {name:?}");
    }

    let user = here.user();
    let mut decision = Decision::new(&mut here, user, NOW);
    let proposal = Proposal { draft: Draft { title: "Next".into(), ..Draft::default() }, ..Proposal::default() };
    let place = Place { worktree: WorktreeName::main(), branch: None, commit: None };
    decision.propose(proposal, &place).expect("the person can still propose");
    decision.settle_changes().expect("work can still be routed");
    here.rows.check().expect("every row can be read back");
}

fn beads_export(text: &str) {
    let Ok(tasks) = beads::parse(text) else { return };
    let mut state = empty_state("here");
    let user = state.user();
    let mut decision = Decision::new(&mut state, user, NOW);
    let Ok(first) = decision.import("beads", &tasks) else { return };
    assert_eq!(first.created, tasks.len(), "an issue was dropped");
    let again = decision.import("beads", &tasks).expect("what was imported once can be imported again");
    assert_eq!((again.created, again.comments, again.closed), (0, 0, 0));
}
