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

_PATIENCE = timedelta(days=1)  # one process may be attacking long texts while the others wait
_FIRST_PROCESS = os.getpid()


def is_forked() -> bool:
    """Whether this is a forked worker. It must keep to one thread: GNU OpenMP hangs or aborts on its parent's pool."""
    return os.getpid() != _FIRST_PROCESS


@dataclass(frozen=True)
class ProcessGroup:
    """This is process `rank` of `size`."""

    rank: int = 0
    size: int = 1

    @classmethod
    def from_environment(cls) -> Self:
        """Those that `torchrun` or `accelerate launch` started together, or else this one alone."""
        # Schedulers set WORLD_SIZE for other uses too, but only a launcher says which process this is.
        size = int(os.environ.get("WORLD_SIZE", 1)) if "RANK" in os.environ else 1
        return cls(int(os.environ["RANK"]), size) if size > 1 else cls()

    @classmethod
    def initialize(cls, device: str, *, distributed: bool) -> Self:
        """The launched processes, once they have met; or this one alone, if the work is not to be `distributed`."""
        processes = cls.from_environment() if distributed else cls()
        if processes.size == 1:
            return processes
        import torch

        if not torch.distributed.is_initialized():
            if device != "cpu":
                torch.cuda.set_device(device)
            torch.distributed.init_process_group("gloo" if device == "cpu" else "cpu:gloo,cuda:nccl", timeout=_PATIENCE)
            atexit.register(torch.distributed.destroy_process_group)
        return processes

    @property
    def is_main(self) -> bool:
        """Whether this is the one that prints, and writes files."""
        return self.rank == 0

    def shard(self, items: Iterable[T]) -> Iterator[T]:
        return islice(items, self.rank, None, self.size)

    def all_gather(self, mine: list[T]) -> list[T]:
        """Every process's items, on every process."""
        if self.size == 1:
            return mine
        from torch import distributed

        parts: list[Any] = [None] * self.size
        distributed.all_gather_object(parts, mine)
        return [item for part in parts for item in part]

    def broadcast(self, work: Callable[[], T]) -> T:
        """What `work` gives in the leading process, which the others wait for."""
        return self.all_gather([work()] if self.is_main else [])[0]

    def all_reduce(self, tensor: "Tensor") -> "Tensor":
        """The sum over all processes. A dense tensor is summed in place."""
        if self.size == 1:
            return tensor
        import torch

        if not tensor.is_sparse:
            torch.distributed.all_reduce(tensor)
            return tensor
        # NCCL has no sparse sum, so agree on the rows first.
        mine = tensor.coalesce()
        touched = torch.zeros(len(mine), dtype=torch.int32, device=mine.device).index_fill_(0, mine.indices()[0], 1)
        rows = self.all_reduce(touched).nonzero()[:, 0]
        values = mine.values().new_zeros(len(rows), mine.shape[1])
        values[torch.searchsorted(rows, mine.indices()[0])] = mine.values()
        return torch.sparse_coo_tensor(rows[None], self.all_reduce(values), mine.shape, check_invariants=False)


SINGLE_PROCESS = ProcessGroup()
