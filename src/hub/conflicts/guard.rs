//! Before a tool call: a warning, or one refusal.
//!
//! A hook's context reaches the model only after the call has run, so refusing is the only way to be heard in time.

use std::collections::BTreeMap;

use super::afar::Afar;
use super::{Stake, Survey, Warning, Work};
use crate::hub::desk::Desk;
use crate::hub::session::Advice;
use crate::hub::{Hub, Result, sweep};
use crate::model::id::PeerId;
use crate::model::lines;
use crate::model::path::RepoPath;
use crate::model::pattern::Pattern;
use crate::model::settings::Pause;
use crate::model::state::State;
use crate::model::text::{inert, some_of};
use crate::model::tool::shell::Wipe;

const RETRY: &str = "If you still mean to, make the same call again and it will go through. Otherwise work around it, \
                     or agree with them first using hub_send.";
/// Warnings beyond this many are only counted.
const MAX_SENTENCES: usize = 10;

/// What a call is about to do to a file.
pub(in crate::hub) enum Intent {
    /// It will hold this text. A deleted file holds none.
    Becomes(Vec<u8>),
    Unknown,
}

impl Desk<'_> {
    pub(in crate::hub) fn guard_files(
        &mut self,
        state: &State,
        me: &PeerId,
        files: &[(RepoPath, Intent)],
    ) -> Result<Advice> {
        let pause = self.hub.settings.pause;
        let (mut warnings, mut obstacles) = (Vec::new(), Vec::new());
        let survey = Survey::new(state, &self.tree, Some(me));
        if !files.is_empty() {
            self.keep_outlook(state);
        }
        let mut is_all_afar = true;
        let privacy = self.tree.privacy()?;
        for (path, intent) in files.iter().filter(|(path, _)| !privacy.hides(path.as_str())) {
            let (stakes, afar, text) = survey.all_on_disk(path)?;
            for stake in without_redundant_claims(&stakes, &afar) {
                let overwritten = overwritten(&stake, intent, &text).filter(|_| is_at_work(state, &stake.peer));
                let is_news = !state.was_warned(me, &stake.key(path));
                let sentence = overwritten.as_ref().unwrap_or(&stake).warning(state, &text).sentence(path);
                if (overwritten.is_some() && pause != Pause::Never) || (is_news && pause == Pause::Any) {
                    // New work by the other peer is a new reason to stop and look.
                    let key = format!("{me} {path} {} {:?}", stake.peer, stake.work.as_ref().map(|it| &it.turn));
                    let verdict = if overwritten.is_some() { ", which this call would overwrite" } else { "" };
                    obstacles.push((key, format!("{sentence}{verdict}")));
                } else if is_news {
                    warnings.push(sentence);
                    is_all_afar = false;
                }
            }
            for (key, afar) in
                afar.iter().map(|it| (it.key(me, path), it)).filter(|(key, _)| !state.was_warned(me, key))
            {
                let sentence = afar.warning(state, &text).sentence(path);
                if pause == Pause::Any {
                    obstacles.push((format!("{me} {key:?}"), sentence));
                } else {
                    warnings.push(sentence);
                }
            }
        }
        let session = session_key(state, me);
        obstacles.retain(|(key, _)| self.refuse_once(&format!("{session} {key}"), false));
        if obstacles.is_empty() {
            return Ok(Advice::warning(paragraph(&warnings, advice(is_all_afar))));
        }
        let reasons: Vec<_> = obstacles.into_iter().map(|(_, sentence)| sentence).chain(warnings).collect();
        Ok(Advice::refusal(paragraph(&reasons, &format!("This call was paused, once. {RETRY}"))))
    }

    /// Refuses, once, a git command that would throw away uncommitted work that is not the caller's.
    pub(in crate::hub) fn guard_wipe(
        &mut self,
        state: &State,
        me: &PeerId,
        wipe: &Wipe,
        scope: &[Pattern],
    ) -> Result<Option<Advice>> {
        if self.hub.settings.pause == Pause::Never {
            return Ok(None);
        }
        let Ok(Some(snapshot)) = self.try_snapshot(&[]) else { return Ok(None) };
        let (mut changes, privacy) = (self.tree.uncommitted(&snapshot)?, self.tree.privacy()?);
        changes.retain(|it| scope.iter().any(|pattern| pattern.covers(&it.path)) && !privacy.hides(it.path.as_str()));
        let tracked = self.tree.tracked(&changes.iter().map(|it| it.path.clone()).collect::<Vec<_>>())?;

        let survey = Survey::new(state, &self.tree, Some(me));
        let mut losers: BTreeMap<PeerId, Vec<String>> = BTreeMap::new();
        for (change, is_tracked) in changes.iter().zip(tracked) {
            if !(if is_tracked || change.before.blob().is_some() { wipe.tracked } else { wipe.untracked }) {
                continue;
            }
            let touches = survey.standing_touches(&change.path);
            // If the caller's own touches lead from HEAD to what is there now, nobody else has a share in it.
            let mut own = touches.iter().rev().filter(|it| it.peer == *me).map(crate::model::turns::Recorded::change);
            let origin = own.try_fold(change.after, |at, it| {
                (at != change.before && it.after == at).then_some(it.before).ok_or(at)
            });
            if origin.unwrap_or_else(|at| at) == change.before {
                continue;
            }
            let (authors, is_explained) = survey.authors(&change.path, &self.tree.peek(&change.path)?.1, touches)?;
            let mut peers: Vec<_> = authors.into_iter().map(|(touch, _)| touch.peer).collect();
            if !is_explained || peers.is_empty() {
                peers.push(state.user());
            }
            peers.sort();
            peers.dedup();
            for peer in peers.into_iter().filter(|peer| peer != me) {
                losers.entry(peer).or_default().push(inert(change.path.as_str()).into());
            }
        }
        let key = format!("{} {} {losers:?}", session_key(state, me), wipe.command);
        if losers.is_empty() || !self.refuse_once(&key, true) {
            return Ok(None);
        }
        let loss = |(peer, paths): (&PeerId, &Vec<String>)| {
            let owner = if peer.local.is_user() { "the person (user)".into() } else { state.short(peer).to_string() };
            format!("`{}` would wipe uncommitted work of {owner} in {}", wipe.command, some_of(paths))
        };
        let losses: Vec<_> = losers.iter().map(loss).collect();
        Ok(Some(Advice::refusal(paragraph(&losses, &format!("This call was paused, once. {RETRY}")))))
    }
}

