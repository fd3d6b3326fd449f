// Board: the tasks in columns, or as the graph of what waits for what.

import { select } from "../actions.js";
import { h } from "../dom.js";
import { label, number } from "../format.js";
import { badge, empty, flags, heading, link, paging, peer, tabs, toneOf } from "../parts.js";
import { amend, href, panelHref } from "../route.js";
import { call } from "../server.js";
import { graph } from "./graph.js";

/** These take up no room while they are empty. */
const OCCASIONAL = ["backlog", "changes_requested", "cancelled"];

/**
 * @param {Params} params
 * @param {string} placeholder
 */
export function searchBox(params, placeholder) {
  /** @param {Event & {target: HTMLInputElement}} event */
  const oninput = ({ target }) => amend({ words: target.value, limit: undefined });
  /** @param {Element} input */
  const mounted = (input) => params.focus && input instanceof HTMLElement && input.focus();
  return h("input", { type: "search", value: params.words, placeholder, "aria-label": placeholder, oninput, mounted });
}

/** @param {Params} params */
export async function board(params) {
  const filter = { words: params.words ?? "", owner: params.owner };
  const [{ peers }, content] = await Promise.all([
    call("status", {}),
    (params.as === "graph" ? graph : columns)(filter, params),
  ]);
  /** @param {Event & {target: HTMLSelectElement}} event */
  const onchange = ({ target }) => amend({ owner: target.value });
  return [
    heading(
      "Board",
      searchBox(params, "Search tasks"),
      select(
        { key: "owner", "aria-label": "Owner", onchange },
        [["", "Any owner"], ...peers.map((it) => it.name)],
        params.owner,
      ),
      tabs("as", params.as, [
        [undefined, "Columns"],
        ["graph", "Dependencies"],
      ]),
      link("Propose a task", panelHref({ open: "propose" }), { "data-kind": "primary" }),
    ),
    content,
  ];
}

/**
 * @param {RequestOf<"board/columns">} filter
 * @param {Params} params
 */
async function columns(filter, params) {
  const { limit, more } = paging(params, 25);
  const view = await call("board/columns", { ...filter, limit });
  if (view.columns.every((column) => column.count === 0)) {
    return filter.words || filter.owner
      ? empty(
          "board",
          "No task matches",
          "The search looks at ids, titles and paths.",
          link("Show all", href({}, "board")),
        )
      : empty(
          "board",
          "No tasks yet",
          "Propose one here, or bring some in with `ahub import github`. Agents add their own as they work.",
        );
  }
  /** @param {Api<"Column">} column */
  const draw = ({ state, count, tasks }) =>
    h(
      "section.column",
      { key: state, "aria-label": label(state) },
      h("h2", { "data-tone": toneOf(state) }, label(state), h("span.muted", null, number(count))),
      h("div.stack", null, tasks.map(card), count > tasks.length && more(`${number(count - tasks.length)} more`)),
    );
  return h("div.columns", null, view.columns.filter((it) => it.count > 0 || !OCCASIONAL.includes(it.state)).map(draw));
}

/** @param {Api<"TaskLine">} task */
function card(task) {
  const isOpen = task.state !== "approved" && task.state !== "cancelled";
  return h(
    "a.task",
    { key: task.id, href: panelHref({ task: task.id }), "data-item": true },
    h("span.title", null, task.title),
    isOpen && h("span.flags", null, flags(task), task.class !== "implement" && badge(label(task.class))),
    h("span.by", null, h("span.id", null, `#${task.id}`), task.owner && peer(task.owner)),
  );
}
