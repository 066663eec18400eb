"""Opens watches, and holds what outlives each: the client with its quota, and the temporary folder."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from ciwatch.github.api import Api
from ciwatch.github.auth import Credentials
from ciwatch.github.client import Client
from ciwatch.github.connection import Transport
from ciwatch.lookups.interest import Interest
from ciwatch.lookups.log_store import LogStore
from ciwatch.lookups.query import Means
from ciwatch.model.clock import Clock
from ciwatch.model.files import no_temporary_space
from ciwatch.poll.resolve import resolve
from ciwatch.target.git import Checkout
from ciwatch.target.hosts import api_url, is_cloud
from ciwatch.target.parse import Target
from ciwatch.watch.watch import Options, Watch


class Watcher:
    def __init__(
        self,
        target: Target,
        env: Mapping[str, str],
        checkout: Checkout,
        clock: Clock,
        options: Options,
        transport: Transport | None = None,
    ) -> None:
        assert target.repository
        host = target.repository.host
        credentials = Credentials(host, env, is_cloud(host), target.trusted)
        self.client = Client(api_url(host, env), credentials, clock, transport)
        self.clock = clock
        self._checkout = checkout
        self._options = options
        self._folder: Path | None = None

    def folder(self) -> Path:
        """Only this user can read it, and it goes at exit."""
        # Systems clean old temporary files away, and ciwatch may be open for days.
        if self._folder is None or not self._folder.is_dir():
            try:
                self._folder = Path(tempfile.mkdtemp(prefix="ciwatch-"))
            except OSError as error:
                raise no_temporary_space(error) from None
        return self._folder

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
        await self.client.close()

    async def watch(self, target: Target, interest: Interest) -> Watch:
        subject = await resolve(self.client, target, self._checkout)
        # Those of an earlier target would only take up memory.
        self.client.forget()
        api = Api(self.client, subject.repository.full_name)
        means = Means(api, self._checkout, LogStore(api, self.folder), self.folder)
        return Watch(subject, means, self.clock, self._options, interest)
