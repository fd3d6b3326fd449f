// Timeline: a lane of turns for each peer, with conflicts drawn between them.

import { h } from "../dom.js";
import { ago, clock, count, day } from "../format.js";
import {
  badge,
  empty,
  heading,
  hue,
  joined,
  paging,
  path,
  peer,
  section,
  state,
  taskLink,
  turnLink,
} from "../parts.js";
import { panelHref } from "../route.js";
import { call } from "../server.js";

/** In pixels. */
const [LANE, BAR, AXIS, MARGIN, LEAST_TURN, TICK_GAP] = [56, 28, 30, 20, 44, 130];
const FILES_IN_A_ROW = 3;

/** @typedef {Api<"TurnView">} Turn */
/** @typedef {{turn: string | null, with: string | null, peers: [string, string], path: string, isMerge: boolean}} Clash */

/** @param {Params} params */
export async function timeline(params) {
  const { limit, more } = paging(params, 60);
  const [view, merges] = await Promise.all([
    call("timeline", { limit }),
    call("conflicts", {}).catch(() => ({ conflicts: [] })),
  ]);
  const { turns } = view;
  if (turns.length === 0) {
    const advice =
      "A turn is an agent's work from prompt to stop. Each will appear here, with its diff and a way to undo it.";
    return [heading("Timeline"), empty("timeline", "No turns yet", advice)];
  }
  const clashes = [
    ...view.collisions.map((it) => collision(it, turns)),
    ...merges.conflicts.map((it) => merge(it, turns)),
  ];
  return [
    heading("Timeline", h("span.muted", null, `The latest ${count(turns.length, "turn")}, with pauses shortened`)),
    chart(turns, clashes),
    clashes.length > 0 && section("Conflicts", null, h("ul.rows", null, clashes.map(describe))),
    section("Turns", null, h("ol.rows", null, turns.map(row)), view.more && more("Show earlier turns")),
  ];
}

/**
 * @param {Api<"Collision">} it
 * @param {Turn[]} turns
 * @returns {Clash}
 */
export function collision(it, turns) {
  return { ...it, peers: [turns.find(({ id }) => id === it.turn)?.peer ?? "", it.peer], isMerge: false };
}

/**
 * Two work trees that would not merge, as the latest turn in each to change the file.
 * @param {Api<"Conflict">} conflict
 * @param {Turn[]} turns
 * @returns {Clash}
 */
function merge(conflict, turns) {
  const [one, other] = conflict.sides.map((side) => {
    const turn = turns.find((it) => it.worktree === side.worktree && it.files.some((file) => file.path === side.path));
    return { id: turn?.id ?? null, peer: turn?.peer ?? side.peers[0] ?? side.branch ?? side.worktree };
  });
  return {
    turn: one?.id ?? null,
    with: other?.id ?? null,
    peers: [one?.peer ?? "", other?.peer ?? ""],
    path: conflict.path,
    isMerge: true,
  };
}

/**
 * Keeps the order of all starts and ends, and so shows what overlapped. Distances grow only with the logarithm of time,
 * so that a night's pause and a one-second turn both fit.
 * @param {Turn[]} turns
 */
function layOut(turns) {
  const spans = new Map(turns.toReversed().map((turn) => [turn.id, { turn, left: 0, right: 0 }]));
  const moments = [...spans.values()].flatMap((span) => {
    const start = Date.parse(span.turn.started);
    const open = span.turn.state === "running" ? Date.now() : start;
    return [
      { span, isEnd: false, time: start },
      { span, isEnd: true, time: Math.max(start, span.turn.ended ? Date.parse(span.turn.ended) : open) },
    ];
  });
  moments.sort((a, b) => a.time - b.time);
  /** @type {{x: number, time: number}[]} */
  const ticks = [];
  let [x, before] = [MARGIN, moments[0]?.time ?? 0];
  for (const { span, isEnd, time } of moments) {
    x += 3 + 5 * Math.log2(1 + (time - before) / 5000);
    before = time;
    if (isEnd) span.right = x = Math.max(x, span.left + LEAST_TURN);
    else span.left = x;
    if (!isEnd && x - (ticks.at(-1)?.x ?? -Infinity) >= TICK_GAP) ticks.push({ x, time });
  }
  return { spans, ticks, width: x + 3 * MARGIN };
}

/**
 * @param {Turn[]} turns
 * @param {Clash[]} clashes
 */
