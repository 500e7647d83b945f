"""The RealSense SDK, imported only when a file needs it."""

import os
from typing import Any

from incabin.io.errors import UserError


def realsense_sdk() -> Any:
    os.environ["RS2_RUM_CLOUD_ENABLED"] = "0"  # Its usage statistics stay on this machine.
    try:
        import pyrealsense2
    except ImportError as error:
        remedy = "sudo apt-get install libusb-1.0-0" if "libusb" in str(error) else "pip install pyrealsense2"
        raise UserError(
            f"RealSense files need Intel's SDK, which did not load ({error}). Run: {remedy}"
        ) from error
    return pyrealsense2
