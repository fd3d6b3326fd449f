//! Every key of the JSON settings files: its default, and what it accepts.

use jiff::SignedDuration;
use serde_json::Value;

use super::{Given, Settings, local, nearest};
use crate::model::board::Class;
use crate::model::crew::Instance;
use crate::model::id::PeerName;
use crate::model::team::Role;
use crate::model::text::{Words, inert, list};

/// Stores a value under the key, of which `*` stood for the given name. Otherwise it says what was expected.
type Setter = fn(&mut Settings, &str, &Value) -> Result<(), String>;

pub struct Key {
    /// It may end in `.*`, which stands for a peer or a class.
    pub name: &'static str,
    /// As JSON.
    pub default: &'static str,
    /// It decides what ahub runs.
    pub is_guarded: bool,
    set: Setter,
}

const fn key(name: &'static str, default: &'static str, set: Setter) -> Key {
    Key { name, default, is_guarded: false, set }
}

const fn guarded(name: &'static str, default: &'static str, set: Setter) -> Key {
    Key { is_guarded: true, ..key(name, default, set) }
}

#[rustfmt::skip]
pub const KEYS: &[Key] = &[
    key("snapshots.enabled", "true", |it, _, value| boolean(value).map(|value| it.snapshots.enabled = value)),
    key("snapshots.keep", "500", |it, _, value| whole(value).map(|value| it.snapshots.keep = value)),
    key("snapshots.max_file_mb", "10", |it, _, value| megabytes(value).map(|value| it.snapshots.max_file_bytes = value)),
    key("conflicts.pause", r#""overwrite""#, |it, _, value| word(value).map(|value| it.pause = value)),
    key("conflicts.claims", r#""advisory""#, |it, _, value| word(value).map(|value| it.team.claims = value)),
    key("limits.sender_per_min", "12", |it, _, value| whole(value).map(|value| it.limits.sender_per_min = value)),
    key("limits.pair_per_min", "6", |it, _, value| whole(value).map(|value| it.limits.pair_per_min = value)),
    key("limits.important_per_hour", "6", |it, _, value| whole(value).map(|value| it.limits.important_per_hour = value)),
    key("limits.repeat_window_s", "120", |it, _, value| whole(value).map(|value| it.limits.repeat_window_s = value)),
    key("limits.max_hops", "3", |it, _, value| whole(value).map(|value| it.limits.max_hops = value)),
    key("roles.*", "[]", set_roles),
    key("tasks.wip_limits.*", "1", set_wip_limit),
    key("tasks.release_after_min", "30", |it, _, value| whole(value).map(|value| it.team.release_after_min = value)),
    key("review.pool", "[]", |it, _, value| peers(value).map(|value| it.team.review_pool = value)),
    key("review.same_family", r#""fallback""#, |it, _, value| word(value).map(|value| it.team.same_family = value)),
    key("budget.gate", "0.9", |it, _, value| share(value).map(|value| it.team.budget_gate = value)),
    key("budget.wait_max_min", "30", |it, _, value| whole(value).map(|value| it.team.wait_max_min = value)),
    key("signals.pii_patterns", "[]", add_pii_patterns),
    key("task_sweep.silent_min", "15", |it, _, value| minutes(value).map(|value| it.team.patience.silence = value)),
    key("task_sweep.review_chase_min", "5", |it, _, value| minutes(value).map(|value| it.team.patience.review_chase = value)),
    key("task_sweep.review_overdue_min", "10", |it, _, value| minutes(value).map(|value| it.team.patience.review_overdue = value)),
    key("task_sweep.hold_min", "120", |it, _, value| minutes(value).map(|value| it.team.patience.hold = value)),
    key("task_sweep.estimate_min", "30", |it, _, value| minutes(value).map(|value| it.team.patience.estimate = value)),
    key("task_sweep.prompt_min", "3", |it, _, value| minutes(value).map(|value| it.team.patience.prompt = value)),
    key("task_sweep.fix_min", "3", |it, _, value| minutes(value).map(|value| it.team.patience.fix = value)),
    key("task_sweep.desktop", "true", |it, _, value| boolean(value).map(|value| it.desktop_alerts = value)),
    key("stop_guard.phrases", r#"["should I","shall I","do you want","would you like","want me to","please confirm"]"#, |it, _, value| {
        strings(value).map(|value| it.question_phrases = value)
    }),
    guarded("local.endpoints", "[]", local::set_endpoints),
    guarded("local.model", "null", |it, _, value| local::model(value).map(|value| it.guarded.local.model = value)),
    guarded("local.models.*", "null", local::set_class_model),
    guarded("local.read_allow", "[]", local::set_read_allow),
    guarded("local.deny", "[]", local::set_deny),
    guarded("local.bash_network", "false", |it, _, value| boolean(value).map(|value| it.guarded.local.bash_network = value)),
    guarded("local.timeout_s", "300", |it, _, value| positive(value).map(|value| it.guarded.local.timeout_s = value)),
    guarded("local.max_steps", "50", |it, _, value| positive(value).map(|value| it.guarded.local.max_steps = value)),
    guarded("local.context_kb", "64", |it, _, value| positive(value).map(|value| it.guarded.local.context_kb = value)),
    guarded("notify_cmd", "null", |it, _, value| command(value).map(|value| it.guarded.notify_cmd = value)),
    guarded("agents.*", "null", set_agent),
    guarded("instances.*", "null", set_instance),
    guarded("approvals.mode", r#""ask""#, |it, _, value| word(value).map(|value| it.guarded.crew.approvals = value)),
    key("approvals.timeout_s", "120", set_approval_timeout),
    guarded("action_policy.*", r#""ask""#, set_policy),
    key("headless.stall_s", "300", |it, _, value| positive(value).map(|value| it.stall_s = value)),
    key("sync.interval_s", "60", |it, _, value| positive(value).map(|value| it.sync_interval_s = value)),
    key("sync.timeout_s", "60", |it, _, value| positive(value).map(|value| it.sync_timeout_s = value)),
    guarded("sync.wake", "false", |it, _, value| boolean(value).map(|value| it.guarded.sync_wake = value)),
    key("checks.timeout_s", "600", |it, _, value| positive(value).map(|value| it.check_timeout_s = value)),
    guarded("checks.*", "null", set_check),
    guarded("commit.via_tool", "false", |it, _, value| boolean(value).map(|value| it.guarded.commit_via_tool = value)),
];

impl Key {
    /// The key with this full name, and what its `*` stands for.
    pub fn find(name: &str) -> Option<(&'static Self, &str)> {
        KEYS.iter().find_map(|key| match key.name.strip_suffix('*') {
            Some(prefix) => {
                Some((key, name.strip_prefix(prefix).filter(|rest| !rest.is_empty() && !rest.contains('.'))?))
            }
            None => (key.name == name).then_some((key, "")),
        })
    }

    /// A key within the group `name`.
    pub fn within(name: &str) -> Option<&'static Self> {
        KEYS.iter().find(|key| key.name.strip_prefix(name).is_some_and(|rest| rest.starts_with('.')))
    }

    pub fn complaint_about(unknown: &str) -> String {
        let names = KEYS.iter().map(|key| key.name.trim_end_matches(".*"));
        let names = names.flat_map(|name| [name.split('.').next().unwrap_or(name), name]);
        format!("there is no setting {}; the nearest is {}", inert(unknown), nearest(unknown, names))
    }
}

impl Settings {
    /// `name` is a full key in lower case.
    pub fn set(&mut self, name: &str, value: Value, file: &'static str) -> Result<(), String> {
        let (key, wildcard) = Key::find(name).ok_or_else(|| Key::complaint_about(name))?;
        (key.set)(self, wildcard, &value).map_err(|expected| format!("{} must be {expected}", inert(name)))?;
        self.given.insert(name.into(), Given { value, file });
        Ok(())
    }
}

fn set_roles(settings: &mut Settings, peer: &str, value: &Value) -> Result<(), String> {
    let (peer, roles) = (peer_key(peer)?, items(value).iter().map(word).collect::<Result<Vec<Role>, _>>()?);
    let conductor =
        settings.team.roles.iter().find(|(other, roles)| **other != peer && roles.contains(&Role::Conductor));
    if let Some((other, _)) = conductor.filter(|_| roles.contains(&Role::Conductor)) {
        return Err(format!("something other than conductor, since {other} is the one conductor"));
    }
    settings.team.roles.insert(peer, roles);
    Ok(())
}

fn set_wip_limit(settings: &mut Settings, peer: &str, value: &Value) -> Result<(), String> {
    let limit = whole(value).ok().filter(|&limit| limit <= 32).ok_or("a whole number from 0 to 32")?;
    settings.team.wip_limits.insert(peer_key(peer)?, limit);
    Ok(())
}

/// The files' patterns add up, and a broken one leaves the others in force.
fn add_pii_patterns(settings: &mut Settings, _: &str, value: &Value) -> Result<(), String> {
    let add = |(pattern, number): (&Value, u32)| {
        let outcome = pattern.as_str().map_or(Err("it is not a string".into()), |it| settings.team.pii.add(it));
        outcome.err().map(|fault| format!("a list of regular expressions, and number {number} will not do: {fault}"))
    };
    let faults: Vec<_> = items(value).iter().zip(1..).filter_map(add).collect();
    faults.into_iter().next().map_or(Ok(()), Err)
}

fn set_check(settings: &mut Settings, class: &str, value: &Value) -> Result<(), String> {
    let class = class_key(class)?;
    settings.guarded.checks.extend(command(value)?.map(|command| (class, command)));
    Ok(())
}

fn set_agent(settings: &mut Settings, name: &str, value: &Value) -> Result<(), String> {
    let words = strings(value).ok().filter(|words| words.first().is_some_and(|program| !program.trim().is_empty()));
    let words = words.ok_or("a program, or a list of a program and its arguments")?;
    settings.guarded.crew.agents.insert(peer_key(name)?.to_string(), words);
    Ok(())
}

fn set_instance(settings: &mut Settings, peer: &str, value: &Value) -> Result<(), String> {
    let mut instance: Instance = serde_json::from_value(value.clone()).map_err(|fault| {
        format!(r#"an object such as {{"kind": "codex", "roles": ["reviewer"]}}: {}"#, inert(&fault.to_string()))
    })?;
    instance.kind = peer_key(instance.kind.trim()).map_err(|_| "an object whose kind names an agent")?.to_string();
    if let Some(roles) = &instance.roles {
        set_roles(settings, peer, roles).map_err(|expected| format!("an object whose roles are each {expected}"))?;
    }
    settings.guarded.crew.instances.insert(peer_key(peer)?, instance);
    Ok(())
}

/// Clients give up on a hook after ten minutes.
fn set_approval_timeout(settings: &mut Settings, _: &str, value: &Value) -> Result<(), String> {
    settings.approval_timeout_s = positive(value).ok().filter(|&it| it <= 590).ok_or("a whole number from 1 to 590")?;
    Ok(())
}

fn set_policy(settings: &mut Settings, hazard: &str, value: &Value) -> Result<(), String> {
    let hazard = word(&hazard.into()).map_err(|hazards| format!("given for {hazards}"))?;
    settings.guarded.crew.policy.insert(hazard, word(value)?);
    Ok(())
}

pub(super) fn class_key(name: &str) -> Result<Class, String> {
    word(&name.into()).map_err(|classes| format!("given for a class, which is {classes}"))
}

fn peer_key(name: &str) -> Result<PeerName, String> {
    name.parse().ok().filter(|name: &PeerName| !name.is_reserved()).ok_or_else(|| "given for an agent's name".into())
}

/// A list, or one item in place of a list.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn peers(value: &Value) -> Result<Vec<PeerName>, String> {
    let names = items(value).iter().map(|name| name.as_str()?.trim().parse().ok());
    names.collect::<Option<_>>().ok_or_else(|| "a list of peers' names".into())
}

pub(super) fn strings(value: &Value) -> Result<Vec<String>, String> {
    items(value).iter().map(|it| it.as_str().map(Into::into).ok_or_else(|| "a list of strings".into())).collect()
}

/// `None` for null.
fn command(value: &Value) -> Result<Option<String>, String> {
    let command = value.as_str().filter(|it| !it.trim().is_empty()).map(Into::into);
    if command.is_some() || value.is_null() { Ok(command) } else { Err("a shell command".into()) }
}

fn minutes(value: &Value) -> Result<SignedDuration, String> {
    value.as_f64().and_then(super::minutes).ok_or_else(|| "a number of minutes, from 0 up to a year".into())
}

fn boolean(value: &Value) -> Result<bool, String> {
    value.as_bool().ok_or_else(|| "true or false".into())
}

fn whole(value: &Value) -> Result<u32, String> {
    // `30.0` is a whole number too.
    value.as_f64().and_then(|number| number.to_string().parse().ok()).ok_or_else(|| "a whole number, 0 or more".into())
}

fn positive(value: &Value) -> Result<u32, String> {
    whole(value).ok().filter(|&it| it > 0).ok_or_else(|| "a whole number above 0".into())
}

fn share(value: &Value) -> Result<f64, String> {
    value.as_f64().filter(|&it| it > 0.0 && it <= 1.0).ok_or_else(|| "a number above 0, up to 1".into())
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the range is checked")]
fn megabytes(value: &Value) -> Result<u64, String> {
    let bytes = value.as_f64().filter(|&it| it > 0.0 && it <= 2048.0).map(|it| (it * f64::from(1 << 20)) as u64);
    bytes.ok_or_else(|| "a number above 0, up to 2048".into())
}

fn word<W: Words>(value: &Value) -> Result<W, String> {
    value.as_str().and_then(W::from_word).ok_or_else(|| format!("one of {}", list(W::words())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stated_defaults_are_the_real_ones() {
        let mut settings = Settings::default();
        for key in KEYS.iter().filter(|key| !key.name.ends_with('*')) {
            settings.set(key.name, serde_json::from_str(key.default).unwrap(), "").unwrap();
        }
        settings.given.clear();
        assert_eq!(settings, Settings::default());
    }
}
