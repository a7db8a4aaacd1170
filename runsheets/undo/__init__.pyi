from .restore import FileUndo as FileUndo
from .run_files import RunFiles as RunFiles
from .undo import Undo as Undo, describe_outside as describe_outside, refusal as refusal
