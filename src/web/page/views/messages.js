// Messages: what was said, what became of it, and the requests that owners have of each other.

import { act, button, form, select, submit } from "../actions.js";
import { h } from "../dom.js";
import { ago, count, label, prose } from "../format.js";
import { composer } from "../panels/compose.js";
import { badge, empty, heading, link, paging, peer, section, state, tabs, taskLink, toneOf } from "../parts.js";
import { panelHref } from "../route.js";
import { call } from "../server.js";

/** @type {Record<Api<"DeliveryState">, string>} */
const RECEIPTS = {
  queued: "waiting",
  dispatching: "on its way",
  accepted: "received",
  completed: "dealt with",
  needs_review: "may not have arrived",
  failed: "failed",
  discarded: "discarded",
};
/** @type {Api<"Remedy">[]} */
const REMEDIES = ["split", "join", "handover", "decline"];

/** @typedef {{id: string, from: string, at: string, text: string, priority: string, deliveries: Api<"DeliveryView">[]}} Message */

/** @param {Params} params */
export async function messages(params) {
  const { limit, more } = paging(params, 100);
  const [latest, unsettled, { entries }, { requests }, status] = await Promise.all([
    call("queue/list", { all: true, limit }),
    call("queue/list", { limit: 1000 }),
    call("tail", { limit }),
    call("request/list", {}),
    call("status", {}),
  ]);
  const doubtful = unsettled.deliveries.filter((it) => it.state === "needs_review" || it.state === "failed");
  const all = gather([...unsettled.deliveries.filter((it) => it.peer === "user"), ...latest.deliveries], entries);
  const shown = all.filter((it) => params.show === "all" || it.from !== "ahub" || it.deliveries.some(isUnread));
  const advice = "Write to an agent above. Messages between agents appear here too, each with its receipt.";
  return [
    heading(
      "Messages",
      tabs("show", params.show, [
        [undefined, "From peers"],
        ["all", "With ahub's notices"],
      ]),
      status.mail > 0 &&
        button(`Mark ${status.mail} as read`, () =>
          act("inbox", {}, (inbox) => `Marked ${count(inbox.messages.length, "message")} as read.`),
        ),
    ),
    h("div.box", null, composer(status.peers, {})),
    doubtful.length > 0 && section("In doubt", null, h("ul.rows", null, doubtful.map(doubt))),
    requests.length > 0 && section("Requests", null, h("ul.rows", null, requests.map(request))),
    section(
      "Conversation",
      null,
      shown.length === 0 ? empty("messages", "No messages yet", advice) : h("ol.thread", null, shown.map(message)),
      latest.deliveries.length === limit && more("Show earlier messages"),
    ),
  ];
}

/** @param {Api<"DeliveryView">} delivery */
const isUnread = (delivery) => delivery.peer === "user" && delivery.state === "queued";

/**
 * Newest first. A message that is only for the log has no delivery, so those come from the events.
 * @param {Api<"DeliveryView">[]} deliveries
 * @param {Api<"Entry">[]} entries
 */
function gather(deliveries, entries) {
  /** @type {Map<string, Message>} */
  const found = new Map();
  for (const delivery of new Map(deliveries.map((it) => [it.id, it])).values()) {
    const { message: id, from, queued: at, text, priority } = delivery;
    if (!found.has(id)) found.set(id, { id, from, at, text, priority, deliveries: [] });
    found.get(id)?.deliveries.push(delivery);
  }
  for (const { message, peer: from, at } of entries) {
    const isSpoken = message && (message.untrusted || from === "user");
    if (isSpoken && message.priority === "fyi" && !found.has(message.id))
      found.set(message.id, { ...message, from, at, deliveries: [] });
  }
  return [...found.values()].sort((a, b) => Date.parse(b.at) - Date.parse(a.at) || parseInt(b.id) - parseInt(a.id));
}

/** @param {Message} message */
function message({ id, from, at, text, priority, deliveries }) {
  const receipt = (/** @type {Api<"DeliveryView">} */ it) =>
    badge(
      `${it.peer === "user" ? "you" : it.peer}: ${isUnread(it) ? "unread" : RECEIPTS[it.state]}`,
      isUnread(it) ? "review" : toneOf(it.state),
      it.reason,
    );
  return h(
    "li",
    { key: id, "data-unread": deliveries.some(isUnread), "data-item": true, tabindex: -1 },
    h(
      "header",
      null,
      peer(from),
      priority !== "normal" &&
        badge(priority === "fyi" ? "FYI" : label(priority), priority === "important" ? "warn" : "plain"),
      ago(at),
    ),
    h("p.text", null, from === "ahub" ? prose(text) : text.replace(/^\[(IMPORTANT|STATUS|FYI)\]\s*/, "")),
    h(
      "footer",
      null,
      deliveries.map(receipt),
      from !== "ahub" &&
        from !== "user" &&
        link("Reply", panelHref({ open: "message", to: from, reply: id }), { "data-kind": "quiet" }),
    ),
  );
}

/** @param {Api<"DeliveryView">} delivery */
function doubt({ id, peer: name, text, reason, state: standing }) {
  /** @type {(words: string, action: RequestOf<"queue/resolve">["action"], outcome: string) => Tag} */
  const choice = (words, action, outcome) =>
    button(words, () => act("queue/resolve", { id, action, reason: "decided in the dashboard" }, outcome));
  return h(
    "li",
    { key: id },
    badge(label(RECEIPTS[standing]), toneOf(standing)),
    h("span.grow", null, "To ", peer(name), ": ", h("q", null, text), reason && h("span.muted", null, ` (${reason})`)),
    choice("Send again", "retry", `Sent it to ${name} again.`),
    choice("It arrived", "completed", "Recorded that it arrived."),
    choice("Discard", "discard", "Discarded it."),
  );
}

/** @param {Api<"RequestView">} request */
function request({ id, state: standing, from, from_task, to, to_task, proposal, note, stands, opened }) {
  const reply = form(
    { "data-layout": "row" },
    (field) =>
      act(
        "request",
        { id, state: "replied", remedy: REMEDIES.find((it) => it === field("remedy")) },
        `Proposed to ${field("remedy")}.`,
      ),
    select(
      { name: "remedy", "aria-label": "Remedy" },
      REMEDIES.map((it) => [it, label(it)]),
    ),
    submit("Propose", { "data-kind": undefined }),
  );
  return h(
    "li",
    { key: id },
    state(standing),
    h(
      "span.grow",
      null,
      peer(from),
      "'s ",
      taskLink(from_task),
      stands ? " overlaps " : " no longer overlaps ",
      peer(to),
      "'s ",
      taskLink(to_task),
      proposal && `. Proposed: ${proposal}`,
      note && [" ", h("q", null, note)],
      " ",
      ago(opened),
    ),
    stands ? reply : button("Resolve", () => act("request", { id, state: "resolved" }, "Resolved the request.")),
    button("Withdraw", () => act("request", { id, state: "withdrawn" }, "Withdrew the request."), {
      "data-kind": "quiet",
    }),
  );
}
