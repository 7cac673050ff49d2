"""`nimkit generate`."""

from __future__ import annotations

from typing import Annotated

import typer
from typer import Option

from nimkit_cli import job_flags as flags
from nimkit_cli.options import ApiKey, Encoding, Model, Url
from nimkit_cli.terminal import show


def generate(
    context: typer.Context,
    url: Url,
    schema: flags.Schema,
    prompt: Annotated[str | None, typer.Argument(help="One prompt; by default, standard input.")] = None,
    model: Model = None,
    api_key: ApiKey = None,
    input: flags.Input = None,
    out: flags.Out = None,
    concurrency: flags.Concurrency = 32,
    prompt_column: Annotated[str | None, Option(help="The column or key of the prompt, if not `prompt`.")] = None,
    id_column: flags.IdColumn = None,
    keep_column: flags.KeepColumn = None,
    template: flags.Template = None,
    encoding: Encoding = None,
    multiline: flags.Multiline = False,
    system: flags.System = None,
    examples: flags.Examples = None,
    mode: flags.Mode = None,
    repairs: flags.Repairs = None,
    retries: flags.Retries = None,
    lenient: flags.Lenient = False,
    max_tokens: flags.MaxTokens = None,
    temperature: flags.Sampling = None,
    top_p: flags.Sampling = None,
    seed: flags.Seed = None,
    deadline: flags.Deadline = None,
    extra_body: flags.ExtraBody = None,
    trace: flags.Trace = None,
    trace_content: flags.TraceContent = False,
) -> None:
    """Get a validated value for one prompt, or for each row of a file."""
    from nimkit import Client
    from nimkit.schema import contract_for
    from nimkit_cli.batch import run_job, safe_errors
    from nimkit_jobs.answers import built_line
    from nimkit_jobs.files import load_contract

    flags.check_usage(prompt, context.params)
    own_files = flags.own_files(context.params)
    contract = load_contract(schema)
    options = flags.call_options(context.params, contract)
    if input:
        run_job(context, contract, options, own_files, column=prompt_column, system=system)
        return
    text = flags.prompt_text(prompt, encoding)
    if system:
        options["system"] = system
    with Client(url, model, api_key, trace=trace, trace_content=trace_content) as client, safe_errors(contract):
        result = client.generate(contract, text, **options)
    show(built_line(contract_for(contract), result))
