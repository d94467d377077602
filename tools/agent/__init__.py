"""A model that calls tools in a loop, by ReAct or by JSON function calling."""

from .loop import Agent
from .models import AgentSettings
from .opening import open_model
from .template import add_tool_calling
from .trace import Trace

__all__ = ["Agent", "AgentSettings", "Trace", "add_tool_calling", "open_model"]
