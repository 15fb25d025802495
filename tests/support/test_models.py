"""The stand-ins refuse what the real APIs refuse, and the official SDKs can talk to them."""

import json

import pytest

from tests.support.models import Anthropic, Call, ChatCompletions, Gemini, Reply, Responses, StandIn


class AnthropicHistory:
    api, path, key = Anthropic, "/v1/messages", "messages"

    def say(self, role, text):
        return {"role": role, "content": [{"type": "text", "text": text}]}

    def call(self, id="c1", name="run", arguments=None):
        block = {"type": "tool_use", "id": id, "name": name, "input": arguments or {"a": 1}}
        return {"role": "assistant", "content": [block]}

    def result(self, id="c1", name="run"):
        block = {"type": "tool_result", "tool_use_id": id, "content": "out"}
        return {"role": "user", "content": [block]}


class ChatHistory(AnthropicHistory):
    api, path = ChatCompletions, "/v1/chat/completions"

    def call(self, id="c1", name="run", arguments='{"a": 1}'):
        call = {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        return {"role": "assistant", "tool_calls": [call]}

    def result(self, id="c1", name="run"):
        return {"role": "tool", "tool_call_id": id, "content": "out"}


class ResponsesHistory:
    api, path, key = Responses, "/v1/responses", "input"

    def say(self, role, text):
        return {"role": role, "content": text}

    def call(self, id="c1", name="run", arguments='{"a": 1}'):
        return {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}

    def result(self, id="c1", name="run"):
        return {"type": "function_call_output", "call_id": id, "output": "out"}


class GeminiHistory:
    api, path, key = Gemini, "/v1beta/models/m:generateContent", "contents"

    def say(self, role, text):
        return {"role": role.replace("assistant", "model"), "parts": [{"text": text}]}

    def call(self, name="run", arguments=None, signature="skip_thought_signature_validator"):
        call = {"name": name, "args": arguments or {"a": 1}}
        return {"role": "model", "parts": [{"functionCall": call, "thoughtSignature": signature}]}

    def result(self, name="run"):
        result = {"name": name, "response": {"output": "out"}}
        return {"role": "user", "parts": [{"functionResponse": result}]}


A, C, R, G = ALL = AnthropicHistory(), ChatHistory(), ResponsesHistory(), GeminiHistory()
every_api = pytest.mark.parametrize("h", ALL, ids=lambda h: h.api.__name__)


def send(model, h, *history):
    return model.respond(h.path, json.dumps({"model": "m", h.key: history}).encode())


@every_api
def test_a_sound_history_reads_the_same_in_every_api(stand_in, h):
    model = stand_in(h.api)

    assert send(model, h, h.say("user", "Hi"), h.call(), h.result()).status == 200
    assert [(entry.role, entry.kind, entry.text) for entry in model.last.entries] == [
        ("user", "text", "Hi"),
        ("assistant", "call", '{"a": 1}'),
        ("tool", "result", "out"),
    ]


def faults():
    for h in ALL:
        yield h, [h.call(), h.say("user", "Go")], "no result"
        yield h, [h.say("assistant", "Hm"), h.result()], "no call"
        yield h, [h.call(), h.result(), h.result()], "no call"
        yield h, [h.call(name="a b"), h.result(name="a b")], "tool name"
    for h in (A, C, G):
        yield h, [h.call(), h.say("user", "Wait"), h.result()], "no result"
    for h in (A, G):
        yield h, [h.say("user", "")], "blank"
        yield h, [h.call(arguments="{}"), h.result()], "not an object"
    for h, longest in ((C, 40), (R, 64)):
        yield h, [h.call(arguments={}), h.result()], "not a string"
        yield h, [h.call("x" * (longest + 1)), h.result("x" * (longest + 1))], "characters"
    yield A, [A.call("f.a:0"), A.result("f.a:0")], "bad id"
    yield A, [A.call(), A.result(), A.call(), A.result()], "twice"
    yield A, [A.say("user", "\ud83d")], "surrogate"
    yield A, [A.say("assistant", "Well")], "last message"
    yield A, [{"role": "user", "content": []}], "empty"
    yield C, [{"role": "assistant", "content": None}], "neither"
    yield C, [{"role": "assistant", "content": [{"type": "image_url"}]}], "image"
    yield R, [{"type": "reasoning", "summary": []}], "encrypted"
    yield R, [R.say("assistant", "Hm") | {"id": "item_1"}], "bad id"
    yield R, [R.say("user", "Hi")] * 16_384, "items"
    yield G, [G.call(signature="foreign"), G.result()], "signature"
    yield G, [G.say("assistant", "Hm"), G.call(), G.result()], "follow a user turn"
    yield G, [{"role": "user", "parts": [{"text": "Hi", "id": 1}]}], "unknown fields"


@pytest.mark.parametrize(("h", "history", "reason"), list(faults()))
def test_a_malformed_history_is_refused(stand_in, h, history, reason):
    model = stand_in(h.api)
    model.script("Unused.")

    assert send(model, h, h.say("user", "Hi"), *history).status == 400
    assert reason in model.refusals[0]
    assert model.pending


@every_api
def test_a_window_is_enforced(stand_in, h):
    model = stand_in(h.api, window=100)

    assert send(model, h, h.say("user", "x" * 300)).status == 200
    assert send(model, h, h.say("user", "x" * 500)).status == 400


@every_api
def test_scripted_failures_have_their_status(stand_in, h):
    model = stand_in(h.api)
    model.script(*(Reply(error=kind) for kind in ("usage_limit", "rate_limit", "overloaded")))

    statuses = [send(model, h, h.say("user", "Hi")).status for _ in range(4)]

    assert statuses == [429, 429, 529 if h is A else 503, 200]


def test_the_responder_goes_first_then_matches_then_the_order():
    with StandIn(ChatCompletions) as model:
        model.script("first", Reply("matched", match="key", repeat=True), "second")
        model.responder = lambda request: "computed" if "compute" in request.latest else None

        prompts = ["key", "compute key", "a", "key", "b", "c"]
        answers = [json.loads(send(model, C, C.say("user", prompt)).text) for prompt in prompts]

    texts = [answer["choices"][0]["message"]["content"] for answer in answers]
    assert texts == ["matched", "computed", "first", "matched", "second", "ok"]


HI = [{"role": "user", "content": "Hi"}]
REPLY = Reply("Grüße", [Call("run", {"a": 1})], input_tokens=77, repeat=True)


def test_the_anthropic_sdk_reads_both_forms(stand_in):
    from anthropic import Anthropic as Client

    model = stand_in(Anthropic)
    model.script(REPLY)
    messages = Client(base_url=model.url, api_key="none").messages

    with messages.stream(model="m", max_tokens=9, messages=HI) as stream:
        streamed = stream.get_final_message()

    for message in (streamed, messages.create(model="m", max_tokens=9, messages=HI)):
        assert (message.content[0].text, message.content[1].input) == ("Grüße", {"a": 1})
        assert message.usage.input_tokens == 77


def test_the_openai_sdk_reads_both_forms_of_both_apis(stand_in):
    from openai import OpenAI

    models = stand_in(ChatCompletions), stand_in(Responses)
    for model in models:
        model.script(REPLY)
    chat = OpenAI(base_url=models[0].url, api_key="none").chat.completions
    responses = OpenAI(base_url=models[1].url, api_key="none").responses

    with chat.stream(model="m", messages=HI) as stream:
        for completion in (stream.get_final_completion(), chat.create(model="m", messages=HI)):
            message = completion.choices[0].message
            assert message.content == "Grüße"
            assert message.tool_calls[0].function.arguments == '{"a": 1}'
    with responses.stream(model="m", input=HI) as stream:
        for response in (stream.get_final_response(), responses.create(model="m", input=HI)):
            assert (response.output_text, response.output[1].arguments) == ("Grüße", '{"a": 1}')
