// Now: what needs the person, and then who is doing what.

import { act, button } from "../actions.js";
import { h } from "../dom.js";
import { count, prose, span } from "../format.js";
import { badge, empty, events, flags, heading, icon, link, paging, peer, section, state, taskLink } from "../parts.js";
import { href, panelHref } from "../route.js";
import { call } from "../server.js";
import { drawNeed, needs, unfinished, unread } from "./needs.js";
import { collision, describe } from "./timeline.js";

const LATEST_EVENTS = 8;
const LATEST_TURNS = 20;
const TASKS_OF_A_PEER = 3;
/** @type {Api<"PeerState">[]} */
const ORDER = ["waiting", "stalled", "busy", "idle", "paused", "offline"];

/** @param {Params} params */
export async function now(params) {
  const [pending, status, budget, { tasks }, { entries }, { requests }, recent] = await Promise.all([
    needs(),
    call("status", {}),
    call("budget", {}),
    unfinished(),
    call("tail", { limit: LATEST_EVENTS }),
    call("request/list", {}),
    call("timeline", { limit: LATEST_TURNS }),
  ]);
  const { limit, more } = paging(params, 6);
  const overlaps = [...requests.filter((it) => it.stands).map(overlap), ...freshClashes(recent, tasks)];
  const isOffline = (/** @type {Api<"PeerView">} */ it) => Number(it.state === "offline");
  const peers = status.peers.toSorted((a, b) => isOffline(a) - isOffline(b));
  const states = ORDER.flatMap((word) => {
    const inState = peers.filter((it) => it.state === word).length;
    return inState > 0 ? [`${inState} ${word}`] : [];
  });
  const advice =
    "Start `claude` or `codex` in this repository, or run any program with `ahub run --as NAME -- COMMAND`.";
  return [
    heading(
      "Now",
      link("Send a message", panelHref({ open: "message" })),
      link("Propose a task", panelHref({ open: "propose" }), { "data-kind": "primary" }),
    ),
    !status.daemon &&
      h(
        "p.notice",
        null,
        prose("The daemon is not running, so idle agents are not woken for mail. `ahub up` starts it."),
      ),
    section(
      "Needs you",
      unread(status.mail),
      pending.length === 0
        ? h("p.all-clear", null, icon("check"), "Nothing needs you.")
        : h("ul.needs", null, pending.slice(0, limit).map(drawNeed)),
      pending.length > limit && more(`${pending.length - limit} more`),
    ),
    overlaps.length > 0 &&
      section(
        "Overlapping work",
        null,
        h("ul.rows", null, overlaps.slice(0, limit)),
        overlaps.length > limit && more(),
      ),
    section(
      "Peers",
      h("span.muted", null, states.join(" · ")),
      peers.length === 0
        ? empty("now", "No agents yet", advice)
        : h(
            "ul.cards",
            null,
            peers.map((it) => card(it, tasks, budget)),
          ),
    ),
    entries.length > 0 && section("Latest", null, events(entries.toReversed())),
  ];
}

/** @param {Api<"RequestView">} request */
function overlap({ id, from, from_task, to, to_task }) {
  const text = [
    peer(from),
    " on ",
    taskLink(from_task),
    " and ",
    peer(to),
    " on ",
    taskLink(to_task),
    " claim the same ground",
  ];
  return h(
    "li",
    { key: id },
    badge("Claims", "warn"),
    h("span.grow", null, text),
    link("See the request", href({}, "messages"), { "data-kind": "quiet" }),
  );
}

/**
 * Those of turns that are still running, or whose task is unfinished.
 * @param {Api<"TimelineView">} recent
 * @param {Api<"Unfinished">[]} tasks
 */
function freshClashes({ turns, collisions }, tasks) {
  const fresh = turns.filter((turn) => turn.state === "running" || tasks.some((task) => task.id === turn.task));
  return collisions
    .filter((it) => fresh.some((turn) => turn.id === it.turn))
    .map((it) => describe(collision(it, turns)));
}

/**
 * @param {Api<"PeerView">} it
 * @param {Api<"Unfinished">[]} tasks
 * @param {Api<"BudgetView">} budget
 */
function card(it, tasks, budget) {
  const { name } = it;
  const held = [...it.active, ...it.awaiting_review, ...it.offered];
  const windows = budget.peers.find((quota) => quota.name === name)?.windows ?? [];
  const about = [
    !name.startsWith(it.client ?? "") && it.client,
    it.mode === "headless" && it.mode,
    ...it.roles,
    it.mail > 0 && `${it.mail} in its inbox`,
  ];
  const resume = it.out_of_quota
    ? () => act("budget/resume", { peer: name }, `${name} may go on before its quota resets.`)
    : () => act("resume", { peer: name }, `Resumed ${name}.`);
  return h(
    "li.card",
    { key: name, "aria-label": name, "data-state": it.state, "data-item": true, tabindex: -1 },
    h(
      "header",
      null,
      peer(name),
      it.approvals === "never-ask" && badge("Never asks", "bad"),
      it.out_of_quota && badge("Out of quota", "warn"),
      state(it.state),
    ),
    h(
      "div.work",
      null,
      held.length === 0 && h("p.muted", null, "No task"),
      held.slice(0, TASKS_OF_A_PEER).map((id) =>
        work(
          id,
          tasks.find((task) => task.id === id),
        ),
      ),
      held.length > TASKS_OF_A_PEER && h("p.muted", null, `and ${count(held.length - TASKS_OF_A_PEER, "more task")}`),
    ),
    windows.length === 0
      ? h("p.quota.muted", null, "Quota unknown")
      : windows.map((window) => quota(window, budget.gate)),
    h(
      "footer",
      null,
      h("span.muted", null, about.filter(Boolean).join(" · ")),
      link("Message", panelHref({ open: "message", to: name }), { "data-kind": "quiet" }),
      it.state === "paused"
        ? button("Resume", resume, { key: "pause", "data-kind": "quiet" })
        : button("Pause", () => act("pause", { peer: name }, `Paused ${name}. Its mail is held.`), {
            key: "pause",
            "data-kind": "quiet",
          }),
    ),
  );
}

/**
 * @param {string} id
 * @param {Api<"Unfinished">} [task] Only the first few dozen are known.
 */
function work(id, task) {
  const standing =
    task && task.state !== "in_progress" && (task.state === "proposed" ? badge("Offered") : state(task.state));
  return h(
    "a",
    { key: id, href: panelHref({ task: id }) },
    h("span.title", null, h("span.id", null, `#${id}`), " ", task?.title, " ", standing, task && flags(task)),
    task?.state === "in_progress" && task.checkpoint && h("span.note", null, task.checkpoint),
  );
}

/**
 * @param {Api<"WindowView">} window
 * @param {number} gate
 */
function quota({ window, used, resets }, gate) {
  const percent = Math.round(used * 100);
  const tone = used >= gate ? "bad" : used >= gate * 0.8 ? "warn" : "busy";
  const meter = {
    role: "meter",
    "aria-label": `Quota for the ${window}`,
    "aria-valuenow": percent,
    "data-tone": tone,
    style: { "--share": used },
  };
  const left = span((Date.parse(resets) - Date.now()) / 1000);
  return h(
    "div.quota",
    { key: window },
    h("span", null, window),
    h("span.meter", meter),
    h("span", null, `${percent}% · resets in ${left}`),
  );
}
