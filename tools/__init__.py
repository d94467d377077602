"""Tools other than the browser, and the loops that call them."""

from .builtin import builtin_tools, calculator, calendar
from .command import ToolCommand
from .settings import ToolSettings
from .tool import Tool, ToolError, tool
from .toolbox import Permissions, Toolbox

__all__ = [
    "Permissions",
    "Tool",
    "ToolCommand",
    "ToolError",
    "ToolSettings",
    "Toolbox",
    "builtin_tools",
    "calculator",
    "calendar",
    "tool",
]
