"""Keeps libraries from reporting to their makers. Each reads its variable once, as it is loaded."""

import os

OPT_OUTS = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",  # huggingface-hub, and hf-xet under it
    "MEM0_TELEMETRY": "false",
    "ORT_DISABLE_TELEMETRY": "1",  # onnxruntime; its function for this comes after its first report
}


def switch_off() -> None:
    """In this process, and in those that inherit its variables."""
    os.environ.update(OPT_OUTS)
