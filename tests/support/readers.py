"""Readers as an earlier release might have had them: today's, with faults put in."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from msgspec.structs import replace

from agent_relay import clis
from agent_relay.model.messages import Text


@contextmanager
def older_reader(*faults, version=0):
    """Each fault turns a message into the list of those that were made in its place."""

    def spoilt(messages):
        for fault in faults:
            messages = [made for message in messages for made in fault(message)]
        return messages

    def faulty(read):
        def batches(*arguments):
            for batch in read(*arguments):
                batch.messages = spoilt(batch.messages)
                batch.children = {name: spoilt(run) for name, run in batch.children.items()}
                yield batch

        return batches

    with ExitStack() as stack:
        rows = {name: cli._replace(reader=version) for name, cli in clis.REGISTRY.items()}
        stack.enter_context(patch.dict(clis.REGISTRY, rows))
        for adapter in map(clis.transcripts, rows):
            for method in ("read", "replay"):
                stack.enter_context(patch.object(adapter, method, faulty(getattr(adapter, method))))
        yield


def missed(*texts):
    return lambda message: [] if message.text in texts else [message]


def reworded(text, as_read):
    return lambda m: [replace(m, parts=[Text(as_read)]) if m.text == text else m]


def injected(text):
    return lambda m: [replace(m, origin="cli") if m.text == text else m]


def invented(after, text):
    """A prompt that nobody typed."""

    def fault(message):
        fields = {"key": f"{message.key}:more", "role": "user", "origin": "user"}
        extra = replace(message, parts=[Text(text)], **fields)
        return [message, extra] if message.text == after else [message]

    return fault
