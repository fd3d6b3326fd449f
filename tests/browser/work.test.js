// What a person does with the dashboard, each checked against the hub itself.

import assert from "node:assert/strict";
import { test } from "node:test";
import { inWorld } from "./harness.js";
import { FILES, tell } from "./story.js";
import { eventually, go } from "./world.js";

/** @typedef {import("playwright-core").Page} Page */
/** @type {(page: Page, name: string) => import("playwright-core").Locator} */
const region = (page, name) => page.getByRole("region", { name, exact: true });
/** @type {(within: Page | import("playwright-core").Locator, name: string) => Promise<void>} */
const press = (within, name) => within.getByRole("button", { name, exact: true }).click();
/** @type {(page: Page, text: string) => Promise<void>} */
const told = (page, text) => page.getByRole("status").getByText(text).waitFor();

test(
  "a write shows up over the WebSocket, and leaves a draft and its focus alone",
  inWorld(async (world) => {
    const repo = world.repo();
    const page = await world.visit("about:blank");
    // Without its timer, only the socket can bring the page news.
    await page.addInitScript(() => Reflect.set(window, "setInterval", () => 0));
    await page.goto(repo.link());
    await page.getByText("Live", { exact: true }).waitFor();
    await go(page, "Messages");
    await page.getByText("No messages yet").waitFor();
    await page.getByLabel("Message", { exact: true }).fill("Half a ");

    repo.ahub("--as", "ada", "say", "@user", "The parser is ready");
    await page.getByText("The parser is ready").waitFor();
    await page.keyboard.type("thought");
    assert.equal(await page.getByLabel("Message", { exact: true }).inputValue(), "Half a thought");
  }),
);

test(
  "a task is proposed, assigned, sent back and approved with its diff",
  inWorld(async (world) => {
    const repo = world.repo();
    repo.ahub("roster", "add", "ada");
    const page = await repo.open("Board");
    const panel = page.getByRole("dialog");
    await page.getByRole("link", { name: "Propose a task" }).click();
    await panel.getByLabel("Title").fill("Shout the second line");
    await panel.getByLabel("Paths").fill("a.txt");
    await panel.getByLabel("After").fill("99");
    await press(panel, "Propose");
    await told(page, "99");
    await panel.getByLabel("After").fill("");
    await press(panel, "Propose");

    await region(page, "Proposed").getByText("Shout the second line").click();
    await press(panel, "Assign");
    await told(page, "Offered task 1 to ada");
    assert.deepEqual([repo.task("1").owner, repo.task("1").paths], ["ada", ["a.txt"]]);
    repo.ahub("--as", "ada", "task", "accept", "1");
    repo.turn("ada", "printf 'one\\nTWO\\nthree\\nfour\\nfive\\n' > a.txt");
    repo.ahub("--as", "ada", "task", "done", "1", "--summary", "It shouts");

    await panel.getByLabel("What it still lacks").fill("A test");
    assert.deepEqual(await panel.locator('[data-sign="-"] td').allTextContents(), ["2", "", "two"]);
    assert.deepEqual(await panel.locator('[data-sign="+"] td').allTextContents(), ["", "2", "TWO"]);
    await press(panel, "Request changes");
    await region(page, "Last review").getByText("A test").waitFor();
    assert.deepEqual(repo.task("1").review, { verdict: "changes_requested", unmet: ["A test"] });

    repo.ahub("--as", "ada", "task", "done", "1", "--summary", "Now with a test");
    await panel.getByText("Now with a test").waitFor();
    await press(panel, "Approve");
    await told(page, "Approved task 1");
    assert.equal(repo.task("1").state, "approved");
    await press(panel, "Close");
    await region(page, "Approved").getByText("Shout the second line").waitFor();
  }),
);

test(
  "an undo is previewed, keeps later work, and is refused where that is in the way",
  inWorld(async (world) => {
    const repo = world.repo();
    repo.turn("ada", "printf 'ONE\\ntwo\\nthree\\nfour\\nfive\\n' > a.txt");
    repo.turn("bob", "printf 'ONE\\ntwo\\nthree\\nfour\\nFIVE\\n' > a.txt");
    repo.turn("eve", "printf 'ONE\\ntwo\\nthree\\nfour\\nFIVE!\\n' > a.txt");
    const page = await repo.open("Timeline");
    const panel = page.getByRole("dialog");

    await page.getByRole("link", { name: "Turn 2 by bob" }).click();
    await panel.getByRole("link", { name: "Undo…" }).click();
    await panel.getByRole("alert").getByText("Later work is in the way").waitFor();
    assert.equal(await panel.getByRole("button", { name: "Undo" }).count(), 0);
    await press(panel, "Close");

    await page.getByRole("link", { name: "Turn 1 by ada" }).click();
    await panel.getByRole("link", { name: "Undo…" }).click();
    await panel.getByText("Later edits are kept").waitFor();
    assert.equal(repo.read("a.txt"), "ONE\ntwo\nthree\nfour\nFIVE!\n");
    await press(panel, "Undo 1 file");
    await panel.getByText("Undone", { exact: true }).waitFor();
    assert.equal(repo.read("a.txt"), "one\ntwo\nthree\nfour\nFIVE!\n");
  }),
);

