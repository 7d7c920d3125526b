"""The models and the executor of a command, each opened once and only if needed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lsc_eval.backends.summary.reader import ARGUMENTS, BundledReader
from lsc_eval.core.errors import InputError, Unavailable
from lsc_eval.core.protocols import Encoder, Executor, Generator
from lsc_eval.store.database import Store
from lsc_eval.store.sampler import Sampler
from lsc_eval.store.spending import Spending


@dataclass
class Models:
    """Everything heavy that an evaluator may use.

    `open_main` gives the model that the user named: a `Generator`, an `Encoder` or both.
    `open_encoder` opens another by name. `writer` names the model that wrote the responses, and
    `server_url` its server.
    """

    store_path: Path | None = None
    open_main: Callable[[Store], object] | None = None
    open_encoder: Callable[[str, Store], Encoder] | None = None
    open_executor: Callable[[], Executor] | None = None
    writer: str = "unknown"
    server_url: str | None = None
    progress: bool = True
    spending: Spending = field(default_factory=Spending)
    encoders: dict[str, Encoder] = field(default_factory=dict)

    @cached_property
    def store(self) -> Store:
        return Store(self.store_path)

    @cached_property
    def main(self) -> object:
        return self.open_main(self.store) if self.open_main else None

    @cached_property
    def generator(self) -> Generator | None:
        return self.main if isinstance(self.main, Generator) else None

    @property
    def samples_locally(self) -> bool:
        return self.server_url is None and isinstance(self.main, Encoder)

    @cached_property
    def sampler(self) -> Sampler:
        if self.generator is None:
            raise InputError("Name the model with --model.")
        return Sampler(self.generator, self.store, self.progress, self.spending)

    def encoder(self, name: str | None = None) -> Encoder | None:
        """The named encoder, or else the main model if it can read."""
        if name is None or (name == self.writer and not (self.server_url or name in self.encoders)):
            if isinstance(self.main, Encoder) and name in (None, self.main.name):
                return self.main
        if name and name not in self.encoders and self.open_encoder:
            self.encoders[name] = self.open_encoder(name, self.store)
        return self.encoders.get(name or "")

    @cached_property
    def reader(self) -> BundledReader:
        if self.open_encoder is None:
            raise Unavailable("no model can be opened to read the responses.")
        try:
            return BundledReader(self.open_encoder(ARGUMENTS, self.store))
        except InputError as error:
            raise Unavailable(f"the bundled reader is downloaded on first use. {error}") from error

    def adopt(self, encoder: str | Encoder | None, executor: Executor | None) -> str | None:
        """Use a caller's own encoder and executor. Returns the value of the option `encoder`."""
        if executor:
            self.open_executor = lambda: executor
        if not isinstance(encoder, Encoder):
            return encoder
        self.encoders[encoder.name] = encoder
        return encoder.name

    @cached_property
    def executor(self) -> Executor:
        if self.open_executor is None:
            raise Unavailable("there is nothing to run programs with.")
        return self.open_executor()
