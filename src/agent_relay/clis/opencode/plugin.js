// agent-relay's plugin for OpenCode. `agent-relay uninstall opencode` removes an installed copy.
// It passes events to `agent-relay hook opencode`, and carries on if that fails or runs late.
import { execFile, spawnSync } from "node:child_process"

const COMMAND = ["agent-relay"]
const MARK = "agent-relay"
const TIMEOUT_MS = 10_000

// These are meant for this process alone, not for the programs that the agent starts.
const take = (name) => {
  const value = process.env[name]
  delete process.env[name]
  return value
}
const run = take("AGENT_RELAY_OPENCODE_RUN")
let request = take("AGENT_RELAY_OPENCODE_REQUEST")
if (take("AGENT_RELAY_OPENCODE_QUICK_NPM")) take("npm_config_fetch_retries")

export const AgentRelay = async ({ client, directory }) => {
  const [program, ...args] = [...COMMAND, "hook", "opencode"]
  const payload = (event, sessionID, fields) =>
    JSON.stringify({ event, sessionID, directory, ...fields })

  const ask = (...event) =>
    new Promise((resolve) => {
      const options = { timeout: TIMEOUT_MS, windowsHide: true }
      const child = execFile(program, args, options, (_, stdout) => resolve(stdout))
      child.stdin.on("error", () => {}).end(payload(...event))
    })
      .then(JSON.parse)
      .catch(() => ({}))

  // OpenCode awaits no event, and `run` exits as soon as its session is idle.
  const tell = (...event) =>
    spawnSync(program, args, { input: payload(...event), timeout: TIMEOUT_MS, windowsHide: true })

  // Asked for once a window, so that each request stays a prefix of the next.
  const briefs = new Map()

  if (request) {
    setTimeout(send, 0, client, JSON.parse(request))
    request = undefined
  }

  return {
    config: async (config) => {
      config.mcp = { [MARK]: { type: "local", command: [...COMMAND, "mcp"] }, ...config.mcp }
    },

    "chat.message": async ({ sessionID }, { parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      if (run && typed.length) typed[0].metadata = { ...typed[0].metadata, [MARK]: { run } }
      const prompt = typed.map((part) => part.text).join("\n")
      const { context } = await ask("chat.message", sessionID, { prompt })
      if (context) addText(parts, context)
    },

    "tool.execute.before": async (input, { args }) => {
      if (!CHANGES_FILES.includes(input.tool)) return
      const { refusal } = await ask("tool.execute.before", input.sessionID, { ...input, args })
      if (refusal) throw new Error(refusal)
    },

    "tool.execute.after": async (input, result) => {
      if (typeof result?.output !== "string") return
      const fields = { ...input, output: result.output, metadata: { exit: result.metadata?.exit } }
      const { context } = await ask("tool.execute.after", input.sessionID, fields)
      if (!context) return
      result.output += `\n\n${context}`
      result.metadata = { ...result.metadata, [MARK]: { context } }
    },

    "experimental.session.compacting": async ({ sessionID }, output) => {
      const { context } = await ask("session.compacting", sessionID)
      if (context) output.context.push(context)
    },

    "experimental.chat.messages.transform": async (_, { messages }) => {
      const summary = messages.findLast(({ info }) => isSummary(info))?.info
      const next = summary && messages.find(({ info }) => isPromptAfter(info, summary))
      if (!next) return
      if (!briefs.get(summary.id)) {
        briefs.set(summary.id, (await ask("messages.transform", summary.sessionID)).context)
      }
      if (briefs.get(summary.id)) addText(next.parts, briefs.get(summary.id))
    },

    event: async ({ event: { type, properties } }) => {
      if (type === "session.idle") tell(type, properties.sessionID)
      if (type === "session.status" && properties.status.type === "retry") {
        await ask("session.retry", properties.sessionID, properties.status)
      }
    },
  }
}

const CHANGES_FILES = ["edit", "write", "apply_patch", "multiedit", "patch", "bash"]

const isSummary = (info) => info.summary === true && info.finish && !info.error

const isPromptAfter = (info, summary) =>
  info.role === "user" && info.time.created >= summary.time.created && info.id !== summary.parentID

// Parts are ordered by id, and the last one's with a letter added sorts after it.
function addText(parts, text) {
  if (!parts.length) return
  const { id, sessionID, messageID } = parts.at(-1)
  parts.push({ id: `${id}r`, sessionID, messageID, type: "text", text, synthetic: true })
}

// With the agent and the model of the last prompt, as the screen would send it.
async function send(client, { session, text }) {
  const path = { id: session }
  const { data } = await client.session.messages({ path })
  const { agent, model } = data.findLast(({ info }) => info.role === "user").info
  await client.session.promptAsync({ path, body: { agent, model, parts: [{ type: "text", text }] } })
}
