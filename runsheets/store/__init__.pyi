from .operations import CleanupPlan as CleanupPlan
from .store import Store as Store
