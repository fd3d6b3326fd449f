// One task: all that is known of it, its diff, and what the person can do about it.

import { act, button, form, labelled, select, submit } from "../actions.js";
import { diff } from "../diff.js";
import { h } from "../dom.js";
import { ago, label, prose } from "../format.js";
import { badge, facts, flags, joined, path, peer, section, state, taskLink, turnLink } from "../parts.js";
import { call } from "../server.js";
import { answerForm } from "../views/needs.js";
import { PRIORITIES, items } from "./propose.js";

/** @typedef {Api<"TaskView">} Task */

/**
 * @param {string} id
 * @param {Params} params
 */
export async function task(id, params) {
  const [it, { peers }] = await Promise.all([call("task/show", { id }), call("status", {})]);
  const isOpen = it.state !== "approved" && it.state !== "cancelled";
  const brief =
    !it.private && (it.turns.length > 0 || it.state === "in_review") ? await call("review/brief", { id }) : undefined;
  const body = [
    h("div.flags", null, state(it.state), badge(label(it.class)), isOpen && flags(it)),
    it.private &&
      h(
        "p.notice",
        null,
        prose(`This task is private, so its words stay out of the browser. \`ahub task show ${it.id}\` has them.`),
      ),
    it.detail && h("p.text", null, it.detail),
    overview(it),
    progress(it),
    brief?.guide && h("details.guide", null, h("summary", null, "REVIEW.md"), h("pre.output", null, brief.guide)),
    brief && changes(brief.changes, params),
    it.state === "in_review" && verdict(it),
    isOpen &&
      section(
        "Manage",
        null,
        manage(
          it,
          peers.map(({ name }) => name),
        ),
      ),
  ];
  return { title: [h("span.id", null, `#${it.id}`), " ", it.title], body };
}

/** @param {Task} it */
function overview(it) {
  return facts([
    ["Owner", it.owner && peer(it.owner)],
    ["Reviewer", it.reviewer && peer(it.reviewer)],
    ["Helpers", joined(it.helpers.map(peer))],
    ["Proposed", [peer(it.proposer), " ", ago(it.created)]],
    ["Branch", it.branch && path(it.branch)],
    ["Paths", joined(it.paths.map(path), " ")],
    ["After", joined(it.after.map(taskLink))],
    ["Part of", it.parent && taskLink(it.parent)],
    ["Parts", joined((it.children ?? []).map(taskLink))],
    ["Overlaps", joined(it.overlaps.map((overlap) => [taskLink(overlap.task), " of ", peer(overlap.owner)]))],
    ["Turns", joined(it.turns.map(turnLink))],
    ["Commits", joined((it.commits ?? []).map(({ commit, subject }) => [path(commit.slice(0, 8)), " ", subject]))],
    ["On hold", it.hold_reason],
    ["Cancelled", it.cancel_reason],
  ]);
}

/** @param {Task} it */
function progress({ id, owner, blockers, checkpoint, next, summary, evidence, check, review }) {
  /** @param {Api<"BlockerView">} it */
  const blocker = (it) =>
    h("div.stack", { key: it.number }, h("p.text", null, it.text), it.question && answerForm(id, owner ?? "its owner"));
  const proof = Object.entries(evidence ?? {});
  return [
    blockers.length > 0 && section("Blocked", null, blockers.map(blocker)),
    checkpoint &&
      !summary &&
      section(
        "Latest checkpoint",
        ago(checkpoint.at),
        h("p.text", null, checkpoint.text),
        next && h("p.muted", null, `Next: ${next}`),
      ),
    summary && section("Summary", null, h("p.text", null, summary), proof.length > 0 && facts(proof)),
    check &&
      section(
        "Check",
        state(check.state),
        check.reason && h("p.muted", null, check.reason),
        check.output && h("pre.output", { tabindex: 0 }, check.output),
      ),
    review &&
      section(
        "Last review",
        state(review.verdict),
        review.note && h("p.text", null, review.note),
        review.unmet &&
          h(
            "ul.unmet",
            null,
            review.unmet.map((it) => h("li", null, it)),
          ),
      ),
  ];
}

/**
 * @param {Api<"DiffView">} view
 * @param {Params} params
 */
function changes({ files, diff: patch, expired }, params) {
  return section(
    "Changes",
    null,
    expired.length > 0 &&
      h("p.notice", null, `The snapshots of turn ${expired.join(", ")} are gone, so this may not be everything.`),
    files.length === 0 && patch === ""
      ? h("p.muted", null, "No change to a file is recorded for this task.")
      : diff(files, patch, params),
  );
}

/** @param {Task} it */
function verdict({ id, owner }) {
  /** @param {(name: string) => string} field */
  const send = (field) => {
    const isApproved = field("verdict") === "approved";
    const review = { id, note: field("note"), unmet: isApproved ? [] : items(field("unmet"), /\n/) };
    return act(
      "review",
      { ...review, verdict: isApproved ? "approved" : "changes_requested" },
      isApproved ? `Approved task ${id}.` : `Sent task ${id} back to ${owner}.`,
    );
  };
  const controls = form(
    {},
    send,
    labelled("Note", h("textarea", { name: "note", rows: 2 })),
    labelled(
      "What it still lacks",
      h("textarea", { name: "unmet", rows: 1, placeholder: "One point on each line, if you send it back" }),
    ),
    h(
      "div.line",
      null,
      submit("Request changes", { name: "verdict", value: "changes_requested", "data-kind": undefined }),
      submit("Approve", { name: "verdict", value: "approved" }),
    ),
  );
  return section("Your review", null, controls);
}

/**
 * @param {Task} it
 * @param {string[]} names
 */
function manage({ id, state: standing, owner, priority }, names) {
  const row = { "data-layout": "row" };
  const plain = { "data-kind": undefined };
  /** @param {(name: string) => string} field */
  const assign = (field) => {
    const [name, toReview] = [field("peer"), field("role") === "reviewer"];
    return act(
      "task/assign",
      { id, peer: name, to_review: toReview },
      toReview ? `${name} will review task ${id}.` : `Offered task ${id} to ${name}.`,
    );
  };
  return [
    names.length > 0 &&
      form(
        { ...row, key: "assign" },
        assign,
        select({ name: "peer", "aria-label": "Peer" }, names),
        select({ name: "role", "aria-label": "Role" }, [
          ["owner", "as its owner"],
          ["reviewer", "as its reviewer"],
        ]),
        submit("Assign", plain),
        owner && button("Unassign", () => act("task/unassign", { id }, `Took task ${id} from ${owner}.`)),
      ),
    form(
      { ...row, key: "priority" },
      (field) =>
        act(
          "task/priority",
          { id, priority: Number(field("priority")) },
          `Task ${id} has priority P${field("priority")}.`,
        ),
      select({ name: "priority", "aria-label": "Priority" }, PRIORITIES, String(priority)),
      submit("Set priority", plain),
      standing === "backlog" &&
        button("Put on the board", () => act("backlog", { pull: [id] }, `Task ${id} is on the board.`)),
      standing === "proposed" &&
        button("Move to the backlog", () => act("backlog", { return: [id] }, `Task ${id} is in the backlog.`)),
    ),
    form(
      { ...row, key: "cancel" },
      (field) => act("task/cancel", { id, reason: field("reason") }, `Cancelled task ${id}.`),
      h("input", {
        name: "reason",
        required: true,
        autocomplete: "off",
        placeholder: "Why it is no longer wanted",
        "aria-label": "Reason to cancel",
      }),
      submit("Cancel task", { "data-kind": "danger" }),
    ),
  ];
}
