from .app import create_app as create_app
from .server import address as address, check_tls as check_tls, listen as listen, running as running
from .state import ServerState as ServerState
