"""Any list of messages, however malformed, and the shape that must come out of it."""

import re

from hypothesis import strategies as st

from agent_relay.model.messages import Image, Job, Message, Reasoning, Text, ToolCall, ToolResult

texts = st.one_of(
    st.text(max_size=30),
    st.sampled_from(["", " \n", "continue", "请不要改超时。"]),
    st.builds(
        lambda word, times: word * times, st.sampled_from(["word ", "漢字"]), st.integers(1, 3000)
    ),
)
call_ids = st.sampled_from(["a", "b", "", "functions.Bash:0", "toolu_0123456789abcdef", "x" * 70])
names = st.sampled_from(["run_command", "edit_file", "mcp.tool", "", "\0", "9lives", "n" * 90])
calls = st.builds(ToolCall, call_ids, names, st.dictionaries(st.sampled_from("abc"), texts))
_said = st.builds(Text, texts)
_images = st.just(Image("image/gif", "R0lGODlh"))
_jobs = st.builds(
    Job, st.sampled_from(["command", "agent"]), call_ids, st.sampled_from(["running", "ended"])
)
_results = st.builds(ToolResult, call_ids, texts, job=st.none() | _jobs)
_entries = st.one_of(
    st.tuples(
        st.just("user"), st.sampled_from(["user", "cli"]), st.lists(_said | _images, max_size=2)
    ),
    st.tuples(
        st.just("assistant"),
        st.just("model"),
        st.lists(_said | calls | st.builds(Reasoning, texts), max_size=4),
    ),
    st.tuples(st.just("tool"), st.just("tool"), st.tuples(_results)),
)
histories = st.lists(_entries, max_size=30).map(
    lambda entries: [
        Message(key=f"key-{n}", role=role, origin=origin, parts=list(parts), id=n)
        for n, (role, origin, parts) in enumerate(entries, 1)
    ]
)


def assert_safe_shape(turns):
    ids = []
    for turn in turns:
        assert turn.prompt.role == "user"
        assert turn.prompt.parts
        assert all(isinstance(part, Text | Image) for part in turn.prompt.parts)
        *working, answer = turn.exchanges
        assert all(exchange.reply.calls for exchange in working)
        assert answer.reply.text.strip()
        assert not answer.reply.calls
        for exchange in turn.exchanges:
            assert all(isinstance(part, Text | ToolCall) for part in exchange.reply.parts)
            called = [call.id for call in exchange.reply.calls]
            assert [message.result.call_id for message in exchange.results] == called
            assert all(
                re.fullmatch(r"[A-Za-z_][\w-]{0,63}", c.name, re.A) for c in exchange.reply.calls
            )
            ids += called
        parts = [part for message in turn.messages for part in message.parts]
        assert all(part.text.strip() for part in parts if isinstance(part, Text | ToolResult))
    assert len(set(ids)) == len(ids)
    assert all(re.fullmatch(r"[\w-]{1,40}", call_id, re.A) for call_id in ids)
