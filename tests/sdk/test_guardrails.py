import json

import pytest

import nimkit
from tests.clients import ADA, BAD, GOOD, PROMPT, Fake, Order, completion


def no_bolts(subject):
    return "bolts are restricted" if "bolts" in subject.prompt else None


def small_orders(subject):
    return "too many" if subject.value.quantity > 10 else None


def violation(client, **options):
    with pytest.raises(nimkit.GuardrailViolation) as caught:
        client.generate(Order, PROMPT, **options)
    return caught.value


def test_a_blocked_input_sends_nothing_not_even_a_probe():
    server = Fake()
    error = violation(server.client(), input_guardrails=[no_bolts], role="intern", fallback=ADA)
    assert (error.stage, error.name, error.reason) == ("input", "no_bolts", "bolts are restricted")
    assert (error.task, error.role, server.paths) == ("Order", "intern", [])


def test_guardrails_see_the_call_and_the_clients_run_first():
    seen = []
    client = Fake().client(input_guardrails=[seen.append], output_guardrails=[seen.append])
    client.generate(Order, PROMPT, context=[1], role="clerk", input_guardrails=[lambda _: seen.append("own")])
    before, own, after = seen
    assert (before.prompt, before.contract, before.context, before.role, own) == (PROMPT, Order, [1], "clerk", "own")
    assert (after.text, after.value) == (GOOD, ADA)


def test_the_first_failure_stops_the_rest_and_all_of_collects_them():
    def never(subject):
        return "never"

    assert violation(Fake().client(), input_guardrails=[no_bolts, never]).reason == "bolts are restricted"
    both = nimkit.all_of(no_bolts, lambda _: None, never)
    assert violation(Fake().client(), input_guardrails=[both]).reason == "no_bolts: bolts are restricted; never: never"


def test_an_output_violation_is_neither_repaired_nor_hidden_by_a_fallback():
    server = Fake()
    error = violation(server.client(), output_guardrails=[small_orders], fallback=Order(customer="", quantity=0))
    assert (error.stage, len(server.requests), len(error.attempts)) == ("output", 1, 1)
    assert (
        violation(Fake(completion(BAD)).client(), output_guardrails=[small_orders], fallback=ADA).reason == "too many"
    )


@pytest.mark.parametrize("guardrail", [lambda _: 1 / 0, lambda _: False, lambda _: True, lambda _: ""])
def test_a_guardrail_that_raises_or_answers_oddly_blocks(guardrail):
    assert violation(Fake().client(), input_guardrails=[guardrail]).reason.startswith("it r")


def test_a_guardrail_may_be_async(nim_mock, connect):
    async def later(subject):
        return no_bolts(subject)

    assert violation(connect(nim_mock.url), input_guardrails=[later]).name == "later"


def test_no_partial_gets_out_before_the_output_has_passed(nim_mock, connect):
    nim_mock.script(GOOD, GOOD)
    client = connect(nim_mock.url)
    with (
        client.stream(Order, PROMPT, output_guardrails=[small_orders]) as stream,
        pytest.raises(nimkit.GuardrailViolation),
    ):
        next(stream)
    with client.stream(Order, PROMPT, output_guardrails=[lambda _: None]) as stream:
        assert list(stream) == [json.loads(GOOD)]
