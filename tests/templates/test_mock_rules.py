"""The same turns under each of the mock's rules and quirks, which needs no templates."""

from dataclasses import replace

import pytest

from nimkit_mock import FAMILIES, QUIRKS, RULES, Mock
from tests.templates.turns import SCENARIOS, Conversation

SERVERS = {
    **{name: {"rules": [name]} for name in [*RULES, *FAMILIES]},
    **{name: {"quirks": [name]} for name in QUIRKS},
    "llama-3 and its parser": {"rules": ["llama-3"], "quirks": ["streamed_json_as_call", "cut_call_looks_whole"]},
    "everything": {"rules": [name for name in RULES if name != "thought_required"], "quirks": QUIRKS},
}


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("scenario_name", SCENARIOS)
@pytest.mark.parametrize("server", SERVERS)
def test_turns_complete(server, scenario_name, streamed):
    scenario = SCENARIOS[scenario_name]
    if server == "thought_required":  # only a server whose model thinks asks for the thought
        scenario = replace(scenario, thought="I should count.")
    conversation = Conversation(scenario)
    with Mock(**SERVERS[server]) as mock:
        mock.respond(conversation.respond)
        conversation.hold(mock, streamed=streamed)
