// What needs the person, each with the means to deal with it.

import { act, button, form, submit } from "../actions.js";
import { h } from "../dom.js";
import { ago, count, label, prose } from "../format.js";
import { badge, joined, link, path, peer, taskLink } from "../parts.js";
import { href, panelHref } from "../route.js";
import { call } from "../server.js";

/** @typedef {{key: string, kind: string, tone: import("../parts.js").Tone, since?: string, text: Child, detail?: Child, actions?: Child}} Need */

/** With the latest checkpoint of each, and without the events. */
export const unfinished = () => call("overview", { since: "9000-01-01T00:00:00Z", limit: 1 });

/**
 * Those that hold up an agent come first.
 * @returns {Promise<Need[]>}
 */
export async function needs() {
  const [{ problems }, status, { conflicts }, { tasks }] = await Promise.all([
    call("problems", {}),
    call("status", {}),
    call("conflicts", {}).catch(() => ({ conflicts: [] })),
    unfinished(),
  ]);
  const questions = tasks.flatMap((task) => task.blockers.filter((it) => it.question).map((it) => question(task, it)));
  const asked = new Set(tasks.filter((task) => task.blockers.some((it) => it.question)).map((task) => task.id));
  const named = new Set(problems.filter((it) => it.kind === "approval" || it.kind === "prompt").map((it) => it.peer));
  const others = problems.filter((it) => !it.request && !(it.kind === "question" && asked.has(it.task ?? "")));
  return [
    ...problems.flatMap((it) => (it.request ? [approval(it, it.request)] : [])),
    ...status.peers.filter((it) => it.state === "waiting" && !named.has(it.name)).map(prompt),
    ...questions,
    ...conflicts.map(conflict),
    ...others.map((it) =>
      problem(
        it,
        tasks.find((task) => task.id === it.task),
      ),
    ),
  ];
}

/** @param {Need} need */
export function drawNeed({ key, kind, tone, since, text, detail, actions }) {
  return h(
    "li.need",
    { key, "data-tone": tone, "data-item": true, tabindex: -1 },
    h("div.kind", null, badge(kind, tone), since && ago(since)),
    h("div.what", null, h("p", null, text), detail),
    h("div.actions", null, actions),
  );
}

/**
 * @param {Api<"Problem">} problem
 * @param {Api<"Request">} request
 * @returns {Need}
 */
function approval({ peer: name, since }, { id, detail }) {
  const withheld = h(
    "p.muted",
    null,
    prose("What it is for could not be read. `ahub watch` shows what the peer is doing."),
  );
  return {
    key: `approval ${id}`,
    kind: "Approval",
    tone: "warn",
    since,
    text: [peer(name ?? ""), " asks for permission"],
    detail: detail === null ? withheld : h("pre.output", { tabindex: 0 }, detail.trimEnd()),
    actions: [
      button("Deny", () => act("permit", { id, allow: false }, `Denied ${name}'s request.`)),
      button("Allow", () => act("permit", { id, allow: true }, `Allowed ${name}'s request.`), {
        "data-kind": "primary",
      }),
    ],
  };
}

/**
 * @param {Api<"PeerView">} waiting
 * @returns {Need}
 */
function prompt({ name }) {
  return {
    key: `prompt ${name}`,
    kind: "Prompt",
    tone: "warn",
    text: [peer(name), " is waiting for you in its terminal"],
  };
}

/**
 * @param {string} id
 * @param {string} owner
 */
export function answerForm(id, owner) {
  return form(
    { "data-layout": "row" },
    (field) => act("task/answer", { id, text: field("text") }, `Answered ${owner}.`),
    h("input", {
      name: "text",
      required: true,
      placeholder: "Your answer",
      "aria-label": "Your answer",
      autocomplete: "off",
    }),
    submit("Answer"),
  );
}

/**
 * @param {Api<"Unfinished">} task
 * @param {Api<"BlockerView">} blocker
 * @returns {Need}
 */
function question({ id, owner }, { number, at, text }) {
  return {
    key: `question ${id} ${number}`,
    kind: "Question",
    tone: "warn",
    since: at,
    text: [peer(owner ?? ""), " on ", taskLink(id), ": ", h("q", null, text)],
    detail: answerForm(id, owner ?? "its owner"),
  };
}

/**
 * @param {Api<"Conflict">} conflict
 * @returns {Need}
 */
function conflict({ path: name, peers, sides }) {
  const places = sides.map((side) => side.branch ?? side.worktree);
  return {
    key: `conflict ${name} ${places.join(" ")}`,
    kind: "Conflict",
    tone: "bad",
    text: [
      places.join(" and "),
      " would not merge in ",
      path(name),
      peers.length > 0 && [": ", joined(peers.map(peer), " and ")],
    ],
    actions: link("See turns", href({}, "timeline")),
  };
}

/**
 * @param {Api<"Problem">} problem
 * @param {Api<"Unfinished">} [about]
 * @returns {Need}
 */
function problem({ kind, task, peer: name, since, text }, about) {
  const need = { key: `${kind} ${task} ${name} ${since}`, kind: label(kind), since, text: prose(text) };
  if (kind === "review" && task) {
    const finished = about?.owner &&
      name === "user" && [peer(about.owner), " has finished ", taskLink(task), " ", about.title];
    const actions = link("Review", panelHref({ task }), { "data-kind": "primary" });
    return { ...need, tone: "review", text: finished || need.text, actions };
  }
  const actions = task
    ? link("Open task", panelHref({ task }))
    : kind === "delivery" && link("Resolve", href({}, "messages"));
  return { ...need, tone: ["stalled", "check", "sync", "delivery"].includes(kind) ? "bad" : "warn", actions };
}

/** @param {number} waiting */
export function unread(waiting) {
  return waiting > 0 && link(`${count(waiting, "unread message")}`, href({}, "messages"), { "data-kind": "quiet" });
}
