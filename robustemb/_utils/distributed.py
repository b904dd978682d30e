"""The processes that share a piece of work. Nothing is shared unless a `ProcessGroup` of several is handed in."""

import atexit
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from typing import TYPE_CHECKING, Any, Self, TypeVar

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T")

_TIMEOUT = timedelta(days=1)  # One process may be attacking long texts while the others wait.
_PID_AT_IMPORT = os.getpid()


def is_forked() -> bool:
    """Return whether this is a forked worker, which must use one thread: GNU OpenMP hangs or aborts after a fork."""
    return os.getpid() != _PID_AT_IMPORT


@dataclass(frozen=True)
class ProcessGroup:
    """A group of `size` processes, in which this one has the number `rank`."""

    rank: int = 0
    size: int = 1

    @classmethod
    def from_environment(cls) -> Self:
        """Return the processes that `torchrun` or `accelerate launch` started together, or else this one alone."""
        # Schedulers set WORLD_SIZE for other uses too, but only a launcher says which process this is.
        size = int(os.environ.get("WORLD_SIZE", 1)) if "RANK" in os.environ else 1
        return cls(int(os.environ["RANK"]), size) if size > 1 else cls()

    @classmethod
    def initialize(cls, device: str, *, distributed: bool) -> Self:
        """Connect the launched processes and return their group. Without `distributed`, return this one alone."""
        processes = cls.from_environment() if distributed else cls()
        if processes.size == 1:
            return processes
        import torch

        if not torch.distributed.is_initialized():
            if device != "cpu":
                torch.cuda.set_device(device)
            torch.distributed.init_process_group("gloo" if device == "cpu" else "cpu:gloo,cuda:nccl", timeout=_TIMEOUT)
            atexit.register(torch.distributed.destroy_process_group)
        return processes

    @property
    def is_main(self) -> bool:
        """Return whether this is the process that prints and writes files."""
        return self.rank == 0

    def shard(self, items: Iterable[T]) -> Iterator[T]:
        """Return this process's share of the items."""
        return islice(items, self.rank, None, self.size)

    def all_gather(self, items: list[T]) -> list[T]:
        """Return the items of all processes, in the order of their ranks."""
        if self.size == 1:
            return items
        from torch import distributed

        shards: list[Any] = [None] * self.size
        distributed.all_gather_object(shards, items)
        return [item for shard in shards for item in shard]

    def broadcast(self, work: Callable[[], T]) -> T:
        """Call `work` in the main process, and return its result in every process."""
        return self.all_gather([work()] if self.is_main else [])[0]

    def all_reduce(self, tensor: "Tensor") -> "Tensor":
        """Return the sum over all processes. A dense tensor is summed in place."""
        if self.size == 1:
            return tensor
        import torch

        if not tensor.is_sparse:
            torch.distributed.all_reduce(tensor)
            return tensor
        # NCCL has no sparse sum, so the processes agree on the rows, and sum those as a dense tensor.
        local = tensor.coalesce()
        touched = torch.zeros(len(local), dtype=torch.int32, device=local.device).index_fill_(0, local.indices()[0], 1)
        rows = self.all_reduce(touched).nonzero()[:, 0]
        values = local.values().new_zeros(len(rows), local.shape[1])
        values[torch.searchsorted(rows, local.indices()[0])] = local.values()
        return torch.sparse_coo_tensor(rows[None], self.all_reduce(values), local.shape, check_invariants=False)


SINGLE_PROCESS = ProcessGroup()
