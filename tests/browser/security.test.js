// Who gets in, and what others' text can do. `tests/cli/dashboard.rs` has the cases that a browser will not send.

import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { test } from "node:test";
import { inWorld } from "./harness.js";
import { eventually, go } from "./world.js";

const SPENT = "This link has been used, or has expired.";

test(
  "a link signs in once, with a cookie that no script can read",
  inWorld(async (world) => {
    const repo = world.repo();
    repo.ahub("task", "propose", "Not for strangers");
    const link = repo.link();
    const page = await world.visit(link);
    await go(page, "Board");
    assert.doesNotMatch(page.url(), /ticket/);
    const [cookie, ...others] = await page.context().cookies();
    assert.deepEqual([cookie?.httpOnly, cookie?.sameSite, others], [true, "Strict", []]);
    const minutes = ((cookie?.expires ?? 0) - Date.now() / 1000) / 60;
    assert.ok(minutes > 50 && minutes <= 60.1, `${minutes} minutes`);
    assert.equal(await page.evaluate(() => document.cookie), "");

    await page.reload();
    await page.getByText("Not for strangers").waitFor();
    const secondTab = await page.context().newPage();
    await secondTab.goto(page.url());
    await secondTab.getByText("Not for strangers").waitFor();

    const reused = await world.visit(link);
    await reused.getByText(SPENT).waitFor();
    assert.deepEqual(await reused.context().cookies(), []);
    await reused.goto(repo.link());
    await go(reused, "Board");

    const stranger = await world.visit(page.url());
    await stranger.getByText("You are not signed in").waitFor();
    assert.doesNotMatch(await stranger.content(), /Not for strangers/);
  }),
);

test(
  "the page empties when its session ends, and says so when its server does",
  inWorld(async (world) => {
    const repo = world.repo();
    repo.ahub("task", "propose", "Not for strangers");
    const [expiring, abandoned] = [await repo.open("Board"), await repo.open("Board")];
    await expiring.context().clearCookies();
    await expiring.getByText("your hour is up").waitFor();
    assert.doesNotMatch(await expiring.content(), /Not for strangers/);

    repo.ahub("ui", "--stop");
    await abandoned.getByText("so this is out of date").waitFor();
  }),
);

test(
  "a page from another origin is refused, though the browser sends it the cookie",
  inWorld(async (world) => {
    const repo = world.repo();
    const page = await repo.open();
    const { origin, host } = new URL(page.url());
    const key = await page.evaluate(() => localStorage.getItem("ahub.key") ?? "");
    /** @type {string | undefined} */
    let leaked;
    const neighbour = http.createServer((request, response) => {
      leaked = request.headers.cookie;
      response.setHeader("content-type", "text/html").end("<title>A development server</title>");
    });
    await once(neighbour.listen(0, "127.0.0.1"), "listening");
    try {
      const foreign = await page.context().newPage();
      await foreign.goto(
        `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (neighbour.address()).port}`,
      );
      const network = await page.context().newCDPSession(foreign);
      await network.send("Network.enable");
      // The page is not shown the answer, so it is read from the browser's own record.
      /** @type {Map<string, number>} */
      const statuses = new Map();
      let forged = "";
      network.on("Network.requestWillBeSent", (it) => it.request.method === "POST" && (forged = it.requestId));
      network.on("Network.responseReceivedExtraInfo", (it) => statuses.set(it.requestId, it.statusCode));
      const post = (/** @type {string} */ url) =>
        fetch(url, { method: "POST", mode: "no-cors", credentials: "include", body: '{"title": "Forged"}' }).then(
          () => {},
          () => {},
        );
      await foreign.evaluate(post, `${origin}/v1/task/propose`);
      await eventually("it is answered", () => statuses.has(forged));
      assert.equal(statuses.get(forged), 403);

      const connect = (/** @type {string} */ url) =>
        new Promise((resolve) =>
          Object.assign(new WebSocket(url), { onopen: () => resolve("open"), onerror: () => resolve("refused") }),
        );
      assert.equal(await foreign.evaluate(connect, `ws://${host}/live`), "refused");
      assert.equal(await page.evaluate(connect, `ws://${host}/live`), "open");

      // That server now has the cookie, and can claim any origin. It lacks the key.
      /** @param {string} guess */
      const replay = (guess) =>
        fetch(`${origin}/v1/status`, {
          method: "POST",
          headers: { origin, cookie: leaked ?? "", "x-ahub-key": guess },
        });
      assert.deepEqual([(await replay("")).status, (await replay(key)).status], [401, 200]);
      assert.doesNotMatch(repo.ahub("board"), /Forged/);
    } finally {
      neighbour.closeAllConnections();
      neighbour.close();
    }
  }),
);

