// Report: what a period's work came to. What was not measured is shown as unknown, never as zero.

import { h } from "../dom.js";
import { clock, compact, count, day, number, span } from "../format.js";
import { empty, heading, hue, paging, peer, section, tabs, taskLink } from "../parts.js";
import { call } from "../server.js";

const UNKNOWN = h("span.unknown", { title: "Not measured" }, "unknown");

/** @type {[name: string, figure: (of: Api<"Figures">) => Child][]} */
const FIGURES = [
  ["Turns", (it) => number(it.turns)],
  [
    "Tokens",
    ({ tokens, turns, turns_with_tokens }) =>
      tokens
        ? [
            compact(tokens.input + tokens.output),
            turns_with_tokens < turns && h("span.unknown", { title: "Some turns did not report theirs" }, " + ?"),
          ]
        : UNKNOWN,
  ],
  ["Messages", (it) => (it.messages === null ? UNKNOWN : number(it.messages))],
  ["Conflicts", (it) => number(it.conflicts)],
  ["Undone", (it) => number(it.undos)],
  ["Approved", (it) => number(it.approved)],
  ["Checks passed", (it) => rate(it.checks)],
  ["First pass", (it) => rate(it.first_pass)],
  ["Time to approval", (it) => (it.seconds_to_approval === null ? UNKNOWN : span(it.seconds_to_approval))],
];

/** @param {Api<"Rate"> | null} it */
function rate(it) {
  return it ? h("span", { title: `${it.passed} of ${it.of}` }, `${Math.round((100 * it.passed) / it.of)}%`) : UNKNOWN;
}

/**
 * Whole hours or days in the person's time zone, up to the present one.
 * @param {string | undefined} period
 */
function startsOf(period) {
  const now = new Date();
  const [year, month, date] = [now.getFullYear(), now.getMonth(), now.getDate()];
  if (period === "today")
    return Array.from({ length: now.getHours() + 1 }, (_, hour) => new Date(year, month, date, hour));
  const length = period === "30d" ? 30 : 7;
  return Array.from({ length }, (_, index) => new Date(year, month, date - length + 1 + index));
}

/** @param {Params} params */
export async function report(params) {
  const { limit, more } = paging(params, 20);
  const starts = startsOf(params.period).map((start) => start.toISOString());
  const by = params.by === "task" ? "task" : "peer";
  const [view, { periods }] = await Promise.all([
    call("report", { since: starts[0], by, limit }),
    call("report/trend", { starts }),
  ]);
  const title = heading(
    "Report",
    tabs("period", params.period, [
      ["today", "Today"],
      [undefined, "7 days"],
      ["30d", "30 days"],
    ]),
  );
  if (view.total.turns === 0 && view.total.approved === 0 && !view.total.messages) {
    return [
      title,
      empty(
        "report",
        "Nothing happened in this period",
        "Turns, conflicts and reviews are added up here as your agents work.",
      ),
    ];
  }
  const labels = starts.map(params.period === "today" ? clock : day);
  /** @type {(name: string, key: keyof Api<"Period">, noun: string, tone: string) => Tag} */
  const chart = (name, key, noun, tone) =>
    section(
      name,
      null,
      bars(
        periods.map((it) => it?.[key]),
        labels,
        noun,
        tone,
      ),
    );
  return [
    title,
    view.known_from &&
      h(
        "p.notice",
        null,
        `The log has been compacted, so nothing is known before ${day(view.known_from)}, ${clock(view.known_from)}.`,
      ),
    h(
      "dl.tiles",
      null,
      FIGURES.map(([name, figure]) => h("div", null, h("dt", null, name), h("dd", null, figure(view.total)))),
    ),
    h(
      "div.charts",
      null,
      chart("Turns", "turns", "turn", "busy"),
      chart("Tasks approved", "approved", "task", "good"),
      chart("Conflicts", "conflicts", "conflict", "bad"),
    ),
    section(
      "Breakdown",
      tabs("by", params.by, [
        [undefined, "By peer"],
        ["task", "By task"],
      ]),
      table(view),
      view.more_rows > 0 && more(`${number(view.more_rows)} more`),
    ),
  ];
}

/**
 * @param {(number | undefined)[]} values
 * @param {string[]} labels
 * @param {string} noun
 * @param {string} tone
 */
function bars(values, labels, noun, tone) {
  const most = Math.max(1, ...values.map((value) => value ?? 0));
  const columns = values.map((value, index) => {
    const words = `${labels[index]}: ${value === undefined ? "unknown" : count(value, noun)}`;
    const isLabelled = value === undefined || (value > 0 && (values.length <= 12 || index === values.indexOf(most)));
    return h(
      "li",
      { title: words, "aria-label": words, style: { "--share": (value ?? 0) / most } },
      isLabelled && (value === undefined ? "?" : compact(value)),
    );
  });
  return h(
    "figure.bars",
    { "data-tone": tone },
    values.every((value) => value === 0) ? h("p", null, "None in this period") : h("ol", null, columns),
    h("figcaption", null, h("span", null, labels[0]), h("span", null, labels.at(-1))),
  );
}

/** @param {Api<"ReportView">} view */
function table({ rows, by }) {
  const most = Math.max(1, ...rows.map((row) => row.turns));
  /** @param {Api<"Row">} row */
  const draw = (row) => {
    const share = h("span.meter", {
      style: {
        "--share": row.turns / most,
        "--tone": by === "peer" ? `oklch(0.66 0.14 ${hue(row.name)})` : "var(--busy)",
      },
    });
    const cells = FIGURES.map(([, figure], index) => h("td", null, index === 0 && share, figure(row)));
    return h(
      "tr",
      { key: row.name },
      h("th", { scope: "row" }, by === "peer" ? peer(row.name) : [taskLink(row.name), " ", row.title]),
      cells,
    );
  };
  const names = [by === "peer" ? "Peer" : "Task", ...FIGURES.map(([name]) => name)];
  const head = h(
    "thead",
    null,
    h(
      "tr",
      null,
      names.map((name) => h("th", { scope: "col" }, name)),
    ),
  );
  return h("div.figures", { tabindex: 0 }, h("table", null, head, h("tbody", null, rows.map(draw))));
}