impl Hub {
    /// The stand-alone warning: everything that `check-path` would say of these files, as text for a model.
    pub fn warn_about(&self, paths: &[std::path::PathBuf]) -> Result<Advice> {
        let (mut sentences, mut is_all_afar) = (Vec::new(), true);
        let is_public = |path: RepoPath| !self.settings.team.pii.found_in_path(path.as_str());
        for path in paths.iter().filter(|path| self.target(path).is_ok_and(is_public)) {
            let view = self.check_path(&super::Check { path: path.clone(), peer: None })?;
            sentences.extend(view.warnings.iter().map(|warning| warning.sentence(&view.path)));
            is_all_afar &= view.warnings.iter().all(Warning::is_afar);
        }
        Ok(Advice::warning(paragraph(&sentences, advice(is_all_afar))))
    }
}

fn advice(is_all_afar: bool) -> &'static str {
    if is_all_afar {
        "Changing those lines here will conflict when the two are merged."
    } else {
        "Leave their lines as they are."
    }
}

/// A claim adds nothing to the news that its owner has already changed the file for that task.
pub(super) fn without_redundant_claims(stakes: &[Stake], afar: &[Afar]) -> Vec<Stake> {
    let here = stakes.iter().filter(|it| it.work.is_some()).map(|it| (&it.peer, &it.task));
    let work: Vec<_> =
        here.chain(afar.iter().filter_map(|it| it.owner.as_ref()).map(|it| (&it.peer, &it.task))).collect();
    let is_worked_on = |claim: &Stake| work.contains(&(&claim.peer, &claim.task));
    stakes.iter().filter(|stake| stake.work.is_some() || !is_worked_on(stake)).cloned().collect()
}

/// The part of a stake that the call would certainly destroy.
fn overwritten(stake: &Stake, intent: &Intent, text: &[u8]) -> Option<Stake> {
    let (Some(work), Intent::Becomes(new)) = (stake.work.as_ref().filter(|it| it.certain), intent) else { return None };
    let marks = work.marks.overwritten_by(&lines::hunks(&lines::split_bare(text), &lines::split_bare(new)));
    (!marks.0.is_empty()).then(|| Stake { work: Some(Work { marks, ..work.clone() }), ..stake.clone() })
}

/// Whether a peer is an agent that is attached, or has a task in progress.
fn is_at_work(state: &State, id: &PeerId) -> bool {
    let is_here = state.peer(id).is_some_and(|peer| {
        (peer.attached_session().is_some() && !sweep::has_died(&peer)) || sweep::is_in_a_turn(&peer)
    });
    !id.local.is_user() && (is_here || state.claims_of(id).iter().any(|claim| claim.state.is_active()))
}

fn session_key(state: &State, peer: &PeerId) -> String {
    state.peer(peer).and_then(|peer| peer.session).map(|session| session.key()).unwrap_or_default()
}

/// One `[ahub]` line for each sentence, then the advice. Empty if there are no sentences.
pub(in crate::hub) fn paragraph(sentences: &[String], advice: &str) -> String {
    let shown = sentences.iter().take(MAX_SENTENCES).map(|it| format!("{}.", crate::model::text::shortened(it, 400)));
    let more = sentences.len().checked_sub(MAX_SENTENCES + 1).map(|more| format!("And {} more.", more + 1));
    let lines = shown.chain(more).chain((!sentences.is_empty()).then(|| advice.into()));
    lines.flat_map(|line| ["[ahub] ".into(), line, "\n".into()]).collect()
}
