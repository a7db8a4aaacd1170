"""Do what `Popen` cannot do safely between fork and exec, then exec the block's program.

Run as a script, with `-I`, which also keeps our pty.py from shadowing the standard library's. The argument
is a socket: it delivers the command and environment, and takes back an errno if the exec fails.
"""

import errno
import fcntl
import marshal
import os
import resource
import signal
import sys
import termios


def main() -> None:
    channel = int(sys.argv[1])
    os.set_inheritable(channel, False)
    with open(channel, "rb", closefd=False) as payload:
        argv, env, on_terminal, file_limit = marshal.loads(payload.read())
    for number in signal.valid_signals():
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    try:
        if on_terminal:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        if file_limit:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (file_limit, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
            )
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        os.write(channel, str(error.errno).encode())
    except ValueError:
        os.write(channel, str(errno.EINVAL).encode())


if __name__ == "__main__":
    main()
