from .detect import asks_for_secret as asks_for_secret, is_guessable as is_guessable, is_secret as is_secret
from .secrets import Secrets as Secrets
