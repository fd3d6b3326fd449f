// The small pieces that several views share.

import { h } from "./dom.js";
import { ago, label, prose, sentence } from "./format.js";
import { href, panelHref } from "./route.js";

/** Drawn on a grid of 16. */
const ICONS = {
  now: "M1 8h3l2-5 4 10 2-5h3",
  timeline: "M2 3.5h7M6 8h8M3 12.5h6",
  board: "M2 2.5h3v11H2zM6.5 2.5h3v7h-3zM11 2.5h3v9h-3z",
  messages: "M2 3h12v8H7l-3 3v-3H2z",
  "catch-up": "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 5v3l2 2",
  memory: "M4 2h8v12l-4-3-4 3z",
  report: "M2 14h12M4 11V8M8 11V3M12 11V6",
  projects: "M2 3.5h4l1.5 2H14V13H2z",
  check: "M3 8.5l3.5 3.5L13 4.5",
  alert: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
  close: "M4 4l8 8M12 4l-8 8",
  theme: "M8 2a6 6 0 1 0 6 7A5 5 0 0 1 8 2z",
  keys: "M1.5 4h13v8h-13zM4 6.5h.01M7 6.5h.01M10 6.5h2M5 9.5h6",
  lock: "M3.5 7h9v7h-9zM5.5 7V4.5a2.5 2.5 0 0 1 5 0V7",
};
/** @typedef {keyof typeof ICONS} Icon */
/** @typedef {"good" | "busy" | "warn" | "bad" | "review" | "plain"} Tone */

/** @type {Record<string, Tone | undefined>} */
const TONES = Object.fromEntries(
  Object.entries({
    good: "idle approved completed accepted passed resolved added",
    busy: "busy in_progress running dispatching",
    warn: "waiting paused changes_requested interrupted needs_review pending blocked open repeated",
    bad: "stalled failed missing deleted regressed",
    review: "in_review replied",
  }).flatMap(([tone, states]) => states.split(" ").map((state) => [state, /** @type {Tone} */ (tone)])),
);

/** @param {string} state */
export const toneOf = (state) => TONES[state] ?? "plain";

/** @param {Icon} name */
export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));
}

/**
 * @param {Child} text
 * @param {Tone} [tone]
 * @param {string | null} [title]
 */
export function badge(text, tone = "plain", title) {
  return h("span.badge", { "data-tone": tone, title }, text);
}

/** @param {string} word */
export const state = (word) => badge(label(word), toneOf(word));

/**
 * The same for a name on every view and every day. The factors keep the usual agents' names far apart.
 * @param {string} name
 */
export function hue(name) {
  return [...name].reduce((sum, letter) => (sum * 66 + letter.charCodeAt(0) * 31) % 360, 0);
}

/** @param {string} name */
export function peer(name) {
  const isAgent = name !== "user" && name !== "ahub";
  const style = { "--hue": hue(name), "--chroma": isAgent ? 0.14 : 0 };
  return h("span.peer", { style }, h("span.name", null, name === "user" ? "you" : name));
}

/** @param {string} id */
export const taskLink = (id) => h("a.ref", { href: panelHref({ task: id }) }, `#${id}`);
/** @param {string} id */
export const turnLink = (id) => h("a.ref", { href: panelHref({ turn: id }) }, `turn ${id}`);
/** @param {string} name */
export const path = (name) => h("code.path", null, name);

/**
 * @param {Child[]} items
 * @param {string} separator
 */
export function joined(items, separator = ", ") {
  return items.map((item, index) => [index > 0 && separator, item]);
}

/**
 * What is out of the ordinary about a task.
 * @param {Api<"TaskLine">} task
 */
export function flags(task) {
  return [
    task.private && badge([icon("lock"), "Private"]),
    task.urgent && badge("Urgent", "bad"),
    task.priority !== 2 && badge(`P${task.priority}`, task.priority < 2 ? "warn" : "plain"),
    task.blocked && badge("Blocked", "bad"),
    task.held && badge("On hold", "warn"),
    task.stale && badge("Silent", "warn"),
    task.provisional && badge("Not synced"),
    task.waiting_for.length > 0 && badge(`After #${task.waiting_for.slice(0, 3).join(", #")}`),
  ];
}

/**
 * @param {string} title
 * @param {...Child} controls
 */
export function heading(title, ...controls) {
  return h("header.heading", null, h("h1", null, title), h("div.controls", null, controls));
}

/**
 * @param {string} title
 * @param {Child} aside
 * @param {...Child} children
 */
export function section(title, aside, ...children) {
  const header = h("header", null, h("h2", null, title), aside);
  return h("section.section", { key: title, "aria-label": title }, header, children);
}

/**
 * @param {Icon} picture
 * @param {string} title
 * @param {string} advice
 * @param {...Child} actions
 */
export function empty(picture, title, advice, ...actions) {
  return h("div.empty", null, icon(picture), h("strong", null, title), h("p", null, prose(advice)), actions);
}

/** @param {import("./server.js").Refusal} refusal */
export function failure({ message, hint }) {
  return h("div", { role: "alert" }, empty("alert", sentence(message), sentence(hint)));
}

/**
 * Links that each set one parameter.
 * @param {string} name
 * @param {string | undefined} chosen
 * @param {[value: string | undefined, label: string][]} options
 */
export function tabs(name, chosen, options) {
  const links = options.map(([value, text]) =>
    h("a", { href: href({ [name]: value }), "aria-current": value === chosen && "true" }, text),
  );
  return h("div.tabs", { key: name }, links);
}

/**
 * @param {string} text
 * @param {string} target
 * @param {Props} [props]
 */
export function link(text, target, props) {
  return h("a.button", { key: text, href: target, ...props }, text);
}

/**
 * How many items a list shows, and the link that shows more.
 * @param {Params} params
 * @param {number} usual
 */
export function paging(params, usual) {
  const limit = Math.max(usual, Math.floor(Number(params.limit)) || 0);
  return {
    limit,
    more: (text = "Show more") => link(text, href({ limit: String(limit * 3) }), { "data-kind": "quiet" }),
  };
}

/** @param {[name: string, value: Child][]} rows Those with no value are left out. */
export function facts(rows) {
  const known = rows.filter(([, value]) => (Array.isArray(value) ? value.length > 0 : value));
  return h(
    "dl.facts",
    null,
    known.map(([name, value]) => h("div", { key: name }, h("dt", null, name), h("dd", null, value))),
  );
}

/** @param {Api<"Entry">[]} entries */
export function events(entries) {
  /** @param {Api<"Entry">} entry */
  const row = (entry) =>
    h("li", { key: entry.id, "data-kind": entry.kind }, h("div", null, told(entry)), ago(entry.at));
  return h("ol.events", null, entries.map(row));
}

/**
 * A summary mostly starts with its peer's name, which is then shown as the peer.
 * @param {Api<"Entry">} entry
 */
function told({ peer: name, summary, message }) {
  if (message) {
    const isNotice = !message.untrusted && message.to.includes(name);
    const to = message.to.length > 0 ? joined(message.to.map(peer)) : "the log";
    return [
      peer(isNotice ? "ahub" : name),
      " to ",
      to,
      h("span.note", null, isNotice ? prose(message.text) : message.text),
    ];
  }
  const rest = summary.slice(name.length);
  const isSubject = summary.startsWith(name) && (rest.startsWith(" ") || (name !== "user" && rest.startsWith("'s ")));
  return isSubject ? [peer(name), prose(rest)] : prose(summary);
}