test(
  "another name for the same address is refused, and spends no ticket",
  inWorld(async (world) => {
    const link = world.repo().link();
    const page = await world.visit("about:blank");
    const response = await page.goto(link.replace("127.0.0.1", "localhost"));
    assert.equal(response?.status(), 403);
    assert.match((await response?.text()) ?? "", /the Host header is not this server's/);
    world.faults = world.faults.filter((fault) => !fault.startsWith("http://localhost:"));
    await page.goto(link);
    await go(page, "Board");
  }),
);

test(
  "markup in a title, a message, a file's name or its lines stays text",
  inWorld(async (world) => {
    const repo = world.repo();
    const markup = (/** @type {string} */ place) => `<img src=x onerror=alert(1)><b id="${place}">`;
    const file = `${markup("file")}é.txt`;
    repo.ahub("--as", "ada", "task", "propose", markup("title"), "--owner", "me", "--detail", markup("detail"));
    repo.ahub("run", "--as", "ada", "--", "sh", "-c", 'echo "$1" > "$0"', file, markup("line"));
    repo.ahub("--as", "ada", "task", "done", "1", "--summary", markup("summary"));
    repo.ahub("--as", "ada", "say", "@user", `${markup("message")} \u202egpj.exe`);
    repo.ahub("--as", "ada", "remember", markup("memory"));
    const page = await repo.open();
    /** @type {(address: string, ...places: string[]) => Promise<void>} */
    const shows = async (address, ...places) => {
      await page.goto(new URL(`#/${address}`, page.url()).href);
      const scope = /task=|turn=/.test(address)
        ? page.getByRole("dialog")
        : page.locator(`[data-view="${address.split("?")[0]}"]`);
      for (const place of places) await scope.getByText(markup(place)).first().waitFor();
      assert.equal(await page.locator('b, img:not([src="icon.svg"])').count(), 0);
    };
    await shows("now", "title");
    await shows("board", "title");
    await shows("board?task=1", "title", "detail", "summary", "file", "line");
    await shows("timeline", "file");
    await shows("timeline?turn=1&undo=certain", "file", "line");
    assert.deepEqual(await page.locator(".diff summary .path").allTextContents(), [file]);
    await shows("catch-up", "title", "message");
    await shows("memory", "memory");
    await shows("report?by=task", "title");
    await shows("messages", "message");
    await page.getByText("\\u{202e}gpj.exe").waitFor();

    // Were the page ever to try, the browser would refuse.
    await assert.rejects(
      page.evaluate(() => (document.body.innerHTML = "<b>")),
      /TrustedHTML/,
    );
    world.faults = world.faults.filter((fault) => !fault.includes("TrustedHTML"));
  }),
);

test(
  "a private task's words never reach the browser",
  inWorld(async (world) => {
    const repo = world.repo();
    repo.ahub("settings", "set", "signals.pii_patterns", JSON.stringify(["\\d{3}-\\d{2}-\\d{4}"]));
    repo.ahub("task", "propose", "Correct the record of Zebulon", "--detail", "987-65-4321");
    assert.match(repo.task("1").title, /Zebulon/);
    const page = await repo.open();
    /** @type {Promise<string>[]} */
    const replies = [];
    page.on("response", (response) => replies.push(response.text().catch(() => "")));
    for (const view of ["Timeline", "Messages", "Catch up", "Memory", "Report", "Now", "Board"]) await go(page, view);
    await page.getByRole("link", { name: "Private" }).click();
    await page.getByText("its words stay out of the browser").waitFor();
    const received = (await Promise.all(replies)).join("\n");
    assert.match(received, /"private":true/);
    assert.doesNotMatch(received, /Zebulon|987-65/);
  }),
);
