"""Commands for blocks to misbehave with. They are in Python because macOS has no `setsid` or `timeout`."""

import shlex
import sys


def python(code):
    return shlex.join([sys.executable, "-I", "-S", "-c", f"import os, signal, sys, time\n{code}"])


def sleeper(name, first="pass"):
    """Writes its pid to the file `name` once it has done `first`."""
    return python(f"{first}\nprint(os.getpid(), file=open({name!r}, 'w'), flush=True)\ntime.sleep(300)")


DAEMON = sleeper("daemon", "os.setsid()")
OWN_GROUP = sleeper("grouped", "os.setpgid(0, 0)")
DEAF = sleeper("deaf", "signal.signal(signal.SIGTERM, signal.SIG_IGN)")
