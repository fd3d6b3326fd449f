// The dependency graph. A task stands to the right of all that it comes after.

import { h } from "../dom.js";
import { label, number } from "../format.js";
import { empty, paging, peer, toneOf } from "../parts.js";
import { panelHref } from "../route.js";
import { call } from "../server.js";

/** In pixels. */
const [WIDTH, HEIGHT, GAP_X, GAP_Y, MARGIN] = [224, 76, 64, 16, 20];

/** @typedef {{task: Api<"TaskLine">, before: Box[], after: Box[], column: number, row: number}} Box */

/**
 * @param {RequestOf<"board/graph">} filter
 * @param {Params} params
 */
export async function graph(filter, params) {
  const { limit, more } = paging(params, 80);
  const view = await call("board/graph", { ...filter, limit });
  if (view.tasks.length === 0) {
    const advice = "Fill in “After” when you propose a task, and it waits until the others are approved.";
    return empty(
      "board",
      filter.words || filter.owner ? "No match waits for another task" : "No task waits for another",
      advice,
    );
  }
  const boxes = layOut(view.tasks);
  const left = (/** @type {Box} */ box) => MARGIN + box.column * (WIDTH + GAP_X);
  const top = (/** @type {Box} */ box) => MARGIN + box.row * (HEIGHT + GAP_Y);
  const width = boxes.reduce((most, box) => Math.max(most, left(box)), 0) + WIDTH + MARGIN;
  const height = boxes.reduce((most, box) => Math.max(most, top(box)), 0) + HEIGHT + MARGIN;

  /** @type {(from: Box, to: Box) => Tag} */
  const edge = (from, to) => {
    const [x1, y1, x2, y2] = [left(from) + WIDTH, top(from) + HEIGHT / 2, left(to) - 2, top(to) + HEIGHT / 2];
    const d = `M${x1} ${y1}C${x1 + GAP_X / 2} ${y1} ${x2 - GAP_X / 2} ${y2} ${x2} ${y2}m-6 -4l6 4l-6 4`;
    return h("path", { d, "data-met": !to.task.waiting_for.includes(from.task.id) });
  };
  /** @param {Box} box */
  const node = (box) => {
    const { id, title, state, owner, after } = box.task;
    const style = { left: `${left(box)}px`, top: `${top(box)}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` };
    const hint = after.length > 0 ? `${title} (after #${after.join(", #")})` : title;
    return h(
      "a.task",
      { key: id, href: panelHref({ task: id }), title: hint, style, "data-tone": toneOf(state), "data-item": true },
      h("span.title", null, title),
      h("span.by", null, h("span.id", null, `#${id} · ${label(state)}`), owner && peer(owner)),
    );
  };
  const edges = boxes.flatMap((box) => box.before.map((before) => edge(before, box)));
  return [
    h(
      "div.graph",
      null,
      h(
        "div",
        { style: { width: `${width}px`, height: `${height}px` } },
        h("svg", { width, height, "aria-hidden": "true" }, edges),
        boxes.map(node),
      ),
    ),
    view.more > 0 && more(`${number(view.more)} more are waiting`),
  ];
}

/**
 * Tasks that are connected get a band of rows to themselves. Within it, each is as level with its prerequisites as it can be.
 * @param {Api<"TaskLine">[]} tasks
 */
function layOut(tasks) {
  /** @type {Map<string, Box>} */
  const boxes = new Map(tasks.map((task) => [task.id, { task, before: [], after: [], column: 0, row: 0 }]));
  for (const box of boxes.values()) {
    box.before = box.task.after.flatMap((id) => boxes.get(id) ?? []);
    box.before.forEach((before) => before.after.push(box));
  }
  // A set's iterator also visits what is added on the way, which makes these two loops breadth-first walks.
  const ordered = new Set([...boxes.values()].filter((box) => box.before.length === 0));
  for (const box of ordered) {
    for (const next of box.after) {
      next.column = Math.max(next.column, box.column + 1);
      if (next.before.every((before) => ordered.has(before))) ordered.add(next);
    }
  }
  const unplaced = new Set(boxes.values());
  let firstRow = 0;
  for (const seed of unplaced) {
    const group = new Set([seed]);
    for (const box of group) {
      unplaced.delete(box);
      [...box.before, ...box.after].forEach((neighbour) => group.add(neighbour));
    }
    firstRow = placeBand([...group], firstRow);
  }
  return [...boxes.values()];
}

/**
 * Returns the first row after the band.
 * @param {Box[]} group
 * @param {number} firstRow
 */
function placeBand(group, firstRow) {
  const level = (/** @type {Box} */ box) =>
    box.before.reduce((sum, before) => sum + before.row, 0) / (box.before.length || 1);
  let end = firstRow;
  for (const [, column] of [...Map.groupBy(group, (box) => box.column)].sort(([a], [b]) => a - b)) {
    let free = firstRow;
    for (const box of column.sort((a, b) => level(a) - level(b))) {
      box.row = Math.max(free, level(box));
      free = box.row + 1;
    }
    end = Math.max(end, free);
  }
  return end + 0.25;
}
