"""Codex's command line."""

from agent_relay.clis.arguments import Scan, scan

IMAGE = ("-i", "--image")

_VALUED = """-c --config --enable --disable --remote --remote-auth-token-env --env -m --model
    --local-provider -p --profile -s --sandbox -C --cd --add-dir -a --ask-for-approval --color
    --thread-source --cyber-access-program --output-schema -o --output-last-message
    --base --commit --title"""


def scan_flags(arguments: list[str]) -> Scan:
    """`--image` takes a list, except after `exec resume` and `exec fork`."""
    single = scan(arguments, [*_VALUED.split(), *IMAGE])
    if list(single.words.values())[:2] in (
        [a, b] for a in ("exec", "e") for b in ("resume", "fork")
    ):
        return single
    return scan(arguments, _VALUED.split(), variadic=IMAGE)
