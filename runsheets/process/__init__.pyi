from .clients import Target as Target
from .lookup import resolve as resolve
from .request import Outcome as Outcome, Request as Request, Running as Running, WindowSize as WindowSize
from .shell_state import ShellChange as ShellChange, ShellState as ShellState, Variable as Variable
from .supervisor import Supervisor as Supervisor
