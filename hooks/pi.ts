import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { hook, isAtHome, openInbox, program } from "./bridge.ts";

export default function (pi: ExtensionAPI): void {
  if (!isAtHome(process.cwd())) return;
  pi.registerMcpServer("ahub", { command: program, args: ["mcp"], exposure: "direct" });
  const tell = (event: string, context: ExtensionContext, fields: object = {}) =>
    hook("pi", event, { session_id: context.sessionManager.getSessionId(), cwd: context.cwd, ...fields });
  const note = (content: string) => ({ customType: "ahub", content, display: true });
  let closeInbox = () => {};
  let isOpen = false;
  /** It waits for the first prompt, since the start of a session has no answer that the model reads. */
  let primer = "";

  pi.on("session_start", async (_, context) => {
    if (context.mode === "tui") closeInbox = openInbox((text) => pi.sendUserMessage(text, { deliverAs: "followUp" }));
    primer = (await tell("SessionStart", context)).context;
  });
  pi.on("before_agent_start", async (event, context) => {
    isOpen = true;
    const advice = await tell("UserPromptSubmit", context, { prompt: event.messageType === "user" ? event.prompt : "" });
    const news = [primer, advice.context].filter(Boolean).join("\n");
    primer = "";
    return news ? { message: note(news) } : undefined;
  });
  pi.on("tool_call", async ({ toolName, toolCallId, input }, context) => {
    const { refusal } = await tell("PreToolUse", context, { tool_name: toolName, tool_use_id: toolCallId, tool_input: input });
    return refusal ? { block: true, reason: refusal } : undefined;
  });
  pi.on("tool_result", async ({ toolName, toolCallId, input, content, isError }, context) => {
    const call = { tool_name: toolName, tool_use_id: toolCallId, tool_input: input };
    const advice = await tell(isError ? "PostToolUseFailure" : "PostToolUse", context, call);
    return advice.context ? { content: [...content, { type: "text" as const, text: advice.context }] } : undefined;
  });
  pi.on("agent_before_settle", async ({ outcome, entries }, context) => {
    if (outcome !== "completed") return undefined;
    const { refusal } = await tell("Stop", context);
    isOpen = refusal !== undefined;
    return refusal ? { entries: [...entries, { type: "custom_message" as const, ...note(refusal) }], continue: true } : undefined;
  });
  pi.on("agent_settled", async ({ aborted }, context) => {
    if (isOpen) await tell(aborted ? "Interrupt" : "StopFailure", context);
    isOpen = false;
  });
  pi.on("session_shutdown", async ({ reason }, context) => {
    closeInbox();
    await tell("SessionEnd", context, { reason: reason === "quit" ? "exit" : "clear" });
  });
}
