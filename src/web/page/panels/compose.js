// Writing a message.

import { act, form, select, submit } from "../actions.js";
import { h } from "../dom.js";
import { NO_PANEL, amend } from "../route.js";
import { call } from "../server.js";

/** @type {[marker: string, label: string][]} */
const PRIORITIES = [
  ["", "By the end of its turn"],
  ["[IMPORTANT] ", "Important: at once"],
  ["[STATUS] ", "Status: in a digest"],
  ["[FYI] ", "FYI: only in the log"],
];

/**
 * @param {Api<"PeerView">[]} peers
 * @param {{to?: string, reply?: string, isPanel?: boolean}} options
 */
export function composer(peers, { to, reply, isPanel }) {
  const names = new Set([...peers.map((it) => it.name), ...(to ? [to] : [])]);
  /** @param {(name: string) => string} field */
  const send = async (field) => {
    const request = { text: field("priority") + field("text"), to: field("to") ? [field("to")] : [], reply_to: reply };
    const outlook = (/** @type {Api<"Sent">} */ sent) =>
      sent.deliveries.map((it) => ` ${it.peer}: ${it.note}.`).join("");
    const outcome = await act("say", request, (sent) => `Sent.${outlook(sent)}`);
    if (isPanel) amend(NO_PANEL);
    return outcome;
  };
  return form(
    {},
    send,
    h("textarea", {
      name: "text",
      rows: isPanel ? 6 : 2,
      required: true,
      autofocus: isPanel,
      placeholder: "Write a message",
      "aria-label": "Message",
    }),
    h(
      "div.line",
      null,
      select(
        { name: "to", "aria-label": "To" },
        [
          ["", "To everyone attached"],
          ...[...names].map((name) => /** @type {[string, string]} */ ([name, `To ${name}`])),
        ],
        to,
      ),
      select({ name: "priority", "aria-label": "When it arrives" }, PRIORITIES),
      submit("Send"),
    ),
  );
}

/** @param {Params} params */
export async function compose({ to, reply }) {
  const { peers } = await call("status", {});
  return { title: reply ? `Reply to ${to}` : "New message", body: composer(peers, { to, reply, isPanel: true }) };
}
