"""Which of OpenCode's flags take a value."""

from agent_relay.clis.arguments import Scan, scan

_VALUED = (
    *("--model", "-m", "--session", "-s", "--agent", "--variant", "--prompt", "--command"),
    *("--format", "--dir", "--attach", "--password", "-p", "--username", "-u", "--port"),
    *("--hostname", "--mdns-domain", "--log-level", "--replay-limit"),
)


def scan_flags(arguments: list[str]) -> Scan:
    return scan(arguments, _VALUED, optional=["--title"], variadic=["--file", "-f", "--cors"])
