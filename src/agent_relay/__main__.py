"""`python -m agent_relay`, which is how hooks start us whatever PATH is."""

from agent_relay.commands.main import agent_relay

if __name__ == "__main__":
    agent_relay(prog_name="agent-relay")