test(
  "a message gets its receipt, and a peer is paused and resumed",
  inWorld(async (world) => {
    const repo = world.repo();
    repo.ahub("roster", "add", "ada");
    const page = await repo.open();
    const inbox = () => /** @type {Api<"Inbox">} */ (repo.json("--as", "ada", "inbox")).messages;
    await press(page, "Pause");
    await page.getByText("Paused", { exact: true }).waitFor();
    await page.getByRole("link", { name: "Message", exact: true }).click();
    await page.getByLabel("Message", { exact: true }).fill("Look at the parser");
    await page.keyboard.press("Control+Enter");
    await told(page, "its mail is held");
    assert.deepEqual(inbox(), []);

    await press(page, "Resume");
    await told(page, "Resumed ada");
    await go(page, "Messages");
    await page.getByText("ada: waiting").waitFor();
    assert.deepEqual(
      inbox().map(({ from, text }) => [from, text]),
      [["user", "Look at the parser"]],
    );
    await page.getByText("ada: received").waitFor();

    repo.ahub("--as", "ada", "say", "@user", "It is fine");
    await press(page, "Mark 1 as read");
    await page.getByText("you: dealt with").waitFor();
  }),
);

test(
  "a headless peer's requests are allowed and denied",
  inWorld(async (world) => {
    const repo = world.repo();
    repo.ahub("settings", "set", "approvals.timeout_s", "590");
    repo.startAsker("asker");
    const page = await repo.open();
    for (const [command, answer, heard] of /** @type {const} */ ([
      ["touch b.txt", "Allow", "allow_once"],
      ["touch c.txt", "Deny", "reject_once"],
    ])) {
      repo.ahub("say", "@asker", `run: ${command}`);
      await press(region(page, "Needs you").getByRole("listitem").filter({ hasText: command }), answer);
      await eventually("the agent has the answer", () =>
        repo.ahub("queue", "list", "--all", "--json").includes(`I was told ${heard}`),
      );
    }
  }),
);

test(
  "catching up moves only when it is marked, and only past what was shown",
  inWorld(async (world) => {
    const repo = world.repo();
    repo.run("sh", ["-ec", 'for n in $(seq 70); do ahub task propose "Number $n"; done']);
    const unseen = () => /** @type {Api<"BriefView">} */ (repo.json("brief")).events.map((entry) => entry.summary);
    const shown = unseen();
    const page = await repo.open("Catch up");
    await page.getByText("There is more").waitFor();
    assert.deepEqual(unseen(), shown);

    await press(page, "Mark reviewed");
    await page.getByText('proposed task 70 "Number 70"').waitFor();
    assert.equal(shown.length + unseen().length, 70);
    await press(page, "Mark reviewed");
    await page.getByText("You are caught up").waitFor();
  }),
);

test(
  "a working day shows on every view, and none overflows a narrow window",
  inWorld(async (world) => {
    const repo = world.repo("shop", FILES);
    tell(repo);
    const page = await repo.open(undefined, { viewport: { width: 360, height: 740 }, colorScheme: "dark" });
    /** @type {(view: string, ...texts: string[]) => Promise<void>} */
    const shows = async (view, ...texts) => {
      await go(page, view);
      for (const text of texts) await page.getByRole("main").getByText(text).first().waitFor();
      const widths = await page.locator("html, main").evaluateAll((all) => all.map((it) => it.scrollWidth));
      assert.deepEqual(widths, [360, 360], view);
    };

    await shows("Now", "has finished", "cursor or an offset", "77% · resets in", "Writing the test", "met the work of");
    await page.getByLabel("Your answer").fill("A cursor");
    await press(page, "Answer");
    await told(page, "Answered claude-2");
    assert.deepEqual(repo.task("3").blockers, []);

    await shows("Timeline", "codex in turn 5 met the work of claude in turn 4 in src/cart.js");
    assert.equal(await page.locator(".clashes path").count(), 1);
    await shows("Messages", "I changed isEmpty", "claude: waiting");
    await shows("Catch up", "Next: Test a second decline");

    await shows("Report", "Tasks approved");
    assert.deepEqual((await page.locator(".tiles dd").allTextContents()).slice(0, 2), ["6", "unknown"]);

    await shows("Memory", "charges twice");
    await press(page, "Make it a rule");
    await page.getByRole("button", { name: "Drop the rule" }).waitFor();
    await page.getByLabel("What to remember").fill("The gateway times out after ten seconds");
    await press(page, "Remember");
    await page.getByRole("searchbox").fill("seconds");
    await page.getByText("charges twice").waitFor({ state: "detached" });
    await press(page.getByRole("listitem").filter({ hasText: "ten seconds" }), "Forget");
    await page.getByText("No memory matches").waitFor();

    await shows("Board", "Move sessions out of the database");
    await page.getByRole("link", { name: "Dependencies" }).click();
    await page.locator(".graph").waitFor();
    const lefts = await page
      .locator(".graph a")
      .evaluateAll((all) => all.map((it) => /** @type {HTMLElement} */ (it).offsetLeft));
    assert.deepEqual(
      lefts.map((left) => [...new Set(lefts)].indexOf(left)),
      [0, 0, 1, 1, 2],
    );
    assert.equal(await page.locator(".graph path").count(), 5);
  }),
);

