// What ahub's plug-ins for opencode and Pi share. `ahub init` puts it in place of their import, with these two filled in.
import { execFileSync, spawn } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

export const program: string = "ahub";
const gitDir: string = "";

/** What ahub answers. `refusal` blocks a call, or keeps the agent from stopping. */
export type Advice = { context: string; refusal?: string };
type Reply = { reason?: string; hookSpecificOutput?: { additionalContext?: string; permissionDecisionReason?: string } };
type Frame = { message: { content: string } };

/** The plug-in is loaded in every directory, and is for one clone. */
export function isAtHome(cwd: string): boolean {
  try {
    const found = execFileSync("git", ["rev-parse", "--git-common-dir"], { cwd, encoding: "utf8", stdio: "pipe" });
    return realpathSync(resolve(cwd, found.trim())) === gitDir;
  } catch {
    return false;
  }
}

let inbox: string = "";

/** Listens for the mail that wakes an idle session. Only the owner can enter the socket's directory. */
export function openInbox(wake: (text: string) => void): () => void {
  const dir = mkdtempSync(join(tmpdir(), "ahub-"));
  const server = createServer((socket) => {
    let lines = "";
    socket.setEncoding("utf8").on("error", () => socket.destroy());
    socket.on("data", (chunk: string) => (lines += chunk));
    socket.on("end", () => {
      const [, frame, rest] = lines.split("\n");
      if (frame && rest === "") wake((JSON.parse(frame) as Frame).message.content);
    });
  });
  inbox = join(dir, "inbox");
  server.on("error", () => (inbox = "")).listen(inbox).unref();
  const close = () => rmSync(dir, { recursive: true, force: true });
  process.once("exit", close);
  return close;
}

/** Runs one of ahub's hooks. If ahub is gone or fails, the agent goes on as if it had nothing to say. */
export function hook(client: string, event: string, payload: object): Promise<Advice> {
  return new Promise((done) => {
    const env = { ...process.env, AHUB_INBOX: inbox };
    const child = spawn(program, ["hook", client, "--only", gitDir], { env, stdio: ["pipe", "pipe", "ignore"] });
    let printed = "";
    child.stdout.setEncoding("utf8").on("data", (chunk: string) => (printed += chunk));
    child.stdin.on("error", () => child.kill()).end(JSON.stringify({ hook_event_name: event, ...payload }));
    // A headless peer's hook is what asks the person, so without it no call goes ahead.
    const isGate = event === "PreToolUse" && process.env.AHUB_DRIVEN !== undefined;
    const fail = () => done({ context: "", refusal: isGate ? "ahub could not be run." : undefined });
    child.on("error", fail);
    child.on("close", (code) => {
      if (code !== 0 && isGate) return fail();
      const reply = printed.endsWith("}\n") ? (JSON.parse(printed) as Reply) : {};
      const output = reply.hookSpecificOutput ?? {};
      done({ context: output.additionalContext ?? "", refusal: output.permissionDecisionReason ?? reply.reason });
    });
  });
}
