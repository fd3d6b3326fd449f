// A scratch home with repositories in it, the built binary, and real Chromium. Nothing of the caller's is inherited.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { chromium } from "playwright-core";

const AHUB = process.env.AHUB ?? assert.fail("set AHUB to the binary, as `.ci/run browser` does");
/** Generous, since only a failure ever waits this long. */
const PATIENCE_MS = 60_000;
const QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

/** @param {string} program */
function onPath(program) {
  const places = (process.env.PATH ?? "").split(path.delimiter).map((dir) => path.join(dir, program));
  return places.find((place) => fs.existsSync(place)) ?? assert.fail(`${program} is not on PATH`);
}

export function launch() {
  return chromium.launch({ executablePath: onPath("chromium"), args: QUIET });
}

/**
 * Waits for something that another process will bring about.
 * @param {string} what
 * @param {() => boolean | Promise<boolean>} condition
 */
export async function eventually(what, condition) {
  for (const deadline = Date.now() + PATIENCE_MS; !(await condition()); await pause(20)) {
    assert.ok(Date.now() < deadline, `timed out waiting until ${what}`);
  }
}

export class World {
  root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "ahub-")));
  /** @type {Record<string, string>} */
  variables = { HOME: this.root, PATH: `${this.root}/bin:/usr/bin:/bin`, GIT_CONFIG_NOSYSTEM: "1", TZ: "UTC" };
  /** @type {Repo[]} */
  repos = [];
  /** @type {import("playwright-core").BrowserContext[]} */
  #contexts = [];
  /** Script errors, breaches of the content security policy, dialogs, and requests to anywhere else. @type {string[]} */
  faults = [];

  /** @param {import("playwright-core").Browser} browser */
  constructor(browser) {
    this.browser = browser;
    fs.mkdirSync(`${this.root}/bin`);
    fs.symlinkSync(AHUB, `${this.root}/bin/ahub`);
    fs.symlinkSync(onPath("git"), `${this.root}/bin/git`);
    fs.writeFileSync(`${this.root}/.gitconfig`, "[user]\nname = Test\nemail = test@example.com\n[gc]\nauto = 0\n");
  }

  /**
   * @param {string} [name]
   * @param {Record<string, string>} [files]
   */
  repo(name = "shop", files = { "a.txt": "one\ntwo\nthree\nfour\nfive\n" }) {
    const repo = new Repo(this, path.join(this.root, name));
    this.repos.push(repo);
    Object.entries(files).forEach(([file, text]) => repo.write(file, text));
    repo.run("sh", ["-ec", "git init -q -b main; git add -A; git commit -qm Start"]);
    repo.ahub("settings", "set", "task_sweep.desktop", "false");
    return repo;
  }

  /**
   * Opens an address in a browser that has never been signed in.
   * @param {string} url
   * @param {import("playwright-core").BrowserContextOptions} [options]
   */
  async visit(url, options) {
    const context = await this.browser.newContext({ locale: "en-GB", timezoneId: "UTC", ...options });
    this.#contexts.push(context);
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    page.on("pageerror", (error) => this.faults.push(String(error)));
    page.on("dialog", (dialog) => this.faults.push(`a dialog: ${dialog.message()}`));
    page.on("request", (it) => new URL(it.url()).hostname === "127.0.0.1" || this.faults.push(it.url()));
    page.on("console", (line) => {
      const isExpected = /^(Failed to load resource|WebSocket connection)/.test(line.text());
      if (line.type() === "error" && !isExpected) this.faults.push(line.text());
    });
    await page.goto(url);
    return page;
  }

  async end() {
    await Promise.all(this.#contexts.map((context) => context.close()));
    for (const repo of this.repos.filter(({ dir }) => fs.existsSync(dir))) {
      repo.ahub("ui", "--all", "--stop");
      repo.ahub("kill");
    }
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}

export class Repo {
  /**
   * @param {World} world
   * @param {string} dir
   */
  constructor(world, dir) {
    this.world = world;
    this.dir = dir;
  }

  /**
   * @param {string} program
   * @param {string[]} args
   * @param {string} [input]
   */
  run(program, args, input) {
    const options = { cwd: this.dir, env: this.world.variables, input, maxBuffer: Infinity };
    const { status, stdout, stderr } = spawnSync(program, args, { ...options, encoding: "utf8" });
    // ahub exits 1 when it has run and found a problem.
    assert.ok(status === 0 || (status === 1 && program === AHUB), `${args.join(" ")}: ${stderr}`);
    return stdout;
  }

  /** @param {...string} args */
  ahub(...args) {
    return this.run(AHUB, args);
  }

  /**
   * @param {...string} args
   * @returns {unknown}
   */
  json(...args) {
    return JSON.parse(this.ahub("--json", ...args));
  }

  /** @param {string} id */
  task(id) {
    return /** @type {Api<"TaskView">} */ (this.json("task", "show", id));
  }

  /**
   * @param {string} peer
   * @param {string} script
   */
  turn(peer, script) {
    this.ahub("run", "--as", peer, "--", "sh", "-ec", script);
  }

  /** @param {string} file */
  read(file) {
    return fs.readFileSync(path.join(this.dir, file), "utf8");
  }

  /**
   * @param {string} file
   * @param {string} text
   */
  write(file, text) {
    fs.mkdirSync(path.dirname(path.join(this.dir, file)), { recursive: true });
    fs.writeFileSync(path.join(this.dir, file), text);
  }

  /** @param {...string} flags */
  link(...flags) {
    return /** @type {{url: string}} */ (this.json("ui", "--no-open", ...flags)).url;
  }

  /**
   * Signs in, and waits until the page is live.
   * @param {string} [view]
   * @param {import("playwright-core").BrowserContextOptions} [options]
   */
  async open(view, options) {
    const page = await this.world.visit(this.link(), options);
    await page.getByText("Live", { exact: true }).waitFor();
    if (view) await go(page, view);
    return page;
  }

  /**
   * Starts a headless peer that asks to run whatever follows "run:" in a message, and says what it was answered.
   * @param {string} name
   */
  startAsker(name) {
    const command = [process.execPath, path.join(import.meta.dirname, "asker.js")];
    this.ahub("settings", "set", `agents.${name}`, JSON.stringify(command));
    this.ahub("acp", name);
  }
}

/**
 * @param {import("playwright-core").Page} page
 * @param {string} view
 */
export async function go(page, view) {
  await page.getByRole("navigation").getByRole("link", { name: view }).click();
  await page.getByRole("heading", { level: 1, name: view }).waitFor();
}

/** A client's session, played through its hooks. */
export class Session {
  #count = 0;
  #prompt = "";

  /**
   * @param {Repo} repo
   * @param {"claude" | "codex"} client
   * @param {string} id
   */
  constructor(repo, client, id) {
    this.repo = repo;
    this.client = client;
    this.id = id;
    this.#hook("SessionStart", { source: "startup" });
  }

  /**
   * @param {string} event
   * @param {object} fields
   */
  #hook(event, fields) {
    const turn = { [this.client === "claude" ? "prompt_id" : "turn_id"]: this.#prompt };
    const payload = { hook_event_name: event, session_id: this.id, cwd: this.repo.dir, ...turn, ...fields };
    this.repo.run(AHUB, ["hook", this.client], JSON.stringify(payload));
  }

  prompt() {
    this.#prompt = `${this.id}-${++this.#count}`;
    this.#hook("UserPromptSubmit", { prompt: "go on" });
    return this;
  }

  /**
   * @param {string} file
   * @param {string} before Whole lines.
   * @param {string} after
   */
  edit(file, before, after) {
    const marked = (/** @type {string} */ sign, /** @type {string} */ text) => text.replace(/^/gm, sign);
    const command = `*** Begin Patch\n*** Update File: ${file}\n@@\n${marked("-", before)}\n${marked("+", after)}\n*** End Patch\n`;
    const original = this.repo.read(file);
    const call =
      this.client === "claude"
        ? {
            tool_name: "Edit",
            tool_input: { file_path: path.join(this.repo.dir, file), old_string: before, new_string: after },
          }
        : { tool_name: "apply_patch", tool_input: { command } };
    const id = { tool_use_id: `call-${++this.#count}` };
    assert.ok(original.includes(before), `${file} has no ${before}`);
    this.#hook("PreToolUse", { ...call, ...id });
    this.repo.write(
      file,
      original.replace(before, () => after),
    );
    this.#hook("PostToolUse", {
      ...call,
      ...id,
      tool_response: this.client === "claude" ? { originalFile: original } : "Exit code: 0",
    });
    return this;
  }

  stop() {
    this.#hook("Stop", { stop_hook_active: true });
  }
}
