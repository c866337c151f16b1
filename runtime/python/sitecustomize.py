"""Brings envctl's start-up support to venvs, which do not read the generation's .pth file."""

import _envctl

_envctl.run_next_sitecustomize()
