"""A model that calls tools in a loop, by ReAct or by JSON function calling."""

from .loop import Agent
from .models import AgentSettings, open_model
from .trace import Trace

__all__ = ["Agent", "AgentSettings", "Trace", "open_model"]
