//! Recording what a client's hooks report, and answering them.

mod doorstep;
mod edits;
mod event;
mod primer;
mod tools;

pub(super) use doorstep::Doorstep;
pub use event::{Activity, Advice, Hearing, HookEvent, Tool, ToolCall};

use super::caller::{attached_peer, client_process};
use super::conflicts::{Collision, Survey, paragraph};
use super::{Caller, Error, Hub, Result, now};
use crate::model::content::Change;
use crate::model::crew::{Launch, Mode};
use crate::model::id::PeerId;
use crate::model::mail::{DeliveryState, Moment, Step, Topic, mentions_delivery};
use crate::model::peer::{OpenTurn, Peer, Presence, Sighting};
use crate::model::settings::Pause;
use crate::model::text::inert;
use crate::model::turns::TurnState;
use crate::model::turns::attribution::CallKind;

/// An agent is kept from stopping at most this many times in a row, so that nothing can hold it in a loop.
const MAX_CONTINUATIONS: u32 = 2;

impl Hub {
    /// A model that hears nothing else during a turn is refused once, so that a warning reaches it in time.
    pub fn adapted_to(mut self, hearing: Hearing) -> Self {
        if hearing == Hearing::PromptOnly && self.settings.pause == Pause::Overwrite {
            self.settings.pause = Pause::Any;
        }
        self
    }

    /// Records what a hook reports. The caller is the session that it comes from.
    pub fn on_hook(&self, event: &HookEvent) -> Result<Advice> {
        self.record_hook(event).inspect_err(|_| {
            if matches!(event.activity, Activity::ToolStart(_)) {
                self.note_unseen_call();
            }
        })
    }

    fn record_hook(&self, event: &HookEvent) -> Result<Advice> {
        let Caller::Session { seen, .. } = &self.caller else {
            return Err(Error::invalid("a hook must name its session", "check the payload"));
        };
        let known = self.read(|state| Ok(attached_peer(state, seen)))?;
        let (peer, advice) = match (known, &event.activity) {
            (_, Activity::SessionStart { continues }) => self.welcome(seen, *continues, event.launch.as_ref())?,
            (Some(peer), _) => (peer, Advice::default()),
            // Some clients announce the end of sessions that never began.
            (None, Activity::SessionEnd { .. } | Activity::LaneEnd) => return Ok(Advice::default()),
            (None, _) => self.welcome(seen, false, event.launch.as_ref())?,
        };
        let doorstep = Doorstep::of(self, &peer.id);
        if !matches!(event.activity, Activity::LaneEnd | Activity::BatchEnd) || event.lane.is_none() {
            let is_asking =
                matches!(event.activity, Activity::Asking | Activity::ToolStart(ToolCall { tool: Tool::Question, .. }));
            doorstep.set_asking(is_asking)?;
        }
        if let Some(address) = &event.address {
            doorstep.set_address(address)?;
        }
        self.note_usage(&peer.id, &event.usage)?;
        self.respond(&peer, event, advice)
    }

    /// Starts the turn that `event` is part of, if mail woke the agent and no prompt hook said so.
    pub fn catch_up_on_waking(&self, event: &HookEvent, prompt: impl FnOnce() -> Option<String>) -> Result<()> {
        let may_be_first = matches!(event.activity, Activity::ToolStart(_) | Activity::TurnEnd { .. });
        let Caller::Session { seen, .. } = &self.caller else { return Ok(()) };
        if !may_be_first || event.lane.is_some() {
            return Ok(());
        }
        let idle =
            self.read(|state| Ok(attached_peer(state, seen)))?.filter(|peer| peer.client_turns().next().is_none());
        idle.and_then(|peer| Some(self.begin_turn(&peer, event, &prompt()?, false))).unwrap_or(Ok(()))
    }

