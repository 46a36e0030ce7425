"""`python -m RespMotionModelLib.cli`, for where the `respmotion` script is not on the path."""

import sys

from .main import program

sys.exit(program())
