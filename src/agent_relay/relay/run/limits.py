"""Which CLIs have used up their plan, and until when."""

from agent_relay import clis, clock
from agent_relay.model.threads import UsageLimit
from agent_relay.store import Store


def last_limit(store: Store, cli: str) -> UsageLimit | None:
    return store.state.get(f"limit:{cli}", UsageLimit)


def standing_limit(store: Store, cli: str) -> UsageLimit | None:
    """A limit with no known reset does not stand: trying is the only way to find out."""
    limit = last_limit(store, cli)
    return limit if limit and limit.resets_at > clock.now() else None


def record_limit(store: Store, cli: str, limit: UsageLimit | None) -> None:
    if limit:
        store.state.set(f"limit:{cli}", limit)
    elif last_limit(store, cli):
        store.state.delete(f"limit:{cli}")


def describe_limit(cli: str, limit: UsageLimit) -> str:
    reset = (
        f"resets at {clock.local(limit.resets_at)}" if limit.resets_at else "names no reset time"
    )
    return f"{clis.title(cli)} has reached its usage limit, which {reset}."