    fn respond(&self, peer: &Peer, event: &HookEvent, mut advice: Advice) -> Result<Advice> {
        let moment = match &event.activity {
            Activity::SessionStart { .. } | Activity::Asking => None,
            Activity::Prompt { text, steers } => {
                self.begin_turn(peer, event, text, *steers)?;
                advice.add(Advice::context(self.hear_prompt(&peer.id, text)?));
                Some(Moment::TurnStart)
            }
            Activity::ToolStart(call) => {
                advice.add(self.before_tool(peer, event, call)?);
                None
            }
            Activity::ToolEnd { call, succeeded } => {
                advice.add(Advice::context(self.after_tool(peer, event, call, *succeeded)?));
                Some(Moment::ToolCall)
            }
            Activity::BatchEnd | Activity::LaneEnd => self.abandon_lane(peer, event).map(|()| None)?,
            Activity::TurnEnd { outcome, lingering, is_final, parting } => {
                let may_go_on = *outcome == TurnState::Completed && !is_final;
                let reason = if may_go_on { self.reason_to_go_on(&peer.id, parting)? } else { None };
                return reason.map_or_else(|| self.stop(peer, *outcome, *lingering), Ok);
            }
            Activity::SessionEnd { clearing } => self.leave(peer, *clearing).map(|()| None)?,
        };
        if event.hearing != Hearing::Always {
            let doorstep = Doorstep::of(self, &peer.id);
            advice.context.insert_str(0, &doorstep.take_untold()?);
            if !(event.is_heard() || advice.intervenes) {
                return doorstep.keep_untold(&std::mem::take(&mut advice.context)).map(|()| advice);
            }
        }
        // Before a call, mail rides along only if the call goes ahead. A subagent is not who the mail is for.
        let before_call = matches!(event.activity, Activity::ToolStart(_)) && !advice.intervenes;
        let moment = moment.or(before_call.then_some(Moment::ToolCall)).filter(|_| event.lane.is_none());
        let parcel = moment.map(|moment| self.read(|state| self.dispatch_due(state, &peer.id, moment))).transpose()?;
        Ok(advice.with_mail(parcel.unwrap_or_default()))
    }

    fn welcome(&self, seen: &Sighting, continues: bool, launch: Option<&Launch>) -> Result<(Peer, Advice)> {
        // Names held by sessions that have died are free again.
        self.sweep()?;
        let is_driver = launch.is_some_and(|it| it.mode == Mode::Headless);
        let process = if is_driver { crate::sys::process::current() } else { client_process(seen) };
        // A client that a launched agent starts has the launcher's variable too.
        let is_nested = !is_driver && launch.is_some() && self.session_by_ancestry()?.is_some();
        self.write_unasked(|decision| {
            let peer = decision.attach_as(seen, process, continues, launch.filter(|_| !is_nested))?;
            decision.settle_changes()?;
            let primer = primer::primer(decision, &peer.id, decision.team.roles_of(&peer.id.local));
            Ok((peer, Advice::context(primer)))
        })
    }

    /// A message that arrives mid-turn is submitted as a prompt too, under the same id.
    fn begin_turn(&self, peer: &Peer, event: &HookEvent, text: &str, steers: bool) -> Result<()> {
        self.sweep()?;
        self.settle_if_due()?;
        // Some clients submit the reason for going on as a prompt.
        let goes_on = steers
            || (event.prompt.is_none() && text.contains("[ahub]") && Doorstep::of(self, &peer.id).continuations() > 0);
        let is_current = |turn: &OpenTurn| goes_on || (turn.prompt.is_some() && turn.prompt == event.prompt);
        for turn in peer.client_turns().filter(|turn| !is_current(turn)) {
            self.end_turn(turn, TurnState::Interrupted)?;
        }
        if !peer.client_turns().any(is_current) {
            Doorstep::of(self, &peer.id).forget_turn()?;
            if self.project.top.is_some() {
                self.drop_lost_snapshots(false)?;
                self.at_desk(&self.worktree(), |desk| desk.start_client_turn(event))?;
            }
        }
        self.take_receipts(&peer.id, text)
    }

