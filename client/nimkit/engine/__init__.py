"""From a prompt to a value that satisfies the contract, or to an error that names the cause.

The interface is `run_call`: it takes a `Call`, and gives a `Report`.

call        the types of that interface
settings    a call's options, checked and merged
run         guardrails, the fallback, history and the report
loop        ask, run tools, judge, repair
transcript  the messages so far
requester   gets one reply
modes       which mode carries the constraint
budget      how many tokens a reply may take
partials    the partial values of a streamed call
judge       the verdict on one reply
repairs     what to ask after a bad reply
prompts     all that nimkit says to the model
advice      what a failed call tells its caller
guardrails  rules that block a call
batch       many calls at once
"""

from nimkit.engine.budget import Budget
from nimkit.engine.call import Answer, Call, ContractSummary, History, Progress, Report, ToolOutcome, Tools
from nimkit.engine.judge import Judgement, Submission, judge
from nimkit.engine.run import Solver, run_call
from nimkit.engine.settings import Settings

__all__ = [
    "Answer",
    "Budget",
    "Call",
    "ContractSummary",
    "History",
    "Judgement",
    "Progress",
    "Report",
    "Settings",
    "Solver",
    "Submission",
    "ToolOutcome",
    "Tools",
    "judge",
    "run_call",
]
