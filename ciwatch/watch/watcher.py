"""Opens watches, and holds what outlives each: the link with its quota, and the temporary folder."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from ciwatch.github.api import Api
from ciwatch.github.auth import Credentials
from ciwatch.github.client import Client
from ciwatch.github.connection import Transport
from ciwatch.github.link import Link
from ciwatch.lookups.interest import Interest
from ciwatch.lookups.log_store import LogStore
from ciwatch.lookups.query import Means
from ciwatch.model.clock import Clock
from ciwatch.model.files import no_temporary_space
from ciwatch.model.subject import Subject
from ciwatch.poll.resolve import resolve
from ciwatch.target.git import Checkout
from ciwatch.target.hosts import api_url, is_cloud
from ciwatch.target.parse import Target
from ciwatch.watch.watch import Options, Watch


class Watcher:
    def __init__(
        self,
        host: str,
        env: Mapping[str, str],
        checkout: Checkout,
        clock: Clock,
        options: Options,
        transport: Transport | None = None,
        *,
        trusted: bool = True,
    ) -> None:
        """A host that is not `trusted` gets no Enterprise token."""
        self.host = host
        self.link = Link(
            api_url(host, env), Credentials(host, env, is_cloud(host), trusted), clock, transport
        )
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
        await self.link.close()

    async def watch(self, target: Target, interest: Interest) -> Watch:
        client = Client(self.link)
        watch = self.behind(await resolve(client, target, self._checkout), interest, client)
        watch.set_open(True)
        return watch

    def behind(self, subject: Subject, interest: Interest, client: Client | None = None) -> Watch:
        """A watch that is not open."""
        api = Api(client or Client(self.link), subject.repository.full_name)
        means = Means(api, self._checkout, LogStore(api, self.folder), self.folder)
        watch = Watch(subject, means, self.clock, self._options, interest)
        watch.set_open(False)
        return watch
