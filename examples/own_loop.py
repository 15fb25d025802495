"""Your own loop on the Anthropic SDK, with agent-relay keeping the window.

pip install anthropic
echo "Remember: reports are one page at most." | python examples/own_loop.py MODEL
"""

import sys

from anthropic import Anthropic

from agent_relay import Conversation

SYSTEM = "You follow up on the weekly project report."

client = Anthropic()
with Conversation("own-loop", context_limit=100_000, reserved_tokens=50) as conversation:
    for line in filter(str.strip, sys.stdin):
        conversation.add({"role": "user", "content": line.strip()})
        reply = client.messages.create(
            model=sys.argv[1],
            max_tokens=1024,
            system=SYSTEM,
            messages=conversation.window("anthropic"),
        )
        conversation.add(reply)
        print("".join(block.text for block in reply.content if block.type == "text"))
