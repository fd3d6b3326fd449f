// Catch up: what has happened since the person last said that they had seen it. Looking moves nothing.

import { act, button } from "../actions.js";
import { h } from "../dom.js";
import { count, day, prose } from "../format.js";
import { empty, events, flags, heading, link, peer, section, state } from "../parts.js";
import { href, panelHref } from "../route.js";
import { call } from "../server.js";

export async function catchUp() {
  const brief = await call("brief", {});
  const days = Map.groupBy(brief.events, (entry) => day(entry.at));
  // The delivery names exactly the events that are on the screen, so nothing unseen is marked.
  const markShown = () =>
    act("brief/ack", { delivery: brief.delivery }, `Marked ${count(brief.events.length, "event")} as reviewed.`);
  const markAll = () => act("brief/ack", { delivery: "all" }, "Marked everything as reviewed.");
  /** @param {Api<"Unfinished">} task */
  const unfinished = (task) =>
    h(
      "a.task",
      { key: task.id, href: panelHref({ task: task.id }), "data-item": true },
      h("span.title", null, task.title),
      task.next && h("span.note", null, `Next: ${task.next}`),
      h("span.flags", null, state(task.state), flags(task)),
      h("span.by", null, h("span.id", null, `#${task.id}`), task.owner && peer(task.owner)),
    );
  const news = [
    brief.gap &&
      h(
        "p.notice",
        null,
        prose(`${count(brief.gap, "earlier event")} are no longer in the log, which has been compacted.`),
      ),
    brief.events.length === 0 &&
      empty("check", "You are caught up", "Whatever happens from now on will wait here until you mark it as reviewed."),
    [...days].map(([date, entries]) => section(date, null, events(entries))),
    brief.more && h("p.muted", null, "There is more. Mark these as reviewed to read on."),
  ];
  return [
    heading(
      "Catch up",
      brief.more && button("Skip to the present", markAll),
      brief.events.length > 0 && button("Mark reviewed", markShown, { "data-kind": "primary" }),
    ),
    h(
      "div.split",
      null,
      h("div.stack", null, news),
      brief.tasks.length > 0 &&
        section(
          "Still open",
          null,
          h(
            "div.stack",
            null,
            brief.tasks.map(unfinished),
            brief.more_tasks && link("See the board", href({}, "board"), { "data-kind": "quiet" }),
          ),
        ),
    ),
  ];
}
