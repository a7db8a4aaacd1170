from .restore import FileUndo as FileUndo
from .undo import Undo as Undo