test(
  "overlapping claims and work trees that would not merge are shown",
  inWorld(async (world) => {
    const repo = world.repo();
    for (const name of ["ada", "bob"]) {
      repo.ahub("--as", name, "task", "propose", `Work of ${name}`, "--owner", "me", "--path", "a.txt");
      repo.ahub("worktree", "add", name);
      repo.ahub(
        "--project",
        `.worktrees/${name}`,
        "run",
        "--as",
        name,
        "--",
        "sh",
        "-c",
        `echo ${name} > ${repo.dir}/.worktrees/${name}/a.txt`,
      );
    }
    const page = await repo.open();
    await region(page, "Needs you").getByText("would not merge in a.txt").waitFor();
    await region(page, "Overlapping work").getByText("claim the same ground").waitFor();
    await go(page, "Timeline");
    await page.locator(".clashes path[data-merge]").waitFor({ state: "attached" });
    await go(page, "Messages");
    await press(region(page, "Requests"), "Propose");
    await region(page, "Requests").getByText("Proposed: split").waitFor();
  }),
);

test(
  "an empty hub says what to do on every view, and all of it works by keyboard",
  inWorld(async (world) => {
    const repo = world.repo();
    const page = await repo.open();
    const advice = [
      "No agents yet",
      "No turns yet",
      "No tasks yet",
      "No messages yet",
      "You are caught up",
      "Nothing is remembered yet",
      "Nothing happened in this period",
    ];
    for (const [index, text] of advice.entries()) {
      await page.keyboard.press(String(index + 1));
      await page.getByText(text).waitFor();
    }

    await page.keyboard.press("n");
    await page.getByLabel("Title").waitFor();
    await page.keyboard.type("No mouse needed\n");
    await page.getByRole("dialog").waitFor({ state: "hidden" });
    repo.ahub("task", "propose", "Something else");
    await page.keyboard.press("/");
    await page.getByText("Something else").waitFor();
    await page.keyboard.type("mouse");
    await page.getByText("Something else").waitFor({ state: "detached" });
    for (const key of ["Escape", "j", "Enter"]) await page.keyboard.press(key);
    await page.getByRole("dialog", { name: "#1 No mouse needed" }).waitFor();
    await page.keyboard.press("Escape");
    await page.getByRole("dialog").waitFor({ state: "hidden" });
    assert.match((await page.locator(":focus").textContent()) ?? "", /No mouse needed/);

    const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
    const light = await background();
    await page.keyboard.press("t");
    await page.reload();
    await page.getByText("No mouse needed").waitFor();
    assert.notEqual(await background(), light);
  }),
);

test(
  "a board of 10,000 tasks is counted and searched without being drawn whole",
  inWorld(async (world) => {
    const repo = world.repo();
    const issues = Array.from({ length: 10_000 }, (_, n) =>
      JSON.stringify({ id: `bd-${n}`, title: `Imported item${n}.`, status: "open" }),
    );
    repo.write("../issues.jsonl", issues.join("\n"));
    repo.ahub("import", "beads", "../issues.jsonl");
    const page = await repo.open("Board");
    await region(page, "Backlog").getByText("10,000").waitFor();
    assert.ok((await page.locator("main *").count()) < 500);
    await page.getByRole("searchbox").fill("item9876.");
    await page.getByText("Imported item9876.").waitFor();
  }),
);

test(
  "--all switches between projects, and starts and stops their hubs",
  inWorld(async (world) => {
    const [shop, docs] = [world.repo("shop"), world.repo("docs")];
    for (const repo of [shop, docs]) repo.ahub("init");
    shop.ahub("task", "propose", "Sell things");
    const daemon = () => /** @type {Api<"StatusView">} */ (docs.json("status")).daemon;
    const page = await world.visit(shop.link("--all"));
    await press(page.getByRole("listitem", { name: "docs" }), "Start");
    await told(page, "Started docs");
    assert.ok(daemon());
    await press(page.getByRole("listitem", { name: "docs" }), "Stop");
    await told(page, "Stopped docs");
    assert.equal(daemon(), null);

    await page.getByRole("listitem", { name: "shop" }).getByRole("link", { name: "Open" }).click();
    await go(page, "Board");
    await page.getByText("Sell things").waitFor();
    await page.getByLabel("Project").selectOption("docs");
    await page.getByText("No tasks yet").waitFor();
    docs.ahub("task", "propose", "Explain things");
    await page.getByText("Explain things").waitFor();
  }),
);
