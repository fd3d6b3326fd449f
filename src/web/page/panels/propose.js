// Proposing a task.

import { act, form, labelled, select, submit } from "../actions.js";
import { h } from "../dom.js";
import { label } from "../format.js";
import { NO_PANEL, amend } from "../route.js";
import { call } from "../server.js";

/** @type {Api<"Class">[]} */
const CLASSES = ["implement", "plan", "test", "review", "bulk_edit", "summarize", "triage"];
/** @type {[string, string][]} */
export const PRIORITIES = [
  ["0", "P0, the most pressing"],
  ["1", "P1"],
  ["2", "P2"],
  ["3", "P3"],
  ["4", "P4"],
];

/**
 * @param {string} text
 * @param {RegExp} separator
 */
export function items(text, separator) {
  return text
    .split(separator)
    .map((item) => item.trim())
    .filter(Boolean);
}

export async function propose() {
  const { peers } = await call("status", {});
  /** @param {(name: string) => string} field */
  const send = async (field) => {
    const request = {
      title: field("title"),
      detail: field("detail"),
      class: CLASSES.find((it) => it === field("class")),
      owner: field("owner") || undefined,
      priority: Number(field("priority")),
      paths: items(field("paths"), /\n/),
      after: items(field("after"), /[\s,]+/),
      urgent: field("urgent") !== "",
      backlog: field("backlog") !== "",
    };
    const outcome = await act("task/propose", request, ({ id }) => `Proposed task ${id}.`);
    amend(NO_PANEL);
    return outcome;
  };
  /** @type {(name: string, text: string) => Tag} */
  const option = (name, text) => h("label.option", null, h("input", { type: "checkbox", name }), text);
  const body = form(
    {},
    send,
    labelled(
      "Title",
      h("input", { name: "title", required: true, autofocus: true, autocomplete: "off", placeholder: "One outcome" }),
    ),
    labelled("Detail", h("textarea", { name: "detail", rows: 5 })),
    h(
      "div.grid",
      null,
      labelled("Owner", select({ name: "owner" }, [["", "Whoever is free"], ...peers.map((it) => it.name)])),
      labelled(
        "Class",
        select(
          { name: "class" },
          CLASSES.map((it) => [it, label(it)]),
        ),
      ),
      labelled("Priority", select({ name: "priority" }, PRIORITIES, "2")),
      labelled("After", h("input", { name: "after", autocomplete: "off", placeholder: "Task ids, such as 3, 7" })),
    ),
    labelled(
      "Paths",
      h("textarea", { name: "paths", rows: 2, placeholder: "Files, directories or globs, one on each line" }),
    ),
    h("div.line", null, option("urgent", "Urgent"), option("backlog", "Keep it in the backlog"), submit("Propose")),
  );
  return { title: "Propose a task", body };
}
