// Reads one turn of the agent given as the argument, through the Claude Agent SDK.
import { query } from "@anthropic-ai/claude-agent-sdk";

const options = { pathToClaudeCodeExecutable: process.argv[2] };
for await (const message of query({ prompt: "go", options })) {
  if (message.type === "result") console.log(message.result);
}
