from .child import Child as Child
from .request import Outcome as Outcome, Request as Request, WindowSize as WindowSize
from .shell_state import ShellChange as ShellChange, ShellState as ShellState, Variable as Variable
from .supervisor import Supervisor as Supervisor
from .transport import HERE as HERE, Target as Target