    /// Mail that woke the agent comes back as its prompt, which proves that the client has it.
    fn take_receipts(&self, peer: &PeerId, prompt: &str) -> Result<()> {
        if !prompt.contains("[ahub]") {
            return Ok(());
        }
        self.write(|decision| {
            let mailbox = decision.mailbox(peer).into_iter().map(|delivery| delivery.id);
            let received: Vec<_> = mailbox.filter(|id| mentions_delivery(prompt, &decision.short(id))).collect();
            Ok(decision.conclude_dispatch(&received, &Step::to(DeliveryState::Accepted))?)
        })
    }

    fn reason_to_go_on(&self, peer: &PeerId, parting: &str) -> Result<Option<Advice>> {
        let doorstep = Doorstep::of(self, peer);
        if doorstep.continuations() >= MAX_CONTINUATIONS {
            return Ok(None);
        }
        let steps = doorstep.take_untold()? + &self.steps_before_stopping(peer, parting)?;
        let parcel = self.read(|state| self.dispatch_due(state, peer, Moment::TurnEnd))?;
        if steps.is_empty() && parcel.is_empty() {
            return Ok(None);
        }
        doorstep.count_continuation().map(|()| Some(Advice::refusal(steps).with_mail(parcel)))
    }

    fn stop(&self, peer: &Peer, outcome: TurnState, lingering: bool) -> Result<Advice> {
        Doorstep::of(self, &peer.id).forget_turn()?;
        let mut advice = Advice::default();
        for turn in peer.client_turns() {
            let unexplained = self.end_turn(turn, outcome)?;
            advice.remark.push_str(&self.after_turn(&peer.id, turn, &unexplained, lingering)?);
        }
        if peer.turns.is_empty() {
            self.write(|decision| Ok(decision.complete_accepted(&peer.id)?))?;
        }
        self.report_stranded_mail(&peer.id)?;
        Ok(advice)
    }

    /// Warns of files that hold others' work and changed during the turn without a tool call to show for it.
    fn after_turn(&self, me: &PeerId, turn: &OpenTurn, unexplained: &[Change], lingering: bool) -> Result<String> {
        let Some(tree) = self.worktree_named(&turn.worktree) else { return Ok(String::new()) };
        self.at_desk(&tree, |desk| {
            if !lingering {
                desk.take_calls(|open| open.call.writer.peer == *me && open.call.writer.kind == CallKind::Background);
            }
            if unexplained.is_empty() {
                return Ok(String::new());
            }
            let mut collisions = self.read(|state| {
                let survey = Survey::new(state, &tree, Some(me));
                let found =
                    unexplained.iter().map(|change| survey.collisions(change, false)).collect::<Result<Vec<_>>>()?;
                Ok(found.into_iter().flatten().filter(|it| !state.was_warned(me, &it.key)).collect::<Vec<_>>())
            })?;
            collisions.retain(|it| desk.refuse_once(&format!("unexplained {me} {:?}", it.key), false));
            let sentence = |it: &Collision| {
                format!(
                    "{} changed during this turn with no tool call to show for it, and {}",
                    inert(it.key.path.as_str()),
                    it.theirs
                )
            };
            let sentences: Vec<_> = collisions.iter().map(sentence).collect();
            if !sentences.is_empty() {
                let text = format!("{}.", crate::model::text::some_of(&sentences));
                self.write(|decision| Ok(decision.notify(me, Topic::Aside, text)?))?;
            }
            Ok(paragraph(&sentences, "ahub counts such a change as the person's, and undo leaves it alone."))
        })
    }

    fn leave(&self, peer: &Peer, clearing: bool) -> Result<()> {
        // Clients give this hook little time, so the cheap part comes first. A later sweep can finish the rest.
        let presence = if clearing { Presence::Clearing(now()) } else { Presence::Ended };
        self.write_unasked(|decision| Ok(decision.detach(&peer.id, presence)?))?;
        Doorstep::of(self, &peer.id).forget_address()?;
        peer.client_turns().try_for_each(|turn| self.end_turn(turn, TurnState::Interrupted).map(drop))
    }
}
