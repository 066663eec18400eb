"""Reads gh's own settings."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any


def logged_in_hosts(env: Mapping[str, str]) -> list[str]:
    return list(_read(_folder(env) / "hosts.yml"))


def configured_browser(env: Mapping[str, str]) -> str:
    browser = _read(_folder(env) / "config.yml").get("browser")
    return browser if isinstance(browser, str) and browser not in ("null", "~") else ""


def _folder(env: Mapping[str, str]) -> Path:
    if env.get("GH_CONFIG_DIR"):
        return Path(env["GH_CONFIG_DIR"])
    if env.get("XDG_CONFIG_HOME"):
        return Path(env["XDG_CONFIG_HOME"], "gh")
    if env.get("APPDATA"):
        return Path(env["APPDATA"], "GitHub CLI")
    return Path(env.get("HOME", "~"), ".config", "gh")


def _read(path: Path) -> Mapping[str, Any]:
    """Return the file's settings, or none if gh could not use the file either."""
    try:
        return _parsed(path.read_bytes())
    except OSError:
        return {}


@lru_cache(maxsize=2)
def _parsed(content: bytes) -> Mapping[str, Any]:
    import yaml

    try:
        settings = yaml.load(content, yaml.BaseLoader)
    except yaml.YAMLError:
        return {}
    return settings if isinstance(settings, dict) else {}
