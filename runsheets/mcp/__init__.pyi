from .running import Page as Page
from .server import create_server as create_server
