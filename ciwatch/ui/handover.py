"""Lets Textual take over a terminal that already shows the first picture."""

from textual.drivers.linux_driver import LinuxDriver

from ciwatch.ui.terminal import ENTER_FULL_SCREEN


class HandoverDriver(LinuxDriver):
    _has_taken_over = False

    def write(self, data: str) -> None:
        # Entering the full screen again would wipe the picture, until there is a new one to paint.
        if data == ENTER_FULL_SCREEN and not self._has_taken_over:
            self._has_taken_over = True
        else:
            super().write(data)
