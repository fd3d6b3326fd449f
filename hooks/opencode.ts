import type { Plugin } from "@opencode-ai/plugin";
import { hook, isAtHome, openInbox, program } from "./bridge.ts";

export const Ahub: Plugin = async ({ client, directory }) => {
  if (!isAtHome(directory)) return {};
  /** A subagent has a session of its own, which leads to its parent's. */
  const parents = new Map<string, string>();
  const rootOf = (id: string): string => (parents.has(id) ? rootOf(parents.get(id) ?? id) : id);
  const tell = (event: string, id: string, fields: object = {}) =>
    hook("opencode", event, { session_id: rootOf(id), agent_id: parents.has(id) ? id : null, cwd: directory, ...fields });
  /** The session that the person last used, and how its turn will have ended. */
  let current = "";
  let ending: string | undefined;
  const prompt = (text: string) =>
    void client.session.promptAsync({ path: { id: current }, body: { parts: [{ type: "text", text }] } });
  // `opencode run` ends with its turn, so nothing can follow that.
  const livesOn = !process.argv.includes("run");
  if (livesOn) openInbox(prompt);

  return {
    config: async (config) => {
      config.mcp = { ahub: { type: "local", command: [program, "mcp"] }, ...config.mcp };
    },
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.AHUB_OPENCODE_SESSION = rootOf(sessionID);
    },
    "chat.message": async ({ sessionID }, { parts }) => {
      if (parents.has(sessionID)) return;
      [current, ending] = [sessionID, "Stop"];
      const texts = parts.filter((part) => part.type === "text");
      const { context } = await tell("UserPromptSubmit", sessionID, { prompt: texts.map((part) => part.text).join("\n") });
      const last = texts.at(-1);
      if (context && last) parts.push({ ...last, id: `${last.id}a`, text: context, synthetic: true });
    },
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const { refusal } = await tell("PreToolUse", sessionID, { tool_name: tool, tool_use_id: callID, tool_input: args as unknown });
      if (refusal) throw new Error(refusal);
    },
    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      const { context } = await tell("PostToolUse", sessionID, { tool_name: tool, tool_use_id: callID, tool_input: args as unknown });
      // An MCP tool's result has a list of parts, and no output yet.
      const parts = (result as { content?: object[] }).content;
      if (context && parts) parts.push({ type: "text", text: context });
      else if (context) result.output += `\n\n${context}`;
    },
    event: async ({ event }) => {
      if (event.type === "session.created" && event.properties.info.parentID) {
        parents.set(event.properties.info.id, event.properties.info.parentID);
      } else if (event.type === "session.error" && event.properties.sessionID === current && ending) {
        ending = event.properties.error?.name === "MessageAbortedError" ? "Interrupt" : "StopFailure";
      } else if (event.type === "session.idle" && parents.has(event.properties.sessionID)) {
        await tell("SubagentStop", event.properties.sessionID);
      } else if (event.type === "session.idle" && ending) {
        const name = ending;
        ending = undefined;
        const { refusal } = await tell(name, event.properties.sessionID, { is_final: !livesOn });
        if (refusal) prompt(refusal);
      }
    },
  };
};
