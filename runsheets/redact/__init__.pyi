from .detect import is_secret as is_secret
from .secrets import Secrets as Secrets