function chart(turns, clashes) {
  const { spans, ticks, width } = layOut(turns);
  const lanes = [...new Set([...turns.map((turn) => turn.peer), ...clashes.flatMap((it) => it.peers)])].sort();
  const height = AXIS + lanes.length * LANE;
  const across = (/** @type {number} */ x) => `${(100 * x) / width}%`;
  const middle = (/** @type {string} */ name) => AXIS + (lanes.indexOf(name) + 0.5) * LANE;
  const inConflict = new Set(clashes.flatMap((it) => [it.turn, it.with]));

  /** @param {Clash} clash */
  const curve = (clash) => {
    const [one, other] = [clash.turn, clash.with].map((id) => spans.get(id ?? ""));
    const [from, to] = [one ?? other, other ?? one].map((span) => span && (span.left + span.right) / 2);
    const [start, end] = [middle(clash.peers[0]), middle(clash.peers[1])];
    const edge = (Math.sign(end - start) * BAR) / 2;
    const [top, bottom] = [start + edge, end - edge];
    const bend = (top + bottom) / 2;
    return (
      from !== undefined &&
      h("path", { d: `M${from} ${top}C${from} ${bend} ${to} ${bend} ${to} ${bottom}`, "data-merge": clash.isMerge })
    );
  };
  /** @param {{turn: Turn, left: number, right: number}} span */
  const bar = ({ turn, left, right }) => {
    const words = `Turn ${turn.id} by ${turn.peer}: ${count(turn.files.length, "file")}, ${turn.state}`;
    const style = {
      left: across(left),
      width: across(right - left),
      top: `${middle(turn.peer)}px`,
      "--hue": hue(turn.peer),
      "--chroma": turn.peer === "user" ? 0 : 0.14,
    };
    const looks = {
      "data-state": turn.state,
      "data-conflict": inConflict.has(turn.id),
      "data-idle": turn.files.length === 0,
      "data-undone": isUndone(turn),
    };
    return h(
      "a.turn",
      { key: turn.id, href: panelHref({ turn: turn.id }), title: words, "aria-label": words, style, ...looks },
      turn.undoes.length > 0 && "↩ ",
      turn.id,
    );
  };
  /** @type {(tick: {x: number, time: number}, index: number) => Tag} */
  const tick = ({ x, time }, index) => {
    const isNewDay = day(time) !== day(ticks[index - 1]?.time ?? Date.now());
    return h("span.tick", { style: { left: across(x) } }, isNewDay && `${day(time)}, `, clock(time));
  };
  return h(
    "div.lanes",
    { style: { "--lane": `${LANE}px`, "--bar": `${BAR}px`, "--axis": `${AXIS}px` } },
    h(
      "div.names",
      null,
      lanes.map((name) => h("div", { key: name }, peer(name))),
    ),
    h(
      "div.track",
      null,
      h(
        "div.canvas",
        { style: { "min-width": `${width}px`, height: `${height}px` } },
        ticks.map(tick),
        [...spans.values()].map(bar),
        // Drawn last, since a line that went behind a turn would seem to end there.
        h(
          "svg.clashes",
          { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
          clashes.map(curve),
        ),
      ),
    ),
  );
}

/** @param {Turn} turn */
const isUndone = (turn) => turn.files.length > 0 && turn.files.every((file) => file.undone);

/** @param {Clash} clash */
export function describe(clash) {
  const side = (/** @type {string} */ name, /** @type {string | null} */ id) => [
    peer(name),
    id && [" in ", turnLink(id)],
  ];
  const [one, other] = [side(clash.peers[0], clash.turn), side(clash.peers[1], clash.with)];
  const text = clash.isMerge
    ? [one, " and ", other, " would not merge in "]
    : [one, " met the work of ", other, " in "];
  return h(
    "li",
    null,
    badge(clash.isMerge ? "Between work trees" : "Same file", "bad"),
    h("span.grow", null, text, path(clash.path)),
  );
}

/** @param {Turn} turn */
function row(turn) {
  const others = turn.files.length - FILES_IN_A_ROW;
  const files = joined(
    turn.files.slice(0, FILES_IN_A_ROW).map((file) => path(file.path)),
    " ",
  );
  return h(
    "li",
    { key: turn.id },
    h("a.ref", { href: panelHref({ turn: turn.id }), "data-item": true }, `Turn ${turn.id}`),
    peer(turn.peer),
    h(
      "span.grow",
      null,
      turn.files.length === 0 ? h("span.muted", null, turn.private_files > 0 ? "Private files" : "No changes") : files,
      others > 0 && ` and ${others} more`,
    ),
    turn.undoes.length > 0 && badge(`Undoes ${turn.undoes.join(", ")}`),
    isUndone(turn) && badge("Undone"),
    turn.state !== "completed" && state(turn.state),
    turn.task && taskLink(turn.task),
    ago(turn.started),
  );
}
