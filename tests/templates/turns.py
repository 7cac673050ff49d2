"""Two turns of a conversation, with a model that makes each kind of trouble in both."""

from dataclasses import dataclass

from pydantic import BaseModel

import nimkit
from nimkit_mock import Reply, ToolCall


class Stock(BaseModel):
    name: str  # the key for which a Llama tool parser looks
    units_in_stock: int


SYSTEM = "You keep the stores."
SHELVES = ["north", "south"]  # one is asked about in each turn
ANSWER = Stock(name="bolts", units_in_stock=7)
WRONG = '{"name": "bolts", "units_in_stock": "many"}'


@dataclass(frozen=True)
class Scenario:
    items: tuple[str, ...] = ("bolt",)  # the model calls the tool for each, in one reply
    bad_replies: tuple[Reply, ...] = ()  # what it says after the results, before a good answer
    thought: str | None = None
    remark: str | None = None  # text beside the calls
    long_ids: bool = False
    empty_results: bool = False


SCENARIOS = {
    "one tool": Scenario(),
    "two tools": Scenario(items=("bolt", "rivet")),
    "two tools, a thought, a remark and long ids": Scenario(
        items=("bolt", "rivet"), thought="I should count both.", remark="Let me see.", long_ids=True
    ),
    "an empty result": Scenario(empty_results=True),
    "an empty reply": Scenario(bad_replies=(Reply(""),)),
    "a null reply": Scenario(bad_replies=(Reply(None),)),
    "a repair": Scenario(bad_replies=(Reply(WRONG),)),
    "two repairs": Scenario(bad_replies=(Reply(WRONG), Reply(WRONG))),
    "a repair with channel marks": Scenario(bad_replies=(Reply(f"<|channel|>final<|message|>{WRONG}"),)),
}


class Conversation:
    """Both ends: `respond` is the model, and `hold` is the application."""

    def __init__(self, scenario):
        self.scenario = scenario
        self.must_be_shown = [SYSTEM, "units_in_stock"]  # all that the model needs in its next prompt
        self._shelf = None
        self._ran = []
        self._prompts = []  # those that followed this turn's results

    def respond(self, body):
        if not self._ran:
            return self._calls()
        # The same prompt gets the same reply, so that asking again without a stream is no repair.
        if body["messages"] not in self._prompts:
            self._prompts.append(body["messages"])
        replies = self.scenario.bad_replies
        position = self._prompts.index(body["messages"])
        return replies[position] if position < len(replies) else ANSWER.model_dump()

    def _calls(self):
        calls = []
        for item in self.scenario.items:
            part = f"{self._shelf}-{item}"
            call_id = f"chatcmpl-tool-{part}" if self.scenario.long_ids else None
            calls.append(ToolCall("count", {"part": part}, call_id))
        return Reply(self.scenario.remark, reasoning=self.scenario.thought, tool_calls=calls)

    def hold(self, mock, *, streamed):
        def count(part: str) -> str:
            """Count a part."""
            self._ran.append(part)
            result = "" if self.scenario.empty_results else f"{part.upper()} has seven"
            self.must_be_shown += [part, result]
            return result

        with nimkit.Client(mock.url) as client:
            session = client.session(Stock, system=SYSTEM, tools=[count])
            for shelf in SHELVES:
                self._shelf, self._ran, self._prompts = shelf, [], []
                question = f"What is on the {shelf} shelf?"
                self.must_be_shown.append(question)
                if streamed:
                    with session.stream(question) as stream:
                        result = stream.result()
                else:
                    result = session.chat(question)
                assert result.value == ANSWER
                assert self._ran == [f"{shelf}-{item}" for item in self.scenario.items]
