"""Each client behind one interface, set up as its own manual advises. A module is loaded only in its worker."""

from importlib import import_module

from .base import Contender

_CLASSES = {
    "nimkit": "ours.Nimkit",
    "bare": "bare.Bare",
    "openai": "openai_python.OpenAIPython",
    "openai[aiohttp]": "openai_python.OpenAIOnAiohttp",
    "instructor": "instructor_modes.Instructor",
    "instructor MD_JSON": "instructor_modes.InstructorMarkdown",
    "pydantic-ai": "pydantic_agent.PydanticAI",
    "langchain-nvidia": "langchain_nvidia.LangChain",
}


def load(name: str) -> type[Contender]:
    module, kind = _CLASSES[name].split(".")
    found: type[Contender] = getattr(import_module(f".{module}", __name__), kind)
    return found
