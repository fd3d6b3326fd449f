// Projects: every hub that the person has set up, for `ahub ui --all`.

import { button } from "../actions.js";
import { h } from "../dom.js";
import { label, prose } from "../format.js";
import { badge, empty, heading, link, path, peer } from "../parts.js";
import { href } from "../route.js";
import { projects, switchHub } from "../server.js";

export async function allProjects() {
  const listed = (await projects({ full: true })).projects;
  const nothing = empty("projects", "No projects yet", "`ahub up` in a repository puts it on this list.");
  return [heading("Projects"), listed.length === 0 ? nothing : h("ul.cards", null, listed.map(card))];
}

/** @param {Project} project */
function card({ name, path: place, state, peers = [], problems, error }) {
  const attached = peers.filter((it) => it.state !== "offline");
  const toggle =
    state === "running"
      ? button("Stop", () => switchHub(name, "stop").then(() => `Stopped ${name}'s daemon and headless peers.`), {
          key: "switch",
        })
      : button("Start", () => switchHub(name, "start").then(() => `Started ${name}.`), { key: "switch" });
  const summary =
    state === "missing"
      ? h(
          "p.muted",
          null,
          prose(`It has been moved or deleted. \`ahub projects remove ${name}\` takes it off the list.`),
        )
      : attached.map((it) => h("p", { key: it.name }, peer(it.name), h("span.muted", null, ` ${it.state}`)));
  const tone = /** @type {const} */ ({ running: "good", stopped: "plain", missing: "bad" })[state];
  return h(
    "li.card",
    { key: name, "aria-label": name, "data-item": true, tabindex: -1 },
    h(
      "header",
      null,
      h("strong", null, name),
      Boolean(problems) && badge(`${problems} for you`, "warn"),
      badge(label(state), tone),
    ),
    h(
      "div.work",
      null,
      path(place),
      error && h("p.notice", null, error),
      summary,
      state !== "missing" && attached.length === 0 && h("p.muted", null, "No agent is attached"),
    ),
    state !== "missing" &&
      h("footer", null, h("span"), toggle, link("Open", href({ project: name }, "now"), { "data-kind": "primary" })),
  );
}
