// Memory: what later work should know, and the lessons that could become rules.

import { act, button, form, select, submit } from "../actions.js";
import { h } from "../dom.js";
import { ago, count, label } from "../format.js";
import { badge, empty, heading, paging, path, peer, section, state, taskLink } from "../parts.js";
import { amend } from "../route.js";
import { call } from "../server.js";
import { searchBox } from "./board.js";

/** @type {Record<Api<"MemoryKind">, [label: string, tone: import("../parts.js").Tone]>} */
const KINDS = {
  decision: ["Decision", "busy"],
  finding: ["Finding", "plain"],
  contract: ["Contract", "review"],
  fail: ["Failed approach", "bad"],
  lesson: ["Lesson", "warn"],
};
const NAMES = /** @type {Api<"MemoryKind">[]} */ (Object.keys(KINDS));
/** @type {[string, string][]} */
const OPTIONS = NAMES.map((kind) => [kind, KINDS[kind][0]]);

/** @param {string | undefined} word */
const kindOf = (word) => NAMES.find((kind) => kind === word);

/** @param {Params} params */
export async function memory(params) {
  const { limit, more } = paging(params, 50);
  const [{ memories }, { lessons }] = await Promise.all([
    call("memory/search", { words: params.words ?? "", kind: kindOf(params.kind), limit }),
    call("memory/review", {}),
  ]);
  /** @param {Event & {target: HTMLSelectElement}} event */
  const onchange = ({ target }) => amend({ kind: target.value });
  const isSearch = Boolean(params.words ?? params.kind);
  const nothing = isSearch
    ? empty("memory", "No memory matches", "Try fewer words, or another kind.")
    : empty(
        "memory",
        "Nothing is remembered yet",
        "Record a decision or a dead end here. Agents are shown it when they come to work on its paths.",
      );
  return [
    heading(
      "Memory",
      searchBox(params, "Search memory"),
      select({ key: "kind", "aria-label": "Show only", onchange }, [["", "Any kind"], ...OPTIONS], params.kind),
    ),
    h("div.box", null, recorder()),
    lessons.length > 0 && !isSearch && section("Lessons", null, h("ul.rows", null, lessons.map(lesson))),
    section(
      "Memories",
      null,
      memories.length === 0 ? nothing : h("ul.thread", null, memories.map(card)),
      memories.length === limit && more(),
    ),
  ];
}

function recorder() {
  return form(
    {},
    (field) => {
      const request = { text: field("text"), kind: kindOf(field("kind")), paths: field("path") ? [field("path")] : [] };
      return act("remember", request, ({ id }) => `Recorded memory ${id}.`);
    },
    h("textarea", {
      name: "text",
      rows: 2,
      required: true,
      placeholder: "What should later work know?",
      "aria-label": "What to remember",
    }),
    h(
      "div.line",
      null,
      select({ name: "kind", "aria-label": "Kind" }, OPTIONS),
      h("input", { name: "path", placeholder: "Path or glob (optional)", "aria-label": "Path" }),
      submit("Remember"),
    ),
  );
}

/** @param {Api<"MemoryView">} memory */
function card({ id, kind, text, by, at, task, paths }) {
  const forget = button("Forget", () => act("memory/forget", { id }, `Forgot memory ${id}.`), { "data-kind": "quiet" });
  return h(
    "li",
    { key: id, "data-item": true, tabindex: -1 },
    h("header", null, badge(...KINDS[kind]), peer(by), task && taskLink(task), ago(at), forget),
    h("p.text", null, text),
    h("footer", null, paths.map(path)),
  );
}

/** @param {Api<"LessonView">} lesson */
function lesson({ class: name, standing, count: seen, text, rule }) {
  const promote = () => act("memory/promote", { lesson: name }, "Every new session will be told this rule.");
  return h(
    "li",
    { key: name },
    rule ? badge("Rule", "good") : state(standing),
    h("span.grow", null, rule ?? text),
    h("span.muted", null, rule && `${label(standing)} · `, `seen ${count(seen, "time")}`),
    rule
      ? button("Drop the rule", () => act("memory/demote", { lesson: name }, "Dropped the rule."))
      : seen > 1 && button("Make it a rule", promote),
  );
}
