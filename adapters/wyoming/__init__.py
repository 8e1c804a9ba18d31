"""Home Assistant's voice satellites, through the `handle` role of the Wyoming protocol."""

from adapters.registry import Extra, Platform, lazy
from adapters.wyoming.config import WyomingConfig

PLATFORM = Platform(
    WyomingConfig,
    lazy("adapters.wyoming.channel:WyomingChannel"),
    extra=Extra("wyoming", ("wyoming",)),
    is_chat=False,
)
