"""Which CLIs have used up their plan, and until when."""

import os

from agent_relay import clis, clock
from agent_relay.model.threads import UsageLimit
from agent_relay.relay.run.context import RUN_VARIABLE
from agent_relay.store import Store


def last_limit(store: Store, cli: str) -> UsageLimit | None:
    return store.state.get(f"limit:{cli}", UsageLimit)


def standing_limit(store: Store, cli: str, session: str = "") -> UsageLimit | None:
    """One that we saw, or that the session's latest transcript of this CLI ends on.

    A limit with no known reset does not stand: trying is the only way to find out.
    """
    ends = (r.progress.limit for r in store.threads.readings(session) if r.thread.cli == cli)
    limits = filter(None, [last_limit(store, cli), next(ends, None)])
    return next((limit for limit in limits if limit.resets_at > clock.now()), None)


def record_limit(store: Store, cli: str, limit: UsageLimit) -> None:
    """For a hook. It also tells the run that it belongs to, and no other, which may be idle."""
    store.state.set(f"limit:{cli}", limit)
    if run_id := os.environ.get(RUN_VARIABLE):
        store.state.set(f"limit:{cli}:{run_id}", limit)


def limit_of_run(store: Store, cli: str, run_id: str) -> UsageLimit | None:
    return store.state.get(f"limit:{cli}:{run_id}", UsageLimit)


def settle_limit(store: Store, cli: str, run_id: str, limit: UsageLimit | None) -> None:
    """What a run has shown by its end. One that went well writes only if there was a limit."""
    if limit:
        store.state.set(f"limit:{cli}", limit)
    elif last_limit(store, cli):
        store.state.delete(f"limit:{cli}")
    if limit_of_run(store, cli, run_id):
        store.state.delete(f"limit:{cli}:{run_id}")


def describe_limit(cli: str, limit: UsageLimit) -> str:
    reset = (
        f"resets at {clock.local(limit.resets_at)}" if limit.resets_at else "names no reset time"
    )
    return f"{clis.title(cli)} has reached its usage limit, which {reset}."
