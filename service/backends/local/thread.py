"""The one thread on which every embedded model is loaded and run.

OpenMP keeps a team of workers for each thread that has called torch. With two teams there are more
workers than cores, so they sleep between operations, and waking them slows every pass.
"""

from concurrent.futures import ThreadPoolExecutor

TORCH_THREAD = ThreadPoolExecutor(1, thread_name_prefix="torch")
